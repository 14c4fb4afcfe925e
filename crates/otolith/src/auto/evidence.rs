//! Weighs what speaks for each language. Scores are in nats, and are added up.

use std::ops::Range;
use std::sync::Arc;

use otolith_models::{Identity, PARAKEET_LANGUAGES, Task};
use otolith_text::{Word, join_words};
use whatlang::{Detector, Lang, Script};

/// The identifier is surer than it should be, so no phrase counts for more than this against a language.
const MOST_AGAINST: f32 = 8.0;
/// A shorter phrase counts for less, in proportion.
const FULL_WEIGHT_SECONDS: f32 = 3.0;
/// Parakeet's mean confidence is above this in a language that it knows, and below it in others.
const NEUTRAL_CONFIDENCE: f32 = 0.7;
const CONFIDENCE_WEIGHT: f32 = 20.0;
/// Noise makes Parakeet unsure too, so its doubt counts for no more than this.
const MOST_AGAINST_PARAKEET: f32 = 4.0;
/// The most that the spelling of a transcript counts for, and the characters that it takes.
const TEXT_WEIGHT: f32 = 6.0;
const FULL_WEIGHT_CHARACTERS: f32 = 40.0;
const TEXT_CANDIDATES: usize = 6;
const CLEAR_SPELLING: f64 = 0.4;

/// Parakeet's languages, as the text classifier names them. It lacks Maltese.
const SPELLINGS: [(&str, Lang); 24] = [
    ("bg", Lang::Bul),
    ("cs", Lang::Ces),
    ("da", Lang::Dan),
    ("de", Lang::Deu),
    ("el", Lang::Ell),
    ("en", Lang::Eng),
    ("es", Lang::Spa),
    ("et", Lang::Est),
    ("fi", Lang::Fin),
    ("fr", Lang::Fra),
    ("hr", Lang::Hrv),
    ("hu", Lang::Hun),
    ("it", Lang::Ita),
    ("lt", Lang::Lit),
    ("lv", Lang::Lav),
    ("nl", Lang::Nld),
    ("pl", Lang::Pol),
    ("pt", Lang::Por),
    ("ro", Lang::Ron),
    ("ru", Lang::Rus),
    ("sk", Lang::Slk),
    ("sl", Lang::Slv),
    ("sv", Lang::Swe),
    ("uk", Lang::Ukr),
];

/// A score for each of the identifier's languages.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Scores(pub Vec<f32>);

impl Scores {
    /// What the sound of so many seconds of speech says.
    pub fn from_sound(identity: &Identity, seconds: f32) -> Self {
        let weight = weight(seconds) * (1.0 - identity.no_speech).max(0.1);
        let softened =
            |log: &f32| if log.is_finite() { weight * log.max(-MOST_AGAINST) } else { f32::NEG_INFINITY };
        Self(identity.log_probabilities.iter().map(softened).collect())
    }

    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(score, other)| *score += other);
    }

    pub fn best(&self) -> usize {
        (0..self.0.len()).max_by(|a, b| self.0[*a].total_cmp(&self.0[*b])).unwrap_or(0)
    }

    /// How far a language leads the next best; negative if it trails.
    pub fn lead(&self, language: usize) -> f32 {
        let others = self.0.iter().enumerate().filter(|(other, _)| *other != language);
        self.0[language] - others.map(|(_, score)| *score).fold(f32::NEG_INFINITY, f32::max)
    }

    /// Adds what Parakeet's words for so many seconds say: their confidence, and their spelling.
    pub fn with_words(&self, languages: &[Arc<str>], words: &[Word], seconds: f32, task: &Task) -> Self {
        let confidence = confidence(words, seconds);
        let fluency = (CONFIDENCE_WEIGHT * (confidence - NEUTRAL_CONFIDENCE)).max(-MOST_AGAINST_PARAKEET);
        let mut scores = self.clone();
        for (score, code) in scores.0.iter_mut().zip(languages) {
            *score += if PARAKEET_LANGUAGES.contains(&&**code) { weight(seconds) * fluency } else { 0.0 };
        }
        // Letter statistics tell a few candidates apart far better than they choose among all.
        let (text, top) =
            (join_words(words), |code: &str| languages.iter().position(|known| **known == *code));
        let mut candidates: Vec<_> = SPELLINGS
            .iter()
            .filter(|(code, _)| task.allows(code))
            .filter_map(|(code, lang)| Some((top(code)?, *lang)))
            .collect();
        candidates.sort_by(|a, b| scores.0[b.0].total_cmp(&scores.0[a.0]));
        candidates.truncate(TEXT_CANDIDATES);
        if let Some(info) =
            Detector::with_allowlist(candidates.iter().map(|(_, lang)| *lang).collect()).detect(&text)
            && let Some((index, _)) = candidates.iter().find(|(_, lang)| *lang == info.lang())
        {
            let length = (text.chars().count() as f32 / FULL_WEIGHT_CHARACTERS).min(1.0);
            scores.0[*index] += TEXT_WEIGHT * length * confidence * (info.confidence() as f32).sqrt();
        }
        scores
    }
}

