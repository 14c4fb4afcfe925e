//! One pass over a clip's frames. Scores here are on the acoustic model's scale.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::histories::{EMPTY, Histories};
use super::lattice::{End, Lattice};
use super::tree::{PAUSE, START, Tree};
use super::{Decoder, Settings};
use crate::scores::Remembered;
use crate::topology::{OUTSIDE, SOURCES, best_of};
use crate::{AcousticScores, NEVER, SILENCE, STATES};

/// The share of the beam within which words may end. Each that does starts a whole tree.
const WORD_BEAM: f32 = 0.7;
/// A word's context is taken to raise its log-probability by no more than this, before that is looked up.
const CONTEXT_GAIN: f32 = 4.0;

/// One node of one history's tree.
#[derive(Clone, Copy)]
struct Token {
    /// Each state's, and then that of entering at the next frame.
    scores: [f32; STATES + 1],
    /// The [`End`] after which each of those paths began this word.
    origins: [u32; STATES + 1],
    history: u32,
    node: u32,
    /// The part of its scores that has been advanced for its word.
    ahead: f32,
}

impl Token {
    fn states(&self) -> [f32; STATES] {
        [self.scores[0], self.scores[1], self.scores[2]]
    }

    fn best(&self) -> f32 {
        best_of(self.states()).1
    }
}

struct Search<'a> {
    tree: &'a Tree,
    histories: Histories<'a>,
    settings: Settings,
    /// What the language model and the lexicon count for, beside the acoustic model.
    scale: f32,
    tokens: Vec<Token>,
    /// Each token's place, by its history and node.
    places: HashMap<(u32, u32), u32>,
    ends: Vec<End>,
    /// No score below this goes on.
    least: f32,
}

pub(super) fn run<'a>(
    decoder: &'a Decoder,
    scores: &mut dyn AcousticScores,
    settings: Settings,
) -> Lattice<'a> {
    let mut search = Search {
        tree: &decoder.tree,
        histories: Histories::new(decoder),
        settings,
        scale: settings.acoustic_scale.recip(),
        tokens: Vec::new(),
        places: HashMap::default(),
        ends: vec![End { score: 0.0, lm: 0.0, frame: 0, history: EMPTY, leaf: START, origin: 0 }],
        least: NEVER,
    };
    let (frames, mut scores, mut first_end) = (scores.frames(), Remembered::new(scores), 0);
    for frame in 0..frames {
        search.start_words(first_end);
        search.advance(frame, &mut scores);
        first_end = search.ends.len();
        if frame + 1 < frames {
            search.prune();
            search.leave_phones(frame + 1);
            search.keep_best_ends(first_end);
        }
    }
    let last = search.finish(frames);
    Lattice::new(&decoder.tree, settings, search.ends, last)
}

