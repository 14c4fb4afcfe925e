//! The project's samples in a simulated room.

use otolith_audio::augment::{Convolver, Shoebox, add_white_noise, energy};

pub const RATE: u32 = 16_000;
pub const SECOND: usize = RATE as usize;
const SEATS: [[f64; 3]; 6] =
    [[1.4, 1.5, 1.4], [4.4, 1.9, 1.6], [2.6, 4.1, 1.3], [4.6, 3.7, 1.5], [3.2, 0.7, 1.2], [1.1, 3.0, 1.6]];

/// Some samples one after another, with a mean square of 1e-3.
pub fn speech(names: &[&str]) -> Vec<f32> {
    let read = |name| {
        let path = format!("{}/../../samples/{name}.wav", env!("CARGO_MANIFEST_DIR"));
        otolith_audio::read_mono(path.as_ref(), RATE).unwrap()
    };
    let samples: Vec<_> = names.iter().flat_map(read).collect();
    let gain = (1e-3 * samples.len() as f64 / energy(&samples)).sqrt() as f32;
    samples.into_iter().map(|sample| gain * sample).collect()
}

/// `sound` from a second on, in silence of so many.
pub fn placed(sound: &[f32], start: f64, seconds: usize) -> Vec<f32> {
    let mut samples = [&vec![0.0; (start * SECOND as f64) as usize], sound].concat();
    samples.resize(seconds * SECOND, 0.0);
    samples
}

/// What a ring of microphones hears of a sound in each seat, with their own noise 35 dB down.
pub fn record(sounds: &[&[f32]], microphones: usize) -> Vec<Vec<f32>> {
    let (room, mut rng) = (Shoebox { size: [6.0, 5.0, 3.0], rt60: 0.35 }, fastrand::Rng::with_seed(1));
    let microphone = |index: usize| {
        let (sin, cos) = (std::f64::consts::TAU * index as f64 / microphones as f64).sin_cos();
        [3.1 + 0.06 * cos, 2.4 + 0.06 * sin, 1.0]
    };
    let responses = SEATS[..sounds.len()]
        .iter()
        .map(|seat| (0..microphones).map(|index| room.response(*seat, microphone(index), RATE)).collect());
    let convolver = Convolver::new(&responses.collect::<Vec<_>>());
    let sources: Vec<_> =
        sounds.iter().enumerate().map(|(seat, sound)| convolver.source(seat, sound, 0)).collect();
    let sources: Vec<_> = sources.iter().map(|source| (source, 1.0)).collect();
    let hear = |index| {
        let mut heard = convolver.render(&sources, index, sounds[0].len());
        let power = energy(&heard) / heard.len() as f64 * 10f64.powf(-3.5);
        add_white_noise(&mut heard, power, &mut rng);
        heard
    };
    (0..microphones).map(hear).collect()
}

/// The decibels by which the part of `heard` that is a short filtering of `source` exceeds the rest: one
/// complex gain in each bin of 128 ms frames.
pub fn ratio(heard: &[f32], source: &[f32]) -> f32 {
    let stft = otolith_audio::Stft::new(2048, 2048, 512);
    let [[a, b], [c, d]] = [heard, source].map(|samples| {
        let [mut re, mut im] = [(); 2].map(|()| vec![0.0; stft.frames(samples.len()) * stft.bins()]);
        stft.analyze(samples, &mut re, &mut im);
        [re, im]
    });
    let (mut explained, mut total) = (0.0, 1e-20);
    for bin in 0..stft.bins() {
        let sum = |term: &dyn Fn(usize) -> f32| (bin..a.len()).step_by(stft.bins()).map(term).sum::<f32>();
        let (re, im) = (sum(&|i| a[i] * c[i] + b[i] * d[i]), sum(&|i| b[i] * c[i] - a[i] * d[i]));
        explained += (re * re + im * im) / (sum(&|i| c[i] * c[i] + d[i] * d[i]) + 1e-20);
        total += sum(&|i| a[i] * a[i] + b[i] * b[i]);
    }
    10.0 * (explained / (total - explained).max(1e-6 * total)).log10()
}
