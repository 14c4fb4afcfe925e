//! Opens a language model of any kind.

mod error;
mod mixture;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use error::Error;
pub use mixture::MixtureFile;
use otolith_models::NeuralLm;
pub use otolith_text::lm::LanguageModel;
use otolith_text::lm::{Mixture, Ngram};

use crate::store;

/// How deep mixtures may lie within mixtures. One that names itself gets there at once.
const DEEPEST_MIXTURE: usize = 8;

/// Opens an ARPA file, a folder from training, or a mixture.
pub fn load(path: &Path) -> Result<Arc<dyn LanguageModel>, Error> {
    Source::find(path, 0)?.load()
}

/// Every file that [`load`] might read, so that a caller can avoid writing over one.
pub fn files(path: &Path) -> Result<Vec<PathBuf>, Error> {
    Ok(Source::find(path, 0)?.files())
}

/// Whether any part of what [`load`] opens is a network.
pub(crate) fn is_neural(path: &Path) -> Result<bool, Error> {
    Ok(Source::find(path, 0)?.is_neural())
}

/// Where a model's parts are. Finding them all first shows a cycle before anything large is read.
enum Source {
    Arpa(PathBuf),
    Neural(PathBuf),
    Mixture { path: PathBuf, models: Box<[Self; 2]>, weight: f32 },
}

impl Source {
    fn find(path: &Path, depth: usize) -> Result<Self, Error> {
        if path.is_dir() {
            return Ok(Self::Neural(path.into()));
        }
        if !MixtureFile::is_named(path) {
            return Ok(Self::Arpa(path.into()));
        }
        if depth == DEEPEST_MIXTURE {
            return Err(Error::Nested { path: path.into() });
        }
        let MixtureFile { models: [first, second], weight } = MixtureFile::read(path)?;
        let models = Box::new([Self::find(&first, depth + 1)?, Self::find(&second, depth + 1)?]);
        Ok(Self::Mixture { path: path.into(), models, weight })
    }

    fn load(&self) -> Result<Arc<dyn LanguageModel>, Error> {
        Ok(match self {
            Self::Arpa(path) => Arc::new(Ngram::load(path, store::packed_dir(path).as_deref())?),
            Self::Neural(folder) => Arc::new(NeuralLm::load(folder)?),
            Self::Mixture { models, weight, .. } => {
                Arc::new(Mixture::new([models[0].load()?, models[1].load()?], *weight))
            }
        })
    }

    fn is_neural(&self) -> bool {
        match self {
            Self::Arpa(_) => false,
            Self::Neural(_) => true,
            Self::Mixture { models, .. } => models.iter().any(Self::is_neural),
        }
    }

    fn files(&self) -> Vec<PathBuf> {
        match self {
            Self::Arpa(path) => vec![path.clone()],
            Self::Neural(folder) => {
                fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
            }
            Self::Mixture { path, models, .. } => {
                models.iter().flat_map(Self::files).chain([path.clone()]).collect()
            }
        }
    }
}
