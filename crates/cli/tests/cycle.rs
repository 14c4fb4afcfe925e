//! `otolith train cycle`, with tiny models. Reading aloud needs espeak-ng.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

const CARDS: [&str; 4] = ["ten of clubs", "four queen of clubs", "seven of clubs", "five five"];
const RECOGNIZER: &str =
    "--set encoder={width=32,inner=64,layers=2,channels=8} --set decoder={inner=64,layers=1}";
const VOICE: &str =
    "--set model={encoder_width=16,prenet_width=16,decoder_width=32,postnet_width=8,speaker_width=4}";
const DATA: &str = "--train paired --valid paired";
const MODELS: &str = "--init recognizer --synthesizer voice";

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// A folder with `paired` speech, `audio` and `text.txt`; a `recognizer`, a `voice`, and Piper's `tiny.onnx`.
struct Project(TempDir);

impl Project {
    /// Trains the two models for so many epochs.
    fn new(epochs: usize) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        let line = |number: usize| {
            format!("{number} {}\n", repository(&format!("samples/cards-{number}.wav")).display())
        };
        project.write("paired/wav.scp", (1..=4).map(line).collect::<String>());
        project.write(
            "paired/text",
            (1..).zip(CARDS).map(|(id, text)| format!("{id} {text}\n")).collect::<String>(),
        );
        project.write("audio/wav.scp", [3, 5].map(line).concat());
        project.write("text.txt", "seven queen\nten of five\nfour clubs\n");
        for name in ["tiny.onnx", "tiny.onnx.json"] {
            fs::copy(repository("crates/models/tests/piper/fixtures").join(name), project.path(name))
                .unwrap();
        }
        project.run(&format!("train conformer {DATA} -o recognizer --epochs {epochs} {RECOGNIZER}"), 0);
        project.run(&format!("train cycle-voice {DATA} -o voice --epochs {epochs} {VOICE}"), 0);
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn weights(&self, model: &str) -> Vec<u8> {
        fs::read(self.path(model).join("model.safetensors")).unwrap()
    }

    fn metric(&self, run: &str, key: &str) -> Vec<Value> {
        let lines = self.read(&format!("{run}/metrics.jsonl"));
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()[key].clone()).collect()
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_otolith"));
        command.current_dir(self.0.path()).env("OTOLITH_CACHE", self.path("cache"));
        command.args(words.split_whitespace()).args(["--threads", "1"]);
        command
    }

    /// The standard error of a command that ends with this status.
    fn run(&self, words: &str, status: i32) -> String {
        let Output { status: found, stderr, .. } = self.command(words).output().unwrap();
        let stderr = String::from_utf8(stderr).unwrap();
        assert_eq!(found.code(), Some(status), "{words}: {stderr}");
        stderr
    }

    fn cycle(&self, options: &str, status: i32) -> String {
        self.run(&format!("train cycle {DATA} {MODELS} {options}"), status)
    }

    fn takes(&self, run: &str) -> Vec<PathBuf> {
        let files = fs::read_dir(self.path(run).join("spoken")).unwrap().map(|entry| entry.unwrap().path());
        files.filter(|file| file.extension().is_some_and(|end| end == "flac")).collect()
    }
}

