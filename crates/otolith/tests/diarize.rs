//! Who spoke when, on the two voices in the samples.

mod speech;

use std::f32::consts::TAU;
use std::fs;
use std::num::NonZeroUsize;
use std::sync::LazyLock;

use otolith::input::collect;
use otolith::{
    Bandwidth, ChannelMode, Event, Format, Options, Segment, Sound, Transcriber, Transcript, Word,
};
use otolith_audio::resample;
use speech::*;

static DIARIZER: LazyLock<Transcriber> = LazyLock::new(|| with(Options::default()));

fn with(options: Options) -> Transcriber {
    Transcriber::new(Options { diarize: true, ..options }).unwrap()
}

fn diarize(samples: &[f32]) -> Transcript {
    DIARIZER.transcribe_samples(samples, RATE).unwrap()
}

/// The turns of a reader and a card player.
fn turns() -> [Vec<f32>; 4] {
    [
        &["austen-0870"][..],
        &["cards-2", "cards-5"],
        &["austen-0890", "austen-0920"],
        &["cards-1", "cards-3", "cards-4"],
    ]
    .map(|names| names.iter().flat_map(|name| sample(name)).collect())
}

/// Who speaks in each turn.
fn speakers(segments: &[Segment]) -> Vec<usize> {
    segments.chunk_by(|a, b| a.speaker == b.speaker).map(|turn| turn[0].speaker.unwrap()).collect()
}

#[test]
fn two_voices_take_turns_and_the_words_stay() {
    let (turns, plain) = (turns(), Transcriber::new(Options::default()).unwrap());
    let transcript = diarize(&turns.concat());
    assert_eq!(speakers(&transcript.segments), [1, 2, 1, 2]);
    let change = transcript.segments.iter().find(|segment| segment.speaker == Some(2)).unwrap().start;
    assert!((change - seconds(&turns[0])).abs() < 0.5, "the change is at {change} s");
    assert_eq!(words(transcript), words(plain.transcribe_samples(&turns.concat(), RATE).unwrap()));
}

#[test]
fn one_voice_is_one_speaker_even_through_a_telephone() {
    let [first, _, rest, _] = turns();
    let telephone = resample(&resample(&rest, RATE, 8000).unwrap(), 8000, RATE).unwrap();
    let transcript = diarize(&[first, amiable(), silence(1.5), telephone].concat());
    let bands: Vec<_> = transcript.regions.iter().flatten().filter_map(|region| region.bandwidth).collect();
    assert_eq!(bands, [Bandwidth::Wideband, Bandwidth::Telephone]);
    assert_eq!(speakers(&transcript.segments), [1]);
}

#[test]
fn one_voice_is_one_speaker_through_another_microphone() {
    let [first, other, rest, _] = turns();
    let thin: Vec<_> = rest.array_windows().map(|[last, sample]| sample - 0.9 * last).collect();
    assert_eq!(speakers(&diarize(&[first, amiable(), other, thin].concat()).segments), [1, 2, 1]);
}

#[test]
fn two_people_who_say_a_sentence_each_are_told_apart() {
    let audio = [sample("austen-0890"), sample("cards-5")].concat();
    assert_eq!(speakers(&diarize(&audio).segments), [1, 2]);
}

#[test]
fn audio_that_is_played_again_adds_few_speakers() {
    let [reader, player, ..] = turns();
    let audio = [reader, player, silence(1.0)].concat().repeat(5);
    let found = speakers(&diarize(&audio).segments).into_iter().max();
    // Replays that are cut into other phrases still count. If all counted, there would be seven.
    assert!(matches!(found, Some(2..=4)), "{found:?} speakers");
}

#[test]
fn a_count_is_obeyed_with_any_speaker_model() {
    for (model, count, expected) in
        [("whisper-tiny", 1, &[1][..]), ("parakeet", 2, &[1, 2, 1, 2]), ("wav2vec2", 2, &[1, 2, 1, 2])]
    {
        let options = Options {
            speakers: NonZeroUsize::new(count),
            speaker_model: Some(model.into()),
            ..Options::default()
        };
        let transcript = with(options).transcribe_samples(&turns().concat(), RATE).unwrap();
        assert_eq!(speakers(&transcript.segments), expected, "{model}");
    }
}

