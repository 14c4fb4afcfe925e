//! Band-limited resampling with no delay.

use rubato::audioadapter_buffers::direct::SequentialSliceOfVecs;
use rubato::{Fft, FixedSync, Resampler as _};

use crate::Block;
use crate::error::{Error, Label};
use crate::limits::{check_rate, sanitize};

/// The filter's least length at the lower rate. It keeps the pass band flat to 95% of Nyquist.
const FILTER_FRAMES: usize = 512;

/// Converts mono `samples` from one rate to another, keeping their timing.
///
/// The result has `samples.len() * to / from` samples, rounded up.
///
/// # Errors
///
/// [`Error::OverLimit`] if either rate is outside [`SAMPLE_RATES`](crate::SAMPLE_RATES).
pub fn resample(samples: &[f32], from: u32, to: u32) -> Result<Vec<f32>, Error> {
    for rate in [from, to] {
        check_rate(rate.into()).map_err(|fault| Label::of_reader("the audio").error(fault))?;
    }
    let samples = samples.iter().copied().map(sanitize).collect();
    let Some(mut resampler) = Resampler::between(from, to, 1) else { return Ok(samples) };
    let mut output = resampler.push(vec![samples]).remove(0);
    output.append(&mut resampler.finish()[0]);
    Ok(output)
}

pub(crate) struct Resampler {
    fft: Fft<f32>,
    /// Input that does not yet fill a chunk.
    waiting: Block,
    chunk: Block,
    frames_in: u64,
    /// Includes the filter's delay.
    frames_out: u64,
}

impl Resampler {
    /// `None` if the rates, which must be within the limits, are equal.
    pub fn between(from: u32, to: u32, channels: usize) -> Option<Self> {
        if from == to {
            return None;
        }
        let (from, to) = (from as usize, to as usize);
        let period = gcd(from, to);
        // With an even number of periods in a chunk, the delay of half a chunk is whole at both rates.
        let periods = FILTER_FRAMES.div_ceil(from.min(to) / period).next_power_of_two().max(2);
        let fft = Fft::new(from, to, periods * (from / period), channels, FixedSync::Both)
            .expect("the rates and the chunk size are not 0");
        let chunk = vec![vec![0.0; fft.fft_size_out()]; channels];
        Some(Self { fft, waiting: vec![Vec::new(); channels], chunk, frames_in: 0, frames_out: 0 })
    }

    /// The input and output frames from which a fresh start reproduces output frame `target` exactly.
    pub fn restart_point(&self, target: u64) -> (u64, u64) {
        let (chunk_in, chunk_out) = self.chunk_frames();
        let chunks = (target / chunk_out).saturating_sub(1);
        (chunks * chunk_in, chunks * chunk_out)
    }

    pub fn restart(&mut self) {
        self.fft.reset();
        self.waiting.iter_mut().for_each(Vec::clear);
        (self.frames_in, self.frames_out) = (0, 0);
    }

    /// Takes a block and returns the output that is ready, which may be none.
    pub fn push(&mut self, block: Block) -> Block {
        self.frames_in += block[0].len() as u64;
        for (waiting, mut samples) in self.waiting.iter_mut().zip(block) {
            waiting.append(&mut samples);
        }
        self.convert_whole_chunks(u64::MAX)
    }

    /// Returns the rest of the output.
    pub fn finish(&mut self) -> Block {
        let (chunk_in, chunk_out) = self.chunk_frames();
        self.waiting.iter_mut().for_each(|waiting| waiting.resize(2 * chunk_in as usize, 0.0));
        let length = (self.frames_in * chunk_out).div_ceil(chunk_in);
        self.convert_whole_chunks(self.fft.output_delay() as u64 + length)
    }

    fn chunk_frames(&self) -> (u64, u64) {
        (self.fft.fft_size_in() as u64, self.fft.fft_size_out() as u64)
    }

    /// Keeps the filter's output from the end of its delay up to frame `end`.
    fn convert_whole_chunks(&mut self, end: u64) -> Block {
        const SIZED: &str = "the buffers hold whole chunks";
        let (chunk_in, chunk_out) = (self.fft.fft_size_in(), self.fft.fft_size_out());
        let (channels, frames) = (self.waiting.len(), self.waiting[0].len());
        let chunks = frames / chunk_in;
        let mut output = vec![Vec::new(); channels];
        let input = SequentialSliceOfVecs::new(&self.waiting, channels, frames).expect(SIZED);
        for index in 0..chunks {
            let mut chunk =
                SequentialSliceOfVecs::new_mut(&mut self.chunk, channels, chunk_out).expect(SIZED);
            let at = rubato::Indexing { input_offset: index * chunk_in, ..Default::default() };
            self.fft.process_into_buffer(&input, &mut chunk, Some(&at)).expect(SIZED);
            let in_chunk = |frame: u64| frame.saturating_sub(self.frames_out).min(chunk_out as u64) as usize;
            let kept = in_chunk(self.fft.output_delay() as u64)..in_chunk(end);
            for (output, chunk) in output.iter_mut().zip(&self.chunk) {
                output.extend_from_slice(&chunk[kept.clone()]);
            }
            self.frames_out += chunk_out as u64;
        }
        for waiting in &mut self.waiting {
            waiting.drain(..chunks * chunk_in);
        }
        output
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
