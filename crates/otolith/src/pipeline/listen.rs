//! Runs the model over a batch of windows.

use otolith_models::Recognizer;
use otolith_text::Word;
use rayon::prelude::*;

use super::squeeze::Squeezed;

/// The words of each window, timed from its start.
pub(super) fn listen(model: &dyn Recognizer, windows: &[&[f32]]) -> Vec<Vec<Word>> {
    // On a worker, the model's many small parallel steps start without waking another thread.
    rayon::scope(|_| {
        let squeezed: Vec<_> = windows.par_iter().map(|window| Squeezed::new(window, model.rate())).collect();
        let mut heard = model.recognize(&squeezed.iter().map(|clip| &clip.samples[..]).collect::<Vec<_>>());
        for (words, clip) in heard.iter_mut().zip(&squeezed) {
            for word in words {
                (word.start, word.end) = clip.restore(word.start, word.end);
            }
        }
        heard
    })
}
