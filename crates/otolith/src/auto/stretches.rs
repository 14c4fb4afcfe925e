//! Divides clips into stretches of one language each.

use std::ops::Range;
use std::sync::Arc;

use otolith_models::{Heard, LanguageIdentifier, Recognizer, Task};
use otolith_text::Word;

use super::evidence::{self, Scores, confidence};
use super::phrases::phrases;
use super::{RATE, fast_can};

/// What a change of language costs when the sound alone is weighed, to find where there may be one.
const SUSPECTED_CHANGE: f32 = 3.0;
/// What it costs once each side has been transcribed by itself.
const CHANGE: f32 = 4.0;
/// Words with this confidence need no second opinion.
const FLUENT: f32 = 0.8;
/// A stretch is not worth a large model if it is this likely to hold no speech.
const NO_SPEECH: f32 = 0.5;

/// A part of a clip, in one language.
#[derive(Clone)]
pub(super) struct Stretch {
    pub clip: usize,
    pub span: Range<usize>,
    /// An index of the identifier's languages.
    pub language: usize,
    /// Parakeet's words, timed from the start of the span.
    pub heard: Heard,
    pub no_speech: f32,
    /// What its sound says of its language.
    sound: Scores,
}

impl Stretch {
    fn seconds(&self) -> f32 {
        self.span.len() as f32 / RATE as f32
    }

    fn is_fluent(&self) -> bool {
        confidence(&self.heard.words, self.seconds()) >= FLUENT
    }

    /// Neighbours as one stretch. It has no words yet, unless there was only one.
    fn join(parts: &[Self]) -> Self {
        let mut joined = parts[0].clone();
        for part in &parts[1..] {
            (joined.span.end, joined.heard) = (part.span.end, Heard::default());
            joined.no_speech = joined.no_speech.min(part.no_speech);
            joined.sound.add(&part.sound);
        }
        joined
    }
}

pub(super) struct Router<'a> {
    pub identifier: &'a LanguageIdentifier,
    pub languages: &'a [Arc<str>],
    pub fast: Option<&'a dyn Recognizer>,
    pub task: &'a Task,
    pub clips: &'a [&'a [f32]],
}

