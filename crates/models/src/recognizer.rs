//! What every model offers to the pipeline.

use std::num::NonZeroUsize;
use std::sync::Arc;

use otolith_array::FrontEnd;
use otolith_text::{Word, language};

use crate::guide::{Guidance, Profile};

/// What is asked of a model, beyond the words.
#[derive(Clone, Debug, Default)]
pub struct Task {
    /// The lower-case codes of the languages that may be spoken. Empty for any.
    pub languages: Vec<String>,
    /// Write English, or the language that a model was trained to translate into, whatever is spoken.
    pub translate: bool,
    /// Text that is taken to come before each clip, to suggest names and style.
    pub prompt: Option<String>,
    /// The width of the search. The default is 10 for hybrid models. For others it is 1, which is greedy,
    /// unless the task needs a beam.
    pub beam: Option<NonZeroUsize>,
    /// How a hybrid model searches. The default is greedy for a beam of 1, and otherwise joint.
    pub search: Option<Search>,
    /// CTC's share of a hybrid model's score, from 0 to 1. The default is stored with the model.
    pub ctc_weight: Option<f32>,
    /// How many [alternatives](Heard::alternatives) are wanted.
    pub nbest: usize,
    /// A language model and hotwords.
    pub guidance: Guidance,
}

/// The searches of a hybrid CTC/attention model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    /// CTC's best label for each frame.
    Greedy,
    /// CTC prefix beam search, a frame at a time.
    Prefix,
    /// The same, after which the attention decoder scores the results.
    Rescore,
    /// CTC and the attention decoder together, a token at a time. Either may have all the weight.
    Joint,
}

/// One of a search's best results.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Alternative {
    /// Its words.
    pub text: String,
    /// The weighted sum of its shares.
    pub score: f32,
    /// What each scorer made of it.
    pub shares: Vec<Share>,
}

/// One scorer's part in a result's score.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Share {
    /// The recogniser's `ctc`, `decoder`, `transducer` or `acoustic`; or `lm`, `words`, `unknown` or `hotwords`.
    pub scorer: &'static str,
    /// What its score is multiplied by.
    pub weight: f32,
    /// A log-probability, or for the last three a count.
    pub score: f32,
}

impl Task {
    /// Whether greedy search will not do.
    pub fn needs_beam(&self) -> bool {
        self.beam.is_some_and(|beam| beam.get() > 1) || self.nbest > 0 || self.guidance.is_some()
    }

    /// Whether the language with this code may be spoken.
    pub fn allows(&self, code: &str) -> bool {
        self.languages.is_empty() || self.languages.iter().any(|asked| language::matches(asked, code))
    }

    /// Checks that a model knows the languages asked for.
    pub fn check_languages(&self, known: &[impl AsRef<str>]) -> Result<(), String> {
        let known: Vec<_> = known.iter().map(AsRef::as_ref).collect();
        match self.languages.iter().find(|code| language::find(code, &known).is_empty()) {
            Some(code) => Err(format!("does not know the language '{code}'; it knows {}", known.join(", "))),
            None => Ok(()),
        }
    }

    /// Checks the task for a model that only transcribes, with one search, in these languages if they are known.
    pub(crate) fn check_plain(&self, known: Option<&[&str]>, profile: Profile) -> Result<(), String> {
        self.check_transcription(known).and(self.check_not_hybrid())?;
        profile.check(self, profile.beam(self))
    }

    /// Checks the task for a model that only transcribes, in these languages if they are known.
    pub(crate) fn check_transcription(&self, known: Option<&[&str]>) -> Result<(), String> {
        refuse([
            (self.translate, "cannot translate; choose a Whisper model, such as whisper-small"),
            (self.prompt.is_some(), "takes no prompt; choose a Whisper model"),
        ])?;
        known.map_or(Ok(()), |known| self.check_languages(known))
    }

    /// Checks that nothing is asked that only a hybrid model can do.
    pub fn check_not_hybrid(&self) -> Result<(), String> {
        refuse([
            (self.search.is_some(), "has one search; --search is for models that otolith or ESPnet trained"),
            (
                self.ctc_weight.is_some(),
                "has one scorer; --ctc-weight is for models that otolith or ESPnet trained",
            ),
        ])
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

/// The first of the reasons that holds.
pub(crate) fn refuse<const N: usize>(reasons: [(bool, &str); N]) -> Result<(), String> {
    reasons.into_iter().find(|(holds, _)| *holds).map_or(Ok(()), |(_, reason)| Err(reason.into()))
}

/// What a model made of one clip.
#[derive(Clone, Debug, Default)]
pub struct Heard {
    /// Timed from the start of the clip.
    pub words: Vec<Word>,
    /// The words of greedy search with no scorers, if the others came from another search.
    pub unguided: Option<Vec<Word>>,
    /// The best results of the search, if they were asked for.
    pub alternatives: Vec<Alternative>,
    /// The model looped, lost count of repeats or ran out of room. Shorter clips would fare better.
    pub overwhelmed: bool,
    /// How likely the model finds it that nobody speaks, if it can tell.
    pub no_speech: f32,
    /// Why some of the clip could not be transcribed.
    pub failure: Option<Arc<dyn std::error::Error + Send + Sync>>,
    /// What the further talkers said, for a model of [several](Recognizer::talkers).
    pub others: Vec<Heard>,
}

impl Heard {
    /// What the model hears by itself. Whether anyone spoke, and in what language, is judged by these, so
    /// that no language model or hotword can sway it.
    pub fn own_words(&self) -> &[Word] {
        self.unguided.as_deref().unwrap_or(&self.words)
    }

    pub(crate) fn in_language(mut self, language: &Option<Arc<str>>) -> Self {
        self.words.iter_mut().for_each(|word| word.language.clone_from(language));
        self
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

    /// Whether it was trained on one corpus, and so is best given clips just as that corpus had them.
    fn knows_only_its_corpus(&self) -> bool {
        false
    }

    /// The seconds of the longest utterance that it was trained on, if that is known.
    fn longest_utterance(&self) -> Option<f64> {
        None
    }

    /// Whether it names languages, is told one or translates. It then needs each of a recording's utterances apart.
    fn heeds_languages(&self) -> bool {
        false
    }

    /// The front end that it was trained with, if it listens to a microphone array.
    fn front_end(&self) -> Option<Arc<dyn FrontEnd>> {
        None
    }

    /// How many transcripts it writes from one channel.
    fn talkers(&self) -> usize {
        1
    }

    /// From now on, keeps the encoder's output for every clip if it can, to hear the same clips again faster.
    fn keep_encodings(&mut self) {}

    /// Why it cannot do a task, worded to follow the model's name.
    fn check(&self, task: &Task) -> Result<(), String>;

    /// The part of a [checked](Self::check) task that it leaves undone, if any.
    fn caveat(&self, _: &Task) -> Option<String> {
        None
    }

    /// Does a task that it has [checked](Self::check) on clips of up to 30 s. A clip's result does
    /// not depend on the others.
    fn recognize(&self, clips: &[&[f32]], task: &Task) -> Vec<Heard>;
}
