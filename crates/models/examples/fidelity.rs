//! Measures how closely each precision follows f32, which word error rates are too noisy to show.
//!
//!     cargo run --release --example fidelity -- MODEL_FOLDER CLIP...

use std::error::Error;
use std::path::PathBuf;

use otolith_models::{Parakeet, Recognizer};
use otolith_nn::{Form, Loader, Precision};

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let (folder, clips) = paths.split_first().ok_or("give a model's folder, then audio files")?;
    let encode = |precision| -> Result<Vec<Vec<f32>>, Box<dyn Error>> {
        let model = Parakeet::load(Loader {
            folder,
            form: &Form::Fused(precision),
            cache: None,
            on_packing: &|| {},
        })?;
        let mut outputs = Vec::new();
        for clip in clips {
            outputs.extend(
                model.encode(&[&otolith_audio::read_mono(clip, model.rate())?]).rows().map(<[f32]>::to_vec),
            );
        }
        Ok(outputs)
    };
    let exact = encode(Precision::F32)?;
    for precision in [Precision::Bf16, Precision::Int8] {
        let mut ratios: Vec<_> = exact.iter().zip(encode(precision)?).map(|(x, y)| decibels(x, &y)).collect();
        ratios.sort_by(f32::total_cmp);
        let [median, low] = [2, 20].map(|share| ratios[ratios.len() / share]);
        println!("{precision}: the median frame is within {median:.1} dB, and 95% within {low:.1} dB");
    }
    Ok(())
}

/// The ratio of signal to error.
fn decibels(exact: &[f32], rounded: &[f32]) -> f32 {
    let error: f32 = exact.iter().zip(rounded).map(|(x, y)| (x - y).powi(2)).sum();
    10.0 * (exact.iter().map(|x| x * x).sum::<f32>() / error).log10()
}