#[test]
fn each_cycle_changes_the_recogniser_in_as_many_steps_as_the_paired_data_takes() {
    let project = Project::new(40);
    let rows = [
        "--text text.txt",
        "--audio audio --set audio.label_weight=0",
        "--audio audio --set audio.label_weight=0 --set audio.reconstruction_weight=9",
        "--audio audio --set audio.reconstruction_weight=0",
        "--text text.txt --audio audio",
    ];
    project.run(&format!("train conformer {DATA} --init recognizer -o alone --epochs 2"), 0);
    let mut seen = vec![project.weights("recognizer")];
    for (number, options) in rows.iter().enumerate() {
        let run = format!("run{number}");
        project.cycle(&format!("-o {run} --epochs 2 {options}"), 0);
        assert_eq!(project.metric(&run, "steps"), project.metric("alone", "steps"));
        let weights = project.weights(&run);
        assert!(weights.len() == seen[0].len() && !seen.contains(&weights), "{options}");
        assert_ne!(project.weights(&format!("{run}/synthesizer")), project.weights("voice"));
        seen.push(weights);
    }
    project.run("transcribe audio --model run4", 0);
    project.run("speak five -o five.wav --model run4/synthesizer", 0);

    project.run(&format!("train run0/recipe.toml {DATA} {MODELS} -o again --epochs 2 --text text.txt"), 0);
    assert!(project.weights("again") == project.weights("run0"));

    project.write("text.txt", "ten ten\n");
    project.cycle("-o other --epochs 2 --text text.txt", 0);
    assert!(!seen.contains(&project.weights("other")));
}

#[test]
fn transcripts_beside_the_audio_and_the_form_of_the_text_change_nothing() {
    // Long enough for the voice to end its sentences.
    let project = Project::new(40);
    project.cycle("-o plain --epochs 1 --text text.txt --audio audio", 0);
    project.write("audio/text", b"3 seven of clubs\n3 twice\n9 \xff\xfe\0\n");
    project.write(
        "text.txt",
        "\u{feff}Seven,\t(queen)!\r\n\r\n10 of [noise] five\r\n* * *\r\nпять\r\n“FOUR clubs”",
    );
    let log = project.cycle("-o messy --epochs 1 --text text.txt --audio audio", 0);
    assert!(
        log.contains("1 of 4 sentences cannot be used; the first: the recogniser has no tokens"),
        "{log}"
    );
    assert!(project.weights("plain") == project.weights("messy"));

    for (name, number) in [("a/one call.wav", 3), ("b.WAV", 5), (".hidden.wav", 1)] {
        project.write(
            &format!("loose/{name}"),
            fs::read(repository(&format!("samples/cards-{number}.wav"))).unwrap(),
        );
    }
    project.write("loose/notes.txt", "no audio");
    project.cycle("-o folder --epochs 1 --text text.txt --audio loose", 0);
    assert!(project.weights("plain") == project.weights("folder"));
    assert!(project.cycle("-o file --epochs 1 --audio loose/b.WAV", 0).contains("and 1 recordings"));
}

#[test]
fn one_damaged_paired_recording_is_skipped_and_costs_no_other() {
    let project = Project::new(1);
    // Damaged far from its ends, where the check of a data set does not look.
    project.run(&format!("speak {} --model tiny.onnx -o damaged.flac", "five,".repeat(500)), 0);
    let mut damaged = fs::read(project.path("damaged.flac")).unwrap();
    let middle = damaged.len() / 2;
    damaged[middle..middle + 2000].fill(0);
    project.write("damaged.flac", damaged);
    project.write(
        "train/wav.scp",
        format!("{}5 {}\n", project.read("paired/wav.scp"), project.path("damaged.flac").display()),
    );
    project.write("train/text", project.read("paired/text") + "5 five\n");
    let options = "--train train --valid paired --text text.txt --set synthesizer.ratio=4 --epochs 2 -o run";
    let log = project.run(&format!("train cycle {MODELS} {options}"), 0);
    assert_eq!(log.matches("skipping an utterance").count(), 1, "{log}");
    assert!(log.contains("the synthesiser ran on"), "{log}");
}

