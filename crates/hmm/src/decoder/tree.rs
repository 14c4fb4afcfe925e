//! The vocabulary as a prefix tree of tied triphones.
//!
//! A word's first phone depends on the word before, so there is a set of roots for each phone that may come
//! before. Its last phone depends on the next word, so it has a leaf for each way that it is said, with the phones
//! that may follow that one.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;

use crate::topology::Chain;
use crate::{NEVER, Phone, Place, SILENCE, Topology, Triphone, Variant};

/// The leaf of a pause, and one that stands for the start of a clip.
pub(super) const PAUSE: u32 = 0;
pub(super) const START: u32 = 1;
/// The least log-probability by which to look ahead to a word.
const RAREST: f32 = -20.0;

/// One variant of one word.
pub(super) struct Entry {
    pub word: u32,
    /// Its first and its last phone.
    pub edges: [Phone; 2],
    pub score: f32,
}

pub(super) struct Node {
    pub chain: u32,
    /// Its children, likeliest first; or for a leaf the phones that may follow, sorted.
    next: Range<u32>,
    pub is_leaf: bool,
    /// The log-probability, out of context, of the likeliest word that it leads to.
    pub ahead: f32,
    /// The entry that it leads to, if there is just one.
    pub entry: Option<u32>,
}

#[derive(Default)]
pub(super) struct Tree {
    pub chains: Vec<Chain>,
    pub nodes: Vec<Node>,
    pub entries: Vec<Entry>,
    pub phones: usize,
    /// What the ranges point into.
    lists: Vec<u32>,
    /// `[left][first]`
    roots: Vec<Range<u32>>,
}

impl Tree {
    /// Takes each word's log-probability and variants.
    pub fn new(topology: &Topology, phones: usize, words: Vec<(f32, Vec<Variant>)>) -> Self {
        let mut tree = Self { phones, roots: vec![0..0; phones * phones], ..Self::default() };
        let mut spellings = Vec::new();
        for (word, (ahead, variants)) in (0..).zip(words) {
            for Variant { phones, score } in variants {
                let entry = tree.entries.len() as u32;
                tree.entries.push(Entry { word, edges: [phones[0], phones[phones.len() - 1]], score });
                spellings.push(Spelling { phones, entry, ahead: ahead.max(RAREST) });
            }
        }
        spellings.sort_by(|a, b| a.phones.cmp(&b.phones));
        let [rights, lefts] = [0, 1].map(|side| {
            let mut phones: Vec<_> =
                tree.entries.iter().map(|entry| entry.edges[side]).chain([SILENCE]).collect();
            phones.sort_unstable();
            phones.dedup();
            phones
        });
        let mut builder =
            Builder { topology, tree, rights, chains: HashMap::default(), fans: HashMap::default() };
        builder.add_pauses();
        for group in spellings.chunk_by(|a, b| a.phones[0] == b.phones[0]) {
            for (left, roots) in lefts.iter().zip(builder.add_phone(group, 0, &lefts)) {
                let place = usize::from(*left) * phones + usize::from(group[0].phones[0]);
                builder.tree.roots[place] = builder.list_nodes(roots);
            }
        }
        builder.tree
    }

    /// A node's children, or the phones that may follow a leaf.
    pub fn next(&self, node: u32) -> &[u32] {
        self.list(&self.nodes[node as usize].next)
    }

    /// Whether a leaf is said as it is before this phone.
    pub fn precedes(&self, leaf: u32, phone: Phone) -> bool {
        self.next(leaf).binary_search(&phone.into()).is_ok()
    }

    /// The first nodes of the words that start with a phone, after `left`; likeliest first.
    pub fn roots(&self, left: Phone, first: u32) -> &[u32] {
        self.list(&self.roots[usize::from(left) * self.phones + first as usize])
    }

    fn list(&self, range: &Range<u32>) -> &[u32] {
        &self.lists[range.start as usize..range.end as usize]
    }
}

struct Spelling {
    phones: Vec<Phone>,
    entry: u32,
    ahead: f32,
}

struct Builder<'a> {
    topology: &'a Topology,
    tree: Tree,
    /// The phones that may follow a word.
    rights: Vec<Phone>,
    /// By their states.
    chains: HashMap<[u32; 3], u32>,
    /// The chains of a last phone before silence, and before anything else, each with the phones that call for it.
    fans: HashMap<Triphone, Vec<(u32, Range<u32>)>>,
}

