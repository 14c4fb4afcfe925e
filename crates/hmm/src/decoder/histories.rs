//! What one search knows of the words so far.

use foldhash::HashMap;
use otolith_text::lm::{Context, Reader};

use super::Decoder;
use crate::{Phone, SILENCE};

/// The history of no words.
pub(super) const EMPTY: u32 = 0;

/// Numbers each history: a context of the language model, with the last phone of the last word. Hypotheses with
/// the same history have the same future.
pub(super) struct Histories<'a> {
    decoder: &'a Decoder,
    reader: Box<dyn Reader + 'a>,
    all: Vec<(Context, Phone)>,
    numbers: HashMap<(Context, Phone), u32>,
    /// By history and entry.
    steps: HashMap<(u32, u32), (u32, f32)>,
}

impl<'a> Histories<'a> {
    pub fn new(decoder: &'a Decoder) -> Self {
        let empty = (Context::START, SILENCE);
        let (numbers, steps) = (HashMap::from_iter([(empty, EMPTY)]), HashMap::default());
        Self { decoder, reader: decoder.lm.reader(), all: vec![empty], numbers, steps }
    }

    /// The history after one of the tree's entries, and its word's log-probability.
    pub fn step(&mut self, history: u32, entry: u32) -> (u32, f32) {
        *self.steps.entry((history, entry)).or_insert_with(|| {
            let entry = &self.decoder.tree.entries[entry as usize];
            let word = &self.decoder.words[entry.word as usize];
            let (context, score) = self.reader.read(self.all[history as usize].0, word);
            let next = self.numbers.entry((context, entry.edges[1])).or_insert_with_key(|new| {
                self.all.push(*new);
                self.all.len() as u32 - 1
            });
            (*next, score)
        })
    }

    /// The log-probability that the sentence ends.
    pub fn end(&mut self, history: u32) -> f32 {
        self.reader.end(self.all[history as usize].0)
    }

    pub fn last_phone(&self, history: u32) -> Phone {
        self.all[history as usize].1
    }
}
