//! Parts that have been heard, and wait for their gaps to be searched together.

use otolith_models::aligning::{Clip, Placer};
use otolith_text::Word;

use super::Event;
use super::alignment::{AlignedSegment, AlignedWord, Alignment, Untranscribed};
use super::draft::Draft;
use super::edges;
use super::excerpts::Rereader;
use super::gap::Gap;
use super::splice::Splice;
use crate::Segment;
use crate::input::{Part, Recording};
use crate::pipeline::silence::SilenceFinder;
use crate::pipeline::source::Error;

/// Seconds of clips that are searched at once, for each thread.
const SECONDS_PER_THREAD: f64 = 60.0;
/// The frames of a silence that are kept on each side of a sound.
const SILENCE_MARGIN: usize = 20;

/// What the model heard in one part of a recording.
pub(super) struct Hearing<'a> {
    pub recording: &'a Recording,
    pub part: &'a Part,
    pub text: &'a str,
    pub words: Vec<Word>,
    /// As [`Segment::channel`].
    pub channel: Option<usize>,
    pub language: Option<String>,
    pub duration: f64,
}

/// Times the words of parts that have been heard.
pub(super) trait Timer<'a> {
    fn push(&mut self, hearing: Hearing<'a>);

    /// Whether it is time to finish.
    fn is_full(&self) -> bool;

    /// The result of each part that is waiting, in order.
    fn finish(&mut self) -> Vec<Event>;
}

pub(super) struct Batch<'a> {
    placer: &'a Placer,
    silences: SilenceFinder,
    waiting: Vec<(Hearing<'a>, Result<Draft, Error>)>,
    /// The seconds of their audio.
    seconds: f64,
    audio: Rereader<'a>,
}

impl<'a> Batch<'a> {
    pub fn new(placer: &'a Placer) -> Self {
        let silences = SilenceFinder::new(placer.recognizer().rate());
        Self {
            placer,
            silences,
            waiting: Vec::new(),
            seconds: 0.0,
            audio: Rereader::new(placer.recognizer().rate()),
        }
    }

    /// Silence changes how speech looks to a model, so it is shortened here as it is in transcription.
    fn without_silences(&self, samples: &[f32], splice: &mut Splice) -> Vec<f32> {
        let (model, silences) = (self.placer.recognizer(), self.silences.find(samples));
        let (sounds, rate) = (silences.sounds(SILENCE_MARGIN), f64::from(model.rate()));
        *splice =
            splice.keeping(sounds.iter().map(|sound| sound.start as f64 / rate..sound.end as f64 / rate));
        let samples = if model.knows_only_its_corpus() { samples } else { &silences.scaled };
        sounds.into_iter().flat_map(|sound| &samples[sound]).copied().collect()
    }

    fn search(&self, gaps: Vec<&mut Gap>, clips: &[Clip]) {
        for ((gap, clip), mut found) in gaps.into_iter().zip(clips).zip(self.placer.place(clips)) {
            let times = found.iter_mut().flatten().map(|place| (&mut place.start, &mut place.end));
            edges::tighten(times, &clip.samples, self.placer);
            gap.record(&found);
        }
    }
}

impl<'a> Timer<'a> for Batch<'a> {
    fn push(&mut self, mut hearing: Hearing<'a>) {
        let (heard, start) = (std::mem::take(&mut hearing.words), hearing.part.start);
        let draft = Draft::new(hearing.text, heard, start..start + hearing.duration, |word| {
            self.placer.can_spell(word)
        });
        self.seconds += hearing.duration;
        self.waiting.push((hearing, draft.map_err(Error::from)));
    }

    fn is_full(&self) -> bool {
        self.seconds >= capacity()
    }

    fn finish(&mut self) -> Vec<Event> {
        let mut waiting = std::mem::take(&mut self.waiting);
        self.seconds = 0.0;
        let (mut gaps, mut clips, mut seconds) = (Vec::new(), Vec::new(), 0.0);
        let mut unreadable = Vec::new();
        for (index, (hearing, draft)) in waiting.iter_mut().enumerate() {
            for gap in draft.iter_mut().flat_map(|draft| &mut draft.gaps) {
                let Some(splice) = &mut gap.splice else { continue };
                match self.audio.read(hearing, &splice.spans) {
                    Ok(samples) => {
                        let samples = self.without_silences(&samples, splice);
                        seconds += splice.seconds();
                        clips.push(Clip { samples, words: gap.script() });
                    }
                    Err(error) => {
                        unreadable.push((index, error));
                        break;
                    }
                }
                gaps.push(gap);
                if seconds >= capacity() {
                    self.search(std::mem::take(&mut gaps), &std::mem::take(&mut clips));
                    seconds = 0.0;
                }
            }
        }
        self.search(gaps, &clips);
        unreadable.into_iter().for_each(|(index, error)| waiting[index].1 = Err(error));
        waiting
            .into_iter()
            .map(|(hearing, draft)| hearing.result(draft.and_then(|draft| Ok(draft.finish()?))))
            .collect()
    }
}

impl Hearing<'_> {
    pub fn add(&mut self, segment: &Segment) {
        self.words.extend_from_slice(&segment.words);
        self.channel = segment.channel;
    }

    /// The language that was given, or else the one that all its words were heard in.
    fn only_language(&self) -> Option<String> {
        let mut heard = self.words.iter().filter_map(|word| word.language.as_deref());
        let first = heard.next().filter(|first| heard.all(|other| other == *first));
        self.language.as_deref().or(first).map(Into::into)
    }

    pub fn result(self, timed: Result<(Vec<AlignedWord>, Vec<Untranscribed>), Error>) -> Event {
        let (id, recording) = (self.part.id.clone(), self.recording.id.clone());
        match timed {
            Ok((words, untranscribed)) => Event::Aligned(Alignment {
                recording: (recording != id).then_some(recording),
                id,
                start: self.part.start,
                duration: self.duration,
                language: self.only_language(),
                text: AlignedWord::join(&words),
                segments: AlignedSegment::group(&words, self.channel),
                untranscribed,
            }),
            Err(error) => Event::Failed { id, recording, error },
        }
    }
}

fn capacity() -> f64 {
    SECONDS_PER_THREAD * rayon::current_num_threads() as f64
}
