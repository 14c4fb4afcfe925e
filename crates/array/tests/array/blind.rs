//! The blind front end on real speech in simulated rooms, judged against the dry sources.

use std::sync::Arc;

use otolith_array::{Blind, Enhancer, Method};
use otolith_audio::augment::{add_white_noise, energy};
use otolith_audio::resample;

use crate::room::{RATE, SECOND, placed, ratio, record, speech};

/// Each talker's samples, from pieces of so many.
fn run(front_end: Blind, channels: &[Vec<f32>], piece: usize) -> Vec<Vec<f32>> {
    let (mut enhancer, mut stretches) = (Enhancer::new(Arc::new(front_end)), Vec::new());
    for start in (0..channels[0].len()).step_by(piece) {
        let pieces: Vec<_> = channels.iter().map(|all| &all[start..all.len().min(start + piece)]).collect();
        stretches.extend(enhancer.push(&pieces));
    }
    stretches.extend(enhancer.finish());
    let talker = |index: usize| stretches.iter().flat_map(|own| own.streams[index].samples.clone()).collect();
    let streams: Vec<Vec<f32>> = (0..stretches[0].streams.len()).map(talker).collect();
    assert!(streams.iter().all(|own| own.len() == channels[0].len() && own.iter().all(|x| x.is_finite())));
    streams
}

fn enhance(channels: &[Vec<f32>], talkers: usize) -> Vec<Vec<f32>> {
    run(Blind::new(RATE, talkers, Method::Auto), channels, usize::MAX / 2)
}

fn reader() -> Vec<f32> {
    placed(&speech(&["austen-0870"]), 0.2, 8)
}

fn caller() -> Vec<f32> {
    placed(&speech(&["cards-5", "cards-2", "cards-3"]), 1.2, 8)
}

#[test]
fn every_method_improves_on_the_microphone() {
    let (voice, mut noise) = (reader(), vec![0.0; 8 * SECOND]);
    add_white_noise(&mut noise, 3e-4, &mut fastrand::Rng::with_seed(0));
    let channels = record(&[&voice, &noise], 4);
    let [before, wpe, mvdr, both] =
        [None, Some(Method::Wpe), Some(Method::Mvdr), Some(Method::Auto)].map(|method| {
            let heard = method.map(|method| run(Blind::new(RATE, 1, method), &channels, SECOND));
            ratio(&heard.as_ref().unwrap_or(&channels)[0], &voice)
        });
    assert!(wpe > before + 1.0 && mvdr > before + 4.0 && both > mvdr + 1.0, "{before} {wpe} {mvdr} {both}");
}

#[test]
fn two_talkers_come_out_in_order_and_cleaner_than_each_alone() {
    let sources = [reader(), caller()];
    let silence = vec![0.0; sources[0].len()];
    let alone =
        [[&sources[0][..], &silence], [&silence, &sources[1]]].map(|seats| record(&seats, 1).remove(0));
    for (microphones, rate) in [(3, 16_000), (4, 8_000), (4, 44_100), (16, 16_000)] {
        let channels = record(&[&sources[0], &sources[1]], microphones);
        let channels: Vec<_> = channels.iter().map(|own| resample(own, RATE, rate).unwrap()).collect();
        for (talker, stream) in run(Blind::new(rate, 2, Method::Auto), &channels, 999).iter().enumerate() {
            let [found, least] = [&resample(stream, rate, RATE).unwrap(), &alone[talker]]
                .map(|heard| ratio(heard, &sources[talker]));
            assert!(
                found > least,
                "{found} dB, and {least} alone, with {microphones} microphones at {rate} Hz"
            );
        }
    }
}

#[test]
fn a_talker_who_is_not_there_gets_silence() {
    let channels = record(&[&reader()], 4);
    let streams = enhance(&channels, 3);
    assert!(ratio(&streams[0], &reader()) > ratio(&channels[0], &reader()) + 1.0);
    assert_eq!(energy(&streams[1]) + energy(&streams[2]), 0.0);
}

#[test]
fn one_stream_keeps_a_short_remark_from_elsewhere() {
    let main =
        [placed(&speech(&["austen-0920"]), 0.0, 8), placed(&speech(&["austen-0930"]), 0.0, 4)].concat();
    let remark = placed(&speech(&["cards-1"]), 6.5, 12);
    let channels = record(&[&main, &remark], 4);
    let (heard, span) = (enhance(&channels, 1).remove(0), 6 * SECOND + SECOND / 4..8 * SECOND);
    let share = |samples: &[f32]| energy(&samples[span.clone()]) / energy(samples);
    assert!(share(&heard) > 0.3 * share(&channels[0]), "{} of {}", share(&heard), share(&channels[0]));
}

#[test]
fn talkers_keep_their_labels_through_blocks_and_silences() {
    // Each is silent for a whole block, and they come back in the other order.
    let (reading, calling) =
        (speech(&["austen-0870", "austen-0890"]), speech(&["cards-5", "cards-2", "cards-4"]));
    let first = [placed(&reading, 0.0, 32), placed(&reading, 2.0, 16), placed(&reading, 3.0, 16)].concat();
    let second = [placed(&calling, 17.0, 32), vec![0.0; 16 * SECOND], placed(&calling, 0.5, 16)].concat();
    let channels = record(&[&first, &second], 3);
    let streams = enhance(&channels, 2);
    for (talker, source) in [&first, &second].into_iter().enumerate() {
        for start in (0..64).step_by(8) {
            let span = start * SECOND..(start + 8) * SECOND;
            let (heard, said) = (&streams[talker][span.clone()], &source[span]);
            if energy(said) == 0.0 {
                assert!(energy(heard) < 1e-3 * energy(&streams[talker]), "talker {talker} from {start} s");
            } else if energy(said) > 1.0 {
                assert!(ratio(heard, said) > 3.0, "talker {talker} from {start} s: {}", ratio(heard, said));
            }
        }
    }
    assert_eq!(run(Blind::new(RATE, 2, Method::Auto), &channels, 7_001), streams);
}

