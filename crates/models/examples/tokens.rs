//! Prints each clip's greedy token ids at f32, with no cutting or checking, to compare with another toolkit's.
//!
//!     cargo run --release --example tokens -- parakeet|whisper|wav2vec2 MODEL_FOLDER CLIP...

use std::error::Error;

use otolith_models::{Parakeet, Task, Wav2Vec2, Whisper};
use otolith_nn::{Form, Loader, Precision};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [family, folder, paths @ ..] = &arguments[..] else {
        return Err("give a family, a model's folder, then audio files".into());
    };
    let loader = Loader {
        folder: folder.as_ref(),
        form: &Form::Fused(Precision::F32),
        cache: None,
        on_packing: &|| {},
    };
    let audio = paths
        .iter()
        .map(|path| otolith_audio::read_mono(path.as_ref(), 16_000))
        .collect::<Result<Vec<_>, _>>()?;
    let clips: Vec<_> = audio.iter().map(Vec::as_slice).collect();
    let results = match family.as_str() {
        "parakeet" => Parakeet::load(loader)?.tokens(&clips),
        "wav2vec2" => Wav2Vec2::load(loader)?.tokens(&clips),
        "whisper" => {
            let english = Task { languages: vec!["en".into()], ..Task::default() };
            Whisper::load(loader)?
                .decode(&clips, &english)
                .into_iter()
                .map(|decoded| decoded.tokens)
                .collect()
        }
        other => return Err(format!("{other} is not parakeet, whisper or wav2vec2").into()),
    };
    for tokens in results {
        println!("{:?}", tokens.iter().map(|token| token.id).collect::<Vec<_>>());
    }
    Ok(())
}
