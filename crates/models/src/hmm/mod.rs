//! The classic recogniser: hidden Markov models of phones, a lexicon and an n-gram model.

mod acoustic;
mod config;
mod forcing;
mod frontend;
mod gmm;
mod network;
mod recognizing;
mod rescoring;
mod stored;

use std::sync::{Arc, Mutex};

use otolith_hmm::{Dictionary, Settings, Topology};
use otolith_nn::Loader;
use otolith_text::lm::{LanguageModel, Ngram};

pub use self::acoustic::AcousticModel;
pub use self::config::{Config, Shape, Weighting};
pub use self::forcing::{ForcedWord, TimedPhone};
pub use self::frontend::Frontend;
pub use self::gmm::Gmm;
pub use self::network::Network;
use self::recognizing::Prepared;
pub use self::stored::{MODEL_TYPE, Stored, is_hmm};
use crate::Error;

/// What `--beam` is unless it is given.
pub const DEFAULT_BEAM: usize = 10;
/// The phones that may be under way, for each unit of `--beam`.
const PHONES: usize = 200;
/// The width of the beam at a `--beam` of 1, and what each doubling adds.
const WIDTH: [f32; 2] = [8.5, 1.0];

/// A GMM-HMM, DNN-HMM or TDNN-HMM.
pub struct Hmm {
    config: Config,
    dictionary: Arc<Dictionary>,
    topology: Topology,
    acoustic: AcousticModel,
    lm: Arc<dyn LanguageModel>,
    /// For the latest task's language model.
    prepared: Mutex<Option<Arc<Prepared>>>,
}

impl Hmm {
    /// Loads the output of training.
    pub fn load(loader: Loader) -> Result<Self, Error> {
        let stored = Stored::read(loader.folder)?;
        let acoustic = AcousticModel::new(&stored, loader.form)?;
        let lm = Ngram::load(&loader.folder.join(stored::LM), loader.cache)?;
        let Stored { config, dictionary, topology, .. } = stored;
        Ok(Self { config, dictionary, topology, acoustic, lm: Arc::new(lm), prepared: Mutex::default() })
    }
}

impl Config {
    /// Those of a search with this `--beam`.
    pub fn settings(&self, beam: usize, Weighting { lm_weight, word_bonus }: Weighting) -> Settings {
        // The beam must hold a hypothesis that has just paid for a rare word.
        let width =
            (WIDTH[0] + WIDTH[1] * (beam as f32).log2()) * lm_weight.max(1.0).sqrt() - word_bonus.min(0.0);
        Settings {
            acoustic_scale: self.acoustic_scale(),
            lm_weight,
            word_bonus,
            beam: width,
            phones: PHONES * beam,
        }
    }
}
