//! Takes recordings to a voice's features and back through its vocoder: the best that the voice could sound.
//!
//!     cargo run --release --example resynthesize -- MODEL DATA FOLDER

use std::error::Error;
use std::fs::{self, File};
use std::path::PathBuf;

use otolith_audio::features::Vocoder;
use otolith_audio::{AudioFormat, AudioSpec, AudioWriter};
use otolith_data::{Measured, check, read_samples};
use otolith_models::tacotron::{Config, Stored};

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [model, data, folder] = &paths[..] else { return Err("give MODEL DATA FOLDER".into()) };
    let Config { features, sharpening, .. } = Stored::read(model)?.config;
    let (extractor, vocoder) = (features.extractor(), Vocoder::new(&features, sharpening));
    fs::create_dir_all(folder)?;
    for Measured { utterance, .. } in check(data, false)?.usable {
        let samples = vocoder.synthesize(&extractor.compute(&read_samples(&utterance, features.rate)?), 0);
        let file = File::create(folder.join(format!("{}.wav", utterance.id)))?;
        let mut writer =
            AudioWriter::new(file, AudioSpec { format: AudioFormat::Wav, rate: features.rate, channels: 1 })?;
        writer.write(&[&samples])?;
        writer.finish()?;
    }
    Ok(())
}
