//! Why a transcript cannot be aligned with its audio.

use otolith_text::{Word, join_words};

use super::words::is_sayable;

/// The words that a message quotes.
const QUOTED: usize = 8;

/// Why a transcript cannot be aligned with its audio.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Misfit {
    #[error("it has no transcript; add one, or use otolith transcribe")]
    NoText,

    #[error("aligning reads the audio twice, which a pipe does not allow; save it to a file first")]
    Pipe,

    #[error(
        "the model lacks the letters of most of the transcript, such as those of \"{example}\"; choose a \
         --model for its language"
    )]
    Alphabet { example: String },

    #[error(
        "the model cannot say most of the transcript, such as \"{example}\"; add the words to its lexicon.txt, \
         or choose a --model for their language"
    )]
    Lexicon { example: String },

    #[error(
        "the transcript does not belong to this audio, in which the model hears no speech; check the files"
    )]
    NoSpeech,

    #[error(
        "the transcript does not belong to this audio: the model hears {found} of its {words} words. The text \
         starts \"{text}\", and the speech \"{heard}\"; check the files, and that the model knows the language"
    )]
    OtherSpeech { found: usize, words: usize, text: String, heard: String },
}

impl Misfit {
    /// As it is put for a model that looks words up.
    pub(super) fn for_lexicon(self) -> Self {
        if let Self::Alphabet { example } = self { Self::Lexicon { example } } else { self }
    }

    /// For a `text` of which too few words were `found`.
    pub(super) fn new(found: usize, text: &[Word], heard: &[Word]) -> Self {
        if heard.is_empty() {
            return Self::NoSpeech;
        }
        let words = text.iter().filter(|word| is_sayable(word)).count();
        let [text, heard] = [text, heard].map(|words| join_words(&words[..words.len().min(QUOTED)]));
        Self::OtherSpeech { found, words, text, heard }
    }
}
