//! Models of several languages, and models that translate, through the command line.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const TINY: &str = "--set encoder={width=32,inner=64,layers=2,channels=8} --set decoder={inner=64,layers=1}";
const PLAIN: &str = "--set augment={speeds=[1],tempo=0,masks={time_masks=0,frequency_masks=0}}";
const NO_SPLICING: &str = "--set augment.splice.share=0";

/// Each sample's language and words. The Russian is only what the model is taught to write.
const CARDS: [(&str, &str, &str); 4] = [
    ("cards-1", "en", "ten of clubs"),
    ("cards-2", "ru", "дама треф"),
    ("cards-3", "en", "seven of clubs"),
    ("cards-4", "ru", "пять пять"),
];

/// A folder whose `data` is [`CARDS`].
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        for (id, language, text) in CARDS {
            project.add("data", id, id, &[("text", text), ("utt2lang", language)]);
        }
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn append(&self, name: &str, line: &str) {
        fs::write(self.path(name), format!("{}{line}\n", self.read(name))).unwrap();
    }

    fn add(&self, data: &str, id: &str, sample: &str, tables: &[(&str, &str)]) {
        fs::create_dir_all(self.path(data)).unwrap();
        let audio = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../samples/{sample}.wav"));
        for (table, value) in tables.iter().chain([&("wav.scp", audio.to_str().unwrap())]) {
            self.append(&format!("{data}/{table}"), &format!("{id} {value}"));
        }
    }

    /// The standard output and error of a command that ends with this status.
    fn run(&self, words: &str, status: i32) -> (String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_otolith"));
        let output = command.current_dir(self.0.path()).args(words.split_whitespace()).output();
        let Output { status: found, stdout, stderr } = output.unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "{words}: {stderr}");
        (stdout, stderr)
    }

    /// Trains a tiny model until it knows `data` by heart, and gives the messages.
    fn memorise(&self, recipe: &str, data: &str, options: &str) -> String {
        let job = format!("--train {data} --valid {data} --epochs 120 --set optimizer.rate=0.005");
        self.run(&format!("train {recipe} {job} {TINY} {PLAIN} {options}"), 0).1
    }

    fn texts(&self, arguments: &str) -> String {
        self.run(&format!("transcribe {arguments} --format kaldi"), 0).0
    }

    fn json(&self, arguments: &str) -> Vec<Value> {
        let lines = self.run(&format!("transcribe {arguments} --format json"), 0).0;
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn languages(&self, arguments: &str) -> Vec<String> {
        self.json(arguments).iter().map(|line| line["language"].as_str().unwrap_or("?").into()).collect()
    }

    fn refuses(&self, cases: &[(&str, i32, &str)]) {
        for (command, status, expected) in cases {
            let error = self.run(command, *status).1;
            assert!(error.contains(expected), "{command}: {error}");
        }
    }
}

#[test]
fn language_tokens_become_segment_languages() {
    let project = Project::new();
    project.add("data", "switch", "cards-5", &[("text", "[EN] eight of spades [RU] семь червей")]);
    project.memorise("multilingual", "data", &format!("-o model {NO_SPLICING}"));
    let said = project.read("data/text").replace("[EN] ", "").replace("[RU] ", "");
    project.append("hot.txt", "spades");
    project.run("lm train data -o lm.arpa", 0);
    let searches =
        ["", "--beam 1", "--search rescore", "--ctc-weight 0.1", "--lm lm.arpa", "--hotwords hot.txt"];
    for search in searches {
        let arguments = format!("data --model model {search}");
        assert_eq!(project.texts(&arguments), said, "{search}");
        let heard = project.json(&arguments);
        let segments = heard[4]["segments"].as_array().unwrap().iter();
        let mut languages: Vec<_> =
            segments.map(|own| (&own["language"], &own["words"][0]["word"])).collect();
        languages.dedup_by_key(|(language, _)| *language);
        assert_eq!(
            serde_json::to_string(&languages).unwrap(),
            r#"[["en","eight"],["ru","семь"]]"#,
            "{search}"
        );
        assert!(heard.iter().zip(CARDS).all(|(line, (_, language, _))| line["language"] == language));
        assert_eq!(project.languages(&format!("{arguments} --language RU")), ["ru"; 5], "{search}");
    }
    assert_eq!(project.run("align data --model model --format kaldi", 0).0, said);
    project.refuses(&[
        ("transcribe data --model model --language de", 2, "it knows en, ru"),
        ("transcribe data --model model --translate", 2, "cannot translate"),
    ]);

    // The variant outlives a recipe that says nothing of languages.
    project.run("data concat data -o joined", 0);
    let job = "--train joined --valid data --init model -o two --epochs 2 --set talkers.own_layers=1";
    project.run(&format!("train multispeaker {job} --set staging.rooms=0"), 0);
    assert!(project.read("two/recipe.toml").contains("variant = \"token\""));
    let heard = project.json("data --model two");
    let mut segments = heard.iter().flat_map(|line| line["segments"].as_array().unwrap());
    assert!(segments.all(|own| own["language"].is_string() && own["speaker"].is_string()));
}

