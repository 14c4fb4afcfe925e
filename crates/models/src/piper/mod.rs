//! Piper's voices: VITS (Kim et al. 2021) as an ONNX graph, which speaks espeak-ng's phonemes.

mod clauses;
mod config;
mod decoder;
mod espeak;
mod graph;
mod network;
mod noise;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, panic, thread};

use itertools::Itertools;
use otolith_audio::Pacer;
use otolith_nn::{Cpu, Form, Loader, Precision};
use rten::ThreadPool;
use unicode_normalization::UnicodeNormalization;

use crate::folder::Error;
use crate::voice::{Delivery, Sink, Voice};
use config::{Alphabet, Config};
use espeak::Espeak;
use network::Network;

/// Attention grows with the square of a sentence, and espeak-ng's input must fit in a pipe.
const MAX_CHARACTERS: usize = 1000;

/// A voice from Piper: `NAME.onnx`, and `NAME.onnx.json` beside it.
pub struct Piper {
    path: PathBuf,
    config: Config,
    network: Network,
    idle: Mutex<Vec<Session>>,
}

/// What one sentence at a time needs for itself.
struct Session {
    espeak: Option<Espeak>,
    /// One thread, as a thread for each sentence is faster than all threads on each operator.
    pool: Arc<ThreadPool>,
}

impl Piper {
    /// Whether `path` is an `.onnx` file, or a folder that holds one with its settings.
    pub fn is_at(path: &Path) -> bool {
        if path.is_dir() { !voices_in(path).is_empty() } else { is_onnx(path) && path.is_file() }
    }

    /// Loads an `.onnx` file, or the only one in a folder. Unless the form is fused, rten runs all of it.
    pub fn load(loader: Loader) -> Result<Self, Error> {
        let path = if loader.folder.is_dir() { only_voice_in(loader.folder)? } else { loader.folder.into() };
        let config = Config::of_voice(&path)?;
        // espeak-ng starts while the graph loads.
        let session = Session::start(&config)?;
        let precision = match loader.form {
            Form::Fused(Precision::Int8) if !Cpu::current().has_bf16() => Some(Precision::F32),
            // Eight bits would be heard as hiss.
            Form::Fused(Precision::Int8) => Some(Precision::Bf16),
            Form::Fused(precision) => Some(*precision),
            _ => None,
        };
        let network = panic::catch_unwind(|| Network::load(&path, config.num_speakers > 1, precision))
            .unwrap_or_else(|_| Err("its graph is inconsistent".into()))
            .map_err(|problem| unusable(&path, &problem))?;
        Ok(Self { path, config, network, idle: Mutex::new(vec![session]) })
    }

    /// What the network is given for a sentence. Empty if there is nothing to pronounce.
    pub fn phoneme_ids(&self, sentence: &str) -> Result<Vec<i32>, Error> {
        self.in_session(|session| self.pronounce(session, sentence))
    }

    fn pronounce(&self, session: &mut Session, sentence: &str) -> Result<Vec<i32>, Error> {
        if sentence.chars().count() > MAX_CHARACTERS {
            let problem =
                format!("a sentence may have {MAX_CHARACTERS} characters; cut it into shorter ones");
            return Err(Error::Speech(problem));
        }
        let phonemes = match &mut session.espeak {
            Some(espeak) => espeak.phonemes(sentence)?,
            None => sentence.into(),
        };
        let phonemes: String = phonemes.nfd().collect();
        let is_word = |text: &str| text.contains(char::is_alphanumeric);
        let is_known = |word: &str| word.matches(char::is_alphanumeric).any(|sound| self.config.knows(sound));
        let loses_a_word = phonemes.split_whitespace().any(|word| is_word(word) && !is_known(word));
        if loses_a_word || (is_word(sentence) && !is_word(&phonemes)) {
            return Err(Error::Speech(format!(
                "{} cannot pronounce all of {sentence:?}; choose a voice for that language",
                self.path.display()
            )));
        }
        Ok(if is_word(&phonemes) { self.config.ids(&phonemes) } else { Vec::new() })
    }

    fn stream_unhurried(&self, sentence: &str, delivery: &Delivery, sink: Sink) -> Result<(), Error> {
        self.in_session(|session| {
            let ids = self.pronounce(session, sentence)?;
            if ids.is_empty() {
                return Ok(());
            }
            let (pool, scales) = (&session.pool, self.config.scales(delivery.speed.recip()));
            let run = || pool.run(|| self.network.run(pool, &ids, scales, delivery, sink));
            // A caller from another rayon pool would start further sentences while it waited for this pool.
            thread::scope(|scope| scope.spawn(run).join())
                .unwrap_or_else(|_| Err("its graph is inconsistent".into()))
                .map_err(|problem| unusable(&self.path, &problem))
        })
    }

    /// A session that fails is dropped, as its program may have stopped in the middle of an answer.
    fn in_session<T>(&self, work: impl FnOnce(&mut Session) -> Result<T, Error>) -> Result<T, Error> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let waiting = idle().pop();
        let mut session = waiting.map_or_else(|| Session::start(&self.config), Ok)?;
        work(&mut session).inspect(|_| idle().push(session))
    }
}

impl Session {
    fn start(config: &Config) -> Result<Self, Error> {
        let espeak = (config.phoneme_type == Alphabet::Espeak).then(|| Espeak::start(&config.espeak.voice));
        Ok(Self { espeak: espeak.transpose()?, pool: Arc::new(ThreadPool::with_num_threads(1)) })
    }
}

impl Voice for Piper {
    fn sample_rate(&self) -> u32 {
        self.config.audio.sample_rate
    }

    fn speakers(&self) -> Vec<String> {
        self.config.speakers()
    }

    fn default_speaker(&self) -> usize {
        self.config.default_speaker_id
    }

    fn speak(&self, sentence: &str, delivery: &Delivery) -> Result<Vec<f32>, Error> {
        let mut samples = Vec::new();
        self.stream(sentence, delivery, &mut |block| samples.extend(block))?;
        Ok(samples)
    }

    fn stream(&self, sentence: &str, delivery: &Delivery, sink: Sink) -> Result<(), Error> {
        delivery.check(self.config.num_speakers).map_err(Error::Speech)?;
        if delivery.speed <= 1.0 {
            return self.stream_unhurried(sentence, delivery, sink);
        }
        // A phoneme has few frames to lose, so speech that is hurried afterwards is understood better.
        let mut pacer = Pacer::new(self.sample_rate(), delivery.speed.into());
        self.stream_unhurried(sentence, &Delivery { speed: 1.0, ..*delivery }, &mut |block| {
            sink(&pacer.push(block))
        })?;
        sink(&pacer.finish());
        Ok(())
    }
}

fn unusable(path: &Path, problem: &str) -> Error {
    let problem = format!("this cannot be run as a Piper voice: {problem}; download or export it again");
    Error::Config { path: path.into(), problem }
}

fn is_onnx(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"))
}

fn voices_in(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| is_onnx(file) && config::path_beside(file).is_file()).sorted().collect()
}

fn only_voice_in(folder: &Path) -> Result<PathBuf, Error> {
    voices_in(folder).into_iter().exactly_one().map_err(|voices| {
        let problem = format!("there are {} Piper voices here; name the .onnx file of one", voices.count());
        Error::Config { path: folder.into(), problem }
    })
}
