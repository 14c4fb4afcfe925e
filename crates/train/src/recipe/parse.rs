//! Recipes as TOML, built on one another and changed from the command line.

use std::path::Path;

use serde::de::DeserializeOwned;
use toml::{Table, Value};

use super::{
    Batch, FORMAT_VERSION, FrontEndRecipe, Given, HybridRecipe, Objective, Optimizer, Recipe, Schedule,
};
use crate::Error;

/// The name and text of each recipe in the binary.
pub const BUILT_IN: [(&str, &str); 19] = [
    ("conformer", include_str!("../../../../recipes/conformer.toml")),
    ("transformer", include_str!("../../../../recipes/transformer.toml")),
    ("rnn", include_str!("../../../../recipes/rnn.toml")),
    ("deepspeech2", include_str!("../../../../recipes/deepspeech2.toml")),
    ("finetune", include_str!("../../../../recipes/finetune.toml")),
    ("far-field", include_str!("../../../../recipes/far-field.toml")),
    ("multichannel", include_str!("../../../../recipes/multichannel.toml")),
    ("multispeaker", include_str!("../../../../recipes/multispeaker.toml")),
    ("mimo", include_str!("../../../../recipes/mimo.toml")),
    ("multilingual", include_str!("../../../../recipes/multilingual.toml")),
    ("translation", include_str!("../../../../recipes/translation.toml")),
    ("tacotron2", include_str!("../../../../recipes/tacotron2.toml")),
    ("cycle", include_str!("../../../../recipes/cycle.toml")),
    ("cycle-voice", include_str!("../../../../recipes/cycle-voice.toml")),
    ("gmm-hmm", include_str!("../../../../recipes/gmm-hmm.toml")),
    ("dnn-hmm", include_str!("../../../../recipes/dnn-hmm.toml")),
    ("tdnn-hmm", include_str!("../../../../recipes/tdnn-hmm.toml")),
    ("lstm-lm", include_str!("../../../../recipes/lstm-lm.toml")),
    ("transformer-lm", include_str!("../../../../recipes/transformer-lm.toml")),
];

/// The keys that every task has.
const SHARED_KEYS: [&str; 6] = ["format_version", "extends", "task", "batch", "optimizer", "schedule"];

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Shared {
    task: TaskName,
    batch: Batch,
    optimizer: Optimizer,
    schedule: Schedule,
}

#[derive(Default, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
enum TaskName {
    #[default]
    Hybrid,
    Finetune,
    FrontEnd,
    Synthesis,
    Cycle,
    CycleAloud,
    GmmHmm,
    NeuralHmm,
    LanguageModel,
}

/// The keys that name files, which are looked for beside the recipe first.
const PATHS: [&str; 3] = ["augment.noise.path", "scenes.noise.path", "scenes.room.responses"];

/// Kinds of encoder that have the same keys.
const FAMILIES: [[&str; 2]; 2] = [["conformer", "transformer"], ["blstm", "vgg-blstm"]];

impl Recipe {
    /// Reads a built-in recipe by its name, or a TOML file, and applies changes of the form `KEY=VALUE`.
    pub fn load(recipe: impl AsRef<Path>, changes: &[impl AsRef<str>]) -> Result<Self, Error> {
        let path = recipe.as_ref();
        let named = |problem| Error::Settings(format!("{}: {problem}", path.display()));
        // `given` is what the user wrote, without what is inherited.
        let (mut table, mut given) = match built_in(&path.to_string_lossy()) {
            Err(_) if path.is_file() => read(path).and_then(|own| Ok((extended(own.clone())?, own))),
            Err(problem) => Err(format!("there is no such file, and {problem}")),
            Ok(table) => Ok((table, Table::new())),
        }
        .map_err(named)?;
        let mut changes: Vec<_> = changes.iter().map(AsRef::as_ref).collect();
        // A new kind clears its table, so it goes before that table's other changes.
        changes.sort_by_key(|change| !change.contains(".kind") || change.contains(".attention."));
        for change in changes {
            let change = parse_change(change).map_err(Error::Settings)?;
            merge(&mut given, change.clone(), true);
            merge(&mut table, change, true);
        }
        Self::from_table(table, given).map_err(named)
    }

    /// Reads what [`Self::to_toml`] wrote.
    pub(crate) fn from_toml(text: &str) -> Result<Self, String> {
        Self::from_table(parse(text)?, Table::new())
    }

