//! The Viterbi and the forward algorithm on a transcript's graph.
//!
//! Nodes are in the order in which they are said, so those within the beam lie in one band.

use std::ops::Range;

use crate::graph::Node;
use crate::scores::Remembered;
use crate::topology::{OUTSIDE, SOURCES, best_of};
use crate::{AcousticScores, Graph, NEVER, STATES, Triphone, log_add};

/// The frames that one phone lasts.
#[derive(Clone, Debug, PartialEq)]
pub struct Visit {
    /// Which phone it is.
    pub triphone: Triphone,
    /// The index of its word. Pauses and other speech have none.
    pub word: Option<usize>,
    /// Its first frame.
    pub start: usize,
    /// Which of its states each of its frames is in.
    pub positions: Vec<u8>,
}

impl Visit {
    /// Its frames.
    pub fn frames(&self) -> Range<usize> {
        self.start..self.start + self.positions.len()
    }
}

/// A path through a graph.
#[derive(Clone, Debug, PartialEq)]
pub struct Alignment {
    /// In order. Each frame is in one.
    pub visits: Vec<Visit>,
    /// Its log-likelihood.
    pub score: f32,
}

/// Where a path may end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// After the last word.
    Closed,
    /// Anywhere, as the audio is only the start of what the graph says.
    Open,
}

impl Graph {
    /// The best path among those that never fall `beam` behind another. If none of those reaches the end, all
    /// paths are tried. There is none if the frames are too few.
    pub fn align(&self, scores: &mut dyn AcousticScores, beam: f32, ending: Ending) -> Option<Alignment> {
        let mut attempt = |beam| Trellis::<false>::fill(&self.nodes, scores, beam).trace(ending);
        attempt(beam).or_else(|| beam.is_finite().then(|| attempt(f32::INFINITY))?)
    }

    /// The log-likelihood of all paths together, pruned in the same way.
    pub fn likelihood(&self, scores: &mut dyn AcousticScores, beam: f32) -> Option<f32> {
        let mut attempt = |beam| Trellis::<true>::fill(&self.nodes, scores, beam).total();
        attempt(beam).or_else(|| beam.is_finite().then(|| attempt(f32::INFINITY))?)
    }
}

/// How the best paths came to a node's states at one frame.
#[derive(Clone, Copy, Default)]
struct Choice {
    arc: u16,
    /// Two bits for the way into each position.
    ways: u8,
}

/// Paths that meet are added up if `SUMS`, and otherwise the best goes on.
struct Trellis<'a, const SUMS: bool> {
    nodes: &'a [Node],
    /// `[node][position]`, after the latest frame.
    scores: Vec<[f32; STATES]>,
    /// `[node]`: the score of leaving it then.
    exits: Vec<f32>,
    /// The nodes that may matter to the next frame.
    band: Range<usize>,
    /// The choices in each band, before the first frame and after each.
    choices: Vec<Choice>,
    /// Each band's first node, and the place of that node's choice.
    rows: Vec<(usize, usize)>,
}

impl<'a, const SUMS: bool> Trellis<'a, SUMS> {
    fn fill(nodes: &'a [Node], scores: &mut dyn AcousticScores, beam: f32) -> Self {
        let mut trellis = Self {
            nodes,
            scores: vec![[NEVER; STATES]; nodes.len()],
            exits: vec![NEVER; nodes.len()],
            band: 0..1,
            choices: vec![Choice::default()],
            rows: vec![(0, 0)],
        };
        trellis.exits[0] = 0.0;
        trellis.settle(NEVER);
        let (frames, mut scores) = (scores.frames(), Remembered::new(scores));
        for frame in 0..frames {
            let best = trellis.advance(frame, &mut scores);
            trellis.settle(if frame + 1 < frames { best - beam } else { NEVER });
        }
        trellis
    }

    #[inline(always)]
    fn meet(scores: impl IntoIterator<Item = f32>) -> (usize, f32) {
        if SUMS { (0, scores.into_iter().fold(NEVER, log_add)) } else { best_of(scores) }
    }

