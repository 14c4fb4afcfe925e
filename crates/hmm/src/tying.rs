//! The decision trees that say which triphones share a state (Young, Odell and Woodland 1994).

use serde::{Deserialize, Serialize};

use crate::{STATES, Triphone};

/// What a question is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Aspect {
    Left,
    Phone,
    Right,
    Place,
}

impl Aspect {
    pub fn of(self, triphone: Triphone) -> u16 {
        match self {
            Self::Left => triphone.left,
            Self::Phone => triphone.phone,
            Self::Right => triphone.right,
            Self::Place => triphone.place as u16,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Question {
    pub about: Aspect,
    pub among: Vec<u16>,
}

impl Question {
    pub fn holds(&self, triphone: Triphone) -> bool {
        self.among.contains(&self.about.of(triphone))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Node {
    State(u32),
    /// Both children come later.
    Ask {
        question: Question,
        yes: usize,
        no: usize,
    },
}

/// A tree for each position in each family of phones. Every triphone has states, whether it was heard or not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tying {
    /// `[phone]`
    pub(crate) families: Vec<u32>,
    /// The roots come first, as `[family][position]`.
    pub(crate) nodes: Vec<Node>,
}

impl Tying {
    /// Trees that ask nothing. Takes each phone's [family](crate::Dictionary::families).
    pub fn monophones(families: Vec<u32>) -> Self {
        let roots = families.iter().max().map_or(0, |last| (last + 1) * STATES as u32);
        Self { families, nodes: (0..roots).map(Node::State).collect() }
    }

    /// How many tied states there are.
    pub fn states(&self) -> usize {
        self.nodes.iter().filter(|node| matches!(node, Node::State(_))).count()
    }

    /// The tied state at a position in a triphone.
    pub fn state(&self, triphone: Triphone, position: usize) -> u32 {
        let mut at = self.root(triphone, position);
        loop {
            match &self.nodes[at] {
                Node::State(state) => return *state,
                Node::Ask { question, yes, no } => at = if question.holds(triphone) { *yes } else { *no },
            }
        }
    }

    pub(crate) fn root(&self, triphone: Triphone, position: usize) -> usize {
        self.families[usize::from(triphone.phone)] as usize * STATES + position
    }

    /// Whether each of so many phones leads to a state.
    pub(crate) fn is_sound(&self, phones: usize) -> bool {
        let (count, states) = (self.nodes.len(), self.states());
        let is_sound = |(index, node): (usize, &Node)| match node {
            Node::State(state) => (*state as usize) < states,
            Node::Ask { yes, no, .. } => {
                [yes, no].into_iter().all(|child| (index + 1..count).contains(child))
            }
        };
        self.families.len() == phones
            && self.families.iter().all(|family| (*family as usize) < count / STATES)
            && self.nodes.iter().enumerate().all(is_sound)
    }
}
