//! Models of several languages, and models that translate, through the command line.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use otolith_audio::{AudioFormat, AudioSpec, AudioWriter};
use serde_json::{Value, json};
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

fn sample_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../samples/{name}.wav"))
}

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
        let audio = sample_path(sample);
        for (table, value) in tables.iter().chain([&("wav.scp", audio.to_str().unwrap())]) {
            self.append(&format!("{data}/{table}"), &format!("{id} {value}"));
        }
    }

    /// Writes two samples with so many seconds of silence between them.
    fn join(&self, name: &str, samples: [&str; 2], pause: f64) {
        let [first, second] =
            samples.map(|name| otolith_audio::read_mono(&sample_path(name), 16_000).unwrap());
        let audio = [first, vec![0.0; (pause * 16_000.0) as usize], second].concat();
        let spec = AudioSpec { format: AudioFormat::Wav, rate: 16_000, channels: 1 };
        let mut writer = AudioWriter::new(fs::File::create(self.path(name)).unwrap(), spec).unwrap();
        writer.write(&[audio]).unwrap();
        writer.finish().unwrap();
    }

    /// Trains a tiny model for one epoch, and gives the messages.
    fn start(&self, recipe: &str, data: &str, options: &str) -> String {
        let size = if options.contains("--init") { "" } else { TINY };
        self.run(&format!("train {recipe} --train {data} --valid {data} --epochs 1 {size} {options}"), 0).1
    }

    fn parse(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// What a model's `config.json` has under a key.
    fn setting(&self, model: &str, key: &str) -> Value {
        self.parse(&format!("{model}/config.json"))["model"][key].clone()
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
    project.run("align data --model model --cut cuts", 0);
    let cuts = project.read("cuts/text");
    assert!(cuts.contains(" [EN] eight") && cuts.contains(" [RU] семь"), "{cuts}");
    let has_both = cuts.contains("spades [RU]");
    assert_eq!(project.read("cuts/utt2lang").contains("switch"), !has_both, "{cuts}");

    // Each side of a clear pause is heard by itself, however short the recording.
    for (pause, clips) in [(0.2, 1), (1.5, 2)] {
        project.join("paused.wav", ["cards-1", "cards-4"], pause);
        assert_eq!(
            project.json("paused.wav --model model --nbest 1")[0]["nbest"].as_array().unwrap().len(),
            clips
        );
    }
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
    let messages = project.run(&format!("train multilingual {job} --set languages.variant=joint"), 0).1;
    assert!(messages.contains("will lack what the --init model has"), "{messages}");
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
        ("transcribe both --model conditioned-decoder --language en --search greedy", 2, "decoder alone"),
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

    let job = "--train data --valid data --init model -o back --epochs 1 --set translation.language=none";
    project.run(&format!("train conformer {job}"), 0);
    project.refuses(&[("transcribe data --model back --translate", 2, "cannot translate")]);

    project.run("lm train data -o lm.arpa", 0);
    fs::write(project.path("data/text.fr"), "cards-1 dix\n").unwrap();
    let train = "train translation --train data --valid data -o never";
    project.refuses(&[
        ("transcribe data --model model --translate --ctc-weight 0.5", 2, "with its decoder alone"),
        ("transcribe data --model model --search rescore", 2, "with CTC alone"),
        ("lm tune data --model model --translate --lm lm.arpa", 2, "score --translation"),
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

#[test]
fn marks_are_words_where_no_languages_are_learnt() {
    let project = Project::new();
    for (id, text) in [("cards-1", "[BR] ten [NO] of clubs"), ("cards-2", "[SO]"), ("cards-4", "five five")] {
        project.add("labelled", id, id, &[("text", text), ("utt2lang", "en")]);
    }
    for (id, text) in [("cards-1", "[BR] ten"), ("cards-2", "queen [NO]"), ("cards-4", "five")] {
        project.add("plain", id, id, &[("text", text)]);
    }
    project.run("data concat data -o joined", 0);
    for (data, has_marks) in [("labelled", true), ("plain", true), ("joined", false)] {
        let messages = project.start("conformer", data, &format!("-o {data}.model"));
        assert!(!messages.contains("skipping"), "{messages}");
        assert_eq!(project.read(&format!("{data}.model/tokens.json")).contains("\"]\""), has_marks, "{data}");
    }
    assert_eq!(project.setting("labelled.model", "languages"), json!(["en"]));
}

/// The `run.json` of such a run has no revision, and the digests of the texts and the model as they are.
#[test]
fn a_run_from_before_tokens_were_fitted_goes_on_without_that() {
    let project = Project::new();
    project.add("other", "a", "cards-1", &[("text", "[BR] TEN of clubs!"), ("utt2lang", "en")]);
    project.start("conformer", "data", "-o model");
    project.start("conformer", "data", "-o same-init --init model");
    project.start("conformer", "other", "-o same-data");
    let (mut run, data) = (project.parse("same-init/run.json"), project.parse("same-data/run.json"));
    run.as_object_mut().unwrap().remove("revision").unwrap();
    for option in ["--train", "--valid"] {
        run["options"][option] = data["options"][option].clone();
    }
    fs::create_dir(project.path("earlier")).unwrap();
    project.append("earlier/run.json", &run.to_string());
    project.start("conformer", "other", "-o earlier --init model");
    assert_eq!(project.read("earlier/tokens.json"), project.read("model/tokens.json"));
}

#[test]
fn speech_in_the_target_language_is_its_own_translation() {
    let project = Project::new();
    project.add("long", "a", "austen-0930", &[("text", "ten")]);
    project.start("conformer", "long", "-o recogniser");
    project.append("data/text.en", "cards-2 queen of clubs\ncards-4 five five");
    let messages = project.start("translation", "data", "-o model --init recogniser");
    assert!(messages.contains("on 4 utterances"), "{messages}");
    let [own, known] =
        ["model", "recogniser"].map(|model| project.setting(model, "longest_seconds").as_f64());
    assert!(own < known, "{own:?} and {known:?}");
}

#[test]
fn only_tokens_can_learn_a_switch() {
    let project = Project::new();
    project.add("data", "switch", "cards-5", &[("text", "[EN] eight of spades [FR] sept")]);
    project.add("data", "chinese", "cards-1", &[("text", "十"), ("utt2lang", "zh-CN")]);
    for variant in ["conditioned", "multitask"] {
        let messages =
            project.start("multilingual", "data", &format!("-o {variant} --set languages.variant={variant}"));
        assert!(messages.contains("switch: it has en, fr") && messages.contains("to token"), "{messages}");
        assert_eq!(project.setting(variant, "languages"), json!(["en", "ru", "zh-cn"]));
        project.texts(&format!("data --model {variant} --language zh --beam 1"));
    }
}

#[test]
fn a_label_is_one_code_and_a_joint_model_needs_none() {
    let project = Project::new();
    project.add("data", "unlabelled", "cards-1", &[("text", "ten")]);
    assert!(
        project
            .start("multilingual", "data", "-o joint --set languages.variant=joint")
            .contains("unlabelled")
    );

    project.append("data/utt2lang", "unlabelled en,fr");
    assert!(project.run("data check data", 1).0.contains("has `en,fr`"));
    project.refuses(&[
        ("train multilingual --train data --valid data -o never", 1, "has `en,fr`; write one code"),
        ("data concat data -o never", 1, "has `en,fr`"),
    ]);
    assert!(project.start("conformer", "data", "-o plain").contains("on 5 utterances"));
}
