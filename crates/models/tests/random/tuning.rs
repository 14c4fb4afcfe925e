//! Training each family further: its loss against transformers, its adapters, its growth and its export.

use std::collections::BTreeMap;
use std::fs;

use burn::prelude::Device;
use otolith_models::Task;
use otolith_models::tuning::{Lesson, Method, Original, Revision, Setup, Tunable};
use otolith_nn::{Form, Gradients, Parameters, Precision};
use otolith_text::join_words;
use tempfile::TempDir;

use crate::support::{F32, WEIGHTS, assert_close, clip, copy, edit_json, fixture, loader, read_tensors};

const TRAINABLE: Form = Form::Trainable(Precision::F32);
const LORA: Setup = Setup {
    method: Method::Lora,
    rank: 3,
    frozen_layers: 0,
    precision: Precision::F32,
    revision: Revision::EMPTY,
};
const FULL: Setup = Setup { method: Method::Full, rank: 0, ..LORA };

/// What `make_tuning.py` found.
#[derive(serde::Deserialize)]
struct Expected {
    text: String,
    loss: f64,
    gradients: BTreeMap<String, [f64; 2]>,
}

fn cases() -> BTreeMap<String, Expected> {
    serde_json::from_slice(&fs::read(fixture("tuning.json")).unwrap()).unwrap()
}

fn gaining(characters: &[char]) -> Setup<'_> {
    Setup { revision: Revision { characters, ..Revision::EMPTY }, ..LORA }
}

fn open(name: &str, setup: Setup) -> (Tunable, Parameters) {
    let model = Original::open(&fixture(name)).unwrap().tunable(setup).unwrap();
    let learners = model.learners(&TRAINABLE, 0).unwrap();
    (model, learners)
}

fn pass(model: &Tunable, learnt: &Parameters, form: &Form, text: &str) -> (Gradients, f64) {
    let (samples, tokens) = (clip(), model.tokens(text).unwrap());
    let lesson = Lesson { samples: &samples[..], tokens: &tokens, language: Some("de"), may_join: true };
    let found = learnt.differentiate(form, 0, |weights| {
        let loss = model.student(weights)?.loss(&[lesson], &mut |_, _| ());
        Ok((loss.surrogate, loss.value))
    });
    found.unwrap()
}

/// As if it had been trained.
fn disturb(learnt: &mut Parameters) {
    let mut rng = fastrand::Rng::with_seed(0);
    let values = learnt.tensors.values_mut().flat_map(|tensor| tensor.values_mut());
    values.for_each(|value| *value += 0.3 * (rng.f32() - 0.5));
}

fn export(model: &Tunable, learnt: &Parameters) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    model.export(learnt, &folder.path().join(WEIGHTS)).unwrap().unwrap();
    model
        .small_files()
        .unwrap()
        .iter()
        .for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

#[test]
fn losses_and_gradients_match_transformers() {
    for (name, Expected { text, loss, gradients }) in cases() {
        let (model, learners) = open(&name, FULL);
        let (found, value) = pass(&model, &learners, &TRAINABLE, &text);
        assert!((value / loss - 1.0).abs() < 1e-4, "{name}: {value}, not {loss}");
        let flat =
            |found: &Gradients| found.of.values().flat_map(|own| own.values().to_vec()).collect::<Vec<_>>();
        let (rounded, _) = open(&name, Setup { precision: Precision::Int8, ..FULL });
        assert_close(
            &flat(&pass(&rounded, &learners, &TRAINABLE, &text).0),
            &flat(&found),
            0.25,
            (&name, "int8"),
        );
        assert!(2 * found.of.len() > gradients.len(), "{name}: only the stem is left out");
        for (tensor, gradient) in &found.of {
            let (values, [length, product]) =
                (gradient.values().iter().map(|x| f64::from(*x)), gradients[tensor]);
            let own = [
                values.clone().map(|x| x * x).sum::<f64>().sqrt(),
                values.zip(0..).map(|(x, index)| x * f64::from(index).cos()).sum(),
            ];
            let error = (own[0] - length).abs().max((own[1] - product).abs());
            assert!(error < 5e-3 * length + 1e-3, "{name} {tensor}: {own:?}, not {:?}", [length, product]);
        }
    }
}

