//! Speech recognition on your own hardware.
//!
//! The model is downloaded on first use.
//!
//! ```
//! # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))?;
//! let transcriber = otolith::Transcriber::new(otolith::Options::default())?;
//! let transcript = transcriber.transcribe_file("samples/austen-0930.wav")?;
//! assert_eq!(transcript.text, "He might even have been made amiable himself.");
//! let subtitles = transcript.render(otolith::Format::Srt);
//! assert!(subtitles.starts_with("1\n00:00:00,"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Transcriber::run`] takes many recordings at once, which is faster, and reports results as
//! they are ready.

pub mod align;
mod auto;
mod diarize;
pub mod enhance;
mod error;
pub mod format;
mod guidance;
mod hotwords;
pub mod input;
pub mod lm;
mod loading;
mod pipeline;
pub mod speak;
pub mod store;
mod transcriber;
mod transcript;
mod tune;

pub use auto::{AUTO, AUTO_MODELS};
pub use diarize::{DEFAULT_SPEAKER_MODEL, MAX_SPEAKERS};
pub use error::Error;
pub use format::Format;
pub use input::Recording;
pub use loading::Status;
pub use otolith_audio::Bandwidth;
pub use otolith_models::{Alternative, Search, Share};
pub use otolith_nn::Precision;
pub use otolith_text::Word;
pub use transcriber::{ChannelMode, Options, Transcriber, set_threads};
pub use transcript::{Event, NBest, Region, Segment, Sound, Transcript};
pub use tune::{DevelopmentSet, Trial};
