//! Whisper's settings, as Hugging Face's files state them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use crate::folder::{self, Checked, Error, MAX_WIDTH, require, require_sizes};
use crate::tuning::hub::GENERATION;

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Config {
    pub num_mel_bins: usize,
    pub d_model: usize,
    pub encoder_layers: usize,
    pub encoder_attention_heads: usize,
    pub encoder_ffn_dim: usize,
    pub decoder_layers: usize,
    pub decoder_attention_heads: usize,
    pub decoder_ffn_dim: usize,
    pub max_source_positions: usize,
    pub max_target_positions: usize,
    pub vocab_size: usize,
    pub tie_word_embeddings: Option<bool>,
    activation_function: String,
}

impl Checked for Config {
    fn check(&self) -> Result<(), String> {
        require_sizes(&[
            ("num_mel_bins", self.num_mel_bins, 1024),
            ("d_model", self.d_model, MAX_WIDTH),
            ("encoder_layers", self.encoder_layers, 1024),
            ("encoder_attention_heads", self.encoder_attention_heads, 1024),
            ("encoder_ffn_dim", self.encoder_ffn_dim, MAX_WIDTH),
            ("decoder_layers", self.decoder_layers, 1024),
            ("decoder_attention_heads", self.decoder_attention_heads, 1024),
            ("decoder_ffn_dim", self.decoder_ffn_dim, MAX_WIDTH),
            ("vocab_size", self.vocab_size, 1 << 20),
        ])?;
        let divisible = [self.encoder_attention_heads, self.decoder_attention_heads]
            .iter()
            .all(|heads| self.d_model.is_multiple_of(*heads));
        require(divisible, "d_model", self.d_model, "a multiple of the numbers of heads")?;
        require(
            self.max_source_positions == 1500,
            "max_source_positions",
            self.max_source_positions,
            "1500",
        )?;
        require(
            (16..=8192).contains(&self.max_target_positions),
            "max_target_positions",
            self.max_target_positions,
            "from 16 to 8192",
        )?;
        require(
            self.activation_function == "gelu",
            "activation_function",
            &self.activation_function,
            "\"gelu\"",
        )
    }
}

impl Config {
    /// Turbo is the large encoder with a small decoder, trained again on transcription alone.
    pub fn is_turbo(&self) -> bool {
        (self.encoder_layers, self.decoder_layers) == (32, 4)
    }
}

/// Fine-tunes often lack this file, or parts of it.
#[derive(Default, Deserialize)]
struct Generation {
    is_multilingual: Option<bool>,
    lang_to_id: Option<BTreeMap<String, u32>>,
    suppress_tokens: Option<Vec<u32>>,
    begin_suppress_tokens: Option<Vec<u32>>,
    alignment_heads: Option<Vec<(usize, usize)>>,
}

/// The tokens that steer the decoder, and the other facts of decoding.
pub(super) struct Controls {
    /// Ends a transcript. All later tokens are controls.
    pub end: u32,
    pub start: u32,
    pub translate: u32,
    pub transcribe: u32,
    pub previous: u32,
    pub no_speech: u32,
    pub no_timestamps: u32,
    /// Empty for a model of English alone.
    pub languages: Vec<(Arc<str>, u32)>,
    /// Tokens for sounds and markup, which are never written.
    pub suppressed: Vec<u32>,
    /// Tokens that never come first.
    pub suppressed_first: Vec<u32>,
    /// The `(block, head)` pairs whose cross-attention follows the words.
    pub alignment_heads: Vec<(usize, usize)>,
}

#[derive(Deserialize)]
struct Tokenizer<'a> {
    #[serde(borrow)]
    added_tokens: Vec<AddedToken<'a>>,
}

#[derive(Deserialize)]
struct AddedToken<'a> {
    id: u32,
    #[serde(borrow)]
    content: std::borrow::Cow<'a, str>,
}

impl Controls {
    pub fn read(folder: &Path, config: &Config) -> Result<Self, Error> {
        let generation = if folder.join(GENERATION).exists() {
            folder::read_json(folder, GENERATION)?
        } else {
            Generation::default()
        };
        folder::read(folder, folder::TOKENIZER, |json| {
            let tokenizer: Tokenizer = serde_json::from_slice(json).map_err(|error| error.to_string())?;
            Self::new(&tokenizer.added_tokens, generation, config)
        })
    }

    /// The tokens that a text follows, given that of its language if the model has any.
    pub fn opening(&self, language: Option<u32>, translate: bool) -> Vec<u32> {
        let task = language.map(|token| [token, if translate { self.translate } else { self.transcribe }]);
        [self.start].into_iter().chain(task.into_iter().flatten()).chain([self.no_timestamps]).collect()
    }

    fn new(added: &[AddedToken], generation: Generation, config: &Config) -> Result<Self, String> {
        /// The size of the vocabulary of the English models.
        const ENGLISH_TOKENS: usize = 51_864;
        let exists = |id: &u32| (*id as usize) < config.vocab_size;
        let find = |name: &str| {
            let id = added.iter().find(|token| token.content == name).map(|token| token.id).filter(exists);
            id.ok_or_else(|| format!("it lacks Whisper's token {name}"))
        };
        let (start, translate) = (find("<|startoftranscript|>")?, find("<|translate|>")?);
        let mut languages: Vec<_> = match (
            generation.is_multilingual.unwrap_or(config.vocab_size != ENGLISH_TOKENS),
            generation.lang_to_id,
        ) {
            (false, _) => Vec::new(),
            (true, Some(listed)) => listed.into_iter().filter(|(_, id)| exists(id)).collect(),
            (true, None) => {
                let between = added.iter().filter(|token| (start + 1..translate).contains(&token.id));
                between.map(|token| (token.content.to_string(), token.id)).collect()
            }
        };
        languages.sort();
        let (blocks, heads) = (config.decoder_layers, config.decoder_attention_heads);
        // A distilled model may still list its teacher's heads.
        let listed = generation
            .alignment_heads
            .filter(|pairs| !pairs.is_empty() && pairs.iter().all(|pair| pair.0 < blocks && pair.1 < heads));
        let upper_half =
            || (blocks / 2..blocks).flat_map(|block| (0..heads).map(move |head| (block, head))).collect();
        Ok(Self {
            end: find("<|endoftext|>")?,
            start,
            translate,
            transcribe: find("<|transcribe|>")?,
            previous: find("<|startofprev|>")?,
            no_speech: find("<|nocaptions|>").or_else(|_| find("<|nospeech|>"))?,
            no_timestamps: find("<|notimestamps|>")?,
            languages: languages
                .into_iter()
                .map(|(name, id)| (name.trim_matches(['<', '|', '>']).into(), id))
                .collect(),
            suppressed: generation.suppress_tokens.into_iter().flatten().filter(exists).collect(),
            suppressed_first: generation.begin_suppress_tokens.into_iter().flatten().filter(exists).collect(),
            alignment_heads: listed.unwrap_or_else(upper_half),
        })
    }
}
