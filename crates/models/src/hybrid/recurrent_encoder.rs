//! The BLSTM and VGG-BLSTM encoders, under ESPnet's names for their weights.

use otolith_nn::{
    Activation, Conv2d, Dropout, Error, Fusion, Images, Linear, LstmShape, MaxPool, SequenceLstm, Taps,
    Weights, thin_out,
};

use super::config::{self, Talkers};
use super::layers::{Layers, Sequences};

pub(super) const VGG_CHANNELS: [usize; 2] = [64, 128];

pub(super) struct RecurrentEncoder {
    /// Pairs of convolutions, each with its pooling.
    vgg: Vec<([Conv2d; 2], MaxPool)>,
    layers: Layers<Layer>,
    dropout: Dropout,
}

struct Layer {
    lstm: SequenceLstm,
    /// How many frames become one.
    step: usize,
    projection: Option<(Linear, Activation)>,
}

impl RecurrentEncoder {
    /// `bins` are those left after any convolutions.
    pub fn load(
        weights: Weights,
        config: &config::RecurrentEncoder,
        talkers: Option<Talkers>,
        has_vgg: bool,
        bins: usize,
    ) -> Result<Self, Error> {
        let (mut vgg, mut channels) = (Vec::new(), 1);
        for (index, outputs) in VGG_CHANNELS.into_iter().enumerate().filter(|_| has_vgg) {
            let taps = [Taps { count: 3, stride: 1, padding: [1; 2] }; 2];
            let convolution = |number: usize, inputs| {
                let name = format!("enc.0.conv{}_{number}", index + 1);
                Conv2d::load(weights.at(name), inputs, outputs, taps).map(Conv2d::rectified)
            };
            vgg.push(([convolution(1, channels)?, convolution(2, outputs)?], MaxPool::new(&weights)));
            channels = outputs;
        }
        let weights = weights.with_dropout(config.dropout);
        let (directions, name) = if config.bidirectional { (2, "birnn") } else { (1, "rnn") };
        let layers = Layers::load(&weights, config.layers, talkers, |weights, index| {
            let stack = weights.at("enc").at(usize::from(has_vgg));
            let (is_last, outputs) = (index + 1 == config.layers, directions * config.cells);
            let (inputs, channels) = match index {
                0 => (bins * channels, channels),
                _ => (if config.projections { config.width } else { outputs }, 1),
            };
            let shape = LstmShape { inputs, channels, width: config.cells, directions };
            let project = |name: &str, activation| {
                Ok(Some((Linear::load(stack.at(name), outputs, config.width)?, activation)))
            };
            let (lstm, projection) = if config.projections {
                let activation = if is_last { Activation::Identity } else { Activation::Tanh };
                (
                    SequenceLstm::load(stack.at(format!("{name}{index}")), 0, shape)?,
                    project(&format!("bt{index}"), activation)?,
                )
            } else {
                (
                    SequenceLstm::load(stack.at("nbrnn"), index, shape)?,
                    if is_last { project("l_last", Activation::Tanh)? } else { None },
                )
            };
            Ok(Layer { lstm, step: config.subsampling.get(index).copied().unwrap_or(1), projection })
        });
        Ok(Self { vgg, layers: layers?, dropout: weights.dropout() })
    }

    pub fn forward(&self, features: Images, tell: impl Fn(Sequences) -> Sequences) -> Sequences {
        let images = self
            .vgg
            .iter()
            .fold(features, |x, ([first, second], pool)| pool.forward(&second.forward(&first.forward(&x))));
        let [_, output] = self.layers.forward(tell(images.into_frames()), |(x, lengths), layer| {
            let Layer { lstm, step, projection } = layer;
            let (x, lengths) = thin_out(lstm.forward(x, &lengths), &lengths, *step);
            let project = |x, (linear, activation): &(Linear, _)| linear.fused(x, Fusion::then(*activation));
            (projection.iter().fold(self.dropout.forward(x), project), lengths)
        });
        output
    }
}
