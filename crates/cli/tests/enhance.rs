//! `otolith enhance` and `transcribe --channels array`, on rooms made from the samples.

use std::fs::{self, File};
use std::path::Path;

use assert_cmd::Command;
use otolith::enhance::{Enhancer, Event, Options};
use otolith_audio::{AudioFormat, AudioSpec, AudioStream, AudioWriter, Channels};
use tempfile::TempDir;

const RATE: u32 = 16_000;

fn speech(name: &str) -> Vec<f32> {
    otolith_audio::read_mono(&Path::new("../../samples").join(name), RATE).unwrap()
}

/// A talker as a row of microphones hears them: each later than the last, with an echo and noise of its own.
fn room(name: &str, microphones: usize) -> Vec<Vec<f32>> {
    let (dry, mut random) = (speech(name), fastrand::Rng::with_seed(1));
    let microphone = |index: usize| {
        let (delay, echo) = (2 * index, random.usize(40..200));
        let ago = |at: usize, by| at.checked_sub(by).map_or(0.0, |at| dry[at]);
        (0..dry.len())
            .map(|at| 0.5 * ago(at, delay) + 0.1 * ago(at, echo) + 2e-3 * (random.f32() - 0.5))
            .collect()
    };
    (0..microphones).map(microphone).collect()
}

fn scaled(channels: &[Vec<f32>], gain: f32) -> Vec<Vec<f32>> {
    channels.iter().map(|samples| samples.iter().map(|sample| gain * sample).collect()).collect()
}

fn peak(samples: &[f32]) -> f32 {
    samples.iter().fold(0.0, |peak, sample| sample.abs().max(peak))
}

fn correlation(a: &[f32], b: &[f32]) -> f32 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

struct Folder(TempDir);

