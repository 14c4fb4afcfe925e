//! What every model offers to the pipeline.

use std::num::NonZeroUsize;
use std::sync::Arc;

use otolith_text::Word;

/// What is asked of a model, beyond the words.
#[derive(Clone, Debug, Default)]
pub struct Task {
    /// The lower-case codes of the languages that may be spoken. Empty for any.
    pub languages: Vec<String>,
    /// Write English, whatever is spoken.
    pub translate: bool,
    /// Text that is taken to come before each clip, to suggest names and style.
    pub prompt: Option<String>,
    /// The width of the search. The default is 1, which is greedy.
    pub beam: Option<NonZeroUsize>,
}

impl Task {
    /// The width of the search.
    pub fn beam(&self) -> usize {
        self.beam.map_or(1, NonZeroUsize::get)
    }

    /// Whether the language with this code may be spoken.
    pub fn allows(&self, language: &str) -> bool {
        self.languages.is_empty() || self.languages.iter().any(|code| code == language)
    }

    /// Checks that a model knows the languages asked for.
    pub fn check_languages(&self, known: &[impl AsRef<str>]) -> Result<(), String> {
        let known: Vec<_> = known.iter().map(AsRef::as_ref).collect();
        match self.languages.iter().find(|code| !known.contains(&code.as_str())) {
            Some(code) => Err(format!("does not know the language '{code}'; it knows {}", known.join(", "))),
            None => Ok(()),
        }
    }

    /// Checks the task for a model that only transcribes, greedily, in these languages if they are known.
    pub(crate) fn check_plain(&self, known: Option<&[&str]>) -> Result<(), String> {
        let lacking = [
            (self.translate, "cannot translate; choose a Whisper model, such as whisper-small"),
            (self.prompt.is_some(), "takes no prompt; choose a Whisper model"),
            (self.beam() > 1, "has only a greedy search; use --beam 1, or choose a Whisper model"),
        ];
        match lacking.into_iter().find(|(asked, _)| *asked) {
            Some((_, reason)) => Err(reason.into()),
            None => known.map_or(Ok(()), |known| self.check_languages(known)),
        }
    }

    /// The label for the words of a model that does not say what it heard: the one language that it can be.
    pub(crate) fn only_language(&self, known: Option<&[&str]>) -> Option<Arc<str>> {
        match (&self.languages[..], known) {
            ([code], _) => Some(code.as_str().into()),
            (_, Some([code])) => Some((*code).into()),
            _ => None,
        }
    }
}

/// What a model made of one clip.
#[derive(Clone, Debug, Default)]
pub struct Heard {
    /// Timed from the start of the clip.
    pub words: Vec<Word>,
    /// The model looped, lost count of repeats or ran out of room. Shorter clips would fare better.
    pub overwhelmed: bool,
    /// How likely the model finds it that nobody speaks, if it can tell.
    pub no_speech: f32,
    /// Why some of the clip could not be transcribed.
    pub failure: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Heard {
    pub(crate) fn in_language(mut words: Vec<Word>, language: &Option<Arc<str>>) -> Self {
        words.iter_mut().for_each(|word| word.language.clone_from(language));
        Self { words, ..Self::default() }
    }
}

/// A model that turns short clips into timed words. Longer audio is the caller's to cut.
pub trait Recognizer: Send + Sync {
    /// The sample rate of the clips.
    fn rate(&self) -> u32;

    /// Whether a short clip costs as much as a long one.
    fn pads_clips(&self) -> bool {
        false
    }

    /// Why it cannot do a task, worded to follow the model's name.
    fn check(&self, task: &Task) -> Result<(), String>;

    /// Does a task that it has [checked](Self::check) on clips of up to 30 s. A clip's result does
    /// not depend on the others.
    fn recognize(&self, clips: &[&[f32]], task: &Task) -> Vec<Heard>;
}
