//! What the decoder of a model that translates is to write.

use std::path::Path;

use otolith_data::{Measured, ProblemKind, load_translations, translated_languages};
use otolith_models::hybrid::Stored;
use otolith_models::hybrid::config::Translation;
use otolith_text::language::canonical;
use otolith_text::normalize::Normalizer;
use unicode_normalization::UnicodeNormalization;

use super::vocabulary;
use crate::corpus::Translations;
use crate::recipe::HybridRecipe;
use crate::selection::Selection;
use crate::{Error, Event};

/// If a recipe translates: into what, and the translations of the training and the validation set.
pub(super) fn prepare(
    recipe: &HybridRecipe,
    init: Option<&Stored>,
    [train, valid]: [&mut Selection; 2],
    on_event: &dyn Fn(Event),
) -> Result<Option<(Translation, [Translations; 2])>, Error> {
    let Some(settings) = recipe.translates() else { return Ok(None) };
    let (language, normalizer) =
        (choose_language(&train.path, settings.language.as_deref())?, recipe.data.normalize);
    let mut both = [read(train, &language, normalizer)?, read(valid, &language, normalizer)?];
    let known = init.and_then(|init| init.config.translation.as_ref()).filter(|own| own.language == language);
    let tokens = match known {
        None => vocabulary::learn(&settings.tokens, &texts(&both[0]), &train.path)?,
        Some(Translation { tokens, .. }) => {
            if let Some(change) = vocabulary::recase(tokens, &texts(&both[0]), "translations", on_event) {
                both.iter_mut().flat_map(Translations::values_mut).for_each(|text| *text = change(text));
            }
            vocabulary::extend(tokens, &texts(&both[0]), &train.path, on_event)?
        }
    };
    on_event(Event::Note(format!("The decoder translates into {language}, with {} tokens.", tokens.len())));
    Ok(Some((Translation { language, tokens }, both)))
}

fn texts(translations: &Translations) -> Vec<&str> {
    translations.values().map(String::as_str).collect()
}

/// The language that was `asked` for, or else the only one that a data set has translations into.
fn choose_language(path: &Path, asked: Option<&str>) -> Result<String, Error> {
    match (asked, &Vec::from_iter(translated_languages(path)?)[..]) {
        (Some(code), _) => Ok(canonical(code)),
        (None, [only]) => Ok(canonical(only)),
        (None, []) => Err(Error::unusable(
            path,
            "it has no translations; add a table such as text.en, with `<id> <translation>` on each line",
        )),
        (None, several) => Err(Error::Settings(format!(
            "{} has translations into {}; choose one, as in --set translation.language={}",
            path.display(),
            several.join(", "),
            several[0]
        ))),
    }
}

/// The translations of a selection's utterances. Speech in that language is its own, and the
/// others that have none are left out of the selection.
fn read(selection: &mut Selection, language: &str, normalizer: Normalizer) -> Result<Translations, Error> {
    let all = load_translations(&selection.path, language)?.into_iter();
    let all: Translations = all.map(|translation| (translation.id, translation.text)).collect();
    let own = selection.usable.iter().filter_map(|Measured { utterance, .. }| {
        let text = utterance.translation(language, all.get(&utterance.id))?;
        Some((utterance.id.clone(), normalizer.apply(&text).nfc().collect::<String>()))
    });
    let own: Translations = own.filter(|(_, text)| !text.is_empty()).collect();
    selection.leave_out(ProblemKind::MissingText, |Measured { utterance, .. }| {
        (!own.contains_key(&utterance.id)).then(|| format!("it has no translation in text.{language}"))
    })?;
    Ok(own)
}
