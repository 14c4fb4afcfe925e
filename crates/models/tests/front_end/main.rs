//! The trained array front end against ESPnet's, finite differences, and what it promises of any input.

mod espnet;
mod gradients;
mod inputs;
mod support;