    fn from_table(table: Table, mut given: Table) -> Result<Self, String> {
        if let Some(version) =
            table.get("format_version").filter(|version| version.as_integer() != Some(FORMAT_VERSION.into()))
        {
            return Err(format!("format_version is {version}, but this otolith reads {FORMAT_VERSION}"));
        }
        let (shared, own) =
            table.into_iter().partition(|(key, _)| key != "extends" && SHARED_KEYS.contains(&key.as_str()));
        let Shared { task, batch, optimizer, schedule } = typed(shared)?;
        let objective = match task {
            TaskName::Hybrid => {
                Objective::Hybrid(without_idle_keys(own, &mut given, hybrid, HybridRecipe::idle_keys)?)
            }
            TaskName::FrontEnd => {
                Objective::FrontEnd(without_idle_keys(own, &mut given, front_end, FrontEndRecipe::idle_keys)?)
            }
            TaskName::Finetune => Objective::Finetune(typed(own)?),
            TaskName::Synthesis => Objective::Synthesis(typed(own)?),
            TaskName::Cycle => Objective::Cycle(typed(own)?),
            TaskName::CycleAloud => Objective::CycleAloud(typed(own)?),
            TaskName::GmmHmm => Objective::GmmHmm(typed(own)?),
            TaskName::NeuralHmm => Objective::NeuralHmm(typed(own)?),
            TaskName::LanguageModel => Objective::LanguageModel(typed(own)?),
        };
        let recipe = Self {
            format_version: FORMAT_VERSION,
            objective,
            batch,
            optimizer,
            schedule,
            given: Given::of(&given),
        };
        recipe.check().map(|()| recipe)
    }

    /// Every key with its value, as [`Self::load`] reads them.
    pub fn to_toml(&self) -> String {
        #[derive(serde::Serialize)]
        struct WithoutGradient<'a> {
            format_version: u32,
            #[serde(flatten)]
            objective: &'a Objective,
        }
        let text = match &self.objective {
            objective @ Objective::GmmHmm(_) => {
                toml::to_string(&WithoutGradient { format_version: self.format_version, objective })
            }
            _ => toml::to_string(self),
        };
        text.expect("tables of plain values")
    }

    /// The first key in which two recipes differ.
    pub(crate) fn first_difference(&self, other: &Self) -> Option<String> {
        fn differ(a: Option<&Value>, b: Option<&Value>) -> Option<Vec<String>> {
            let (Some(Value::Table(a)), Some(Value::Table(b))) = (a, b) else {
                return (a != b).then(Vec::new);
            };
            a.keys()
                .chain(b.keys())
                .find_map(|key| Some([vec![key.clone()], differ(a.get(key), b.get(key))?].concat()))
        }
        let [a, b] = [self, other].map(|recipe| Value::try_from(recipe).ok());
        differ(a.as_ref(), b.as_ref()).map(|keys| keys.join("."))
    }
}

fn typed<T: DeserializeOwned>(table: Table) -> Result<T, String> {
    table.try_into().map_err(|error: toml::de::Error| explain(&error.to_string()))
}

/// A key that would have no effect is refused if it was `given`. One that is inherited cannot be left out, so
/// it goes back to its default.
fn without_idle_keys<R: PartialEq>(
    mut table: Table,
    given: &mut Table,
    read: fn(Table) -> Result<R, String>,
    idle_keys: fn(&R) -> Vec<(&'static str, &'static str)>,
) -> Result<R, String> {
    let mut recipe = read(table.clone())?;
    for (key, reason) in idle_keys(&recipe) {
        remove(&mut table, key);
        let without = read(table.clone())?;
        if without != recipe && remove(given, key).is_some() {
            return Err(format!("{key} would go unused, since {reason}; leave it out"));
        }
        recipe = without;
    }
    Ok(recipe)
}

fn remove(table: &mut Table, key: &str) -> Option<Value> {
    match key.split_once('.') {
        Some((first, rest)) => remove(table.get_mut(first)?.as_table_mut()?, rest),
        None => table.remove(key),
    }
}

/// Scenes have as many talkers as the model writes, unless they say otherwise.
fn hybrid(table: Table) -> Result<HybridRecipe, String> {
    let is_given = gives_talkers(&table);
    let mut recipe: HybridRecipe = typed(table)?;
    let talkers = recipe.model().talker_count();
    recipe.scenes.iter_mut().filter(|_| !is_given).for_each(|scenes| scenes.talkers = [talkers; 2]);
    Ok(recipe)
}

fn front_end(table: Table) -> Result<FrontEndRecipe, String> {
    let is_given = gives_talkers(&table);
    let mut recipe: FrontEndRecipe = typed(table)?;
    if !is_given {
        recipe.scenes.talkers = [recipe.array.talkers; 2];
    }
    Ok(recipe)
}

