//! Which of a mixture's classes are people.
//!
//! The mixture starts with more classes than there are talkers. One talker may then take several of them, and
//! noises take the others.

use otolith_audio::voice_likelihood;
use rayon::prelude::*;

use super::beam::Aim;
use super::mixture::Mixture;
use super::{HOP_SECONDS, seeds};
use crate::bands::{Bands, map, tensor};
use crate::signature::Signature;

/// Sources that are looked for beyond the talkers asked for.
const SPARE_SOURCES: usize = 3;
/// Steps of the mixture from its seeds, after classes of one place are joined, and after talkers are chosen.
const STEPS: [usize; 3] = [4, 3, 8];
/// Classes that are this alike are at one place. Two microphones leave less room to differ, and need twice this.
const SAME_PLACE: f32 = 0.3;
/// A class with no more focus than this is part of any talker that it is like at all. A sharper one may be liker.
const BLURRED: f32 = 0.2;
/// The likeliest class is a talker if it is this much like a voice.
const ANY_VOICE: f32 = 0.7;
/// The others need one of these pairs of voice and focus. An echo or a leak has only the first, and a lone "yes"
/// has little of it.
const PEOPLE: [(f32, f32); 2] = [(0.88, 0.15), (0.6, 0.3)];
/// Another's share of a point still counts this much when a class is listened to. With none, a mask alone
/// would make any noise sound like speech.
const MASK_FLOOR: f32 = 0.3;
const DETECTOR_RATE: u32 = 16_000;

/// Leaves the mixture with a class for each talker, the surest first, and one for the rest. Returns the talkers.
pub(super) fn find(mixture: &mut Mixture, wanted: usize) -> usize {
    mixture.fit(seeds::priors(mixture.telling(), wanted + SPARE_SOURCES), STEPS[0]);
    let same = if mixture.channels() == 2 { 2.0 * SAME_PLACE } else { SAME_PLACE };
    let places = by_place(&mixture.signatures(), same);
    mixture.regroup(&places, STEPS[1]);

    let signatures = mixture.signatures();
    let voices: Vec<_> = (0..places.len()).into_par_iter().map(|class| voice(mixture, class)).collect();
    let focus: Vec<_> = signatures.iter().map(Signature::focus).collect();
    let merit = |class: usize| voices[class] + 0.3 * focus[class];
    let mut ranked: Vec<_> = (0..places.len()).collect();
    ranked.sort_by(|a, b| merit(*b).total_cmp(&merit(*a)));
    let (first, others) = ranked.split_first().expect("there is always a background");
    if voices[*first] < ANY_VOICE {
        return 0;
    }
    let (mut talkers, mut rest) = (vec![vec![*first]], Vec::new());
    for &class in others {
        let likeness = |talker: &[usize]| signatures[talker[0]].likeness(&signatures[class]);
        let nearest =
            talkers.iter_mut().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).expect("the first");
        if !PEOPLE.iter().any(|(voice, sharp)| voices[class] >= *voice && focus[class] >= *sharp) {
            rest.push(class);
        } else if likeness(nearest) > 2.0 * (focus[class] - BLURRED) {
            nearest.push(class);
        } else {
            talkers.push(vec![class]);
        }
    }
    talkers.push(rest);
    mixture.regroup(&talkers, STEPS[2]);
    talkers.len() - 1
}

/// Joins the likest classes until no two are at one place.
fn by_place(signatures: &[Signature], same: f32) -> Vec<Vec<usize>> {
    let mut groups: Vec<_> = (0..signatures.len()).map(|class| vec![class]).collect();
    loop {
        let likeness = |a: &[usize], b: &[usize]| {
            let pairs = a.iter().flat_map(|a| b.iter().map(|b| signatures[*a].likeness(&signatures[*b])));
            pairs.sum::<f32>() / (a.len() * b.len()) as f32
        };
        let pairs = (0..groups.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let likest =
            pairs.map(|(a, b)| (likeness(&groups[a], &groups[b]), a, b)).max_by(|x, y| x.0.total_cmp(&y.0));
        let Some((_, a, b)) = likest.filter(|(likeness, ..)| *likeness >= same) else { return groups };
        let joined = groups.remove(a);
        groups[b].extend(joined);
    }
}

/// How much a class sounds like speech.
fn voice(mixture: &Mixture, class: usize) -> f32 {
    let aim = Aim::new(mixture, class);
    let masked = mixture.bands().iter().zip(&aim.beamformers).map(|(band, mvdr)| {
        let (beam, mask) = (mvdr.apply(&band.spectra, aim.reference.clone()), band.shares(class));
        beam.with_parts(beam.parts() * tensor(map(mask, |share| share.max(MASK_FLOOR))).unsqueeze::<4>())
    });
    // Bins and frames are the same at any rate.
    let (bands, frames) = (Bands::new(DETECTOR_RATE, HOP_SECONDS), mixture.bands()[0].frames());
    let mut samples = bands.synthesize(&masked.collect::<Vec<_>>(), (frames - 1) * bands.stft().hop());
    // The detector is confused by an empty upper half of the spectrum, so that gets a faint mirror image.
    samples.iter_mut().step_by(2).for_each(|sample| *sample *= 1.2);
    voice_likelihood(&samples, DETECTOR_RATE)
}
