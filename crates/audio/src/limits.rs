//! Bounds that keep a wrong header from asking for unbounded memory.

use std::ops::RangeInclusive;

use crate::error::Fault;

/// The sample rates, in hertz, that can be read and resampled to.
pub const SAMPLE_RATES: RangeInclusive<u32> = 1_000..=768_000;

/// The most channels that a recording may have.
pub const MAX_CHANNELS: usize = 256;

/// Beyond this size, a sample could overflow sums and squares further down the chain.
pub(crate) const MAX_AMPLITUDE: f32 = 1e12;

pub(crate) fn check_rate(rate: u64) -> Result<u32, Fault> {
    let (min, max) = SAMPLE_RATES.into_inner();
    check("sample rate", rate, min.into(), max.into()).map(|rate| rate as u32)
}

pub(crate) fn check_channels(channels: u64) -> Result<usize, Fault> {
    check("channel count", channels, 1, MAX_CHANNELS as u64).map(|channels| channels as usize)
}

fn check(quantity: &'static str, value: u64, min: u64, max: u64) -> Result<u64, Fault> {
    if (min..=max).contains(&value) { Ok(value) } else { Err(Fault::OverLimit { quantity, value, min, max }) }
}

/// Replaces NaN, infinite and absurdly large samples with 0.
pub(crate) fn sanitize(sample: f32) -> f32 {
    if sample.abs() <= MAX_AMPLITUDE { sample } else { 0.0 }
}

/// Whether [`sanitize`] loses a value. NaN and infinity hold none.
pub(crate) fn is_too_large(sample: f32) -> bool {
    sample.is_finite() && sample.abs() > MAX_AMPLITUDE
}
