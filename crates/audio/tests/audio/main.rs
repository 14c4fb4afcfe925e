//! Reads encoded and constructed files through the public interface, and compares with their source.

mod channels;
mod damage;
mod formats;
mod headers;
mod resampling;
mod seeking;
mod support;
mod writing;
