//! OpenAI's Whisper: a Transformer encoder and decoder that identify, transcribe and translate.

mod config;
mod language;
mod network;
mod search;
mod stem;
mod timing;
pub(crate) mod tuning;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use otolith_nn::{Loader, Memory};
use otolith_search::loops::{RepeatLimit, first_repeat};
use otolith_text::vocabulary::{Token, Vocabulary};
use rayon::prelude::*;

use self::config::{Config, Controls};
pub use self::language::{Identity, LanguageIdentifier};
use self::network::{Network, WINDOW_FRAMES};
use self::search::{Decoding, Searched, Sequence};
pub(crate) use self::stem::Stem;
use self::stem::{FRAME, RATE};
use crate::folder::{self, Checked, Error};
use crate::guide::{Guide, Profile, ids};
use crate::tuning::hub::Splitter;
use crate::{Alternative, Heard, Recognizer, Task};

const PROFILE: Profile = Profile { beam: 5, max_beam: 32, lm_weight: 0.1, lists_repeats: false };
/// Given a prior, up to so many languages are tried, if they are within so many nats of the likeliest.
const MAX_LANGUAGES: usize = 3;
const CLOSE_CALL: f32 = 4.0;
/// Clips are decoded together, so that the decoder's weights are read once for all, up to this
/// many, and this many values of their keys and values.
const MAX_GROUP: usize = 12;
const MAX_GROUP_VALUES: usize = 240_000_000;
/// The fastest speech in the costliest script takes fewer tokens than this in a second.
const MAX_TOKEN_RATE: usize = 35;
/// The decoder cannot be trusted to count repeats beyond this.
const COUNTABLE_REPEATS: usize = 2;
/// When a clip has looped, it is decoded again with repeats limited to this.
const MAX_REPEATS: usize = 4;

/// Other evidence for a clip's language, in nats, given its index and the language's code.
type Prior<'a> = &'a dyn Fn(usize, &str) -> f32;

/// A Whisper model, with its features and its vocabulary.
pub struct Whisper {
    config: Config,
    controls: Controls,
    network: Network,
    vocabulary: Vocabulary,
    /// Only a prompt needs text turned into tokens, and that takes a while to set up.
    tokenizer: (PathBuf, OnceLock<Result<Splitter, String>>),
}

/// The tokens of one clip, timed in frames of 20 ms.
#[derive(Clone, Debug, Default)]
pub struct Decoded {
    /// The text, without the control tokens.
    pub tokens: Vec<Token>,
    /// The same from greedy search, if scorers had a say in the others.
    pub unguided: Option<Vec<Token>>,
    /// The best results of the search, if they were asked for.
    pub alternatives: Vec<Alternative>,
    /// The language that was heard.
    pub language: Option<Arc<str>>,
    /// The probability that nobody speaks.
    pub no_speech: f32,
    /// Whether the first search ran to its limit.
    pub looped: bool,
}

impl Decoded {
    /// Takes the result of a guided search, unless its scorers led it into a loop.
    fn adopt(&mut self, guided: Searched) {
        if guided.ended && (has_lost_count(&self.tokens) || !has_lost_count(&guided.tokens)) {
            self.unguided = Some(std::mem::replace(&mut self.tokens, guided.tokens));
            self.alternatives = guided.alternatives;
        }
    }
}

impl Whisper {
    /// Loads a model that transformers saved.
    pub fn load(loader: Loader) -> Result<Self, Error> {
        Self::new(loader.folder, |config| Ok(Network::load(loader, config)?))
    }

    fn new(folder: &Path, network: impl FnOnce(&Config) -> Result<Network, Error>) -> Result<Self, Error> {
        let config = Config::read(folder, folder::CONFIG)?;
        let controls = Controls::read(folder, &config)?;
        Ok(Self {
            vocabulary: read_vocabulary(folder, &controls)?,
            network: network(&config)?,
            tokenizer: (folder.into(), OnceLock::new()),
            config,
            controls,
        })
    }

    /// The best tokens of each clip, for a task that has been [checked](Recognizer::check).
    pub fn decode(&self, clips: &[&[f32]], task: &Task) -> Vec<Decoded> {
        self.decode_given(clips, task, None)
    }

