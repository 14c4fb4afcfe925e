//! Keeps words out of the pauses beside them. A transducer's last token often lasts well into one.

use otolith_models::aligning::Placer;
use otolith_models::{Heard, Recognizer, Task};

use crate::pipeline::levels::{FRAME_RATE, Levels, NOTHING, quantile};

/// Sound is no part of a word if it is this many decibels below the word's peak.
const INAUDIBLE: f32 = 35.0;
/// Nor if it is within this many of the clip's background, and at least `FAINT` below that peak.
const BACKGROUND: f32 = 8.0;
const FAINT: f32 = 15.0;
/// The frames of a pause, which is longer than the closure of a stop.
const PAUSE: usize = 14;
/// The frames by which an edge can be out.
const REACH: usize = 40;
/// The frames that a word always keeps.
const CORE: usize = 6;

/// Moves the start and the end of each word of a clip out of any pause.
pub(super) fn tighten<'a>(
    times: impl Iterator<Item = (&'a mut f64, &'a mut f64)>,
    clip: &[f32],
    model: &Placer,
) {
    let (edges, overrun) = (Edges::new(clip, model.recognizer().rate()), model.overrun());
    let mut times = times.peekable();
    while let Some((start, end)) = times.next() {
        // Noise can hide a pause from the levels, but not from the model.
        let is_before_pause = times.peek().is_none_or(|(next, _)| **next > *end);
        if is_before_pause && *end - *start > 2.0 * overrun {
            *end -= overrun;
        }
        (*start, *end) = edges.tighten(*start, *end);
    }
}

/// The loudness of a clip.
struct Edges {
    levels: Vec<f32>,
    background: f32,
}

impl Edges {
    fn new(clip: &[f32], rate: u32) -> Self {
        let levels = Levels::new(clip, rate).smoothed(1);
        Self { background: quantile(levels.iter().copied().filter(|level| *level > NOTHING), 0.05), levels }
    }

    /// The start and the end of a word, without any pause at either.
    fn tighten(&self, start: f64, end: f64) -> (f64, f64) {
        let [first, last] = [start, end].map(|time| (time * FRAME_RATE as f64).round() as usize);
        let levels = self.levels.get(first..last.min(self.levels.len())).unwrap_or_default();
        let peak = quantile(levels.iter().copied(), 1.0);
        let threshold = (self.background + BACKGROUND).min(peak - FAINT).max(peak - INAUDIBLE);
        let is_quiet = |level: &&f32| **level < threshold;

        let lead =
            levels.iter().take(levels.len().saturating_sub(CORE).min(REACH)).take_while(is_quiet).count();
        let mut late = (lead + CORE).max(levels.len().saturating_sub(REACH))..levels.len();
        let pause = late.find(|at| levels[*at..].iter().take(PAUSE).all(|level| is_quiet(&level)));
        let after = |frames: usize| start + frames as f64 / FRAME_RATE as f64;
        (after(lead), pause.map_or(end, after))
    }
}

/// A recogniser whose words are [tightened](tighten).
pub(super) struct Tightened<'a>(pub &'a Placer);

impl Recognizer for Tightened<'_> {
    fn rate(&self) -> u32 {
        self.0.recognizer().rate()
    }

    fn knows_only_its_corpus(&self) -> bool {
        self.0.recognizer().knows_only_its_corpus()
    }

    fn longest_utterance(&self) -> Option<f64> {
        self.0.recognizer().longest_utterance()
    }

    fn heeds_languages(&self) -> bool {
        self.0.recognizer().heeds_languages()
    }

    fn check(&self, task: &Task) -> Result<(), String> {
        self.0.recognizer().check(task)
    }

    fn recognize(&self, clips: &[&[f32]], task: &Task) -> Vec<Heard> {
        let mut results = self.0.recognizer().recognize(clips, task);
        for (heard, clip) in results.iter_mut().zip(clips) {
            tighten(heard.words.iter_mut().map(|word| (&mut word.start, &mut word.end)), clip, self.0);
        }
        results
    }
}
