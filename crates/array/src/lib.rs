//! Dereverberation, spatial clustering and beamforming for microphone arrays.
//!
//! [`Wpe`] and [`Mvdr`] are made of layers that carry gradients, and take their weights and masks from
//! the caller. [`Blind`] finds those by clustering; a trained front end gets them from a network. Either is a
//! [`FrontEnd`], which an [`Enhancer`] runs over a recording of any length.
//!
//! ```
//! use std::sync::Arc;
//! use otolith_array::{Blind, Enhancer, Method};
//!
//! let (left, right) = (vec![0.0; 8_000], vec![0.0; 8_000]);
//! let mut enhancer = Enhancer::new(Arc::new(Blind::new(16_000, 2, Method::Auto)));
//! let mut stretches = enhancer.push(&[&left, &right]);
//! stretches.extend(enhancer.finish());
//! assert_eq!(stretches[0].streams[1].samples.len(), 8_000);
//! ```

mod bands;
mod blind;
mod convolutional;
mod enhancer;
mod front_end;
mod mvdr;
mod signature;
mod tracker;
mod transform;
mod wpe;

pub use blind::{Blind, Method};
pub use convolutional::refine;
pub use enhancer::{Enhanced, Enhancer};
pub use front_end::{FrontEnd, MICROPHONES, Mask, Stream};
pub use mvdr::Mvdr;
pub use transform::{analyze, synthesize};
pub use wpe::Wpe;
