//! Speaks a data set's transcripts into a Kaldi data directory.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use otolith::speak::Event;
use otolith_audio::{AudioFormat, AudioSpec, AudioWriter};
use otolith_data::{AudioSource, Draft, Transcript, Utterance};
use otolith_text::language::without_tokens;

use super::Args;
use crate::console::{self, UsageError};
use crate::file::cannot_write;

const AUDIO_FOLDER: &str = "audio";

pub fn speak(data: &Path, args: &Args) -> Result<()> {
    let Args { output, format, .. } = args;
    if output == Path::new("-") || AudioFormat::of_path(output).is_some() {
        bail!(UsageError(format!(
            "--output {}: --data writes many files; name a new folder",
            output.display()
        )));
    }
    let transcripts = otolith_data::load_references(data)?;
    let texts: Vec<_> = transcripts.iter().map(|transcript| without_tokens(&transcript.text)).collect();
    let draft = Draft::new(output)?;
    let synthesizer = args.load()?;
    let spec = AudioSpec {
        format: format.unwrap_or(AudioFormat::Wav),
        rate: synthesizer.sample_rate(),
        channels: 1,
    };
    fs::create_dir_all(draft.path().join(AUDIO_FOLDER)).with_context(|| cannot_write(output))?;

    // An id may hold anything, so a file goes by its number.
    let name = |index: usize| {
        PathBuf::from(AUDIO_FOLDER).join(format!("{:06}.{}", index + 1, spec.format.extension()))
    };
    let bar = args.bar(texts.iter().map(|text| text.chars().count()).sum());
    let (mut index, mut writer, mut utterances, mut empty) = (0, None, Vec::new(), Vec::new());
    let spoken = synthesizer.run(texts.iter().map(AsRef::as_ref), |event| {
        match event {
            Event::Samples(samples) => {
                let writer = match &mut writer {
                    Some(writer) => writer,
                    None => writer
                        .insert(AudioWriter::new(File::create_new(draft.path().join(name(index)))?, spec)?),
                };
                writer.write(&[samples])?;
            }
            Event::Spoken(characters) => bar.inc(characters as u64),
            Event::End => {
                let Transcript { id, text, language, .. } = &transcripts[index];
                match writer.take().map(AudioWriter::finish).transpose()? {
                    Some(()) => utterances.push(Utterance {
                        text: Some(text.clone()),
                        language: language.clone(),
                        ..Utterance::whole(id, AudioSource::File(output.join(name(index))))
                    }),
                    None => empty.push(id),
                }
                index += 1;
            }
        }
        anyhow::Ok(())
    });
    spoken.with_context(|| format!("cannot speak {} into {}", transcripts[index].id, output.display()))?;
    drop(bar);

    if utterances.is_empty() {
        bail!("{} has nothing to pronounce; give lines of an id and some words", data.display());
    }
    otolith_data::write_kaldi(&utterances, &draft.path())?;
    draft.commit()?;
    if let Some(first) = empty.first() {
        console::note(format_args!(
            "note: left out {} utterance(s) with no words, such as {first}",
            empty.len()
        ));
    }
    if !args.quiet {
        console::note(format_args!("Wrote {} utterance(s) to {}", utterances.len(), output.display()));
    }
    Ok(())
}
