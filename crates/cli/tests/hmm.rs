//! Hidden Markov models, trained on the samples and run as a user runs them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

const RATE: usize = 16_000;
const CARDS: [&str; 5] = [
    "ten of clubs",
    "four queen of clubs",
    "seven of clubs",
    "five five",
    "eight of spades four of clubs seven of hearts",
];
/// In CMUdict's form, and with a word that no recording has.
const LEXICON: &str = ";;; cards\r\nTEN  T EH1 N\r\nOF  AH1 V\r\nOF(2)  AH0 V\r\nCLUBS  K L AH1 B Z\r\nFOUR  F AO1 R\r\n\
    QUEEN  K W IY1 N\r\nSEVEN  S EH1 V AH0 N\r\nFIVE  F AY1 V\r\nEIGHT  EY1 T\r\nSPADES  S P EY1 D Z\r\n\
    HEARTS  HH AA1 R T S\r\nNINE  N AY1 N\r\n";
const DATA: &str = "--train cards --valid cards";
const SPEEDS: &str = "--set augment.speeds=[0.9,0.95,1,1.05,1.1]";

fn sample(number: usize) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../samples/cards-{number}.wav"))
}

fn samples(number: usize) -> Vec<i16> {
    hound::WavReader::open(sample(number)).unwrap().samples().map(Result::unwrap).collect()
}

/// A folder with the data set `cards` and `lexicon.txt`.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.write(
            "cards/wav.scp",
            (1..=5).map(|id| format!("{id} {}\n", sample(id).display())).collect::<String>(),
        );
        project.write("cards/text", transcripts());
        project.write("lexicon.txt", LEXICON);
        project
    }

    /// The same with the model `gmm`, which is trained once.
    fn trained() -> Self {
        static FILES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
            let project = Project::new();
            project.run(&format!("train gmm-hmm {DATA} --lexicon lexicon.txt -o gmm {SPEEDS}"), 0);
            let names = ["config.json", "model.safetensors", "states.json", "lexicon.txt", "lm.arpa"];
            names.map(|name| format!("gmm/{name}")).map(|name| (name.clone(), project.read(&name))).into()
        });
        let project = Self::new();
        FILES.iter().for_each(|(name, bytes)| project.write(name, bytes));
        project
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn write_audio(&self, name: &str, samples: &[i16]) {
        let spec = hound::WavSpec {
            channels: 1,
            sample_rate: RATE as u32,
            bits_per_sample: 16,
            sample_format: hound::SampleFormat::Int,
        };
        let mut writer = hound::WavWriter::create(self.0.path().join(name), spec).unwrap();
        samples.iter().for_each(|sample| writer.write_sample(*sample).unwrap());
        writer.finalize().unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn epochs(&self, run: &str) -> Vec<Value> {
        json_lines(&String::from_utf8(self.read(&format!("{run}/metrics.jsonl"))).unwrap())
    }

    /// Returns standard output and standard error.
    #[track_caller]
    fn run(&self, words: &str, status: i32) -> (String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_otolith"));
        command.current_dir(self.0.path()).env("OTOLITH_CACHE", self.0.path().join("cache"));
        let output = command.args(words.split_whitespace()).output().unwrap();
        let [results, messages] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(output.status.code(), Some(status), "{words}: {messages}");
        (results, messages)
    }

    #[track_caller]
    fn fails(&self, words: &str, status: i32, reason: &str) {
        let messages = self.run(words, status).1;
        assert!(messages.contains(reason), "{words}: {messages}");
    }

    #[track_caller]
    fn transcribe(&self, options: &str) -> String {
        self.run(&format!("transcribe cards -f kaldi {options}"), 0).0
    }
}

