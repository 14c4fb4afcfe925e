//! Audio decoding, resampling, features and augmentation.
//!
//! [`AudioStream`] reads a recording of any length in constant memory, and [`read_mono`] reads a
//! short one whole. `docs/audio.md` lists the formats and the limits.

pub mod augment;
mod character;
mod codec;
mod container;
mod data_uri;
mod downmix;
mod error;
pub mod features;
mod input;
mod joined;
mod limits;
mod memory;
mod pace;
mod pitch;
mod resample;
mod sniff;
mod stft;
mod stream;
mod timeline;
mod voice;
mod write;

pub use character::{BandEdge, Bandwidth, is_music};
pub use data_uri::wav_data_uri;
pub use error::Error;
pub use joined::JoinedStream;
pub use limits::{MAX_CHANNELS, SAMPLE_RATES};
pub use pace::Pacer;
pub use pitch::harmonicity;
pub use resample::resample;
pub use sniff::{EXTENSIONS, looks_like_media};
pub use stft::Stft;
pub use stream::{AudioStream, Channels, read_mono};
pub use voice::voice_likelihood;
pub use write::{AudioFormat, AudioSpec, AudioWriter};

/// Samples as `[channel][frame]`, with at least one channel and all of one length.
type Block = Vec<Vec<f32>>;
