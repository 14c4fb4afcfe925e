//! The cache of packed weights saves work, and never changes the model.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use otolith_models::Task;
use otolith_nn::{Form, Loader, Precision};
use safetensors::Dtype;
use tempfile::tempdir;

use crate::support::{
    F32, MODELS, WEIGHTS, clip, copy, edit_json, edit_weights, encode, fixture, load, load_cached, loader,
};

/// Loads through the cache, checks the model against one loaded without, and tells if it was packed.
#[track_caller]
fn packs(folder: &Path, form: &Form, cache: &Path) -> bool {
    let (model, packed) = load_cached(folder, form, Some(cache));
    assert!(encode(&model) == encode(&load(folder, form)), "the cache changed the model");
    packed
}

fn packed_file(cache: &Path) -> PathBuf {
    let mut files = fs::read_dir(cache).unwrap().map(|entry| entry.unwrap().path());
    files.find(|path| path.extension().is_some_and(|extension| extension == "packed")).unwrap()
}

#[test]
fn later_loads_are_served_from_the_cache() {
    for name in MODELS {
        let cache = tempdir().unwrap();
        for first in [true, false] {
            for precision in Precision::ALL {
                assert_eq!(packs(&fixture(name), &Form::Fused(precision), cache.path()), first);
            }
        }
    }
}

#[test]
fn a_damaged_cache_is_replaced() {
    let (folder, cache) = (fixture("tdt"), tempdir().unwrap());
    assert!(packs(&folder, &F32, cache.path()));
    let path = packed_file(cache.path());
    let whole = fs::read(&path).unwrap();
    let size = whole.len();
    for damaged in [
        &[][..],
        &whole[..5],
        &whole[..size / 2],
        &whole[..size - 1],
        &whole[64..],
        &[0xA5; 4096],
        &vec![0; size],
    ] {
        fs::write(&path, damaged).unwrap();
        assert!(packs(&folder, &F32, cache.path()));
        assert!(!packs(&folder, &F32, cache.path()));
    }
}

#[test]
fn a_stale_cache_is_replaced() {
    let (folder, cache) = (copy("ctc"), tempdir().unwrap());
    let (folder, cache) = (folder.path(), cache.path());
    for (bias, age) in [(1.0, SystemTime::UNIX_EPOCH), (2.0, SystemTime::now())] {
        // The size stays the same, so only the time tells.
        edit_weights(folder, Dtype::F32, |tensors| tensors.get_mut("ctc_head.bias").unwrap().1.fill(bias));
        File::options().write(true).open(folder.join(WEIGHTS)).unwrap().set_modified(age).unwrap();
        assert!(packs(folder, &F32, cache));
    }
    edit_json(&folder.join("config.json"), |json| json["encoder_config"]["scale_input"] = false.into());
    assert!(packs(folder, &F32, cache));
    assert!(!packs(folder, &F32, cache));
}

#[test]
fn an_unwritable_cache_only_costs_time() {
    // Permissions would not stop root, so put a folder in the file's way and a file in the folder's.
    let (folder, cache) = (fixture("ctc"), tempdir().unwrap());
    assert!(packs(&folder, &F32, cache.path()));
    let path = packed_file(cache.path());
    fs::remove_file(&path).unwrap();
    fs::create_dir(&path).unwrap();
    fs::write(cache.path().join("file"), "").unwrap();
    for cache in [cache.path(), &cache.path().join("file/below")] {
        assert!(packs(&folder, &F32, cache) && packs(&folder, &F32, cache));
    }
    assert!(!path.with_extension("partial").exists());
}

#[test]
fn the_other_families_say_the_same_from_the_cache() {
    for name in ["whisper", "wav2vec2", "xls-r"] {
        for precision in Precision::ALL {
            let (folder, form, cache) = (fixture(name), Form::Fused(precision), tempdir().unwrap());
            let packings = Cell::new(0);
            let on_packing = &|| packings.set(packings.get() + 1);
            let [plain, packed, cached] = [None, Some(cache.path()), Some(cache.path())].map(|cache| {
                let loader = loader(&folder, &form);
                let loader = if cache.is_some() { Loader { cache, on_packing, ..loader } } else { loader };
                otolith_models::load(loader).unwrap().recognize(&[&clip()], &Task::default()).remove(0).words
            });
            assert!(!plain.is_empty() && plain == packed && plain == cached, "{name} {form:?}");
            assert_eq!(packings.get(), 1);
        }
    }
}
