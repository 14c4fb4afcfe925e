//! A checked data set, and its features.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use otolith_audio::augment::change_speed;
use otolith_audio::features::Extractor;
use otolith_data::{Checked, Measured, Problem, ProblemKind, read_channels, read_samples, summarize};
use otolith_models::hybrid::Config;
use otolith_models::hybrid::array::ArrayConfig;
use otolith_models::hybrid::config::Talkers;
use otolith_nn::ctc_frames;
use otolith_text::tokenizer::Tokenizer;
use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;

use crate::task::fingerprint;
use crate::{Error, Event, Job, recipe};

/// The utterances of a data set that can be used so far, and the reasons against the others.
pub(super) struct Selection {
    path: PathBuf,
    pub usable: Vec<Measured>,
    problems: Vec<Problem>,
}

impl Selection {
    pub fn check(path: &Path, job: &Job, limits: &recipe::Data) -> Result<Self, Error> {
        let Checked { mut usable, problems } = otolith_data::check(path, job.allow_commands)?;
        // Tokens are in this form, and so are the hypotheses that these texts are compared with.
        usable
            .iter_mut()
            .flat_map(|Measured { utterance, .. }| {
                utterance.text.iter_mut().chain(&mut utterance.talker_texts)
            })
            .for_each(|text| *text = text.nfc().collect());
        let (mut selection, limit) = (Self { path: path.into(), usable, problems }, limits.longest_seconds);
        selection.leave_out(ProblemKind::AudioTooLong, |Measured { seconds, .. }| {
            (*seconds > limit)
                .then(|| format!("{seconds:.1} s, but data.longest_seconds is {limit}; cut it into segments"))
        })?;
        Ok(selection)
    }

    pub fn texts(&self) -> Vec<&str> {
        self.usable.iter().flat_map(|measured| measured.utterance.transcripts()).map(String::as_str).collect()
    }

    /// Leaves out the overlapped speech that a model has too few outputs for, or needs an array for.
    pub fn fit_talkers(&mut self, config: &Config) -> Result<(), Error> {
        self.leave_out(ProblemKind::TooManyTalkers, |Measured { utterance, channels, .. }| {
            let (talkers, most) = (utterance.transcripts().len(), config.talker_count());
            if talkers > most {
                let remedy = match talkers {
                    ..=ArrayConfig::MAX_TALKERS if config.array.is_some() && *channels > 1 => {
                        format!("set array.talkers = {talkers}")
                    }
                    ..=Talkers::MAX => format!("use the multispeaker recipe, with talkers.count = {talkers}"),
                    _ => format!("no model writes more than {}", Talkers::MAX),
                };
                Some(format!("it has {talkers} talkers, and the model writes {most}; {remedy}"))
            } else {
                (talkers > 1 && *channels == 1 && config.array.is_some())
                    .then(|| format!("it has {talkers} talkers in one channel; use the multispeaker recipe"))
            }
        })
    }

    /// Leaves out the utterances that give the encoder too few frames for their tokens.
    pub fn fit_to(&mut self, config: &Config, tokenizer: &Tokenizer) -> Result<(), Error> {
        self.leave_out(ProblemKind::TextTooLong, |measured| {
            let features = config.features.frames((measured.seconds * f64::from(config.features.rate)) as usize);
            let frames = if features == 0 { 0 } else { config.encoder.frames(features.max(config.shortest_frames())) };
            let texts = measured.utterance.transcripts().iter();
            let needed = texts.map(|text| frames_needed(config, &tokenizer.encode(text))).max()?;
            (frames < needed).then(|| {
                format!("its tokens need {needed} frames, but its {:.2} s give {frames}; use larger tokens, or less subsampling", measured.seconds)
            })
        })
    }

    /// Leaves out the utterances that are damaged where the check does not look.
    pub fn read_through(&mut self) -> Result<(), Error> {
        self.leave_out(ProblemKind::UnreadableAudio, |Measured { utterance, rate, .. }| {
            read_samples(utterance, *rate).err().map(|error| error.to_string())
        })
    }

    fn leave_out(
        &mut self,
        kind: ProblemKind,
        objection: impl Fn(&Measured) -> Option<String> + Sync + Send,
    ) -> Result<(), Error> {
        let mut objections = self.usable.par_iter().map(objection).collect::<Vec<_>>().into_iter();
        self.usable.retain(|Measured { utterance, .. }| {
            let Some(detail) = objections.next().flatten() else { return true };
            self.problems.push(Problem { id: utterance.id.clone(), kind, detail });
            false
        });
        if self.usable.is_empty() {
            return Err(Error::unusable(
                &self.path,
                format!("no utterance can be used\n{}", summarize(&self.problems)).trim_end(),
            ));
        }
        Ok(())
    }

    /// Reports what is left out.
    pub fn finish(self, on_event: &dyn Fn(Event)) -> Vec<Measured> {
        if !self.problems.is_empty() {
            let count = self.problems.iter().map(|problem| &problem.id).collect::<BTreeSet<_>>().len();
            let all = count + self.usable.len();
            on_event(Event::Warning(format!(
                "{}: skipping {count} of {all} utterances\n{}",
                self.path.display(),
                summarize(&self.problems)
            )));
        }
        self.usable
    }
}

