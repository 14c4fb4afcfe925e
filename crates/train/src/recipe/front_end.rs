//! The tables of a recipe that trains an array's front end alone, through a frozen recogniser.

use otolith_data::scene;
use otolith_models::hybrid::array::ArrayConfig;
use serde::{Deserialize, Serialize};

use super::hybrid::{check_speeds, check_staging, idle_scene_keys};
use super::rules::{Checked, rule, table, within};
use super::{HybridRecipe, Limits, Objective, Optimizer, Recipe, Staging};

/// The keys of a hybrid recipe that still count when its recogniser is frozen, or the tables whose keys all do.
const KEPT: [&str; 12] = [
    "format_version",
    "extends",
    "task",
    "array",
    "scenes",
    "staging.rooms",
    "staging.microphones",
    "data.longest_seconds",
    "augment.speeds",
    "batch",
    "optimizer",
    "schedule",
];

table! {
    /// A front end, and the scenes in which it learns what the model to start from hears best.
    FrontEndRecipe {
        /// What learns.
        array: ArrayConfig = ArrayConfig::default(),
        /// The rooms that utterances are heard in.
        scenes: scene::Settings = scene::Settings::default(),
        /// How many of those there are, and of their microphones.
        staging: Rooms = Rooms::default(),
        /// Which utterances are taken.
        data: Limits = Limits::default(),
        /// How they are varied.
        augment: Speeds = Speeds::default(),
    }
}

table! {
    /// The keys of [`Staging`] that suit one talker, who never bypasses the front end.
    Rooms {
        /// How many are drawn.
        rooms: usize = Staging::default().rooms,
        /// The fewest and the most that an example has.
        microphones: [usize; 2] = Staging::default().microphones,
    }
}

table! {
    /// The one change to an utterance that comes before a front end.
    Speeds {
        /// It is played at one of these.
        speeds: Vec<f64> = vec![1.0],
    }
}

impl FrontEndRecipe {
    /// The longest clip that a pretrained recogniser is given.
    pub(crate) const MAX_SECONDS: f64 = 30.0;

    pub(crate) fn staged(&self) -> (scene::Settings, Staging) {
        let Rooms { rooms, microphones } = self.staging;
        (self.scenes.clone(), Staging { rooms, microphones, ..Staging::default() })
    }

    pub(super) fn idle_keys(&self) -> Vec<(&'static str, &'static str)> {
        idle_scene_keys(&self.staged(), true, self.array.talkers)
    }

    /// All but `[array]`, which depends on the recogniser's rate.
    pub(super) fn check(&self) -> Checked {
        let why = "1 with a pretrained --init model, which would need a pass for each pairing of voices and \
                   transcripts; use the multichannel recipe, or start from a hybrid model";
        rule("array.talkers", self.array.talkers, self.array.talkers == 1, why)?;
        within("data.longest_seconds", self.data.longest_seconds, [0.1, Self::MAX_SECONDS])?;
        check_speeds(&self.augment.speeds)?;
        check_staging(&self.staged(), true, 1)
    }
}

impl Recipe {
    /// What is left of this recipe, whose objective is `own` and has an array, when the recogniser is frozen.
    pub(crate) fn front_end_alone(&self, own: &HybridRecipe) -> Result<Self, String> {
        let (array, (scenes, Staging { rooms, microphones, .. })) =
            own.array.clone().zip(own.staged()).expect("it has an array");
        let longest_seconds = own.data.longest_seconds;
        let data = if self.given.has("data.longest_seconds") {
            Limits { longest_seconds }
        } else {
            Limits::default()
        };
        let (staging, augment) =
            (Rooms { rooms, microphones }, Speeds { speeds: own.augment.speeds.clone() });
        let objective = Objective::FrontEnd(FrontEndRecipe { array, scenes, staging, data, augment });
        // There is one rate, which the user may give under either name.
        let rates = ["optimizer.rate", "optimizer.front_end_rate"].map(|key| self.given.has(key));
        let rate = self.optimizer.front_end_rate.filter(|_| !rates[0]).unwrap_or(self.optimizer.rate);
        let optimizer = Optimizer { rate, front_end_rate: None, ..self.optimizer.clone() };
        let recipe = Self { objective, optimizer, ..self.clone() };
        recipe.check()?;
        let mut idle: Vec<_> = self.given.outside(&KEPT).collect();
        idle.extend((rates == [true; 2]).then_some("optimizer.rate"));
        if !idle.is_empty() {
            return Err(format!(
                "{} would go unused, since the --init model is frozen and only the front end learns; leave {} out",
                idle.join(", "),
                if idle.len() == 1 { "it" } else { "them" }
            ));
        }
        Ok(recipe)
    }
}
