//! Both arrangements of wav2vec2, in each form, against transformers.

use std::path::Path;

use otolith_models::{Recognizer, Task, Wav2Vec2};
use otolith_nn::{Form, Precision};
use safetensors::Dtype;
use serde_json::json;

use crate::support::{
    F32, assert_close, assert_refused, clip, copy, edit_json, edit_weights, exact_forms, fixture, forms, ids,
    loader, oracle,
};

const VARIANTS: [&str; 2] = ["wav2vec2", "xls-r"];

fn load(folder: &Path, form: &Form) -> Wav2Vec2 {
    Wav2Vec2::load(loader(folder, form)).unwrap()
}

#[test]
fn logits_match_transformers() {
    for name in VARIANTS {
        for form in forms() {
            // The fixtures' logits have their mean taken out, which magnifies relative errors.
            let tolerance = match form {
                Form::Fused(Precision::Int8 | Precision::Bf16) => 0.06,
                _ => 5e-5,
            };
            let logits = load(&fixture(name), &form).encode(&[&clip()]);
            assert_close(logits.values(), &oracle(name, "encoded"), tolerance, (name, form));
        }
    }
}

#[test]
fn tokens_match_transformers() {
    for name in VARIANTS {
        let expected = oracle(name, "tokens");
        assert!(expected.len() > 20, "a fixture that says so little tests nothing");
        for form in exact_forms() {
            assert_eq!(ids(&load(&fixture(name), &form).tokens(&[&clip()])[0]), expected, "{name} {form:?}");
        }
    }
}

#[test]
fn words_are_made_of_letters_and_not_of_controls() {
    for (name, letters) in VARIANTS.into_iter().zip(["ABCDE", "abcdé"]) {
        let heard = load(&fixture(name), &F32).recognize(&[&clip()], &Task::default()).remove(0);
        assert!(heard.words.len() > 1, "{name}");
        for word in heard.words {
            assert!(word.word.chars().all(|c| letters.contains(c)) && word.language.is_none(), "{word:?}");
        }
    }
}

#[test]
fn clips_of_any_length_leave_their_neighbours_unchanged() {
    /// The samples that one frame sees.
    const FIELD: usize = 330;
    let speech = clip();
    let mut clips =
        [0, 1, 160, FIELD - 1, FIELD, 24 * 320 + FIELD, speech.len()].map(|end| &speech[..end]).to_vec();
    clips.push(&[0.0; 2000]);
    for name in VARIANTS {
        for form in forms() {
            let model = load(&fixture(name), &form);
            let together = model.tokens(&clips);
            assert!(together[..4].iter().all(Vec::is_empty) && model.tokens(&[]).is_empty());
            assert!(together.iter().flatten().all(|token| (0.0..=1.0).contains(&token.probability)));
            for (clip, tokens) in clips.iter().zip(&together) {
                assert_eq!(ids(&model.tokens(&[clip])[0]), ids(tokens), "{name} {form:?} {}", clip.len());
            }
        }
    }
}

#[test]
fn the_older_names_of_weight_norm_load() {
    let names = [
        ("parametrizations.weight.original0", "weight_g"),
        ("parametrizations.weight.original1", "weight_v"),
    ];
    let folder = copy("xls-r");
    edit_weights(folder.path(), Dtype::F32, |tensors| {
        for (new, old) in names {
            let [new, old] = [new, old].map(|name| format!("wav2vec2.encoder.pos_conv_embed.conv.{name}"));
            let tensor = tensors.remove(&new).unwrap();
            tensors.insert(old, tensor);
        }
    });
    assert_close(
        load(folder.path(), &F32).encode(&[&clip()]).values(),
        &oracle("xls-r", "encoded"),
        5e-5,
        "renamed",
    );
}

#[test]
fn bad_settings_are_named() {
    let cases = [
        ("architectures", json!(["Wav2Vec2ForPreTraining"]), "fine-tuned"),
        ("conv_kernel", json!([10]), "conv_kernel"),
        ("conv_stride", json!([5, 0, 8]), "conv_stride"),
        ("num_conv_pos_embedding_groups", json!(3), "groups"),
        ("pad_token_id", json!(8), "pad_token_id"),
        ("add_adapter", json!(true), "adapters"),
    ];
    for (setting, value, word) in cases {
        let folder = copy("xls-r");
        edit_json(&folder.path().join("config.json"), |json| json[setting] = value);
        assert_refused(folder.path(), &["config.json", word]);
    }
}
