//! The flow and the HiFi-GAN vocoder, which are nine tenths of a voice's work, on packed products.
//!
//! Values are `[frames, channels]`, and pass through in blocks that stay in cache. Each step holds back the
//! frames that it cannot use yet, so nothing is computed twice, and the first samples are out early.

mod constants;
mod lower;
mod step;

use otolith_nn::Precision;
use rten_onnx::onnx::GraphProto;

use super::graph::{downstream, operator};
use super::noise;
use constants::Constants;
use step::{Block, Held, Step};

/// About a second. Fewer would wait for the flow's weights, which fit in no core's cache.
const FRAMES: usize = 96;
/// The size of each value of a block after an upsampling.
const BLOCK_VALUES: usize = 1 << 14;
/// Fewer rows would not pay for reading a product's weights.
const LEAST_ROWS: usize = 24;

pub(super) struct Decoder {
    stages: Vec<Stage>,
    /// The width of each vector that describes the speaker.
    speaker_widths: Vec<usize>,
}

/// The steps at one frame rate. Value 0 is their input, and each step adds the next.
struct Stage {
    width: usize,
    block_rows: usize,
    steps: Vec<Step>,
    output: usize,
}

/// As much of the end of a graph as is understood, and the values that it needs: the latent frames, then the
/// speaker's vectors.
pub(super) fn find(
    graph: &GraphProto,
    waveform: &str,
    precision: Precision,
) -> Option<(Decoder, Vec<String>)> {
    let constants = Constants::of(graph);
    let first_after =
        |value, wanted| downstream(graph, &[value]).into_iter().find(|node| operator(node) == wanted);
    // The prior's mean is added to the last noise, and each coupling layer reads half of the sum.
    let before_flow = || {
        let noise = graph.node.iter().rfind(|node| operator(node) == noise::OPERATOR)?;
        let latent = first_after(noise.output.first()?, "Add")?.output.first()?;
        let [_, half, _] = constants.shape(first_after(latent, "Conv")?.input.get(1)?)?;
        Some((latent, 2 * half))
    };
    let before_upsampling = || {
        let upsampling = graph.node.iter().find(|node| operator(node) == "ConvTranspose")?;
        let [width, ..] = constants.shape(upsampling.input.get(1)?)?;
        Some((upsampling.input.first()?, width))
    };
    let lower =
        |(latent, width): (&String, _)| lower::lower(graph, &constants, latent, width, waveform, precision);
    before_flow().and_then(lower).or_else(|| before_upsampling().and_then(lower))
}

impl Decoder {
    /// `latent` is `[channels, frames]`.
    pub fn run(
        &self,
        latent: &[f32],
        speaker: &[Vec<f32>],
        mut emit: impl FnMut(Vec<f32>) -> Result<(), String>,
    ) -> Result<(), String> {
        let width = self.stages[0].width;
        if !latent.len().is_multiple_of(width)
            || !speaker.iter().map(Vec::len).eq(self.speaker_widths.clone())
        {
            return Err("the halves of its graph do not fit together".into());
        }
        let frames = latent.len() / width;
        let start = |stage: &Stage| stage.steps.iter().map(Step::start).collect();
        let mut held: Vec<_> = self.stages.iter().map(start).collect();
        for first in (0..frames).step_by(FRAMES) {
            let end = frames.min(first + FRAMES);
            let block = (first..end).flat_map(|frame| latent[frame..].iter().step_by(frames).copied());
            let mut samples = Vec::new();
            feed(&self.stages, &mut held, speaker, &block.collect::<Vec<_>>(), end == frames, &mut samples);
            emit(samples)?;
        }
        Ok(())
    }
}

/// Takes each block of `input` through all the stages before the next.
fn feed(
    stages: &[Stage],
    held: &mut [Vec<Held>],
    speaker: &[Vec<f32>],
    input: &[f32],
    is_last: bool,
    samples: &mut Vec<f32>,
) {
    let (Some((stage, later)), Some((own, held))) = (stages.split_first(), held.split_first_mut()) else {
        return samples.extend(input);
    };
    let blocks = input.len().div_ceil(stage.block_rows * stage.width).max(1);
    let size = (input.len() / stage.width).div_ceil(blocks) * stage.width;
    for index in 0..blocks {
        let [start, end] = [index, index + 1].map(|index| input.len().min(index * size));
        let is_last = is_last && index + 1 == blocks;
        feed(later, held, speaker, &stage.run(own, speaker, &input[start..end], is_last), is_last, samples);
    }
}

impl Stage {
    fn run(&self, held: &mut [Held], speaker: &[Vec<f32>], input: &[f32], is_last: bool) -> Block {
        let mut values = vec![Block::from(input.to_vec())];
        for (step, held) in self.steps.iter().zip(held) {
            values.push(step.run(step.inputs.map(|input| &*values[input]), held, speaker, is_last));
            // The allocator hands the memory out again while it is in cache.
            step.spent.iter().for_each(|&input| values[input] = Block::default());
        }
        values.swap_remove(self.output)
    }

    /// Ends it with this value, and notes which step is the last to read each other one.
    fn finish(&mut self, output: usize) {
        self.output = output;
        let mut is_needed = vec![false; self.steps.len() + 1];
        is_needed[output] = true;
        for step in self.steps.iter_mut().rev() {
            let is_last_read = |&input: &usize| !std::mem::replace(&mut is_needed[input], true);
            step.spent = step.inputs.into_iter().filter(is_last_read).collect();
        }
    }
}
