//! Places given words in short clips, with a CTC model or a token-and-duration transducer.

mod script;
mod speller;

use otolith_nn::Loader;
use otolith_text::Word;
use otolith_text::vocabulary::{Token, Vocabulary};
use rayon::prelude::*;

pub(crate) use self::script::{Distribution, Script};
use self::speller::Speller;
use crate::batch::Encoded;
use crate::{Error, Hybrid, Parakeet, Recognizer, Wav2Vec2, espnet, folder, hybrid};

/// Why a model cannot align, worded to follow its name.
pub type Refusal = &'static str;

/// Why Whisper cannot.
pub const WHISPER_REFUSAL: Refusal = "cannot align: Whisper scores whole phrases, and gives no probability of \
                                      a token at each frame; choose parakeet, parakeet-ctc or wav2vec2";

/// A model that scores its tokens frame by frame.
pub(crate) trait Alignable: Recognizer {
    fn vocabulary(&self) -> &Vocabulary;

    fn blank(&self) -> u32;

    fn frame_seconds(&self) -> f64;

    /// Whether its scores depend on the tokens so far, and its tokens have durations.
    fn is_transducer(&self) -> bool {
        false
    }

    /// The frames that [`Self::force`] takes.
    fn encode_clips(&self, clips: &[&[f32]]) -> Encoded;

    /// The tokens of each word of a clip, from its `[frames][width]`.
    fn force(&self, frames: &[&[f32]], script: &Script) -> Vec<Vec<Token>> {
        script.by_ctc(frames)
    }
}

/// Up to 30 s of audio, and the words that may be in it.
#[derive(Clone, Debug)]
pub struct Clip {
    /// At the model's rate.
    pub samples: Vec<f32>,
    /// In order. Each is looked for between its `start` and its `end`; the narrower, the faster.
    pub words: Vec<Word>,
}

/// Where a word was found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    /// When it starts, in seconds.
    pub start: f64,
    /// When it ends.
    pub end: f64,
    /// The model's probability for it, from 0 to 1.
    pub confidence: f32,
}

/// A model that both recognises words and places given ones.
pub struct Placer {
    model: Box<dyn Alignable>,
    speller: Speller,
}

impl Placer {
    /// Loads a model as [`load`](crate::load) does, or says why it is of no use for this.
    pub fn load(loader: Loader) -> Result<Result<Self, Refusal>, Error> {
        #[derive(serde::Deserialize)]
        struct Kind {
            model_type: String,
        }
        let model_type = if espnet::is_espnet(loader.folder) {
            hybrid::MODEL_TYPE.into()
        } else {
            folder::read_json::<Kind>(loader.folder, folder::CONFIG)?.model_type
        };
        let model: Box<dyn Alignable> = match &model_type[..] {
            "parakeet_tdt" | "parakeet_ctc" => Box::new(Parakeet::load(loader)?),
            "wav2vec2" => Box::new(Wav2Vec2::load(loader)?),
            hybrid::MODEL_TYPE => match Hybrid::load(loader)? {
                model if model.talkers() > 1 => {
                    return Ok(Err("cannot align: it writes several talkers at once; choose a model of one"));
                }
                model if model.tells_encoder_the_language() => {
                    return Ok(Err(
                        "cannot align: its encoder is conditioned on the language; choose another variant",
                    ));
                }
                model if model.has_ctc() => Box::new(model),
                _ => return Ok(Err("cannot align: it was trained without CTC; choose a model that has it")),
            },
            "whisper" => return Ok(Err(WHISPER_REFUSAL)),
            _ => {
                return Ok(Err("cannot align: it is not a CTC, a TDT or an HMM recogniser; choose parakeet"));
            }
        };
        Ok(Ok(Self { speller: Speller::new(model.vocabulary(), model.blank()), model }))
    }

    /// The same model, to recognise with.
    pub fn recognizer(&self) -> &dyn Recognizer {
        &*self.model
    }

    /// The seconds by which a word before a pause tends to end late. A transducer's last token lasts
    /// until the frame that it next looks at.
    pub fn overrun(&self) -> f64 {
        if self.model.is_transducer() { self.model.frame_seconds() } else { 0.0 }
    }

    /// Whether it can look for a word: one with letters that it has, in any case, and no digits.
    pub fn can_spell(&self, word: &Word) -> bool {
        self.speller.spell(word).is_some()
    }

    /// The place of each word of each clip, unless it cannot be spelt or the clip is better explained
    /// without it. The confidence is the geometric mean of its tokens' probabilities.
    pub fn place(&self, clips: &[Clip]) -> Vec<Vec<Option<Placement>>> {
        let encoded =
            self.model.encode_clips(&clips.iter().map(|clip| &clip.samples[..]).collect::<Vec<_>>());
        let placed = clips.par_iter().zip(encoded.sequences()).map(|(clip, frames)| {
            let script = Script::new(&clip.words, &self.speller, &*self.model);
            self.model.force(&frames, &script).into_iter().map(|tokens| script.placement(tokens)).collect()
        });
        placed.collect()
    }
}
