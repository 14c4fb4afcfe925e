//! What every hidden Markov model is made from: speech, its pronunciations, and the n-grams of its text.

use std::path::Path;
use std::sync::Arc;

use otolith_audio::features::Features;
use otolith_data::{Measured, ProblemKind};
use otolith_hmm::{Dictionary, STATES, Variant};
use otolith_models::hmm::{Config, Frontend, Shape, Weighting};
use otolith_text::language::{canonical, without_tokens};
use otolith_text::lm::{Estimator, Ngram, UNKNOWN};
use otolith_text::pronunciation::Lexicon;
use rayon::prelude::*;

use crate::corpus::{Corpus, text};
use crate::recipe::{Ngrams, Utterances};
use crate::selection::Selection;
use crate::task::fingerprint;
use crate::{Error, Event, Job, hybrid, lexicon};

/// Enough audio for the front end's statistics.
const STATISTICS_SECONDS: f64 = 1800.0;
/// The most phones that a message lists.
const LISTED: usize = 30;

/// The parts of a recipe that say what is wanted.
pub(super) struct Wanted<'a> {
    pub features: &'a Features,
    pub network: Option<&'a Shape>,
    pub speeds: &'a [f64],
    pub lm: &'a Ngrams,
    pub data: &'a Utterances,
}

pub(super) struct Material {
    /// With the default weighting.
    pub config: Config,
    pub train: Corpus,
    pub valid: Corpus,
    pub dictionary: Arc<Dictionary>,
    pub frontend: Frontend,
    pub lm: Arc<Ngram>,
    /// The same, as a file.
    pub arpa: Vec<u8>,
}

impl Material {
    /// The phones are those of `init`, or else of the job's lexicon, or else the letters of the transcripts.
    pub fn new(
        job: &Job,
        wanted: Wanted,
        init: Option<&Arc<Dictionary>>,
        on_event: &dyn Fn(Event),
    ) -> Result<Self, Error> {
        let Wanted { features, network, speeds, lm, data } = wanted;
        let select = |path| {
            let mut selection = Selection::check(path, job, data.longest_seconds)?;
            selection.leave_out(ProblemKind::TooManyTalkers, |Measured { utterance, .. }| {
                (utterance.transcripts().len() > 1).then(|| "an HMM learns from one talker at a time".into())
            })?;
            selection.read_through().map(|()| selection)
        };
        let (mut train, mut valid) = (select(&job.train)?, select(&job.valid)?);
        let dictionary = choose_dictionary(job, init, &train.usable)?;
        let texts: Vec<_> = train.usable.iter().map(|own| without_tokens(text(own)).into_owned()).collect();
        if let Some((lexicon, path)) = dictionary.lexicon().zip(job.lexicon.as_ref().or(job.init.as_ref())) {
            let fate = "each is learnt as one sound, spn, and is never written";
            lexicon::report_missing(
                lexicon,
                path,
                texts.iter().flat_map(|text| dictionary.words(text)),
                fate,
                on_event,
            )?;
        }
        train.keep_alignable(&dictionary, features, speeds.iter().copied().fold(1.0, f64::max))?;
        valid.keep_alignable(&dictionary, features, 1.0)?;
        let (arpa, lm) = estimate_lm(&texts, &dictionary, lm.order)
            .map_err(|problem| Error::unusable(&job.train, problem))?;

        let (statics, cache_mb) = (Frontend::statics(features), data.cache_mb);
        let train = Corpus::new(train.finish(on_event), &statics, speeds, cache_mb - cache_mb / 8);
        let valid = Corpus::new(valid.finish(on_event), &statics, &[], cache_mb / 8);
        let sample = train.sample(STATISTICS_SECONDS).into_par_iter().map(|index| train.features(index, 1.0));
        let frontend = Frontend::estimate(features, &sample.collect::<Result<Vec<_>, _>>()?);
        let config = Config {
            features: features.clone(),
            network: network.cloned(),
            has_lexicon: dictionary.lexicon().is_some(),
            weighting: Weighting::default(),
            languages: hybrid::languages::spoken(&train.utterances)
                .iter()
                .flatten()
                .map(|code| canonical(code))
                .collect(),
            longest_seconds: train.utterances.iter().map(|own| own.seconds).fold(0.0, f64::max),
        };
        Ok(Self { config, train, valid, dictionary, frontend, lm: Arc::new(lm), arpa })
    }

