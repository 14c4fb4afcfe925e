//! The one stand-in for a model.

use otolith_models::{Heard, Recognizer, Task};

use super::*;

/// Hears one word in any clip that is not empty.
pub struct Fake;

impl Recognizer for Fake {
    fn rate(&self) -> u32 {
        RATE
    }

    fn check(&self, _task: &Task) -> Result<(), String> {
        Ok(())
    }

    fn recognize(&self, clips: &[&[f32]], _task: &Task) -> Vec<Heard> {
        let hear = |clip: &&[f32]| {
            let sound = (!clip.is_empty()).then(|| word("Sound.", 0.0, clip.len() as f64 / f64::from(RATE)));
            Heard { words: sound.into_iter().collect(), ..Heard::default() }
        };
        clips.iter().map(hear).collect()
    }
}
