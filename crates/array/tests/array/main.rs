//! Tests of the array front ends.

mod blind;
mod layers;
mod room;
