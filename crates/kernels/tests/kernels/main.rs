//! Every kernel, on every instruction set that this machine has, against plain f64 arithmetic.

mod attention;
mod complex;
mod convolution;
mod cues;
mod decoding;
mod depthwise;
mod dilated;
mod linear;
mod reference;
mod rows;
mod support;
