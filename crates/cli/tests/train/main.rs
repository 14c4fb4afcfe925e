//! From a data directory to a transcript, through the command line.

mod voice;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

const TINY: &str = "encoder={width=32, inner=64, layers=2, channels=8}";

fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../samples")
}

/// A folder whose `data` is the five short samples about cards, and what else the test adds.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let (project, texts) =
            (Self(tempfile::tempdir().unwrap()), fs::read_to_string(samples().join("text")).unwrap());
        fs::create_dir(project.path("data")).unwrap();
        for (id, text) in
            texts.lines().filter_map(|line| line.split_once(' ')).filter(|(id, _)| id.starts_with("cards"))
        {
            project.add("data", id, text, &fs::read(samples().join(format!("{id}.wav"))).unwrap());
        }
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn add(&self, data: &str, id: &str, text: &str, audio: &[u8]) {
        fs::create_dir_all(self.path(data)).unwrap();
        fs::write(self.path(&format!("{data}/{id}.wav")), audio).unwrap();
        for (table, value) in [("text", text), ("wav.scp", &format!("{id}.wav"))] {
            let name = format!("{data}/{table}");
            fs::write(self.path(&name), format!("{}{id} {value}\n", self.read(&name))).unwrap();
        }
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_otolith"));
        command.current_dir(self.0.path()).args(words.split(' '));
        command
    }

    fn train(&self, options: &str) -> Command {
        self.train_tiny(&format!("conformer --train data --valid data {options}"))
    }

    fn train_tiny(&self, arguments: &str) -> Command {
        let mut command = self.command(&format!("train {arguments}"));
        command.args(["--set", TINY, "--set", "decoder={inner=64, layers=1}"]);
        command
    }

    fn weights(&self, run: &str) -> Vec<u8> {
        fs::read(self.path(run).join("model.safetensors")).unwrap()
    }

    /// Kills a run soon after each of these epochs has ended, and then lets it finish.
    fn interrupt(&self, train: impl Fn() -> Command, output: &str, epochs: &[usize]) {
        let mut rng = fastrand::Rng::with_seed(0);
        for epochs in epochs {
            let mut child = train().stderr(Stdio::null()).spawn().unwrap();
            while self.read(&format!("{output}/metrics.jsonl")).lines().count() < *epochs
                && child.try_wait().unwrap().is_none()
            {
                std::thread::sleep(Duration::from_millis(2));
            }
            std::thread::sleep(Duration::from_millis(rng.u64(10..60)));
            child.kill().unwrap();
            child.wait().unwrap();
        }
        run(train().args(["--threads", "1"]), 0);
    }

    fn metrics(&self, run: &str) -> Vec<Value> {
        self.read(&format!("{run}/metrics.jsonl"))
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

/// The standard output and error of a command that ends with this status.
fn run(command: &mut Command, status: i32) -> (String, String) {
    let Output { status: found, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(found.code(), Some(status), "{command:?}: {stderr}");
    (stdout, stderr)
}

#[test]
fn a_tiny_model_learns_the_samples_and_every_search_finds_them() {
    let project = Project::new();
    let plain = "--set augment={speeds=[1],tempo=0,splice.share=0,masks.time_masks=0}";
    run(&mut project.train(&format!("-o model --epochs 150 --set optimizer.rate=0.005 {plain}")), 0);
    let said = project.read("data/text");
    for options in
        ["", " --beam 1", " --search prefix", " --search rescore", " --ctc-weight 0.3 --precision f32"]
    {
        assert_eq!(
            run(&mut project.command(&format!("transcribe data --model model --format kaldi{options}")), 0).0,
            said,
            "{options}"
        );
    }

    let metrics = project.metrics("model");
    assert_eq!(metrics.len(), 150);
    let value = |epoch: usize, key: &str| metrics[epoch][key].as_f64().unwrap();
    assert!(value(149, "epoch") == 150.0 && value(0, "seconds") > 0.0 && value(0, "audio_s") > 5.0);
    assert!(["train_loss", "valid_loss"].iter().all(|key| value(149, key) < value(0, key) / 4.0));
    assert!(project.read("model/report.html").contains("Attention alignments"));

    // A model to start from keeps its architecture, whatever the recipe's, and what it has learnt.
    run(
        &mut project.command(
            "train rnn --train data --valid data -o tuned --init model --epochs 1 --set optimizer.rate=1e-6",
        ),
        0,
    );
    assert_eq!(run(&mut project.command("transcribe data --model tuned --format kaldi"), 0).0, said);
    assert!(project.read("tuned/recipe.toml").contains("kind = \"conformer\""));
    assert!(run(&mut project.train("-o never --init model"), 2).1.contains("--init keeps that part"));
}

#[test]
fn a_run_that_is_killed_again_and_again_ends_with_the_same_weights() {
    let project = Project::new();
    let train = |output: &str| {
        project.train(&format!(
            "-o {output} --epochs 60 --set schedule.checkpoint_seconds=0.02 --set schedule.average=4"
        ))
    };
    run(&mut train("unbroken"), 0);
    project.interrupt(|| train("broken"), "broken", &[0, 3, 14, 30, 45, 59]);
    let [unbroken, broken] = ["unbroken", "broken"].map(|run| {
        let losses: Vec<_> = project.metrics(run).iter().map(|epoch| epoch["train_loss"].clone()).collect();
        (losses, project.read(&format!("{run}/config.json")), project.weights(run))
    });
    assert!(unbroken == broken);
}

#[test]
fn another_run_is_never_overwritten() {
    let project = Project::new();
    run(&mut project.train("-o model --epochs 1"), 0);
    let weights = fs::read(project.path("model/model.safetensors")).unwrap();
    assert!(run(&mut project.train("-o model --epochs 1"), 0).1.contains("already finished"));
    for (options, cause) in [
        ("--epochs 2", "--epochs"),
        ("--epochs 1 --seed 1", "--seed"),
        ("--epochs 1 --set batch.seconds=9", "batch.seconds"),
    ] {
        let error = run(&mut project.train(&format!("-o model {options}")), 1).1;
        assert!(error.contains(&format!("another run, with another {cause};")), "{error}");
    }
    assert!(run(&mut project.train("-o data --epochs 1"), 1).1.contains("not empty"));
    let lock = fs::File::open(project.path("model/.otolith-lock")).unwrap();
    lock.lock().unwrap();
    assert!(run(&mut project.train("-o model --epochs 1"), 1).1.contains("another process"));
    drop(lock);
    fs::remove_dir_all(project.path("model/checkpoints")).unwrap();
    assert!(run(&mut project.train("-o model --epochs 1"), 1).1.contains("its checkpoints are gone"));
    project.add("data", "again", "ten", &fs::read(samples().join("cards-1.wav")).unwrap());
    assert!(run(&mut project.train("-o model --epochs 1"), 1).1.contains("another --train"));
    assert_eq!(fs::read(project.path("model/model.safetensors")).unwrap(), weights);
}

#[test]
fn unusable_utterances_are_reported_and_text_stays_text() {
    let (project, audio) = (Project::new(), fs::read(samples().join("cards-1.wav")).unwrap());
    project.add("data", "gone", "ten", &audio);
    fs::remove_file(project.path("data/gone.wav")).unwrap();
    project.add("data", "crowded", "aaaaaaaaaaaaaaaaaaaaaaaa", &audio);
    project.add("data", "markup", "<script>&x", &audio);
    let noise = format!("augment.noise.path={}", samples().display());
    let messages = run(project.train("-o model --epochs 1 -q").args(["--set", &noise]), 0).1;
    for expected in ["skipping 2 of 8", "gone", "crowded: its tokens need"] {
        assert!(messages.contains(expected), "{messages}");
    }
    let report = project.read("model/report.html");
    assert!(report.contains("&lt;script&gt;&amp;x") && !report.contains("<script"));
    for wrong in ["--set encoder.widht=3", "--precision int8", "--max-minutes 0"] {
        run(&mut project.train(&format!("-o never {wrong}")), 2);
    }
    assert!(!project.path("never").exists());
}

/// 16-bit mono WAV.
fn wav(samples: &[f32], rate: u32) -> Vec<u8> {
    let size = 2 * samples.len() as u32;
    let format = [16, 0x1_0001, rate, 2 * rate, 0x10_0002].map(u32::to_le_bytes).concat();
    let data: Vec<_> = samples.iter().flat_map(|sample| ((sample * 32767.0) as i16).to_le_bytes()).collect();
    [&b"RIFF"[..], &(size + 36).to_le_bytes(), b"WAVEfmt ", &format, b"data", &size.to_le_bytes(), &data]
        .concat()
}

#[test]
fn each_built_in_recipe_takes_quick_single_words_at_8_khz() {
    let project = Project::new();
    let speech = otolith_audio::read_mono(&samples().join("cards-2.wav"), 8000).unwrap();
    for (index, word) in ["three", "seven", "eight", "queen"].into_iter().enumerate() {
        project.add("words", word, word, &wav(&speech[2000 * index + 2000..][..1200], 8000));
    }
    for recipe in ["conformer", "transformer", "rnn", "deepspeech2"] {
        let messages = run(
            &mut project
                .command(&format!("train {recipe} --train words --valid words -o {recipe} --epochs 12")),
            0,
        )
        .1;
        assert!(messages.contains("8000 Hz") && !messages.contains("skipping"), "{messages}");
        let losses: Vec<_> =
            project.metrics(recipe).iter().map(|epoch| epoch["train_loss"].as_f64().unwrap()).collect();
        assert!(losses[11] < 0.8 * losses[0], "{recipe}: {losses:?}");
        assert_eq!(
            run(&mut project.command(&format!("transcribe words --model {recipe} --format kaldi")), 0)
                .0
                .lines()
                .count(),
            4
        );
    }
}

#[test]
fn a_model_of_long_utterances_takes_a_longer_clip() {
    let (project, speech) =
        (Project::new(), otolith_audio::read_mono(&samples().join("austen-0870.wav"), 16_000).unwrap());
    let seconds =
        |count: usize| wav(&speech.iter().copied().cycle().take(count * 16_000).collect::<Vec<_>>(), 16_000);
    project.add("data", "long", "and mister john dashwood", &seconds(25));
    project.add("longer", "longer", "", &seconds(36));
    run(&mut project.train("-o model --epochs 1"), 0);
    assert!(
        run(&mut project.command("transcribe longer --model model --beam 1 --format kaldi"), 0)
            .0
            .starts_with("longer")
    );
}

const UNVARIED: &str =
    "--set augment={speeds=[1],tempo=0,splice.share=0,masks={time_masks=0,frequency_masks=0}}";
/// Few and quickly drawn.
const ROOMS: &str = "--set staging.rooms=2 --set scenes.room.rt60_seconds=[0.2,0.2]";

#[test]
fn a_multispeaker_model_learns_recorded_mixtures_and_writes_each_talker() {
    let project = Project::new();
    run(&mut project.command("data mix data -o mixed --count 4"), 0);
    let options = format!("--epochs 200 --set talkers.own_layers=1 {UNVARIED}");
    let messages = run(
        &mut project.train_tiny(&format!("multispeaker --train mixed --valid mixed -o model {options}")),
        0,
    )
    .1;
    assert!(
        messages.contains("4 are scenes already") && messages.contains("0.0% word errors (cpWER)"),
        "{messages}"
    );

    fs::write(project.path("hotwords"), "clubs\n").unwrap();
    run(&mut project.command("lm train data -o lm.arpa"), 0);
    let searches = [
        "--beam 1",
        "--search prefix",
        "--search rescore",
        "--lm lm.arpa",
        "--hotwords hotwords",
        "--speakers 2",
    ];
    for search in searches {
        let heard =
            run(&mut project.command(&format!("transcribe mixed --model model --format kaldi {search}")), 0)
                .0;
        fs::write(project.path("heard"), &heard).unwrap();
        let score: Value =
            serde_json::from_str(&run(&mut project.command("score mixed heard --json"), 0).0).unwrap();
        assert!(heard.lines().count() == 8 && score["error_rate"] == 0.0, "{search}: {heard}{score}");
    }
    let lists = run(&mut project.command("transcribe mixed --model model --nbest 2 --format json"), 0).0;
    let first: Value = serde_json::from_str(lists.lines().next().unwrap()).unwrap();
    assert!(
        first["nbest"].as_array().unwrap().iter().map(|list| &list["speaker"]).eq(["1", "2"].iter()),
        "{first}"
    );

    let refusals = [
        ("transcribe mixed --model model --speakers 3", 2, "trained for --speakers 2"),
        ("align data --model model", 2, "writes several talkers"),
        ("train conformer --train data --valid data -o never --init model", 2, "own_layers = 1"),
        (
            "train conformer --train mixed --valid data -o never",
            1,
            "it has 2 talkers, and the model writes 1",
        ),
        ("train mimo --train mixed --valid data -o never", 1, "use the multispeaker recipe"),
    ];
    for (command, status, expected) in refusals {
        let error = run(&mut project.command(command), status).1;
        assert!(error.contains(expected), "{command}: {error}");
    }
    fs::write(
        project.path("data/utt2spk"),
        project
            .read("data/wav.scp")
            .replace(".wav", "")
            .lines()
            .map(|line| format!("{} ann\n", &line[..7]))
            .collect::<String>(),
    )
    .unwrap();
    let error = run(&mut project.command("train multispeaker --train data --valid data -o never"), 1).1;
    assert!(error.contains("1 speaker(s) to mix"), "{error}");
    assert!(!project.path("never").exists());
}

#[test]
fn each_recipe_makes_its_own_scenes_from_a_single_talker_model() {
    let project = Project::new();
    run(&mut project.train(&format!("-o single --epochs 100 --set optimizer.rate=0.005 {UNVARIED}")), 0);
    run(&mut project.command("data simulate data -o rooms --count 2 --talkers 2 --microphones 3"), 0);
    let recipes = [
        ("far-field", "", 2),
        ("multichannel", "", 2),
        ("mimo", " --set array.masks.kind=transformer", 4),
        ("multispeaker", " --set talkers.count=3", 6),
    ];
    for (recipe, options, transcripts) in recipes {
        let train = |output: &str| {
            let data = "--train data --valid data --init single --set schedule.checkpoint_seconds=0.02";
            project.command(&format!("train {recipe} {data} -o {output} --epochs 6 {ROOMS}{options}"))
        };
        let messages = run(&mut train(recipe), 0).1;
        assert!(
            messages.contains("5 of them are put into scenes") && !messages.contains("warning"),
            "{messages}"
        );
        let heard =
            run(&mut project.command(&format!("transcribe rooms --model {recipe} --format kaldi")), 0).0;
        assert_eq!(heard.lines().count(), transcripts, "{heard}");
        let has_array = recipe == "multichannel" || recipe == "mimo";
        assert_eq!(project.read(&format!("{recipe}/report.html")).contains("Mask 1"), has_array);
        if recipe == "mimo" {
            project.interrupt(|| train("broken"), "broken", &[1, 2, 4]);
            assert!(project.weights("broken") == project.weights(recipe));
        }
    }
    run(&mut project.command("enhance rooms --model mimo -o voices"), 0);
    assert_eq!(project.read("voices/wav.scp").lines().count(), 4);

    // Recorded arrays are used as they are, and a front end of other settings starts anew.
    let messages = run(
        &mut project.command("train mimo --train rooms --valid rooms --init mimo -o tuned --epochs 1"),
        0,
    )
    .1;
    assert!(
        messages.contains("2 are scenes already") && messages.contains("front end is left out"),
        "{messages}"
    );
}

#[test]
fn long_scenes_are_stored_and_longer_ones_refused() {
    let project = Project::new();
    let train = |output: &str, options: &str| {
        let data = "--train data --valid data --epochs 1 --set staging.rooms=0";
        project.train_tiny(&format!("multispeaker {data} -o {output} {options}"))
    };
    let longest = |model: &str, options: &str| {
        run(&mut train(model, options), 0);
        let config: Value = serde_json::from_str(&project.read(&format!("{model}/config.json"))).unwrap();
        config["model"]["longest_seconds"].as_f64().unwrap()
    };
    let utterance = longest("together", "--set talkers.count=2");
    assert!((longest("late", "--set scenes.offset_seconds=[32,32]") - utterance - 32.0).abs() < 1e-6);
    // The first and the third need not overlap at all.
    assert!(
        (longest("three", "--set talkers.count=3 --set scenes.overlap=[1,1]") - 2.0 * utterance).abs() < 1e-6
    );
    assert!(
        run(&mut train("never", "--set scenes.offset_seconds=[0,120]"), 2).1.contains("the limit is 120")
    );
}

#[test]
fn validation_may_be_far_longer_than_training() {
    let project = Project::new();
    project.add("long", "long", "ten", &wav(&vec![0.01; 34 * 16_000], 16_000));
    run(
        &mut project
            .train_tiny("conformer --train data --valid long -o model --epochs 1 --set loss.ctc_weight=1"),
        0,
    );
}

#[test]
fn the_curriculum_moves_within_an_epoch() {
    let project = Project::new();
    let [equal, unequal] = ["0", "20"].map(|db| {
        let scenes = format!("--set staging={{rooms=0,curriculum=0.5}} --set scenes.ratio_db=[{db},{db}]");
        run(
            &mut project
                .train_tiny(&format!("multispeaker --train data --valid data -o {db} --epochs 1 {scenes}")),
            0,
        );
        project.weights(db)
    });
    assert!(equal != unequal);
}

#[test]
fn a_front_end_learns_at_its_own_rate_and_outlasts_settings_without_weights() {
    let project = Project::new();
    let job = format!("multichannel --train data --valid data --epochs 1 {ROOMS}");
    for (output, rate) in [("slow", 0.001), ("fast", 0.01)] {
        run(&mut project.train_tiny(&format!("{job} -o {output} --set optimizer.front_end_rate={rate}")), 0);
    }
    assert!(project.weights("slow") != project.weights("fast"));

    let tune = |options: &str| project.command(&format!("train {job} --init fast {options}"));
    let messages = run(&mut tune("-o tuned --set array={refinements=0,post_filter=0.5,wpe.delay=3}"), 0).1;
    assert!(!messages.contains("left out"), "{messages}");
    let error = run(&mut tune("-o never --set array.masks={cells=16000,width=16000}"), 2).1;
    assert!(error.contains("billion") && !error.contains("safetensors"), "{error}");
}

#[test]
fn what_a_model_of_several_talkers_cannot_do_is_refused() {
    let project = Project::new();
    run(&mut project.command("data simulate data -o rooms --count 2 --talkers 2 --microphones 2"), 0);
    run(&mut project.command("data mix data -o crowd --count 1 --talkers 5"), 0);
    run(&mut project.command("lm train data -o lm.arpa"), 0);
    for recipe in ["mimo", "multispeaker"] {
        run(
            &mut project.train_tiny(&format!("{recipe} --train rooms --valid rooms -o {recipe} --epochs 1")),
            0,
        );
    }
    let split = "transcribe rooms --model multispeaker --channels split --beam 1 --format kaldi";
    assert_eq!(run(&mut project.command(split), 0).0.lines().count(), 8);

    let train = |data: &str, change: &str| {
        format!("train mimo --train {data} --valid {data} -o never --set {change}")
    };
    let refusals = [
        ("transcribe data/cards-1.wav --model mimo", 1, "multispeaker recipe"),
        ("enhance data/cards-1.wav --model mimo -o voice.wav", 1, "multispeaker recipe"),
        ("transcribe rooms --model mimo --channels mix", 2, "leave out --channels mix"),
        ("lm tune data --model multispeaker --lm lm.arpa", 2, "writes several"),
        ("lm tune data --model mimo --lm lm.arpa", 2, "writes several"),
        ("align rooms --model mimo", 1, "a transcript for each talker"),
        (&train("rooms", "scenes.noise={path='data',sources=[1,1]}"), 2, "scenes.noise.path would go unused"),
        (&train("data", "staging.microphones=[6,8]"), 2, "more than 4"),
        (&train("data", "scenes.room.responses=data --set staging.rooms=1"), 1, "responses of 1 channel"),
        (&train("crowd", "array.talkers=3"), 1, "no model writes more than 4"),
    ];
    for (command, status, expected) in refusals {
        let error = run(&mut project.command(command), status).1;
        assert!(error.contains(expected), "{command}: {error}");
    }
}

#[test]
fn a_front_end_learns_through_a_frozen_recogniser_and_is_kept_beside_it() {
    let (project, fixture) = (Project::new(), samples().join("../crates/models/tests/fixtures/wav2vec2"));
    // The fixture writes only these letters.
    for (id, text) in [("cards-1", "a bad cab"), ("cards-2", "Bed.")] {
        project.add("few", id, text, &fs::read(samples().join(format!("{id}.wav"))).unwrap());
    }
    let train = |recipe: &str, init: &Path, options: &str| {
        let small = "--set staging.rooms=2 --set scenes.room.rt60_seconds=[0.2,0.3] --epochs 4";
        let mut command =
            project.command(&format!("train {recipe} --train few --valid few {small} {options}"));
        command.args(["--threads", "1", "--init"]).arg(init);
        command
    };
    for (recipe, change, problem) in [
        (
            "multichannel",
            "decoder.layers=1",
            "decoder.layers would go unused, since the --init model is frozen",
        ),
        ("multichannel", "staging.clean_share=0.1", "staging.clean_share would go unused"),
        ("multichannel", "array.hop_ms=30", "array.hop_ms is 30"),
        ("mimo", "optimizer.rate=0.01", "array.talkers is 2, but must be 1 with a pretrained --init model"),
    ] {
        let (_, said) = run(&mut train(recipe, &fixture, &format!("-o refused --set {change}")), 2);
        assert!(said.contains(problem), "{said}");
    }
    let options = |output| format!("-o {output} --set schedule.checkpoint_seconds=0");
    let (_, said) = run(&mut train("multichannel", &fixture, &options("model")), 0);
    assert!(said.contains("on microphone 1"), "{said}");
    let losses =
        |run| project.metrics(run).iter().map(|epoch| epoch["valid_loss"].as_f64()).collect::<Vec<_>>();
    assert_ne!(losses("model")[0], losses("model")[3]);

    let mut stopped =
        train("multichannel", &fixture, &options("resumed")).stderr(Stdio::null()).spawn().unwrap();
    while project.read("resumed/metrics.jsonl").lines().count() < 2 && stopped.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(2));
    }
    stopped.kill().and(stopped.wait()).unwrap();
    run(&mut train("multichannel", &fixture, &options("resumed")), 0);
    assert_eq!(losses("resumed"), losses("model"));

    // The recipe that a run writes is one too, and the next run takes up the front end.
    let (_, again) = run(&mut train("model/recipe.toml", &project.path("model"), "-o further"), 0);
    assert!(!again.contains("is left out"), "{again}");
    assert_eq!(project.weights("further"), project.weights("model"));

    run(&mut project.command("data simulate few -o rooms --microphones 3"), 0);
    assert_eq!(
        run(&mut project.command("transcribe rooms --model model --format kaldi"), 0).0.lines().count(),
        2
    );
    run(&mut project.command("enhance rooms --model model -o voices"), 0);
    let settings =
        project.read("model/front_end.json").replace("\"format_version\": 1", "\"format_version\": 2");
    fs::write(project.path("model/front_end.json"), settings).unwrap();
    let (_, said) = run(&mut project.command("transcribe rooms --model model"), 1);
    assert!(said.contains("front_end.json: format_version is 2"), "{said}");
}
