//! The layers of Tacotron 2 (Shen et al. 2018).

use burn::prelude::*;
use otolith_nn::{
    Activation, AttendingLstm, BatchNorm, Conv1d, Dropout, Embedding, Error, Fusion, Linear, LstmShape,
    SequenceLstm, Taps, Weights, from_rows, pick_rows,
};

use super::Config;
use super::symbols::{MARKS, Symbol};

const PRENET_LAYERS: usize = 2;

/// What is to be said, and by whom.
#[derive(Clone, Copy)]
pub struct Script<'a> {
    /// At least one.
    pub symbols: &'a [Symbol],
    /// As [`Scale::voiceprint`](super::Scale::voiceprint) makes it. A model of one voice does not read it.
    pub voiceprint: &'a [f32],
}

/// A script with a recording of it.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    /// What was said.
    pub script: Script<'a>,
    /// `[frames, bins]`, at least one, as [`Scale::frames`](super::Scale::frames) makes them.
    pub frames: &'a [f32],
}

/// What the network writes at each step, given the true frames before it.
pub struct Prediction {
    /// `[steps * reduction, bins]`, before and after any post-net.
    pub frames: Vec<Tensor<2>>,
    /// `[steps, 1]`: the logit of its being the last.
    pub stops: Tensor<2>,
    /// `[steps, most symbols]`
    pub alignment: Tensor<2>,
    /// The steps of each pair.
    pub steps: Vec<usize>,
}

/// Convolutions, each with batch norm, an activation and dropout.
struct Convolutions(Vec<(Conv1d, BatchNorm, Activation)>, Dropout);

impl Convolutions {
    /// Each layer has its inputs, its outputs and its activation.
    fn load(
        weights: Weights,
        kernel: usize,
        layers: impl Iterator<Item = (usize, usize, Activation)>,
    ) -> Result<Self, Error> {
        let taps = Taps { count: kernel, stride: 1, padding: [kernel / 2; 2] };
        let layers = layers.enumerate().map(|(index, (inputs, outputs, activation))| {
            let convolution =
                Conv1d::load(weights.at(index).at("conv").without_biases(), inputs, outputs, taps)?;
            Ok((convolution, BatchNorm::load(weights.at(index).at("norm"), outputs)?, activation))
        });
        Ok(Self(layers.collect::<Result<_, Error>>()?, weights.dropout()))
    }

    /// The last layer's output is not dropped.
    fn forward(&self, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
        self.0.iter().enumerate().fold(x, |x, (index, (convolution, norm, activation))| {
            let x = if index > 0 { self.1.forward(x) } else { x };
            norm.forward(convolution.forward_batch(x, lengths, Activation::Identity), *activation)
        })
    }
}

/// A model that reads whole pairs.
pub struct Network {
    symbols: Embedding,
    marks: Embedding,
    convolutions: Convolutions,
    encoder: SequenceLstm,
    speaker: Option<Linear>,
    prenet: Vec<Linear>,
    pub(super) prenet_dropout: Dropout,
    pub(super) attending: AttendingLstm,
    upper: Vec<SequenceLstm>,
    decoder_dropout: Dropout,
    /// To a step's frames and its stop logit.
    outputs: [Linear; 2],
    postnet: Option<Convolutions>,
    pub(super) bins: usize,
    pub(super) reduction: usize,
    pub(super) device: Device,
}

impl Network {
    /// Builds the layers of a checked model.
    pub fn load(weights: Weights, config: &Config) -> Result<Self, Error> {
        let (shape, bins) = (&config.shape, config.features.bins);
        let (width, decoder, depth) = (shape.encoder_width, shape.decoder_width, shape.postnet_layers);
        let source = width + shape.speaker_width();
        let stack = |name| weights.at(name).with_dropout(shape.dropout);
        let blocks = (0..shape.encoder_layers).map(|_| (width, width, Activation::Relu));
        let postnet = (0..depth).map(|layer| {
            let inputs = if layer == 0 { bins } else { shape.postnet_width };
            if layer + 1 < depth {
                (inputs, shape.postnet_width, Activation::Tanh)
            } else {
                (inputs, bins, Activation::Identity)
            }
        });
        let prenet = (0..PRENET_LAYERS).map(|layer| {
            let inputs = if layer == 0 { bins } else { shape.prenet_width };
            Linear::load(weights.at("prenet").at(layer), inputs, shape.prenet_width)
        });
        let lstm = |name, layer, [inputs, width, directions]: [usize; 3]| {
            SequenceLstm::load(weights.at(name), layer, LstmShape { inputs, channels: 1, width, directions })
        };
        let upper = (1..shape.decoder_layers).map(|layer| lstm("upper", layer - 1, [decoder, decoder, 1]));
        let speaker = || Linear::load(weights.at("speaker"), 2 * bins, shape.speaker_width());
        Ok(Self {
            symbols: Embedding::load(weights.at("symbols"), config.symbols.len() + 1, width)?,
            marks: Embedding::load(weights.at("marks"), MARKS, width)?,
            convolutions: Convolutions::load(stack("convolutions"), shape.kernel, blocks)?,
            encoder: lstm("encoder", 0, [width, width / 2, 2])?,
            speaker: (shape.speaker_width() > 0).then(speaker).transpose()?,
            prenet: prenet.collect::<Result<_, _>>()?,
            prenet_dropout: weights.clone().with_dropout(shape.prenet_dropout).dropout(),
            attending: AttendingLstm::load(
                weights.at("decoder"),
                shape.attention,
                [source, shape.prenet_width, decoder],
            )?,
            upper: upper.collect::<Result<_, _>>()?,
            decoder_dropout: weights.clone().with_dropout(shape.decoder_dropout).dropout(),
            outputs: [
                Linear::load(weights.at("frames"), decoder + source, shape.reduction * bins)?,
                Linear::load(weights.at("stop"), decoder + source, 1)?,
            ],
            postnet: (depth > 0)
                .then(|| Convolutions::load(stack("postnet"), shape.kernel, postnet))
                .transpose()?,
            bins,
            reduction: shape.reduction,
            device: weights.form().device(),
        })
    }