#[test]
fn speech_music_and_silence_fill_the_recording() {
    let notes =
        [262.0, 330.0, 392.0, 294.0, 349.0, 440.0, 247.0, 523.0].into_iter().flat_map(|hertz: f32| {
            let phases = (0..length(0.6)).map(move |at| TAU * hertz * at as f32 / RATE as f32);
            phases.map(|phase| {
                (1..5).map(|partial| 0.1 * (phase * partial as f32).sin() / partial as f32).sum()
            })
        });
    let audio = [with_hiss(notes.collect(), 0.001), amiable(), with_hiss(silence(4.0), 0.01)].concat();
    let regions = diarize(&audio).regions.unwrap();
    let sounds: Vec<_> = regions.iter().map(|region| region.sound).collect();
    assert_eq!(sounds, [Sound::Music, Sound::Speech, Sound::Silence]);
    assert!(regions.array_windows().all(|[last, next]| (next.start - last.end).abs() < 0.001));
    assert_eq!((regions[0].start, regions[2].end), (0.0, seconds(&audio)));

    assert_eq!(diarize(&[]).regions, Some(Vec::new()));
    assert_eq!(diarize(&silence(3.0)).regions.unwrap()[0].sound, Sound::Silence);
}

#[test]
fn channels_share_no_speaker() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, wav(&[&turns().concat(), &[silence(1.0), amiable()].concat()])).unwrap();
    for count in [0, 3] {
        let options = Options {
            channels: ChannelMode::Split,
            speakers: NonZeroUsize::new(count),
            ..Options::default()
        };
        let (left, right): (Vec<_>, Vec<_>) = with(options)
            .transcribe_file(&file)
            .unwrap()
            .segments
            .into_iter()
            .partition(|own| own.channel == Some(1));
        assert_eq!((speakers(&left), speakers(&right)), (vec![1, 3, 1, 3], vec![2]));
    }
}

#[test]
fn a_speaker_has_one_number_in_all_parts_of_a_recording() {
    let (folder, turns, mut end) = (tempfile::tempdir().unwrap(), turns(), 0.0);
    let segments = turns.iter().zip(0..).map(|(turn, index)| {
        end += seconds(turn);
        format!("part{index} talk {} {end}\n", (end - seconds(turn)).max(0.0))
    });
    fs::write(folder.path().join("segments"), segments.collect::<String>()).unwrap();
    fs::write(folder.path().join("wav.scp"), "talk talk.wav\n").unwrap();
    fs::write(folder.path().join("talk.wav"), wav(&[&turns.concat()])).unwrap();
    let mut segments = Vec::new();
    let recordings = collect(&[folder.path().into()], false).into_iter().map(Result::unwrap);
    let on_event = |event| {
        match event {
            Event::Start { talkers, .. } => assert_eq!(talkers, Some(2)),
            Event::Segment(segment) => segments.push(segment),
            Event::Failed { error, .. } => return Err(error),
            _ => {}
        }
        Ok(())
    };
    DIARIZER.run(recordings, on_event).unwrap();
    assert_eq!(speakers(&segments), [1, 2, 1, 2]);
}

#[test]
fn formats_name_the_speakers() {
    let said = [(0.0, 1.0, "Well.", 1), (1.2, 2.0, "Yes?", 1), (2.0, 2.4, "No.", 2), (2.5, 4.0, "Oh.", 1)];
    let segments = said.map(|(start, end, text, speaker)| {
        let words = vec![Word { word: text.into(), start, end, ..Word::default() }];
        Segment { start, end, text: text.into(), speaker: Some(speaker), words, ..Segment::default() }
    });
    let transcript = Transcript::new("a b".into(), "a b".into(), 4.0, segments.into());
    let rttm = ["0.000 2.000 <NA> <NA> 1", "2.000 0.400 <NA> <NA> 2", "2.500 1.500 <NA> <NA> 1"]
        .map(|turn| format!("SPEAKER a_b 1 {turn} <NA> <NA>\n"));
    assert_eq!(transcript.render(Format::Rttm), rttm.concat());
    assert_eq!(transcript.render(Format::Kaldi), "a_b-1 Well. Yes? Oh.\na_b-2 No.\n");
    for (format, expected) in [
        (Format::Txt, "[Speaker 1] Yes?\n[Speaker 2] No.\n"),
        (Format::Json, r#""text":"No.","speaker":"2""#),
        (Format::Srt, "00:00:02,000 --> 00:00:02,500\n[Speaker 2] No.\n"),
        (Format::Vtt, "00:00:02.000 --> 00:00:02.500\n<v Speaker 2>No.\n"),
        (Format::TextGrid, "name = \"words-speaker2\""),
    ] {
        assert!(transcript.render(format).contains(expected), "{}", transcript.render(format));
    }
}
