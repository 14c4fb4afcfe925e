//! Decodes the validation set, and chooses what the language model counts for.

use otolith_hmm::{Decoder, Hypothesis};
use otolith_models::hmm::{AcousticModel, DEFAULT_BEAM, Stored, Weighting};
use otolith_nn::{Form, Precision};
use otolith_text::language::without_tokens;
use otolith_text::score::{Counts, align};
use rayon::prelude::*;

use super::material::Material;
use crate::Error;
use crate::folder::Folder;
use crate::report::Section;
use crate::task::Finished;

/// The weights are chosen on a sample of this size from a larger validation set.
const TUNING_SECONDS: f64 = 1200.0;
/// The sentences of each utterance that they choose from.
const ALTERNATIVES: usize = 50;
/// The mistakes that the report shows.
const SHOWN: usize = 20;

/// A model, ready to transcribe the validation set.
pub(super) struct Judge<'a> {
    material: &'a Material,
    model: &'a Stored,
    acoustic: AcousticModel,
    decoder: Decoder,
}

impl<'a> Judge<'a> {
    /// The model is as `transcribe` will load it.
    pub fn new(material: &'a Material, model: &'a Stored) -> Result<Self, Error> {
        let acoustic = AcousticModel::new(model, &Form::Fused(Precision::Int8))?;
        let decoder = Decoder::new(&model.topology, &model.dictionary, material.lm.clone());
        Ok(Self { material, model, acoustic, decoder })
    }

    /// The errors on some utterances, with this `--beam`.
    pub fn errors(&self, sample: &[usize], beam: usize) -> Result<Counts, Error> {
        let found = self.decode(sample, beam, self.model.config.weighting, 1)?;
        Ok(sample.iter().zip(&found).map(|(index, found)| self.count(*index, &found[0])).sum())
    }

    /// Up to so many hypotheses for each utterance.
    fn decode(
        &self,
        sample: &[usize],
        beam: usize,
        weighting: Weighting,
        count: usize,
    ) -> Result<Vec<Vec<Hypothesis>>, Error> {
        let found = sample.par_iter().map(|index| {
            let mut scores =
                self.acoustic.scores(&self.material.features(&self.material.valid, *index, 1.0)?, None);
            Ok(self.decoder.decode(&mut *scores, self.model.config.settings(beam, weighting)).best(count))
        });
        found.collect()
    }

    fn words(&self, hypothesis: &Hypothesis) -> Vec<&str> {
        hypothesis.words.iter().map(|spoken| &*self.decoder.words()[spoken.word]).collect()
    }

    /// Letter case and punctuation are not the model's to get right.
    fn count(&self, index: usize, hypothesis: &Hypothesis) -> Counts {
        let said = without_tokens(self.material.valid.text(index));
        let [said, heard] = [self.model.dictionary.words(&said), self.words(hypothesis)]
            .map(|words| words.into_iter().map(str::to_lowercase).collect::<Vec<_>>());
        Counts::of(&align(&said, &heard))
    }

    /// A small set's errors are noisy, so each setting is judged together with its neighbours. Of several as good,
    /// the nearest to the default wins.
    fn tune(&self, sample: &[usize]) -> Result<Weighting, Error> {
        let found = self.decode(sample, DEFAULT_BEAM, Weighting::default(), ALTERNATIVES)?;
        let lists: Vec<Vec<_>> = (sample.iter().zip(&found))
            .map(|(index, found)| found.iter().map(|own| (own, self.count(*index, own).errors())).collect())
            .collect();
        let errors = |weighting: Weighting| -> usize {
            let settings = self.model.config.settings(DEFAULT_BEAM, weighting);
            let order = |a: &&(&Hypothesis, _), b: &&(&Hypothesis, _)| {
                a.0.score(settings).total_cmp(&b.0.score(settings))
            };
            lists.iter().filter_map(|list| list.iter().max_by(order)).map(|(_, errors)| errors).sum()
        };
        let grid = Weighting::LM_WEIGHTS
            .map(|lm_weight| Weighting::WORD_BONUSES.map(|word_bonus| Weighting { lm_weight, word_bonus }));
        let errors = grid.map(|row| row.map(errors));
        let trials =
            (1..grid.len() - 1).flat_map(|row| (1..grid[0].len() - 1).map(move |column| (row, column)));
        let best = trials.min_by_key(|&(row, column)| {
            let around: usize =
                errors[row - 1..=row + 1].iter().flat_map(|own| &own[column - 1..=column + 1]).sum();
            let Weighting { lm_weight, word_bonus } = grid[row][column];
            (around, (100.0 * (lm_weight.ln().abs() + 0.2 * word_bonus.abs())) as usize)
        });
        Ok(best.map_or_else(Weighting::default, |(row, column)| grid[row][column]))
    }

    /// Chooses the weighting, and writes the model with it.
    pub fn finish(&self, folder: &Folder) -> Result<Finished, Error> {
        let (valid, mut model) = (&self.material.valid, self.model.clone());
        let sample = valid.sample(TUNING_SECONDS);
        let weighting = self.tune(&sample)?;
        model.config.weighting = weighting;
        folder.write_all(&model.files(&self.material.arpa))?;

        let found = self.decode(&sample, DEFAULT_BEAM, weighting, 1)?;
        let results = sample
            .iter()
            .zip(&found)
            .map(|(index, found)| (*index, &found[0], self.count(*index, &found[0])));
        let mut results: Vec<_> = results.filter(|own| own.2.reference_length + own.2.errors() > 0).collect();
        let rate = results.iter().map(|own| own.2).sum::<Counts>().error_rate().unwrap_or_default();
        results.sort_by_key(|own| std::cmp::Reverse(own.2.errors()));
        let rows =
            results.iter().take_while(|own| own.2.errors() > 0).take(SHOWN).map(|(index, heard, _)| {
                vec![valid.id(*index).into(), valid.text(*index).into(), self.words(heard).join(" ")]
            });
        let mistakes = Section::Table {
            title: "The worst mistakes",
            header: vec!["Utterance", "Said", "Heard"],
            rows: rows.collect(),
        };
        let Weighting { lm_weight, word_bonus } = weighting;
        let verdict = format!(
            "On {} validation utterances: {rate:.1}% word errors, with a language-model weight of {lm_weight} and a \
             word bonus of {word_bonus}.",
            sample.len()
        );
        Ok(Finished { verdict, sections: vec![mistakes] })
    }
}
