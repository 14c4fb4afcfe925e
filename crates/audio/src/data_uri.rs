//! Sound inside a web page.

use std::io::{self, Cursor};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::{AudioFormat, AudioSpec, AudioWriter};

/// One channel as a `data:audio/wav;base64,` URI, which an `<audio>` element plays with no other file.
///
/// # Errors
///
/// If WAV cannot hold the rate or so many samples.
pub fn wav_data_uri(samples: &[f32], rate: u32) -> io::Result<String> {
    let mut file = Cursor::new(Vec::new());
    let mut writer = AudioWriter::new(&mut file, AudioSpec { format: AudioFormat::Wav, rate, channels: 1 })?;
    writer.write(&[samples])?;
    writer.finish()?;
    Ok(format!("data:audio/wav;base64,{}", BASE64_STANDARD.encode(file.into_inner())))
}
