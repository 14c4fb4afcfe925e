//! Reads ESPnet2's recognisers, without Python.
//!
//! A model either gives ESPnet's results or is refused: every setting and every tensor must be
//! accounted for.

mod archive;
pub(crate) mod checkpoint;
mod decoder;
mod encoder;
mod frontend;
mod layout;
mod settings;
mod statistics;
mod table;
mod tokens;

use std::path::Path;

use self::archive::Unpacked;
use self::layout::Layout;
use self::settings::Settings;
use crate::Error;
use crate::hybrid::Stored;

/// Whether a path looks like an ESPnet model: a packed zip, a `.pth` beside its `config.yaml`, or a
/// folder that holds those two.
pub fn is_espnet(path: &Path) -> bool {
    archive::is_zip(path) || layout::is_model(path)
}

/// Reads a model.
pub(crate) fn import(path: &Path) -> Result<Stored, Error> {
    if !archive::is_zip(path) {
        return read(&Layout::find(path)?);
    }
    let unpacked = Unpacked::new(path)?;
    let stored = Layout::find_confined(&unpacked.root()).and_then(|layout| read(&layout));
    let mut stored = stored.map_err(|error| unpacked.relocate_error(error))?;
    unpacked.relocate(&mut stored.parameters.origin);
    Ok(stored)
}

fn read(layout: &Layout) -> Result<Stored, Error> {
    let Settings { config, tokens, statistics } = layout::parse(&layout.config, Settings::parse)?;
    let tokenizer = tokens.read(layout)?;
    let mut parameters = checkpoint::read(&layout.weights, None)?;
    if let Some(statistics) = statistics {
        statistics.settle(&mut parameters, layout)?;
    }
    checkpoint::fit(&mut parameters, &config, tokenizer.len())?;
    Ok(Stored { config, tokenizer, parameters })
}

/// A model that may be sound, but cannot be used as it is. The problem ends in its remedy.
fn unusable(path: &Path, problem: impl Into<String>) -> Error {
    Error::Config { path: path.into(), problem: problem.into() }
}

fn damaged(path: &Path, problem: impl ToString) -> Error {
    otolith_nn::Error::Invalid { path: path.into(), problem: problem.to_string() }.into()
}

fn unreadable(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::Io { path: path.into(), cause }
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// The first few names, and how many others there are.
fn some_of(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 5;
    let shown = names.iter().take(SHOWN).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if names.len() > SHOWN { format!("{shown} and {} more", names.len() - SHOWN) } else { shown }
}
