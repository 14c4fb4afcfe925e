//! The front end that needs no training.
//!
//! After a light dereverberation, [seeds] start a [mixture] of directions in the bands where speech is strong.
//! Some of its classes are [talkers]. What it learns of who speaks when then guides every band alike, so no
//! permutation has to be undone. Each talker gets a [beam] of their own, which is [gated](gate) if there are others,
//! and [voices] sees that nobody is left out.

mod beam;
mod channels;
mod gate;
mod mixture;
mod seeds;
mod talkers;
mod voices;

use otolith_nn::Spectra;
use rayon::prelude::*;

use self::channels::{distinct, fallback};
use self::gate::Gate;
use self::mixture::{Band, Mixture};
use self::voices::Voice;
use crate::bands::{BINS, Bands, HOP_SECONDS, power};
use crate::convolutional::dry;
use crate::{FrontEnd, Mask, Stream, Wpe};

/// Longer blocks give better statistics, and shorter ones follow people who move.
const BLOCK_SECONDS: f64 = 24.0;
/// Fewer frames than this for each microphone say nothing of directions.
const FRAMES_PER_MICROPHONE: usize = 4;
/// The earlier values that predict a point before clustering. That needs no more.
const LIGHT_PREDICTORS: usize = 32;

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

impl Blind {
    /// The most talkers that can be asked for.
    pub const MAX_TALKERS: usize = 8;

    /// `talkers` is from 1 to [`Self::MAX_TALKERS`]; [`Method::Wpe`] gives one stream whatever it is.
    pub fn new(rate: u32, talkers: usize, method: Method) -> Self {
        let (talkers, hop) =
            if method == Method::Wpe { (1, HOP_SECONDS / 2.0) } else { (talkers, HOP_SECONDS) };
        Self { rate, talkers, method, bands: Bands::new(rate, hop) }
    }

    /// One microphone, with the usual settings of WPE.
    fn dereverberate(&self, channels: &[&[f32]]) -> Vec<f32> {
        let weights = channels::weights(channels);
        let usual = |wet: &Spectra| {
            let dry = Wpe::at_most(60, 3, wet).map_or_else(|| wet.clone(), |wpe| wpe.iterate(wet, 3));
            let kept = weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0);
            let parts = kept.map(|(index, weight)| dry.channels(index..index + 1).parts() * *weight);
            dry.with_parts(parts.reduce(|a, b| a + b).expect("a microphone"))
        };
        self.bands.synthesize(
            &self.bands.analyze(channels).par_iter().map(usual).collect::<Vec<_>>(),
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
            Band::new(if dries { dry(wet, &power(wet), LIGHT_PREDICTORS) } else { wet.clone() })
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
        let powers = |class: usize| beams[telling.clone()].iter().map(|band| power(&band[class].0)).collect();
        let powers: Vec<Vec<_>> = (0..count).map(powers).collect();
        let voice = |class: usize| {
            let (spectra, shares): (Vec<_>, Vec<_>) =
                beams.iter().map(|band| (band[class].0.clone(), &band[class].1)).unzip();
            let gate = Gate::new(mixture.activity(class), &powers, class);
            Voice { samples: self.bands.synthesize(&spectra, length), shares: self.bands.join(&shares), gate }
        };
        let mut found: Vec<_> = (0..count).into_par_iter().map(voice).collect();
        found.extend(voices::unclaimed(&found, fallback(channels), self.bands.stft(), self.rate));
        found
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
        let mut streams = voices::share_out(self.find_voices(&channels), self.talkers, self.bands.stft());
        // A beam that is aimed at random could cancel a whisper, so with no voice to aim at, all is kept.
        if streams.is_empty() {
            streams.push(self.plain(fallback(&channels), 1.0));
        }
        streams.resize_with(self.talkers, || self.plain(vec![0.0; channels[0].len()], 0.0));
        streams
    }
}
