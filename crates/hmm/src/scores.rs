//! What a search needs of an acoustic model.

/// How well each tied state fits each frame of one clip.
pub trait AcousticScores {
    /// How many frames the clip has.
    fn frames(&self) -> usize;

    /// How many states the model has.
    fn states(&self) -> usize;

    /// A log-likelihood, up to a constant for the frame. It is cheapest to go through the frames in order.
    fn score(&mut self, frame: usize, state: u32) -> f32;
}

/// Scores that are all known.
#[derive(Clone, Debug)]
pub struct ScoreTable {
    /// `[frames, states]`
    pub values: Vec<f32>,
    /// At least one.
    pub states: usize,
}

impl AcousticScores for ScoreTable {
    fn frames(&self) -> usize {
        self.values.len() / self.states
    }

    fn states(&self) -> usize {
        self.states
    }

    fn score(&mut self, frame: usize, state: u32) -> f32 {
        self.values[frame * self.states + state as usize]
    }
}

/// Asks for each score once, though many phones share a state.
pub(crate) struct Remembered<'a> {
    scores: &'a mut dyn AcousticScores,
    /// Each state's latest frame and score.
    latest: Vec<(u32, f32)>,
}

impl<'a> Remembered<'a> {
    pub fn new(scores: &'a mut dyn AcousticScores) -> Self {
        Self { latest: vec![(u32::MAX, 0.0); scores.states()], scores }
    }

    #[inline(always)]
    pub fn score(&mut self, frame: usize, state: u32) -> f32 {
        let latest = &mut self.latest[state as usize];
        if latest.0 != frame as u32 {
            *latest = (frame as u32, self.scores.score(frame, state));
        }
        latest.1
    }
}
