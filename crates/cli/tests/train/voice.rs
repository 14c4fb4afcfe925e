//! From a data directory to a voice that speaks.

use std::fs;
use std::path::Path;

use crate::{Project, run, samples};

const TINY_VOICE: &str =
    "--set model={encoder_width=32,decoder_width=64,prenet_width=16,postnet_width=16,dropout=0}";

fn seconds_of(path: &Path) -> f64 {
    otolith_audio::read_mono(path, 16_000).unwrap().len() as f64 / 16_000.0
}

#[test]
fn a_tiny_voice_learns_the_samples_and_speaks_them() {
    let project = Project::new();
    let train = format!("train tacotron2 --train data --valid data -o voice --epochs 120 {TINY_VOICE}");
    run(&mut project.command(&train), 0);
    let metrics = project.metrics("voice");
    let value = |epoch: usize, key: &str| metrics[epoch][key].as_f64().unwrap();
    assert!(
        value(119, "valid_loss") < value(0, "valid_loss") / 2.0
            && value(119, "distortion") < value(0, "distortion")
    );
    assert_eq!(project.read("voice/report.html").matches("<audio controls src=\"data:audio/wav").count(), 8);

    let speak = |text: &str, options: &str, status| {
        let (_, errors) =
            run(project.command(&format!("speak --model voice -o said.wav{options}")).arg(text), status);
        (fs::read(project.path("said.wav")).unwrap(), errors)
    };
    let plain = speak("ten of clubs", "", 0).0;
    let usual = seconds_of(&project.path("said.wav"));
    assert!((0.4..2.0).contains(&(usual / seconds_of(&samples().join("cards-1.wav")))), "{usual}");
    assert!(plain == speak("10 of CLUBS!", "", 0).0 && plain != speak("ten of clubs", " --seed 1", 0).0);
    speak("ten of clubs", " --speed 2", 0);
    assert!((seconds_of(&project.path("said.wav")) / usual - 0.5).abs() < 0.05);
    assert!(speak("ten of жук", "", 1).1.contains("never read 'ж'"));
    assert!(run(&mut project.command("transcribe data --model voice"), 2).1.contains("otolith speak"));
}

#[test]
fn a_voice_of_phones_and_two_speakers_resumes_and_trains_further() {
    let project = Project::new();
    let speakers: String =
        (1..=5).map(|number| format!("cards-{number} {}\n", ["ann", "bo"][number % 2])).collect();
    fs::write(project.path("data/utt2spk"), speakers).unwrap();
    fs::write(project.path("data/text"), project.read("data/text").replace('\n', " <unk>\n")).unwrap();
    let lexicon = "OF  AH1 V\r\nclubs\tK L AH1 B Z\r\nTen T EH1 N\r\nfour F AO1 R\r\nseven S EH1 V AH0 N\r\nfive F AY1 V\r\n";
    fs::write(project.path("words.dict"), lexicon).unwrap();
    let train =
        |options: &str| project.command(&format!("train tacotron2 --train data --valid data {options}"));
    let phones = |output: &str| {
        train(&format!(
            "-o {output} --lexicon words.dict --epochs 12 --set schedule.checkpoint_seconds=0 {TINY_VOICE}"
        ))
    };
    assert!(run(phones("whole").args(["--threads", "1"]), 0).1.contains("queen (1)"));
    project.interrupt(|| phones("broken"), "broken", &[3]);
    assert!(project.weights("whole") == project.weights("broken"));

    fs::remove_file(project.path("words.dict")).unwrap();
    run(&mut train("-o further --init whole --epochs 1"), 0);
    let [ann, bo] = ["ann", "bo"].map(|name| {
        run(&mut project.command(&format!("speak ten --model further --speaker {name} -o {name}.wav")), 0);
        fs::read(project.path(&format!("{name}.wav"))).unwrap()
    });
    assert!(ann != bo && project.read("further/config.json").contains("/EH/"));
    assert!(!project.read("further/config.json").contains('<'), "a mark is no word");

    fs::write(project.path("other.dict"), "hund H U N T\n").unwrap();
    assert!(run(&mut train("-o wrong --lexicon other.dict"), 1).1.contains("100.0% of the transcripts"));
    assert!(run(&mut train("-o wrong --set model.kernel=4"), 2).1.contains("model.kernel is 4"));
    assert!(
        run(&mut project.train("-o wrong --lexicon other.dict"), 2).1.contains("--lexicon would go unused")
    );
}
