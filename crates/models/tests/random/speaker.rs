//! Speaker encoders.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use otolith_models::speaker::{Resemblyzer, SpeakerEncoder, early_layers};

use crate::support::{F32, clip, copy, fixture, loader};

fn assert_alike(ours: &[f32], theirs: &[f32]) {
    let is_near = |(a, b): (&f32, &f32)| (a - b).abs() < 1e-3 * (1.0 + b.abs());
    assert!(ours.len() == theirs.len() && ours.iter().zip(theirs).all(is_near), "{ours:?} is not {theirs:?}");
}

#[test]
fn resemblyzer_matches_the_original() {
    let folder = fixture("resemblyzer");
    let encoder = Resemblyzer::load(&Resemblyzer::find(&folder).unwrap(), &F32).unwrap();
    let expected: BTreeMap<String, Vec<f32>> =
        serde_json::from_slice(&fs::read(folder.join("embeddings.json")).unwrap()).unwrap();
    for (name, expected) in expected {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../samples/{name}.wav"));
        assert_alike(&encoder.embed(&otolith_audio::read_mono(&path, 16_000).unwrap()).vector, &expected);
    }
}

#[test]
fn a_cut_off_checkpoint_is_named() {
    let folder = copy("resemblyzer");
    let file = Resemblyzer::find(folder.path()).unwrap();
    fs::write(&file, &fs::read(&file).unwrap()[..3000]).unwrap();
    assert!(Resemblyzer::load(&file, &F32).err().unwrap().to_string().contains("pretrained.pt"));
}

#[test]
fn early_layers_ignore_the_level_and_survive_silence() {
    let quiet: Vec<_> = clip().iter().map(|sample| sample / 1024.0).collect();
    for model in ["whisper", "ctc", "tdt", "wav2vec2", "xls-r"] {
        let encoder = early_layers(loader(&fixture(model), &F32)).unwrap();
        assert_alike(&encoder.embed(&quiet).vector, &encoder.embed(&clip()).vector);
        let silence = encoder.embed(&[0.0; 4000]);
        assert!(silence.vector.iter().all(|value| value.is_finite()) && silence.seconds > 0.0, "{model}");
    }
}
