//! A hidden Markov model as files.

use std::path::Path;
use std::sync::Arc;

use otolith_hmm::{Dictionary, Topology};
use otolith_nn::Parameters;
use otolith_text::pronunciation::Lexicon;
use serde::{Deserialize, Serialize};

use super::Config;
use crate::folder::{self, CONFIG};
use crate::{Error, trained};

/// The `model_type` in `config.json`.
pub const MODEL_TYPE: &str = "otolith-hmm";
const STATES: &str = "states.json";
const LEXICON: &str = "lexicon.txt";
pub(super) const LM: &str = "lm.arpa";

/// All that makes up a model, but for its language model.
#[derive(Clone, Debug)]
pub struct Stored {
    /// Its settings, which have been checked.
    pub config: Config,
    /// Its phones and its words.
    pub dictionary: Arc<Dictionary>,
    /// Its tied states.
    pub topology: Topology,
    /// What they sound like, and the front end's statistics.
    pub parameters: Parameters,
}

#[derive(Serialize, Deserialize)]
struct States {
    phones: Vec<String>,
    topology: Topology,
}

impl trained::Settings for Config {
    const MODEL_TYPE: &str = MODEL_TYPE;
    const KIND: &str = "a model that the recipe gmm-hmm trained";

    fn problem(&self) -> Result<(), String> {
        self.check()
    }
}

/// Whether a folder holds such a model.
pub fn is_hmm(path: &Path) -> bool {
    folder::model_type(path).is_ok_and(|kind| kind == MODEL_TYPE)
}

impl Stored {
    /// Reads the output of training.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let config: Config = folder::read(path, CONFIG, trained::parse)?;
        let blame = |name| move |problem| Error::Config { path: path.join(name), problem };
        let States { phones, topology } = folder::read_json(path, STATES)?;
        let parse = |bytes: &[u8]| {
            let text = str::from_utf8(bytes).map_err(|_| "it is not UTF-8; save it in that encoding")?;
            Lexicon::parse(text).map(Arc::new).map_err(|error| error.to_string())
        };
        let lexicon = config.has_lexicon.then(|| folder::read(path, LEXICON, parse)).transpose()?;
        let dictionary = Dictionary::new(phones, lexicon).map_err(blame(if config.has_lexicon {
            LEXICON
        } else {
            STATES
        }))?;
        topology.check(dictionary.phones()).map_err(blame(STATES))?;
        let parameters = Parameters::read(&path.join(trained::WEIGHTS))?.0;
        Ok(Self { config, dictionary: Arc::new(dictionary), topology, parameters })
    }

    /// The names and contents of its files, with the text of an ARPA file. Written in this order, they make a folder
    /// a model only at the end.
    pub fn files(&self, arpa: &[u8]) -> Vec<(&'static str, Vec<u8>)> {
        let states = States { phones: self.dictionary.names().into(), topology: self.topology.clone() };
        let lexicon = self.dictionary.lexicon().map(|lexicon| (LEXICON, lexicon.to_text().into_bytes()));
        let others = [
            (LM, arpa.into()),
            (STATES, serde_json::to_vec(&states).expect("plain data")),
            (trained::WEIGHTS, self.parameters.to_bytes(None)),
            (CONFIG, trained::config_file(&self.config)),
        ];
        lexicon.into_iter().chain(others).collect()
    }
}
