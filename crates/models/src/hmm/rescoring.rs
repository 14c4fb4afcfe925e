//! Scores a search's best sentences with another language model, in place of the one that found them.

use std::collections::HashMap;
use std::sync::Arc;

use otolith_hmm::{Decoder, Hypothesis};
use otolith_text::lm::{Context, LanguageModel};

pub(super) struct Rescorer {
    lm: Arc<dyn LanguageModel>,
    /// Each of the decoder's words as this model spells it, if it knows it in any letter case.
    spellings: Vec<Result<Box<str>, Box<str>>>,
}

impl Rescorer {
    pub fn new(lm: Arc<dyn LanguageModel>, decoder: &Decoder) -> Self {
        let mut vocabulary: Vec<_> = lm.vocabulary().collect();
        vocabulary.sort_by(|a, b| a.1.total_cmp(&b.1));
        let likeliest: HashMap<_, _> =
            vocabulary.into_iter().map(|(word, _)| (word.to_lowercase(), word)).collect();
        let spell = |word: &str| match likeliest.get(&word.to_lowercase()) {
            _ if lm.knows(word) => Ok(word.into()),
            Some(&other) => Ok(other.into()),
            None => Err(word.into()),
        };
        Self { spellings: decoder.words().iter().map(|word| spell(word)).collect(), lm }
    }

    pub fn knows_any(&self) -> bool {
        self.spellings.iter().any(Result::is_ok)
    }

    /// How many of a sentence's words it does not know.
    pub fn unknown(&self, hypothesis: &Hypothesis) -> usize {
        hypothesis.words.iter().filter(|spoken| self.spellings[spoken.word].is_err()).count()
    }

    pub fn rescore(&self, hypotheses: &mut [Hypothesis]) {
        // Sentences share most of their beginnings, and a neural model is slow.
        let (mut reader, mut steps) = (self.lm.reader(), HashMap::new());
        for hypothesis in hypotheses {
            let (context, score) =
                hypothesis.words.iter().fold((Context::START, 0.0), |(context, sum), spoken| {
                    let (Ok(word) | Err(word)) = &self.spellings[spoken.word];
                    let (next, score) =
                        *steps.entry((context, spoken.word)).or_insert_with(|| reader.read(context, word));
                    (next, sum + score)
                });
            hypothesis.lm = score + reader.end(context);
        }
    }
}
