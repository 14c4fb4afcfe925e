//! Speech recognition on your own hardware.

pub mod format;
pub mod input;
pub mod store;
mod transcript;

pub use format::Format;
pub use input::Recording;
pub use transcript::{Event, Segment, Transcript, Word};
