//! The one stand-in for a model.

use otolith_models::Recognizer;

use super::*;

/// Hears one word in any clip that is not empty.
pub struct Fake;

impl Recognizer for Fake {
    fn rate(&self) -> u32 {
        RATE
    }

    fn max_samples(&self) -> usize {
        length(30.0)
    }

    fn languages(&self) -> Option<&[&str]> {
        None
    }

    fn recognize(&self, clips: &[&[f32]]) -> Vec<Vec<Word>> {
        let hear = |clip: &[f32]| word("Sound.", 0.0, clip.len() as f64 / f64::from(RATE));
        clips.iter().map(|clip| if clip.is_empty() { vec![] } else { vec![hear(clip)] }).collect()
    }
}
