//! Finding recordings, and naming them.

use std::fs;
use std::path::PathBuf;

use otolith::input::{self, Error, Recording, Source};
use tempfile::TempDir;

fn tree(files: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (name, contents) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    root
}

fn collect(root: &TempDir, names: &[&str]) -> Vec<Result<Recording, Error>> {
    input::collect(&names.iter().map(|name| root.path().join(name)).collect::<Vec<_>>(), false)
}

fn ids(found: &[Result<Recording, Error>]) -> Vec<&str> {
    found.iter().map(|recording| recording.as_ref().map_or("error", |recording| &recording.id)).collect()
}

#[test]
fn folders_yield_their_visible_media_in_order() {
    let names = ["b.wav", "a.MP3", "notes.txt", "._b.wav", ".trash/old.wav", "deep/er/c.take1.flac"];
    let root = tree(&names.map(|name| (name, "")));
    #[cfg(unix)]
    std::os::unix::fs::symlink(root.path(), root.path().join("deep/loop")).unwrap();
    assert_eq!(ids(&collect(&root, &[""])), ["a", "b", "c.take1"]);
}

#[test]
fn bad_inputs_keep_their_places() {
    let root = tree(&[("a.wav", ""), ("papers/notes.txt", ""), ("broken.jsonl", "{")]);
    let found = collect(&root, &["missing.wav", "papers", "broken.jsonl", "a.wav"]);
    assert_eq!(ids(&found), ["error", "error", "error", "a"]);
    for (error, name) in found.iter().zip(["missing.wav", "papers", "broken.jsonl"]) {
        assert!(error.as_ref().unwrap_err().to_string().contains(name));
    }
    assert_eq!(ids(&input::collect(&[PathBuf::from("-"), PathBuf::from("-")], false)), ["stdin", "error"]);
}

#[test]
fn colliding_ids_are_told_apart() {
    let cases: [(&[&str], &[&str]); 5] = [
        (&["a/x.wav", "b/x.wav", "b/y.wav"], &["a-x", "b-x", "y"]),
        (&["x.wav", "x.mp3"], &["x.wav", "x.mp3"]),
        (&["x.wav", "x.wav", "x~2.wav"], &["x", "x~3", "x~2"]),
        (&["a b.wav", "a_b.wav"], &["a b", "a_b~2"]),
        (&["a/x.wav", "b/x.wav", "a-x.wav"], &["a-x", "b-x", "a-x~2"]),
    ];
    for (files, expected) in cases {
        let root = tree(&files.iter().map(|name| (*name, "")).collect::<Vec<_>>());
        let found = collect(&root, files);
        assert_eq!(ids(&found), expected);
        assert!(found.iter().flatten().all(|recording| recording.parts[0].id == recording.id));
    }
}

#[test]
fn ids_from_data_win_over_file_names() {
    let root = tree(&[("x.wav", ""), ("data/wav.scp", "x other.wav\n")]);
    assert_eq!(ids(&collect(&root, &["x.wav", "data"])), ["x~2", "x"]);
}

#[test]
fn segments_are_grouped_by_recording_in_time_order() {
    let root =
        tree(&[("wav.scp", "b b.wav\na a.wav\n"), ("segments", "late b 5 6\nonly a 0 1\nearly b 1 2.5\n")]);
    let found = collect(&root, &[""]);
    assert_eq!(ids(&found), ["b", "a"]);
    let parts = &found[0].as_ref().unwrap().parts;
    let spans: Vec<_> = parts.iter().map(|part| (part.id.as_str(), part.start, part.end)).collect();
    assert_eq!(spans, [("early", 1.0, Some(2.5)), ("late", 5.0, Some(6.0))]);
}

#[test]
fn commands_need_permission() {
    let root = tree(&[("wav.scp", "piped cat a.wav |\nplain a.wav\n")]);
    let refused = collect(&root, &[""]);
    assert_eq!(ids(&refused), ["error", "plain"]);
    assert!(refused[0].as_ref().unwrap_err().to_string().contains("--allow-commands"));

    let allowed = input::collect(&[root.path().into()], true);
    assert!(
        matches!(&allowed[0], Ok(Recording { source: Source::Command { command, .. }, .. }) if command == "cat a.wav")
    );
}
