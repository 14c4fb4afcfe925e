//! `otolith models`.

use std::io::{self, Write};

use anyhow::Result;
use indicatif::DecimalBytes;
use otolith::store::{Entry, State, Store};
use otolith::{AUTO, AUTO_MODELS};

use crate::console::{self, DownloadDisplay};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the aliases and the downloaded models
    List,
    /// Download models, or update them to their newest revision, and print their folders
    Pull {
        /// Aliases, Hugging Face ids or Piper voices; auto stands for all that it may need
        #[arg(value_name = "MODEL", default_value = AUTO)]
        models: Vec<String>,
    },
    /// Delete downloads and packed weights
    Remove {
        /// Aliases, Hugging Face ids, Piper voices or folders; a folder loses only its packed weights
        #[arg(value_name = "MODEL", required = true)]
        models: Vec<String>,
    },
}

pub fn run(command: Command) -> Result<()> {
    let store = Store::from_env();
    match command {
        Command::List => Ok(io::stdout().write_all(table(&store.list()).as_bytes())?),
        Command::Pull { models } => for_each(&models, |model| {
            let display = DownloadDisplay::default();
            let folder = store.pull(model, &|download| display.update(&download))?;
            Ok(writeln!(io::stdout(), "{}", folder.display())?)
        }),
        Command::Remove { models } => for_each(&models, |model| {
            store.remove(model)?;
            console::note(format_args!("Removed the cached files of {model}"));
            Ok(())
        }),
    }
}

/// Goes on after a failure. The last error is returned, and the others are printed.
fn for_each(models: &[String], action: impl Fn(&str) -> Result<()>) -> Result<()> {
    let mut outcome = Ok(());
    let models = models
        .iter()
        .flat_map(|model| if model == AUTO { AUTO_MODELS.to_vec() } else { vec![model.as_str()] });
    for error in models.filter_map(|model| action(model).err()) {
        if let Err(earlier) = std::mem::replace(&mut outcome, Err(error)) {
            console::print_error(earlier.as_ref());
        }
    }
    outcome
}

fn table(entries: &[Entry]) -> String {
    let header = ["ALIAS", "MODEL", "STATE", "DOWNLOADED", "PACKED", "NOTES"].map(String::from);
    let rows: Vec<_> = std::iter::once(header).chain(entries.iter().map(row)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let line = |row: &[String; 6]| {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column)));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

fn row(entry: &Entry) -> [String; 6] {
    let size = |bytes| if bytes == 0 { "-".into() } else { DecimalBytes(bytes).to_string() };
    let state = match entry.state {
        State::Absent => "absent",
        State::Partial => "partial",
        State::Ready => "ready",
    };
    let (alias, summary) = entry.alias.map_or(("-", ""), |alias| (alias.name, alias.summary));
    let default = if AUTO_MODELS.contains(&alias) { " (used by auto)" } else { "" };
    [
        alias.into(),
        entry.id.clone(),
        state.into(),
        size(entry.downloaded_bytes),
        size(entry.packed_bytes),
        format!("{summary}{default}"),
    ]
}
