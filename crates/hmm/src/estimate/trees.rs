//! Grows the decision trees, always by the split that gains the most likelihood.

use std::collections::BTreeMap;

use super::sums::Sums;
use crate::tying::{Aspect, Node, Question};
use crate::{Triphone, Tying};

/// No split leaves a state with fewer frames.
const FEWEST_FRAMES: f64 = 80.0;

/// One position in one triphone.
#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub triphone: Triphone,
    pub position: usize,
    pub sums: &'a Sums,
}

/// A leaf that could be split.
struct Candidate<'a> {
    node: usize,
    items: Vec<Item<'a>>,
    question: &'a Question,
    gain: f64,
}

/// Splits the roots of `tying`, until there are so many states or the frames run out.
pub(super) fn grow(
    mut tying: Tying,
    items: Vec<Item>,
    questions: &[Question],
    floor: &[f64],
    states: usize,
) -> Tying {
    let mut roots = vec![Vec::new(); tying.nodes.len()];
    items.into_iter().for_each(|item| roots[tying.root(item.triphone, item.position)].push(item));
    let consider = |(node, items): (usize, Vec<_>)| {
        let (question, gain) = best_question(&items, questions, floor)?;
        Some(Candidate { node, items, question, gain })
    };
    let mut candidates: Vec<_> = roots.into_iter().enumerate().filter_map(consider).collect();
    for _ in tying.states()..states {
        let best = (0..candidates.len()).max_by(|a, b| candidates[*a].gain.total_cmp(&candidates[*b].gain));
        let Some(Candidate { node, items, question, .. }) = best.map(|best| candidates.swap_remove(best))
        else {
            break;
        };
        let (yes, no) = (tying.nodes.len(), tying.nodes.len() + 1);
        tying.nodes[node] = Node::Ask { question: question.clone(), yes, no };
        tying.nodes.extend([Node::State(0), Node::State(0)]);
        let (agreeing, others) = items.into_iter().partition(|item| question.holds(item.triphone));
        candidates.extend([(yes, agreeing), (no, others)].into_iter().filter_map(consider));
    }
    let leaves = tying.nodes.iter_mut().filter(|node| matches!(node, Node::State(_)));
    leaves.zip(0..).for_each(|(leaf, state)| *leaf = Node::State(state));
    tying
}

fn best_question<'a>(
    items: &[Item],
    questions: &'a [Question],
    floor: &[f64],
) -> Option<(&'a Question, f64)> {
    let (width, mut best) = (floor.len(), None);
    let total = Sums::of(width, items.iter().map(|item| item.sums));
    let unsplit = total.likelihood(floor);
    for aspect in [Aspect::Left, Aspect::Phone, Aspect::Right, Aspect::Place] {
        let mut by_answer = BTreeMap::new();
        for item in items {
            by_answer.entry(aspect.of(item.triphone)).or_insert_with(|| Sums::new(width)).add(item.sums, 1.0);
        }
        for question in questions.iter().filter(|question| question.about == aspect) {
            let yes = Sums::of(width, question.among.iter().filter_map(|answer| by_answer.get(answer)));
            if yes.count.min(total.count - yes.count) < FEWEST_FRAMES {
                continue;
            }
            let mut no = total.clone();
            no.add(&yes, -1.0);
            let gain = yes.likelihood(floor) + no.likelihood(floor) - unsplit;
            if gain > best.map_or(0.0, |(_, most)| most) {
                best = Some((question, gain));
            }
        }
    }
    best
}
