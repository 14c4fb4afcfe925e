//! Calls that end before any model is loaded.

use std::fs;

use assert_cmd::Command;
use tempfile::TempDir;

/// Runs offline with empty caches, in a folder of inputs, and returns all that was printed.
fn otolith(args: &str, status: i32) -> String {
    let folder = TempDir::new().unwrap();
    let files = [
        ("a.wav", "audio"),
        ("b.wav", "audio"),
        ("data/wav.scp", "a ../a.wav\n"),
        ("data/text", "a reference\n"),
        ("piped/wav.scp", "a touch ran |\n"),
        ("list.json", "{\"audio_filepath\": \"b.wav\"}\n"),
        ("earlier.txt", "a good result\n"),
    ];
    for (name, contents) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    let count = || fs::read_dir(folder.path()).unwrap().count();
    let count_before = count();

    let call = Command::new(env!("CARGO_BIN_EXE_otolith"))
        .args(args.split_whitespace())
        .current_dir(&folder)
        .env("HF_HUB_CACHE", folder.path().join("hub"))
        .env("HF_HUB_OFFLINE", "1")
        .assert()
        .code(status);

    for (name, contents) in files {
        assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), contents, "{args}");
    }
    assert_eq!(count(), count_before, "{args}");
    let output = call.get_output();
    assert!(status == 0 || output.stdout.is_empty(), "{args}");
    String::from_utf8_lossy(if status == 0 { &output.stdout } else { &output.stderr }).into_owned()
}

#[test]
fn wrong_calls_exit_with_2_and_name_the_remedy() {
    let cases = [
        ("transcribe", "<INPUT>"),
        ("transcribe a.wav --format doc", "txt, json, srt, vtt, ctm, rttm, kaldi"),
        ("transcribe a.wav --precision int4", "int8, bf16, f32"),
        ("transcribe a.wav --threads 0", "--threads"),
        ("transcribe a.wav --beam 0", "--beam"),
        ("transcribe a.wav --search viterbi", "greedy, prefix, rescore, joint"),
        ("transcribe a.wav --search joint", "auto has one search"),
        ("transcribe a.wav --ctc-weight 0.3", "auto has one scorer"),
        ("transcribe a.wav --nbest 2 -o lists.json", "auto gives no n-best list"),
        ("transcribe a.wav --nbest 2 --format kaldi -o out/", "use --format json"),
        ("transcribe a.wav --model data/text", "give an alias"),
        ("transcribe a.wav --model parakete", "give an alias"),
        ("transcribe a.wav b.wav --format srt", "give a folder"),
        ("transcribe a.wav b.wav -o both.vtt", "give a folder"),
        ("transcribe a.wav -o ./a.wav", "is one of the inputs"),
        ("transcribe data -o a.wav", "is one of the inputs"),
        ("transcribe data --format kaldi -o data/text", "is one of the inputs"),
        ("transcribe list.json -o list.json", "is one of the inputs"),
    ];
    for (args, expected) in cases {
        let message = otolith(args, 2);
        assert!(message.contains(expected), "{args}: {message}");
    }
}

#[test]
fn other_failures_exit_with_1_and_change_nothing() {
    let cases = [
        ("transcribe missing.wav gone.wav -o earlier.txt", "missing.wav"),
        ("transcribe piped", "--allow-commands"),
        ("transcribe a.wav -o nowhere/a.txt", "cannot write to nowhere/a.txt"),
        ("transcribe a.wav -o earlier.txt/", "cannot write to earlier.txt/"),
        ("transcribe a.wav -o earlier.txt", "HF_HUB_OFFLINE"),
    ];
    for (args, expected) in cases {
        let message = otolith(args, 1);
        assert!(message.contains(expected), "{args}: {message}");
    }
}

#[test]
fn completions_know_the_options() {
    assert!(otolith("completions bash", 0).contains("--allow-commands"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_otolith"));
    let output = command.args(["completions", "zsh"]).stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