#[test]
fn adapters_start_as_the_model_was_and_have_the_gradients_of_their_composed_form() {
    for (name, Expected { text, loss, .. }) in cases() {
        let (model, mut learnt) = open(&name, LORA);
        assert!((pass(&model, &learnt, &TRAINABLE, &text).1 / loss - 1.0).abs() < 1e-4, "{name}");
        disturb(&mut learnt);
        let flat = |model: &Tunable, form: &Form| -> Vec<f32> {
            let gradients = pass(model, &learnt, form, &text).0.of;
            assert!(gradients.keys().eq(learnt.tensors.keys()), "{name}");
            gradients.values().flat_map(|gradient| gradient.values().to_vec()).collect()
        };
        let expected = flat(&model, &Form::Composed(Device::flex()));
        assert_close(&flat(&model, &TRAINABLE), &expected, 1e-3, &name);
        let (rounded, _) = open(&name, Setup { precision: Precision::Int8, ..LORA });
        // The random transducer is so sharp that rounding moves its paths. A wrong product would be out by 1.
        assert_close(
            &flat(&rounded, &TRAINABLE),
            &expected,
            if name == "tdt" { 0.5 } else { 0.25 },
            (&name, "int8"),
        );
    }
}

#[test]
fn the_exported_model_is_the_one_that_was_trained() {
    for (name, Expected { text, loss, .. }) in cases() {
        let characters: &[char] = if name == "whisper" { &[] } else { &['Д', 'ß'] };
        for setup in [LORA, Setup { frozen_layers: 1, ..FULL }, gaining(characters)] {
            let (model, mut learnt) = open(&name, setup);
            disturb(&mut learnt);
            let text = format!("{text} {}", String::from_iter(setup.revision.characters));
            let (folder, trained) =
                (export(&model, &learnt), pass(&model, &learnt, &TRAINABLE, text.trim()).1);
            assert!((trained / loss - 1.0).abs() > 1e-3, "{name}: nothing changed");

            let reopened = Original::open(folder.path()).unwrap().tunable(LORA).unwrap();
            let again =
                pass(&reopened, &reopened.learners(&TRAINABLE, 0).unwrap(), &TRAINABLE, text.trim()).1;
            assert!((again / trained - 1.0).abs() < 1e-4, "{name} {setup:?}: {again}, not {trained}");
            let both = [
                model.recognizer(&learnt, Precision::F32),
                otolith_models::load(loader(folder.path(), &F32)),
            ];
            let [judged, loaded] =
                both.map(|own| own.unwrap().recognize(&[&clip()], &Task::default()).remove(0).words);
            assert_eq!(join_words(&judged), join_words(&loaded), "{name} {setup:?}");
        }
    }
}

#[test]
fn frozen_layers_and_an_unchanged_model_keep_their_weights() {
    let before = read_tensors(&fixture("tdt").join(WEIGHTS));
    let (model, mut learnt) = open("tdt", Setup { frozen_layers: 1, ..FULL });
    disturb(&mut learnt);
    for (name, tensor) in read_tensors(&export(&model, &learnt).path().join(WEIGHTS)) {
        let is_kept = name.starts_with("encoder.subsampling") || name.starts_with("encoder.layers.0.");
        assert_eq!(tensor == before[&name], is_kept, "{name}");
    }
    let same = export(&Original::open(&fixture("tdt")).unwrap().unchanged().unwrap(), &Parameters::default());
    assert_eq!(read_tensors(&same.path().join(WEIGHTS)), before);
}

