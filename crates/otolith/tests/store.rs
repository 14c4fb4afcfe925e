//! The model store, against a mock hub.

mod mock_hub;

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};

use mock_hub::{MockHub, WEIGHTS};
use otolith::store::{Error, State, Store};
use tempfile::TempDir;

const REPO: &str = "hub/models--nvidia--parakeet-tdt-0.6b-v3";

fn setup() -> (MockHub, TempDir, Store) {
    let (hub, home) = (MockHub::start(), TempDir::new().unwrap());
    let store = Store {
        hub_cache: Some(home.path().join("hub")),
        packed_cache: Some(home.path().join("packed")),
        endpoint: hub.endpoint.clone(),
        token: None,
        offline: false,
    };
    (hub, home, store)
}

fn resolve(store: &Store) -> Result<PathBuf, Error> {
    store.resolve("parakeet", &|_| {})
}

fn has_right_weights(hub: &MockHub, folder: &Path) -> bool {
    fs::read(folder.join(WEIGHTS)).unwrap() == hub.state().files[WEIGHTS]
}

fn write(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

fn copy_model(hub: &MockHub, folder: &Path) {
    hub.state().files.iter().for_each(|(name, bytes)| write(&folder.join(name), bytes));
}

fn pack(store: &Store, model: &Path) -> PathBuf {
    let packed = store.packed_dir(model).unwrap().join("int8");
    write(&packed, &[0; 100]);
    packed
}

#[test]
fn downloads_into_the_standard_layout_and_then_stays_off_the_network() {
    let (hub, home, store) = setup();
    let reports = RefCell::new(Vec::new());
    let folder = store.resolve("parakeet", &|report| reports.borrow_mut().push(report)).unwrap();

    let (repo, commit) = (home.path().join(REPO), "a".repeat(40));
    assert_eq!(folder, repo.join("snapshots").join(&commit));
    assert_eq!(fs::read_to_string(repo.join("refs/main")).unwrap(), commit);
    assert!(repo.join(".no_exist").join(&commit).join("vocab.json").exists());
    assert!(has_right_weights(&hub, &folder) && folder.join("processor_config.json").exists());
    assert!(!folder.join("model.nemo").exists());
    #[cfg(unix)]
    assert_eq!(
        fs::read_link(folder.join(WEIGHTS)).unwrap(),
        Path::new("../../blobs").join(mock_hub::hash(WEIGHTS, &hub.state().files[WEIGHTS]))
    );

    let reports = reports.into_inner();
    assert!(reports.is_sorted_by_key(|report| report.received));
    assert!(reports.last().is_some_and(|last| last.received == last.total && last.total > 600_000));

    hub.state().requests.clear();
    assert_eq!(store.resolve("nvidia/parakeet-tdt-0.6b-v3", &|_| panic!("no download")).unwrap(), folder);
    assert!(hub.state().requests.is_empty());
}

#[test]
fn uses_a_snapshot_from_python_that_records_no_absent_files() {
    let (hub, home, store) = setup();
    let snapshot = home.path().join(REPO).join("snapshots/123");
    copy_model(&hub, &snapshot);
    write(&home.path().join(REPO).join("refs/main"), b"123");
    assert_eq!(resolve(&store).unwrap(), snapshot);
    assert!(hub.state().requests.is_empty());

    write(&home.path().join(REPO).join("refs/main"), b"456");
    assert_eq!(resolve(&Store { offline: true, ..store }).unwrap(), snapshot);
}

#[test]
fn resumes_an_interrupted_download() {
    for ignores_ranges in [false, true] {
        let (hub, _home, store) = setup();
        hub.state().cut_at = Some(250_000);
        assert!(matches!(resolve(&store), Err(Error::Network { .. })));
        assert_eq!(store.list()[0].state, State::Partial);

        hub.state().cut_at = None;
        hub.state().ignores_ranges = ignores_ranges;
        hub.state().requests.clear();
        assert!(has_right_weights(&hub, &resolve(&store).unwrap()));
        assert_eq!(hub.weight_requests(), [250_000]);
    }
}

#[test]
fn discards_damaged_bytes() {
    let (hub, home, store) = setup();
    hub.state().corrupts_weights = true;
    assert!(matches!(resolve(&store), Err(Error::Damaged { .. })));

    hub.state().corrupts_weights = false;
    let hash = mock_hub::hash(WEIGHTS, &hub.state().files[WEIGHTS]);
    write(&home.path().join(REPO).join(format!("blobs/{hash}.incomplete")), b"left by a crash");
    assert!(has_right_weights(&hub, &resolve(&store).unwrap()));
    assert_eq!(hub.weight_requests(), [0, 15, 0]);
}

#[test]
fn simultaneous_users_download_once() {
    let (hub, _home, store) = setup();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert!(has_right_weights(&hub, &resolve(&store).unwrap())));
        }
    });
    assert_eq!(hub.weight_requests(), [0]);
}

