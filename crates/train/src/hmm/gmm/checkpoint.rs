//! All that a run of Gaussians needs in order to go on.

use std::collections::HashMap;

use otolith_hmm::Topology;
use otolith_models::hmm::Gmm;
use otolith_nn::Parameters;
use serde::{Deserialize, Serialize};

use super::passes::Model;
use super::schedule::{Pass, Stage};
use crate::folder::Folder;
use crate::hmm::material::Material;
use crate::{Epoch, Error, Outcome};

const LATEST: &str = "checkpoints/latest.safetensors";
/// The notes in its header, as JSON. Their names are the format's version.
const PROGRESS: &str = "progress-1";
const TOPOLOGY: &str = "topology-1";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// The last that was made.
    pub pass: Pass,
    pub history: Vec<Epoch>,
    /// The stage of each of those passes.
    pub stages: Vec<Stage>,
    /// In seconds, over all its processes.
    pub elapsed: f64,
    /// Set when the model is final.
    pub outcome: Option<Outcome>,
}

pub(super) fn write(folder: &Folder, progress: &Progress, model: &Model) -> Result<(), Error> {
    let notes =
        [(PROGRESS, serde_json::to_string(progress)), (TOPOLOGY, serde_json::to_string(&model.topology))];
    let notes = notes.map(|(name, text)| (name.into(), text.expect("plain data")));
    let mut parameters = Parameters::default();
    model.gmm.store(&mut parameters);
    folder.write(LATEST, &parameters.to_bytes(Some(HashMap::from(notes))))
}

pub(super) fn read(folder: &Folder, material: &Material) -> Result<Option<(Progress, Model)>, Error> {
    let path = folder.path(LATEST);
    let read = || {
        let (parameters, notes) = Parameters::read(&path).ok()?;
        let topology: Topology = serde_json::from_str(notes.get(TOPOLOGY)?).ok()?;
        topology.check(material.dictionary.phones()).ok()?;
        let gmm = Gmm::load(&parameters, material.frontend.width(), topology.states()).ok()?;
        Some((serde_json::from_str(notes.get(PROGRESS)?).ok()?, Model { topology, gmm }))
    };
    path.exists().then(|| read().ok_or_else(|| folder.refusal(&path, "it is damaged"))).transpose()
}