impl Search<'_> {
    fn advance(&mut self, frame: usize, scores: &mut Remembered) {
        for token in &mut self.tokens {
            let chain = &self.tree.chains[self.tree.nodes[token.node as usize].chain as usize];
            let (arrivals, origins) = (chain.arrivals(token.states(), token.scores[OUTSIDE]), token.origins);
            for (position, arrivals) in arrivals.into_iter().enumerate() {
                let (way, score) = best_of(arrivals);
                token.origins[position] = origins[SOURCES[position][way]];
                token.scores[position] =
                    if score > NEVER { score + scores.score(frame, chain.states[position]) } else { NEVER };
            }
            token.scores[OUTSIDE] = NEVER;
        }
    }

    /// Keeps the tokens within the beam, or the best of them if they are too many.
    fn prune(&mut self) {
        let mut scores: Vec<_> = self.tokens.iter().map(Token::best).collect();
        self.least = best_of(scores.iter().copied()).1 - self.scale * self.settings.beam;
        scores.retain(|score| *score >= self.least);
        if scores.len() > self.settings.phones {
            self.least = *scores.select_nth_unstable_by(self.settings.phones - 1, |a, b| b.total_cmp(a)).1;
        }
        self.tokens.retain(|token| token.best() >= self.least);
        self.places.clear();
        self.places
            .extend(self.tokens.iter().zip(0..).map(|(token, place)| ((token.history, token.node), place)));
    }

    /// Passes each token that can leave its phone on to the next, or ends its word.
    fn leave_phones(&mut self, frame: usize) {
        for place in 0..self.tokens.len() {
            let (token, tree) = (self.tokens[place], self.tree);
            let node = &tree.nodes[token.node as usize];
            let (score, origin) =
                (tree.chains[node.chain as usize].exit(token.states()), token.origins[STATES - 1]);
            if score < self.least || score == NEVER {
                continue;
            }
            if node.is_leaf {
                self.end_word(&token, score, origin, frame);
            } else {
                let known = node.entry.map(|_| token.ahead);
                self.enter_all(tree.next(token.node), token.history, score - token.ahead, origin, known);
            }
        }
    }

    fn end_word(&mut self, token: &Token, score: f32, origin: u32, frame: usize) {
        let entry = self.tree.nodes[token.node as usize].entry;
        let (history, lm) =
            entry.map_or((token.history, 0.0), |entry| self.histories.step(token.history, entry));
        self.ends.push(End { score, lm, frame: frame as u32, history, leaf: token.node, origin });
    }

    /// Prunes this frame's ends, and puts rivals together, best first.
    fn keep_best_ends(&mut self, first: usize) {
        let mut ends = self.ends.split_off(first);
        let least = best_of(ends.iter().map(|end| end.score)).1 - WORD_BEAM * self.scale * self.settings.beam;
        ends.retain(|end| end.score >= least);
        ends.sort_by(|a, b| a.rivalry().cmp(&b.rivalry()).then(b.score.total_cmp(&a.score)));
        self.ends.append(&mut ends);
    }

    /// Of rival ends, only the best that may come before a phone starts the words of that phone.
    fn start_words(&mut self, first: usize) {
        let (tree, bonus) = (self.tree, self.scale * self.settings.word_bonus);
        let mut taken = vec![None; tree.phones];
        for origin in first..self.ends.len() {
            let (end, origin) = (self.ends[origin], origin as u32);
            let left = if end.leaf == PAUSE { SILENCE } else { self.histories.last_phone(end.history) };
            for &phone in tree.next(end.leaf) {
                if taken[phone as usize].replace(end.rivalry()) == Some(end.rivalry()) {
                    continue;
                }
                if phone == u32::from(SILENCE) {
                    self.enter(PAUSE, end.history, end.score, origin, 0.0);
                } else {
                    self.enter_all(tree.roots(left, phone), end.history, end.score + bonus, origin, None);
                }
            }
        }
    }

    /// Each node is charged for the likeliest word that it leads to. Once that is the only one, the charge is the
    /// word's own in this history, which is `known` from then on.
    #[inline]
    fn enter_all(&mut self, nodes: &[u32], history: u32, score: f32, origin: u32, known: Option<f32>) {
        let weight = self.scale * self.settings.lm_weight;
        let mut looked_up = None::<(u32, f32)>;
        for &index in nodes {
            let node = &self.tree.nodes[index as usize];
            let ahead = match (known, node.entry) {
                (Some(known), _) => known,
                _ if score + weight * (node.ahead + CONTEXT_GAIN) < self.least => break,
                (None, None) => weight * node.ahead,
                (None, Some(entry)) => {
                    let own = looked_up.filter(|(last, _)| *last == entry).unwrap_or_else(|| {
                        let variant = self.scale * self.tree.entries[entry as usize].score;
                        (entry, weight * self.histories.step(history, entry).1 + variant)
                    });
                    looked_up.insert(own).1
                }
            };
            self.enter(index, history, score + ahead, origin, ahead);
        }
    }

    #[inline]
    fn enter(&mut self, node: u32, history: u32, score: f32, origin: u32, ahead: f32) {
        if score < self.least {
            return;
        }
        let token = match self.places.entry((history, node)) {
            Entry::Occupied(place) => &mut self.tokens[*place.get() as usize],
            Entry::Vacant(place) => {
                let place = *place.insert(self.tokens.len() as u32);
                self.tokens.push(Token {
                    scores: [NEVER; STATES + 1],
                    origins: [0; STATES + 1],
                    history,
                    node,
                    ahead,
                });
                &mut self.tokens[place as usize]
            }
        };
        if score > token.scores[OUTSIDE] {
            (token.scores[OUTSIDE], token.origins[OUTSIDE]) = (score, origin);
        }
    }

    /// The ends at which the clip may stop, each with the log-probability that the sentence does.
    fn finish(&mut self, frames: usize) -> Vec<(u32, f32)> {
        let (tree, first, tokens) = (self.tree, self.ends.len(), std::mem::take(&mut self.tokens));
        for token in &tokens {
            let node = &tree.nodes[token.node as usize];
            let score = tree.chains[node.chain as usize].exit(token.states());
            if score > NEVER && node.is_leaf && (token.node == PAUSE || tree.precedes(token.node, SILENCE)) {
                self.end_word(token, score, token.origins[STATES - 1], frames);
            }
        }
        // The clip was cut within a word, which counts if it is known by now.
        if self.ends.len() == first
            && let Some(token) = tokens.get(best_of(tokens.iter().map(Token::best)).0)
        {
            let (position, score) = best_of(token.states());
            self.end_word(token, score, token.origins[position], frames);
        }
        let last = first.min(self.ends.len() - 1)..self.ends.len();
        last.map(|end| (end as u32, self.histories.end(self.ends[end].history))).collect()
    }
}
