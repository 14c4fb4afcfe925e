//! NVIDIA's Parakeet: a FastConformer encoder with a CTC or a token-and-duration transducer head.

mod aligning;
mod config;
mod encoder;
mod guesses;
mod tdt;
pub(crate) mod tuning;
mod voices;

use std::path::Path;

use burn::prelude::*;
use otolith_audio::features::{LogMel, MelConfig, normalize};
use otolith_nn::{HostMatrix, Linear, Loader, Weights};
use otolith_text::vocabulary::{Token, Vocabulary};
use rayon::prelude::*;

use self::config::{Config, EncoderConfig, HeadConfig};
use self::encoder::Encoder;
use self::tdt::TdtDecoder;
pub(crate) use self::voices::Voices;
use crate::batch::Encoded;
use crate::folder::{self, Checked, Error};
use crate::guide::{Guide, Profile};
use crate::memo::Memo;
use crate::tuning::hub;
use crate::{Heard, Recognizer, Task, ctc};

/// The longest utterances that the models were trained on.
const MAX_SECONDS: usize = 40;

const CTC_PROFILE: Profile =
    Profile { beam: 16, max_beam: ctc::MAX_BEAM, lm_weight: 0.2, lists_repeats: false };
const TDT_PROFILE: Profile = Profile { max_beam: 32, lm_weight: 0.1, ..CTC_PROFILE };

/// The languages of `parakeet-tdt-0.6b-v3`, as its model card lists them.
pub const PARAKEET_LANGUAGES: [&str; 25] = [
    "bg", "cs", "da", "de", "el", "en", "es", "et", "fi", "fr", "hr", "hu", "it", "lt", "lv", "mt", "nl",
    "pl", "pt", "ro", "ru", "sk", "sl", "sv", "uk",
];

/// A Parakeet model, with its features and its vocabulary.
pub struct Parakeet {
    mel: LogMel,
    encoder: Encoder,
    /// From the encoder to the CTC logits, or to the width of the joint network.
    projection: Linear,
    head: Head,
    vocabulary: Vocabulary,
    languages: Option<Vec<String>>,
    memo: Option<Memo>,
    device: Device,
}

enum Head {
    Ctc { blank: u32 },
    Tdt(Box<TdtDecoder>),
}

impl Parakeet {
    /// Loads a model that transformers saved.
    pub fn load(loader: Loader) -> Result<Self, Error> {
        let config = Config::read(loader.folder, folder::CONFIG)?;
        Self::new(loader.folder, &config, loader.form.device(), |mel| {
            let settings = format!("{config:?} {}", max_frames(mel, &config.encoder_config));
            loader.load(&settings, |weights| load_layers(&weights, &config, mel))
        })
    }

    fn new(
        folder: &Path,
        config: &Config,
        device: Device,
        layers: impl FnOnce(MelConfig) -> Result<(Encoder, Linear, Head), otolith_nn::Error>,
    ) -> Result<Self, Error> {
        let mel = config::read_features(folder, config.encoder_config.num_mel_bins)?;
        let vocabulary = read_vocabulary(folder, config)?;
        let (languages, (encoder, projection, head)) = (languages(folder, &vocabulary)?, layers(mel)?);
        Ok(Self {
            mel: LogMel::new(mel),
            encoder,
            projection,
            head,
            vocabulary,
            languages,
            memo: None,
            device,
        })
    }

    /// The best tokens of each clip, timed in encoder frames.
    pub fn tokens(&self, clips: &[&[f32]]) -> Vec<Vec<Token>> {
        let encoded = self.encode_all(clips, None);
        match &self.head {
            Head::Tdt(decoder) => decoder.greedy(&encoded.sequences(), &self.device),
            Head::Ctc { blank } => encoded.greedy_ctc(*blank),
        }
    }

    /// The encoder's output for clips, one after another, after the head's first linear layer:
    /// `[frames, outputs]`. Each clip must be from one hop to 40 s long.
    pub fn encode(&self, clips: &[&[f32]]) -> HostMatrix {
        let features: Vec<_> = clips.par_iter().map(|clip| features(&self.mel, clip)).collect();
        let (encoded, _) = self.encoder.forward_clips(&features, self.mel.config().bins, &self.device);
        HostMatrix::new(self.projection.forward(encoded))
    }

    fn encode_all(&self, clips: &[&[f32]], memo: Option<&Memo>) -> Encoded {
        Encoded::recalling(memo, clips, |clip| self.frames(clip), |batch| self.encode(batch))
    }

    fn languages(&self) -> Option<Vec<&str>> {
        Some(self.languages.as_ref()?.iter().map(String::as_str).collect())
    }

    fn profile(&self) -> Profile {
        match self.head {
            Head::Ctc { .. } => CTC_PROFILE,
            Head::Tdt(_) => TDT_PROFILE,
        }
    }

