//! Overlapped and far-field speech, made from clean utterances.
//!
//! Drawing is kept apart from rendering. A [`Room`] is costly to draw and cheap to reuse, and a [`Mix`] is
//! a few numbers that a caller may change before it renders. [`write()`] makes a data set of scenes.
//!
//! ```
//! use otolith_data::scene::{Mix, Settings, Simulator};
//!
//! let utterances = otolith_data::load("../../samples".as_ref())?;
//! let first = otolith_data::read_samples(&utterances[0], 16_000)?;
//! let second = otolith_data::read_samples(&utterances[9], 16_000)?;
//!
//! let (settings, mut rng) = (Settings::default(), fastrand::Rng::with_seed(0));
//! let room = Simulator::new(&settings, 16_000, false)?.draw_room(2, 4 * 16_000, &mut rng)?;
//! let mut mix = Mix::draw(&settings, &[first.len(), second.len()], 16_000, &mut rng);
//! mix.talkers[1].ratio_db = 0.0;
//! let scene = mix.render_in(&room, &[1, 0], &[first, second], &mut rng);
//! assert_eq!((scene.mixture.len(), scene.images.len()), (2, 2));
//! # Ok::<(), otolith_data::Error>(())
//! ```

mod layout;
mod measured;
mod mix;
mod room;
mod settings;
pub(crate) mod sources;
mod speakers;
mod stage;
mod write;

pub use mix::{Mix, Scene, Talker};
pub use room::{Room, Simulator};
pub(crate) use settings::within;
pub use settings::{ArrayShape, BadSetting, NoiseSettings, RoomSettings, Settings};
pub use speakers::Speakers;
pub use write::{Options, write};

/// A number from a range of the settings.
fn uniform([low, high]: [f64; 2], rng: &mut fastrand::Rng) -> f64 {
    low + (high - low) * rng.f64()
}
