//! Code-switched speech, made by joining utterances of sampled languages (Seki et al., 2018).
//!
//! [`draw`] chooses what to join without reading any audio, and [`write()`] makes a data set of it.
//!
//! ```
//! use otolith_data::concat::{Settings, Source, draw};
//!
//! let sources = [("de", 2.0), ("en", 3.0), ("en", 4.0)].map(|(language, seconds)| Source { language, seconds });
//! let joined = draw(&sources, &Settings::default(), &mut fastrand::Rng::with_seed(0));
//! assert!(joined.concat().iter().map(|&part| sources[part].seconds).sum::<f64>() >= 9.0);
//! ```

mod sampling;
mod write;

pub use sampling::{Source, draw};
pub use write::{Options, write};

use crate::scene::{BadSetting, within};

/// What is joined, and how much.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// The fewest and the most utterances that become one.
    pub parts: [usize; 2],
    /// How much speech to make. `None` is as much as there is.
    pub hours: Option<f64>,
    /// No joined utterance is longer.
    pub max_seconds: f64,
    /// How often an utterance may be used.
    pub max_uses: usize,
}

impl Default for Settings {
    fn default() -> Self {
        // Every kind of model can be trained on 30 s, which is Whisper's window.
        Self { parts: [1, 3], hours: None, max_seconds: 30.0, max_uses: 5 }
    }
}

impl Settings {
    /// Finds a value that is outside its limits.
    ///
    /// # Errors
    ///
    /// The first such setting.
    pub fn check(&self) -> Result<(), BadSetting> {
        within("parts", self.parts, [1, 100])?;
        self.hours.map_or(Ok(()), |hours| within("hours", [hours; 2], [0.0001, 1e6]))?;
        within("max_seconds", [self.max_seconds; 2], [0.1, 3600.0])?;
        within("max_uses", [self.max_uses; 2], [1, 1000])
    }

    /// Whether so much speech can be one utterance. Resampling may lengthen it by a few samples.
    fn allows(&self, seconds: f64) -> bool {
        seconds + 0.001 <= self.max_seconds
    }

    fn wanted_seconds(&self, sources: &[Source]) -> f64 {
        let usable = sources.iter().map(|source| source.seconds).filter(|&seconds| self.allows(seconds));
        // The same lengths have a slightly different sum in another order.
        self.hours.map_or_else(|| usable.sum::<f64>() * (1.0 - 1e-9), |hours| hours * 3600.0)
    }
}
