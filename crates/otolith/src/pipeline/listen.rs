//! Runs the model over a batch of windows, and again over speech that it passed over.
//!
//! Given a long window, a model may skip a whole sentence: a repeated one, a quieter one, or one in
//! another voice. Heard by itself, the same sentence comes out right.

use std::ops::Range;

use otolith_audio::voice_likelihood;
use otolith_models::Recognizer;
use otolith_text::Word;
use rayon::prelude::*;

use super::gaps;
use super::squeeze::{Squeezed, Squeezer};

/// How many times a window is heard at most: once whole, then its gaps, then theirs.
const ROUNDS: usize = 4;
/// A gap is heard again if it is at least this likely to hold a voice.
const MIN_VOICE: f32 = 0.75;

/// A stretch of a window, ready for the model.
struct Clip {
    window: usize,
    span: Range<usize>,
    audio: Squeezed,
}

/// The words of each window, timed from its start.
pub(super) fn listen(model: &dyn Recognizer, windows: &[&[f32]]) -> Vec<Vec<Word>> {
    let (rate, squeezer) = (model.rate(), Squeezer::new(model.rate()));
    let clip = |window: usize, span: Range<usize>| Clip {
        window,
        audio: squeezer.squeeze(&windows[window][span.clone()]),
        span,
    };
    let mut results = vec![Vec::new(); windows.len()];
    let mut clips: Vec<_> =
        windows.par_iter().enumerate().map(|(index, window)| clip(index, 0..window.len())).collect();
    for round in 0..ROUNDS {
        let heard = model.recognize(&clips.iter().map(|clip| &clip.audio.samples[..]).collect::<Vec<_>>());
        let mut unheard = Vec::new();
        for (Clip { window, span, audio }, mut words) in clips.into_iter().zip(heard) {
            let offset = span.start as f64 / f64::from(rate);
            for word in &mut words {
                let (start, end) = audio.restore(word.start, word.end);
                (word.start, word.end) = (offset + start, offset + end);
            }
            if round > 0 && !is_convincing(&words) {
                words.clear();
            }
            unheard
                .extend(gaps::find(windows[window], span, &words, rate).into_iter().map(|gap| (window, gap)));
            gaps::fill(&mut results[window], words);
        }
        let unheard = unheard.into_par_iter().map(|(window, span)| clip(window, span));
        clips = unheard.filter(|clip| voice_likelihood(&clip.audio.samples, rate) >= MIN_VOICE).collect();
    }
    results
}

/// Asked about a breath or a rustle, a model may well offer a word or two. Few words need more confidence.
fn is_convincing(words: &[Word]) -> bool {
    mean_confidence(words) >= 0.6 + 0.25 / words.len() as f32
}

fn mean_confidence(words: &[Word]) -> f32 {
    words.iter().map(|word| word.confidence).sum::<f32>() / words.len().max(1) as f32
}
