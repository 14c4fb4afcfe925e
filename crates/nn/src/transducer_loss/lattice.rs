//! The paths by which a token-and-duration transducer can write one transcript.
//!
//! A node is a frame and a number of tokens written. Scoring one takes the joint network, so nodes
//! are scored only when a path that matters reaches them. No more probability can pass through a node
//! than arrives at it, so one at which a negligible share of the total arrives is safely left out.

const IMPOSSIBLE: f64 = f64::NEG_INFINITY;
/// The logarithm of the share of the transcript's probability that is not worth a node: about 1e-5.
const NEGLIGIBLE: f64 = -11.5;

/// What a step writes.
#[derive(Clone, Copy)]
pub(super) enum Symbol {
    Blank,
    /// The transcript's next token.
    Token,
}

/// A way out of a node.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub symbol: Symbol,
    /// An index into the durations.
    pub duration: usize,
    to: usize,
    score: f64,
}

/// The joint network's log-probabilities at a node.
#[derive(Clone)]
pub(super) struct Scores {
    pub blank: f32,
    /// After the last token there is none.
    pub token: Option<f32>,
    pub durations: Vec<f32>,
}

pub(super) struct Lattice<'a> {
    frames: usize,
    target: &'a [u32],
    durations: &'a [usize],
    /// `[frames + 1, tokens + 1]`. All paths end in the last node.
    scores: Vec<Option<Scores>>,
    /// The log-probability of reaching each node.
    arrivals: Vec<f64>,
    /// The highest of those on each diagonal.
    best: Vec<f64>,
    /// The arrival below which the last sweep showed a node to be negligible.
    floor: f64,
}

impl<'a> Lattice<'a> {
    pub fn new(frames: usize, target: &'a [u32], durations: &'a [usize]) -> Self {
        let nodes = (frames + 1) * (target.len() + 1);
        Self {
            frames,
            target,
            durations,
            scores: vec![None; nodes],
            arrivals: vec![IMPOSSIBLE; nodes],
            best: vec![IMPOSSIBLE; frames + target.len() + 1],
            floor: IMPOSSIBLE,
        }
    }

    /// A node's frame, and the number of tokens written before it.
    pub fn place(&self, node: usize) -> (usize, usize) {
        (node / (self.target.len() + 1), node % (self.target.len() + 1))
    }

    /// The token that is to be written at a node.
    pub fn next_token(&self, node: usize) -> Option<u32> {
        self.target.get(self.place(node).1).copied()
    }

    /// The log-probability of the transcript, over the paths of the last sweep. `None` if there are none.
    pub fn likelihood(&self) -> Option<f64> {
        self.arrivals.last().copied().filter(|total| self.frames > 0 && *total != IMPOSSIBLE)
    }

    /// Starts a sweep over the diagonals. The scores are kept.
    pub fn restart(&mut self) {
        self.floor = self.likelihood().unwrap_or(IMPOSSIBLE) + NEGLIGIBLE;
        self.arrivals.fill(IMPOSSIBLE);
        self.best.fill(IMPOSSIBLE);
        (self.arrivals[0], self.best[0]) = (0.0, 0.0);
    }

    /// The number of diagonals. On each, frame and tokens have one sum, so no step stays on it.
    pub fn diagonals(&self) -> usize {
        self.frames + self.target.len()
    }

    fn diagonal(&self, sum: usize) -> impl Iterator<Item = usize> + use<> {
        let tokens = self.target.len();
        (sum.saturating_sub(tokens)..self.frames.min(sum + 1)).map(move |frame| frame * tokens + sum)
    }

    /// The nodes of a diagonal that lack scores, may matter, and are within `beam` nats of the best path.
    pub fn wanted(&self, sum: usize, beam: f64) -> impl Iterator<Item = usize> {
        let leader = self.best.iter().skip(sum).copied().fold(IMPOSSIBLE, f64::max);
        let bar = self.floor.max(leader - beam);
        // A NaN is followed to the end, where it shows in the loss.
        let hopeless = move |arrival: f64| arrival <= bar;
        self.diagonal(sum).filter(move |node| self.scores[*node].is_none() && !hopeless(self.arrivals[*node]))
    }

    pub fn set_scores(&mut self, node: usize, scores: Scores) {
        self.scores[node] = Some(scores);
    }

    /// Extends the paths that have reached the scored nodes of a diagonal.
    pub fn leave(&mut self, sum: usize) {
        let mut steps = Vec::new();
        for node in self.diagonal(sum) {
            steps.extend(self.steps(node));
            for step in steps.drain(..) {
                let arrival = log_add(self.arrivals[step.to], self.arrivals[node] + step.score);
                let (frame, written) = self.place(step.to);
                self.arrivals[step.to] = arrival;
                self.best[frame + written] = self.best[frame + written].max(arrival);
            }
        }
    }

    /// A blank must move on, and only a blank after the last token may end the frames.
    fn steps(&self, node: usize) -> impl Iterator<Item = Step> {
        let ((frame, _), row) = (self.place(node), self.target.len() + 1);
        self.scores[node].iter().flat_map(move |scores| {
            let durations = self.durations.iter().zip(&scores.durations).enumerate();
            durations.flat_map(move |(duration, (skip, score))| {
                let step =
                    |symbol, to, own: f32| Step { symbol, duration, to, score: f64::from(own + score) };
                let (to, inside) = (node + skip * row, frame + skip < self.frames);
                let may_wait = *skip > 0 && (inside || to == self.arrivals.len() - 1);
                let blank = may_wait.then(|| step(Symbol::Blank, to, scores.blank));
                let token = scores.token.filter(|_| inside).map(|own| step(Symbol::Token, to + 1, own));
                blank.into_iter().chain(token)
            })
        })
    }

    /// The nodes that matter, each with the probability that a path of the transcript takes each of its steps.
    pub fn posteriors(&self) -> Vec<(usize, Vec<(Step, f32)>)> {
        let Some(total) = self.likelihood() else { return Vec::new() };
        let (end, mut found) = (self.arrivals.len() - 1, Vec::new());
        // The log-probability of going on from each node to the end.
        let mut rest = vec![IMPOSSIBLE; end + 1];
        rest[end] = 0.0;
        for node in (0..end).rev() {
            rest[node] = self.steps(node).map(|step| step.score + rest[step.to]).fold(IMPOSSIBLE, log_add);
            let before = self.arrivals[node] - total;
            if before + rest[node] > NEGLIGIBLE {
                let share = |step: Step| (step, (before + step.score + rest[step.to]).exp() as f32);
                found.push((node, self.steps(node).map(share).collect()));
            }
        }
        found
    }
}

fn log_add(a: f64, b: f64) -> f64 {
    let (high, low) = if a > b { (a, b) } else { (b, a) };
    if low == IMPOSSIBLE { high } else { high + (low - high).exp().ln_1p() }
}