#[test]
fn a_classifier_names_the_language_and_a_joint_model_does_not() {
    let project = Project::new();
    project.memorise(
        "multilingual",
        "data",
        &format!("-o model --set languages.variant=multitask {NO_SPLICING}"),
    );
    assert_eq!(project.texts("data --model model"), project.read("data/text"));
    assert_eq!(project.languages("data --model model"), ["en", "ru", "en", "ru"]);
    assert_eq!(project.languages("data --model model --language en"), ["en"; 4]);
    assert!(project.read("model/metrics.jsonl").contains("\"language_error\":0.0"));

    project.add("data", "switch", "cards-5", &[("text", "[EN] eight [RU] семь")]);
    let job = "--train data --valid data --init model -o joint --epochs 1 --set optimizer.rate=1e-6";
    project.run(&format!("train multilingual {job} --set languages.variant=joint"), 0);
    assert_eq!(project.languages("data --model joint"), ["?"; 5]);
    assert!(!project.read("joint/tokens.json").contains("\"["));
}

/// Each sound has a text in each language, so only the language that the model is told can choose.
#[test]
fn a_conditioned_model_writes_the_language_that_it_is_told() {
    let project = Project::new();
    for (id, sample, language, text) in [
        ("a", "cards-1", "en", "ten"),
        ("b", "cards-1", "ru", "десять"),
        ("c", "cards-4", "en", "five"),
        ("d", "cards-4", "ru", "пять"),
    ] {
        project.add("both", id, sample, &[("text", text), ("utt2lang", language)]);
    }
    for variant in ["conditioned", "conditioned-encoder", "conditioned-decoder"] {
        let options = format!("-o {variant} --set languages.variant={variant} {NO_SPLICING}");
        project.memorise("multilingual", "both", &options);
        for beam in [1, 10] {
            let told =
                |code| project.texts(&format!("both --model {variant} --beam {beam} --language {code}"));
            assert_eq!(told("en"), "a ten\nb ten\nc five\nd five\n", "{variant}");
            assert_eq!(told("ru"), "a десять\nb десять\nc пять\nd пять\n", "{variant}");
        }
    }
    project.refuses(&[
        ("transcribe both --model conditioned", 2, "give --language with one of en, ru"),
        ("transcribe both --model conditioned --language en,ru", 2, "must be told the language"),
        ("align both --model conditioned --language en", 2, "conditioned on the language"),
    ]);

    // A language that sorts between the two leaves each with its own vector.
    project.add("more", "a", "cards-3", &[("text", "sept"), ("utt2lang", "fr")]);
    let job = "--train more --valid more --init conditioned -o three --epochs 1 --set optimizer.rate=1e-6";
    project.run(&format!("train multilingual {job} --set languages.variant=conditioned"), 0);
    assert!(project.texts("both --model three --language ru").starts_with("a десять\n"));
}

