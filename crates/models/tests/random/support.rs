//! The fixtures, and ways to load, change and compare them.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use burn::prelude::Device;
use burn::tensor::{bf16, f16};
use otolith_models::Parakeet;
use otolith_nn::{Form, Loader, Precision};
use otolith_text::vocabulary::Token;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tempfile::TempDir;

pub const MODELS: [&str; 2] = ["ctc", "tdt"];
pub const WEIGHTS: &str = "model.safetensors";
pub const F32: Form = Form::Fused(Precision::F32);

pub fn forms() -> impl Iterator<Item = Form> {
    Precision::ALL.map(Form::Fused).into_iter().chain([Form::Composed(Device::flex())])
}

/// The forms that should match transformers to within rounding.
pub fn exact_forms() -> [Form; 2] {
    [F32, Form::Composed(Device::flex())]
}

pub fn loader<'a>(folder: &'a Path, form: &'a Form) -> Loader<'a> {
    Loader { folder, form, cache: None, on_packing: &|| {} }
}

/// As the oracle stores them.
pub fn ids(tokens: &[Token]) -> Vec<f32> {
    tokens.iter().map(|token| token.id as f32).collect()
}

pub fn fixture(model: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(model)
}

/// A copy that a test may damage.
pub fn copy(model: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(fixture(model)).unwrap().map(Result::unwrap) {
        fs::write(folder.path().join(file.file_name()), fs::read(file.path()).unwrap()).unwrap();
    }
    folder
}

/// The clip that the oracle heard.
pub fn clip() -> Vec<f32> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../samples/cards-2.wav");
    otolith_audio::read_mono(&path, 16_000).unwrap()
}

/// The model, and whether its weights had to be packed.
pub fn load_cached(folder: &Path, form: &Form, cache: Option<&Path>) -> (Parakeet, bool) {
    let packed = Cell::new(false);
    let model = Parakeet::load(Loader { folder, form, cache, on_packing: &|| packed.set(true) }).unwrap();
    (model, packed.get())
}

pub fn load(folder: &Path, form: &Form) -> Parakeet {
    load_cached(folder, form, None).0
}

pub fn encode(model: &Parakeet) -> Vec<f32> {
    model.encode(&[&clip()]).values().to_vec()
}

/// The shape and values of each tensor.
pub type Tensors = BTreeMap<String, (Vec<usize>, Vec<f32>)>;

pub fn read_tensors(path: &Path) -> Tensors {
    let bytes = fs::read(path).unwrap();
    let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors().into_iter();
    let floats = tensors.filter(|(_, view)| view.dtype() == Dtype::F32).map(|(name, view)| {
        let values = view.data().as_chunks().0.iter().copied().map(f32::from_le_bytes);
        (name, (view.shape().to_vec(), values.collect()))
    });
    floats.collect()
}

pub fn write_tensors(path: &Path, tensors: &Tensors, dtype: Dtype) {
    let to_bytes = |value: &f32| match dtype {
        Dtype::BF16 => bf16::from_f32(*value).to_le_bytes().to_vec(),
        Dtype::F16 => f16::from_f32(*value).to_le_bytes().to_vec(),
        _ => value.to_le_bytes().to_vec(),
    };
    let data: Vec<Vec<u8>> =
        tensors.values().map(|(_, values)| values.iter().flat_map(to_bytes).collect()).collect();
    let views = tensors
        .iter()
        .zip(&data)
        .map(|((name, (shape, _)), data)| (name, TensorView::new(dtype, shape.clone(), data).unwrap()));
    fs::write(path, safetensors::serialize(views, None).unwrap()).unwrap();
}

pub fn edit_weights(folder: &Path, dtype: Dtype, edit: impl FnOnce(&mut Tensors)) {
    let mut tensors = read_tensors(&folder.join(WEIGHTS));
    edit(&mut tensors);
    write_tensors(&folder.join(WEIGHTS), &tensors, dtype);
}

pub fn edit_json(path: &Path, edit: impl FnOnce(&mut serde_json::Value)) {
    let mut json = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    edit(&mut json);
    fs::write(path, json.to_string()).unwrap();
}

/// What transformers computed, by the name that `make.py` gives it.
pub fn oracle(model: &str, name: &str) -> Vec<f32> {
    read_tensors(&fixture(model).join("oracle.safetensors")).remove(name).unwrap().1
}

/// Bounds the norm of the error, as a share of the norm of what was expected.
#[track_caller]
pub fn assert_close(got: &[f32], expected: &[f32], tolerance: f32, case: impl std::fmt::Debug) {
    assert_eq!(got.len(), expected.len(), "{case:?}");
    let error: f32 = got.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    let share = (error / expected.iter().map(|x| x * x).sum::<f32>()).sqrt();
    assert!(share < tolerance, "{case:?}: the error is {share}");
}

#[track_caller]
pub fn assert_refused(folder: &Path, words: &[&str]) {
    let cache = folder.join("cache");
    for form in &forms().collect::<Vec<_>>() {
        let result = otolith_models::load(Loader { cache: Some(&cache), ..loader(folder, form) });
        let message = result.err().unwrap_or_else(|| panic!("loaded despite {words:?}")).to_string();
        assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
    }
}
