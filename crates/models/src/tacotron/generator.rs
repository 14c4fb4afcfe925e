//! Writes frames for a script, a step at a time, with attention that can only move on.

use std::ops::Range;

use burn::prelude::*;
use otolith_nn::{Cpu, Error, HostMatrix, Lstm, LstmState, Weights, from_rows, largest, starts};

use super::Config;
use super::network::{Network, Script};

/// The places before and after the furthest so far that a step may look at.
const WINDOW: [usize; 2] = [1, 3];
/// Attention that rests on one symbol for longer is pushed on. This is what makes every sentence end.
const LONGEST_REST_SECONDS: f64 = 0.6;
/// The stop token counts only within so many places of the end: a last sound, its pause, and the end itself.
const ENDING: usize = 3;

/// A model that speaks.
pub struct Generator {
    network: Network,
    upper: Vec<Lstm>,
    width: usize,
    /// In steps.
    longest_rest: usize,
}

/// What was written for one script.
#[derive(Clone, Debug, Default)]
pub struct Generated {
    /// `[frames, bins]`, which [`Scale::features`](super::Scale::features) turns into features.
    pub frames: Vec<f32>,
    /// `[step][symbol]`
    pub alignment: Vec<Vec<f32>>,
    /// Whether it had to be ended, because its stop token never came.
    pub ran_on: bool,
}

/// How far one script has got.
struct Progress {
    script: usize,
    places: usize,
    /// The furthest place that has had the most weight.
    place: usize,
    /// The steps since it was reached.
    rest: usize,
}

impl Progress {
    fn window(&self, longest_rest: usize) -> Range<usize> {
        let first =
            if self.rest < longest_rest { self.place.saturating_sub(WINDOW[0]) } else { self.place + 1 };
        first..self.place + 1 + WINDOW[1]
    }

    /// Takes a step's weights. If it is the last, says whether the sentence ran on.
    fn advance(&mut self, weights: &[f32], stop: f32, longest_rest: usize) -> Option<bool> {
        let peak = largest(Cpu::current(), weights, 1).first().map_or(0, |(place, _)| *place);
        let place = peak.max(self.place + usize::from(self.rest >= longest_rest));
        (self.rest, self.place) = (if place > self.place { 0 } else { self.rest + 1 }, place);
        let has_stopped = stop > 0.0 && place + ENDING >= self.places;
        (has_stopped || place + 1 == self.places && self.rest >= longest_rest).then_some(!has_stopped)
    }
}

impl Generator {
    /// Builds the layers of a checked model.
    pub fn load(weights: Weights, config: &Config) -> Result<Self, Error> {
        let (shape, width) = (&config.shape, config.shape.decoder_width);
        let upper = (1..shape.decoder_layers)
            .map(|layer| Lstm::load(weights.at("upper"), &format!("_l{}", layer - 1), width, width));
        let step_seconds = config.features.hop_seconds() * shape.reduction as f64;
        Ok(Self {
            upper: upper.collect::<Result<_, _>>()?,
            network: Network::load(weights, config)?,
            width,
            longest_rest: (LONGEST_REST_SECONDS / step_seconds).ceil() as usize,
        })
    }

    /// The same model, to read pairs.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// Speaks a batch of at least one script. `seed` decides the pre-net's dropout.
    pub fn generate(&self, scripts: &[Script], seed: u64) -> Vec<Generated> {
        let Network { attending, bins, device, .. } = &self.network;
        let (sources, places) = self.network.encode(scripts);
        let ((mut sources, mut state), dropout) =
            (attending.start(sources, &places), self.network.prenet_dropout.seeded(seed));
        let mut upper = vec![LstmState::zeros(scripts.len(), self.width, device); self.upper.len()];
        let mut last = Tensor::zeros([scripts.len(), *bins], device);
        let start = |(script, places)| Progress { script, places, place: 0, rest: 0 };
        let mut running: Vec<_> = places.into_iter().enumerate().map(start).collect();
        let mut all = vec![Generated::default(); scripts.len()];
        loop {
            let visible = sources.within(running.iter().map(|own| own.window(self.longest_rest)));
            let attended = attending.step(&visible, &mut state, self.network.prenet(last, &dropout));
            let hidden = self.upper.iter().zip(&mut upper).fold(attended.hidden, |x, (layer, state)| {
                *state = layer.step(x, state.clone());
                state.hidden.clone()
            });
            let [frames, stops] = self.network.project(hidden, attended.context).map(HostMatrix::new);
            let (weights, batch, mut kept) = (HostMatrix::new(attended.weights), running.len(), Vec::new());
            let mut rows = 0..;
            running.retain_mut(|progress| {
                let (row, own) = (rows.next().expect("no end"), &mut all[progress.script]);
                let weights = &weights.row(row)[..progress.places];
                own.frames.extend(frames.row(row));
                own.alignment.push(weights.into());
                let ending = progress.advance(weights, stops.row(row)[0], self.longest_rest);
                own.ran_on = ending == Some(true);
                kept.extend(ending.is_none().then_some(row));
                ending.is_none()
            });
            if kept.is_empty() {
                break self.refined(all);
            }
            last =
                from_rows(kept.iter().map(|row| &frames.row(*row)[frames.columns() - bins..]), *bins, device);
            if kept.len() < batch {
                (sources, state) = (sources.pick(&kept), state.pick(&kept));
                upper.iter_mut().for_each(|state| *state = state.pick(&kept));
            }
        }
    }

    fn refined(&self, mut all: Vec<Generated>) -> Vec<Generated> {
        let Network { bins, device, .. } = &self.network;
        let lengths: Vec<_> = all.iter().map(|own| own.frames.len() / bins).collect();
        let frames = from_rows(all.iter().map(|own| &own.frames[..]), *bins, device);
        if let Some(refined) = self.network.refine(frames, &lengths).map(HostMatrix::new) {
            for ((own, start), length) in all.iter_mut().zip(starts(&lengths)).zip(&lengths) {
                own.frames.copy_from_slice(&refined.values()[start * bins..][..length * bins]);
            }
        }
        all
    }
}