/// The fewest encoder frames from which a model can write these tokens.
pub(super) fn frames_needed(config: &Config, tokens: &[u32]) -> usize {
    if config.ctc { ctc_frames(tokens) } else { tokens.len() }.max(1)
}

/// The first talker's.
pub(super) fn text(measured: &Measured) -> &str {
    measured.utterance.transcripts().first().map_or("", String::as_str)
}

type Slot = OnceLock<Arc<[f32]>>;

/// Utterances whose samples and features are read when they are asked for, and kept while there is room.
pub(super) struct Corpus {
    pub utterances: Vec<Measured>,
    extractor: Extractor,
    /// The first is 1.
    speeds: Vec<f64>,
    /// `[utterance][speed]`
    features: Vec<Slot>,
    /// Likewise.
    samples: Vec<Slot>,
    /// In bytes.
    room: AtomicUsize,
}

impl Corpus {
    pub fn new(utterances: Vec<Measured>, config: &Config, speeds: &[f64], cache_mb: usize) -> Self {
        let speeds: Vec<_> =
            [1.0].into_iter().chain(speeds.iter().copied().filter(|speed| *speed != 1.0)).collect();
        Self {
            features: vec![Slot::new(); utterances.len() * speeds.len()],
            samples: vec![Slot::new(); utterances.len() * speeds.len()],
            utterances,
            extractor: config.features.extractor(),
            speeds,
            room: cache_mb.saturating_mul(1 << 20).into(),
        }
    }

    pub fn id(&self, index: usize) -> &str {
        &self.utterances[index].utterance.id
    }

    /// Each talker's.
    pub fn texts(&self, index: usize) -> &[String] {
        self.utterances[index].utterance.transcripts()
    }

    pub fn text(&self, index: usize) -> &str {
        text(&self.utterances[index])
    }

    pub fn seconds(&self) -> f64 {
        self.utterances.iter().map(|measured| measured.seconds).sum()
    }

    /// Indices from all over the corpus, of about so many seconds at most.
    pub fn sample(&self, seconds: f64) -> Vec<usize> {
        (0..self.utterances.len()).step_by((self.seconds() / seconds).ceil().max(1.0) as usize).collect()
    }

    /// As one channel, at a speed that the corpus was made for.
    pub fn samples(&self, index: usize, speed: f64) -> Result<Arc<[f32]>, otolith_data::Error> {
        self.cached(&self.samples[self.slot(index, speed)], || self.read(index, speed))
    }

    /// `[microphone][sample]`
    pub fn channels(&self, index: usize) -> Result<Vec<Vec<f32>>, otolith_data::Error> {
        read_channels(&self.utterances[index].utterance, self.extractor.features().rate)
    }

    pub fn extract(&self, samples: &[f32]) -> Vec<f32> {
        self.extractor.compute(samples)
    }

    /// `[frames, bins]`, not yet normalised, at a speed that the corpus was made for.
    pub fn features(&self, index: usize, speed: f64) -> Result<Arc<[f32]>, otolith_data::Error> {
        self.cached(&self.features[self.slot(index, speed)], || Ok(self.extract(&self.read(index, speed)?)))
    }

    fn read(&self, index: usize, speed: f64) -> Result<Vec<f32>, otolith_data::Error> {
        Ok(change_speed(
            &read_samples(&self.utterances[index].utterance, self.extractor.features().rate)?,
            speed,
        ))
    }

    fn slot(&self, index: usize, speed: f64) -> usize {
        let own = self.speeds.iter().position(|known| *known == speed).expect("one of the corpus's speeds");
        index * self.speeds.len() + own
    }

    fn cached(
        &self,
        slot: &Slot,
        compute: impl FnOnce() -> Result<Vec<f32>, otolith_data::Error>,
    ) -> Result<Arc<[f32]>, otolith_data::Error> {
        if let Some(values) = slot.get() {
            return Ok(values.clone());
        }
        let values: Arc<[f32]> = compute()?.into();
        let size = size_of_val(&*values);
        let fits = self
            .room
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(size))
            .is_ok();
        Ok(if fits { slot.get_or_init(|| values).clone() } else { values })
    }

    /// Depends on the ids, speakers, texts and lengths, and on the sound of a few; not on where the files are.
    pub fn fingerprint(&self) -> String {
        let lines = self.utterances.iter().map(|Measured { utterance, seconds, .. }| {
            format!(
                "{} {:?} {seconds:.2} {}\n",
                utterance.id,
                utterance.speaker,
                utterance.transcripts().join("\t")
            )
        });
        // Coarse, so that a command which dithers still gives the same.
        let levels = self.utterances.iter().step_by(self.utterances.len().div_ceil(4)).map(|measured| {
            let samples = read_samples(&measured.utterance, measured.rate).unwrap_or_default();
            let thirds = samples.chunks(samples.len().div_ceil(3).max(1));
            thirds.map(|third| format!("{:.1e}", third.iter().map(|x| x * x).sum::<f32>().max(0.1))).collect()
        });
        fingerprint(lines.chain(levels).flat_map(String::into_bytes))
    }
}
