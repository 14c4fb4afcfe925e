//! Energies and gains.

/// The sum of the squares.
pub fn energy(samples: &[f32]) -> f64 {
    // Separate sums vectorise, and short runs keep them exact enough.
    let of_run = |run: &[f32]| {
        let (rows, rest) = run.as_chunks::<16>();
        let mut sums = [0.0; 16];
        for row in rows {
            sums = std::array::from_fn(|lane| sums[lane] + row[lane] * row[lane]);
        }
        f64::from(sums.into_iter().chain(rest.iter().map(|sample| sample * sample)).sum::<f32>())
    };
    samples.chunks(4096).map(of_run).sum()
}

/// The gain that puts a sound of energy `own` at `db` decibels below `reference`, unless it is silent.
pub fn gain_below(reference: f64, own: f64, db: f64) -> Option<f32> {
    Some(((reference / own).sqrt() * 10f64.powf(-db / 20.0)) as f32).filter(|gain| gain.is_finite())
}

/// Adds `gain` times `samples` to `sum`, as far as both go.
pub fn add_scaled(sum: &mut [f32], samples: &[f32], gain: f32) {
    sum.iter_mut().zip(samples).for_each(|(sum, sample)| *sum += gain * sample);
}
