//! Every way to say one transcript: each variant of each word, with or without a pause between them.

use crate::topology::Chain;
use crate::{NEVER, Phone, SILENCE, STATES, Topology, Triphone, UNKNOWN, Variant};

/// What it costs to depart from a transcript.
#[derive(Clone, Copy, Debug)]
pub struct Leeway {
    /// Leaving out a passage.
    pub passage: f32,
    /// Each word of it.
    pub word: f32,
    /// A stretch of other speech between two words.
    pub other_speech: f32,
    /// The state, beyond the model's own, that scores such speech and the pauses in it.
    pub other_state: u32,
}

/// One phone in one context.
pub(crate) struct Unit {
    pub chain: Chain,
    pub triphone: Triphone,
    pub word: Option<usize>,
}

pub(crate) struct Node {
    /// A node without one takes no time.
    pub unit: Option<Unit>,
    /// The earlier nodes that lead to it, each with a score.
    pub arcs: Vec<(usize, f32)>,
    /// One past the last node that it leads to, or past itself.
    pub reach: usize,
}

/// The phones of a transcript, each with the states that its neighbours call for. A path runs from the first node
/// to the last.
pub struct Graph {
    pub(crate) nodes: Vec<Node>,
}

/// The last phone of a word, which is said so before one other phone.
#[derive(Clone, Copy)]
struct Tail {
    node: usize,
    phone: Phone,
    right: Phone,
}

impl Graph {
    /// Takes the variants of each word. A word with none is one [`UNKNOWN`] phone.
    pub fn new(topology: &Topology, script: &[Vec<Variant>], leeway: Option<Leeway>) -> Self {
        let unknown = [Variant { phones: vec![UNKNOWN], score: 0.0 }];
        let variants =
            |word: usize| script.get(word).map(|own| if own.is_empty() { &unknown[..] } else { own });
        let mut builder = Builder { topology, nodes: Vec::new() };
        let (mut tails, mut skippable) = (Vec::<Tail>::new(), Vec::new());
        for word in 0..=script.len() {
            let before_pause = tails.iter().filter(|tail| tail.right == SILENCE).map(|tail| (tail.node, 0.0));
            let closed = builder.add(None, before_pause.collect());
            // The ends of an utterance are like pauses, but take no time.
            let is_end = word == 0 || word == script.len();
            let (mut sources, mut exits) =
                (vec![(closed, 0.0)], Vec::from_iter(is_end.then_some((closed, 0.0))));
            if let Some(leeway) = leeway {
                let skipped = builder.add(None, skippable);
                skippable = vec![(closed, -leeway.passage - leeway.word), (skipped, -leeway.word)];
                sources.push((skipped, 0.0));
                exits.extend([(skipped, 0.0), (builder.add_other_speech(leeway, &sources), 0.0)]);
            }
            exits.push((builder.add_phone(Triphone::alone(SILENCE), None, sources), 0.0));
            let open = builder.add(None, exits);
            let rights = distinct(variants(word + 1).into_iter().flatten().map(|next| next.phones[0]));
            let own = variants(word).into_iter().flatten();
            tails =
                own.flat_map(|variant| builder.add_variant(word, variant, open, &tails, &rights)).collect();
        }
        Self { nodes: builder.nodes }
    }

    /// The tied states that it has, sorted.
    pub fn states(&self) -> Vec<u32> {
        let units = self.nodes.iter().filter_map(|node| node.unit.as_ref());
        let mut states: Vec<_> = units.flat_map(|unit| unit.chain.states).collect();
        states.sort_unstable();
        states.dedup();
        states
    }
}

/// These phones and silence, once each.
fn distinct(phones: impl Iterator<Item = Phone>) -> Vec<Phone> {
    let mut phones: Vec<_> = phones.chain([SILENCE]).collect();
    phones.sort_unstable();
    phones.dedup();
    phones
}

struct Builder<'a> {
    topology: &'a Topology,
    nodes: Vec<Node>,
}

impl Builder<'_> {
    fn add(&mut self, unit: Option<Unit>, arcs: Vec<(usize, f32)>) -> usize {
        let reach = self.nodes.len() + 1;
        arcs.iter().for_each(|(source, _)| self.nodes[*source].reach = reach);
        self.nodes.push(Node { unit, arcs, reach });
        reach - 1
    }

    fn add_phone(&mut self, triphone: Triphone, word: Option<usize>, arcs: Vec<(usize, f32)>) -> usize {
        let chain = self.topology.chain(self.topology.states_of(triphone));
        self.add(Some(Unit { chain, triphone, word }), arcs)
    }

    fn add_other_speech(&mut self, leeway: Leeway, sources: &[(usize, f32)]) -> usize {
        let chain = Chain { states: [leeway.other_state; STATES], ways: [[0.0, 0.0, NEVER]; STATES] };
        let arcs = sources.iter().map(|(source, _)| (*source, -leeway.other_speech)).collect();
        self.add(Some(Unit { chain, triphone: Triphone::alone(UNKNOWN), word: None }), arcs)
    }

    /// Its first phone has a copy for each way in, after a pause at `open` or after one of the `tails`, and its
    /// last has one for each of the `rights`.
    fn add_variant(
        &mut self,
        word: usize,
        variant: &Variant,
        open: usize,
        tails: &[Tail],
        rights: &[Phone],
    ) -> Vec<Tail> {
        let Variant { phones, score } = variant;
        let tails = || tails.iter().filter(|tail| tail.right == phones[0]);
        let entrance = |left: Phone| {
            let direct = tails().filter(|tail| tail.phone == left).map(|tail| tail.node);
            (left, direct.chain((left == SILENCE).then_some(open)).map(|node| (node, *score)).collect())
        };
        let mut entrances: Vec<(Phone, Vec<_>)> =
            distinct(tails().map(|tail| tail.phone)).into_iter().map(entrance).collect();
        let mut copies = Vec::new();
        for (index, phone) in phones.iter().enumerate() {
            let rights = phones.get(index + 1).map_or(rights, std::slice::from_ref);
            copies.clear();
            for (left, arcs) in &entrances {
                for right in rights {
                    let triphone = Triphone::within(phones, index, [*left, *right]);
                    let node = self.add_phone(triphone, Some(word), arcs.clone());
                    copies.push(Tail { node, phone: *phone, right: *right });
                }
            }
            entrances = vec![(*phone, copies.iter().map(|copy| (copy.node, 0.0)).collect())];
        }
        copies
    }
}
