//! NVIDIA's Parakeet: a FastConformer encoder with a CTC or a token-and-duration transducer head.

mod config;
mod encoder;
mod tdt;

use burn::prelude::*;
use otolith_audio::features::{LogMel, normalize};
use otolith_nn::{Cpu, HostMatrix, Linear, Loader, from_rows, most_probable};
use otolith_search::ctc;
use otolith_text::Word;
use otolith_text::vocabulary::{Token, Vocabulary};
use rayon::prelude::*;

use self::config::{Config, HeadConfig};
use self::encoder::Encoder;
use self::tdt::TdtDecoder;
use crate::Recognizer;
use crate::folder::{self, Checked, Error};

pub(crate) const MODEL_TYPES: [&str; 2] = ["parakeet_tdt", "parakeet_ctc"];

/// The longest utterances that the models were trained on.
const MAX_SECONDS: usize = 40;
/// Encoder frames that share a pass over the weights: enough to hide the time that they take to
/// arrive from memory, and few enough that the frames themselves stay in cache.
const BATCH_FRAMES: usize = 400;

/// The model card's list for `parakeet-tdt-0.6b-v3`.
const EUROPEAN: [&str; 25] = [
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
    languages: Option<&'static [&'static str]>,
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
        let (sizes, tokens) = (&config.encoder_config, config.vocab_size);
        let mel = config::read_features(loader.folder, sizes.num_mel_bins)?;
        let vocabulary = folder::read(loader.folder, "tokenizer.json", |json| {
            Vocabulary::from_tokenizer_json(json, tokens)
        })?;
        let max_frames = (MAX_SECONDS * mel.rate as usize / mel.hop).div_ceil(sizes.subsampling_factor);
        let (encoder, projection, head) = loader.load(&format!("{config:?} {max_frames}"), |weights| {
            let (name, outputs, head) = match &config.head {
                HeadConfig::Ctc { blank } => ("ctc_head", tokens, Head::Ctc { blank: *blank }),
                HeadConfig::Tdt(tdt) => {
                    let decoder = Box::new(TdtDecoder::load(&weights, tdt, tokens)?);
                    ("encoder_projector", tdt.decoder_hidden_size, Head::Tdt(decoder))
                }
            };
            let projection = Linear::load(weights.at(name), sizes.hidden_size, outputs)?;
            Ok((Encoder::load(weights.at("encoder"), sizes, max_frames)?, projection, head))
        })?;
        // No file states the languages, but the released models' vocabularies tell them apart.
        let languages = match tokens {
            8193 => Some(&EUROPEAN[..]),
            1025 if vocabulary.is_ascii() => Some(&["en"][..]),
            _ => None,
        };
        Ok(Self {
            mel: LogMel::new(mel),
            encoder,
            projection,
            head,
            vocabulary,
            languages,
            device: loader.form.device(),
        })
    }

    /// The best tokens of each clip, timed in encoder frames.
    pub fn tokens(&self, clips: &[&[f32]]) -> Vec<Vec<Token>> {
        let batches = self.batches(clips);
        let encoded: Vec<_> =
            batches.par_iter().with_max_len(1).map(|batch| self.encode(batch, clips)).collect();
        let mut sequences = vec![Vec::new(); clips.len()];
        for (batch, output) in batches.iter().zip(&encoded) {
            let mut rows = output.rows();
            for clip in batch {
                sequences[*clip].extend(rows.by_ref().take(self.frames(clips[*clip])));
            }
        }
        match &self.head {
            Head::Tdt(decoder) => decoder.greedy(&sequences, &self.device),
            Head::Ctc { blank } => {
                let best = |logits: &&[f32]| most_probable(Cpu::current(), logits);
                let decode = |frames: &Vec<_>| {
                    ctc::greedy(frames.iter().map(best).map(|(id, p)| (id as u32, p)), *blank)
                };
                sequences.par_iter().map(decode).collect()
            }
        }
    }

    /// The encoder's output for a clip, after the head's first linear layer: `[frames, outputs]`.
    /// The clip must be at least one hop long.
    pub fn encode_one(&self, clip: &[f32]) -> HostMatrix {
        self.encode(&[0], &[clip])
    }

    fn encode(&self, batch: &[usize], clips: &[&[f32]]) -> HostMatrix {
        let bins = self.mel.config().bins;
        let features = batch.par_iter().map(|clip| {
            let mut features = self.mel.compute(clips[*clip]);
            normalize(&mut features, bins);
            features
        });
        let features: Vec<_> = features.collect();
        let lengths: Vec<_> = features.iter().map(|features| features.len() / bins).collect();
        let (encoded, _) =
            self.encoder.forward(from_rows(features.iter().map(Vec::as_slice), bins, &self.device), &lengths);
        HostMatrix::new(self.projection.forward(encoded))
    }

    fn frames(&self, clip: &[f32]) -> usize {
        (clip.len() / self.mel.config().hop).div_ceil(self.encoder.factor())
    }

    /// Shares out the clips that have frames into batches of about equal size.
    fn batches(&self, clips: &[&[f32]]) -> Vec<Vec<usize>> {
        let mut order: Vec<_> =
            clips.iter().map(|clip| self.frames(clip)).zip(0..).filter(|(frames, _)| *frames > 0).collect();
        order.sort_unstable();
        let mut count = order.iter().map(|(frames, _)| frames).sum::<usize>().div_ceil(BATCH_FRAMES);
        if count > rayon::current_num_threads() {
            count = count.next_multiple_of(rayon::current_num_threads());
        }
        let mut batches = vec![(0, Vec::new()); count.min(order.len())];
        for (frames, clip) in order.into_iter().rev() {
            let (size, members) =
                batches.iter_mut().min_by_key(|(size, _)| *size).expect("a batch for every clip");
            *size += frames;
            members.push(clip);
        }
        batches.into_iter().map(|(_, members)| members).collect()
    }
}

impl Recognizer for Parakeet {
    fn rate(&self) -> u32 {
        self.mel.config().rate
    }

    fn max_samples(&self) -> usize {
        MAX_SECONDS * self.rate() as usize
    }

    fn languages(&self) -> Option<&[&str]> {
        self.languages
    }

    fn recognize(&self, clips: &[&[f32]]) -> Vec<Vec<Word>> {
        let frame_seconds = (self.mel.config().hop * self.encoder.factor()) as f64 / f64::from(self.rate());
        self.tokens(clips).iter().map(|tokens| self.vocabulary.words(tokens, frame_seconds)).collect()
    }
}