fn transcripts() -> String {
    (1..).zip(CARDS).map(|(id, text)| format!("{id} {text}\n")).collect()
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn words_of(result: &Value) -> Vec<&Value> {
    result["segments"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|segment| segment["words"].as_array().unwrap())
        .collect()
}

fn span(item: &Value) -> [f64; 2] {
    ["start", "end"].map(|key| item[key].as_f64().unwrap())
}

#[test]
fn a_run_is_the_same_on_any_threads_and_is_not_repeated() {
    let project = Project::new();
    let train = |options: &str| format!("train gmm-hmm {DATA} {SPEEDS} --epochs 18 {options}");
    project.run(&train("-o one --threads 1"), 0);
    project.run(&train("-o three --threads 3"), 0);
    assert!(project.read("one/model.safetensors") == project.read("three/model.safetensors"));
    assert_eq!(project.transcribe("-m one"), transcripts(), "letters serve as phones");
    let epochs = project.epochs("one");
    assert!(epochs.len() == 18 && epochs[17]["states"].as_f64() >= epochs[0]["states"].as_f64());
    assert!(epochs[5]["valid_loss"].as_f64() < epochs[0]["valid_loss"].as_f64());
    assert!(String::from_utf8(project.read("one/report.html")).unwrap().contains("triphones with LDA"));
    project.fails(&train("-o one"), 0, "already finished");
    project.fails(&train("-o one --lexicon lexicon.txt"), 1, "another --lexicon");
    project.run(&format!("train one/recipe.toml {DATA} -o again --epochs 1"), 0);
    project.fails(&format!("train gmm-hmm {DATA} -o hurried --max-minutes 0.0001"), 0, "too few passes");
    project.transcribe("-m hurried");
}

#[test]
fn missing_words_are_listed_and_never_written() {
    let project = Project::new();
    project.write("lexicon.txt", LEXICON.replace("QUEEN", "KING"));
    let train = format!("train gmm-hmm {DATA} --lexicon lexicon.txt -o gmm --epochs 6");
    project.fails(&train, 0, "4.8% of the transcripts: queen (1)");
    assert!(!project.transcribe("-m gmm").contains("queen"));
    let aligned = json_lines(&project.run("align cards -m gmm -f json", 0).0);
    let queen = words_of(&aligned[1])[1];
    assert!(queen["phones"][0]["phone"] == "spn" && queen["confidence"] == 0.0, "{queen}");
}

#[test]
fn language_models_replace_or_rescore_its_own() {
    let project = Project::trained();
    assert_eq!(project.transcribe("-m gmm"), transcripts());
    assert_eq!(
        project.transcribe("-m gmm --beam 1 --lm-weight 0.8 --word-bonus -1 --language en"),
        transcripts()
    );
    project.write("text.txt", CARDS.join("\n").to_uppercase() + "\nNINE OF DIAMONDS\n");
    project.run("lm train text.txt --order 2 -o upper.arpa", 0);
    assert_eq!(project.transcribe("-m gmm --lm upper.arpa"), transcripts().to_uppercase());
    let warning = project.run("transcribe cards -m gmm --lm upper.arpa", 0).1;
    assert!(warning.contains("lacks 1 words") && warning.contains("DIAMONDS"), "{warning}");
    assert_eq!(project.transcribe("-m gmm --lm upper.arpa --lm-rescore"), transcripts());
    project.run("train lstm-lm --train text.txt --valid text.txt -o lstm --epochs 2 --set model.width=16", 0);
    assert_eq!(project.transcribe("-m gmm --lm lstm"), transcripts());
    assert!(project.run("lm tune cards -m gmm --lm upper.arpa", 0).0.starts_with("--lm-weight"));

    let result =
        json_lines(&project.run("transcribe cards -m gmm --nbest 3 --beam 1000 -f json", 0).0).remove(4);
    let list = result["nbest"][0]["hypotheses"].as_array().unwrap();
    assert!(
        list.len() > 1
            && list[0]["text"] == CARDS[4]
            && list[0]["score"].as_f64() > list[1]["score"].as_f64()
    );
    assert_eq!(list[0]["shares"][0]["scorer"], "acoustic");
}

#[test]
fn long_recordings_lose_no_words_and_silence_has_none() {
    let (project, mut rng) = (Project::trained(), fastrand::Rng::with_seed(0));
    let (mut audio, mut said, mut spans) = (Vec::new(), Vec::new(), Vec::new());
    for number in (1..=5).cycle().take(35) {
        let start = audio.len() as f64 / RATE as f64;
        audio.extend(samples(number));
        let words = CARDS[number - 1].split(' ');
        spans.extend(words.clone().map(|_| start..=audio.len() as f64 / RATE as f64));
        said.extend(words);
        audio.resize(audio.len() + rng.usize(..RATE), 0);
    }
    project.write_audio("long.wav", &audio);
    let heard = project.run("transcribe long.wav -m gmm", 0).0;
    assert_eq!(heard.split_whitespace().collect::<Vec<_>>(), said);

    // Unspoken passages at the start, in the middle and near the end, most with more words than a window holds.
    let passages = [(0..21, 400), (21..63, 4), (63..138, 400), (138..said.len(), 400)];
    let text = passages.map(|(words, before)| "nine ".repeat(before) + &said[words].join(" "));
    project.write("long.txt", text.join("\n"));
    let aligned = json_lines(&project.run("align long.wav long.txt -m gmm -f json", 0).0).remove(0);
    let spoken: Vec<_> = words_of(&aligned).into_iter().filter(|word| word["unspoken"] != true).collect();
    assert_eq!(spoken.iter().map(|word| word["word"].as_str().unwrap()).collect::<Vec<_>>(), said);
    for (word, within) in spoken.into_iter().zip(spans) {
        let [start, end] = span(word);
        assert!(within.contains(&(start + 0.03)) && within.contains(&(end - 0.03)), "{word}");
    }

    project.write_audio("zeros.wav", &[0; 3 * RATE]);
    project.write_audio("hiss.wav", &(0..3 * RATE).map(|_| rng.i16(-2000..2000)).collect::<Vec<_>>());
    project.write_audio("click.wav", &[9000; 50]);
    assert_eq!(
        project
            .run("transcribe zeros.wav hiss.wav click.wav -m gmm -f kaldi", 0)
            .0
            .split_whitespace()
            .count(),
        3
    );
    project.fails("align zeros.wav long.txt -m gmm", 1, "no speech");
}

#[test]
fn a_slam_does_not_drown_the_speech_before_it() {
    let (project, mut rng) = (Project::trained(), fastrand::Rng::with_seed(0));
    let slam = (0..RATE / 7).map(|_| rng.i16(-30_000..30_000));
    let speech = samples(5).into_iter().map(|sample| sample / 40);
    project.write_audio("slam.wav", &speech.chain(slam).collect::<Vec<_>>());
    let heard = project.run("transcribe slam.wav -m gmm", 0).0;
    assert!(heard.starts_with(CARDS[4]), "{heard}");
}

#[test]
fn a_shortened_run_shares_its_passes_among_the_stages() {
    let project = Project::new();
    for (epochs, stages) in
        [(7, &["1 to 7"][..]), (14, &["1 to 8", "9 to 14"]), (20, &["1 to 8", "15 to 20"])]
    {
        project.run(&format!("train gmm-hmm {DATA} -o {epochs} --epochs {epochs}"), 0);
        let report = String::from_utf8(project.read(&format!("{epochs}/report.html"))).unwrap();
        assert!(stages.iter().all(|range| report.contains(range)), "{epochs}");
    }
}

#[test]
fn phones_fill_their_words_in_every_format() {
    let project = Project::trained();
    project.write("one.txt", "Ten of Clubs!");
    let align =
        |options: &str| project.run(&format!("align {} one.txt -m gmm {options}", sample(1).display()), 0).0;
    let aligned = json_lines(&align("-f json")).remove(0);
    for word in words_of(&aligned) {
        let spans: Vec<_> = word["phones"].as_array().unwrap().iter().map(span).collect();
        assert!(
            spans.array_windows().all(|[a, b]| a[1] == b[0])
                && spans.iter().all(|own| own[1] - own[0] > 0.029)
        );
        assert_eq!([spans[0][0], spans[spans.len() - 1][1]], span(word));
    }
    let column =
        |ctm: String| ctm.lines().map(|line| line.split(' ').nth(4).unwrap()).collect::<Vec<_>>().join(" ");
    assert_eq!(column(align("-f ctm")), "Ten of Clubs!");
    assert_eq!(column(align("-f ctm --phones")).replace("AH0", "AH1"), "T EH1 N AH1 V K L AH1 B Z");
    let grid = align("-f textgrid");
    assert!(grid.split_once("name = \"phones\"").unwrap().1.contains("text = \"EH1\""), "{grid}");
}

#[test]
fn networks_learn_the_alignments() {
    let project = Project::trained();
    for recipe in ["dnn-hmm", "tdnn-hmm"] {
        let small = "--set network.width=48 --set augment.speeds=[1] --set optimizer.rate=0.01";
        project.run(&format!("train {recipe} {DATA} --init gmm -o {recipe} --epochs 100 {small}"), 0);
        assert_eq!(project.transcribe(&format!("-m {recipe}")), transcripts());
        assert!(
            project.run(&format!("align cards -m {recipe} -f textgrid -o {recipe}-grids/"), 0).0.is_empty()
        );
    }
}

#[test]
fn what_cannot_work_is_refused() {
    let project = Project::trained();
    project.write("other.txt", "sept de coeur\n");
    project.run("lm train other.txt --order 1 -o other.arpa", 0);
    for (words, reason) in [
        ("transcribe cards -m gmm --hotwords other.txt", "takes no --hotwords"),
        ("transcribe cards -m gmm --lm other.arpa", "only 0% of the language model"),
        ("transcribe cards -m gmm --lm other.arpa --lm-rescore", "no word that the --lm knows"),
        ("transcribe cards -m gmm --unknown-penalty 1", "is for --lm-rescore"),
        ("transcribe cards -m gmm --ctc-weight 0.5", "has no CTC"),
        ("transcribe cards -m gmm --translate", "cannot translate"),
        ("transcribe cards -m gmm -o gmm/lexicon.txt", "is one of the inputs"),
        ("align cards -m gmm -o gmm/states.json", "is one of the inputs"),
        ("align cards -m gmm --phones -f srt", "--phones is for --format ctm"),
        ("train dnn-hmm DATA", "train gmm-hmm first"),
        ("train dnn-hmm DATA --init gmm --set features.hop_ms=20", "must be those of the --init model"),
        ("train tdnn-hmm DATA --init gmm --set network.layers=[[1,0]]", "rising offsets"),
        ("train finetune DATA --init gmm", "only dnn-hmm and tdnn-hmm"),
        ("train gmm-hmm DATA --init gmm", "flat start"),
        ("train gmm-hmm DATA --precision bf16", "scored in f32"),
        ("train gmm-hmm DATA --set optimizer.rate=0.1", "optimizer.rate would go unused"),
        ("train gmm-hmm DATA --set lda.passes=0 --set lda.width=20", "would go unused"),
    ] {
        project.fails(&words.replace("DATA", &format!("{DATA} -o new")), 2, reason);
    }
    project.fails(
        &format!("align {} other.txt -m gmm", sample(1).display()),
        1,
        "add the words to its lexicon.txt",
    );
}

#[test]
fn a_damaged_model_is_named() {
    for (name, old, new) in [
        ("states.json", "{\"state\":7}", "{\"state\":7000}"),
        ("states.json", "\"families\":[0,1,", "\"families\":["),
        ("lexicon.txt", "T EH1 N", "T XX N"),
        ("lm.arpa", "\\data\\", ""),
        ("config.json", "\"format_version\": 1", "\"format_version\": 2"),
    ] {
        let (project, path) = (Project::trained(), format!("gmm/{name}"));
        project.write(&path, String::from_utf8(project.read(&path)).unwrap().replace(old, new));
        project.fails("transcribe cards -m gmm", 1, name);
    }
    let project = Project::trained();
    project.write("gmm/lexicon.txt", b"CAF\xc9 K AA1 F EY1\n");
    project.fails("transcribe cards -m gmm", 1, "lexicon.txt: it is not UTF-8");
}
