//! `otolith models`, against a mock hub.

#[path = "../../otolith/tests/mock_hub/mod.rs"]
mod mock_hub;

use std::path::Path;

use assert_cmd::Command;
use mock_hub::{MockHub, WEIGHTS};
use tempfile::TempDir;

/// Standard output and standard error of a call that exits with `status`.
fn models(hub: &MockHub, home: &TempDir, args: &[&str], status: i32) -> (String, String) {
    let call = Command::new(env!("CARGO_BIN_EXE_otolith"))
        .arg("models")
        .args(args)
        .env("HF_ENDPOINT", &hub.endpoint)
        .env("HF_HOME", home.path())
        .env("HF_HUB_CACHE", "")
        .env("HUGGINGFACE_HUB_CACHE", "")
        .env("HF_HUB_OFFLINE", "0")
        .env("HF_TOKEN", "example")
        .env("OTOLITH_CACHE", home.path())
        .assert()
        .code(status);
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    (text(&call.get_output().stdout), text(&call.get_output().stderr))
}

#[test]
fn pulls_lists_and_removes() {
    let (hub, home) = (MockHub::start(), TempDir::new().unwrap());
    let default_row = || {
        let (table, _) = models(&hub, &home, &["list"], 0);
        table.lines().nth(1).unwrap().split_whitespace().take(5).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(default_row(), "parakeet nvidia/parakeet-tdt-0.6b-v3 absent - -");

    let (folder, messages) = models(&hub, &home, &["pull", "parakeet"], 0);
    let folder = Path::new(folder.trim_end());
    assert!(folder.starts_with(home.path().join("hub")) && folder.join(WEIGHTS).is_file());
    assert_eq!(messages, "Downloading nvidia/parakeet-tdt-0.6b-v3 (600.01 kB)\n");
    assert_eq!(hub.state().requests[0].authorization.as_deref(), Some("Bearer example"));
    assert_eq!(default_row(), "parakeet nvidia/parakeet-tdt-0.6b-v3 ready 600.09 kB");

    assert_eq!(models(&hub, &home, &["pull", "parakeet"], 0).1, "");
    assert_eq!(hub.weight_requests(), [0]);

    models(&hub, &home, &["remove", "parakeet"], 0);
    assert!(!folder.exists());
    assert!(models(&hub, &home, &["remove", "parakeet"], 1).1.contains("nothing is cached for parakeet"));
}

#[test]
fn a_bad_model_is_named_while_the_others_arrive() {
    let (hub, home) = (MockHub::start(), TempDir::new().unwrap());
    let (folders, messages) = models(&hub, &home, &["pull", "someone/private", "parakeet-ctc"], 1);
    assert!(folders.contains("parakeet-ctc-0.6b") && messages.contains("error: someone/private"));
    assert!(models(&hub, &home, &["pull", "parakete"], 2).1.contains("parakeet-ctc"));
}

#[test]
fn the_default_pull_is_all_that_auto_may_need() {
    let (hub, home) = (MockHub::start(), TempDir::new().unwrap());
    assert_eq!(models(&hub, &home, &["pull"], 0).0.lines().count(), 3);
    for row in models(&hub, &home, &["list"], 0).0.lines() {
        assert_eq!(row.contains(" ready "), row.ends_with("(used by auto)"), "{row}");
    }
}

#[test]
fn a_voice_is_only_its_two_files() {
    let (hub, home) = (MockHub::start(), TempDir::new().unwrap());
    let voices = ["en_US-ljspeech-medium", "pt_PT-tugão-x_low"];
    for name in voices.iter().flat_map(|voice| [format!("{voice}.onnx"), format!("{voice}.onnx.json")]) {
        hub.state().files.insert(name.replace('ã', "%C3%A3"), name.into());
    }
    let states = || {
        let (table, _) = models(&hub, &home, &["list"], 0);
        let row = |voice| table.lines().find(|row| row.contains(voice));
        voices.map(|voice| row(voice).and_then(|row| row.split_whitespace().nth(2)).unwrap_or("-").to_owned())
    };
    assert_eq!(states(), ["absent", "-"]);

    let (folders, _) = models(&hub, &home, &["pull", "piper", voices[1]], 0);
    let folder = Path::new(folders.lines().next().unwrap());
    assert!(folder.ends_with("en/en_US/ljspeech/medium"));
    assert_eq!(
        std::fs::read(folder.join("en_US-ljspeech-medium.onnx")).unwrap(),
        b"en_US-ljspeech-medium.onnx"
    );
    assert!(hub.state().requests.iter().all(|request| request.path.contains(".onnx")));
    assert_eq!(states(), ["ready", "ready"]);

    models(&hub, &home, &["remove", voices[0]], 0);
    assert_eq!(states(), ["absent", "ready"]);
    assert_eq!(home.path().join("hub/models--rhasspy--piper-voices/blobs").read_dir().unwrap().count(), 2);
    assert!(
        models(&hub, &home, &["pull", "en_US-nobody-low"], 1).1.contains("does not offer the Piper voice")
    );
    models(&hub, &home, &["pull", "en_US-..-low"], 2);
}
