//! `otolith data`, run as a user runs it.

use std::fs;
use std::path::Path;

use assert_cmd::cargo::cargo_bin_cmd;
use tempfile::TempDir;

/// Five recordings by three speakers, and a spreadsheet of them.
fn corpus() -> TempDir {
    let folder = TempDir::new().unwrap();
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../samples");
    fs::create_dir(folder.path().join("corpus")).unwrap();
    let mut sheet = String::from("File;Speaker;Text\r\n");
    for (number, speaker) in (1..).zip(["Ann", "Ann", "Ann", "Bob", "Cy"]) {
        let name = format!("take {number}.wav");
        fs::copy(samples.join(format!("cards-{number}.wav")), folder.path().join("corpus").join(&name))
            .unwrap();
        sheet += &format!("{name};{speaker};ten of clubs\r\n");
    }
    fs::write(folder.path().join("corpus/list.csv"), sheet).unwrap();
    folder
}

/// Standard output and standard error.
fn data(folder: &TempDir, arguments: &str, status: i32) -> (String, String) {
    let mut command = cargo_bin_cmd!("otolith");
    let run = command.current_dir(folder).arg("data").args(arguments.split(' ')).assert().code(status);
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    (text(&run.get_output().stdout), text(&run.get_output().stderr))
}

#[test]
fn a_spreadsheet_is_imported_split_exported_and_checked() {
    let folder = corpus();
    assert_eq!(data(&folder, "import corpus -o all", 0).0, "all: 5 utterances, 3 speakers\n");
    let (report, _) = data(&folder, "split all -o parts --seed 7", 0);
    assert!(report.contains("train: 3 utterances, 1 speaker\n"), "{report}");
    data(&folder, "export parts/train -o lists/train.jsonl", 0);

    let (report, _) = data(&folder, "check lists/train.jsonl", 0);
    for expected in ["3 utterances", "(4.6 s)", "1.10 s to 1.96 s", "16000 Hz (3)", "No problems"] {
        assert!(report.contains(expected), "{expected}: {report}");
    }
}

#[test]
fn problems_are_summarised_or_all_listed() {
    let folder = corpus();
    data(&folder, "import corpus -o all", 0);
    fs::remove_dir_all(folder.path().join("corpus")).unwrap();

    let (report, message) = data(&folder, "check all", 1);
    assert!(report.contains("missing audio (5)") && report.contains("and 2 more"), "{report}");
    assert!(message.contains("5 problems; --all"), "{message}");
    let (list, _) = data(&folder, "check all --all", 1);
    assert_eq!(list.lines().filter(|line| line.contains("\tmissing audio\t")).count(), 5);
}

#[test]
fn wrong_calls_have_their_own_status() {
    let folder = corpus();
    data(&folder, "import corpus -o all", 0);
    let cases = [
        ("import corpus -o all", 2, "all exists already"),
        ("export all -o corpus/list.csv", 2, "list.csv exists already"),
        ("export all -o all.xlsx", 2, "--format"),
        ("split all -o parts --dev 10", 2, "such as 0.1"),
        ("import corpus -o new --format sphinx", 1, "no Sphinx files"),
        ("import all -o new", 1, "data export"),
        ("check absent", 1, "cannot read absent"),
    ];
    for (arguments, status, expected) in cases {
        let (_, message) = data(&folder, arguments, status);
        assert!(message.contains(expected), "{arguments}: {message}");
    }
}

#[test]
fn scenes_are_mixed_and_simulated_with_ranges_as_people_type_them() {
    let folder = corpus();
    data(&folder, "import corpus -o all", 0);
    data(&folder, "mix all -o mixed --talkers 2..3 --ratio -6--2 --overlap 0.5-1 --count 8", 0);
    let checked = data(&folder, "check mixed", 0).0;
    assert!(checked.contains("8 utterances") && checked.contains("Talkers    2 ("), "{checked}");

    data(
        &folder,
        "simulate all -o far --room 4:5x4x3 --rt60 0.2 --microphones 3 --noise corpus --snr -5:0 -f flac --images",
        0,
    );
    assert!(data(&folder, "check far", 0).0.contains("Channels   3 (5)"));
    assert!(folder.path().join("far/text").is_file() && folder.path().join("far/spk1.scp").is_file());
}

#[test]
fn scenes_that_cannot_be_made_are_refused_and_leave_nothing() {
    let folder = corpus();
    data(&folder, "import corpus -o all", 0);
    for (arguments, status, message) in [
        ("mix --talkers 4", 1, "it has 3 speaker(s)"),
        ("mix --talkers 1", 2, "--talkers 2 or more"),
        ("mix --ratio 2,5", 2, "as in 2:4"),
        ("mix --overlap 50", 2, "--overlap has the value 50"),
        ("simulate --ratio 3", 2, "--talkers 2 or more"),
        ("simulate --rt60 nan", 2, "--rt60 has the value NaN"),
        ("simulate --anechoic --rt60 0.3", 2, "leave one out"),
        ("simulate --responses corpus --microphones 2", 2, "cannot be used with"),
        ("simulate --microphones 9 -f flac", 2, "FLAC holds 1 to 8"),
        ("simulate --microphones 2:12 -f flac", 2, "not 12; use --format wav"),
        ("simulate --microphones 1 --array ring", 2, "need --microphones 2 or more"),
        ("simulate --microphones 1 --array-size 0.1", 2, "need --microphones 2 or more"),
        ("simulate --noise absent", 1, "cannot read absent"),
    ] {
        let error = data(&folder, &format!("{arguments} all -o out"), status).1;
        assert!(error.contains(message), "{arguments}: {error}");
        assert!(!folder.path().join("out").exists());
    }
}

#[test]
fn utterances_are_joined_once_they_have_languages() {
    let folder = corpus();
    data(&folder, "import corpus -o all", 0);
    assert!(data(&folder, "concat all -o joined", 1).1.contains("has no language"));
    let ids = fs::read_to_string(folder.path().join("all/utt2spk")).unwrap();
    let languages = ids.replace(" Ann", " en-GB").replace(" Bob", " DE").replace(" Cy", " de");
    fs::write(folder.path().join("all/utt2lang"), languages).unwrap();

    assert!(data(&folder, "concat all -o joined --max-uses 0", 2).1.contains("--max-uses has the value 0"));
    let (_, warnings) = data(&folder, "concat all -o joined --parts 2:3 --hours 1 --format flac", 0);
    assert!(warnings.contains("raise --max-uses"), "{warnings}");
    let (report, _) = data(&folder, "check joined", 0);
    assert!(report.contains("Languages  de (") && report.contains("), en ("), "{report}");
    data(&folder, "concat all -o joined", 2);
}