#[test]
fn a_model_translates_when_asked_and_otherwise_transcribes() {
    let project = Project::new();
    let german = "cards-1 Kreuz Zehn\ncards-2 Kreuz Dame\ncards-3 Die Sieben in der Farbe Kreuz\n";
    fs::write(project.path("data/text.de"), format!("\u{feff}{}", german.replace('\n', "\r\n"))).unwrap();
    project.memorise("multilingual", "data", &format!("-o recogniser {NO_SPLICING}"));
    let job = "--train data --valid data --init recogniser --epochs 150 --set optimizer.rate=0.005";
    let messages = project.run(&format!("train translation {job} -o model {PLAIN}"), 0).1;
    assert!(
        messages.contains("skipping 1 of 4") && messages.contains("no translation in text.de"),
        "{messages}"
    );

    project.append("hot.txt", "Dame");
    for search in ["", "--beam 1", "--hotwords hot.txt"] {
        assert!(project.texts(&format!("data --model model --translate {search}")).starts_with(german));
        let spoken = project.texts(&format!("data --model model {search}"));
        assert!(spoken.starts_with("cards-1 ten of clubs\ncards-2 дама треф\n"), "{spoken}");
    }
    for (line, (_, language, _)) in project.json("data --model model --translate").iter().zip(&CARDS[..3]) {
        let words =
            line["segments"].as_array().unwrap().iter().flat_map(|own| own["words"].as_array().unwrap());
        let times: Vec<_> =
            words.map(|word| ["start", "end"].map(|key| word[key].as_f64().unwrap())).collect();
        assert!(times.iter().all(|[start, end]| start < end) && times.concat().is_sorted(), "{times:?}");
        assert!(times.concat().pop() <= line["duration"].as_f64() && line["language"] == *language);
    }

    fs::write(project.path("data/text.fr"), "cards-1 dix\n").unwrap();
    let train = "train translation --train data --valid data -o never";
    project.refuses(&[
        ("transcribe data --model model --translate --ctc-weight 0.5", 2, "with its decoder alone"),
        ("transcribe data --model model --search rescore", 2, "with CTC alone"),
        (train, 2, "translations into de, fr"),
        (&format!("{train} --set translation.language=it"), 1, "no `text.it`"),
        (&format!("{train} --set augment.splice.share=0.5"), 2, "would have no translation"),
        (&format!("{train} --set loss.ctc_weight=1"), 2, "the decoder translates"),
    ]);
}

#[test]
fn a_model_to_start_from_gains_characters_and_keeps_its_case() {
    let project = Project::new();
    project.add("english", "a", "cards-1", &[("text", "ten of clubs")]);
    project.add("english", "b", "cards-4", &[("text", "five five")]);
    project.memorise("conformer", "english", &format!("-o model {NO_SPLICING}"));
    project.add("greek", "a", "cards-3", &[("text", "ΕΠΤΆ, OF CLUBS")]);
    let train = "train multilingual --train greek --valid greek --init model --set data.normalize=basic";
    project.refuses(&[(&format!("{train} -o never"), 1, "1 of 1 utterances have no language, such as `a`")]);

    let train = format!("train conformer --train greek --valid greek --init model {PLAIN} {NO_SPLICING}");
    let messages = project.run(&format!("{train} -o same --epochs 1 --set optimizer.rate=1e-9"), 0).1;
    assert!(messages.contains("read in lower case") && messages.contains("lacks: , ά ε π τ"), "{messages}");
    assert_eq!(project.texts("english --model same --beam 1"), project.read("english/text"));
    project.run(&format!("{train} -o learnt --epochs 150 --set data.normalize=basic"), 0);
    assert_eq!(project.texts("greek --model learnt"), "a επτά of clubs\n");
}

#[test]
fn what_cannot_be_learnt_is_refused() {
    let project = Project::new();
    project.add("french", "a", "cards-1", &[("text", "dix"), ("utt2lang", "fr")]);
    let train = |recipe: &str, data: &str, change: &str| {
        format!("train {recipe} --train {data} --valid french -o never --set {change}")
    };
    project.refuses(&[
        (&train("multilingual", "data", "languages.variant=token"), 1, "speech in 'fr'"),
        (&train("multilingual", "french", "languages.variant=multitask"), 1, "nothing to classify"),
        (&train("multilingual", "data", "languages.temperature=0.5"), 2, "from 1.0 to 1000.0"),
        (&train("multilingual", "data", "languages.classifier_weight=2"), 2, "would go unused"),
        (&train("multispeaker", "data", "languages.variant=conditioned"), 2, "use the token variant"),
        (&train("deepspeech2", "data", "languages.variant=conditioned"), 2, "conditioned-encoder"),
        (&train("multispeaker", "data", "translation.language=de"), 2, "one translation"),
        (&train("translation", "data", "batch.seconds=9"), 1, "add a table such as text.en"),
    ]);
}

#[test]
fn every_encoder_can_be_told_the_language() {
    let project = Project::new();
    for (number, recipe) in
        ["rnn", "rnn --set encoder.kind=vgg-blstm --set encoder.subsampling=[]", "deepspeech2"]
            .iter()
            .enumerate()
    {
        let job = format!("--train data --valid data -o {number} --epochs 1");
        project.run(&format!("train {recipe} {job} --set languages.variant=conditioned-encoder"), 0);
        project.texts(&format!("data --model {number} --language en --beam 1"));
    }
}