    #[inline(always)]
    fn entry(&self, node: usize) -> (usize, f32) {
        Self::meet(self.nodes[node].arcs.iter().map(|(source, score)| self.exits[*source] + score))
    }

    /// Takes a frame, and gives its best score. Going backwards, each node sees the exits of the frame before.
    fn advance(&mut self, frame: usize, scores: &mut Remembered) -> f32 {
        let (first, mut best) = (self.choices.len(), NEVER);
        self.rows.push((self.band.start, first));
        self.choices.resize(first + self.band.len(), Choice::default());
        for node in self.band.clone().rev() {
            self.exits[node] = NEVER;
            let Some(unit) = &self.nodes[node].unit else { continue };
            let ((arc, entry), mut ways) = (self.entry(node), 0);
            for (position, arrivals) in unit.chain.arrivals(self.scores[node], entry).into_iter().enumerate()
            {
                let (way, mut score) = Self::meet(arrivals);
                if score > NEVER {
                    score += scores.score(frame, unit.chain.states[position]);
                    best = best.max(score);
                }
                (self.scores[node][position], ways) = (score, ways | (way as u8) << (2 * position));
            }
            self.choices[first + node - self.band.start] = Choice { arc: arc as u16, ways };
        }
        best
    }

    /// Drops the states below a score, passes through the nodes that take no time, and moves the band.
    fn settle(&mut self, least: f32) {
        let (start, first) = self.rows[self.rows.len() - 1];
        let (mut node, mut live) = (start, None::<Range<usize>>);
        while node < self.band.end.max(live.as_ref().map_or(0, |live| live.end)) {
            if first + node - start == self.choices.len() {
                self.choices.push(Choice::default());
            }
            let own = &self.nodes[node];
            if let Some(unit) = &own.unit {
                self.scores[node] = self.scores[node].map(|score| if score < least { NEVER } else { score });
                self.exits[node] = unit.chain.exit(self.scores[node]);
            } else if node > 0 {
                let (arc, exit) = self.entry(node);
                (self.choices[first + node - start].arc, self.exits[node]) = (arc as u16, exit);
            }
            let can_leave = self.exits[node] > NEVER;
            if can_leave || self.scores[node] != [NEVER; STATES] {
                let live = live.get_or_insert(node..node);
                live.end = live.end.max(if can_leave { own.reach } else { node + 1 });
            }
            node += 1;
        }
        self.band = live.unwrap_or_default();
    }

    fn total(&self) -> Option<f32> {
        self.exits.last().copied().filter(|total| *total > NEVER)
    }

    fn choice(&self, row: usize, node: usize) -> Choice {
        let (start, first) = self.rows[row];
        self.choices[first + node - start]
    }

    fn trace(&self, ending: Ending) -> Option<Alignment> {
        let (mut node, mut position, score) = match ending {
            Ending::Closed => (self.nodes.len() - 1, STATES - 1, self.total()?),
            Ending::Open => {
                let (index, score) = best_of(self.scores.as_flattened().iter().copied());
                (score > NEVER).then_some((index / STATES, index % STATES, score))?
            }
        };
        let (mut row, mut visits, mut positions) = (self.rows.len() - 1, Vec::new(), Vec::new());
        while node > 0 {
            let Choice { arc, ways } = self.choice(row, node);
            if let Some(unit) = &self.nodes[node].unit {
                positions.push(position as u8);
                (row, position) = (row - 1, SOURCES[position][usize::from(ways >> (2 * position) & 3)]);
                if position != OUTSIDE {
                    continue;
                }
                let positions = positions.drain(..).rev().collect();
                visits.push(Visit { triphone: unit.triphone, word: unit.word, start: row, positions });
            }
            (node, position) = (self.nodes[node].arcs[usize::from(arc)].0, STATES - 1);
        }
        visits.reverse();
        Some(Alignment { visits, score })
    }
}
