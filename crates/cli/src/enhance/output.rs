//! Where voices go: a file for each talker of one recording, or a Kaldi data directory.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail};
use otolith::Recording;
use otolith::enhance::{AudioFormat, Enhanced};
use otolith::format::table_field;
use otolith_data::{AudioSource, Draft, Utterance, talker_table};

use crate::console::UsageError;
use crate::file::{self, OutputFile, cannot_write};
use crate::protected::Protected;
use crate::transcribe::output::unique_stem;

/// What `--output` and `--format` ask for.
pub struct Target {
    path: PathBuf,
    pub format: AudioFormat,
    is_folder: bool,
}

impl Target {
    pub fn new(path: PathBuf, asked: Option<AudioFormat>) -> Result<Self, UsageError> {
        let refuse = |problem: &str| Err(UsageError(format!("{} {problem}", path.display())));
        if path == Path::new("-") || file::is_stream(&path) {
            return refuse(
                "is not a regular file, and a header is written last; name one, as in -o clear.wav",
            );
        }
        let is_folder = path.is_dir()
            || path.to_string_lossy().ends_with(path::is_separator)
            || path.extension().is_none() && !path.exists();
        let format = match (AudioFormat::of_path(&path).filter(|_| !is_folder), asked) {
            (Some(named), Some(asked)) if named != asked => {
                return refuse("names another format than --format");
            }
            (None, _) if !is_folder => {
                return refuse("names no format; end it in .wav or .flac, or in / for a folder");
            }
            (named, asked) => named.or(asked).unwrap_or(AudioFormat::Wav),
        };
        Ok(Self { path, format, is_folder })
    }

    /// The folder that holds it. Unlike the temporary folder, it is sure to be on a disk with room.
    pub fn parent(&self) -> Result<PathBuf> {
        let path = path::absolute(&self.path).with_context(|| cannot_write(&self.path))?;
        Ok(path.parent().unwrap_or(&path).into())
    }
}

pub struct Output {
    target: Target,
    talkers: usize,
    /// `None` unless the target is a folder.
    folder: Option<Folder>,
}

struct Folder {
    draft: Draft,
    /// The name of each part's files, by its id.
    stems: HashMap<String, String>,
    /// The ids of the parts that are done.
    written: Vec<String>,
}

impl Output {
    /// Checks everything that can be checked before the work starts.
    pub fn open(
        target: Target,
        recordings: &[Recording],
        talkers: usize,
        plot: bool,
        protected: &Protected,
    ) -> Result<Self> {
        let (path, parts) = (&target.path, recordings.iter().flat_map(|recording| &recording.parts));
        if target.is_folder {
            let (draft, mut taken) = (Draft::new(path)?, HashSet::new());
            fs::create_dir(draft.path()).with_context(|| cannot_write(path))?;
            let stems = parts.map(|part| (part.id.clone(), unique_stem(&table_field(&part.id), &mut taken)));
            let folder = Folder { draft, stems: stems.collect(), written: Vec::new() };
            return Ok(Self { target, talkers, folder: Some(folder) });
        }
        if let count @ 2.. = parts.count() {
            bail!(UsageError(format!(
                "one file cannot hold {count} recordings or segments; give a folder, as in -o enhanced/. \
                 An array's files need one sound and start, and names like x.CH1.wav and x.CH2.wav"
            )));
        }
        for path in voice_paths(path, talkers).chain(plot.then(|| path.with_extension("svg"))) {
            protected.check(&path)?;
            OutputFile::create(&path).with_context(|| cannot_write(&path))?;
        }
        Ok(Self { target, talkers, folder: None })
    }

    pub fn write(&mut self, Enhanced { id, voices, plot, .. }: Enhanced) -> Result<()> {
        let Target { path, format, .. } = &self.target;
        let path = self.folder.as_ref().map_or(path.clone(), |it| it.file(&it.draft.path(), &id, *format));
        for (voice, path) in voices.into_iter().zip(voice_paths(&path, self.talkers)) {
            write_file(&path, |file| voice.write(file, *format))?;
        }
        if let Some(plot) = plot {
            write_file(&path.with_extension("svg"), |file| file.write_all(plot.as_bytes()))?;
        }
        if let Some(folder) = &mut self.folder {
            folder.written.push(id);
        }
        Ok(())
    }

    /// Adds a folder's tables, with what the data sets among `inputs` say, and puts it in place.
    pub fn finish(self, inputs: &[PathBuf]) -> Result<()> {
        let Some(folder) = self.folder.filter(|folder| !folder.written.is_empty()) else { return Ok(()) };
        let known = utterances_by_id(inputs);
        let (mut utterances, mut talker_tables) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for id in &folder.written {
            let (file, source) = (folder.file(&self.target.path, id, self.target.format), known.get(id));
            for (path, suffix) in voice_paths(&file, self.talkers).zip(suffixes(self.talkers)) {
                let mut voice = Utterance::whole(&(table_field(id) + &suffix), AudioSource::File(path));
                if let Some(source) = source.filter(|_| self.talkers == 1).cloned() {
                    let Utterance { text, talker_texts, speaker, language, .. } = source;
                    voice = Utterance { text, talker_texts, speaker, language, ..voice };
                }
                utterances.push(voice);
            }
            // Which voice says which text is for the scorer to find, so these keep the id of the mixture.
            let texts =
                source.filter(|_| self.talkers > 1).into_iter().flat_map(|source| &source.talker_texts);
            for (talker, text) in texts.enumerate() {
                let row = format!("{id} {}\n", text.replace(['\n', '\r'], " "));
                talker_tables.entry(talker_table(talker)).or_default().push(row);
            }
        }
        otolith_data::write_kaldi(&utterances, &folder.draft.path())?;
        for (name, mut rows) in talker_tables {
            rows.sort();
            write_file(&folder.draft.path().join(name), |file| file.write_all(rows.concat().as_bytes()))?;
        }
        Ok(folder.draft.commit()?)
    }
}

/// Whether an error of [`Output::write`] is that the format cannot hold so much. The next part may fit.
pub fn is_too_long(error: &anyhow::Error) -> bool {
    error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::FileTooLarge)
}

impl Folder {
    fn file(&self, folder: &Path, id: &str, format: AudioFormat) -> PathBuf {
        folder.join(format!("{}.{}", self.stems[id], format.extension()))
    }
}

/// An id that is in several data sets belongs to the first, as the others were renamed.
fn utterances_by_id(inputs: &[PathBuf]) -> HashMap<String, Utterance> {
    let data = inputs.iter().rev().filter(|input| otolith_data::is_data(input));
    // One that cannot be read has been reported.
    let utterances = data.filter_map(|data| otolith_data::load(data).ok()).flatten();
    utterances.map(|utterance| (utterance.id.clone(), utterance)).collect()
}

fn suffixes(talkers: usize) -> impl Iterator<Item = String> {
    (1..=talkers).map(move |talker| if talkers > 1 { format!("-{talker}") } else { String::new() })
}

/// `x.wav` for one talker, and otherwise `x-1.wav`, `x-2.wav` and so on.
fn voice_paths(path: &Path, talkers: usize) -> impl Iterator<Item = PathBuf> {
    suffixes(talkers).map(|suffix| {
        let mut stem = path.file_stem().unwrap_or_default().to_owned();
        stem.push(suffix);
        path.with_file_name(stem).with_added_extension(path.extension().unwrap_or_default())
    })
}

fn write_file(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    file::write_whole(path, fill).with_context(|| cannot_write(path))
}
