//! Log-mel spectrograms, and Kaldi's filterbank and MFCC features.
//!
//! [`Features`] describes the features of a model that is trained here or by ESPnet. [`LogMel`] has
//! the further choices that other pretrained models need.
//!
//! ```
//! use otolith_audio::features::{Features, Kind};
//!
//! let features = Features { kind: Kind::Mfcc, bins: 23, deltas: 2, ..Features::default() };
//! features.check()?;
//! let one_second = features.extractor().compute(&[0.0; 16_000]);
//! assert_eq!(one_second.len(), 98 * 39);
//! # Ok::<(), String>(())
//! ```

mod bank;
mod extractor;
mod figure;
mod griffin_lim;
mod kaldi;
mod log_mel;
mod logarithm;
mod mel;
mod moments;
mod picture;
mod settings;
pub(crate) mod vector;
mod vocoder;

pub use extractor::Extractor;
pub use figure::{Panel, Spectrogram, Strip, figure};
pub use log_mel::{LogMel, MelConfig};
pub(crate) use log_mel::{centred_hann, pad};
pub use moments::{Moments, normalize, normalize_backward};
pub use picture::picture;
pub(crate) use settings::within;
pub use settings::{Features, Kind};
pub use vocoder::Vocoder;
