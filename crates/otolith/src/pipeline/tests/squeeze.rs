use super::*;
use crate::pipeline::squeeze::Squeezer;

#[test]
fn every_sound_is_kept_and_restored_to_its_time() {
    let squeezer = Squeezer::new(RATE);
    for seed in 0..20 {
        let (mut random, mut clip, mut sounds) = (Rng::with_seed(seed), Vec::new(), Vec::new());
        let background = [0.0, 0.001][seed as usize % 2];
        // Each sound opens with a sample that is like no other, to find it by.
        for mark in [0.6, 0.7, 0.8, 0.9] {
            let silence = 1.5 + 3.0 * random.f64();
            clip.extend(noise(&mut random, silence, background));
            sounds.push((mark, clip.len() as f64 / f64::from(RATE)));
            clip.push(mark);
            clip.extend(noise(&mut random, 0.1, 0.3));
        }
        let squeezed = squeezer.squeeze(&clip);
        assert!(squeezed.samples.len() < length(3.0), "seed {seed}");
        for (mark, time) in sounds {
            let at =
                squeezed.samples.iter().position(|sample| *sample == mark).unwrap() as f64 / f64::from(RATE);
            let (start, end) = squeezed.restore(at, at + 0.1);
            assert!((start - time).abs() < 1e-6 && (end - time - 0.1).abs() < 1e-6, "seed {seed}");
            let (start, end) = squeezed.restore(at - 1.0, at + 1.1);
            assert!(start <= time && end - start < 1.0, "seed {seed}: a word takes in a removed silence");
        }
    }
}

#[test]
fn nothing_is_left_of_silence_or_steady_noise() {
    for (seconds, peak) in [(0.0, 0.0), (0.01, 0.0), (5.0, 0.0), (5.0, 0.001), (5.0, 0.5)] {
        let squeezed = Squeezer::new(RATE).squeeze(&noise(&mut Rng::with_seed(0), seconds, peak));
        assert_eq!(squeezed.samples.len(), 0, "{seconds} s at {peak}");
    }
}

#[test]
fn extreme_levels_are_brought_into_range() {
    for peak in [1e-30, 1e-4, 32768.0, 1e30] {
        let squeezed = Squeezer::new(RATE).squeeze(&noise(&mut Rng::with_seed(0), 0.3, peak));
        let loudest = squeezed.samples.iter().fold(0.0, |loudest, sample| sample.abs().max(loudest));
        assert!((0.099..2.001).contains(&loudest), "{peak} became {loudest}");
    }
}
