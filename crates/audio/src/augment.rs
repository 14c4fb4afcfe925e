//! Changes to training data: speed, noise and rooms for samples; tempo and SpecAugment for features.
//!
//! Each draws only from the generator that it is given, so a seed reproduces a batch.

mod convolve;
mod fft;
mod level;
mod noise;
mod shoebox;
mod spec_augment;
mod speed;
mod tempo;

pub use convolve::{Convolver, Source};
pub use level::{add_scaled, energy, gain_below};
pub use noise::{add_noise, add_white_noise, looped, synthetic_noise};
pub use shoebox::{Point, RESPONSE_DELAY, Shoebox};
pub use spec_augment::SpecAugment;
pub use speed::{SPEEDS, change_speed};
pub use tempo::change_tempo;
