//! Sorts a score's utterances by language.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use otolith_data::Transcript;
use otolith_text::language::{self, Run};
use otolith_text::score::languages::Tracking;
use otolith_text::score::{Counts, Score, Utterance};

/// A row of results.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group<'a> {
    Only(&'a str),
    /// Utterances that switch language.
    Mixed,
    Unknown,
}

impl<'a> Group<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Self::Only(code) => code,
            Self::Mixed => "(mixed)",
            Self::Unknown => "(none)",
        }
    }
}

pub type Rows<'a, Counts> = BTreeMap<Group<'a>, Counts>;

/// The mean over the languages, however much speech each has.
pub fn average<Counts>(rows: &Rows<Counts>, value: impl Fn(&Counts) -> Option<f64>) -> Option<f64> {
    let languages = rows.iter().filter(|(group, _)| matches!(group, Group::Only(_)));
    let values: Vec<_> = languages.filter_map(|(_, counts)| value(counts)).collect();
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// The languages in one file, by id and, in a score of talkers, by talker.
pub struct Languages<'a> {
    spoken: HashMap<(&'a str, Option<&'a str>), Spoken>,
    by_talker: bool,
}

#[derive(Default)]
struct Spoken {
    sequence: Vec<String>,
    main: Option<String>,
}

impl Spoken {
    fn of(turns: &[&Transcript]) -> Self {
        let mut sequence: Vec<_> = turns.iter().flat_map(|turn| turn.languages()).collect();
        sequence.dedup();
        let runs = turns.iter().flat_map(|turn| {
            if language::has_tokens(&turn.text) {
                return language::runs(&turn.text);
            }
            let label = turn.language.as_ref().or(turn.segment_languages.first());
            vec![Run { language: label.map(|code| language::canonical(code)), text: &turn.text }]
        });
        Self { sequence, main: language::dominant(runs) }
    }
}

impl<'a> Languages<'a> {
    pub fn of(turns: &'a [Transcript], by_talker: bool) -> Self {
        let mut named = HashMap::<_, Vec<_>>::new();
        for turn in turns.iter().filter(|turn| !turn.languages().is_empty()) {
            named.entry((&*turn.id, turn.speaker.as_deref().filter(|_| by_talker))).or_default().push(turn);
        }
        Self { spoken: named.into_iter().map(|(key, turns)| (key, Spoken::of(&turns))).collect(), by_talker }
    }

    /// Whether there are several.
    pub fn differ(&self) -> bool {
        self.spoken.values().flat_map(|spoken| &spoken.sequence).collect::<BTreeSet<_>>().len() > 1
    }

    /// Sums the counts of references, given with their ids and talkers. Empty if none has a language.
    pub fn rows<Counts, Part>(
        &'a self,
        parts: impl Iterator<Item = (&'a str, Option<&'a str>, Part)>,
    ) -> Rows<'a, Counts>
    where
        Counts: Default + std::ops::AddAssign<Part>,
    {
        let mut rows = Rows::<Counts>::new();
        for (id, talker, part) in parts.filter(|_| !self.spoken.is_empty()) {
            let group = match self.find(id, talker).map(|spoken| &spoken.sequence[..]) {
                Some([code]) => Group::Only(code),
                Some(_) => Group::Mixed,
                None => Group::Unknown,
            };
            *rows.entry(group).or_default() += part;
        }
        rows
    }

    fn find(&'a self, id: &'a str, talker: Option<&'a str>) -> Option<&'a Spoken> {
        self.spoken.get(&(id, talker.filter(|_| self.by_talker)))
    }

    /// A talker without a partner is paired with a nameless one who says nothing, and has no language.
    fn of_partner(&'a self, id: &'a str, talker: Option<&'a str>, words: &str) -> Option<&'a Spoken> {
        self.find(id, talker).filter(|_| !(self.by_talker && talker.is_none() && words.is_empty()))
    }
}

/// What a score of words has to say about languages.
pub struct Breakdown<'a> {
    pub rows: Rows<'a, Counts>,
    /// Whether the references have several languages.
    pub is_multilingual: bool,
    /// If both sides name languages.
    pub tracking: Option<Tracking<'a>>,
}

impl<'a> Breakdown<'a> {
    pub fn new(score: &Score<'a>, said: &'a Languages<'a>, heard: &'a Languages<'a>) -> Self {
        let mut tracking = Tracking::default();
        for &Utterance { id, speaker, heard_as, ref reference, ref hypothesis, .. } in &score.utterances {
            let Some(said) = said.of_partner(id, speaker, reference) else { continue };
            let heard = heard.of_partner(id, heard_as, hypothesis);
            let named = heard.and_then(|heard| heard.main.as_deref());
            tracking.add(&said.sequence, heard.map_or(&[], |heard| &heard.sequence), named);
        }
        Self {
            rows: said.rows(score.utterances.iter().map(|each| (each.id, each.speaker, each.counts()))),
            is_multilingual: said.differ(),
            tracking: (!said.spoken.is_empty() && !heard.spoken.is_empty()).then_some(tracking),
        }
    }
}
