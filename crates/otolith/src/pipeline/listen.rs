//! Runs the model over a batch of windows, and again over speech that it passed over.
//!
//! Given a long window, a model may skip a whole sentence: a repeated one, a quieter one, or one in
//! another voice. Heard by itself, the same sentence comes out right. Likewise, a model that loops or
//! loses count of repeats gets them right in shorter clips.

use std::ops::Range;

use otolith_audio::voice_likelihood;
use otolith_models::{Heard, Recognizer, Task};
use rayon::prelude::*;

use super::cutter::Window;
use super::plausibility::{is_convincing, is_speech};
use super::squeeze::{Squeezed, Squeezer};
use super::{Listened, gaps};
use crate::NBest;

/// How many times a window is heard at most: once whole, then its gaps, then theirs.
const ROUNDS: usize = 4;
/// A gap is heard again if it is at least this likely to hold a voice.
const MIN_VOICE: f32 = 0.75;
/// A model that pays for 30 s whatever it hears, and skips phrases rather than words, gets no shorter gap than this.
const SHORTEST_PADDED_GAP: f32 = 1.3;

/// A stretch of a window, ready for the model.
struct Clip {
    window: usize,
    span: Range<usize>,
    audio: Squeezed,
    /// Whether the model has heard it before, and found no words.
    is_gap: bool,
}

/// The words of each window, timed from its start.
pub(super) fn listen(model: &dyn Recognizer, task: &Task, windows: &[&Window]) -> Vec<Listened> {
    let windows: Vec<_> = windows.iter().map(|window| &window.samples[..]).collect();
    let (rate, squeezer) = (model.rate(), Squeezer::new(model.rate()));
    let mut results = vec![Listened::default(); windows.len()];
    let mut pending: Vec<_> =
        windows.iter().enumerate().map(|(index, window)| (index, 0..window.len(), false)).collect();
    for rounds_left in (0..ROUNDS).rev() {
        let clips = pending.par_drain(..).map(|(window, span, is_gap)| Clip {
            window,
            audio: squeezer.squeeze(&windows[window][span.clone()]),
            span,
            is_gap,
        });
        let clips: Vec<_> =
            clips.filter(|clip| !clip.is_gap || is_worth_hearing(model, &clip.audio.samples)).collect();
        let heard =
            model.recognize(&clips.iter().map(|clip| &clip.audio.samples[..]).collect::<Vec<_>>(), task);
        let plausible: Vec<_> = clips
            .par_iter()
            .zip(&heard)
            .map(|(clip, heard)| is_speech(heard, &clip.audio.samples, rate))
            .collect();
        for ((Clip { window, span, audio, is_gap }, heard), is_plausible) in
            clips.into_iter().zip(heard).zip(plausible)
        {
            // Where a model invents words, a closer look would only find more of them.
            if !is_plausible && !heard.own_words().is_empty() && !heard.overwhelmed && heard.failure.is_none()
            {
                continue;
            }
            let is_believed = is_plausible && (!is_gap || is_convincing(heard.own_words()));
            let Heard { mut words, alternatives, overwhelmed, failure, .. } = heard;
            if overwhelmed
                && rounds_left > 0
                && let halves @ [_, _] = &gaps::halves(windows[window], span.clone(), rate)[..]
            {
                pending.extend(halves.iter().map(|half| (window, half.clone(), is_gap || !is_plausible)));
                continue;
            }
            let offset = span.start as f64 / f64::from(rate);
            for word in &mut words {
                let (start, end) = audio.restore(word.start, word.end);
                (word.start, word.end) = (offset + start, offset + end);
            }
            if !is_believed {
                words.clear();
            } else if !alternatives.is_empty() {
                let end = span.end as f64 / f64::from(rate);
                results[window].nbest.push(NBest {
                    start: offset,
                    end,
                    channel: None,
                    speaker: None,
                    hypotheses: alternatives,
                });
            }
            if failure.is_some() {
                results[window].failure = failure;
            } else {
                pending.extend(
                    gaps::find(windows[window], span, &words, rate)
                        .into_iter()
                        .map(|gap| (window, gap, true)),
                );
            }
            gaps::fill(&mut results[window].words, words);
        }
    }
    results
}

fn is_worth_hearing(model: &dyn Recognizer, gap: &[f32]) -> bool {
    let is_long_enough = !model.pads_clips() || gap.len() as f32 >= SHORTEST_PADDED_GAP * model.rate() as f32;
    is_long_enough && voice_likelihood(gap, model.rate()) >= MIN_VOICE
}