#[test]
fn words_that_validation_lacks_are_judged_in_recordings_that_are_not_learnt() {
    let project = Project::new(2);
    let train = |output: &str| {
        let models = "--init recognizer --synthesizer tiny.onnx";
        project.run(&format!("train cycle {models} --text text.txt --valid paired --epochs 1 -o {output}"), 0)
    };
    assert!(!train("known").contains("new recordings"));

    project.write("text.txt", "[noise] lost\nso (fun)\n");
    let log = train("new");
    assert!(log.contains("On 4 validation utterances") && log.contains("On 2 new recordings"), "{log}");
    let column = |name: &str, key: &str| -> Vec<Value> {
        let lines = project.read(&format!("new/spoken/{name}.jsonl"));
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()[key].clone()).collect()
    };
    assert_eq!(column("rehearsals", "text"), ["lost", "so fun"]);
    let learnt = column("data", "audio_filepath");
    assert!(column("rehearsals", "audio_filepath").iter().all(|file| !learnt.contains(file)));
}

#[test]
fn a_run_that_is_killed_ends_with_the_same_two_models_and_only_on_the_same_inputs() {
    let project = Project::new(20);
    let options = |output| {
        format!("-o {output} --text text.txt --audio audio --epochs 12 --set schedule.checkpoint_seconds=0")
    };
    project.cycle(&options("unbroken"), 0);
    for epochs in [1, 4, 8] {
        let mut command = project.command(&format!("train cycle {DATA} {MODELS} {}", options("broken")));
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        while project.read("broken/metrics.jsonl").lines().count() < epochs
            && child.try_wait().unwrap().is_none()
        {
            std::thread::sleep(Duration::from_millis(2));
        }
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    assert!(project.cycle(&options("broken"), 0).contains("Resuming in epoch"));
    for model in ["", "/synthesizer"] {
        assert!(project.weights(&format!("broken{model}")) == project.weights(&format!("unbroken{model}")));
    }

    let refusal =
        |option| assert!(project.cycle(&options("broken"), 1).contains(&format!("another {option};")));
    project.write("text.txt", "ten\n");
    refusal("--text");
    project.write("voice/model.safetensors", project.weights("broken/synthesizer"));
    refusal("--synthesizer");
    project.write("audio/wav.scp", project.read("paired/wav.scp"));
    refusal("--audio");
}

#[test]
fn any_voice_reads_the_text_aloud_once_for_any_recogniser() {
    let project = Project::new(2);
    let pretrained = repository("crates/models/tests/fixtures/wav2vec2");
    for file in fs::read_dir(pretrained).unwrap().flatten() {
        project.write(&format!("pretrained/{}", file.file_name().display()), fs::read(file.path()).unwrap());
    }
    let train = |options: &str, status| {
        project.run(
            &format!("train cycle --text text.txt --valid paired --epochs 1 --set text.takes=3 {options}"),
            status,
        )
    };
    let piper = "--train paired --init pretrained --synthesizer tiny.onnx --set text.ratio=3 -o run";
    let log = train(piper, 0);
    assert!(
        log.contains("since a Piper voice makes only sound") && log.contains("on 13 utterances"),
        "{log}"
    );
    assert!(project.read("run/recipe.toml").contains("ratio = 3.0"));
    project.run("transcribe run/spoken/data.jsonl --model run", 0);

    // As if it had been killed while it spoke: what is there is kept, and the rest comes out the same.
    let takes = project.takes("run");
    let (lost, kept) = (fs::read(&takes[0]).unwrap(), fs::metadata(&takes[1]).unwrap().modified().unwrap());
    fs::remove_file(&takes[0]).unwrap();
    fs::create_dir(project.path("again")).unwrap();
    fs::rename(project.path("run/spoken"), project.path("again/spoken")).unwrap();
    fs::remove_dir_all(project.path("run")).unwrap();
    fs::rename(project.path("again"), project.path("run")).unwrap();
    train(piper, 0);
    assert!(
        fs::read(&takes[0]).unwrap() == lost && fs::metadata(&takes[1]).unwrap().modified().unwrap() == kept
    );
    assert!(train(piper, 0).contains("already finished"));

    let log = train("--init recognizer --synthesizer voice -o alone", 0);
    assert!(log.contains("since there is no --train") && log.contains("on 9 utterances"), "{log}");

    project.write("text.txt", "another text\n");
    assert!(train(piper, 1).contains("another --text") && project.takes("run").len() == 12);
}

#[test]
fn what_cannot_work_is_refused_with_the_reason() {
    let project = Project::new(1);
    project.run(&format!("train cycle-voice {DATA} -o wide --epochs 1 {VOICE} --set features.bins=48"), 0);
    project.run(
        &format!("train conformer {DATA} -o attention --epochs 1 {RECOGNIZER} --set loss.ctc_weight=0"),
        0,
    );
    project.write("paired/utt2lang", "1 en\n2 en\n3 de\n4 de\n");
    project.run(
        &format!("train conformer {DATA} -o named --epochs 1 {RECOGNIZER} --set languages.variant=token"),
        0,
    );
    project.write("empty/notes.txt", "no audio");
    project.write("foreign.txt", "пять\nшесть\nten\n");
    project.write("marks.txt", "* * *\n");
    let cases = [
        ("cycle PAIRED MODELS", 2, "needs --text, --audio or both"),
        ("cycle PAIRED --synthesizer voice --text text.txt", 2, "needs a recogniser to start from"),
        ("cycle PAIRED --init recognizer --text text.txt", 2, "needs a --synthesizer"),
        (
            "cycle MODELS --text text.txt --audio audio",
            2,
            "--audio cannot be used, since there is no --train",
        ),
        (
            "cycle PAIRED --init recognizer --synthesizer tiny.onnx --audio audio",
            2,
            "cannot rebuild a recording",
        ),
        ("cycle PAIRED --init recognizer --synthesizer wide --audio audio", 2, "different [features]"),
        (
            "cycle PAIRED --init attention --synthesizer voice --audio audio",
            2,
            "samples transcripts from CTC",
        ),
        ("cycle PAIRED MODELS --audio audio --set audio.samples=1", 2, "audio.samples is 1"),
        ("cycle PAIRED MODELS --audio audio --set text.ratio=2", 2, "text.ratio would go unused"),
        ("cycle PAIRED MODELS --text text.txt --set audio.ratio=2", 2, "since there is no --audio"),
        ("cycle PAIRED MODELS --text text.txt --set tuning.rank=2", 2, "since the text is not read aloud"),
        ("cycle MODELS --text text.txt --set augment.tempo=0.1", 2, "augment.tempo would go unused"),
        ("cycle MODELS --text text.txt --set text.ratio=2", 2, "since there is no --train"),
        ("cycle PAIRED MODELS --text foreign.txt", 1, "foreign.txt: 2 of 3 sentences cannot be used"),
        ("cycle PAIRED MODELS --text marks.txt", 1, "marks.txt: it has no words"),
        ("cycle PAIRED MODELS --text missing.txt", 1, "missing.txt"),
        ("cycle PAIRED MODELS --audio empty", 1, "it holds no audio"),
        ("cycle --init named --synthesizer tiny.onnx --text text.txt", 2, "cycle takes no --init model"),
        ("cycle --train lost --init recognizer --synthesizer tiny.onnx --text text.txt", 1, "lost"),
        ("cycle MODELS --text text.txt --set tuning.frozen_layers=9", 2, "tuning.frozen_layers is 9"),
        ("conformer PAIRED --text text.txt", 2, "--text would go unused"),
        ("finetune PAIRED --init recognizer --audio audio", 2, "--audio would go unused"),
        ("tacotron2 PAIRED --synthesizer voice", 2, "--synthesizer would go unused"),
    ];
    for (call, status, expected) in cases {
        let call = call.replace("PAIRED", "--train paired").replace("MODELS", MODELS);
        let error = project.run(&format!("train {call} --valid paired -o never"), status);
        assert!(error.contains(expected) && !project.path("never").exists(), "{call}: {error}");
    }
    // A model with no CTC can still learn from text.
    project.run(
        &format!("train cycle {DATA} --init attention --synthesizer voice --text text.txt -o run --epochs 1"),
        0,
    );
}
