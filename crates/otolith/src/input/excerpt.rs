//! A few seconds of each channel as spectra, to compare channels by.

use std::ops::Range;

use otolith_audio::{Channels, Stft};

use super::Source;
use crate::pipeline::source::Audio;

pub(super) const RATE: u32 = 8_000;
/// The length of an excerpt: 4 s.
pub(super) const SAMPLES: usize = 4 * RATE as usize;
/// In hertz.
const BAND: Range<usize> = 125..3_000;

/// The excerpts of a recording, one after another.
pub(super) struct Excerpts {
    pub audio: Audio,
    stft: Stft,
    bins: Range<usize>,
}

pub(super) struct Excerpt {
    /// `[channel][frame]`
    pub channels: Vec<Vec<Frame>>,
    /// The louder half of the frames. In pauses, each microphone's own noise would hide the room.
    pub loud: Vec<usize>,
}

pub(super) struct Frame {
    /// The phase of each bin of the band, as its cosine and sine, or zeros in silence.
    phases: Vec<[f32; 2]>,
    pub power: f32,
}

/// How steady the difference of phase between two channels is, from 0 to 1. Chance gives `1 / frames`.
pub(super) struct Coherence {
    pub whole: f32,
    /// The part that a delay explains.
    pub out_of_phase: f32,
}

impl Excerpts {
    /// `frame` is in samples. `source` must bear being read again.
    pub fn open(source: &Source, frame: usize) -> Option<Self> {
        let [first, end] = [BAND.start, BAND.end].map(|hertz| hertz * frame / RATE as usize);
        let audio = Audio::open(source, RATE, Channels::Split).ok()?;
        Some(Self { audio, stft: Stft::new(frame, frame, frame / 2), bins: first..end })
    }

    fn frames(&self, samples: &[f32]) -> Vec<Frame> {
        let bins = self.stft.bins();
        let [mut real, mut imaginary] = [(); 2].map(|()| vec![0.0; self.stft.frames(samples.len()) * bins]);
        self.stft.analyze(samples, &mut real, &mut imaginary);
        let frame = |(real, imaginary): (&[f32], &[f32])| {
            let band = real[self.bins.clone()].iter().zip(&imaginary[self.bins.clone()]);
            let band = band.map(|(re, im)| ([re, im], re * re + im * im));
            let phases =
                band.clone().map(|(bin, power)| bin.map(|part| part / power.max(f32::MIN_POSITIVE).sqrt()));
            Frame { phases: phases.collect(), power: band.map(|(_, power)| power).sum() }
        };
        real.chunks(bins).zip(imaginary.chunks(bins)).map(frame).collect()
    }
}

impl Iterator for Excerpts {
    type Item = Excerpt;

    /// Damage ends the excerpts. It is reported when the recording is read in earnest.
    fn next(&mut self) -> Option<Excerpt> {
        let mut samples = vec![Vec::new(); self.audio.stream.channels()];
        while samples[0].len() < SAMPLES
            && let Ok(Some(block)) = self.audio.stream.next_block()
        {
            samples.iter_mut().zip(block).for_each(|(all, more)| all.extend(more));
        }
        let channels: Vec<_> = samples.iter().map(|samples| self.frames(samples)).collect();
        let power = |frame: &usize| channels.iter().map(|frames| frames[*frame].power).sum::<f32>();
        let mut loud: Vec<_> = (0..channels[0].len()).collect();
        loud.sort_by(|a, b| power(b).total_cmp(&power(a)));
        loud.truncate(loud.len() / 2);
        (!loud.is_empty()).then_some(Excerpt { channels, loud })
    }
}

impl Excerpt {
    /// The loud frames of two channels.
    pub fn pairs(&self, a: usize, b: usize) -> impl Iterator<Item = (&Frame, &Frame)> {
        self.loud.iter().map(move |&frame| (&self.channels[a][frame], &self.channels[b][frame]))
    }

    pub fn coherence(&self, a: usize, b: usize) -> Coherence {
        let mut sums = vec![[0.0; 2]; self.channels[a][0].phases.len()];
        for (a, b) in self.pairs(a, b) {
            for ([re, im], ([a_re, a_im], [b_re, b_im])) in
                sums.iter_mut().zip(a.phases.iter().zip(&b.phases))
            {
                *re += a_re * b_re + a_im * b_im;
                *im += a_im * b_re - a_re * b_im;
            }
        }
        let scale = (sums.len() * self.loud.len().pow(2)) as f32;
        let [in_phase, out_of_phase] =
            [0, 1].map(|part| sums.iter().map(|sum| sum[part] * sum[part]).sum::<f32>() / scale);
        Coherence { whole: in_phase + out_of_phase, out_of_phase }
    }
}
