//! The attentions of a recurrent decoder, which asks one question of the frames at each step.
//!
//! All twelve are heads that score frames in one of three ways, and may look at their own past
//! weights. The batch is padded, so that a step is a few large operations; padding gets no weight.

use burn::prelude::*;
use burn::tensor::activation::softmax;
use otolith_kernels::{Activation, AdditiveScores, Cpu, Taps};
use serde::{Deserialize, Serialize};

use crate::arrange::{pick_rows, starts};
use crate::tape::record;
use crate::weights::{Engine, Init};
use crate::{Conv2d, Error, Fusion, HostMatrix, Images, Linear, Lstm, LstmState, Weights};

/// The score of a frame that is to get no weight.
const RULED_OUT: f32 = -1e9;

/// ESPnet's attentions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AttentionKind {
    /// The mean of the frames.
    None,
    /// Luong et al. 2015.
    Dot,
    /// Bahdanau et al. 2015.
    Additive,
    /// Additive, with filters over the last weights (Chorowski et al. 2015).
    Location,
    /// The same over the last few steps.
    #[serde(rename = "location-2d")]
    Location2d,
    /// Additive, with an LSTM over the filters' peaks.
    LocationRecurrent,
    /// Additive, with the sum of all earlier weights (Tu et al. 2016).
    Coverage,
    /// Additive, with filters over that sum.
    CoverageLocation,
    /// Several dot heads.
    MultiHeadDot,
    /// Several additive heads.
    MultiHeadAdditive,
    /// Several location heads.
    MultiHeadLocation,
    /// Location heads, each with longer filters than the last.
    MultiHeadMultiResolution,
}

/// The shape of a [`RecurrentAttention`]. Each kind uses the sizes that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AttentionShape {
    /// Which attention.
    pub kind: AttentionKind,
    /// Of keys and queries.
    pub width: usize,
    /// Of the multi-head kinds.
    pub heads: usize,
    /// The number of location filters.
    pub filters: usize,
    /// The frames that a filter sees on each side.
    pub reach: usize,
    /// The steps that the filters of [`AttentionKind::Location2d`] see.
    pub history: usize,
}

impl Default for AttentionShape {
    fn default() -> Self {
        Self { kind: AttentionKind::Location, width: 320, heads: 4, filters: 10, reach: 100, history: 5 }
    }
}

/// Finds the context of each step.
#[derive(Clone, Debug)]
pub struct RecurrentAttention {
    engine: Engine,
    heads: Vec<Head>,
    /// Joins the contexts of several heads.
    output: Option<Linear>,
}

#[derive(Clone, Debug)]
struct Head {
    /// `None` gives every frame the same score.
    scorer: Option<Scorer>,
    /// `None` is the frames themselves.
    values: Option<Linear>,
    past: Past,
}

#[derive(Clone, Debug)]
pub(crate) struct Scorer {
    pub keys: Linear,
    pub query: Linear,
    /// `[1, width]` for additive scores; `None` for dot products.
    pub gain: Option<Tensor<2>>,
    location: Option<Location>,
    pub sharpness: f32,
}

/// What a head keeps of its weights.
#[derive(Clone, Copy, Debug)]
enum Past {
    Last(usize),
    Sum,
}

/// How the past enters the scores.
#[derive(Clone, Debug)]
enum Location {
    Scaled(Linear),
    Filtered(Conv2d, Linear),
    Recurrent(Conv2d, Lstm),
}

/// The frames of a batch, padded to one length, as each head reads them.
#[derive(Clone)]
pub struct Frames {
    /// `[batch, frames]`: zero for a frame, and far below for padding.
    mask: Tensor<2>,
    /// Keys and values, each `[batch, frames, their width]`.
    heads: Vec<(Option<Tensor<3>>, Tensor<3>)>,
}

/// What each head carries between steps: `[batch, steps * frames]` of its past, and its LSTM's state.
#[derive(Clone)]
pub struct AttentionState(Vec<(Tensor<2>, Option<LstmState>)>);