    /// `[symbols, width]`, with the speaker embedding beside each (Jia et al. 2018); and each script's length.
    pub(super) fn encode(&self, scripts: &[Script]) -> (Tensor<2>, Vec<usize>) {
        let lengths: Vec<_> = scripts.iter().map(|script| script.symbols.len()).collect();
        let all = scripts.iter().flat_map(|script| script.symbols);
        let (ids, marks): (Vec<_>, Vec<_>) = all.map(|symbol| (symbol.id, symbol.mark)).unzip();
        let x = self.convolutions.forward(self.symbols.forward(&ids) + self.marks.forward(&marks), &lengths);
        let x = self.encoder.forward(self.convolutions.1.forward(x), &lengths);
        let Some(speaker) = &self.speaker else { return (x, lengths) };
        let voiceprints =
            from_rows(scripts.iter().map(|script| script.voiceprint), 2 * self.bins, &self.device);
        let owners =
            lengths.iter().enumerate().flat_map(|(script, length)| std::iter::repeat_n(script, *length));
        let embeddings = pick_rows(speaker.fused(voiceprints, Fusion::then(Activation::Tanh)), owners);
        (Tensor::cat(vec![x, embeddings], 1), lengths)
    }

    /// Dropping most of the last frame is what makes the decoder read the text.
    pub(super) fn prenet(&self, frames: Tensor<2>, dropout: &Dropout) -> Tensor<2> {
        self.prenet
            .iter()
            .fold(frames, |x, layer| dropout.forward(layer.fused(x, Fusion::then(Activation::Relu))))
    }

    /// `[steps, reduction * bins]` of frames, and `[steps, 1]` of stop logits.
    pub(super) fn project(&self, hidden: Tensor<2>, context: Tensor<2>) -> [Tensor<2>; 2] {
        let both = Tensor::cat(vec![self.decoder_dropout.forward(hidden), context], 1);
        self.outputs.each_ref().map(|layer| layer.forward(both.clone()))
    }

    /// What any post-net makes of `[frames, bins]`.
    pub(super) fn refine(&self, frames: Tensor<2>, lengths: &[usize]) -> Option<Tensor<2>> {
        self.postnet.as_ref().map(|postnet| postnet.forward(frames.clone(), lengths) + frames)
    }

    /// Teacher forcing.
    pub fn predict(&self, pairs: &[Pair]) -> Prediction {
        let (sources, places) = self.encode(&pairs.iter().map(|pair| pair.script).collect::<Vec<_>>());
        let stride = self.reduction * self.bins;
        let steps: Vec<_> = pairs.iter().map(|pair| pair.frames.len().div_ceil(stride)).collect();
        let zeros = vec![0.0; self.bins];
        let before = pairs.iter().zip(&steps).flat_map(|(pair, steps)| {
            let last = |step: usize| &pair.frames[step * stride - self.bins..step * stride];
            [&zeros[..]].into_iter().chain((1..*steps).map(last))
        });
        let x = self.prenet(from_rows(before, self.bins, &self.device), &self.prenet_dropout);
        let attended = self.attending.forward(x, &steps, sources, &places);
        let hidden = self
            .upper
            .iter()
            .fold(attended.hidden, |x, layer| layer.forward(self.decoder_dropout.forward(x), &steps));
        let [frames, stops] = self.project(hidden, attended.context);
        let lengths: Vec<_> = steps.iter().map(|steps| steps * self.reduction).collect();
        let frames = frames.reshape([lengths.iter().sum(), self.bins]);
        let frames = [frames.clone()].into_iter().chain(self.refine(frames, &lengths)).collect();
        Prediction { frames, stops, alignment: attended.weights, steps }
    }
}
