//! Messages and progress bars. They go to standard error, and bars only to a terminal.

use std::error::Error;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, iter};

use indicatif::{DecimalBytes, ProgressBar, ProgressFinish, ProgressStyle};
use otolith::store::Download;

/// A wrong call that the argument parser cannot see. It exits with status 2.
#[derive(Debug)]
pub struct UsageError(pub String);

impl fmt::Display for UsageError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Error for UsageError {}

/// Prints a line. Unlike `eprintln!`, it survives a closed standard error.
pub fn note(message: impl fmt::Display) {
    writeln!(io::stderr(), "{message}").ok();
}

/// Prints an error with those of its causes that it does not already spell out.
pub fn print_error(error: &dyn Error) {
    note(format_args!("error: {}", explain(error)));
}

pub fn explain(error: &dyn Error) -> String {
    let causes = iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string);
    causes.fold(
        error.to_string(),
        |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") },
    )
}

/// A bar that is cleared when dropped, and hidden unless standard error is a terminal.
pub fn bar(template: &str) -> ProgressBar {
    if !io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let bar = ProgressBar::new(0).with_style(style(template)).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}

pub fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are constants").progress_chars("=> ")
}

/// Shows a download as one line, and on a terminal as a bar too.
#[derive(Default)]
pub struct DownloadDisplay {
    bar: Mutex<Option<ProgressBar>>,
}

impl DownloadDisplay {
    pub fn update(&self, download: &Download) {
        let mut slot = self.bar.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = slot.get_or_insert_with(|| {
            note(format_args!("Downloading {} ({})", download.model, DecimalBytes(download.total)));
            bar("[{wide_bar}] {decimal_bytes} of {decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left")
        });
        let skips_ahead = download.received.saturating_sub(bar.position()) > download.total / 20;
        bar.set_length(download.total);
        bar.set_position(download.received);
        if skips_ahead {
            // Bytes from an earlier attempt say nothing about the present speed.
            bar.reset_eta();
        }
        if download.received == download.total {
            bar.finish_and_clear();
        }
    }
}