impl Frames {
    /// The frames of these members of the batch.
    pub fn pick(&self, rows: &[usize]) -> Self {
        let pick = |x: &Tensor<3>| pick_rows(x.clone(), rows.iter().copied());
        let heads = self.heads.iter().map(|(keys, values)| (keys.as_ref().map(pick), pick(values)));
        Self { mask: pick_rows(self.mask.clone(), rows.iter().copied()), heads: heads.collect() }
    }

    /// The same, where each member of the batch may look only at a range of its frames.
    pub fn within(&self, ranges: impl Iterator<Item = std::ops::Range<usize>>) -> Self {
        let frames = self.mask.dims()[1];
        let row = |range: std::ops::Range<usize>| {
            (0..frames).map(move |frame| if range.contains(&frame) { 0.0 } else { RULED_OUT })
        };
        let outside = HostMatrix::from_values(ranges.flat_map(row).collect(), frames);
        Self { mask: self.mask.clone() + outside.to_device(&self.mask.device()), heads: self.heads.clone() }
    }
}

impl AttentionState {
    /// The states of these members of the batch.
    pub fn pick(&self, rows: &[usize]) -> Self {
        let heads = self.0.iter().map(|(past, lstm)| {
            (pick_rows(past.clone(), rows.iter().copied()), lstm.as_ref().map(|lstm| lstm.pick(rows)))
        });
        Self(heads.collect())
    }
}

impl RecurrentAttention {
    /// Reads ESPnet's layer for frames and queries of these widths.
    pub fn load(
        weights: Weights,
        shape: AttentionShape,
        [frames, queries]: [usize; 2],
    ) -> Result<Self, Error> {
        use AttentionKind::*;
        let is_multi = matches!(
            shape.kind,
            MultiHeadDot | MultiHeadAdditive | MultiHeadLocation | MultiHeadMultiResolution
        );
        let heads = (0..if is_multi { shape.heads } else { 1 })
            .map(|index| Head::load(&weights, shape, is_multi.then_some(index), [frames, queries]));
        let output = || Linear::load(weights.at("mlp_o").without_biases(), shape.heads * shape.width, frames);
        Ok(Self {
            engine: weights.engine(),
            heads: heads.collect::<Result<_, _>>()?,
            output: is_multi.then(output).transpose()?,
        })
    }

    pub(crate) fn first_scorer(&self) -> &Scorer {
        self.heads[0].scorer.as_ref().expect("an attention that scores")
    }

    /// Prepares `[frames, width]` of sequences that are not empty, and gives the state before the first step.
    pub fn start(&self, encoded: Tensor<2>, lengths: &[usize]) -> (Frames, AttentionState) {
        let (batch, longest, device) =
            (lengths.len(), lengths.iter().copied().max().unwrap_or(0), encoded.device());
        let places = || {
            starts(lengths)
                .zip(lengths)
                .flat_map(|(start, length)| (0..longest).map(move |frame| (start, *length, frame)))
        };
        let mask = places().map(|(_, length, frame)| if frame < length { 0.0 } else { RULED_OUT });
        let mask = HostMatrix::from_values(mask.collect(), longest).to_device(&device);
        let padded = pick_rows(encoded, places().map(|(start, length, frame)| start + frame.min(length - 1)));
        let by_sequence = |x: Tensor<2>| x.clone().reshape([batch, longest, x.dims()[1]]);
        let heads = self.heads.iter().map(|Head { scorer, values, .. }| {
            let keys = scorer.as_ref().map(|scorer| scorer.keys.fused(padded.clone(), scorer.squashing()));
            (
                keys.map(by_sequence),
                by_sequence(values.iter().fold(padded.clone(), |x, values| values.forward(x))),
            )
        });
        let even = softmax(mask.clone(), 1);
        let state = self.heads.iter().map(|head| (even.clone().repeat_dim(1, head.past.steps()), None));
        (Frames { mask, heads: heads.collect() }, AttentionState(state.collect()))
    }

