//! The searches of a model that has only a CTC head.

use otolith_nn::{Cpu, ctc_frames, log_sum_exp};
use otolith_search::ctc::Posteriors;
use rayon::prelude::*;

use crate::Heard;
use crate::batch::Encoded;
use crate::guide::{Found, Guide};

/// The widest beam. More finds nothing more.
pub(crate) const MAX_BEAM: usize = 1000;

/// What is heard in each clip's logits: by prefix search if there is a `beam`, and otherwise greedily.
pub(crate) fn hear(encoded: &Encoded, blank: u32, beam: Option<usize>, guide: Guide) -> Vec<Heard> {
    let greedy = encoded.greedy_ctc(blank);
    let Some(beam) = beam else {
        return greedy.iter().map(|tokens| guide.heard(tokens, None, Vec::new())).collect();
    };
    let heard = encoded.sequences().into_par_iter().zip(greedy).map(|(frames, greedy)| {
        let searched = posteriors(&frames, blank).and_then(|posteriors| {
            let results = posteriors.fused_search(guide.pruning(beam), guide.fusion());
            let wanted = if guide.needs_alternatives() { beam } else { 1 };
            let found =
                results.iter().take(wanted).map(|(tokens, score)| Found::new(tokens.clone(), "ctc", *score));
            let (best, alternatives) = guide.choose(found.collect())?;
            Some((posteriors.align(&results[best].0)?, alternatives))
        });
        let (tokens, alternatives) = searched.unwrap_or_default();
        guide.heard(&tokens, Some(&greedy), alternatives)
    });
    heard.collect()
}

/// Why CTC could not write these tokens in so many frames.
pub(crate) fn misfit(frames: usize, tokens: &[u32]) -> Option<String> {
    let needed = ctc_frames(tokens).max(1);
    (frames < needed).then(|| format!("its tokens need {needed} frames, but its audio gives {frames}"))
}

fn posteriors(logits: &[&[f32]], blank: u32) -> Option<Posteriors> {
    let rows = logits.iter().flat_map(|row| {
        let total = log_sum_exp(Cpu::current(), row);
        row.iter().map(move |logit| logit - total)
    });
    Some(Posteriors::new(rows.collect(), logits.first()?.len(), blank))
}