    fn hear(&self, clips: &[&[f32]], task: &Task, memo: Option<&Memo>) -> Vec<Heard> {
        let frame_seconds = (self.mel.config().hop * self.encoder.factor()) as f64 / f64::from(self.rate());
        let guide = Guide::new(task, self.profile(), &self.vocabulary, frame_seconds);
        let (encoded, beam) =
            (self.encode_all(clips, memo), task.needs_beam().then(|| self.profile().beam(task)));
        match (&self.head, beam) {
            (Head::Ctc { blank }, _) => ctc::hear(&encoded, *blank, beam, guide),
            (Head::Tdt(decoder), Some(beam)) => {
                decoder.beam_search(&encoded.sequences(), beam, guide, &self.device)
            }
            (Head::Tdt(decoder), None) => {
                let results = decoder.greedy(&encoded.sequences(), &self.device);
                results.iter().map(|tokens| guide.heard(tokens, None, Vec::new())).collect()
            }
        }
    }

    /// Checks the endings of both the search's words and the unguided ones, and encodes each only once.
    fn drop_guesses(&self, results: &mut [Heard], clips: &[&[f32]], task: &Task) {
        let passing = Memo::default();
        let hear = |endings: &[&[f32]], task: &Task| -> Vec<_> {
            let heard = self.hear(endings, task, self.memo.as_ref().or(Some(&passing)));
            heard.into_iter().map(|heard| heard.words).collect()
        };
        let words = results.iter_mut().map(|heard| &mut heard.words);
        guesses::drop_guesses(words, clips, self.rate(), |endings| hear(endings, task));
        if task.needs_beam() {
            let unguided = results.iter_mut().map(|heard| heard.unguided.get_or_insert_default());
            guesses::drop_guesses(unguided, clips, self.rate(), |endings| hear(endings, &Task::default()));
        }
    }

    fn frames(&self, clip: &[f32]) -> usize {
        (clip.len() / self.mel.config().hop).div_ceil(self.encoder.factor())
    }
}

fn read_vocabulary(folder: &Path, config: &Config) -> Result<Vocabulary, Error> {
    folder::read(folder, folder::TOKENIZER, |json| Vocabulary::from_tokenizer_json(json, config.vocab_size))
}

/// No file of the originals states them, but their vocabularies tell them apart.
fn languages(folder: &Path, vocabulary: &Vocabulary) -> Result<Option<Vec<String>>, Error> {
    let guess = match vocabulary.pieces().len() {
        8193 => Some(&PARAKEET_LANGUAGES[..]),
        1025 if vocabulary.spelling().is_ascii() => Some(&["en"][..]),
        _ => None,
    };
    hub::languages(folder, guess)
}

fn load_layers(
    weights: &Weights,
    config: &Config,
    mel: MelConfig,
) -> Result<(Encoder, Linear, Head), otolith_nn::Error> {
    let head = match &config.head {
        HeadConfig::Ctc { blank } => Head::Ctc { blank: *blank },
        HeadConfig::Tdt(tdt) => Head::Tdt(Box::new(TdtDecoder::load(weights, tdt, config.vocab_size)?)),
    };
    load_encoder(weights, config, mel).map(|(encoder, projection)| (encoder, projection, head))
}

/// With the head's first linear layer.
fn load_encoder(
    weights: &Weights,
    config: &Config,
    mel: MelConfig,
) -> Result<(Encoder, Linear), otolith_nn::Error> {
    let (name, outputs) = match &config.head {
        HeadConfig::Ctc { .. } => ("ctc_head", config.vocab_size),
        HeadConfig::Tdt(tdt) => ("encoder_projector", tdt.decoder_hidden_size),
    };
    let sizes = &config.encoder_config;
    let projection = Linear::load(weights.at(name), sizes.hidden_size, outputs)?;
    Ok((Encoder::load(weights.at("encoder"), sizes, max_frames(mel, sizes))?, projection))
}

/// A clip's normalised `[frames, bins]`.
fn features(mel: &LogMel, clip: &[f32]) -> Vec<f32> {
    let mut features = mel.compute(clip);
    normalize(&mut features, mel.config().bins);
    features
}

/// The most frames of one clip, after subsampling.
fn max_frames(mel: MelConfig, sizes: &EncoderConfig) -> usize {
    (MAX_SECONDS * mel.rate as usize / mel.hop).div_ceil(sizes.subsampling_factor)
}

impl Recognizer for Parakeet {
    fn rate(&self) -> u32 {
        self.mel.config().rate
    }

    fn keep_encodings(&mut self) {
        self.memo.get_or_insert_default();
    }

    fn check(&self, task: &Task) -> Result<(), String> {
        task.check_plain(self.languages().as_deref(), self.profile())
    }

    fn recognize(&self, clips: &[&[f32]], task: &Task) -> Vec<Heard> {
        let (mut results, language) =
            (self.hear(clips, task, self.memo.as_ref()), task.only_language(self.languages().as_deref()));
        if matches!(self.head, Head::Tdt(_)) {
            self.drop_guesses(&mut results, clips, task);
        }
        results.into_iter().map(|heard| heard.in_language(&language)).collect()
    }
}