#[test]
fn faulty_channels_lose_no_speech() {
    let voice = reader();
    let good = record(&[&voice], 4);
    let changed = |change: &dyn Fn(&mut Vec<Vec<f32>>)| {
        let mut channels = good.clone();
        change(&mut channels);
        channels
    };
    let hiss = |samples: &mut [f32]| {
        add_white_noise(samples, 1e-9, &mut fastrand::Rng::with_seed(samples.len() as u64))
    };
    let cases = [
        ("identical", vec![good[0].clone(); 4]),
        ("dithered copies", (0..3).map(|skip| changed(&|all| hiss(&mut all[0][skip..])).remove(0)).collect()),
        ("dead", changed(&|all| all[0].fill(0.0))),
        ("only hiss", changed(&|all| (all[0].fill(0.0), hiss(&mut all[0])).1)),
        ("offset", changed(&|all| all[1].iter_mut().for_each(|x| *x += 0.2))),
        ("clipped", changed(&|all| all.iter_mut().flatten().for_each(|x| *x = x.clamp(-0.06, 0.06)))),
        ("faint", changed(&|all| all.iter_mut().flatten().for_each(|x| *x *= 1e-5))),
    ];
    let before = ratio(&good[0], &voice);
    for (name, channels) in cases {
        for talkers in [1, 2] {
            let found = ratio(&enhance(&channels, talkers)[0], &voice);
            assert!(found > before - 1.0, "{name}, {talkers} talkers: {found} dB, from {before}");
        }
    }
}

#[test]
fn digital_silence_in_the_middle_changes_little() {
    let (sources, middle) = ([reader(), caller()], 4 * SECOND);
    let broken =
        |samples: &Vec<f32>| [&samples[..middle], &vec![0.0; 9 * SECOND], &samples[middle..]].concat();
    let channels: Vec<_> = record(&[&sources[0], &sources[1]], 4).iter().map(broken).collect();
    for (stream, source) in enhance(&channels, 2).iter().zip(&sources) {
        assert!(ratio(stream, &broken(source)) > 8.0, "{}", ratio(stream, &broken(source)));
    }
}

#[test]
fn clips_that_are_too_short_to_learn_from_are_kept() {
    let channels = record(&[&reader()], 8);
    for length in [1, 300, 1_500, 7_000] {
        let clip: Vec<_> = channels.iter().map(|all| all[SECOND..][..length].to_vec()).collect();
        assert_eq!(enhance(&clip, 2)[0], clip[0]);
        let dry = run(Blind::new(RATE, 1, Method::Wpe), &clip, SECOND).remove(0);
        assert!(energy(&dry) > 0.3 * energy(&clip[0]), "{length} samples");
    }
    assert_eq!(energy(&enhance(&vec![vec![0.0; 2 * SECOND]; 3], 2).concat()), 0.0);
}

#[test]
fn one_stream_keeps_every_turn_of_six_people_however_quiet() {
    let turns = ["austen-0880", "cards-5", "austen-0930", "cards-2", "cards-3", "cards-4"].into_iter();
    let turns = turns.zip([1.0, 1.0, 0.2, 1.0, 0.5, 1.0]).zip(0..).map(|((name, gain), turn)| {
        let sound: Vec<_> = speech(&[name]).into_iter().map(|sample| gain * sample).collect();
        placed(&sound, 3.8 * f64::from(turn), 23)
    });
    let turns: Vec<_> = turns.collect();
    let channels = record(&turns.iter().map(Vec::as_slice).collect::<Vec<_>>(), 4);
    let heard = enhance(&channels, 1).remove(0);
    for (turn, said) in turns.iter().enumerate() {
        let span = turn * 38 * SECOND / 10..(turn + 1) * 38 * SECOND / 10;
        let [before, after] =
            [&channels[0], &heard].map(|own| ratio(&own[span.clone()], &said[span.clone()]));
        assert!(after > before - 1.0, "turn {turn}: {after} dB, from {before}");
    }
}

#[test]
fn two_microphones_in_noise_give_each_turn_to_one_stream() {
    let [first, second] =
        [("austen-0930", 0.2), ("cards-5", 4.5)].map(|(name, at)| placed(&speech(&[name]), at, 9));
    let mut noise = vec![0.0; 9 * SECOND];
    add_white_noise(&mut noise, 3e-5, &mut fastrand::Rng::with_seed(0));
    let streams = enhance(&record(&[&first, &second, &noise], 2), 2);
    for (talker, turn) in [0..4 * SECOND, 5 * SECOND..8 * SECOND].into_iter().enumerate() {
        let [own, other] = [talker, 1 - talker].map(|stream| energy(&streams[stream][turn.clone()]));
        assert!(other < 1e-3 * own, "turn {talker}: {other} beside {own}");
    }
}

#[test]
fn dereverberation_keeps_both_sides_of_a_call() {
    let sides = [("austen-0930", 0.0), ("cards-5", 4.0)].map(|(name, at)| placed(&speech(&[name]), at, 8));
    let heard = run(Blind::new(RATE, 1, Method::Wpe), &sides, SECOND).remove(0);
    for (side, half) in sides.iter().zip(heard.chunks(4 * SECOND)) {
        assert!(energy(half) > 0.1 * energy(side), "{} of {}", energy(half), energy(side));
    }
}
