//! Settles a voice from the recipe, the data, and any lexicon or model to start from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use otolith_audio::features::{Features, Moments};
use otolith_data::{Measured, ProblemKind};
use otolith_models::hybrid::Frontend;
use otolith_models::tacotron::{Config, Network, Reader, Scale, Stored};
use otolith_nn::Parameters;
use otolith_text::pronunciation::Lexicon;
use rayon::prelude::*;

use super::{SynthesisTask, said, speech};
use crate::corpus::{self, Corpus};
use crate::recipe::{Reading, SynthesisRecipe};
use crate::selection::Selection;
use crate::task::fingerprint;
use crate::{Error, Event, Job, lexicon};

/// Enough audio for the mean and deviation of the features.
const STATISTICS_SECONDS: f64 = 7200.0;
/// Enough of a speaker's utterances for a voiceprint.
const VOICEPRINT_UTTERANCES: usize = 50;
const SPEAKER_WIDTH: usize = 32;
/// The characters that even a voice of single words is given at once, so that no word is cut in two.
const SHORTEST_LIMIT: usize = 40;
/// Twice the pace of the fastest readers.
const MOST_SYMBOLS_A_SECOND: f64 = 60.0;

impl SynthesisTask {
    /// Checks the data, and gives the task with the weights that training starts from.
    pub fn new(
        job: &Job,
        recipe: &SynthesisRecipe,
        on_event: &dyn Fn(Event),
    ) -> Result<(Self, Parameters), Error> {
        let select = |path| {
            let mut selection = Selection::check(path, job, recipe.data.longest_seconds)?;
            selection.leave_out(ProblemKind::TooManyTalkers, |Measured { utterance, .. }| {
                (utterance.transcripts().len() > 1).then(|| "a voice learns from one talker at a time".into())
            })?;
            Ok::<_, Error>(selection)
        };
        let (mut train, mut valid) = (select(&job.train)?, select(&job.valid)?);
        let given = job.lexicon.as_deref().map(lexicon::read).transpose()?.map(Arc::new);
        let mut fingerprints =
            Vec::from_iter(given.iter().map(|own| ("--lexicon", fingerprint(own.to_text().into_bytes()))));
        let mut model = match job.init.as_deref().map(Stored::read).transpose()? {
            Some(init) => {
                fingerprints.push(("--init", fingerprint(init.parameters.to_bytes(None))));
                on_event(Event::Note(
                    "The features, the layers and the symbols are those of the --init model.".into(),
                ));
                if init.config.speakers.is_empty() && speakers(&train.usable).len() > 1 {
                    on_event(Event::Warning(
                        "the --init model has one voice, so the data's speakers will be blended; to keep them \
                         apart, leave out --init"
                            .into(),
                    ));
                }
                adopt(init, recipe, given)?
            }
            None => untrained(recipe, given, &train.usable, on_event),
        };
        if let Some((lexicon, path)) = model.lexicon.as_ref().zip(job.lexicon.as_ref()) {
            let words: Vec<_> =
                train.usable.iter().flat_map(|own| model.reader().words(&text(own))).collect();
            lexicon::report_missing(
                lexicon,
                path,
                words.iter().map(String::as_str),
                "they are read as letters",
                on_event,
            )?;
        }
        if model.lexicon.is_none() && recipe.text.spelled_share != Reading::default().spelled_share {
            return Err(Error::Settings(
                "text.spelled_share would go unused, since there is no --lexicon".into(),
            ));
        }
        train.keep_readable(model.reader())?;
        valid.keep_readable(model.reader())?;
        valid.read_through()?;
        let (config, cache_mb) = (&mut model.config, recipe.data.cache_mb);
        let train = Corpus::new(train.finish(on_event), &config.features, &[], cache_mb - cache_mb / 8);
        let valid = Corpus::new(valid.finish(on_event), &config.features, &[], cache_mb / 8);
        config.sharpening = recipe.vocoder.sharpening;
        let lengths = train.utterances.iter().map(|own| text(own).chars().count());
        config.longest_sentence = lengths.fold(config.longest_sentence, usize::max);
        let mut recipe = SynthesisRecipe {
            features: config.features.clone(),
            model: config.shape.clone(),
            ..recipe.clone()
        };
        recipe.text.spell_numbers = Some(config.spells_numbers);

        let scale = first_weights(&mut model, &recipe, job, &train)?;
        on_event(Event::Note(format!(
            "Training {:.2} million parameters, with {} symbols, on {} utterances ({:.1} minutes), in {}.",
            model.parameters.count() as f64 / 1e6,
            model.config.symbols.len(),
            train.utterances.len(),
            train.seconds() / 60.0,
            job.precision(),
        )));
        let parameters = model.parameters.clone();
        Ok((Self { recipe, model, scale, train, valid, fingerprints }, parameters))
    }
}

fn text(measured: &Measured) -> String {
    said(corpus::text(measured))
}

impl Selection {
    fn keep_readable(&mut self, reader: Reader) -> Result<(), Error> {
        self.leave_out(ProblemKind::Unspellable, |own| match reader.read_spelling(&text(own), || true) {
            Ok(symbols) => (symbols.len() == 1).then(|| "it has no words".into()),
            Err(letter) => Some(format!("the model has no symbol for {letter:?}")),
        })?;
        self.leave_out(ProblemKind::TextTooLong, |own| {
            let count = reader.read(&text(own)).map_or(0, |symbols| symbols.len());
            (count as f64 > MOST_SYMBOLS_A_SECOND * own.seconds)
                .then(|| format!("nobody says {count} letters or phones in {:.2} s", own.seconds))
        })
    }
}

