//! Audio decoding, resampling and features.
