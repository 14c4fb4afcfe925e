//! Options that take one of a few names.

use clap::builder::{PossibleValuesParser, TypedValueParser};

/// Parses a name into its value. Help and completions list the names.
pub fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.map(|(name, _)| name)).try_map(move |chosen| {
        choices.iter().find(|(name, _)| *name == chosen).map(|(_, value)| *value).ok_or("unknown name")
    })
}
