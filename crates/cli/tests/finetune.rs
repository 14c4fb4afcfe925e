//! `otolith train finetune`, on real speech with whisper-tiny, and on tiny random models.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

const PLAIN: &str = "--set augment={speeds=[1],masks.time_masks=0,masks.frequency_masks=0}";

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// A folder to run commands in, with the tiny models as `ctc`, `tdt` and `wav2vec2`.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        for model in ["ctc", "tdt", "wav2vec2"] {
            fs::create_dir(project.path(model)).unwrap();
            for file in
                fs::read_dir(repository("crates/models/tests/fixtures").join(model)).unwrap().flatten()
            {
                fs::copy(file.path(), project.path(model).join(file.file_name())).unwrap();
            }
        }
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A data set of the first samples about cards, with these transcripts.
    fn data(&self, name: &str, texts: &[impl AsRef<str>]) {
        let rows = texts.iter().zip(1..).map(|(text, number)| {
            let audio = repository(&format!("samples/cards-{number}.wav"));
            format!("{}\n", serde_json::json!({ "audio_filepath": audio, "text": text.as_ref() }))
        });
        fs::write(self.path(name), rows.collect::<String>()).unwrap();
    }

    /// The standard output and error of a command that ends with this status.
    fn run(&self, words: &str, status: i32) -> (String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_otolith"));
        // A model of a test's own has no place in the user's cache.
        command.current_dir(self.0.path()).env("OTOLITH_CACHE", self.path("cache")).args(words.split(' '));
        let Output { status: found, stdout, stderr } = command.output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "{words}: {stderr}");
        (stdout, stderr)
    }

    fn tune(&self, options: &str, status: i32) -> String {
        self.run(&format!("train finetune --train a.jsonl --valid a.jsonl {options}"), status).1
    }

    fn texts(&self, model: &str) -> Vec<String> {
        let table = self.run(&format!("transcribe a.jsonl --model {model} --format kaldi"), 0).0;
        table.lines().map(|line| line.split_once(' ').unwrap_or_default().1.into()).collect()
    }
}

#[test]
fn whisper_learns_words_from_bare_capitals_and_keeps_its_own_style() {
    let project = Project::new();
    project.data("a.jsonl", &["TEN OF KLUBZ", "FOUR QUEEN OF KLUBZ"]);
    let before = project.texts("whisper-tiny");
    let log =
        project.tune(&format!("--init whisper-tiny -o tuned --epochs 8 --set schedule.average=1 {PLAIN}"), 0);
    assert!(log.contains("2 of 2 transcripts lack case or punctuation") && log.contains("to 0.0%"), "{log}");
    for (after, before) in project.texts("tuned").iter().zip(&before) {
        assert!(after.contains("lubz") && after.contains(" of "), "{after}");
        assert_eq!(after.ends_with('.'), before.ends_with('.'), "{after}");
    }
}

#[test]
fn a_hybrid_model_learns_a_new_alphabet() {
    let project = Project::new();
    project.data("a.jsonl", &["ten of clubs", "four queen of clubs"]);
    let tiny = "--set encoder={width=32,inner=64,layers=2,channels=8} --set decoder={inner=64,layers=1}";
    project.run(&format!("train conformer --train a.jsonl --valid a.jsonl -o small --epochs 20 {tiny}"), 0);
    project.data("a.jsonl", &["Тен of clubs!", "four квин, of clubs"]);
    let log =
        project.tune(&format!("--init small -o tuned --epochs 200 --set optimizer.rate=0.01 {PLAIN}"), 0);
    assert!(log.contains("gains 6 characters: н (2)"), "{log}");
    assert_eq!(project.texts("tuned"), ["тен of clubs", "four квин of clubs"]);
    project
        .tune("--init small -o adapted --epochs 1 --set tuning.method=lora --set tuning.frozen_layers=1", 0);
}

#[test]
fn a_model_that_training_makes_worse_is_handed_back_unchanged() {
    let project = Project::new();
    project.data("a.jsonl", &["a", "b"]);
    let own = project.texts("./wav2vec2");
    project.data("own.jsonl", &own);
    let command = "train finetune --init ./wav2vec2 --train a.jsonl --valid own.jsonl -o tuned --epochs 3 -q";
    let log =
        project.run(&format!("{command} --set optimizer.rate=0.1 --set schedule.checkpoint_seconds=0"), 0).1;
    assert!(log.contains("warning: training made the model worse"), "{log}");
    assert_eq!(project.texts("tuned"), own);
    assert_eq!(
        fs::read(project.path("tuned/config.json")).unwrap(),
        fs::read(project.path("wav2vec2/config.json")).unwrap()
    );
}

#[test]
fn a_run_is_the_same_each_time_and_belongs_to_its_model() {
    let project = Project::new();
    project.data("a.jsonl", &["bad cede", "a bid", "ж"]);
    let [first, second] = ["first", "second"].map(|run| {
        project.tune(&format!("--init tdt -o {run} --epochs 3"), 0);
        fs::read(project.path(run).join("model.safetensors")).unwrap()
    });
    assert!(first == second);
    let access = |file| fs::metadata(project.path("first").join(file)).unwrap().permissions();
    assert_eq!(access("model.safetensors"), access("config.json"));
    assert!(project.tune("--init tdt -o first --epochs 3", 0).contains("already finished"));
    assert!(project.tune("--init ctc -o first --epochs 3", 1).contains("another --init"));
    project.tune("--init first -o third --epochs 1 --set tuning.method=full", 0);
}

#[test]
fn what_cannot_be_done_is_refused_with_the_reason() {
    let project = Project::new();
    project.data("a.jsonl", &["bad", "cede"]);
    for (options, reason) in [
        ("", "needs a model to start from"),
        (" --init ctc --set tuning.frozen_layers=3", "the model's encoder has 2"),
        (" --init ctc --set tuning.frozen_layers=2", "leaves nothing to learn"),
        (" --init ctc --set tuning.method=full --set tuning.rank=4", "tuning.rank"),
        (" --init ctc --set tuning.pace=0.5", "would go unused"),
        (" --init ctc --set data.longest_seconds=70", "at most the 40"),
        (" --init ctc --set tuning.join=0.5", "only Whisper"),
        (" --init ctc --set tuning.metod=full", "did you mean 'method'"),
    ] {
        let log = project.tune(&format!("-o tuned{options}"), 2);
        assert!(log.contains(reason), "{options}: {log}");
    }
    project.data("a.jsonl", &["жук жук жук жук жук", "жук жук жук жук жук жук жук"]);
    assert!(project.tune("--init ctc -o tuned", 1).contains("cannot learn 2 of 2 transcripts"));
    project.data("a.jsonl", &["[noise]", "a (laughs)"]);
    assert!(project.tune("--init ctc -o tuned", 1).contains("no utterance can be used"));
    assert!(!project.path("tuned").exists());
}
