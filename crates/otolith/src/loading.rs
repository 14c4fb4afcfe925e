//! Fetches and loads models by name.

use std::sync::Arc;

use otolith_models::{Recognizer, Task, Whisper};
use otolith_nn::{Form, Loader, Precision};

use crate::{Error, store};

/// A slow step of loading a model.
#[derive(Clone, Debug)]
pub enum Status {
    /// A file is being downloaded.
    Download(store::Download),
    /// The weights are being packed, which happens once for each model and precision.
    Packing {
        /// The model's name.
        model: String,
    },
}

#[derive(Clone)]
pub(crate) struct Models {
    pub precision: Precision,
    pub status: Arc<dyn Fn(Status) + Send + Sync>,
}

impl Models {
    pub fn load<M>(
        &self,
        name: &str,
        load: impl FnOnce(Loader) -> Result<M, otolith_models::Error>,
    ) -> Result<M, Error> {
        let folder = store::resolve(name, &|download| (self.status)(Status::Download(download)))?;
        Ok(load(Loader {
            folder: &folder,
            form: &Form::Fused(self.precision),
            cache: store::packed_dir(&folder).as_deref(),
            on_packing: &|| (self.status)(Status::Packing { model: name.into() }),
        })?)
    }

    /// A recogniser that can do the task.
    pub fn recognizer(&self, name: &str, task: &Task) -> Result<Box<dyn Recognizer>, Error> {
        let model = self.load(name, otolith_models::load)?;
        check(name, &*model, task).map(|()| model)
    }

    /// The same, of the Whisper family.
    pub fn whisper(&self, name: &str, task: &Task) -> Result<Whisper, Error> {
        let model = self.load(name, Whisper::load)?;
        check(name, &model, task).map(|()| model)
    }
}

fn check(name: &str, model: &dyn Recognizer, task: &Task) -> Result<(), Error> {
    model.check(task).map_err(|reason| Error::Options(format!("{name} {reason}")))
}