    /// The `[batch, width]` context for each row of `query`, and each head's `[batch, frames]` weights.
    pub fn step(
        &self,
        frames: &Frames,
        state: &mut AttentionState,
        query: Tensor<2>,
    ) -> (Tensor<2>, Vec<Tensor<2>>) {
        let heads = self.heads.iter().zip(&frames.heads).zip(&mut state.0).map(
            |((head, (keys, values)), (past, lstm))| {
                let mut scores = frames.mask.clone();
                if let Some((scorer, keys)) = head.scorer.as_ref().zip(keys.clone()) {
                    scores = scorer.scores(self.engine, keys, &frames.mask, query.clone(), past, lstm)
                        * scorer.sharpness
                        + scores;
                }
                let weights = softmax(scores, 1);
                *past = head.past.after(past.clone(), weights.clone());
                (weights.clone().unsqueeze_dim::<3>(1).matmul(values.clone()).squeeze_dim(1), weights)
            },
        );
        let (mut contexts, weights): (Vec<Tensor<2>>, _) = heads.unzip();
        match &self.output {
            Some(output) => (output.forward(Tensor::cat(contexts, 1)), weights),
            None => (contexts.remove(0), weights),
        }
    }
}

impl Head {
    /// `index` is the head's number, in a kind that has several.
    fn load(
        weights: &Weights,
        shape: AttentionShape,
        index: Option<usize>,
        [frames, queries]: [usize; 2],
    ) -> Result<Self, Error> {
        use AttentionKind as Kind;
        let AttentionShape { kind, width, filters, .. } = shape;
        let part = |name: &str| index.iter().fold(weights.at(name), |part, index| part.at(index));
        let unbiased = |name: &str, inputs| Linear::load(part(name).without_biases(), inputs, width);
        let past = match kind {
            Kind::Location2d => Past::Last(shape.history),
            Kind::Coverage | Kind::CoverageLocation => Past::Sum,
            _ => Past::Last(1),
        };
        let convolution = || {
            let share = index.filter(|_| kind == Kind::MultiHeadMultiResolution);
            let reach = share.map_or(shape.reach, |index| shape.reach * (index + 1) / shape.heads);
            let taps = [(past.steps(), 0), (2 * reach + 1, reach)].map(|(count, padding)| Taps {
                count,
                stride: 1,
                padding: [padding; 2],
            });
            Conv2d::load(part("loc_conv").without_biases(), 1, filters, taps)
        };
        let location = match kind {
            Kind::None => return Ok(Self { scorer: None, values: None, past }),
            Kind::Dot | Kind::Additive | Kind::MultiHeadDot | Kind::MultiHeadAdditive => None,
            Kind::Coverage => Some(Location::Scaled(Linear::load(part("wvec").unquantised(), 1, width)?)),
            Kind::LocationRecurrent => {
                let lstm = Lstm::load(part("att_lstm").without_biases(), "", filters, width)?;
                Some(Location::Recurrent(convolution()?.rectified(), lstm))
            }
            _ => Some(Location::Filtered(
                convolution()?,
                Linear::load(part("mlp_att").without_biases().unquantised(), filters, width)?,
            )),
        };
        let (keys, query) = match (index, kind) {
            (Some(_), _) => (unbiased("mlp_k", frames)?, Linear::load(part("mlp_q"), queries, width)?),
            (None, Kind::Dot) => (
                Linear::load(part("mlp_enc"), frames, width)?,
                Linear::load(part("mlp_dec"), queries, width)?,
            ),
            (None, _) => (Linear::load(part("mlp_enc"), frames, width)?, unbiased("mlp_dec", queries)?),
        };
        // The gain's bias would move every score alike, so it is left out.
        let gain = || part("gvec").at("weight").parameter(&[1, width], Init::for_inputs(width));
        let gain = (!matches!(kind, Kind::Dot | Kind::MultiHeadDot)).then(gain).transpose()?;
        let sharpness = match kind {
            Kind::MultiHeadDot | Kind::MultiHeadAdditive | Kind::MultiHeadMultiResolution => {
                (width as f32).sqrt().recip()
            }
            _ => 2.0,
        };
        let values = index.map(|_| unbiased("mlp_v", frames)).transpose()?;
        Ok(Self { scorer: Some(Scorer { keys, query, gain, location, sharpness }), values, past })
    }
}