    pub fn fingerprints(&self) -> Vec<(&'static str, String)> {
        let lexicon =
            self.dictionary.lexicon().map(|own| ("--lexicon", fingerprint(own.to_text().into_bytes())));
        [("--train", self.train.fingerprint()), ("--valid", self.valid.fingerprint())]
            .into_iter()
            .chain(lexicon)
            .collect()
    }

    /// The variants of each of an utterance's words.
    pub fn script(&self, corpus: &Corpus, index: usize) -> Vec<Vec<Variant>> {
        self.dictionary.script(&without_tokens(corpus.text(index)))
    }

    /// Normalised `[frames, width]`.
    pub fn features(&self, corpus: &Corpus, index: usize, speed: f64) -> Result<Vec<f32>, Error> {
        Ok(self.frontend.normalize(&corpus.features(index, speed)?))
    }

    /// Warns of the lexicon's phones that no training word has.
    pub fn report_unheard(&self, on_event: &dyn Fn(Event)) {
        let (families, dictionary) = (self.dictionary.families(), &self.dictionary);
        let mut is_heard = vec![false; families.len()];
        for variant in
            (0..self.train.utterances.len()).flat_map(|index| self.script(&self.train, index)).flatten()
        {
            variant.phones.iter().for_each(|phone| is_heard[families[usize::from(*phone)] as usize] = true);
        }
        let named = dictionary.names().iter().zip(&families[families.len() - dictionary.names().len()..]);
        let unheard: Vec<_> =
            named.filter(|(_, family)| !is_heard[**family as usize]).map(|own| &own.0[..]).collect();
        if !unheard.is_empty() {
            on_event(Event::Warning(format!(
                "no training word has {} of the lexicon's phones, so words with them will seldom be recognised: {}",
                unheard.len(),
                unheard[..unheard.len().min(LISTED)].join(" ")
            )));
        }
    }
}

fn choose_dictionary(
    job: &Job,
    init: Option<&Arc<Dictionary>>,
    train: &[Measured],
) -> Result<Arc<Dictionary>, Error> {
    let given = job.lexicon.as_deref().map(lexicon::read).transpose()?.map(Arc::new);
    let names = match (init, &given) {
        (Some(init), None) => return Ok(Arc::clone(init)),
        (Some(init), Some(_)) if init.lexicon().is_none() => {
            return Err(Error::Settings(
                "the --init model has letters for phones; leave out --lexicon".into(),
            ));
        }
        (Some(init), Some(_)) => init.names().to_vec(),
        (None, Some(lexicon)) => lexicon.phones().to_vec(),
        (None, None) => {
            Lexicon::from_letters(train.iter().map(|own| without_tokens(text(own)))).phones().to_vec()
        }
    };
    let source: &Path = job.lexicon.as_ref().unwrap_or(&job.train);
    Dictionary::new(names, given).map(Arc::new).map_err(|problem| Error::unusable(source, problem))
}

/// The text of its ARPA file, and the model. A word that cannot be said counts as the unknown word.
fn estimate_lm(
    texts: &[String],
    dictionary: &Dictionary,
    order: usize,
) -> Result<(Vec<u8>, Ngram), Box<dyn std::error::Error>> {
    let mut estimator = Estimator::new(order, &[])?;
    for text in texts {
        let words = dictionary.words(text).into_iter();
        let words: Vec<_> =
            words.map(|word| if dictionary.variants(word).is_empty() { UNKNOWN } else { word }).collect();
        estimator.add(&words.join(" "))?;
    }
    let (arpa, mut bytes) = (estimator.finish()?.arpa, Vec::new());
    arpa.write(&mut bytes)?;
    Ok((bytes, arpa.into()))
}

impl Selection {
    /// Each state of each phone takes a frame, even at the fastest speed.
    fn keep_alignable(
        &mut self,
        dictionary: &Dictionary,
        features: &Features,
        speed: f64,
    ) -> Result<(), Error> {
        self.leave_out(ProblemKind::TextTooLong, |own| {
            let shortest =
                |variants: &Vec<Variant>| variants.iter().map(|own| own.phones.len()).min().unwrap_or(1);
            let phones: usize = dictionary.script(&without_tokens(text(own))).iter().map(shortest).sum();
            let frames = features.frames((own.seconds / speed * f64::from(features.rate)) as usize);
            (frames <= STATES * phones.max(1))
                .then(|| format!("nobody says {phones} phones in {:.2} s", own.seconds))
        })
    }
}

/// For audio that has shrunk since it was measured.
pub(super) fn too_short(corpus: &Corpus, index: usize) -> Error {
    Error::unusable(
        Path::new(corpus.id(index)),
        "its audio is too short for its transcript; correct it or leave it out",
    )
}
