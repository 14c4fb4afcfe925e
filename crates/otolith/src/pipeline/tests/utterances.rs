use std::f32::consts::TAU;
use std::path::Path;
use std::sync::Mutex;

use otolith_models::{Heard, Recognizer, Task};

use super::*;
use crate::pipeline::{Settings, run};
use crate::{Event, Recording};

/// Keeps the clips that it is given, and writes a word for each that any check would drop.
struct Recorder {
    longest: Option<f64>,
    clips: Mutex<Vec<Vec<f32>>>,
}

impl Recognizer for Recorder {
    fn rate(&self) -> u32 {
        RATE
    }

    fn knows_only_its_corpus(&self) -> bool {
        true
    }

    fn longest_utterance(&self) -> Option<f64> {
        self.longest
    }

    fn check(&self, _task: &Task) -> Result<(), String> {
        Ok(())
    }

    fn recognize(&self, clips: &[&[f32]], _task: &Task) -> Vec<Heard> {
        self.clips.lock().unwrap().extend(clips.iter().map(|clip| clip.to_vec()));
        let words = vec![Word { confidence: 0.0, ..word("uh", 0.0, 0.1) }];
        vec![Heard { words, overwhelmed: true, ..Heard::default() }; clips.len()]
    }
}

/// The clips that a model gets. Checks that its word for each is kept.
fn clips(audio: &[f32], rate: u32, longest: Option<f64>) -> Vec<Vec<f32>> {
    let (model, mut words) = (Recorder { longest, clips: Mutex::default() }, 0);
    let settings = Settings::default();
    let recordings = std::iter::once(Recording::samples("clip", audio, rate));
    let Ok(()) = run::<std::convert::Infallible>(&model, &settings, recordings, |event| {
        if let Event::Segment(segment) = event {
            words += segment.words.len();
        }
        Ok(())
    });
    let clips = model.clips.into_inner().unwrap();
    assert_eq!(words, clips.len());
    clips
}

fn sample(name: &str, rate: u32) -> Vec<f32> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../samples/{name}.wav"));
    otolith_audio::read_mono(&path, rate).unwrap()
}

fn tone(seconds: f64) -> Vec<f32> {
    (0..length(seconds))
        .map(|at| 0.3 * (TAU * (at * 440 % RATE as usize) as f32 / RATE as f32).sin())
        .collect()
}

#[test]
fn an_utterance_is_given_as_it_is() {
    let quiet: Vec<_> = sample("austen-0930", RATE).iter().map(|sample| sample * 0.003).collect();
    for (pause, longest) in [(2.0, Some(6.4)), (20.0, None), (35.0, Some(35.0))] {
        let audio = [&quiet[..], &vec![0.0; length(pause)], &quiet].concat();
        assert!(clips(&audio, RATE, longest) == [audio], "with a pause of {pause} s");
    }
}

#[test]
fn one_word_is_heard_at_either_rate() {
    for rate in [8_000, RATE] {
        let five = &sample("cards-4", rate)[..rate as usize * 3 / 4];
        assert_eq!(clips(five, rate, Some(6.4)).len(), 1, "at {rate} Hz");
    }
}

#[test]
fn silence_noise_and_tones_are_not_heard() {
    for seconds in [0.0, 0.3, 3.0, 45.0] {
        let (zeros, hiss) = (vec![0.0; length(seconds)], noise(&mut Rng::with_seed(0), seconds, 0.1));
        let beep = [&zeros[..], &tone(0.7), &zeros].concat();
        let mut random = Rng::with_seed(1);
        let in_room = beep.iter().map(|sample| sample + 0.005 * random.f32()).collect();
        for (kind, audio) in [
            ("silence", zeros),
            ("noise", hiss),
            ("tone", tone(seconds)),
            ("beep", beep),
            ("beep in a room", in_room),
        ] {
            assert_eq!(clips(&audio, RATE, Some(6.4)).len(), 0, "{seconds} s of {kind}");
        }
    }
}

#[test]
fn long_pauses_are_left_out_whatever_their_level() {
    let speech = sample("austen-0930", RATE);
    for (peak, longest) in [(0.0, Some(6.4)), (0.001, None), (0.05, Some(6.4))] {
        let audio = [&speech[..], &noise(&mut Rng::with_seed(0), 5.0, peak)].concat().repeat(5);
        let lengths: Vec<_> = clips(&audio, RATE, longest).iter().map(Vec::len).collect();
        let is_about_the_speech = |own: &usize| own.abs_diff(speech.len()) < length(0.8);
        assert!(lengths.len() == 5 && lengths.iter().all(is_about_the_speech), "at {peak}: {lengths:?}");
    }
}

#[test]
fn long_speech_is_cut_to_lengths_that_the_model_knows() {
    let audio = sample("austen-0930", RATE).repeat(8);
    let lengths: Vec<_> = clips(&audio, RATE, Some(4.0)).iter().map(Vec::len).collect();
    assert!(lengths.iter().all(|own| *own <= length(4.0)), "{lengths:?}");
    assert!(lengths.iter().sum::<usize>() > audio.len() * 9 / 10, "{lengths:?}");
}
