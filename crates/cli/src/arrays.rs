//! The inputs of the commands that take microphone arrays.

use std::path::PathBuf;

use otolith::input::{self, Recording};

use crate::console;

/// Lists the recordings, and says which files were taken for the microphones of one.
pub fn collect(
    inputs: &[PathBuf],
    allow_commands: bool,
    quiet: bool,
) -> Vec<Result<Recording, input::Error>> {
    let found = input::collect_arrays(inputs, allow_commands);
    let mut joined = found.iter().flatten().filter(|recording| recording.source.files().len() > 1);
    if let Some(Recording { id, source, .. }) = joined.next().filter(|_| !quiet) {
        let more = match joined.count() {
            0 => String::new(),
            count => format!(", and {count} more likewise"),
        };
        console::note(format_args!("Taking {source} as the microphones of '{id}'{more}"));
    }
    found
}