#[test]
fn sends_the_token_to_the_hub_only() {
    let (hub, _home, store) = setup();
    resolve(&Store { token: Some("example".into()), ..store }).unwrap();
    assert_eq!(hub.weight_requests().len(), 1);
    for request in &hub.state().requests {
        assert_eq!(request.authorization.as_deref(), (!request.to_storage).then_some("Bearer example"));
    }
}

#[test]
fn refuses_an_unsupported_model_having_read_only_its_config() {
    let (hub, _home, store) = setup();
    hub.state().files.insert("config.json".into(), br#"{"model_type": "llama"}"#.into());
    let error = store.resolve("acme/chat", &|_| {}).unwrap_err();
    assert!(error.to_string().contains("acme/chat is a 'llama' model"), "{error}");
    assert!(hub.state().requests.iter().all(|request| request.path.ends_with("/config.json")));
    assert!(store.list().iter().all(|entry| entry.alias.is_some()));
}

#[test]
fn fetches_the_shards_that_an_index_names() {
    let index = |shard: &str| format!(r#"{{"weight_map": {{"a": "1.safetensors", "b": "{shard}"}}}}"#);
    for (shard, is_valid) in [("2.safetensors", true), ("../2.safetensors", false)] {
        let (hub, _home, store) = setup();
        hub.state().files.remove(WEIGHTS);
        hub.state().files.extend([
            ("model.safetensors.index.json".into(), index(shard).into_bytes()),
            ("1.safetensors".into(), vec![1; 10]),
            ("2.safetensors".into(), vec![2; 10]),
        ]);
        match resolve(&store) {
            Ok(folder) => assert!(is_valid && fs::read(folder.join(shard)).unwrap() == [2; 10]),
            Err(error) => assert!(!is_valid && error.to_string().contains(shard), "{error}"),
        }
    }
}

#[test]
fn explains_models_that_cannot_be_had() {
    let (hub, home, store) = setup();
    let message = |store: &Store, model: &str| store.resolve(model, &|_| {}).unwrap_err().to_string();
    for name in ["parakete", "", "../nowhere", "a/b/c", "a--b/c", "a/b?c"] {
        assert!(message(&store, name).contains("give an alias (parakeet, "), "{name}");
    }
    assert!(message(&store, home.path().to_str().unwrap()).contains("has no config.json"));
    assert!(message(&Store { offline: true, ..store.clone() }, "parakeet").contains("HF_HUB_OFFLINE"));
    assert!(hub.state().requests.is_empty());

    assert!(message(&store, "someone/private").contains("HF_TOKEN"));
    hub.state().files.remove(WEIGHTS);
    assert!(message(&store, "acme/nemo-only").contains("has no model.safetensors"));
}

#[test]
fn only_a_finished_pull_moves_to_a_new_revision() {
    let (hub, _home, store) = setup();
    let old = resolve(&store).unwrap();
    let packed = pack(&store, &old);
    hub.state().commit = "b".repeat(40);
    hub.state().files.insert(WEIGHTS.into(), vec![7; 1000]);

    hub.state().corrupts_weights = true;
    assert!(store.pull("parakeet", &|_| {}).is_err());
    assert_eq!(resolve(&store).unwrap(), old);

    hub.state().corrupts_weights = false;
    let new = store.pull("parakeet", &|_| {}).unwrap();
    assert!(has_right_weights(&hub, &new) && !packed.exists());
    assert_eq!(resolve(&store).unwrap(), new);
}

#[test]
fn lists_and_removes_downloads_with_their_packed_weights() {
    let (_hub, _home, store) = setup();
    let folder = store.resolve("acme/tuned", &|_| {}).unwrap();
    let packed = pack(&store, &folder);

    let entries = store.list();
    let (tuned, aliases) = entries.split_last().unwrap();
    assert!(aliases.iter().all(|entry| entry.state == State::Absent));
    assert_eq!((tuned.id.as_str(), tuned.state, tuned.packed_bytes), ("acme/tuned", State::Ready, 100));
    assert!((600_000..601_000).contains(&tuned.downloaded_bytes));

    store.remove("acme/tuned").unwrap();
    assert!(!folder.exists() && !packed.exists());
    assert!(matches!(store.remove("acme/tuned"), Err(Error::NotCached { .. })));
}

#[test]
fn never_removes_a_folder_of_the_user() {
    let (hub, home, store) = setup();
    let folder = home.path().join("mine");
    copy_model(&hub, &folder);
    assert_eq!(store.resolve(folder.to_str().unwrap(), &|_| {}).unwrap(), folder);
    let packed = pack(&store, &folder);

    store.remove(folder.to_str().unwrap()).unwrap();
    assert!(has_right_weights(&hub, &folder) && !packed.exists());
}

#[test]
fn a_vocabulary_of_characters_is_fetched_with_or_without_a_tokenizer() {
    for has_tokenizer in [true, false] {
        let (hub, _home, store) = setup();
        hub.state().files.insert("vocab.json".into(), br#"{"|": 0}"#.into());
        hub.state().files.retain(|name, _| has_tokenizer || name != "tokenizer.json");
        assert!(store.resolve("acme/letters", &|_| {}).unwrap().join("vocab.json").is_file());
    }
}
