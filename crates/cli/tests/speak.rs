//! `otolith speak`: the default voice heard by Parakeet, and the rest on a tiny random voice. Needs espeak-ng.

use std::fs;
use std::path::Path;

use assert_cmd::Command;
use tempfile::TempDir;

const TINY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../models/tests/piper/fixtures/tiny.onnx");
const TEXT: &str = "It rained all day,\nand all night. Did it?\n\nYes.\n";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_otolith"));
        command.args(args.split_whitespace().map(|arg| if arg == "TINY" { TINY } else { arg }));
        command.current_dir(&self.0);
        command
    }

    fn output(&self, args: &str, input: impl Into<Vec<u8>>) -> Vec<u8> {
        self.command(args).write_stdin(input).assert().success().get_output().stdout.clone()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }
}

#[test]
fn a_recogniser_hears_what_the_default_voice_reads() {
    let folder = Folder::new();
    let text = "The doctor bought three apples. Did she eat them?\nNo, she gave them to us.";
    folder.output("speak -o speech.flac", text);
    let heard = String::from_utf8(folder.output("transcribe speech.flac --model parakeet", "")).unwrap();
    let words = |text: &str| text.matches(char::is_alphabetic).collect::<String>().to_lowercase();
    assert_eq!(words(&heard), words(text));
}

#[test]
fn the_seed_and_not_the_threads_decides_the_audio() {
    let folder = Folder::new();
    let speak = |options: &str| folder.output(&format!("speak -o - {options}"), "One. Two. Three and four.");
    let first = speak("--seed 3 --threads 1");
    assert!(speak("--seed 3 --threads 3") == first && speak("--seed 4") != first);
    for speed in [0.5, 2.0] {
        let ratio = first.len() as f32 / speak(&format!("--seed 3 --speed {speed}")).len() as f32;
        assert!((ratio / speed - 1.0).abs() < 0.08, "{ratio}");
    }
}

#[test]
fn text_from_anywhere_and_saved_anyhow_sounds_the_same() {
    let folder = Folder::new();
    let utf16: Vec<_> = format!("\u{feff}{TEXT}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    folder.write("plain.txt", TEXT);
    folder.write("WINDOWS.TXT", format!("\u{feff}{}", TEXT.replace('\n', " \r\n")));
    folder.write("notes.md", utf16);
    let expected = folder.output("speak -m TINY -o -", TEXT);
    for source in ["plain.txt", "WINDOWS.TXT", "--file notes.md"] {
        assert!(folder.output(&format!("speak {source} -m TINY -o -"), "") == expected, "{source}");
    }
    assert!(folder.output("speak - -m TINY -o -", folder.read("WINDOWS.TXT")) == expected);
    folder.command("speak -m TINY -o a.wav").arg(TEXT).assert().success();
    // Only the header's lengths differ from a pipe's.
    assert!(folder.read("a.wav")[44..] == expected[44..]);

    let [bob, second] =
        ["bob", "1"].map(|name| folder.output(&format!("speak -m TINY -o - --speaker {name}"), TEXT));
    assert!(bob == second && bob != expected);
}

#[test]
fn transcripts_become_a_data_directory() {
    let folder = Folder::new();
    folder.write("text", "b ONE TWO\n../a Three. Four.\nempty\n");
    folder.output("speak --data text -m TINY -o spoken", "");
    assert_eq!(folder.read("spoken/text"), b"../a Three. Four.\nb ONE TWO\n");
    let utterances = otolith_data::load(&folder.0.path().join("spoken")).unwrap();
    for utterance in &utterances {
        let alone = folder.output("speak -m TINY -o -", utterance.text.clone().unwrap());
        assert!(folder.read(&utterance.audio.files()[0])[44..] == alone[44..], "{}", utterance.id);
    }
    folder.output("speak --data spoken -m TINY -o again --format flac", "");
    assert!(folder.read("again/audio/000002.flac").starts_with(b"fLaC"));
}

#[test]
fn a_failed_call_names_the_remedy_and_changes_nothing() {
    let folder = Folder::new();
    for name in ["old.wav", "notes.md", "words.txt", "broken.onnx"] {
        folder.write(name, "earlier");
    }
    folder.write("latin.txt", b"caf\xe9");
    for (args, status, named) in [
        ("speak hi -o a.mp3", 2, ".wav or .flac"),
        ("speak hi -o old.wav --format flac", 2, "--format"),
        ("speak hi -o - --format flac", 2, "only WAV"),
        ("speak hi -o old.wav --speed 0", 2, "from 0.25 to 4"),
        ("speak hi -o old.wav --speed nan", 2, "from 0.25 to 4"),
        ("speak hi -o old.wav --file notes.md", 2, "--file"),
        ("speak notes.md -o old.wav", 2, "--file"),
        ("speak words.txt -o words.txt --format wav", 2, "one of the inputs"),
        ("speak hi -m broken.onnx -o broken.onnx --format wav", 2, "one of the inputs"),
        ("speak --data words.txt -o old.wav", 2, "new folder"),
        ("speak hi -o old.wav -m parakeet", 2, "is a recogniser"),
        ("speak hi -o old.wav -m ljspeech", 2, "en_US-ljspeech-medium"),
        ("speak hi -o old.wav -m TINY --speaker dan", 2, "ann, bob, cy"),
        ("speak ... -o old.wav -m TINY", 2, "nothing to pronounce"),
        ("transcribe old.wav --model en_GB-cori-high", 2, "is a voice"),
        ("transcribe old.wav --model TINY", 2, "is a voice"),
        ("speak -o old.wav -m TINY", 1, "nothing to pronounce"),
        ("speak missing.txt -o old.wav", 1, "missing.txt"),
        ("speak latin.txt -o old.wav", 1, "UTF-8"),
        ("speak hi -o missing/a.wav", 1, "cannot write"),
        ("speak hi -o old.wav -m broken.onnx", 1, "broken.onnx.json"),
    ] {
        let call = folder.command(args).assert().code(status);
        let message = String::from_utf8_lossy(&call.get_output().stderr);
        assert!(message.contains(named), "{args}: {message}");
    }
    let call = folder.command("speak hi -o old.wav -m TINY").env("PATH", "").assert().code(1);
    assert!(String::from_utf8_lossy(&call.get_output().stderr).contains("apt install espeak-ng"));
    assert!(folder.read("old.wav") == b"earlier" && folder.read("words.txt") == b"earlier");
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 5);
}
