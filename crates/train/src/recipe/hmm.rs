//! The tables of the recipes of hidden Markov models.

use otolith_audio::augment::SpecAugment;
use otolith_audio::features::{Features, Kind};
use otolith_models::hmm::{Config, Shape};
use serde::{Deserialize, Serialize};

use super::hybrid::{check_speeds, check_variation};
use super::rules::{Checked, fraction, rule, table, within};

/// An alignment numbers states in 16 bits.
const MOST_STATES: usize = 50_000;
const MOST_GAUSSIANS: usize = 1_000_000;
const MOST_PASSES: usize = 1000;

table! {
    /// Gaussian mixtures, trained in up to three stages. Each starts from the alignments of the one before.
    GmmRecipe {
        /// What it hears.
        features: Features = Features { kind: Kind::Mfcc, bins: 23, deltas: 2, ..Features::default() },
        /// Phones with no regard to their neighbours, from a flat start.
        monophones: Monophones = Monophones::default(),
        /// Tied triphones.
        triphones: Triphones = Triphones::default(),
        /// Triphones again, with LDA and MLLT in place of the deltas.
        lda: Lda = Lda::default(),
        /// What holds for all of them.
        mixtures: Mixing = Mixing::default(),
        /// Copies of each utterance.
        augment: Copies = Copies::default(),
        /// The language model of the transcripts.
        lm: Ngrams = Ngrams::default(),
        /// How utterances are taken.
        data: Utterances = Utterances::default(),
    }
}

table! {
    /// The first stage.
    Monophones {
        /// Over the data.
        passes: usize = 16,
        /// In all, at most. The default grows with the data.
        gaussians: Option<usize> = None,
    }
}

table! {
    /// The second stage.
    Triphones {
        /// Over the data. With none, the stage is left out.
        passes: usize = 12,
        /// Tied states, at most. The default grows with the data.
        states: Option<usize> = None,
        /// In all, at most. So does this one.
        gaussians: Option<usize> = None,
    }
}

table! {
    /// The third stage, which has the sizes of the second.
    Lda {
        /// Over the data. With none, the stage is left out.
        passes: usize = 12,
        /// The frames on each side that are spliced.
        reach: usize = 3,
        /// The directions that are kept.
        width: usize = 40,
    }
}

table! {
    /// Limits on every Gaussian.
    Mixing {
        /// The least variance, as a share of that of all frames.
        variance_floor: f32 = 0.01,
    }
}

table! {
    /// What a pass of Gaussians takes.
    Copies {
        /// Each utterance is heard at all of these.
        speeds: Vec<f64> = vec![1.0],
    }
}

table! {
    /// A Kneser-Ney model.
    Ngrams {
        /// The most words in an n-gram.
        order: usize = 3,
    }
}

table! {
    /// How a hidden Markov model takes its data.
    Utterances {
        /// Longer utterances are left out.
        longest_seconds: f64 = 60.0,
        /// Features are kept in memory up to this size, and beyond it computed each time.
        cache_mb: usize = 1024,
    }
}

table! {
    /// A network that learns the tied state of each frame, as another model aligns them.
    NeuralHmmRecipe {
        /// What it hears. The frames must be those of the other model.
        features: Features = Features { kind: Kind::Fbank, bins: 40, ..Features::default() },
        /// Its layers.
        network: Shape = Shape::default(),
        /// What it learns.
        loss: FrameLoss = FrameLoss::default(),
        /// Changes made to an utterance each time that it is read.
        augment: Perturbation = Perturbation::default(),
        /// The language model of the transcripts.
        lm: Ngrams = Ngrams::default(),
        /// How utterances are taken.
        data: Utterances = Utterances::default(),
    }
}

table! {
    /// Cross-entropy for each frame.
    FrameLoss {
        /// Each reading of an utterance learns from one frame in so many.
        stride: usize = 3,
        /// The share of each target that is spread over the other states.
        smoothing: f32 = 0.0,
    }
}

table! {
    /// Changes that leave each frame with a known state.
    Perturbation {
        /// It is played at one of these, each of which has its own alignment.
        speeds: Vec<f64> = vec![1.0],
        /// SpecAugment, with no time warp.
        masks: SpecAugment = SpecAugment::default(),
    }
}

fn check_shared(features: &Features, lm: &Ngrams, data: &Utterances) -> Checked {
    Config::check_features(features)?;
    within("lm.order", lm.order, [1, 6])?;
    within("data.longest_seconds", data.longest_seconds, [0.1, 600.0])
}

impl GmmRecipe {
    pub(super) fn check(&self) -> Checked {
        let Self { features, monophones, triphones, lda, .. } = self;
        check_shared(features, &self.lm, &self.data).and(check_speeds(&self.augment.speeds))?;
        within("monophones.passes", monophones.passes, [1, MOST_PASSES])?;
        within("triphones.passes", triphones.passes, [0, MOST_PASSES])?;
        within("lda.passes", lda.passes, [0, MOST_PASSES])?;
        within("monophones.gaussians", monophones.gaussians.unwrap_or(1), [1, MOST_GAUSSIANS])?;
        within("triphones.gaussians", triphones.gaussians.unwrap_or(1), [1, MOST_GAUSSIANS])?;
        within("triphones.states", triphones.states.unwrap_or(1), [1, MOST_STATES])?;
        if triphones.passes + lda.passes == 0 && triphones.states.or(triphones.gaussians).is_some() {
            return Err(
                "the sizes in [triphones] would go unused, since no stage has triphones; leave them out"
                    .into(),
            );
        }
        if lda.passes > 0 {
            let width = Features { deltas: 0, ..features.clone() }.width();
            within("lda.reach", lda.reach, [0, 10])?;
            rule(
                "lda.reach",
                lda.reach,
                (2 * lda.reach + 1) * width <= 512,
                "low enough to splice 512 values at most",
            )?;
            within("lda.width", lda.width, [1, ((2 * lda.reach + 1) * width).min(100)])?;
        } else if *lda != (Lda { passes: 0, ..Lda::default() }) {
            return Err("the sizes in [lda] would go unused, since lda.passes is 0; leave them out".into());
        }
        fraction("mixtures.variance_floor", self.mixtures.variance_floor)
    }
}

impl NeuralHmmRecipe {
    pub(super) fn check(&self) -> Checked {
        let Self { features, loss, augment, .. } = self;
        check_shared(features, &self.lm, &self.data)?;
        rule(
            "features.deltas",
            features.deltas,
            features.deltas == 0,
            "0, as the first layer sees several frames",
        )?;
        self.network.check().map_err(|problem| format!("network.{problem}"))?;
        within("loss.stride", loss.stride, [1, 10]).and(fraction("loss.smoothing", loss.smoothing))?;
        let warp = augment.masks.time_warp;
        rule(
            "augment.masks.time_warp",
            warp,
            warp == 0,
            "0, as it would move frames away from their states",
        )?;
        check_variation(&augment.speeds, None, &augment.masks)
    }
}
