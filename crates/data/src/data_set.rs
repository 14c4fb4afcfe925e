//! Utterances with all that their source says about them, on their way to another format.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use crate::listing::Listing;
use crate::naming::without_whitespace;
use crate::talker_tables::talker_table;
use crate::text_file::{folder_of, has_extension};
use crate::{Error, Utterance, kaldi, manifest, relocate};

#[derive(Default)]
pub struct DataSet {
    pub utterances: Vec<Utterance>,
    /// What an [`Utterance`] has no field for, such as `text.de` or `spk2gender`: values by id, by name.
    pub tables: BTreeMap<String, HashMap<String, String>>,
    /// What the source had that is not here.
    pub notes: BTreeSet<String>,
}

/// What the ids of a table stand for.
#[derive(Clone, Copy)]
pub enum Subject {
    Utterance,
    Speaker,
    Recording,
}

impl Subject {
    /// Kaldi's convention puts it in the table's name.
    pub fn of(table: &str) -> Self {
        // ESPnet's `spk2.scp` is the audio of each utterance's second talker.
        if table.starts_with("spk2") && table != "spk2.scp" || table == "cmvn.scp" {
            Self::Speaker
        } else if table.starts_with("reco2") {
            Self::Recording
        } else {
            Self::Utterance
        }
    }

    pub fn id(self, utterance: &Utterance) -> Option<&str> {
        match self {
            Self::Utterance => Some(&utterance.id),
            Self::Speaker => utterance.speaker.as_deref(),
            Self::Recording => Some(&utterance.recording),
        }
    }
}

impl DataSet {
    /// Like [`load`](crate::load), with a directory's other tables or a manifest's other keys.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut data = Self::default();
        let listing = Listing::read(path)?;
        if let [first, ..] = &listing.stray_texts[..] {
            let count = listing.stray_texts.len();
            data.notes
                .insert(format!("left out {count} transcript(s) with no audio entry, such as `{first}`"));
        }
        let utterances = listing.into_consistent()?;
        if utterances.is_empty() {
            return Err(Error::unsuitable(path, "it lists no utterances"));
        }

        match kaldi::recording_list(path) {
            Some(list) => {
                data.utterances = utterances;
                if kaldi::has_tables(&list) {
                    data.read_tables(folder_of(&list))?;
                }
            }
            None => {
                for (utterance, attributes) in utterances.into_iter().zip(manifest::other_keys(path)?) {
                    data.push(utterance, attributes);
                }
            }
        }
        Ok(data)
    }

    /// Adds an utterance, and each of its named attributes to the table of that name.
    pub fn push(&mut self, utterance: Utterance, attributes: impl IntoIterator<Item = (String, String)>) {
        for (name, value) in attributes.into_iter().filter(|(_, value)| !value.is_empty()) {
            let table = without_whitespace(&name);
            // Kaldi would run a value of an `.scp` table that ends in a bar.
            let is_allowed = is_free_name(&table) && !has_extension(table.as_ref(), &["scp"]);
            if let Some(id) = Subject::of(&table).id(&utterance).filter(|_| is_allowed) {
                self.tables.entry(table).or_default().insert(id.into(), value);
            } else {
                self.notes.insert(format!("left out `{name}`, which cannot name a table"));
            }
        }
        self.utterances.push(utterance);
    }

    /// Adds an utterance's `talker_texts` to the tables, which is how they are written in every format.
    pub fn add_talker_texts(&mut self, utterance: &Utterance) {
        for (talker, text) in utterance.talker_texts.iter().enumerate() {
            self.tables.entry(talker_table(talker)).or_default().insert(utterance.id.clone(), text.clone());
        }
    }

    /// Each table's name, and its value for `utterance` if it has one.
    pub fn attributes<'a>(
        &'a self,
        utterance: &'a Utterance,
    ) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
        self.tables.iter().map(|(name, values)| {
            let value = Subject::of(name).id(utterance).and_then(|id| values.get(id));
            (name.as_str(), value.map(String::as_str))
        })
    }

    /// A warning if one speaker seems to have been typed in two ways, such as `Ann` and `ann.`.
    pub fn lookalike_speakers(&self) -> Option<String> {
        let mut spellings = HashMap::new();
        self.utterances.iter().flat_map(|utterance| &utterance.speaker).find_map(|name| {
            let plain =
                without_whitespace(name.trim_matches(|edge: char| !edge.is_alphanumeric())).to_lowercase();
            let first = *spellings.entry(plain).or_insert(name);
            (first != name)
                .then(|| format!("`{first}` and `{name}` may be one speaker; if so, spell them alike"))
        })
    }

    fn read_tables(&mut self, folder: &Path) -> Result<(), Error> {
        for entry in fs::read_dir(folder).map_err(Error::unreadable(folder))? {
            let entry = entry.map_err(Error::unreadable(folder))?;
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            let is_audio = has_extension(&path, otolith_audio::EXTENSIONS);
            if name.starts_with('.') || kaldi::TABLES.contains(&name.as_str()) || is_audio || !path.is_file()
            {
                continue;
            }
            match self.read_table(&path, &name) {
                Some(mut values) => {
                    if has_extension(&path, &["scp"]) {
                        for value in values.values_mut() {
                            *value = relocate::other_scp_value(value, folder)?;
                        }
                    }
                    self.tables.insert(name, values);
                }
                None => {
                    self.notes
                        .insert(format!("left out {}, which is not a table of these ids", path.display()));
                }
            }
        }
        Ok(())
    }

    fn read_table(&self, path: &Path, name: &str) -> Option<HashMap<String, String>> {
        // An archive may not fit in memory.
        if !is_free_name(name) || has_extension(path, &["ark"]) {
            return None;
        }
        let values = kaldi::optional_table(path).ok()?;
        let mut ids = self.utterances.iter().filter_map(|utterance| Subject::of(name).id(utterance));
        ids.any(|id| values.contains_key(id)).then_some(values)
    }
}

/// Whether `name` is safe as a file name, and means nothing else to a directory or a manifest.
fn is_free_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.len() <= 100
        && name.chars().all(|character| character.is_alphanumeric() || "_.-".contains(character))
        && !kaldi::TABLES.iter().chain(&manifest::KEYS).any(|taken| name.eq_ignore_ascii_case(taken))
}
