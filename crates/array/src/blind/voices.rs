//! From the voices that were found to the streams that were asked for, with no speech left out.

use otolith_audio::augment::{add_scaled, energy};
use otolith_audio::{Stft, voice_likelihood};

use super::gate::Gate;
use crate::{Mask, Stream};

/// A gap between the talkers holds someone else if it is this much like a voice,
const VOICE: f32 = 0.65;
/// and its loudest syllable has this many times the power of the block's quiet ones.
const PROMINENCE: f64 = 2.5;
/// In frames.
const SYLLABLE: usize = 8;

/// What a block holds of one talker.
pub(super) struct Voice {
    pub samples: Vec<f32>,
    /// `[frames, bins]`
    pub shares: Vec<f32>,
    pub gate: Gate,
}

/// What a `microphone` heard of anyone for whom no beam was made: someone quiet, on the move or one too many.
pub(super) fn unclaimed(voices: &[Voice], microphone: Vec<f32>, stft: &Stft, rate: u32) -> Option<Voice> {
    let (hop, frames) = (stft.hop(), stft.frames(microphone.len()));
    // The differences of neighbours, so that rumble and an offset do not count.
    let rises: Vec<_> = microphone.array_windows().map(|[a, b]| b - a).collect();
    let levels = |from: usize, to: usize| {
        rises[from.min(rises.len())..to.min(rises.len())].chunks_exact(SYLLABLE * hop).map(energy)
    };
    let mut sorted: Vec<_> = levels(0, usize::MAX).filter(|level| *level > 0.0).collect();
    sorted.sort_by(f64::total_cmp);
    let quiet = sorted.get(sorted.len() / 10)?;
    let mut gaps = Gate::gaps(&voices.iter().map(|voice| &voice.gate).collect::<Vec<_>>());
    gaps.retain(|gap| {
        let (from, to) = (gap.start * hop, microphone.len().min(gap.end * hop));
        levels(from, to).any(|level| level > PROMINENCE * quiet)
            && voice_likelihood(&microphone[from..to], rate) >= VOICE
    });
    let mut shares = vec![0.0; frames * stft.bins()];
    gaps.iter().for_each(|gap| shares[gap.start * stft.bins()..gap.end * stft.bins()].fill(1.0));
    (!gaps.is_empty()).then(|| Voice {
        samples: microphone,
        shares,
        gate: Gate::keeping(gaps.into_iter(), frames),
    })
}

/// At most so many streams, in the order in which they begin. A voice too many joins the one that it disturbs least.
pub(super) fn share_out(mut voices: Vec<Voice>, streams: usize, stft: &Stft) -> Vec<Stream> {
    let (hop, bins) = (stft.hop(), stft.bins());
    if voices.len() > 1 {
        voices.iter_mut().for_each(|voice| voice.gate.apply(&mut voice.samples, hop));
    }
    for extra in voices.split_off(streams.min(voices.len())) {
        let host =
            voices.iter_mut().min_by_key(|voice| voice.gate.overlap(&extra.gate)).expect("a first voice");
        add_scaled(&mut host.samples, &extra.samples, 1.0);
        add_scaled(&mut host.shares, &extra.shares, 1.0);
    }
    voices.sort_by_key(|voice| voice.gate.onset());
    let stream = |Voice { samples, shares, .. }| Stream { samples, mask: Some(Mask { shares, bins, hop }) };
    voices.into_iter().map(stream).collect()
}
