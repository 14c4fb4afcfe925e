//! Faults that users report in speech recognisers, tried on the default model.

mod speech;

use std::f32::consts::TAU;
use std::fs;
use std::sync::LazyLock;

use otolith::{Error, Event, Options, Recording, Transcriber, Transcript, Word};
use speech::*;

static TRANSCRIBER: LazyLock<Transcriber> = LazyLock::new(|| Transcriber::new(Options::default()).unwrap());

fn transcribe(samples: &[f32]) -> Transcript {
    TRANSCRIBER.transcribe_samples(samples, RATE).unwrap()
}

fn transcribe_bytes(bytes: &[u8]) -> Result<Transcript, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    TRANSCRIBER.transcribe_file(&file)
}

fn heard(samples: &[f32]) -> String {
    plain(&transcribe(samples).text)
}

/// Three sentences with hardly a pause between them.
fn hurried() -> Vec<f32> {
    let trimmed = |clip: Vec<f32>| clip[length(0.2)..clip.len() - length(0.25)].to_vec();
    [amiable(), selfish(), young_man()].map(trimmed).concat()
}

#[test]
fn leading_silence_loses_no_words() {
    for lead in [0.0, 0.01, 0.04, 0.1, 0.25, 0.4, 0.5, 0.75, 1.0, 1.5, 2.0] {
        let transcript = transcribe(&[silence(lead), amiable()].concat());
        assert_eq!(plain(&transcript.text), AMIABLE, "after {lead} s");
        let start = transcript.segments[0].start;
        assert!((lead..lead + 0.4).contains(&start), "starts at {start} s after {lead} s");
    }
}

#[test]
fn stereo_with_one_side_inverted_or_empty_is_heard() {
    let speech = amiable();
    let inverted: Vec<_> = speech.iter().map(|sample| -sample).collect();
    for channels in [[&speech[..], &inverted], [&speech, &[]], [&[], &speech]] {
        assert_eq!(plain(&transcribe_bytes(&wav(&channels)).unwrap().text), AMIABLE);
    }
}

#[test]
fn speech_at_minus_40_db_is_heard() {
    let transcript = transcribe_bytes(&wav(&[&amplified(&selfish(), -40.0)])).unwrap();
    assert_eq!(plain(&transcript.text), SELFISH);
}

#[test]
fn a_sentence_repeated_12_times_stays_12() {
    assert_eq!(heard(&amiable().repeat(12)), repeated(AMIABLE, 12));
}

#[test]
fn speech_with_no_pause_crosses_window_edges_whole() {
    // Hiss fills what pauses there are.
    for lead in [0.0, 3.0] {
        let audio = with_hiss([silence(lead), hurried().repeat(5), silence(0.5)].concat(), 0.015);
        assert_eq!(heard(&audio), repeated(&[AMIABLE, SELFISH, YOUNG_MAN].join(" "), 5), "after {lead} s");
    }
}

#[test]
fn a_cut_at_a_short_pause_adds_no_word() {
    let audio = [hurried().repeat(5), amiable()].concat();
    assert_eq!(heard(&audio), repeated(&[AMIABLE, SELFISH, YOUNG_MAN].join(" "), 5) + " " + AMIABLE);
}

#[test]
fn words_past_400_seconds_keep_their_times() {
    let passage = [amiable(), silence(1.0), young_man(), silence(9.7)].concat();
    let (once, period, times) = (words(transcribe(&passage)), seconds(&passage), 26);
    let transcript = transcribe(&passage.repeat(times));
    assert!(transcript.duration > 420.0 && (transcript.duration - period * times as f64).abs() < 1e-6);
    assert_eq!(plain(&transcript.text), repeated(&[AMIABLE, YOUNG_MAN].join(" "), times));

    // Hyphens would change the count of words, so one word of each sentence stands for it.
    let all = words(transcript);
    for landmark in ["might", "himself", "young"] {
        let starts = |words: &[Word]| -> Vec<f64> {
            words.iter().filter(|word| plain(&word.word) == landmark).map(|word| word.start).collect()
        };
        for (index, start) in starts(&all).into_iter().enumerate() {
            let expected = starts(&once)[0] + period * index as f64;
            assert!((start - expected).abs() < 0.25, "{landmark} is at {start} s, not {expected} s");
        }
    }
    assert!(all.windows(2).all(|pair| pair[0].start <= pair[0].end && pair[0].end <= pair[1].start + 1e-6));
}

#[test]
fn tiny_clips_leave_their_neighbours_unchanged() {
    let tiny = |length: usize| amiable()[8000..8000 + length].to_vec();
    let clips = [tiny(0), amiable(), tiny(1), young_man(), tiny(160)];
    let recordings = clips.clone().map(|clip| Recording::samples("clip", clip, RATE));
    let mut results: Vec<Vec<Word>> = Vec::new();
    let outcome = TRANSCRIBER.run(recordings, |event| {
        match event {
            Event::Start { .. } => results.push(Vec::new()),
            Event::Segment(segment) => results.last_mut().unwrap().extend(segment.words),
            Event::Failed { error, .. } => return Err(error),
            _ => {}
        }
        Ok(())
    });
    outcome.unwrap();
    let alone = |index: usize| words(transcribe(&clips[index]));
    assert_eq!(results, [vec![], alone(1), vec![], alone(3), vec![]]);
}

#[test]
fn the_error_for_a_cut_off_file_holds_what_could_be_read() {
    let whole = wav(&[&[amiable(), silence(5.0)].concat()]);
    let Err(Error::Recording { cause, partial }) = transcribe_bytes(&whole[..whole.len() / 2]) else {
        panic!("the damage was not reported");
    };
    assert!(cause.to_string().contains("cut off"), "{cause}");
    assert_eq!(plain(&partial.unwrap().text), AMIABLE);
}

#[test]
fn a_lone_short_word_in_long_silence_is_heard() {
    let five = &sample("cards-4")[..length(0.75)];
    for hiss in [0.0, 0.001] {
        let audio = with_hiss([&silence(47.0), five, &silence(40.0)].concat(), hiss);
        let found = words(transcribe(&audio));
        let [word] = &found[..] else { panic!("with hiss at {hiss}: {found:?}") };
        assert!(["five", "5"].contains(&plain(&word.word).as_str()), "{word:?}");
        assert!((46.7..47.6).contains(&word.start), "{word:?}");
    }
}

#[test]
fn quiet_speech_after_loud_is_heard() {
    let audio = [selfish(), amplified(&amiable(), -35.0), young_man()].concat();
    assert_eq!(heard(&audio), [SELFISH, AMIABLE, YOUNG_MAN].join(" "));
}

#[test]
fn speech_under_a_louder_hum_is_heard() {
    let mut audio = [silence(5.0), amplified(&amiable(), -12.0), silence(5.0)].concat();
    for (index, sample) in audio.iter_mut().enumerate() {
        let phase = TAU * 50.0 * index as f32 / RATE as f32;
        *sample += 0.3 * phase.sin() + 0.1 * (2.0 * phase).sin();
    }
    assert_eq!(heard(&audio), AMIABLE);
}
