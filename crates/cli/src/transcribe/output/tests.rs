use otolith::{Segment, Word};
use tempfile::TempDir;

use super::*;

fn open(path: &Path, format: Option<Format>, ids: &[&str]) -> Output {
    let recordings: Vec<_> = ids.iter().map(|id| Recording::samples(*id, [], 16_000)).collect();
    Output::open(Some(path), format, &recordings, &Protected::new(&[], &recordings)).unwrap()
}

fn say(output: &mut Output, id: &str, text: Option<&str>) {
    output.write(&Event::Start { id: id.into(), recording: id.into(), channels: 1, talkers: None }).unwrap();
    if let Some(text) = text {
        let words =
            vec![Word { word: text.into(), start: 0.0, end: 1.0, confidence: 1.0, ..Word::default() }];
        let segment = Segment { start: 0.0, end: 1.0, text: text.into(), words, ..Segment::default() };
        output.write(&Event::Segment(segment)).unwrap();
    }
    output.write(&Event::End { duration: 1.0 }).unwrap();
}

fn fail(output: &mut Output, id: &str) {
    output.write(&Event::Failed { recording: id.into(), error: "cut off".into() }).unwrap();
}

/// `name=contents` for everything in `folder`.
fn listing(folder: &Path) -> Vec<String> {
    let describe = |entry: fs::DirEntry| {
        format!("{}={}", entry.file_name().display(), fs::read_to_string(entry.path()).unwrap().trim_end())
    };
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().flatten().map(describe).collect();
    files.sort();
    files
}

#[test]
fn a_file_changes_only_when_the_run_finishes() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("all.kaldi");
    fs::write(&path, "old").unwrap();
    let mut output = open(&path, None, &["a", "b"]);
    say(&mut output, "a", Some("one"));
    say(&mut output, "b", Some("two"));
    #[cfg(unix)]
    assert_eq!(listing(folder.path()), ["all.kaldi=old"], "an interrupted run would leave this");
    output.finish().unwrap();
    assert_eq!(listing(folder.path()), ["all.kaldi=a one\nb two"]);
}

#[test]
fn a_run_that_fails_without_speech_keeps_the_earlier_file() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("a.json");
    fs::write(&path, "old").unwrap();
    let mut output = open(&path, None, &["a"]);
    say(&mut output, "a", None);
    fail(&mut output, "a");
    output.finish().unwrap();
    assert_eq!(listing(folder.path()), ["a.json=old"]);
}

#[test]
fn a_folder_keeps_what_was_read_and_what_could_not_be_replaced() {
    let folder = TempDir::new().unwrap();
    let ids = ["cut", "header", "silent", "unreadable"];
    for id in ids {
        fs::write(folder.path().join(format!("{id}.txt")), "old").unwrap();
    }
    let mut output = open(folder.path(), None, &ids);
    say(&mut output, "cut", Some("half"));
    assert_eq!(listing(folder.path())[0], "cut.txt=half", "each file appears when it is ready");
    fail(&mut output, "cut");
    say(&mut output, "header", None);
    fail(&mut output, "header");
    say(&mut output, "silent", None);
    fail(&mut output, "unreadable");
    output.finish().unwrap();
    assert_eq!(
        listing(folder.path()),
        ["cut.txt=half", "header.txt=old", "silent.txt=", "unreadable.txt=old"]
    );
}

#[test]
fn every_id_gets_a_file_of_its_own_inside_the_folder() {
    let root = TempDir::new().unwrap();
    let long = "é".repeat(200);
    let ids = ["../x", "/x", "_x", "A", "a", &long];
    let mut output = open(&root.path().join("new/"), None, &ids);
    ids.iter().enumerate().for_each(|(index, id)| say(&mut output, id, Some(&index.to_string())));
    output.finish().unwrap();
    let files = listing(&root.path().join("new"));
    assert_eq!(files[..5], ["A.txt=3", "_.._x.txt=0", "_x.txt=1", "_x~2.txt=2", "a~2.txt=4"]);
    assert_eq!((files.len(), fs::read_dir(root.path()).unwrap().count()), (6, 1));
}

#[test]
fn a_new_name_is_a_folder_only_where_a_file_would_not_do() {
    let root = TempDir::new().unwrap();
    assert!(matches!(open(&root.path().join("text"), Some(Format::Kaldi), &["a", "b"]), Output::Single(_)));
    assert!(matches!(open(&root.path().join("subs"), Some(Format::Srt), &["a", "b"]), Output::Folder(_)));
}

#[cfg(unix)]
#[test]
fn files_have_ordinary_permissions_and_links_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = TempDir::new().unwrap();
    let path = |name| folder.path().join(name);
    let mode = |name| path(name).metadata().unwrap().permissions().mode();
    fs::write(path("ordinary"), "").unwrap();
    fs::write(path("private"), "").unwrap();
    fs::set_permissions(path("private"), fs::Permissions::from_mode(0o600)).unwrap();
    symlink("private", path("link")).unwrap();
    for name in ["new", "link"] {
        let mut output = open(&path(name), None, &["a"]);
        say(&mut output, "a", Some("words"));
        output.finish().unwrap();
    }
    assert_eq!((mode("new"), mode("private") & 0o777), (mode("ordinary"), 0o600));
    assert!(path("link").is_symlink() && fs::read_to_string(path("private")).unwrap() == "words\n");
}

#[cfg(unix)]
#[test]
fn a_named_pipe_is_written_in_place() {
    let folder = TempDir::new().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| fs::read_to_string(&pipe).unwrap());
        let mut output = open(&pipe, None, &["a"]);
        say(&mut output, "a", Some("words"));
        output.finish().unwrap();
        assert_eq!(reader.join().unwrap(), "words\n");
    });
    assert!(!pipe.is_file());
}
