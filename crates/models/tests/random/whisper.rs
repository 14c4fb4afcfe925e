//! Whisper, in each form, against transformers and against itself in a batch.

use std::time::Duration;

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use otolith_models::{Decoded, LanguageIdentifier, Recognizer, Task, Whisper};
use otolith_nn::Form;

use crate::support::{
    F32, assert_close, clip, copy, edit_json, exact_forms, fixture, forms, ids, loader, oracle,
};

const NAME: &str = "whisper";
const GENERATION: &str = "generation_config.json";
const LANGUAGES: [&str; 3] = ["de", "en", "zh"];

fn load(folder: &Path, form: &Form) -> Whisper {
    Whisper::load(loader(folder, form)).unwrap()
}

fn among(languages: &[&str]) -> Task {
    Task { languages: languages.iter().map(|code| code.to_string()).collect(), ..Task::default() }
}

fn prompted(text: &str) -> Task {
    Task { prompt: Some(text.into()), ..Task::default() }
}

fn translated() -> Task {
    Task { translate: true, ..Task::default() }
}

fn with_beam(beam: usize) -> Task {
    Task { beam: NonZeroUsize::new(beam), ..Task::default() }
}

fn likeliest_language() -> &'static str {
    LANGUAGES.into_iter().zip(oracle(NAME, "languages")).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0
}

/// Checks the tokens, and their probabilities, against one of the oracle's cases.
#[track_caller]
fn assert_decodes(folder: &Path, task: &Task, case: &str, language: &str) {
    let [tokens, probabilities] =
        ["tokens", "probabilities"].map(|part| oracle(NAME, &format!("{case}.{part}")));
    assert!(tokens.len() > 5, "a fixture that says so little tests nothing");
    for form in exact_forms() {
        let model = load(folder, &form);
        model.check(task).unwrap();
        let decoded = model.decode(&[&clip()], task).remove(0);
        assert_eq!(ids(&decoded.tokens), tokens, "{case} {form:?}");
        assert_eq!((decoded.language.as_deref(), decoded.looped), (Some(language), false));
        let got: Vec<_> = decoded.tokens.iter().map(|token| token.probability).collect();
        assert_close(&got, &probabilities, 1e-4, (case, form));
    }
}

#[test]
fn greedy_tokens_match_transformers() {
    let cases = [
        (Task::default(), "greedy", likeliest_language()),
        (among(&["zh"]), "pinned", "zh"),
        (translated(), "translated", likeliest_language()),
        (prompted("bad cafe"), "prompted", likeliest_language()),
    ];
    for (task, case, language) in cases {
        assert_decodes(&fixture(NAME), &task, case, language);
    }
}

#[test]
fn a_fine_tune_needs_no_generation_config() {
    let folder = copy(NAME);
    fs::remove_file(folder.path().join(GENERATION)).unwrap();
    assert_decodes(folder.path(), &Task::default(), "bare", likeliest_language());
}

#[test]
fn a_model_of_english_is_told_no_language_and_takes_no_other() {
    let folder = copy(NAME);
    edit_json(&folder.path().join(GENERATION), |json| json["is_multilingual"] = false.into());
    assert_decodes(folder.path(), &among(&["en"]), "english", "en");
    let model = load(folder.path(), &F32);
    assert!(model.check(&among(&["de"])).unwrap_err().ends_with("it knows en"));
    assert!(model.check(&translated()).unwrap_err().contains("not trained to translate"));
}

#[test]
fn languages_match_transformers() {
    for form in exact_forms() {
        let identifier = LanguageIdentifier::load(loader(&fixture(NAME), &form)).unwrap();
        assert_eq!(identifier.languages(), LANGUAGES.map(Into::into));
        let identify = |task| identifier.identify(&[&clip()], &task, Duration::from_secs(30)).remove(0);
        let (free, limited) = (identify(Task::default()), identify(among(&["de", "zh"])).log_probabilities);
        assert_close(&free.log_probabilities, &oracle(NAME, "languages"), 5e-5, &form);
        assert_close(&[free.no_speech], &oracle(NAME, "no_speech"), 1e-4, &form);
        assert!(limited[1] == f32::NEG_INFINITY && (limited[0].exp() + limited[2].exp() - 1.0).abs() < 1e-5);
    }
}

#[test]
fn a_quick_identification_does_not_depend_on_the_batch() {
    let (speech, task) = (clip(), Task::default());
    let clips = [speech.len(), 0, 1, 160, 9000].map(|end| &speech[..end]);
    let identifier = LanguageIdentifier::load(loader(&fixture(NAME), &F32)).unwrap();
    for (clip, together) in clips.iter().zip(identifier.identify(&clips, &task, Duration::from_secs(1))) {
        assert_eq!(
            together.log_probabilities,
            identifier.identify(&[clip], &task, Duration::from_secs(1))[0].log_probabilities
        );
    }
}

#[test]
fn clips_of_any_length_leave_their_neighbours_unchanged() {
    let speech = clip();
    let clips =
        [&[][..], &speech[..1], &speech[..160], &speech, &speech[..320], &speech[3000..19_000], &[0.0; 2000]];
    let summary = |decoded: &Decoded| (ids(&decoded.tokens), decoded.language.clone(), decoded.looped);
    for (form, beam) in forms().map(|form| (form, 1)).chain([(F32, 4)]) {
        let (model, task) = (load(&fixture(NAME), &form), with_beam(beam));
        let together = model.decode(&clips, &task);
        assert!(together[..3].iter().all(|decoded| decoded.tokens.is_empty()));
        assert!(model.decode(&[], &task).is_empty());
        for (clip, decoded) in clips.iter().zip(&together) {
            let case = format!("{form:?}, beam {beam}, {} samples", clip.len());
            assert_eq!(summary(decoded), summary(&model.decode(&[clip], &task)[0]), "{case}");
            assert!(decoded.tokens.is_sorted_by_key(|token| token.start), "{case}");
            assert!(
                decoded.tokens.iter().all(|token| token.start <= token.end && token.end <= clip.len() / 320),
                "{case}"
            );
        }
    }
}

#[test]
fn the_forms_agree_in_a_beam_search() {
    let [fused, composed] = exact_forms()
        .map(|form| ids(&load(&fixture(NAME), &form).decode(&[&clip()], &with_beam(5))[0].tokens));
    assert!(!fused.is_empty());
    assert_eq!(fused, composed);
}

#[test]
fn tasks_beyond_the_model_are_refused() {
    let model = load(&fixture(NAME), &F32);
    let cases = [
        (among(&["de", "fr"]), "'fr'; it knows de, en, zh"),
        (with_beam(33), "up to 32"),
        (prompted(&"a ".repeat(32)), "up to 31 tokens"),
    ];
    for (task, expected) in cases {
        let reason = model.check(&task).unwrap_err();
        assert!(reason.contains(expected), "{reason}");
    }
}

#[test]
fn the_longest_prompt_leaves_the_decoder_within_its_positions() {
    let decoded = load(&fixture(NAME), &F32).decode(&[&clip()], &prompted(&"a ".repeat(31)));
    assert!((1..=64 - 36).contains(&decoded[0].tokens.len()));
}
