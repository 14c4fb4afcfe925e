//! The settings beside a voice's graph.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::folder::{Checked, Error, require, require_sizes};

const START: &str = "^";
const END: &str = "$";
/// Follows the start, and each phoneme.
const BLANK: &str = "_";
const MAX_SPEAKERS: usize = 1 << 16;
/// Piper gives each phoneme one id, and a cluster of vowels has two or three.
const MAX_PARTS: usize = 8;
/// About this much of a sentence comes from rounding its phonemes up to whole frames, and does not scale.
const ROUNDING_SHARE: f32 = 0.2;

#[derive(Deserialize)]
pub(super) struct Config {
    pub audio: Audio,
    #[serde(default)]
    pub espeak: Language,
    #[serde(default)]
    pub phoneme_type: Alphabet,
    pub num_speakers: usize,
    #[serde(default)]
    pub default_speaker_id: usize,
    #[serde(default)]
    speaker_id_map: HashMap<String, usize>,
    #[serde(default)]
    inference: Inference,
    phoneme_id_map: HashMap<String, Vec<i32>>,
    /// Vowels that are one phoneme when they are next to each other.
    vowel_clusters: Option<Vec<Vec<String>>>,
}

#[derive(Deserialize)]
pub(super) struct Audio {
    pub sample_rate: u32,
}

#[derive(Default, Deserialize)]
pub(super) struct Language {
    pub voice: String,
}

/// Piper's other kinds of phonemes need models of their own.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum Alphabet {
    #[default]
    Espeak,
    /// The letters themselves.
    Text,
}

#[derive(Deserialize)]
#[serde(default)]
struct Inference {
    noise_scale: f32,
    length_scale: f32,
    /// The noise in the phonemes' lengths.
    noise_w: f32,
}

impl Default for Inference {
    fn default() -> Self {
        Self { noise_scale: 0.667, length_scale: 1.0, noise_w: 0.8 }
    }
}

pub(super) fn path_beside(graph: &Path) -> PathBuf {
    graph.with_added_extension("json")
}

impl Config {
    pub fn of_voice(graph: &Path) -> Result<Self, Error> {
        let path = path_beside(graph);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Self::read(path.parent().unwrap_or(&path), &name)
    }

    /// In the order of their ids. One with no name goes by its id.
    pub fn speakers(&self) -> Vec<String> {
        let count = if self.num_speakers > 1 { self.num_speakers } else { 0 };
        let names: HashMap<_, _> = self.speaker_id_map.iter().map(|(name, id)| (*id, name)).collect();
        (0..count).map(|id| names.get(&id).map_or_else(|| id.to_string(), |name| (*name).clone())).collect()
    }

    /// The graph's `scales` input, for speech that takes about `stretch` times as long as the voice's own.
    pub fn scales(&self, stretch: f32) -> [f32; 3] {
        let Inference { noise_scale, length_scale, noise_w } = self.inference;
        [noise_scale, length_scale * (1.0 + (stretch - 1.0) / (1.0 - ROUNDING_SHARE)), noise_w]
    }

    pub fn knows(&self, phoneme: &str) -> bool {
        self.phoneme_id_map.contains_key(phoneme)
    }

    /// As in the voice's training, a mark that has no id is left out.
    pub fn ids(&self, phonemes: &str) -> Vec<i32> {
        let clusters: Vec<_> = self.vowel_clusters.iter().flatten().map(|vowels| vowels.concat()).collect();
        let (mut symbols, mut rest) = (vec![START, BLANK], phonemes);
        while let Some(first) = rest.chars().next() {
            let lengths = clusters.iter().filter(|cluster| rest.starts_with(*cluster)).map(String::len);
            let symbol;
            (symbol, rest) = rest.split_at(lengths.fold(first.len_utf8(), usize::max));
            if self.knows(symbol) {
                symbols.extend([symbol, BLANK]);
            }
        }
        symbols.into_iter().chain([END]).flat_map(|symbol| &self.phoneme_id_map[symbol]).copied().collect()
    }
}

impl Checked for Config {
    fn check(&self) -> Result<(), String> {
        let Self { audio: Audio { sample_rate }, espeak: Language { voice }, num_speakers, .. } = self;
        require((4000..=192_000).contains(sample_rate), "sample_rate", sample_rate, "from 4000 to 192000")?;
        require_sizes(&[("num_speakers", *num_speakers, MAX_SPEAKERS)])?;
        let speaker = self.default_speaker_id;
        require(speaker < *num_speakers, "default_speaker_id", speaker, "below num_speakers")?;

        // Anything else could be taken for an option, or for a file to read.
        let is_language = voice.starts_with(|c: char| c.is_ascii_alphabetic())
            && voice.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let is_unused = self.phoneme_type == Alphabet::Text;
        require(is_language || is_unused, "espeak.voice", voice, "a language's name, such as en-us")?;

        let Inference { noise_scale, length_scale, noise_w } = self.inference;
        require((0.0..=4.0).contains(&noise_scale), "noise_scale", noise_scale, "from 0 to 4")?;
        require((0.0..=2.0).contains(&noise_w), "noise_w", noise_w, "from 0 to 2")?;
        require((0.1..=10.0).contains(&length_scale), "length_scale", length_scale, "from 0.1 to 10")?;

        if let Some(symbol) = [START, END, BLANK].into_iter().find(|symbol| !self.knows(symbol)) {
            return Err(format!(
                "phoneme_id_map has no {symbol:?}, but must have {START}, {END} and {BLANK}"
            ));
        }
        self.phoneme_id_map.iter().try_for_each(|(phoneme, ids)| {
            let is_valid = ids.len() <= MAX_PARTS && ids.iter().all(|id| *id >= 0);
            require(is_valid, &format!("the entry for {phoneme:?}"), ids, "a few ids, none negative")
        })
    }
}
