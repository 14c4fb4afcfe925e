//! What is to be aligned: one recording with a text file, or a data set.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail};
use otolith::input::{self, Recording};
use otolith_data::{AudioSource, Utterance};
use otolith_text::language::without_tokens;

use crate::console::{self, UsageError};

pub struct Job {
    pub recordings: Vec<Recording>,
    /// By id.
    pub utterances: HashMap<String, Utterance>,
    /// Whether some recordings were refused, and have been named.
    pub has_refusals: bool,
}

impl Job {
    pub fn read(input: &Path, text_file: Option<&Path>, allow_commands: bool) -> Result<Self> {
        let name = input.display();
        match (otolith_data::is_data(input), text_file) {
            (true, None) => Self::of_data(input, allow_commands),
            (true, Some(_)) => bail!(UsageError(format!(
                "{name} is a data set, which has its own text; leave out TEXT_FILE"
            ))),
            (false, _) if input.is_dir() => bail!(UsageError(format!(
                "{name} is a folder with no wav.scp; give a Kaldi data directory, or one recording and its text"
            ))),
            (false, Some(text_file)) => Self::of_file(input, text_file),
            (false, None) => {
                find(input)?;
                bail!(UsageError(format!(
                    "{name} needs its transcript, as in: otolith align {name} transcript.txt"
                )))
            }
        }
    }

    fn of_file(audio: &Path, text_file: &Path) -> Result<Self> {
        let (recording, name) = (find(audio)?, text_file.display());
        let text = match otolith_data::read_text(text_file) {
            Err(_) if otolith_audio::looks_like_media(text_file) => {
                bail!(UsageError(format!("{name} is a recording; give the audio first, and then the text")))
            }
            text => text?,
        };
        if !text.contains(char::is_alphanumeric) {
            bail!("{name} has no words; give the transcript of {}", audio.display());
        }
        let utterance = Utterance {
            id: recording.id.clone(),
            recording: recording.id.clone(),
            audio: AudioSource::File(audio.into()),
            span: None,
            channel: None,
            text: Some(text),
            talker_texts: Vec::new(),
            speaker: None,
            language: None,
        };
        let utterances = HashMap::from([(recording.id.clone(), utterance)]);
        Ok(Self { recordings: vec![recording], utterances, has_refusals: false })
    }

    fn of_data(data: &Path, allow_commands: bool) -> Result<Self> {
        let utterances = otolith_data::load(data)?;
        if utterances.iter().all(|utterance| utterance.text.is_none()) {
            let name = data.display();
            if utterances.iter().any(|utterance| !utterance.talker_texts.is_empty()) {
                bail!(
                    "{name} has a transcript for each talker, and overlapped speech cannot be aligned; \
                     give each talker's own audio, with a `text`"
                );
            }
            bail!("{name} has no transcripts; add them, or use otolith transcribe");
        }
        let (mut recordings, mut has_refusals) = (Vec::new(), false);
        for found in input::collect(&[data.into()], allow_commands) {
            has_refusals |= found
                .map(|recording| recordings.push(recording))
                .inspect_err(|error| console::print_error(error))
                .is_err();
        }
        let utterances = utterances.into_iter().map(|utterance| (utterance.id.clone(), utterance)).collect();
        Ok(Self { recordings, utterances, has_refusals })
    }

    pub fn texts(&self) -> HashMap<String, String> {
        self.utterances
            .iter()
            .filter_map(|(id, utterance)| Some((id.clone(), without_tokens(utterance.text.as_ref()?).into())))
            .collect()
    }
}

fn find(audio: &Path) -> Result<Recording, input::Error> {
    input::collect(&[audio.into()], false).remove(0)
}
