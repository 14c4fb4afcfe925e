//! Data sets, written to temporary folders and handled through the public functions.

mod arrays;
mod audio;
mod check;
mod concat;
mod corpora;
mod export;
mod formats;
mod scenes;
mod sheets;
mod split;
mod support;
