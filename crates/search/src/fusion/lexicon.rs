//! A language model's words, arranged to be looked up a letter at a time.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use otolith_text::lm::LanguageModel;

use super::Hotwords;
use super::letters::folded_words;
use super::trie::{ROOT, Trie};

/// A model with case and punctuation has many spellings of one word. So many are tried in context.
const MAX_SPELLINGS: usize = 4;
/// The log-probability by which to look ahead to a word for which the model has none.
const RAREST: f32 = -20.0;

/// A language model with the trie of its vocabulary. It is built once, and searches share it.
pub struct Lexicon {
    pub(super) model: Arc<dyn LanguageModel>,
    pub(super) trie: Trie,
    /// `[node]`: the log-probability, out of context, that a word starts with these letters.
    pub(super) look_ahead: Vec<f32>,
    /// `[node]`: which of the `spellings` fold to just these letters.
    words: Vec<Range<u32>>,
    spellings: Vec<Box<str>>,
}

impl Lexicon {
    /// The words of `hotwords` are added, so that they escape the penalty for unknown words.
    pub fn new(model: Arc<dyn LanguageModel>, hotwords: Option<&Hotwords>) -> Self {
        // A recogniser's "ill-bred" is read as two words, so the model's could never be reached.
        let known = model.vocabulary().filter_map(|(spelling, score)| {
            let [(_, key)] = <[_; 1]>::try_from(folded_words(spelling)).ok()?;
            Some((key, score.max(RAREST), Box::from(spelling)))
        });
        let listed = hotwords.into_iter().flat_map(Hotwords::words);
        let mut entries: Vec<(String, f32, Box<str>)> =
            known.chain(listed.map(|key| (key.clone(), f32::NEG_INFINITY, key.into()))).collect();
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)).then(a.2.cmp(&b.2)));
        entries.dedup_by(|later, earlier| later.0 == earlier.0 && later.1 == f32::NEG_INFINITY);

        let trie = Trie::new(&entries.iter().map(|(key, ..)| key.as_str()).collect::<Vec<_>>());
        let (mut masses, mut words) = (vec![0.0; trie.nodes()], vec![0..0; trie.nodes()]);
        let mut first = 0;
        for same in entries.chunk_by(|a, b| a.0 == b.0) {
            let node = trie.path(&same[0].0).last().unwrap_or(ROOT);
            masses[node] = same.iter().map(|(_, score, _)| score.max(RAREST).exp()).sum();
            words[node] = first..first + same.len().min(MAX_SPELLINGS) as u32;
            first += same.len() as u32;
        }
        for node in (0..trie.nodes()).rev() {
            masses[node] += masses[trie.children(node)].iter().sum::<f32>();
        }
        // Nothing is paid before a word starts.
        masses[ROOT] = 1.0;
        let spellings = entries.into_iter().map(|(.., spelling)| spelling).collect();
        Self { model, trie, look_ahead: masses.into_iter().map(f32::ln).collect(), words, spellings }
    }

    /// The model itself.
    pub fn model(&self) -> &Arc<dyn LanguageModel> {
        &self.model
    }

    /// The model's ways to write the word that ends at a node, likeliest first. None, if no word does.
    pub(super) fn spellings(&self, node: usize) -> &[Box<str>] {
        let Range { start, end } = self.words[node];
        &self.spellings[start as usize..end as usize]
    }
}

impl fmt::Debug for Lexicon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lexicon").field("words", &self.spellings.len()).finish_non_exhaustive()
    }
}