    /// [`Recognizer::recognize`], where `prior(clip, code)` is added to the model's own
    /// log-probability of each language, and close calls are settled by decoding each.
    pub fn recognize_given(&self, clips: &[&[f32]], task: &Task, prior: Option<Prior>) -> Vec<Heard> {
        let heard = self.decode_given(clips, task, prior).into_iter().map(|decoded| {
            let Decoded { tokens, unguided, alternatives, language, no_speech, looped } = decoded;
            Heard {
                overwhelmed: looped || has_lost_count(unguided.as_ref().unwrap_or(&tokens)),
                no_speech,
                ..self.guide(task).heard(&tokens, unguided.as_deref(), alternatives).in_language(&language)
            }
        });
        heard.collect()
    }

    fn decode_given(&self, clips: &[&[f32]], task: &Task, prior: Option<Prior>) -> Vec<Decoded> {
        let prompt = self.prompt(task).expect("the task was checked");
        let mut order: Vec<_> = (0..clips.len()).filter(|clip| clips[*clip].len() >= FRAME).collect();
        // Clips of like length end together.
        order.sort_by_key(|clip| clips[*clip].len());
        let values = 2 * self.config.decoder_layers * WINDOW_FRAMES * self.config.d_model;
        let groups = order.len().div_ceil((MAX_GROUP_VALUES / values).clamp(1, MAX_GROUP));
        let mut results = vec![Decoded::default(); clips.len()];
        for group in order.chunks(order.len().div_ceil(groups.max(1)).max(1)) {
            let of_member = |member: usize, code: &str| prior.map_or(0.0, |prior| prior(group[member], code));
            let decoded = self.decode_group(
                &group.iter().map(|clip| clips[*clip]).collect::<Vec<_>>(),
                task,
                &prompt,
                prior.and(Some(&of_member)),
            );
            group.iter().zip(decoded).for_each(|(clip, decoded)| results[*clip] = decoded);
        }
        results
    }

    fn decode_group(
        &self,
        clips: &[&[f32]],
        task: &Task,
        prompt: &[u32],
        prior: Option<Prior>,
    ) -> Vec<Decoded> {
        let controls = &self.controls;
        let memories: Vec<_> = clips
            .par_iter()
            .with_max_len(1)
            .flat_map_iter(|clip| self.network.listen(&[(clip, WINDOW_FRAMES)]))
            .collect();
        let (mut results, mut candidates, mut sequences) = (Vec::new(), Vec::new(), Vec::new());
        for (memory, identity) in
            language::identify(&self.network, controls, &memories, task).into_iter().enumerate()
        {
            let scores = controls.languages.iter().zip(identity.log_probabilities);
            let mut ranked: Vec<_> = scores
                .map(|(language, log)| {
                    (Some(language), log + prior.map_or(0.0, |prior| prior(memory, &language.0)))
                })
                .collect();
            ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
            ranked.extend(ranked.is_empty().then_some((None, 0.0)));
            for (language, score) in ranked
                .iter()
                .take(if prior.is_some() { MAX_LANGUAGES } else { 1 })
                .filter(|(_, score)| *score >= ranked[0].1 - CLOSE_CALL)
            {
                let own = controls.opening(language.map(|(_, token)| *token), task.translate);
                let opening = [prompt, &own].concat();
                candidates.push((language.map_or_else(|| "en".into(), |(code, _)| code.clone()), *score));
                sequences.push(Sequence {
                    memory,
                    frames: (clips[memory].len() / FRAME).min(WINDOW_FRAMES),
                    opening,
                });
            }
            results.push(Decoded { no_speech: identity.no_speech, ..Decoded::default() });
        }
        // The scorers have no say in the language, or in what counts as a loop.
        let guide = self.guide(task);
        let (beam, own_guide) =
            if guide.has_scorers() { (1, guide.unguided()) } else { (PROFILE.beam(task), guide) };
        // Where the language is a close call, the one in which the clip makes the likeliest text wins.
        let searched = self.search(&memories, &sequences, beam, own_guide, None);
        let mut winners: Vec<Option<(f32, Sequence)>> = clips.iter().map(|_| None).collect();
        for ((sequence, (language, score)), Searched { tokens, alternatives, ended }) in
            sequences.into_iter().zip(candidates).zip(searched)
        {
            let text: f32 = tokens.iter().map(|token| token.probability.ln()).sum();
            let (total, clip) =
                (if ended && !tokens.is_empty() { score + text } else { f32::NEG_INFINITY }, sequence.memory);
            if winners[clip].as_ref().is_none_or(|(best, _)| total > *best) {
                let (language, no_speech) = (Some(language), results[clip].no_speech);
                results[clip] =
                    Decoded { tokens, unguided: None, alternatives, language, no_speech, looped: !ended };
                winners[clip] = Some((total, sequence));
            }
        }
        let sequences = winners.into_iter().flatten().map(|(_, sequence)| sequence);
        let (looped, sound): (Vec<_>, Vec<_>) =
            sequences.partition(|sequence| results[sequence.memory].looped);
        let again = self.search(&memories, &looped, beam.max(3), own_guide, Some(RepeatLimit(MAX_REPEATS)));
        for (sequence, Searched { mut tokens, alternatives, ended }) in looped.iter().zip(again) {
            // Hitting the limit again, or dodging it with a longer unit, is still the loop.
            let repeats = if ended { MAX_REPEATS } else { 2 };
            tokens.truncate(first_repeat(&ids(&tokens), repeats).unwrap_or(tokens.len()));
            let result = &mut results[sequence.memory];
            (result.tokens, result.alternatives) = (tokens, alternatives);
        }
        if guide.has_scorers() {
            let guided = self.search(&memories, &sound, PROFILE.beam(task), guide, None);
            sound.iter().zip(guided).for_each(|(sequence, guided)| results[sequence.memory].adopt(guided));
        }
        results
    }