/// A head start for the languages that most people speak, which settles close calls.
pub(super) fn commonness(code: &str) -> f32 {
    // Those with over 50 million speakers. Hindi sounds like Urdu, and has several times as many.
    const WIDELY_SPOKEN: &str =
        "am ar bn de en es fa fr gu ha id it ja jw kn ko mr pa pt ru sw ta te th tl tr ur vi zh";
    match code {
        "hi" => 2.5,
        _ if WIDELY_SPOKEN.split(' ').any(|spoken| spoken == code) => 1.5,
        _ => 0.0,
    }
}

/// Which of Parakeet's languages the words read as, and whether that is clear.
pub(super) fn spelled_language(words: &[Word], task: &Task) -> Option<(&'static str, bool)> {
    let allowed = SPELLINGS.iter().filter(|(code, _)| task.allows(code));
    let info = Detector::with_allowlist(allowed.clone().map(|(_, lang)| *lang).collect())
        .detect(&join_words(words))?;
    let (code, _) = allowed.clone().find(|(_, lang)| *lang == info.lang())?;
    Some((code, info.confidence() >= CLEAR_SPELLING))
}

/// Whether words are in the alphabet of one of Parakeet's languages. It may write spelled English in Cyrillic.
pub(super) fn fits_alphabet(words: &[Word], language: &str) -> bool {
    let alphabet = match language {
        "bg" | "ru" | "uk" => Script::Cyrillic,
        "el" => Script::Greek,
        _ => Script::Latin,
    };
    whatlang::detect_script(&join_words(words)).is_none_or(|script| script == alphabet)
}

fn weight(seconds: f32) -> f32 {
    (seconds / FULL_WEIGHT_SECONDS).min(1.0)
}

/// The mean confidence of words, where too few for the time count as missing ones.
pub(super) fn confidence(words: &[Word], seconds: f32) -> f32 {
    words.iter().map(|word| word.confidence).sum::<f32>()
        / (words.len() as f32).max(0.8 * (seconds - 1.0)).max(1.0)
}

/// The runs of phrases in one language, on the best path through their scores when each change costs `penalty`.
pub(super) fn runs(phrases: &[Scores], penalty: f32) -> Vec<Range<usize>> {
    // For each language, the best path that ends in it: its score, and where its runs start.
    let mut paths = vec![(0.0, vec![0]); phrases.first().map_or(0, |scores| scores.0.len())];
    let best = |paths: &[(f32, Vec<usize>)]| {
        paths.iter().max_by(|a, b| a.0.total_cmp(&b.0)).cloned().unwrap_or_default()
    };
    for (index, scores) in phrases.iter().enumerate() {
        let (leading, starts) = best(&paths);
        for (path, score) in paths.iter_mut().zip(&scores.0) {
            if path.0 < leading - penalty {
                *path = (leading - penalty, [&starts[..], &[index]].concat());
            }
            path.0 += score;
        }
    }
    let starts = best(&paths).1;
    starts
        .iter()
        .zip(starts.iter().skip(1).chain([&phrases.len()]))
        .map(|(start, end)| *start..*end)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_the_best_of_all_paths() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let phrases: Vec<_> =
                (0..5).map(|_| Scores((0..3).map(|_| -8.0 * random.f32()).collect())).collect();
            let penalty = 6.0 * random.f32();
            let total = |path: &[usize]| {
                let changes = path.array_windows().filter(|[a, b]| a != b).count();
                path.iter().zip(&phrases).map(|(language, scores)| scores.0[*language]).sum::<f32>()
                    - penalty * changes as f32
            };
            let paths = (0..3usize.pow(5))
                .map(|code| (0..5).map(|place| code / 3usize.pow(place) % 3).collect::<Vec<_>>());
            let best = paths.max_by(|a, b| total(a).total_cmp(&total(b))).unwrap();
            let lengths: Vec<_> = runs(&phrases, penalty).iter().map(Range::len).collect();
            assert_eq!(lengths, best.chunk_by(|a, b| a == b).map(<[usize]>::len).collect::<Vec<_>>());
        }
    }
}
