//! The mean and deviation of features, over one clip or a corpus.

/// Keeps a constant column from being divided by zero.
const EPSILON: f64 = 1e-5;

/// Running sums over the frames of `[frames, width]` features.
#[derive(Clone, Debug, PartialEq)]
pub struct Moments {
    frames: usize,
    sums: Vec<f64>,
    squares: Vec<f64>,
}

impl Moments {
    /// No frames yet. `width` must not be 0.
    pub fn new(width: usize) -> Self {
        Self { frames: 0, sums: vec![0.0; width], squares: vec![0.0; width] }
    }

    /// Counts the frames of `[frames, width]`.
    pub fn add(&mut self, features: &[f32]) {
        for frame in features.chunks_exact(self.sums.len()) {
            self.frames += 1;
            for ((sum, square), value) in self.sums.iter_mut().zip(&mut self.squares).zip(frame) {
                *sum += f64::from(*value);
                *square += f64::from(*value).powi(2);
            }
        }
    }

    /// Counts the frames that `other`, of the same width, has counted.
    pub fn merge(&mut self, other: &Self) {
        self.frames += other.frames;
        for (totals, more) in [(&mut self.sums, &other.sums), (&mut self.squares, &other.squares)] {
            totals.iter_mut().zip(more).for_each(|(total, more)| *total += more);
        }
    }

    /// The mean of each column, or zeros before the first frame.
    pub fn mean(&self) -> Vec<f32> {
        self.sums.iter().map(|sum| (sum / self.frames.max(1) as f64) as f32).collect()
    }

    /// The population deviation of each column. That of a constant column is 0, so mind dividing by it.
    pub fn deviation(&self) -> Vec<f32> {
        self.deviations(self.frames).map(|deviation| deviation as f32).collect()
    }

    /// Takes the mean from `[frames, width]` and divides by the population deviation.
    pub fn normalize(&self, features: &mut [f32]) {
        self.standardize(features, self.frames);
    }

    fn standardize(&self, features: &mut [f32], degrees_of_freedom: usize) {
        let scales =
            self.deviations(degrees_of_freedom).map(|deviation| (deviation + EPSILON).recip() as f32);
        let (means, scales): (_, Vec<_>) = (self.mean(), scales.collect());
        for frame in features.chunks_exact_mut(means.len()) {
            for ((value, mean), scale) in frame.iter_mut().zip(&means).zip(&scales) {
                *value = (*value - mean) * scale;
            }
        }
    }

    fn deviations(&self, degrees_of_freedom: usize) -> impl Iterator<Item = f64> {
        let [frames, divisor] = [self.frames, degrees_of_freedom].map(|count| count.max(1) as f64);
        let columns = self.sums.iter().zip(&self.squares);
        columns.map(move |(sum, square)| ((square - sum * sum / frames).max(0.0) / divisor).sqrt())
    }
}

/// Scales each bin of `[frames, bins]` to zero mean and unit sample variance over time, as NeMo does.
pub fn normalize(features: &mut [f32], bins: usize) {
    let mut moments = Moments::new(bins);
    moments.add(features);
    moments.standardize(features, moments.frames.saturating_sub(1));
}

/// The gradient of `[frames, bins]` features, given that of what [`normalize`] makes of them.
pub fn normalize_backward(features: &[f32], gradient: &[f32], bins: usize) -> Vec<f32> {
    let mut moments = Moments::new(bins);
    moments.add(features);
    let (frames, freedom) = (moments.frames, moments.frames.saturating_sub(1).max(1));
    let mut found = vec![0.0; features.len()];
    for (bin, (mean, deviation)) in moments.mean().into_iter().zip(moments.deviations(freedom)).enumerate() {
        let places = (bin..features.len()).step_by(bins);
        let terms =
            places.clone().map(|place| (f64::from(features[place] - mean), f64::from(gradient[place])));
        let (sum, along) = terms.clone().fold((0.0, 0.0), |(sum, along), (x, g)| (sum + g, along + x * g));
        let scale = (deviation + EPSILON).recip();
        let by_deviation = if deviation > 0.0 { scale * along / (freedom as f64 * deviation) } else { 0.0 };
        for (place, (x, g)) in places.zip(terms) {
            found[place] = (scale * (g - sum / frames as f64 - by_deviation * x)) as f32;
        }
    }
    found
}
