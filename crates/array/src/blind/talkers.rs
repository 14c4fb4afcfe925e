//! Which of a mixture's classes are people.
//!
//! The mixture starts with more classes than there are talkers. One talker may then take several of them, and
//! noises take the others.

use otolith_audio::voice_likelihood;
use rayon::prelude::*;

use super::beam::Aim;
use super::mixture::Mixture;
use super::seeds;
use crate::bands::{Bands, HOP_SECONDS, map, tensor};
use crate::signature::Signature;

/// Sources that are looked for beyond the talkers asked for, and the frames of a block that allow one more.
const SPARE_SOURCES: usize = 2;
const FRAMES_PER_SOURCE: usize = 250;
/// Steps of the mixture from its seeds, after classes of one place are joined, and after talkers are chosen.
const STEPS: [usize; 3] = [4, 3, 8];
/// Classes that are this alike are at one place. Sharp ones must be liker, up to twice this, as must all those of
/// two microphones, which leave little room to differ.
const SAME_PLACE: f32 = 0.3;
/// A voice with no more focus than this is part of any talker that it is like at all.
const BLURRED: f32 = 0.2;
/// The likeliest class is a talker if it is this much like a voice. Below it may be noise that a mask has shaped, and
/// a beam at that would cancel the speech.
const ANY_VOICE: f32 = 0.8;
/// The others need one of these pairs of voice and focus. An echo or a leak has only the first, and a lone "yes"
/// has little of it.
const PEOPLE: [(f32, f32); 2] = [(0.88, 0.15), (0.6, 0.25)];
/// Another's share of a point still counts this much when a class is listened to. With none, a mask alone
/// would make any noise sound like speech.
const MASK_FLOOR: f32 = 0.3;
const DETECTOR_RATE: u32 = 16_000;

/// Leaves the mixture with a class for each talker, the surest first, and one for the rest. Returns the talkers.
pub(super) fn find(mixture: &mut Mixture, wanted: usize) -> usize {
    let most = wanted + SPARE_SOURCES + mixture.bands()[0].frames() / FRAMES_PER_SOURCE;
    mixture.fit(seeds::priors(mixture.telling(), most), STEPS[0]);
    let least = if mixture.channels() == 2 { 2.0 * SAME_PLACE } else { SAME_PLACE };
    let places = by_place(&mixture.signatures(), least);
    mixture.regroup(&places, STEPS[1]);

    let voices = (0..places.len()).into_par_iter().map(|class| (class, voice(mixture, class)));
    let (mut candidates, signatures): (Vec<_>, _) = (voices.collect(), mixture.signatures());
    let merit = |(class, voice): &(usize, f32)| voice + 0.3 * signatures[*class].focus();
    candidates.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
    if candidates[0].1 < ANY_VOICE {
        return 0;
    }
    let mut groups = choose(&candidates, &signatures);
    // With the points that a class wins in the fit, an echo can lose the look of a talker.
    loop {
        mixture.regroup(&groups, STEPS[2]);
        let talkers = groups.len() - 1;
        if talkers == 1 {
            return 1;
        }
        let voice =
            |group: &Vec<usize>| candidates.iter().find(|(class, _)| *class == group[0]).map(|own| own.1);
        candidates = groups[..talkers].iter().filter_map(voice).enumerate().collect();
        groups = choose(&candidates, &mixture.signatures());
        if groups.len() - 1 == talkers {
            return talkers;
        }
    }
}

/// The classes of each talker, and then all the others. Candidates are classes with their [voice], the best first.
fn choose(candidates: &[(usize, f32)], signatures: &[Signature]) -> Vec<Vec<usize>> {
    let mut groups = vec![vec![candidates[0].0]];
    for &(class, voice) in &candidates[1..] {
        let focus = signatures[class].focus();
        if !PEOPLE.iter().any(|(least_voice, least_focus)| voice >= *least_voice && focus >= *least_focus) {
            continue;
        }
        let excess = |talker: &[usize]| excess_likeness(&signatures[talker[0]], &signatures[class], -1.0);
        let nearest = groups.iter_mut().max_by(|a, b| excess(a).total_cmp(&excess(b)));
        match nearest.filter(|talker| excess(talker) > 0.0) {
            Some(talker) if are_as_sharp(&signatures[talker[0]], &signatures[class]) => talker.push(class),
            Some(_) => {}
            None => groups.push(vec![class]),
        }
    }
    groups.push((0..signatures.len()).filter(|class| !groups.concat().contains(class)).collect());
    groups
}

/// Joins the likest classes until no two are at one place.
fn by_place(signatures: &[Signature], least: f32) -> Vec<Vec<usize>> {
    let excess = |a, b| if are_as_sharp(a, b) { excess_likeness(a, b, least) } else { -least };
    let excesses: Vec<Vec<_>> =
        signatures.iter().map(|a| signatures.iter().map(|b| excess(a, b)).collect()).collect();
    let mut groups: Vec<_> = (0..signatures.len()).map(|class| vec![class]).collect();
    loop {
        let mean = |a: &[usize], b: &[usize]| {
            let pairs = a.iter().flat_map(|a| b.iter().map(|b| excesses[*a][*b]));
            pairs.sum::<f32>() / (a.len() * b.len()) as f32
        };
        let pairs = (0..groups.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let likest =
            pairs.map(|(a, b)| (mean(&groups[a], &groups[b]), a, b)).max_by(|x, y| x.0.total_cmp(&y.0));
        let Some((0.0.., a, b)) = likest else { return groups };
        let joined = groups.remove(a);
        groups[b].extend(joined);
    }
}

/// By how much two classes are liker than those of different places can be. That is never taken below `least`.
fn excess_likeness(a: &Signature, b: &Signature, least: f32) -> f32 {
    a.likeness(b) - (2.0 * (a.focus().min(b.focus()) - BLURRED)).clamp(least, 2.0 * SAME_PLACE)
}

/// A far vaguer class at a talker's place is their echo, or the noise. Either is what a beam should leave out.
fn are_as_sharp(a: &Signature, b: &Signature) -> bool {
    2.0 * a.focus().min(b.focus()) > a.focus().max(b.focus())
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