fn gives_talkers(table: &Table) -> bool {
    table.get("scenes").is_some_and(|scenes| scenes.get("talkers").is_some())
}

fn built_in(name: &str) -> Result<Table, String> {
    let names = BUILT_IN.map(|(name, _)| name);
    match BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        Some((_, text)) => extended(parse(text)?),
        None => Err(format!("no built-in recipe is called '{name}'{}", suggest(name, &names))),
    }
}

fn read(path: &Path) -> Result<Table, String> {
    let mut table = parse(&otolith_data::read_text(path).map_err(|error| error.to_string())?)?;
    for key in PATHS {
        let (top, rest) = key.split_once('.').expect("a key of a table");
        let value =
            table.get_mut(top).and_then(|top| rest.split('.').try_fold(top, |table, key| table.get_mut(key)));
        if let Some(Value::String(name)) = value {
            let beside = path.with_file_name(&*name);
            if beside.exists() {
                *name = beside.to_string_lossy().into_owned();
            }
        }
    }
    Ok(table)
}

fn parse(text: &str) -> Result<Table, String> {
    text.parse().map_err(|error: toml::de::Error| error.to_string())
}

/// A recipe's table, on top of any that it `extends`.
fn extended(mut table: Table) -> Result<Table, String> {
    let Some(base) = table.remove("extends") else { return Ok(table) };
    let mut base =
        built_in(base.as_str().unwrap_or_default()).map_err(|problem| format!("extends: {problem}"))?;
    merge(&mut base, table, true);
    Ok(base)
}

/// A value that is not TOML is a string, so that names and paths need no quotes.
fn parse_change(change: &str) -> Result<Table, String> {
    let malformed = || format!("--set {change}: write KEY=VALUE, as in --set encoder.layers=6");
    let (key, value) = change.split_once('=').ok_or_else(malformed)?;
    let value = value.trim().parse().unwrap_or_else(|_| Value::from(value.trim()));
    let nested = key
        .trim()
        .rsplit('.')
        .fold(value, |value, part| Value::Table(Table::from_iter([(part.into(), value)])));
    if let Value::Table(table) = nested { Ok(table) } else { Err(malformed()) }
}

fn merge(base: &mut Table, changes: Table, is_top: bool) {
    for (key, new) in changes {
        let is_network = is_top && ["encoder", "decoder", "model"].contains(&key.as_str()) || key == "masks";
        // Measured responses stand in for all of a room's settings.
        let adds_to = |old: &Table, new: &Table| {
            !new.contains_key("responses") && (!is_network || has_same_keys(old, new))
        };
        match (base.get_mut(&key), new) {
            (Some(Value::Table(old)), Value::Table(new)) if adds_to(old, &new) => merge(old, new, false),
            (_, new) => drop(base.insert(key, new)),
        }
    }
}

fn has_same_keys(old: &Table, new: &Table) -> bool {
    let [Some(old), Some(new)] = [old, new].map(|table| table.get("kind")?.as_str()) else { return true };
    old == new || FAMILIES.iter().any(|family| family.contains(&old) && family.contains(&new))
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c` in `table`".
fn explain(message: &str) -> String {
    let (problem, table) = message
        .trim()
        .rsplit_once("\nin `")
        .map_or((message.trim(), ""), |(problem, table)| (problem, table.trim_end_matches('`')));
    let quoted: Vec<_> = problem.split('`').skip(1).step_by(2).collect();
    match &quoted[..] {
        [key, known @ ..] if problem.starts_with("unknown field") => {
            let known = &[known, if table.is_empty() { &SHARED_KEYS } else { &[] }].concat();
            format!(
                "there is no key '{}'{}",
                [table, key].join(".").trim_start_matches('.'),
                suggest(key, known)
            )
        }
        [value, known @ ..] if problem.starts_with("unknown variant") => {
            format!("{table} cannot be '{value}'{}", suggest(value, known))
        }
        _ if table.is_empty() => problem.into(),
        _ => format!("{table}: {problem}"),
    }
}

fn suggest(given: &str, known: &[&str]) -> String {
    let given = given.to_lowercase();
    // `num_layers` and `learning_rate` end in the key that is meant.
    let likeness = |name: &&str| if given.ends_with(name) { 1.0 } else { strsim::jaro(&given, name) };
    let nearest = known
        .iter()
        .copied()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .filter(|name| likeness(name) > 0.75);
    match nearest {
        Some(name) => format!("; did you mean '{name}'?"),
        None => format!("; choose from {}", known.join(", ")),
    }
}
