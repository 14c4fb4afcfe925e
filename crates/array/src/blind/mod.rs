//! The front end that needs no training.
//!
//! After a light dereverberation, [seeds] start a [mixture] of directions in the bands where speech is strong.
//! Some of its classes are [talkers]. What it learns of who speaks when then guides every band alike, so no
//! permutation has to be undone. Each talker gets a [beam] of their own, which is [gated](gate) if there are others.

mod beam;
mod gate;
mod mixture;
mod seeds;
mod talkers;

use otolith_nn::Spectra;
use rayon::prelude::*;

use self::gate::Gate;
use self::mixture::{Band, Mixture};
use crate::bands::{BINS, Bands, power};
use crate::{FrontEnd, Mask, Stream, Wpe};

/// A frame is four hops. It must hold a room's early reflections, or one talker would seem to be in many places.
const HOP_SECONDS: f64 = 0.016;
/// Longer blocks give better statistics, and shorter ones follow people who move.
const BLOCK_SECONDS: f64 = 24.0;
/// Fewer frames than this for each microphone say nothing of directions.
const FRAMES_PER_MICROPHONE: usize = 4;
/// The earlier values that predict a point before clustering. That needs no more.
const LIGHT_PREDICTORS: usize = 32;
/// A channel is a copy of another if no more than this share of its power is its own.
const COPY: f64 = 1e-9;

/// The steps of the blind front end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Dereverberation alone.
    Wpe,
    /// Beamforming alone.
    Mvdr,
    /// Dereverberation and beamforming.
    #[default]
    Auto,
}

/// The front end that needs no training.
pub struct Blind {
    rate: u32,
    talkers: usize,
    method: Method,
    bands: Bands,
}

/// What a block holds of one voice.
struct Voice {
    samples: Vec<f32>,
    /// `[frames, bins]`
    shares: Vec<f32>,
    gate: Gate,
}

impl Blind {
    /// The most talkers that can be asked for.
    pub const MAX_TALKERS: usize = 8;

    /// `talkers` is from 1 to [`Self::MAX_TALKERS`]; [`Method::Wpe`] gives one stream whatever it is.
    pub fn new(rate: u32, talkers: usize, method: Method) -> Self {
        let (talkers, hop) =
            if method == Method::Wpe { (1, HOP_SECONDS / 2.0) } else { (talkers, HOP_SECONDS) };
        Self { rate, talkers, method, bands: Bands::new(rate, hop) }
    }

    /// The first microphone, with the usual settings of WPE.
    fn dereverberate(&self, channels: &[&[f32]]) -> Vec<f32> {
        let dry = |band: &Spectra| {
            Wpe::for_size(band, 60, 3).map_or_else(|| band.clone(), |wpe| wpe.iterate(band, 3))
        };
        self.bands.synthesize(
            &self.bands.analyze(channels).par_iter().map(dry).collect::<Vec<_>>(),
            channels[0].len(),
        )
    }

    /// The voices of a block, the surest first. There may be more than were asked for, or none.
    fn find_voices(&self, channels: &[&[f32]]) -> Vec<Voice> {
        let (length, dries) = (channels[0].len(), self.method == Method::Auto);
        if channels.len() < 2 || self.bands.stft().frames(length) < FRAMES_PER_MICROPHONE * channels.len() {
            return Vec::new();
        }
        let (wet, telling) = (self.bands.analyze(channels), self.bands.telling());
        let prepare = |wet: &Spectra| {
            Band::new(if dries { beam::dry(wet, &power(wet), LIGHT_PREDICTORS) } else { wet.clone() })
        };
        let mut mixture = Mixture::new(wet[..telling.end].par_iter().map(prepare).collect(), telling.start);
        let count = talkers::find(&mut mixture, self.talkers);
        if count == 0 {
            return Vec::new();
        }
        let references: Vec<_> =
            (0..count).into_par_iter().map(|class| beam::Aim::new(&mixture, class).reference).collect();
        let extract = |wet: &Spectra, band: &Band| -> Vec<(Spectra, Vec<[f32; BINS]>)> {
            let beams = references.iter().enumerate().map(|(class, reference)| {
                (beam::extract(dries.then_some(wet), band, class, reference), band.shares(class).into())
            });
            beams.collect()
        };
        let beams =
            wet.par_iter().enumerate().with_max_len(1).map(|(index, wet)| match mixture.bands().get(index) {
                Some(band) => extract(wet, band),
                None => extract(wet, &mixture.guide(prepare(wet))),
            });
        let beams: Vec<_> = beams.collect();
        let voice = |class: usize| {
            let (spectra, shares): (Vec<_>, Vec<_>) =
                beams.iter().map(|band| (band[class].0.clone(), &band[class].1)).unzip();
            let gate = Gate::new(mixture.activity(class));
            Voice { samples: self.bands.synthesize(&spectra, length), shares: self.bands.join(&shares), gate }
        };
        (0..count).into_par_iter().map(voice).collect()
    }

