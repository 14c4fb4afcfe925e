//! Which features to compute, as a recipe or a model's configuration states it.

use std::fmt::Display;
use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};

use super::Extractor;
use super::mel::{Filter, Scale};
use crate::SAMPLE_RATES;

const MAX_FFT: usize = 1 << 16;
const MAX_BINS: usize = 1024;

/// A family of features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// ESPnet's default front end. Frame `t` is centred on sample `t * hop`.
    #[default]
    LogMel,
    /// Kaldi's `compute-fbank-feats` without dither. Frame `t` starts at sample `t * hop`.
    Fbank,
    /// Kaldi's `compute-mfcc-feats` without dither. The first coefficient is the log energy.
    Mfcc,
}

/// How samples become frames of features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Features {
    /// The family.
    pub kind: Kind,
    /// Samples a second.
    pub rate: u32,
    /// The length of a frame, which is rounded down to whole samples.
    pub window_ms: f64,
    /// The distance between frames, which is rounded down to whole samples.
    pub hop_ms: f64,
    /// The length of the transform. `None` is the least power of two that holds the window.
    pub fft: Option<usize>,
    /// The number of mel filters.
    pub bins: usize,
    /// The number of coefficients that [`Kind::Mfcc`] keeps.
    pub cepstra: usize,
    /// Where the first filter starts. `None` is 0 for [`Kind::LogMel`] and 20 for Kaldi's kinds.
    pub low_hz: Option<f64>,
    /// Where the last filter ends. `None` is half the rate.
    pub high_hz: Option<f64>,
    /// How many orders of time derivative follow the features in each frame, from 0 to 2.
    pub deltas: usize,
}

impl Default for Features {
    fn default() -> Self {
        Self {
            kind: Kind::LogMel,
            rate: 16_000,
            window_ms: 25.0,
            hop_ms: 10.0,
            fft: None,
            bins: 80,
            cepstra: 13,
            low_hz: None,
            high_hz: None,
            deltas: 0,
        }
    }
}

impl Features {
    /// Checks the settings. The other methods take for granted that they have passed.
    ///
    /// # Errors
    ///
    /// A message that names the key, its value and the values that would do.
    pub fn check(&self) -> Result<(), String> {
        within("rate", self.rate, SAMPLE_RATES)?;
        for (key, milliseconds, least) in [("window_ms", self.window_ms, 4), ("hop_ms", self.hop_ms, 1)] {
            if !(least..=MAX_FFT).contains(&self.samples_in(milliseconds)) {
                return Err(format!(
                    "{key} is {milliseconds}; choose a time of {least} to {MAX_FFT} samples at {} Hz",
                    self.rate
                ));
            }
        }
        within("fft", self.fft_length(), self.window()..=MAX_FFT)?;
        within("bins", self.bins, 1..=MAX_BINS)?;
        if self.kind == Kind::Mfcc {
            within("cepstra", self.cepstra, 1..=self.bins)?;
        }
        within("deltas", self.deltas, 0..=2)?;
        let band = self.band();
        within("high_hz", band.end, 1.0..=f64::from(self.rate) / 2.0)?;
        within("low_hz", band.start, 0.0..=band.end - 1.0)?;
        if self.filters().iter().any(Filter::is_blank) {
            return Err(format!(
                "bins is {}, so some filters fall between the frequencies of an fft of {} at {} Hz; \
                 choose fewer bins or a larger fft",
                self.bins,
                self.fft_length(),
                self.rate
            ));
        }
        Ok(())
    }

    /// [`Self::check`], for features that a [`Vocoder`](super::Vocoder) is to turn into sound.
    pub fn check_inverse(&self) -> Result<(), String> {
        self.check()?;
        if !self.is_differentiable() {
            Err("kind must be log-mel, with no deltas, to be turned into sound".into())
        } else if self.fft_length() % 2 == 1 {
            Err(format!("fft is {}; choose an even number", self.fft_length()))
        } else if 2 * self.hop() > self.window() {
            Err(format!("hop_ms is {}; choose at most half of window_ms", self.hop_ms))
        } else {
            Ok(())
        }
    }

    /// The number of values in a frame, deltas included.
    pub fn width(&self) -> usize {
        (1 + self.deltas) * self.static_width()
    }

    /// The number of frames in a clip. Kaldi's kinds have none in a clip shorter than the window.
    pub fn frames(&self, samples: usize) -> usize {
        let reach = if self.kind == Kind::LogMel { 0 } else { self.window() };
        samples.checked_sub(reach).map_or(0, |rest| 1 + rest / self.hop())
    }

    /// The time from one frame to the next.
    pub fn hop_seconds(&self) -> f64 {
        self.hop() as f64 / f64::from(self.rate)
    }

    /// Whether they have a [backward pass](Extractor::backward): log-mel features without deltas do.
    pub fn is_differentiable(&self) -> bool {
        self.kind == Kind::LogMel && self.deltas == 0
    }

    /// Plans the transform and the filters, to be used for any number of clips.
    pub fn extractor(&self) -> Extractor {
        Extractor::new(self.clone())
    }

    pub(super) fn static_width(&self) -> usize {
        if self.kind == Kind::Mfcc { self.cepstra } else { self.bins }
    }

    pub(super) fn window(&self) -> usize {
        self.samples_in(self.window_ms)
    }

    pub(super) fn hop(&self) -> usize {
        self.samples_in(self.hop_ms)
    }

    pub(super) fn fft_length(&self) -> usize {
        self.fft.unwrap_or_else(|| self.window().next_power_of_two())
    }

    pub(super) fn filters(&self) -> Vec<Filter> {
        let scale = if self.kind == Kind::LogMel { Scale::Slaney } else { Scale::Htk };
        scale.filters(self.rate, self.fft_length(), self.bins, self.band())
    }

    fn band(&self) -> Range<f64> {
        let low = self.low_hz.unwrap_or(if self.kind == Kind::LogMel { 0.0 } else { 20.0 });
        low..self.high_hz.unwrap_or(f64::from(self.rate) / 2.0)
    }

    fn samples_in(&self, milliseconds: f64) -> usize {
        // A time that was worked out from a number of samples must give that number back.
        (milliseconds * f64::from(self.rate) / 1000.0 + 1e-6) as usize
    }
}

pub(crate) fn within<T: PartialOrd + Display>(
    key: &str,
    value: T,
    limits: RangeInclusive<T>,
) -> Result<(), String> {
    if limits.contains(&value) {
        return Ok(());
    }
    Err(format!("{key} is {value}; choose a value from {} to {}", limits.start(), limits.end()))
}
