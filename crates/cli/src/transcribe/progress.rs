//! Reports of a model being loaded, and the bar that counts seconds of audio.

use std::thread;
use std::time::Duration;

use indicatif::{FormattedDuration, ProgressBar};
use otolith::{Recording, Status};
use otolith_audio::{Channels, JoinedStream};

use crate::console::{self, DownloadDisplay};

/// Shows the slow steps of loading a model.
pub fn loading(quiet: bool) -> impl Fn(Status) + Send + Sync + 'static {
    let downloads = DownloadDisplay::default();
    move |status| match status {
        _ if quiet => {}
        Status::Download(download) => downloads.update(&download),
        Status::Packing { model } => {
            console::note(format_args!("Preparing {model} for this processor (only once)"))
        }
    }
}

pub struct Progress {
    bar: ProgressBar,
    seconds: f64,
}

impl Progress {
    pub fn start(recordings: &[Recording], quiet: bool) -> Self {
        let bar = if quiet { ProgressBar::hidden() } else { console::bar("{spinner} {msg} done") };
        if !bar.is_hidden() {
            // Reading every header takes a while in a large corpus, so the work does not wait for it.
            let (recordings, bar) = (recordings.to_vec(), bar.downgrade());
            thread::spawn(move || {
                let total: Option<f64> = recordings.iter().map(seconds_to_transcribe).sum();
                if let (Some(total), Some(bar)) = (total, bar.upgrade()) {
                    bar.set_length(milliseconds(total));
                    bar.set_prefix(clock(total));
                    bar.set_style(console::style("[{wide_bar}] {msg} of {prefix}, {eta} left"));
                }
            });
        }
        bar.set_message(clock(0.0));
        Self { bar, seconds: 0.0 }
    }

    pub fn advance(&mut self, seconds: f64) {
        self.seconds += seconds;
        self.bar.set_position(milliseconds(self.seconds));
        self.bar.set_message(clock(self.seconds));
    }

    /// Takes the bar off the screen while `print` runs.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// `None` for audio that can be read only once, such as a pipe.
fn seconds_to_transcribe(recording: &Recording) -> Option<f64> {
    let length = || match recording.source.files() {
        files @ [_, ..] if files.iter().all(|path| path.is_file() || !path.exists()) => {
            // A file that cannot be opened is reported in its turn, and adds nothing.
            JoinedStream::open(files, 16_000, Channels::Mix).map_or(Some(0.0), |stream| stream.duration())
        }
        _ => None,
    };
    recording.parts.iter().map(|part| Some((part.end.or_else(length)? - part.start).max(0.0))).sum()
}

fn milliseconds(seconds: f64) -> u64 {
    (seconds * 1000.0) as u64
}

fn clock(seconds: f64) -> String {
    FormattedDuration(Duration::from_millis(milliseconds(seconds))).to_string()
}
