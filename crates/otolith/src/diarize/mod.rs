//! Who spoke when.
//!
//! The words come first, and are never changed. Each window's words are cut into short [phrases],
//! which are [observed](observation) while the audio is at hand. When a recording ends, its phrases are
//! placed in a [space] in which the words count for little, and [clustered](clusters) by their sound. Clusters
//! with one [timbre] are one of the [voices]. The [collector] holds the recording's events until then.

mod clusters;
mod collector;
mod labels;
mod observation;
mod phrases;
mod regions;
mod repeats;
mod space;
mod spectra;
#[cfg(test)]
mod tests;
mod timbre;
mod voices;

use std::num::NonZeroUsize;
use std::path::Path;

use otolith_models::speaker::{self, Resemblyzer, SpeakerEncoder};
use otolith_nn::{Form, Precision};

pub(crate) use self::collector::Collector;
pub(crate) use self::observation::Observation;
use self::spectra::Analyzer;
use crate::Error;
use crate::loading::Models;

/// The speaker model that is used unless another is named.
pub const DEFAULT_SPEAKER_MODEL: &str = "whisper-tiny";
/// The most speakers that can be found on a channel of a recording, or asked for.
pub const MAX_SPEAKERS: usize = 100;

pub(crate) struct Diarizer {
    encoder: Box<dyn SpeakerEncoder>,
    analyzer: Analyzer,
    /// How many there are in each recording, if that is known.
    speakers: Option<usize>,
}

impl Diarizer {
    pub fn load(models: &Models, name: Option<&str>, speakers: Option<NonZeroUsize>) -> Result<Self, Error> {
        let (name, speakers) = (name.unwrap_or(DEFAULT_SPEAKER_MODEL), speakers.map(NonZeroUsize::get));
        if let Some(count) = speakers.filter(|count| *count > MAX_SPEAKERS) {
            return Err(Error::Options(format!("--speakers is {count}, but must be at most {MAX_SPEAKERS}")));
        }
        let encoder: Box<dyn SpeakerEncoder> = match Resemblyzer::find(Path::new(name)) {
            // Its inputs are powers, whose range is too wide for fewer bits.
            Some(file) => Box::new(Resemblyzer::load(&file, &Form::Fused(Precision::F32))?),
            None => models.load(name, speaker::early_layers)?,
        };
        Ok(Self { analyzer: Analyzer::new(encoder.rate()), encoder, speakers })
    }
}
