//! The output folder, which belongs to one run.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::{Epoch, Error, Event, Job, Outcome, Recipe};

const RUN: &str = "run.json";
const RECIPE: &str = "recipe.toml";
const METRICS: &str = "metrics.jsonl";
/// Every task's model has these.
const MODEL: [&str; 2] = ["config.json", "model.safetensors"];
const LOCK: &str = ".otolith-lock";
/// Starts the name of the lock, and of a file that is still being written.
const OWN_PREFIX: &str = ".otolith-";
const DRAFT: &str = ".otolith-draft";
/// Marks a folder of what is made before a run can begin.
const PREPARED: &str = ".otolith-prepared";
const FORMAT_VERSION: u32 = 1;
/// Counts the changes to what a job learns. A run goes on as it began.
const REVISION: u32 = 1;

/// What makes a run the run that it is.
#[derive(serde::Serialize, serde::Deserialize)]
struct Identity {
    format_version: u32,
    #[serde(default)]
    revision: u32,
    /// Each option's value, or a digest of what it names.
    options: BTreeMap<String, String>,
    /// As TOML.
    recipe: String,
}

/// Refuses a folder that holds anything but a run.
pub(crate) fn check_is_free(path: &Path) -> Result<(), Error> {
    let is_foreign = |entry: fs::DirEntry| {
        !entry.file_name().to_string_lossy().starts_with(OWN_PREFIX) && !entry.path().join(PREPARED).exists()
    };
    if path.exists()
        && !path.join(RUN).exists()
        && fs::read_dir(path).map_err(Error::io(path))?.flatten().any(is_foreign)
    {
        return Err(Error::unusable(
            path,
            "it is not empty, and holds no training run; choose a new or empty --output",
        ));
    }
    Ok(())
}

/// Makes a folder in a job's output for what its run needs first, unless a run with other such options is there.
pub(crate) fn prepare(job: &Job, fingerprints: &[(&str, String)], name: &str) -> Result<(), Error> {
    let (found, wanted) =
        (fs::read(job.output.join(RUN)).unwrap_or_default(), Identity::of(job, fingerprints.into()));
    let found = serde_json::from_slice::<Identity>(&found).ok();
    let differs = |(option, value): &(&String, &String)| {
        found.iter().any(|own| own.options.get(*option) != Some(value))
    };
    if let Some((option, _)) = wanted.options.iter().find(differs) {
        let problem = format!("it holds another run, with another {option}; choose a new --output");
        return Err(Error::unusable(&job.output, problem));
    }
    let path = job.output.join(name);
    fs::create_dir_all(&path).and_then(|()| fs::write(path.join(PREPARED), "")).map_err(Error::io(&path))
}

/// Whether a folder holds a run from before languages were learnt, and before `--init` fitted tokens to texts.
pub(crate) fn predates_languages(path: &Path) -> bool {
    let found = fs::read(path.join(RUN)).unwrap_or_default();
    serde_json::from_slice::<Identity>(&found).is_ok_and(|found| found.revision == 0)
}

pub(crate) struct Folder {
    path: PathBuf,
    /// The system releases it however the process ends.
    _lock: File,
}