impl Folder {
    /// With `room.wav`, of three microphones.
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.record("room.wav", RATE, &room("austen-0930.wav", 3));
        folder
    }

    fn create(&self, name: &str) -> File {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        File::create(path).unwrap()
    }

    fn record(&self, name: &str, rate: u32, channels: &[impl AsRef<[f32]>]) {
        let spec = AudioSpec { format: AudioFormat::Wav, rate, channels: channels.len() };
        let mut writer = AudioWriter::new(self.create(name), spec).unwrap();
        writer.write(channels).unwrap();
        writer.finish().unwrap();
    }

    fn write(&self, name: &str, text: &str) {
        std::io::Write::write_all(&mut self.create(name), text.as_bytes()).unwrap();
    }

    /// Returns standard output, then standard error. Standard input is `room.wav`.
    fn run(&self, args: &str, status: i32) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_otolith"));
        command.args(args.split(' ')).current_dir(&self.0).write_stdin(self.bytes("room.wav"));
        let output = command.assert().code(status).get_output().clone();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    /// The samples of a file, which must be mono at `rate`.
    fn voice(&self, name: &str, rate: u32) -> Vec<f32> {
        let path = self.0.path().join(name);
        let stream = AudioStream::open(&path, rate, Channels::Split).unwrap();
        assert_eq!((stream.own_rate(), stream.channels()), (rate, 1), "{name}");
        otolith_audio::read_mono(&path, rate).unwrap()
    }

    /// The ids in a data directory's `wav.scp`.
    fn ids(&self, name: &str) -> String {
        let utterances = otolith_data::load(&self.0.path().join(name)).unwrap();
        assert!(utterances.iter().all(|utterance| utterance.audio.files()[0].is_file()));
        utterances.into_iter().map(|utterance| utterance.id).collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn each_talker_gets_a_file_of_the_inputs_rate_and_length() {
    let (folder, channels) = (Folder::new(), room("cards-1.wav", 3));
    folder.record("fast.wav", 22_050, &channels);
    folder.run("enhance fast.wav --speakers 2 --plot -o out.v2.FLAC", 0);
    for name in ["out.v2-1.FLAC", "out.v2-2.FLAC"] {
        assert!(folder.bytes(name).starts_with(b"fLaC"));
        assert_eq!(folder.voice(name, 22_050).len(), channels[0].len());
    }
    let plot = folder.text("out.v2.svg");
    assert!(["Before", "After: talker 2", "10 kHz", "0 s"].iter().all(|label| plot.contains(label)));
}

#[test]
fn a_pipe_and_a_file_for_each_microphone_give_the_same_as_one_file() {
    let folder = Folder::new();
    for (name, samples) in ["left", "middle", "right"].iter().zip(room("austen-0930.wav", 3)) {
        folder.record(&format!("{name}.wav"), RATE, &[samples]);
    }
    folder.run("enhance room.wav -o whole.wav", 0);
    folder.run("enhance - -o piped.wav", 0);
    let note = folder.run("enhance left.wav middle.wav right.wav -o joined.wav", 0);
    assert!(note.contains("left.wav + middle.wav + right.wav as the microphones"), "{note}");
    assert!(folder.bytes("piped.wav") == folder.bytes("whole.wav"));
    assert!(folder.bytes("joined.wav") == folder.bytes("whole.wav"));
}

#[test]
fn files_are_joined_by_name_if_they_heard_the_same() {
    let (folder, channels) = (Folder::new(), room("cards-1.wav", 2));
    let arrays = ["a/x.CH#", "b/x.CH#", "ES2002a.Array1-0#", "take_mic#", "ZOOM0001_Tr#", "ch#_day1"];
    for pattern in arrays.into_iter().chain(["utt#", "speech#"]) {
        let name = |number| format!("in/{}.wav", pattern.replace('#', number));
        folder.record(&name("1"), RATE, &channels[..1]);
        let resampled = otolith_audio::resample(&channels[1][100..], RATE, 32_000).unwrap();
        folder.record(&name("2"), 32_000, &[resampled]);
    }
    folder.record("in/book-ch1.wav", RATE, &[speech("cards-1.wav")]);
    folder.record("in/book-ch2.wav", RATE, &[speech("austen-0870.wav")]);
    folder.run("enhance in --method wpe -o out", 0);
    let expected = "ES2002a.Array1 ZOOM0001 a-x b-x book-ch1 book-ch2 day1 speech1 speech2 take utt1 utt2";
    assert_eq!(folder.ids("out"), expected);
    assert_eq!(folder.voice("out/take.wav", RATE).len(), channels[0].len());
}

#[test]
fn unrelated_files_of_one_length_stay_apart() {
    for pattern in ["utt#", "book_ch#", "Track-0#"] {
        let (folder, [first, second]) =
            (Folder::new(), ["1", "2"].map(|number| pattern.replace('#', number)));
        folder.record(&format!("in/{first}.wav"), RATE, &[&speech("austen-0930.wav")[..32_000]]);
        // However quiet, it is no dead microphone.
        folder.record(
            &format!("in/{second}.wav"),
            RATE,
            &scaled(&[speech("austen-0870.wav")[..32_000].into()], 0.05),
        );
        assert!(
            folder.run("enhance in -o out", 1).contains(&format!("{second}.wav has 1 channel of 2.00 s"))
        );
        assert!(!folder.0.path().join("out").exists());
        folder.run("enhance in --method wpe -o out", 0);
        assert_eq!(folder.ids("out"), format!("{first} {second}"));
    }
}

#[test]
fn named_microphones_may_be_far_or_dead_and_open_in_silence() {
    let (folder, dry, mut random) = (Folder::new(), speech("austen-0930.wav"), fastrand::Rng::with_seed(2));
    let opening = 40 * RATE as usize;
    let mut far = vec![0.0; dry.len()];
    for (delay, gain) in [(240, 0.05), (500, 0.03), (910, -0.03), (1400, 0.02)] {
        far[delay..].iter_mut().zip(&dry).for_each(|(sum, sample)| *sum += gain * sample);
    }
    let other = speech("austen-0870.wav")[..dry.len()].to_vec();
    let silence = vec![0.0; dry.len()];
    for (number, (sound, hiss)) in
        (1..).zip([(&silence, 0.0), (&dry, 1e-3), (&far, 1e-3), (&silence, 1e-3), (&other, 1e-3)])
    {
        let samples = std::iter::repeat_n(&0.0, opening).chain(sound);
        let samples: Vec<_> = samples.map(|sample| sample + hiss * (random.f32() - 0.5)).collect();
        folder.record(&format!("in/x.CH{number}.wav"), RATE, &[samples]);
    }
    let found = otolith::input::collect_arrays(&[folder.0.path().join("in")], false);
    let found: Vec<_> =
        found.iter().flatten().map(|found| (&*found.id, found.source.files().len())).collect();
    assert_eq!(found, [("x", 4), ("x.CH5", 1)]);
}

#[test]
fn a_short_microphone_is_padded_to_the_end_and_named() {
    let (folder, mut channels) = (Folder::new(), room("austen-0930.wav", 3));
    channels[2].truncate(RATE as usize);
    for (number, samples) in (1..).zip(&channels) {
        folder.record(&format!("in/m.CH{number}.wav"), RATE, &[samples]);
    }
    let scp = "m ../in/m.CH1.wav ../in/m.CH2.wav ../in/m.CH3.wav\n";
    folder.write("whole/wav.scp", scp);
    folder.write("cut/wav.scp", scp);
    folder.write("cut/segments", "a m 0 0.25\n");
    for (input, length) in [("in", channels[0].len()), ("whole", channels[0].len()), ("cut", 4_000)] {
        let errors = folder.run(&format!("enhance {input} --method wpe -o {input}.wav"), 1);
        assert!(errors.contains("m.CH3.wav is cut off after 1.00 s of 3."), "{errors}");
        assert_eq!(folder.voice(&format!("{input}.wav"), RATE).len(), length);
    }
}

#[test]
fn a_talker_who_is_not_found_gets_a_note() {
    let folder = Folder::new();
    folder.record("copies.wav", RATE, &[&speech("cards-1.wav"); 2]);
    let note = folder.run("enhance copies.wav --speakers 2 -o out.wav", 0);
    assert_eq!(note, "note: copies: found 1 of the 2 talkers asked for; silent throughout: talker 2\n");
    assert_eq!(folder.run("enhance copies.wav -o out.wav", 0), "");
}

#[test]
fn segments_keep_their_place_and_their_transcripts() {
    let folder = Folder::new();
    folder.write("data/wav.scp", "room ../room.wav\nlost ../lost.wav\n");
    folder.write("data/segments", "a room 0.5 1.5\nb/c room 1 2.75\nd lost 0 1\nlate room 4 -1\n");
    folder.write("data/text", "a one\nb/c two\nd three\nlate four\n");
    let errors = folder.run("enhance data --method wpe -o out", 1);
    assert!(errors.contains("lost.wav") && errors.contains("ends before segment 'late'"), "{errors}");
    assert_eq!(errors.matches("'late'").count(), 1, "{errors}");
    assert_eq!((folder.ids("out"), folder.text("out/text")), ("a b/c".into(), "a one\nb/c two\n".into()));
    let heard = room("austen-0930.wav", 3);
    for (name, span) in [("out/a.wav", 8_000..24_000), ("out/b_c.wav", 16_000..44_000)] {
        let voice = folder.voice(name, RATE);
        assert_eq!(voice.len(), span.len());
        assert!(heard.iter().any(|channel| correlation(&voice, &channel[span.clone()]) > 0.7), "{name}");
    }
}

#[test]
fn separated_talkers_can_be_scored_against_their_folder() {
    let folder = Folder::new();
    folder.write("data/wav.scp", "room ../room.wav\n");
    folder.write("data/text_spk1", "room one\n");
    folder.write("data/text_spk2", "room two\n");
    folder.run("enhance data --speakers 2 --format flac -o out", 0);
    assert_eq!(folder.ids("out"), "room-1 room-2");
    assert!(folder.run("data check out", 0).contains("Separated  2 voices"));
    folder.write("heard", "room-1 two\nroom-2 one\n");
    let score: serde_json::Value = serde_json::from_str(&folder.run("score out heard --json", 0)).unwrap();
    assert_eq!((score["error_rate"].as_f64(), score["reference_length"].as_u64()), (Some(0.0), Some(2)));
}

#[test]
fn a_rate_that_the_format_lacks_stops_no_other_recording() {
    let folder = Folder::new();
    folder.record("bats.wav", 192_000, &room("cards-1.wav", 2));
    assert!(folder.run("enhance bats.wav room.wav --format flac -o out", 1).contains("use --format wav"));
    assert_eq!(folder.ids("out"), "room");

    let enhancer = Enhancer::new(Options { format: Some(AudioFormat::Flac), ..Options::default() }).unwrap();
    let fails_first = |event| matches!(event, Event::Failed { .. }).then_some(()).ok_or("it was worked on");
    enhancer.run(&[otolith::Recording::file(folder.0.path().join("bats.wav"))], fails_first).unwrap();
}

#[test]
fn voices_neither_clip_nor_fade_away() {
    let (folder, channels) = (Folder::new(), room("cards-1.wav", 2));
    for (gain, peaks) in [(100.0, 0.5..0.995), (0.01, 0.099..0.101), (0.0, 0.0..1e-9)] {
        folder.record("in.wav", RATE, &scaled(&channels, gain));
        folder.run("enhance in.wav --plot -o out.wav", 0);
        assert!(peaks.contains(&peak(&folder.voice("out.wav", RATE))), "{gain}");
    }
}

#[test]
fn wrong_calls_and_inputs_name_the_remedy_and_write_nothing() {
    let folder = Folder::new();
    folder.record("talker-2.wav", RATE, &room("cards-1.wav", 2));
    folder.record("many.wav", RATE, &[[0.0; 100]; 17]);
    folder.record("empty.wav", RATE, &[[0.0; 0]; 2]);
    folder.write("one/wav.scp", "room ../room.wav\n");
    folder.write("one/segments", "a room 0 1 1\n");
    let count = || fs::read_dir(&folder.0).unwrap().count();
    let before = count();
    let cases = [
        ("room.wav -o room.wav", 2, "is one of the inputs"),
        ("talker-2.wav --speakers 2 -o talker.wav", 2, "is one of the inputs"),
        ("room.wav talker-2.wav -o x.wav", 2, "give a folder"),
        ("room.wav -o x.mp3", 2, ".wav or .flac"),
        ("room.wav -o -", 2, "name one"),
        ("room.wav -o x.wav --format flac", 2, "another format"),
        ("room.wav -o x.wav --method wpe --speakers 2", 2, "leave out --speakers"),
        ("room.wav -o x.wav --speakers 9", 2, "at most 8"),
        ("room.wav -o x.wav --model auto", 2, "has no front end"),
        ("room.wav -o x.wav --model parakeet --method wpe", 2, "leave out --method"),
        ("room.wav -o one", 1, "exists already"),
        ("room.wav -o nowhere/x.wav", 1, "cannot write to nowhere/x.wav"),
        ("many.wav -o x.wav", 1, "many.wav has 17 channels"),
        ("empty.wav -o x.flac", 1, "has no samples"),
        ("one -o x.wav", 1, "remove the channel"),
    ];
    for (args, status, expected) in cases {
        let message = folder.run(&format!("enhance {args}"), status);
        assert!(message.contains(expected), "{args}: {message}");
        assert_eq!(count(), before, "{args}");
    }
}

#[test]
fn an_array_is_transcribed_and_a_lone_microphone_is_named() {
    let folder = Folder::new();
    for (number, samples) in room("austen-0930.wav", 3).into_iter().enumerate() {
        folder.record(&format!("in/x.CH{number}.wav"), RATE, &[samples]);
    }
    folder.record("in/alone.wav", RATE, &[speech("cards-1.wav")]);
    let printed = folder.run("transcribe in --channels array --model parakeet --format kaldi", 1);
    assert!(
        printed.to_lowercase().starts_with("x he might even have been made amiable himself"),
        "{printed}"
    );
    assert!(printed.contains("alone.wav has 1 channel"), "{printed}");
}

#[test]
fn only_an_array_gets_the_hint() {
    let folder = Folder::new();
    let voices =
        ["austen-0930.wav", "austen-0870.wav", "cards-1.wav"].map(|name| speech(name)[..16_000].to_vec());
    let blend = |gains: [f32; 3], delay: usize| -> Vec<f32> {
        let heard = |voice: usize, at: usize| voices[voice][at - if gains[voice] < 0.1 { delay } else { 0 }];
        (100..16_000).map(|at| (0..3).map(|voice| gains[voice] * heard(voice, at)).sum()).collect()
    };
    let panned = [[0.5, 0.3, 0.2], [0.3, 0.5, 0.2], [0.4, 0.4, 0.1]];
    let headsets = [[0.8, 0.08, 0.08], [0.08, 0.8, 0.08], [0.08, 0.08, 0.8]];
    folder.record("others/panned.wav", RATE, &panned.map(|gains| blend(gains, 0)));
    folder.record("others/headsets.wav", RATE, &headsets.map(|gains| blend(gains, 50)));
    folder.record("others/copies.wav", RATE, &[&voices[0]; 4]);
    folder.record("others/stereo.wav", RATE, &room("cards-1.wav", 2));
    let printed = folder.run("transcribe others room.wav room.wav --model parakeet", 0);
    let hints: Vec<_> = printed.lines().filter(|line| line.starts_with("hint:")).collect();
    assert!(
        matches!(hints[..], [hint] if hint.starts_with("hint: room") && hint.contains("--channels array"))
    );
}
