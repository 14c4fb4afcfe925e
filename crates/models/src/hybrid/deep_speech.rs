//! The encoder of Deep Speech 2 (Amodei et al. 2016).

use otolith_nn::{Activation, BatchNorm, Conv2d, Dropout, Error, Images, LstmShape, SequenceLstm, Weights};

use super::config::{self, Talkers};
use super::layers::{Layers, Sequences};

pub(super) struct DeepSpeechEncoder {
    convolutions: Vec<(Conv2d, BatchNorm)>,
    layers: Layers<(SequenceLstm, BatchNorm)>,
    dropout: Dropout,
}

impl DeepSpeechEncoder {
    /// `bins` are those left after the convolutions.
    pub fn load(
        weights: Weights,
        config: &config::DeepSpeechEncoder,
        talkers: Option<Talkers>,
        bins: usize,
    ) -> Result<Self, Error> {
        let (mut convolutions, mut channels, width) = (Vec::new(), 1, config.width);
        for (index, convolution) in config.convolutions.iter().enumerate() {
            let (layer, outputs) = (weights.at("convolutions").at(index), convolution.channels);
            let filters =
                Conv2d::load(layer.at("filters").without_biases(), channels, outputs, convolution.taps())?;
            convolutions.push((filters, BatchNorm::load(layer.at("norm"), outputs)?));
            channels = outputs;
        }
        let layers = Layers::load(&weights, config.layers, talkers, |weights, index| {
            let (layer, inputs) =
                (weights.at("layers").at(index), if index == 0 { bins * channels } else { width });
            let lstm = SequenceLstm::load(
                layer.at("lstm"),
                0,
                LstmShape { inputs, channels: 1, width, directions: 2 },
            )?;
            Ok((lstm, BatchNorm::load(layer.at("norm"), width)?))
        })?;
        Ok(Self { convolutions, layers, dropout: weights.with_dropout(config.dropout).dropout() })
    }

    pub fn forward(&self, features: Images, tell: impl Fn(Sequences) -> Sequences) -> Sequences {
        let images = self.convolutions.iter().fold(features, |x, (filters, norm)| {
            let filtered = filters.forward(&x);
            Images { values: norm.forward(filtered.values, Activation::Relu), ..filtered }
        });
        let [_, (x, lengths)] =
            self.layers.forward(tell(images.into_frames()), |(x, lengths), (lstm, norm)| {
                let both = lstm.forward(self.dropout.forward(x), &lengths);
                let width = both.dims()[1] / 2;
                let sum = both.clone().narrow(1, 0, width) + both.narrow(1, width, width);
                (norm.forward(sum, Activation::Identity), lengths)
            });
        (self.dropout.forward(x), lengths)
    }
}