    /// A stream for each talker that was asked for, in the order in which they speak. No voice is dropped: one
    /// too many joins the stream that it disturbs least.
    fn share_out(&self, mut voices: Vec<Voice>) -> Vec<Stream> {
        let (hop, bins) = (self.bands.stft().hop(), self.bands.stft().bins());
        if voices.len() > 1 {
            voices.iter_mut().for_each(|voice| voice.gate.apply(&mut voice.samples, hop));
        }
        for extra in voices.split_off(self.talkers.min(voices.len())) {
            let host =
                voices.iter_mut().min_by_key(|voice| voice.gate.overlap(&extra.gate)).expect("a first voice");
            host.samples.iter_mut().zip(extra.samples).for_each(|(sum, sample)| *sum += sample);
            host.shares.iter_mut().zip(extra.shares).for_each(|(sum, share)| *sum += share);
        }
        voices.sort_by_key(|voice| voice.gate.onset());
        let stream =
            |Voice { samples, shares, .. }| Stream { samples, mask: Some(Mask { shares, bins, hop }) };
        voices.into_iter().map(stream).collect()
    }

    /// A stream whose mask is the same everywhere.
    fn plain(&self, samples: Vec<f32>, share: f32) -> Stream {
        let stft = self.bands.stft();
        let shares = vec![share; stft.frames(samples.len()) * stft.bins()];
        Stream { samples, mask: Some(Mask { shares, bins: stft.bins(), hop: stft.hop() }) }
    }
}

impl FrontEnd for Blind {
    fn rate(&self) -> u32 {
        self.rate
    }

    fn talkers(&self) -> usize {
        self.talkers
    }

    fn block_seconds(&self) -> f64 {
        BLOCK_SECONDS
    }

    fn separate(&self, channels: &[&[f32]]) -> Vec<Stream> {
        let channels = distinct(channels);
        if self.method == Method::Wpe {
            return vec![Stream { samples: self.dereverberate(&channels), mask: None }];
        }
        let mut streams = self.share_out(self.find_voices(&channels));
        // A beam that is aimed at random could cancel a whisper, so with no voice to aim at, all is kept.
        if streams.is_empty() {
            streams.push(self.plain(channels[0].into(), 1.0));
        }
        streams.resize_with(self.talkers, || self.plain(vec![0.0; channels[0].len()], 0.0));
        streams
    }
}

/// The channels that are neither silent nor a copy of an earlier one; at least one.
fn distinct<'a>(channels: &[&'a [f32]]) -> Vec<&'a [f32]> {
    // Every seventh sample is plenty to tell.
    let dot = |a: &[f32], b: &[f32]| {
        a.iter().zip(b).step_by(7).map(|(a, b)| f64::from(*a) * f64::from(*b)).sum::<f64>()
    };
    let mut kept: Vec<(&[f32], f64)> = Vec::new();
    for channel in channels {
        let power = dot(channel, channel);
        let is_copy =
            |(other, others): &(&[f32], f64)| dot(channel, other).powi(2) >= (1.0 - COPY) * power * others;
        if power > 0.0 && !kept.iter().any(is_copy) {
            kept.push((channel, power));
        }
    }
    if kept.is_empty() { vec![channels[0]] } else { kept.into_iter().map(|(channel, _)| channel).collect() }
}
