//! Label-synchronous beam search: every hypothesis grows by one token a step.
//!
//! A [`Proposer`], such as an attention decoder, offers a shortlist of next tokens, and any number
//! of weighted [`Scorer`]s add their view of it. Many sequences are searched at once, so that a model
//! reads its weights once a step; a beam of one is greedy search.

/// A hypothesis that is about to grow. Those of one sequence are next to each other.
#[derive(Clone, Debug)]
pub struct Prefix {
    /// Which sequence it belongs to.
    pub sequence: usize,
    /// The index, among the last step's prefixes, of the one that it grew from. Scorers keep their
    /// state by these indices. `None` at the first step.
    pub parent: Option<usize>,
    /// What it is so far.
    pub hypothesis: Hypothesis,
}

/// A sequence of tokens, and how it came by its score.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hypothesis {
    /// With the end token last, if it [has ended](Self::ended).
    pub tokens: Vec<u32>,
    /// For each token, the proposer's log-probability.
    pub log_probabilities: Vec<f32>,
    /// For each token, the index in its step of the prefix that it was proposed for.
    pub path: Vec<usize>,
    /// The weighted total of each scorer. The proposer's is the sum of the log-probabilities.
    pub shares: Vec<f32>,
    /// The proposer's and the scorers' totals together.
    pub score: f32,
    /// Whether it chose to end, rather than reach the length limit.
    pub ended: bool,
}

/// A token that might follow a prefix.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    /// The index of the prefix.
    pub prefix: usize,
    /// The token.
    pub token: u32,
    /// The proposer's log-probability for it.
    pub log_probability: f32,
}

/// The model that leads a search.
pub trait Proposer {
    /// Up to `count` of the likeliest next tokens for each prefix.
    fn propose(&mut self, prefixes: &[Prefix], count: usize) -> Vec<Candidate>;
}

/// A further opinion on the candidates.
pub trait Scorer {
    /// A log-score for each candidate. Negative infinity rules it out.
    fn score(&mut self, prefixes: &[Prefix], candidates: &[Candidate]) -> Vec<f32>;
}

/// The settings of a search.
#[derive(Clone, Copy, Debug)]
pub struct BeamSearch {
    /// Hypotheses kept for each sequence. The sequence is done when this many have ended.
    pub beam: usize,
    /// Candidates for each prefix. More than `beam` gives the scorers something to choose from.
    pub shortlist: usize,
    /// The token that ends a hypothesis.
    pub end: u32,
    /// Results are ranked by `score / length^length_exponent`.
    pub length_exponent: f32,
}

impl BeamSearch {
    /// The hypotheses of each sequence, best first, given the most tokens that each may have.
    /// Those that reached the limit come last. Scorers may leave a sequence with none.
    pub fn run(
        self,
        proposer: &mut dyn Proposer,
        scorers: &mut [(f32, &mut dyn Scorer)],
        max_lengths: &[usize],
    ) -> Vec<Vec<Hypothesis>> {
        let mut results = vec![Vec::new(); max_lengths.len()];
        let empty = Hypothesis { shares: vec![0.0; scorers.len()], ..Hypothesis::default() };
        let start = |sequence| Prefix { sequence, parent: None, hypothesis: empty.clone() };
        let mut prefixes: Vec<_> = (0..max_lengths.len()).map(start).collect();
        while !prefixes.is_empty() {
            let candidates = proposer.propose(&prefixes, self.shortlist);
            let shares = scorers.iter_mut().map(|(weight, scorer)| {
                scorer
                    .score(&prefixes, &candidates)
                    .into_iter()
                    .map(|score| *weight * score)
                    .collect::<Vec<_>>()
            });
            let shares: Vec<_> = shares.collect();
            let ranked = candidates.iter().enumerate().map(|(index, candidate)| {
                let Prefix { sequence, hypothesis, .. } = &prefixes[candidate.prefix];
                let added = candidate.log_probability + shares.iter().map(|share| share[index]).sum::<f32>();
                (*sequence, hypothesis.score + added, index)
            });
            let mut ranked: Vec<_> = ranked.filter(|(_, score, _)| score.is_finite()).collect();
            ranked.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));

            let mut next = Vec::new();
            for group in ranked.chunk_by(|a, b| a.0 == b.0) {
                let (sequence, mut alive) = (group[0].0, Vec::new());
                let finished: &mut Vec<Hypothesis> = &mut results[sequence];
                for (_, score, index) in group {
                    if alive.len() == self.beam || finished.len() == self.beam {
                        break;
                    }
                    let Candidate { prefix, token, log_probability } = candidates[*index];
                    let mut hypothesis = prefixes[prefix].hypothesis.clone();
                    hypothesis.tokens.push(token);
                    hypothesis.log_probabilities.push(log_probability);
                    hypothesis.path.push(prefix);
                    hypothesis
                        .shares
                        .iter_mut()
                        .zip(&shares)
                        .for_each(|(total, share)| *total += share[*index]);
                    (hypothesis.score, hypothesis.ended) = (*score, token == self.end);
                    if hypothesis.ended {
                        finished.push(hypothesis);
                    } else {
                        alive.push(Prefix { sequence, parent: Some(prefix), hypothesis });
                    }
                }
                if alive.first().is_some_and(|prefix| prefix.hypothesis.tokens.len() >= max_lengths[sequence])
                {
                    finished.extend(alive.into_iter().map(|prefix| prefix.hypothesis));
                } else if finished.len() < self.beam {
                    next.extend(alive);
                }
            }
            prefixes = next;
        }
        let rank = |hypothesis: &Hypothesis| {
            hypothesis.score / (hypothesis.tokens.len() as f32).powf(self.length_exponent)
        };
        for hypotheses in &mut results {
            hypotheses.sort_by(|a, b| b.ended.cmp(&a.ended).then(rank(b).total_cmp(&rank(a))));
        }
        results
    }
}
