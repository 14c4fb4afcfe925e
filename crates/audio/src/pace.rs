//! Faster or slower sound at the same pitch, by waveform-similarity overlap-add (Verhelst and Roelands 1993).

/// Longer than a voice's period, and shorter than its sounds.
const PIECE_SECONDS: f64 = 0.0125;
/// Either way, so that it spans the period of a low voice.
const REACH_SECONDS: f64 = 0.007;
const LANES: usize = 8;

/// Changes the pace of a short sound, such as a sentence, as its samples arrive. It keeps them all.
pub struct Pacer {
    speed: f64,
    piece: usize,
    reach: usize,
    input: Vec<f32>,
    /// Where the last piece that was taken ends.
    next: usize,
    written: usize,
}

impl Pacer {
    /// At a `speed` of 2, the sound takes half as long.
    pub fn new(rate: u32, speed: f64) -> Self {
        let [piece, reach] =
            [PIECE_SECONDS, REACH_SECONDS].map(|seconds| (seconds * f64::from(rate)) as usize);
        Self {
            speed,
            piece: (piece + 1).next_multiple_of(LANES),
            reach,
            input: Vec::new(),
            next: 0,
            written: 0,
        }
    }

    /// Takes the next samples, and gives those that are ready.
    pub fn push(&mut self, samples: &[f32]) -> Vec<f32> {
        self.input.extend(samples);
        let (mut output, length) = (Vec::new(), self.length());
        while self.needed() <= self.input.len() && self.written + self.piece <= length {
            self.write_piece(&mut output);
        }
        output
    }

    /// The last samples.
    pub fn finish(mut self) -> Vec<f32> {
        let (mut output, left) = (Vec::new(), self.length() - self.written);
        while output.len() < left {
            self.input.resize(self.needed().max(self.input.len()), 0.0);
            self.write_piece(&mut output);
        }
        output.truncate(left);
        output
    }

    /// Of the output, for the input so far.
    fn length(&self) -> usize {
        (self.input.len() as f64 / self.speed) as usize
    }

    /// The place in the input that the output has got to.
    fn due(&self) -> usize {
        (self.written as f64 * self.speed) as usize
    }

    /// The input that the next piece may read.
    fn needed(&self) -> usize {
        self.next.max(self.due() + self.reach) + self.piece
    }

    /// Fades from what follows the last piece into the piece most like it of those that are about due.
    fn write_piece(&mut self, output: &mut Vec<f32>) {
        let piece = |start: usize| &self.input[start..][..self.piece];
        let (following, due) = (piece(self.next), self.due());
        let starts = due.saturating_sub(self.reach)..=due + self.reach;
        let distances = starts.map(|start| (start, distance(following, piece(start))));
        let start = distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(due, |(start, _)| start);
        let pairs = following.iter().zip(piece(start)).enumerate();
        output.extend(pairs.map(|(place, (old, new))| old + (new - old) * place as f32 / self.piece as f32));
        (self.next, self.written) = (start + self.piece, self.written + self.piece);
    }
}

fn distance(first: &[f32], second: &[f32]) -> f32 {
    let pairs = first.as_chunks::<LANES>().0.iter().zip(second.as_chunks::<LANES>().0);
    let sums = pairs.fold([0.0; LANES], |sums, (a, b)| {
        std::array::from_fn(|lane| sums[lane] + (a[lane] - b[lane]).powi(2))
    });
    sums.iter().sum()
}
