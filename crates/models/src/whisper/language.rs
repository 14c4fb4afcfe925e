//! Language identification: the decoder's first token names the language.

use std::sync::Arc;
use std::time::Duration;

use otolith_nn::{Cpu, HostMatrix, Loader, Memory, Node, TokenTree, log_sum_exp};
use rayon::prelude::*;

use super::config::{Config, Controls};
use super::network::{Network, WINDOW_FRAMES};
use super::stem::{FRAME, RATE};
use crate::folder::{self, Checked, Error};
use crate::{Task, batch};

/// What a clip seems to be.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    /// The log-probability of each of the model's languages among those that the task allows.
    pub log_probabilities: Vec<f32>,
    /// The probability that nobody speaks.
    pub no_speech: f32,
}

pub(super) fn identify(
    network: &Network,
    controls: &Controls,
    memories: &[Memory],
    task: &Task,
) -> Vec<Identity> {
    let nodes: Vec<_> =
        (0..memories.len()).map(|sequence| Node { token: controls.start, parent: None, sequence }).collect();
    let hidden = network.decoder.step(&mut TokenTree::default(), &nodes, memories, &[]).hidden;
    let (logits, cpu) = (HostMatrix::new(network.decoder.logits(hidden)), Cpu::current());
    let identities = logits.rows().map(|logits| {
        let allowed = |(code, token): &(Arc<str>, u32)| {
            if task.allows(code) { logits[*token as usize] } else { f32::NEG_INFINITY }
        };
        let scores: Vec<_> = controls.languages.iter().map(allowed).collect();
        let total = if scores.is_empty() { 0.0 } else { log_sum_exp(cpu, &scores) };
        Identity {
            log_probabilities: scores.into_iter().map(|score| score - total).collect(),
            no_speech: (logits[controls.no_speech as usize] - log_sum_exp(cpu, logits)).exp(),
        }
    });
    identities.collect()
}

/// A Whisper model that only identifies languages.
pub struct LanguageIdentifier {
    network: Network,
    controls: Controls,
}

impl LanguageIdentifier {
    /// Loads a multilingual Whisper model.
    pub fn load(loader: Loader) -> Result<Self, Error> {
        let config = Config::read(loader.folder, folder::CONFIG)?;
        Ok(Self {
            controls: Controls::read(loader.folder, &config)?,
            network: Network::load(loader, &config)?,
        })
    }

    /// The codes of its languages, in the order of [`Identity::log_probabilities`].
    pub fn languages(&self) -> Vec<Arc<str>> {
        self.controls.languages.iter().map(|(code, _)| code.clone()).collect()
    }

    /// Identifies clips at 16 kHz, each followed by silence, up to the 30 s of training. Less is cheaper.
    pub fn identify(&self, clips: &[&[f32]], task: &Task, padding: Duration) -> Vec<Identity> {
        let padding = (padding.as_secs_f32().min(30.0) * RATE as f32) as usize / FRAME;
        let frames: Vec<_> =
            clips.iter().map(|clip| (clip.len() / FRAME + padding).clamp(1, WINDOW_FRAMES)).collect();
        let batches = batch::share_out(&frames).into_par_iter().with_max_len(1).flat_map_iter(|members| {
            let memories = self
                .network
                .listen(&members.iter().map(|clip| (clips[*clip], frames[*clip])).collect::<Vec<_>>());
            members.into_iter().zip(identify(&self.network, &self.controls, &memories, task))
        });
        let mut identities: Vec<_> = batches.collect();
        identities.sort_by_key(|(clip, _)| *clip);
        identities.into_iter().map(|(_, identity)| identity).collect()
    }
}