impl Folder {
    /// Takes a new folder for a job, or one that the same job had.
    pub fn claim(job: &Job, fingerprints: Vec<(&str, String)>) -> Result<Self, Error> {
        let path = &job.output;
        fs::create_dir_all(path).map_err(Error::io(path))?;
        let lock =
            File::options().create(true).append(true).open(path.join(LOCK)).map_err(Error::io(path))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                return Err(Error::unusable(
                    path,
                    "another process is training there; stop it, or choose another --output",
                ));
            }
            Err(TryLockError::Error(cause)) => return Err(Error::io(path)(cause)),
        }
        let (folder, wanted) = (Self { path: path.clone(), _lock: lock }, Identity::of(job, fingerprints));
        if folder.path(RUN).exists() {
            folder.check_is(&wanted, &job.recipe)?;
        } else {
            folder.write(RUN, &serde_json::to_vec_pretty(&wanted).expect("plain data"))?;
        }
        if !folder.path(RECIPE).exists() {
            folder.write(RECIPE, job.recipe.to_toml().as_bytes())?;
        }
        Ok(folder)
    }

    fn check_is(&self, wanted: &Identity, recipe: &Recipe) -> Result<(), Error> {
        let path = self.path(RUN);
        let found = fs::read(&path).map_err(Error::io(&path))?;
        let found = serde_json::from_slice::<Identity>(&found)
            .ok()
            .filter(|found| found.format_version == FORMAT_VERSION);
        let found = found
            .ok_or_else(|| Error::unusable(&path, "this otolith did not write it; choose a new --output"))?;
        let options = wanted.options.keys().chain(found.options.keys());
        let option =
            options.into_iter().find(|name| wanted.options.get(*name) != found.options.get(*name)).cloned();
        match option.or_else(|| {
            Recipe::from_toml(&found.recipe)
                .map_or(Some("recipe".into()), |found| recipe.first_difference(&found))
        }) {
            None => Ok(()),
            Some(name) => {
                Err(self.refusal(&self.path, &format!("it holds another run, with another {name}")))
            }
        }
    }

    /// Why the run here cannot go on, with what can be done instead.
    pub fn refusal(&self, path: &Path, problem: &str) -> Error {
        let from_model = if self.has_model() {
            ", and pass this run's folder as --init to go on from its model"
        } else {
            ""
        };
        Error::unusable(path, format!("{problem}; choose a new --output{from_model}"))
    }

    /// What comes of a job whose run here is over.
    pub fn finished_before(
        &self,
        job: &Job,
        outcome: Outcome,
        on_event: &dyn Fn(Event),
    ) -> Result<Outcome, Error> {
        if !self.has_model() {
            return Err(self.refusal(&job.output, "its run has finished, but the model is gone"));
        }
        on_event(Event::Note("This run has already finished.".into()));
        Ok(outcome)
    }

    pub fn has_model(&self) -> bool {
        MODEL.iter().all(|name| self.path(name).exists())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Replaces a file in one step, once its contents are safely on the disk.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        self.write_with(name, |draft| Ok(fs::write(draft, bytes)))
    }

    /// [`Self::write`], for contents that `fill` writes to a path. Its inner error is that of writing.
    pub fn write_with(
        &self,
        name: &str,
        fill: impl FnOnce(&Path) -> Result<io::Result<()>, Error>,
    ) -> Result<(), Error> {
        let (draft, path) = (self.path(DRAFT), self.path(name));
        // A library that writes through a temporary file leaves it for its owner alone to read.
        let usual =
            File::create(&draft).and_then(|file| file.metadata()).map_err(Error::io(&path))?.permissions();
        let written = fill(&draft)?.and_then(|()| {
            if fs::metadata(&draft)?.permissions() != usual {
                fs::set_permissions(&draft, usual)?;
            }
            File::options().append(true).open(&draft)?.sync_all()?;
            fs::create_dir_all(path.parent().expect("the folder"))?;
            fs::rename(&draft, &path)
        });
        written.map_err(Error::io(&path))
    }

    /// Takes the files' names and contents, in the order in which they are to be written.
    pub fn write_all(&self, files: &[(&str, Vec<u8>)]) -> Result<(), Error> {
        files.iter().try_for_each(|(name, bytes)| self.write(name, bytes))
    }

    /// Drops the lines of any epochs that a checkpoint does not know.
    pub fn reset_metrics(&self, epochs: &[Epoch]) -> Result<(), Error> {
        self.write(METRICS, epochs.iter().map(line).collect::<String>().as_bytes())
    }

    pub fn add_metrics(&self, epoch: &Epoch) -> Result<(), Error> {
        let path = self.path(METRICS);
        let file = File::options().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(line(epoch).as_bytes())).map_err(Error::io(&path))
    }
}

fn line(epoch: &Epoch) -> String {
    serde_json::to_string(epoch).expect("plain data") + "\n"
}

impl Identity {
    fn of(job: &Job, fingerprints: Vec<(&str, String)>) -> Self {
        let given = [
            ("--epochs", job.epochs.map(|epochs| epochs.to_string())),
            ("--max-minutes", job.max_minutes.map(|minutes| minutes.to_string())),
            ("--precision", job.precision.map(|precision| precision.to_string())),
            ("--seed", Some(job.seed.to_string())),
        ];
        let options = given.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(fingerprints);
        let options = options.map(|(name, value)| (name.into(), value)).collect();
        Self { format_version: FORMAT_VERSION, revision: REVISION, options, recipe: job.recipe.to_toml() }
    }
}
