//! Places given words, and their phones, in a clip.

use otolith_hmm::{AcousticScores, Ending, Graph, Leeway, SILENCE, ScoreTable, Triphone, UNKNOWN, Visit};
use otolith_text::three_decimals;

use super::Hmm;
use crate::aligning::Placement;

/// Costs, as multiples of a frame's [misfit](Hmm::misfit): leaving out a passage, each of its words, and the start
/// of other speech. They are high, since a word that fits badly has most often been said all the same.
const PASSAGE: f32 = 30.0;
const WORD: f32 = 1.5;
const OTHER_SPEECH: f32 = 15.0;
/// A frame of other speech, of a word that has no pronunciation, and of a pause in other speech.
const OTHER_FRAME: f32 = 1.1;
const UNKNOWN_FRAME: f32 = 0.6;
const PAUSE_FRAME: f32 = 0.1;
/// The confidence of a word that fits no better than a wrong one.
const NO_BETTER: f32 = 0.03;

/// One phone of a word.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct TimedPhone {
    /// As the lexicon writes it.
    pub phone: String,
    /// When it starts, in seconds.
    #[serde(serialize_with = "three_decimals")]
    pub start: f64,
    /// When it ends.
    #[serde(serialize_with = "three_decimals")]
    pub end: f64,
    /// How well it fits, from 0 to 1.
    #[serde(serialize_with = "three_decimals")]
    pub confidence: f32,
}

/// A word that was spoken.
#[derive(Clone, Debug)]
pub struct ForcedWord {
    /// Its index among those given.
    pub index: usize,
    /// Where it is.
    pub place: Placement,
    /// One that has no pronunciation is one `spn`.
    pub phones: Vec<TimedPhone>,
}

impl Hmm {
    /// Whether it has a pronunciation for all of a word.
    pub fn can_say(&self, word: &str) -> bool {
        let script = self.dictionary.script(word);
        !script.is_empty() && script.iter().all(|variants| !variants.is_empty())
    }

    /// Those of the words that are spoken, in order. Unless `is_whole`, the clip may hold only the first of them.
    pub fn force(&self, clip: &[f32], words: &[&str], is_whole: bool) -> Vec<ForcedWord> {
        let (mut script, mut owners) = (Vec::new(), Vec::new());
        for (index, word) in words.iter().enumerate() {
            let parts = self.dictionary.script(word);
            script.extend(if parts.is_empty() { vec![Vec::new()] } else { parts });
            owners.resize(script.len(), index);
        }
        let misfit = self.misfit();
        let mut scores =
            self.relative_scores(&mut *self.acoustic.scores(&self.acoustic.frontend.features(clip), None));
        let leeway = Leeway {
            passage: PASSAGE * misfit,
            word: WORD * misfit,
            other_speech: OTHER_SPEECH * misfit,
            other_state: self.topology.states() as u32,
        };
        let ending = if is_whole { Ending::Closed } else { Ending::Open };
        let found =
            Graph::new(&self.topology, &script, Some(leeway)).align(&mut scores, f32::INFINITY, ending);
        let Some(alignment) = found else { return Vec::new() };
        let states = self.topology.states_along(&alignment);
        let mut place = |visits: &[&Visit]| {
            let frames = || visits.iter().flat_map(|visit| visit.frames());
            let fit = frames().map(|frame| scores.score(frame, states[frame])).sum::<f32>()
                / frames().count() as f32;
            let is_known = visits.iter().all(|visit| visit.triphone.phone != UNKNOWN);
            Placement {
                start: self.config.seconds(visits[0].start),
                end: self.config.seconds(visits[visits.len() - 1].frames().end),
                confidence: if is_known { NO_BETTER.powf((fit / misfit).powi(2)) } else { 0.0 },
            }
        };
        let owner = |visit: &Visit| visit.word.map(|word| owners[word]);
        let spoken: Vec<_> = alignment.visits.iter().filter(|visit| visit.word.is_some()).collect();
        let words = spoken.chunk_by(|a, b| owner(a) == owner(b)).filter_map(|visits| {
            let phones = visits.iter().map(|visit| {
                let Placement { start, end, confidence } = place(&[visit]);
                TimedPhone {
                    phone: self.dictionary.name(visit.triphone.phone).into(),
                    start,
                    end,
                    confidence,
                }
            });
            Some(ForcedWord { phones: phones.collect(), index: owner(visits[0])?, place: place(visits) })
        });
        words.collect()
    }

    /// How far the states of the wrong words fall behind the best one, in each frame.
    fn misfit(&self) -> f32 {
        if self.config.network.is_some() { 3.5 } else { 8.0 }
    }

    /// Each score less the best of its frame, and one more for other speech, which is any sound at a price.
    fn relative_scores(&self, scores: &mut dyn AcousticScores) -> ScoreTable {
        let (states, misfit) = (scores.states(), self.misfit());
        let [pause, unknown] =
            [SILENCE, UNKNOWN].map(|phone| self.topology.states_of(Triphone::alone(phone)));
        let mut values = Vec::with_capacity(scores.frames() * (states + 1));
        for frame in 0..scores.frames() {
            values.extend((0..states as u32).map(|state| scores.score(frame, state)));
            let row = &mut values[frame * (states + 1)..];
            let best = row.iter().copied().fold(f32::MIN, f32::max);
            row.iter_mut().for_each(|score| *score -= best);
            unknown.iter().for_each(|state| row[*state as usize] = -UNKNOWN_FRAME * misfit);
            let other = pause
                .iter()
                .map(|state| row[*state as usize] - PAUSE_FRAME * misfit)
                .fold(-OTHER_FRAME * misfit, f32::max);
            values.push(other);
        }
        ScoreTable { values, states: states + 1 }
    }
}
