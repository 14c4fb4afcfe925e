//! The keys of a recipe that the user wrote, as opposed to those that it inherits.

use toml::{Table, Value};

/// Each with the names of its tables, as in `augment.masks.time_masks`.
#[derive(Clone, Debug, Default)]
pub(super) struct Given(Vec<String>);

impl Given {
    pub fn of(table: &Table) -> Self {
        let keys = table.iter().flat_map(|(key, value)| match value {
            Value::Table(inner) => Self::of(inner).0.iter().map(|rest| format!("{key}.{rest}")).collect(),
            _ => vec![key.clone()],
        });
        Self(keys.collect())
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|own| own == key)
    }

    /// Those that are none of these keys, and in none of these tables.
    pub fn outside<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(String::as_str).filter(|key| !is_among(key, names))
    }

    /// The others.
    pub fn inside<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(String::as_str).filter(|key| is_among(key, names))
    }
}

fn is_among(key: &str, names: &[&str]) -> bool {
    names
        .iter()
        .any(|name| key.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
}

/// Recipes are equal if their values are, whoever wrote them.
impl PartialEq for Given {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
