//! Keeps each talker in one stream from block to block, by where the voice comes from.

use otolith_nn::Matrices;
use rayon::prelude::*;

use crate::Stream;
use crate::bands::{Bands, HOP_SECONDS, power, zip};
use crate::signature::{Signature, Surroundings, place};

/// A voice that is less like every known talker than this takes a label that is still free.
const NEW_TALKER: f64 = 0.25;
/// The most that earlier blocks count for, in points of speech for each bin, so that a talker can move.
const MEMORY: f64 = 500.0;

pub(crate) struct Tracker {
    bands: Bands,
    /// One for each label that has been given.
    talkers: Vec<Option<Talker>>,
}

struct Talker {
    /// One for each telling band.
    places: Vec<Matrices>,
    /// How many points of each bin they rest on.
    evidence: f64,
}

impl Tracker {
    pub fn new(rate: u32, talkers: usize) -> Self {
        Self { bands: Bands::new(rate, HOP_SECONDS), talkers: (0..talkers).map(|_| None).collect() }
    }

    /// Puts a block's streams in the order of their talkers' labels.
    pub fn label(&mut self, channels: &[&[f32]], streams: Vec<Stream>) -> Vec<Stream> {
        let (surroundings, heard) = self.locate(channels, &streams);
        let sign =
            |talker: &Option<Talker>| Some(Signature::new(surroundings.iter().zip(&talker.as_ref()?.places)));
        let [known, new] =
            [&self.talkers, &heard].map(|talkers| talkers.par_iter().map(sign).collect::<Vec<_>>());
        let count = streams.len();
        let scores = (0..count * count).map(|pair| (pair / count, pair % count)).map(|(label, stream)| {
            match (&known[label], &new[stream]) {
                (Some(known), Some(new)) => f64::from(known.likeness(new)),
                // Free labels go in order.
                (None, Some(_)) => NEW_TALKER - 1e-3 * label as f64 - 1e-4 * label.abs_diff(stream) as f64,
                (_, None) => 0.0,
            }
        });
        let scores = scores.map(|score| if score.is_finite() { score } else { 0.0 }).collect();
        let (_, order) = lsap::solve(count, count, &scores, true).expect("a square matrix of finite scores");
        let mut found: Vec<_> = streams.into_iter().zip(heard).map(Some).collect();
        let labelled = self.talkers.iter_mut().zip(order).map(|(talker, stream)| {
            let (stream, heard) = found[stream].take().expect("each stream has one label");
            *talker = talker.take().into_iter().chain(heard).reduce(Talker::followed_by);
            stream
        });
        labelled.collect()
    }

    /// The block's surroundings, and the talker of each stream that is not silent.
    fn locate(&self, channels: &[&[f32]], streams: &[Stream]) -> (Vec<Surroundings>, Vec<Option<Talker>>) {
        let mixture = &self.bands.analyze(channels)[self.bands.telling()];
        let (surroundings, powers): (Vec<_>, Vec<_>) =
            mixture.par_iter().map(|band| (Surroundings::of(band), power(band))).unzip();
        let talker = |stream: &Stream| {
            let own = &self.bands.analyze(&[&stream.samples])[self.bands.telling()];
            let bands = (own, mixture, &powers).into_par_iter().map(|(own, band, all)| {
                let shares =
                    zip(&power(own), all, |own, all| (own / (all + f32::MIN_POSITIVE)).min(1.0).powi(2));
                (place(band, &shares), f64::from(shares.iter().map(|frame| frame[0]).sum::<f32>()))
            });
            let (places, points): (Vec<_>, Vec<_>) = bands.unzip();
            let evidence = points.iter().sum::<f64>() / points.len() as f64;
            (evidence > 0.0).then_some(Talker { places, evidence })
        };
        (surroundings, streams.iter().map(talker).collect())
    }
}

impl Talker {
    fn followed_by(self, later: Self) -> Self {
        let (kept, evidence) = (self.evidence.min(MEMORY), self.evidence.min(MEMORY) + later.evidence);
        let blend = |(old, new): (&Matrices, &Matrices)| {
            old.with_parts(old.parts() * (kept / evidence) + new.parts() * (later.evidence / evidence))
        };
        Self { places: self.places.iter().zip(&later.places).map(blend).collect(), evidence }
    }
}