impl Past {
    fn steps(self) -> usize {
        if let Self::Last(steps) = self { steps } else { 1 }
    }

    fn after(self, past: Tensor<2>, weights: Tensor<2>) -> Tensor<2> {
        let frames = weights.dims()[1];
        match self {
            Self::Sum => past + weights,
            Self::Last(1) => weights,
            Self::Last(steps) => Tensor::cat(vec![past.narrow(1, frames, (steps - 1) * frames), weights], 1),
        }
    }
}

impl Scorer {
    /// Dot products are of keys and queries that went through a tanh.
    fn squashing(&self) -> Fusion<'static> {
        Fusion::then(if self.gain.is_some() { Activation::Identity } else { Activation::Tanh })
    }

    /// `[batch, frames]`
    fn scores(
        &self,
        engine: Engine,
        keys: Tensor<3>,
        mask: &Tensor<2>,
        query: Tensor<2>,
        past: &Tensor<2>,
        state: &mut Option<LstmState>,
    ) -> Tensor<2> {
        let ([batch, frames, width], mut query) = (keys.dims(), self.query.fused(query, self.squashing()));
        let Some(gain) = &self.gain else { return keys.matmul(query.unsqueeze_dim(2)).squeeze_dim(2) };
        let (steps, mut locations) = (past.dims()[1] / frames, None);
        let image = || Images::new(past.clone().reshape([batch * steps, frames]), &vec![steps; batch]);
        match &self.location {
            None => {}
            Some(Location::Scaled(linear)) => locations = Some(linear.forward(image().values)),
            Some(Location::Filtered(filters, linear)) => {
                locations = Some(linear.forward(filters.forward(&image()).values))
            }
            Some(Location::Recurrent(filters, lstm)) => {
                // A filter that lies on padding can still reach real frames, so its peak is ruled out.
                let filtered = filters.forward(&image()).values + mask.clone().reshape([batch * frames, 1]);
                let peaks =
                    filtered.clone().reshape([batch, frames, filtered.dims()[1]]).max_dim(1).squeeze_dim(1);
                let last = state.take().unwrap_or_else(|| LstmState::zeros(batch, width, &query.device()));
                query = query + state.insert(lstm.step(peaks, last)).hidden.clone();
            }
        }
        additive_scores(engine, keys.reshape([batch * frames, width]), locations, query, gain)
    }
}

/// `gain · tanh(key + location + query)`, as `[batch, frames]`. Keys and locations are `[batch * frames, width]`.
fn additive_scores(
    engine: Engine,
    keys: Tensor<2>,
    locations: Option<Tensor<2>>,
    queries: Tensor<2>,
    gain: &Tensor<2>,
) -> Tensor<2> {
    let [batch, width] = queries.dims();
    let frames = keys.dims()[0] / batch;
    if engine == Engine::Burn {
        let sums = locations
            .into_iter()
            .fold(keys, |keys, locations| keys + locations)
            .reshape([batch, frames, width]);
        return ((sums + queries.unsqueeze_dim(1)).tanh() * gain.clone().unsqueeze())
            .sum_dim(2)
            .squeeze_dim(2);
    }
    let (cpu, inputs) = (Cpu::current(), [Some(&keys), locations.as_ref(), Some(&queries), Some(gain)]);
    let ([keys, queries, gain], locations) =
        ([&keys, &queries, gain].map(HostMatrix::of), locations.as_ref().map(HostMatrix::of));
    let found = AdditiveScores::new(
        cpu,
        keys.view(),
        locations.as_ref().map(HostMatrix::view),
        queries.view(),
        gain.values(),
    );
    record(inputs, HostMatrix::from_values(found.scores.to_vec(), frames), move |gradient| {
        let [of_keys, of_queries, of_gain] =
            found.backward(cpu, gain.values(), gradient.view()).map(|found| gain.alike(found));
        [of_keys.clone(), of_keys, of_queries, of_gain]
    })
}