impl<'a> Router<'a> {
    pub fn audio(&self, stretch: &Stretch) -> &'a [f32] {
        &self.clips[stretch.clip][stretch.span.clone()]
    }

    /// The stretches of every clip, in order, without those that hold no speech.
    pub fn divide(&self) -> Vec<Stretch> {
        let suspected =
            regroup(&self.phrases(), |phrase| phrase.sound.clone(), crate::knob("SC", SUSPECTED_CHANGE));
        let mut wholes: Vec<_> = suspected.chunk_by(|a, b| a.clip == b.clip).map(Stretch::join).collect();
        self.transcribe(&mut wholes);

        let (mut settled, mut doubtful) = (Vec::new(), Vec::new());
        for (parts, whole) in suspected.chunk_by(|a, b| a.clip == b.clip).zip(&wholes) {
            if parts.len() == 1 || self.explains(whole, parts) {
                settled.push(whole.clone());
            } else {
                doubtful.extend_from_slice(parts);
            }
        }
        self.transcribe(&mut doubtful);
        self.listen_closely(&mut doubtful);
        self.listen_closely(&mut settled);
        if crate::knob("DBG", 0.0) > 0.0 {
            for s in &doubtful {
                self.debug("D", s);
            }
        }

        let mut joined = Vec::new();
        for mut stretch in regroup(&doubtful, |part| self.scores(part), crate::knob("CH", CHANGE)) {
            let same = |other: &&Stretch| (other.clip, &other.span) == (stretch.clip, &stretch.span);
            match wholes.iter().chain(&doubtful).find(same) {
                Some(known) => {
                    stretch.heard = known.heard.clone();
                    settled.push(stretch);
                }
                None => joined.push(stretch),
            }
        }
        self.transcribe(&mut joined);
        settled.extend(joined);
        settled.sort_by_key(|stretch| (stretch.clip, stretch.span.start));
        settled.iter_mut().for_each(|stretch| stretch.language = self.scores(stretch).best());
        if crate::knob("DBG", 0.0) > 0.0 {
            for s in &settled {
                self.debug("S", s);
            }
        }
        settled.retain(|stretch| {
            stretch.no_speech < NO_SPEECH || fast_can(self.task, &self.languages[stretch.language])
        });
        settled
    }

    fn debug(&self, tag: &str, s: &Stretch) {
        let top = |sc: &Scores| {
            let mut v: Vec<_> = sc.0.iter().zip(self.languages).collect();
            v.sort_by(|a, b| b.0.total_cmp(a.0));
            v[..3].iter().map(|(s, l)| format!("{l}{s:.1}")).collect::<Vec<_>>().join(" ")
        };
        eprintln!(
            "{tag} {} {:.1}+{:.1} ns{:.2} c{:.2} [{}] [{}] {}",
            self.clips[s.clip].len(),
            s.span.start as f32 / 16e3,
            s.seconds(),
            s.no_speech,
            confidence(&s.heard.words, s.seconds()),
            top(&s.sound),
            top(&self.scores(s)),
            otolith_text::join_words(&s.heard.words)
        );
    }

    fn phrases(&self) -> Vec<Stretch> {
        let spans = self
            .clips
            .iter()
            .enumerate()
            .flat_map(|(clip, audio)| phrases(audio, RATE).into_iter().map(move |span| (clip, span)));
        let spans: Vec<_> = spans.collect();
        let audio: Vec<_> = spans.iter().map(|(clip, span)| &self.clips[*clip][span.clone()]).collect();
        let identified = spans.into_iter().zip(self.identifier.identify(&audio, self.task, false));
        let stretches = identified.map(|((clip, span), identity)| {
            let sound = Scores::from_sound(&identity, span.len() as f32 / RATE as f32);
            Stretch {
                clip,
                span,
                language: sound.best(),
                heard: Heard::default(),
                no_speech: identity.no_speech,
                sound,
            }
        });
        stretches.collect()
    }

    fn transcribe(&self, stretches: &mut [Stretch]) {
        let Some(fast) = self.fast else { return };
        let heard = fast.recognize(
            &stretches.iter().map(|stretch| self.audio(stretch)).collect::<Vec<_>>(),
            &Task::default(),
        );
        stretches.iter_mut().zip(heard).for_each(|(stretch, heard)| stretch.heard = heard);
    }

    /// Whether the transcript of a whole clip is fluent, and in one language, in each of its parts.
    fn explains(&self, whole: &Stretch, parts: &[Stretch]) -> bool {
        let language = self.scores(whole).best();
        parts.iter().all(|part| {
            let within = |word: &&Word| {
                part.span.contains(&(((word.start + word.end) / 2.0 * f64::from(RATE)) as usize))
            };
            let words = whole.heard.words.iter().filter(within).cloned().collect();
            let part = Stretch { heard: Heard { words, ..Heard::default() }, ..part.clone() };
            let scores = self.scores(&part);
            part.is_fluent() && scores.0[scores.best()] - scores.0[language] < crate::knob("EX", 2.0)
        })
    }

    /// Has the identifier hear each stretch that Parakeet is unsure of as a whole, with full padding.
    fn listen_closely(&self, stretches: &mut [Stretch]) {
        let mut unsure: Vec<_> = stretches.iter_mut().filter(|stretch| !stretch.is_fluent()).collect();
        let audio: Vec<_> = unsure.iter().map(|stretch| self.audio(stretch)).collect();
        for (stretch, identity) in unsure.iter_mut().zip(self.identifier.identify(&audio, self.task, true)) {
            (stretch.sound, stretch.no_speech) =
                (Scores::from_sound(&identity, stretch.seconds()), identity.no_speech);
        }
    }

    fn scores(&self, stretch: &Stretch) -> Scores {
        match self.fast {
            Some(_) => {
                stretch.sound.with_words(self.languages, &stretch.heard.words, stretch.seconds(), self.task)
            }
            None => stretch.sound.clone(),
        }
    }
}

/// Joins the neighbours of each clip that are best taken for one language.
fn regroup(stretches: &[Stretch], score: impl Fn(&Stretch) -> Scores, penalty: f32) -> Vec<Stretch> {
    let clips = stretches.chunk_by(|a, b| a.clip == b.clip).flat_map(|parts| {
        let runs = evidence::runs(&parts.iter().map(&score).collect::<Vec<_>>(), penalty);
        runs.into_iter().map(|run| Stretch::join(&parts[run]))
    });
    clips.collect()
}