    fn guide<'a>(&'a self, task: &'a Task) -> Guide<'a> {
        Guide::new(task, PROFILE, &self.vocabulary, FRAME as f64 / f64::from(RATE))
    }

    fn search(
        &self,
        memories: &[Memory],
        sequences: &[Sequence],
        beam: usize,
        guide: Guide,
        repeats: Option<RepeatLimit>,
    ) -> Vec<Searched> {
        let limits = sequences.iter().map(|sequence| {
            let plausible = MAX_TOKEN_RATE * (RATE as usize / 2 + sequence.frames * FRAME) / RATE as usize;
            plausible.min(self.config.max_target_positions - sequence.opening.len())
        });
        let decoding = Decoding::new(&self.network.decoder, &self.controls, memories, sequences);
        decoding.search(&limits.collect::<Vec<_>>(), beam, guide, repeats)
    }

    /// The tokens that precede the start token.
    fn prompt(&self, task: &Task) -> Result<Vec<u32>, String> {
        let Some(text) = task.prompt.as_deref().map(str::trim).filter(|text| !text.is_empty()) else {
            return Ok(Vec::new());
        };
        let (folder, splitter) = &self.tokenizer;
        let splitter = splitter.get_or_init(|| Splitter::read(folder).map_err(|error| error.to_string()));
        let ids =
            splitter.as_ref().map_err(String::clone).and_then(|splitter| splitter.split(&format!(" {text}")));
        let mut ids = ids.map_err(|problem| format!("cannot take a prompt, because of {problem}"))?;
        ids.retain(|id| *id < self.controls.end);
        let room = self.config.max_target_positions / 2 - 1;
        if ids.len() > room {
            return Err(format!(
                "takes a prompt of up to {room} tokens, and this one has {}; shorten it",
                ids.len()
            ));
        }
        Ok([self.controls.previous].into_iter().chain(ids).collect())
    }
}

impl Recognizer for Whisper {
    fn rate(&self) -> u32 {
        RATE
    }

    fn pads_clips(&self) -> bool {
        true
    }

    fn check(&self, task: &Task) -> Result<(), String> {
        task.check_not_hybrid()?;
        let known: Vec<_> = self.controls.languages.iter().map(|(code, _)| &**code).collect();
        task.check_languages(if known.is_empty() { &["en"] } else { &known[..] })?;
        if task.translate && (known.is_empty() || self.config.is_turbo()) {
            return Err(
                "was not trained to translate; choose whisper-small or openai/whisper-large-v3".into()
            );
        }
        PROFILE.check(task, PROFILE.beam(task))?;
        self.prompt(task).map(drop)
    }

    fn recognize(&self, clips: &[&[f32]], task: &Task) -> Vec<Heard> {
        self.recognize_given(clips, task, None)
    }
}

/// The tokens of text, which come before the controls.
fn read_vocabulary(folder: &Path, controls: &Controls) -> Result<Vocabulary, Error> {
    folder::read(folder, folder::TOKENIZER, |json| {
        Vocabulary::from_tokenizer_json(json, controls.end as usize)
    })
}

fn has_lost_count(tokens: &[Token]) -> bool {
    first_repeat(&ids(tokens), COUNTABLE_REPEATS + 1).is_some()
}