/// A model of phones may take a new lexicon.
fn adopt(init: Stored, recipe: &SynthesisRecipe, lexicon: Option<Arc<Lexicon>>) -> Result<Stored, Error> {
    if lexicon.is_some() && init.lexicon.is_none() {
        return Err(Error::Settings(
            "the --init model reads letters, not phones; leave out --lexicon".into(),
        ));
    }
    let spells_numbers = recipe.text.spell_numbers.unwrap_or(init.config.spells_numbers);
    Ok(Stored { lexicon: lexicon.or(init.lexicon), config: Config { spells_numbers, ..init.config }, ..init })
}

/// The utterances of each speaker. Data that names each utterance as its own speaker has one, with no name.
fn speakers(utterances: &[Measured]) -> BTreeMap<&str, Vec<usize>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for (index, Measured { utterance, .. }) in utterances.iter().enumerate() {
        let name = utterance.speaker.as_deref().filter(|name| *name != utterance.id);
        found.entry(name.unwrap_or("unnamed")).or_default().push(index);
    }
    found
}

/// Judges by the letters alone, so it says so where the answer changes what is learnt.
fn seems_english(texts: &[String], on_event: &dyn Fn(Event)) -> bool {
    let count = |is_sought: fn(char) -> bool| texts.iter().filter(|text| text.contains(is_sought)).count();
    let is_english = 20 * count(|letter| letter.is_alphabetic() && !letter.is_ascii()) <= texts.len();
    if count(char::is_numeric) > 0 {
        let (reading, other) = if is_english { ("English words", false) } else { ("digits", true) };
        on_event(Event::Note(format!(
            "The data names no language, and its numbers are read as {reading}; --set text.spell_numbers={other} \
             changes that."
        )));
    }
    is_english
}

fn untrained(
    recipe: &SynthesisRecipe,
    lexicon: Option<Arc<Lexicon>>,
    train: &[Measured],
    on_event: &dyn Fn(Event),
) -> Stored {
    let languages: BTreeSet<_> = train.iter().flat_map(|own| own.utterance.languages()).collect();
    let texts: Vec<_> = train.iter().map(text).collect();
    let spells_numbers = recipe.text.spell_numbers.unwrap_or_else(|| {
        if languages.is_empty() {
            seems_english(&texts, on_event)
        } else {
            languages.iter().all(|code| code == "en")
        }
    });
    let reader = Reader { symbols: &[], lexicon: lexicon.as_deref(), spells_numbers };
    let mut shape = recipe.model.clone();
    shape.speaker_width.get_or_insert(if speakers(train).len() > 1 { SPEAKER_WIDTH } else { 0 });
    let rate = train.iter().map(|measured| measured.rate).fold(0, u32::max).min(recipe.features.rate);
    let mut features = Features { rate, ..recipe.features.clone() };
    if features.check_inverse().is_err() {
        features = recipe.features.clone();
    } else if rate < recipe.features.rate {
        on_event(Event::Note(format!("The recordings are at {rate} Hz, so the model speaks at that rate.")));
    }
    let config = Config {
        features,
        shape,
        sharpening: recipe.vocoder.sharpening,
        symbols: reader.inventory(texts.iter().map(String::as_str)),
        has_lexicon: lexicon.is_some(),
        spells_numbers,
        speakers: Vec::new(),
        longest_sentence: SHORTEST_LIMIT,
    };
    Stored { config, lexicon, parameters: Parameters::default() }
}

/// An utterance that cannot be read is passed over here, and reported when training comes to it.
fn first_weights(
    model: &mut Stored,
    recipe: &SynthesisRecipe,
    job: &Job,
    train: &Corpus,
) -> Result<Scale, Error> {
    let (bins, is_new) = (recipe.features.bins, job.init.is_none());
    let completed = model.parameters.completed(job.seed, |weights| {
        Scale::load(weights.clone(), bins).and(Network::load(weights, &model.config))
    });
    model.parameters = completed.map_err(|error| job.blame(error))?;
    let moments = |indices: &[usize], width, of: &(dyn Fn(Vec<f32>) -> Vec<f32> + Sync)| {
        let each = indices.par_iter().filter_map(|index| {
            let mut own = Moments::new(width);
            own.add(&of(speech(recipe, train, *index).ok()?));
            Some(own)
        });
        let mut all = Moments::new(width);
        each.collect::<Vec<_>>().iter().for_each(|own| all.merge(own));
        all
    };
    if is_new {
        let all = moments(&train.sample(STATISTICS_SECONDS), bins, &|features| features);
        Frontend::store_statistics(&all, &mut model.parameters);
    }
    let scale = model.scale()?;
    if model.config.shape.speaker_width() > 0 {
        let speakers = speakers(&train.utterances);
        let voiceprints = speakers.values().flat_map(|own| {
            moments(&own[..own.len().min(VOICEPRINT_UTTERANCES)], 2 * bins, &|features| {
                scale.voiceprint(&features)
            })
            .mean()
        });
        model.config.speakers = speakers.keys().map(|name| (*name).into()).collect();
        model.store_voiceprints(voiceprints.collect());
    }
    Ok(scale)
}
