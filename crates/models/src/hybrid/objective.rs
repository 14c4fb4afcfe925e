//! The losses of CTC and attention (Kim et al. 2017), free of the talkers' order (Seki et al. 2018).

use burn::prelude::*;
use itertools::Itertools;
use otolith_nn::{Loss, cross_entropy, ctc_loss, pick_rows};
use otolith_text::tokenizer::Tokenizer;

use super::choice::Choice;
use super::network::{Encoding, Network};
use super::search::posteriors;

/// What the model should make of one talker.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// The transcript.
    pub tokens: Vec<u32>,
    /// What the decoder of a model that translates should write.
    pub translation: Option<Vec<u32>>,
    /// The [number](super::Config::language_number) of its language, where that is known.
    pub language: Option<u32>,
}

impl Target {
    /// The decoder's tokens.
    pub fn written(&self) -> &[u32] {
        self.translation.as_ref().unwrap_or(&self.tokens)
    }
}

/// One head's view of a batch.
pub struct Head {
    /// `[rows, tokens]`
    pub logits: Tensor<2>,
    /// Summed over the sequences.
    pub loss: Loss,
}

/// What the model makes of a batch whose transcripts are known.
pub struct Heads {
    /// A row for each frame.
    pub ctc: Option<Head>,
    /// The same within the encoder (Lee and Watanabe 2021).
    pub intermediate: Option<Loss>,
    /// With the token that each row should predict.
    pub attention: Option<(Head, Vec<u32>)>,
    /// A row for each sequence whose language is known, with the number of that.
    pub language: Option<(Head, Vec<u32>)>,
    /// The frames of each sequence.
    pub lengths: Vec<usize>,
}

impl Network {
    /// `transcripts` are `[clip][talker]`, and `encoding` has a sequence for each talker of each clip.
    ///
    /// A clip's transcripts go to its sequences in the order that gives the lowest CTC loss, for every
    /// head. The decoder so runs once, and not once for each order.
    pub fn heads(&self, encoding: Encoding, transcripts: &[&[Target]], label_smoothing: f32) -> Heads {
        let Encoding { frames, lengths, halfway } = encoding;
        let logits = self.ctc.as_ref().map(|ctc| ctc.forward(frames.clone()));
        let orders: Vec<Vec<usize>> = match &logits {
            Some(logits) if transcripts.iter().any(|talkers| talkers.len() > 1) => {
                best_orders(logits.clone(), &lengths, transcripts)
            }
            _ => transcripts.iter().map(|talkers| (0..talkers.len()).collect()).collect(),
        };
        let targets = transcripts
            .iter()
            .zip(&orders)
            .flat_map(|(talkers, order)| order.iter().map(|talker| &talkers[*talker]));
        let (targets, end): (Vec<_>, _) = (targets.collect(), [self.decoder_end()]);
        let known = targets.iter().enumerate().filter_map(|(row, target)| Some((row, target.language?)));
        let (rows, languages): (Vec<_>, Vec<_>) = known.unzip();
        let attention = self.decoder.as_ref().map(|decoder| {
            let written = || targets.iter().map(|target| target.written());
            let inputs: Vec<_> = written().map(|tokens| [&end, tokens].concat()).collect();
            let outputs: Vec<_> = written().flat_map(|tokens| tokens.iter().chain(&end)).copied().collect();
            let frames = self.languages.tell_decoder(frames.clone(), &lengths, &languages);
            let logits = decoder.forward(&inputs, frames, &lengths);
            (Head { loss: cross_entropy(logits.clone(), &outputs, label_smoothing), logits }, outputs)
        });
        let language = self.languages.classify(&frames, &lengths).filter(|_| !rows.is_empty()).map(|all| {
            let logits = pick_rows(all, rows);
            (Head { loss: cross_entropy(logits.clone(), &languages, 0.0), logits }, languages)
        });
        let tokens: Vec<_> = targets.iter().map(|target| target.tokens.clone()).collect();
        let loss = |logits| ctc_loss(logits, &lengths, &tokens, Tokenizer::BLANK);
        let intermediate = self.ctc.as_ref().zip(halfway).map(|(ctc, x)| loss(ctc.forward(x)));
        let ctc = logits.map(|logits| Head { loss: loss(logits.clone()), logits });
        Heads { ctc, intermediate, attention, language, lengths }
    }
}

/// For each clip, the talker whose transcript each of its sequences should write.
fn best_orders(logits: Tensor<2>, lengths: &[usize], transcripts: &[&[Target]]) -> Vec<Vec<usize>> {
    let mut sequences = posteriors(&Choice::NONE.scores(logits), lengths).into_iter();
    let orders = transcripts.iter().map(|talkers| {
        // `[sequence][talker]`
        let costs: Vec<Vec<f32>> = (sequences.by_ref().take(talkers.len()))
            .map(|sequence| talkers.iter().map(|own| -sequence.log_likelihood(&own.tokens)).collect())
            .collect();
        let cost = |order: &[usize]| costs.iter().zip(order).map(|(own, talker)| own[*talker]).sum::<f32>();
        let orders = (0..talkers.len()).permutations(talkers.len());
        orders.min_by(|a, b| cost(a).total_cmp(&cost(b))).expect("even no talkers have an order")
    });
    orders.collect()
}
