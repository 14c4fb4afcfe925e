//! Reads the tensors of a `.pth`. Its pickle is parsed as data, and nothing in it is run.

use std::collections::BTreeMap;
use std::path::Path;

use burn::prelude::Device;
use burn::tensor::{bf16, f16};
use otolith_nn::{Form, Parameter, Parameters, Weights};
use pytorch_reader::{DType, PytorchError, PytorchReader, Tensor};

use super::{damaged, some_of, unreadable, unusable};
use crate::Error;
use crate::hybrid::{Config, Frontend, Network};

/// A view can claim far more values than its file holds. No model that can be loaded comes near this.
const MAX_VALUES: usize = 1 << 31;
const MEL_MATRIX: &str = "frontend.logmel.melmat";
/// Starts of names in other releases, and in ours. DeepSpeed puts `module.` before every name.
const RENAMED: [(&str, &str); 3] = [
    ("module.", ""),
    ("encoder.embed.out.weight", "encoder.embed.out.0.weight"),
    ("encoder.embed.out.bias", "encoder.embed.out.0.bias"),
];

/// The floating-point tensors, as f32. They are under `key` if the file holds other things too.
pub(crate) fn read(path: &Path, key: Option<&str>) -> Result<Parameters, Error> {
    let reader =
        key.map_or_else(|| PytorchReader::new(path), |key| PytorchReader::with_top_level_key(path, key));
    let reader = reader.map_err(|error| match error {
        PytorchError::Io(cause) if !path.is_file() => unreadable(path)(cause),
        error => damaged(path, error),
    })?;
    if reader.tensors().values().map(Tensor::num_elements).fold(0, usize::saturating_add) > MAX_VALUES {
        return Err(damaged(path, format!("its tensors claim over {MAX_VALUES} values")));
    }
    let mut tensors = BTreeMap::new();
    for (name, tensor) in reader.tensors().iter().collect::<BTreeMap<_, _>>() {
        let bytes = tensor.read().map_err(|error| damaged(path, error))?;
        let Some(values) = widen(tensor.dtype(), &bytes) else { continue };
        if values.is_empty() || values.len() != tensor.num_elements() {
            return Err(damaged(path, format!("{name} has {} values", values.len())));
        }
        if let Some(value) = values.iter().find(|value| !value.is_finite()) {
            return Err(damaged(path, format!("{name} holds {value}")));
        }
        if tensors.insert(rename(name), Parameter::new(tensor.shape(), values)).is_some() {
            return Err(damaged(path, format!("{name} is there under two names")));
        }
    }
    if tensors.is_empty() {
        return Err(damaged(path, "it holds no weights"));
    }
    Ok(Parameters { tensors, origin: path.into() })
}

/// `None` for integers, which are only counters.
fn widen(dtype: DType, bytes: &[u8]) -> Option<Vec<f32>> {
    fn each<const N: usize>(bytes: &[u8], convert: impl Fn([u8; N]) -> f32) -> Option<Vec<f32>> {
        Some(bytes.as_chunks().0.iter().copied().map(convert).collect())
    }
    match dtype {
        DType::F64 => each(bytes, |value| f64::from_le_bytes(value) as f32),
        DType::F32 => each(bytes, f32::from_le_bytes),
        DType::F16 => each(bytes, |value| f16::from_le_bytes(value).to_f32()),
        DType::BF16 => each(bytes, |value| bf16::from_le_bytes(value).to_f32()),
        _ => None,
    }
}

fn rename(name: &str) -> String {
    RENAMED.iter().fold(name.into(), |name: String, (theirs, ours)| {
        name.strip_prefix(theirs).map(|rest| format!("{ours}{rest}")).unwrap_or(name)
    })
}

/// Checks that the tensors are just those of a model with these settings, and drops those that do nothing.
pub(super) fn fit(parameters: &mut Parameters, config: &Config, tokens: usize) -> Result<(), Error> {
    check_mel_matrix(parameters, config)?;
    parameters.tensors.retain(|name, _| !is_idle(name, config));
    let build = |weights: Weights| {
        Frontend::load(weights.clone(), config)?;
        Network::load(weights, config, tokens).map(drop)
    };
    // This checks the shapes, so that wild settings cannot make the new model below a huge one.
    parameters.build(&Form::Composed(Device::flex()), build)?;
    let (found, wanted) = (&parameters.tensors, Parameters::default().completed(0, build)?.tensors);
    let missing: Vec<_> = wanted.keys().filter(|name| !found.contains_key(*name)).collect();
    if !missing.is_empty() {
        return Err(damaged(&parameters.origin, format!("the weights lack {}", some_of(&missing))));
    }
    let unread: Vec<_> = found.keys().filter(|name| !wanted.contains_key(*name)).collect();
    if !unread.is_empty() {
        let problem = format!(
            "the model in config.yaml has no place for {}; use the config.yaml that these weights were \
             trained with, or run the model in ESPnet",
            some_of(&unread)
        );
        return Err(unusable(&parameters.origin, problem));
    }
    Ok(())
}

/// The filters follow from the settings, so their shape tells of settings that belong to another model.
fn check_mel_matrix(parameters: &Parameters, config: &Config) -> Result<(), Error> {
    let wanted = [config.features.fft.unwrap_or_default() / 2 + 1, config.features.bins];
    match parameters.tensors.get(MEL_MATRIX).map(Parameter::shape) {
        Some(shape) if shape != wanted => {
            let problem = format!("{MEL_MATRIX} has shape {shape:?}, but n_fft and n_mels need {wanted:?}");
            Err(damaged(&parameters.origin, problem))
        }
        _ => Ok(()),
    }
}

fn is_idle(name: &str, config: &Config) -> bool {
    // Early releases saved their tables of sinusoids, and the part that had no weight in the loss.
    let is_computed = name == MEL_MATRIX || name.ends_with(".pe");
    let is_untrained = (name.starts_with("ctc.") && !config.ctc)
        || (name.starts_with("decoder.") && config.decoder.is_none());
    // This bias moves every score of a softmax alike.
    let cancels = name.starts_with("decoder.att_list.0.gvec.") && name.ends_with(".bias");
    is_computed || is_untrained || cancels
}
