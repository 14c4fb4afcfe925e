//! Resemblyzer's encoder: LSTMs trained with the generalised end-to-end loss (Wan et al. 2018).

use std::path::{Path, PathBuf};

use burn::prelude::*;
use otolith_audio::features::{LogMel, MelConfig};
use otolith_nn::{Form, HostMatrix, Linear, LstmShape, SequenceLstm, from_rows, pick_rows};

use super::pooling::mean;
use super::{Embedding, SpeakerEncoder, at_standard_level, to_unit_length};
use crate::Error;
use crate::espnet::checkpoint;

const FILE: &str = "pretrained.pt";
const LAYERS: usize = 3;
const MEL: MelConfig = MelConfig {
    rate: 16_000,
    fft: 400,
    window: 400,
    periodic: true,
    reflect: false,
    hop: 160,
    bins: 40,
    preemphasis: 0.0,
    floor: 0.0,
};
/// It was trained on this many frames. A longer clip is heard in pieces, which start `STEP` apart.
const PIECE: usize = 160;
const STEP: usize = 77;
/// The frames of the last piece that must be within the clip.
const LEAST_OF_LAST: usize = 120;

/// The speaker encoder in Resemblyzer's Python package.
pub struct Resemblyzer {
    mel: LogMel,
    layers: Vec<SequenceLstm>,
    output: Linear,
    device: Device,
}

impl Resemblyzer {
    /// Its weights, if the path is their file or the folder that holds it.
    pub fn find(path: &Path) -> Option<PathBuf> {
        let file = if path.ends_with(FILE) { path.into() } else { path.join(FILE) };
        file.is_file().then_some(file)
    }

    /// Reads the file as data: nothing in it is run.
    pub fn load(file: &Path, form: &Form) -> Result<Self, Error> {
        let parameters = checkpoint::read(file, Some("model_state"))?;
        let width = parameters.tensors.get("linear.bias").map_or(1, |bias| bias.values().len());
        Ok(parameters.build(form, |weights| {
            let layers = (0..LAYERS).map(|layer| {
                let inputs = if layer == 0 { MEL.bins } else { width };
                SequenceLstm::load(
                    weights.at("lstm"),
                    layer,
                    LstmShape { inputs, channels: 1, width, directions: 1 },
                )
            });
            Ok(Self {
                mel: LogMel::new(MEL),
                layers: layers.collect::<Result<_, _>>()?,
                output: Linear::load(weights.at("linear"), width, width)?,
                device: form.device(),
            })
        })?)
    }
}

impl SpeakerEncoder for Resemblyzer {
    fn rate(&self) -> u32 {
        MEL.rate
    }

    fn embed(&self, clip: &[f32]) -> Embedding {
        let frames = clip.len() / MEL.hop;
        // Resemblyzer pads a short clip to a whole piece, but the LSTMs then forget the voice.
        let (length, pieces) = (frames.min(PIECE), 1 + frames.saturating_sub(LEAST_OF_LAST) / STEP);
        let mut samples = at_standard_level(clip);
        samples.resize(clip.len().max(((pieces - 1) * STEP + length) * MEL.hop), 0.0);
        let powers: Vec<_> = self.mel.compute(&samples).into_iter().map(f32::exp).collect();
        let rows = powers.windows(length * MEL.bins).step_by(STEP * MEL.bins).take(pieces);
        let (x, lengths) = (from_rows(rows, MEL.bins, &self.device), vec![length; pieces]);
        let states = self.layers.iter().fold(x, |x, layer| layer.forward(x, &lengths));
        let last_states = pick_rows(states, (1..=pieces).map(|piece| piece * length - 1));
        let mut outputs = HostMatrix::new(self.output.forward(last_states).clamp_min(0.0));
        outputs.rows_mut().for_each(to_unit_length);
        let mut vector = mean(&outputs.rows().collect::<Vec<_>>());
        to_unit_length(&mut vector);
        Embedding { vector, variations: Vec::new(), seconds: clip.len() as f32 / MEL.rate as f32 }
    }
}