impl Builder<'_> {
    /// No pause follows another.
    fn add_pauses(&mut self) {
        let chain = self.chain(Triphone::alone(SILENCE));
        let all = self.list(self.rights.iter().map(|phone| u32::from(*phone)).collect());
        for next in [all.start + 1..all.end, all] {
            self.add(Node { chain, next, is_leaf: true, ahead: 0.0, entry: None });
        }
    }

    /// For each of the `lefts`, the nodes of the phone at `depth`, up to which these spellings agree.
    fn add_phone(&mut self, spellings: &[Spelling], depth: usize, lefts: &[Phone]) -> Vec<Vec<u32>> {
        let phone = spellings[0].phones[depth];
        let (ending, longer) =
            spellings.split_at(spellings.partition_point(|own| own.phones.len() == depth + 1));
        let branches = longer.chunk_by(|a, b| a.phones[depth + 1] == b.phones[depth + 1]);
        let branches: Vec<_> = branches
            .map(|own| (own[0].phones[depth + 1], self.add_phone(own, depth + 1, &[phone]).remove(0)))
            .collect();
        let nodes_after = |left: &Phone| {
            let (left, mut nodes) = (*left, Vec::new());
            for Spelling { entry, ahead, .. } in ending {
                for (chain, next) in
                    self.fan(Triphone { phone, left, right: SILENCE, place: Place::of(depth, depth + 1) })
                {
                    nodes.push(self.add(Node {
                        chain,
                        next,
                        is_leaf: true,
                        ahead: *ahead,
                        entry: Some(*entry),
                    }));
                }
            }
            // Branches share this phone for as long as its states are tied.
            let mut shared = BTreeMap::<u32, Vec<u32>>::new();
            for (right, children) in &branches {
                let triphone = Triphone { phone, left, right: *right, place: Place::of(depth, depth + 2) };
                shared.entry(self.chain(triphone)).or_default().extend(children);
            }
            nodes.extend(shared.into_iter().map(|(chain, children)| self.add_parent(chain, children)));
            nodes
        };
        lefts.iter().map(nodes_after).collect()
    }

    fn add_parent(&mut self, chain: u32, children: Vec<u32>) -> u32 {
        let all = || children.iter().map(|child| &self.tree.nodes[*child as usize]);
        let ahead = all().map(|child| child.ahead).fold(NEVER, f32::max);
        let entry = all().map(|child| child.entry).reduce(|a, b| a.filter(|_| a == b)).flatten();
        let next = self.list_nodes(children);
        self.add(Node { chain, next, is_leaf: false, ahead, entry })
    }

    fn fan(&mut self, last: Triphone) -> Vec<(u32, Range<u32>)> {
        if let Some(known) = self.fans.get(&last) {
            return known.clone();
        }
        let mut groups = BTreeMap::<u32, Vec<u32>>::new();
        for right in self.rights.clone() {
            groups.entry(self.chain(Triphone { right, ..last })).or_default().push(right.into());
        }
        let fan = groups.into_iter().map(|(chain, rights)| (chain, self.list(rights))).collect();
        self.fans.entry(last).or_insert(fan).clone()
    }

    fn chain(&mut self, triphone: Triphone) -> u32 {
        *self.chains.entry(self.topology.states_of(triphone)).or_insert_with_key(|states| {
            self.tree.chains.push(self.topology.chain(*states));
            self.tree.chains.len() as u32 - 1
        })
    }

    fn add(&mut self, node: Node) -> u32 {
        self.tree.nodes.push(node);
        self.tree.nodes.len() as u32 - 1
    }

    fn list_nodes(&mut self, mut nodes: Vec<u32>) -> Range<u32> {
        let ahead = |node: &u32| self.tree.nodes[*node as usize].ahead;
        nodes.sort_by(|a, b| ahead(b).total_cmp(&ahead(a)));
        self.list(nodes)
    }

    fn list(&mut self, items: Vec<u32>) -> Range<u32> {
        let start = self.tree.lists.len() as u32;
        self.tree.lists.extend(items);
        start..self.tree.lists.len() as u32
    }
}
