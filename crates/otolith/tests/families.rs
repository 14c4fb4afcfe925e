//! Each family of models, and the choice between them, on real speech.

mod speech;

use std::f32::consts::TAU;
use std::num::NonZeroUsize;

use otolith::{Options, Precision, Transcriber, Transcript};
use speech::*;

const WHISPER: &str = "whisper-tiny";
const MODELS: [&str; 4] = ["auto", "parakeet", WHISPER, "wav2vec2"];
const AUSTEN: [&str; 5] = ["austen-0870", "austen-0880", "austen-0890", "austen-0920", "austen-0930"];
const CARDS: [&str; 5] = ["cards-1", "cards-2", "cards-3", "cards-4", "cards-5"];

fn options(model: &str) -> Options {
    Options { model: Some(model.into()), ..Options::default() }
}

fn load(options: Options) -> impl Fn(&[f32]) -> Transcript {
    let transcriber = Transcriber::new(options).unwrap();
    move |samples| transcriber.transcribe_samples(samples, RATE).unwrap()
}

#[test]
fn every_model_hears_the_words_and_labels_them_english() {
    // In int8, so small a model ranks a mishearing of one sentence first.
    let beam = Options { beam: NonZeroUsize::new(5), precision: Some(Precision::F32), ..options(WHISPER) };
    for options in [options(WHISPER), beam, options("wav2vec2")] {
        let transcribe = load(options.clone());
        for (audio, said) in [(amiable(), AMIABLE), (young_man(), YOUNG_MAN), (selfish(), SELFISH)] {
            let Transcript { text, language, .. } = transcribe(&audio);
            assert_eq!((&*plain(&text), language.as_deref()), (said, Some("en")), "{options:?}");
        }
    }
}

#[test]
fn a_prompt_changes_a_spelling() {
    let heard = |prompt: Option<&str>| {
        plain(&load(Options { prompt: prompt.map(Into::into), ..options(WHISPER) })(&sample(AUSTEN[0])).text)
    };
    let (free, prompted) = (heard(None), heard(Some("Jon Dashwood. This is about Mr. Jon Dashwood.")));
    assert!(free.contains("john") && prompted.contains("jon dashwood"), "{free}\n{prompted}");
}

#[test]
fn whispers_words_start_near_parakeets() {
    let (whisper, parakeet, mut differences) =
        (load(options(WHISPER)), load(options("parakeet")), Vec::new());
    for audio in AUSTEN.map(sample) {
        let theirs = words(parakeet(&audio));
        for word in words(whisper(&audio)) {
            let same = theirs.iter().filter(|other| plain(&other.word) == plain(&word.word));
            differences.extend(same.map(|other| (other.start - word.start).abs()).min_by(f64::total_cmp));
        }
    }
    differences.sort_by(f64::total_cmp);
    let count = differences.len();
    assert!(
        count > 50 && differences[count / 2] < 0.1 && differences[count * 9 / 10] < 0.3,
        "{differences:.2?}"
    );
}

#[test]
fn a_sentence_repeated_12_times_stays_12_with_whisper() {
    assert_eq!(plain(&load(options(WHISPER))(&amiable().repeat(12)).text), repeated(AMIABLE, 12));
}

#[test]
fn auto_labels_english_and_says_what_parakeet_says() {
    let (auto, parakeet) = (load(Options::default()), load(options("parakeet")));
    for name in AUSTEN.into_iter().chain(CARDS) {
        let transcript = auto(&sample(name));
        assert_eq!(transcript.text, parakeet(&sample(name)).text);
        assert!(
            transcript.segments.iter().all(|segment| segment.language.as_deref() == Some("en")),
            "{transcript:?}"
        );
    }
}

#[test]
fn silence_noise_and_tones_give_no_words() {
    let tone = |hertz: f32, seconds| -> Vec<_> {
        (0..length(seconds)).map(|at| 0.3 * (TAU * hertz * at as f32 / RATE as f32).sin()).collect()
    };
    let sounds = [
        ("silence", silence(5.0)),
        ("white noise", with_hiss(silence(5.0), 0.3)),
        ("bursts of noise", [with_hiss(silence(0.6), 0.3), silence(0.5)].concat().repeat(4)),
        ("a tone", tone(440.0, 5.0)),
        ("beeps", [tone(1000.0, 0.4), silence(0.4)].concat().repeat(6)),
        (
            "a scale",
            [262.0, 294.0, 330.0, 349.0, 392.0]
                .map(|hertz| [tone(hertz, 0.5), silence(0.1)].concat())
                .concat(),
        ),
    ];
    let mut invented = Vec::new();
    for model in MODELS {
        let transcriber = Transcriber::new(options(model)).unwrap();
        for (name, sound) in &sounds {
            match transcriber.transcribe_samples(sound, RATE).map(|transcript| transcript.text) {
                Ok(text) if text.is_empty() => {}
                outcome => invented.push(format!("{model} on {name}: {outcome:?}")),
            }
        }
    }
    assert!(invented.is_empty(), "{invented:#?}");
}

#[test]
fn trailing_silence_adds_no_words() {
    for model in MODELS {
        assert_eq!(
            plain(&load(options(model))(&[amiable(), silence(10.0)].concat()).text),
            AMIABLE,
            "{model}"
        );
    }
}
