//! Tests of the array front ends.

mod layers;