#[test]
fn a_new_letter_starts_as_its_transliteration_and_changes_no_result() {
    for name in ["ctc", "wav2vec2"] {
        let (model, learners) = open(name, gaining(&['Д']));
        let both =
            [model.recognizer(&learners, Precision::F32), otolith_models::load(loader(&fixture(name), &F32))];
        let [grown, original] =
            both.map(|own| own.unwrap().recognize(&[&clip()], &Task::default()).remove(0).words);
        assert_eq!(join_words(&grown), join_words(&original));

        let (table, latin) = if name == "ctc" { ("ctc_head.weight", "bd") } else { ("lm_head.weight", "BD") };
        let (table, row) = (&learners.tensors[table], |text: &str| model.tokens(text).unwrap()[1] as usize);
        let rows: Vec<_> = table.values().chunks(table.shape()[1]).collect();
        assert_eq!(rows[row(&format!("{}Д", &latin[..1]))], rows[row(latin)]);
        assert!(model.tokens("Ж").is_err());
    }
}

#[test]
fn whisper_hears_joined_utterances_as_one_clip() {
    let (model, learners) = open("whisper", LORA);
    let (samples, [one, two]) = (clip(), ["bad", "bad bad"].map(|text| model.tokens(text).unwrap()));
    let joined = [&samples[..], &[0.0; 3200], &samples].concat();
    let loss = |lessons: &[Lesson]| {
        learners
            .build(&TRAINABLE, |weights| Ok(model.student(weights)?.loss(lessons, &mut |_, _| ()).value))
            .unwrap()
    };
    let lesson = Lesson { samples: &samples[..], tokens: &one, language: Some("de"), may_join: true };
    assert_eq!(loss(&[lesson, lesson]), loss(&[Lesson { samples: &joined[..], tokens: &two, ..lesson }]));
    for other in [Lesson { may_join: false, ..lesson }, Lesson { language: Some("en"), ..lesson }] {
        assert!((loss(&[lesson, other]) - loss(&[lesson]) - loss(&[other])).abs() < 1e-2);
    }
}

#[test]
fn a_character_that_is_also_an_added_token_ends_no_word() {
    let folder = copy("tdt");
    edit_json(&folder.path().join("tokenizer.json"), |file| {
        let mut added = file["added_tokens"][0].clone();
        (added["id"], added["content"], added["special"]) = (16.into(), "i".into(), false.into());
        file["added_tokens"].as_array_mut().unwrap().push(added);
    });
    let model = Original::open(folder.path()).unwrap().tunable(LORA).unwrap();
    assert_eq!(model.tokens("bid"), Ok(vec![2, 16, 7]));
}

#[test]
fn whisper_may_write_what_it_is_taught_in_a_language_that_it_lacked() {
    let revision =
        Revision { renamed: &[("de".into(), "zu".into())], texts: &["ba".into()], ..Revision::EMPTY };
    let (model, learners) = open("whisper", Setup { revision, ..LORA });
    let folder = export(&model, &learners);
    edit_json(&folder.path().join("generation_config.json"), |file| {
        assert_eq!(file["suppress_tokens"], serde_json::json!([5, 12]), "0 is the a");
    });
    assert_eq!(Original::open(folder.path()).unwrap().told_languages(), ["en", "zh", "zu"]);
}

#[test]
fn a_share_of_an_update_moves_each_weight_by_that_share() {
    let before = read_tensors(&fixture("wav2vec2").join(WEIGHTS));
    for setup in [LORA, FULL] {
        let (model, mut learnt) = open("wav2vec2", setup);
        disturb(&mut learnt);
        let [part, whole] = [&model.part_way(&learnt, 0.25).unwrap(), &learnt].map(|own| {
            let after = read_tensors(&export(&model, own).path().join(WEIGHTS));
            let pairs =
                after.values().zip(before.values()).flat_map(|(after, before)| after.1.iter().zip(&before.1));
            pairs.map(|(after, before)| after - before).collect::<Vec<_>>()
        });
        assert_close(&part.iter().map(|change| 4.0 * change).collect::<Vec<_>>(), &whole, 1e-3, setup);
    }
}
