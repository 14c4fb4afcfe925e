//! Holds a part's streams until their peak is known, to give them a level that 16 bits can carry.

use std::io::{self, Read, Seek, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use otolith_array::Stream;
use otolith_audio::{AudioFormat, AudioSpec, AudioWriter};
use tempfile::SpooledTempFile;

/// Voices are scaled only as far as brings their peak into this range.
const PEAKS: RangeInclusive<f32> = 0.1..=0.99;
/// A lower peak is rounding error in silence, and is not raised.
const SILENCE: f32 = 1e-9;
/// A longer voice, of over a minute at 16 kHz, waits in a nameless file.
const BYTES_IN_MEMORY: usize = 4 << 20;
const SAMPLES_IN_BLOCK: usize = 1 << 14;

/// One talker's mono audio.
#[derive(Debug)]
pub struct Voice {
    spool: SpooledTempFile,
    rate: u32,
    length: u64,
    /// The same for all voices of a part.
    gain: f32,
    pub(super) has_sound: bool,
}

impl Voice {
    /// Samples a second: the recording's own, or a trained front end's.
    pub fn rate(&self) -> u32 {
        self.rate
    }

    /// The samples, from -1 to 1, block by block.
    pub fn blocks(self) -> impl Iterator<Item = io::Result<Vec<f32>>> {
        let Self { mut spool, length, gain, .. } = self;
        (0..length).step_by(SAMPLES_IN_BLOCK).map(move |start| {
            let mut block = vec![0.0; (length - start).min(SAMPLES_IN_BLOCK as u64) as usize];
            spool.read_exact(bytemuck::cast_slice_mut(&mut block))?;
            block.iter_mut().for_each(|sample: &mut f32| *sample *= gain);
            Ok(block)
        })
    }

    /// Writes a 16-bit file to `sink`, which is empty.
    pub fn write(self, sink: impl Write + Seek, format: AudioFormat) -> io::Result<()> {
        let mut writer = AudioWriter::new(sink, AudioSpec { format, rate: self.rate, channels: 1 })?;
        self.blocks().try_for_each(|block| writer.write(&[block?]))?;
        writer.finish()
    }
}

/// The voices of a part that is under way.
pub(super) struct Voices {
    /// The first failure is kept until the end.
    spools: io::Result<Vec<SpooledTempFile>>,
    folder: PathBuf,
    rate: u32,
    length: u64,
    peaks: Vec<f32>,
}

impl Voices {
    pub fn new(rate: u32, talkers: usize, folder: &Path) -> Self {
        let spools = (0..talkers).map(|_| tempfile::spooled_tempfile_in(BYTES_IN_MEMORY, folder)).collect();
        Self { spools: Ok(spools), folder: folder.into(), rate, length: 0, peaks: vec![0.0; talkers] }
    }

    pub fn add(&mut self, streams: &[Stream]) {
        self.length += streams[0].samples.len() as u64;
        for (peak, stream) in self.peaks.iter_mut().zip(streams) {
            *peak = stream.samples.iter().fold(*peak, |peak, sample| peak.max(sample.abs()));
        }
        let mut pairs = self.spools.iter_mut().flatten().zip(streams);
        if let Err(error) =
            pairs.try_for_each(|(spool, stream)| spool.write_all(bytemuck::cast_slice(&stream.samples)))
        {
            self.spools = Err(error);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// The error says what is wrong with the part.
    pub fn finish(self) -> Result<Vec<Voice>, String> {
        let Self { spools, folder, rate, length, peaks } = self;
        if length == 0 {
            return Err("has no samples; check its audio and its times".into());
        }
        let peak = peaks.iter().copied().fold(0.0, f32::max);
        let gain = if peak > SILENCE { peak.clamp(*PEAKS.start(), *PEAKS.end()) / peak } else { 1.0 };
        let voice = |(mut spool, peak): (SpooledTempFile, f32)| {
            spool.rewind().map(|()| Voice { spool, rate, length, gain, has_sound: peak > SILENCE })
        };
        let voices = spools.and_then(|spools| spools.into_iter().zip(peaks).map(voice).collect());
        voices.map_err(|cause| format!("cannot be kept in {}: {cause}", folder.display()))
    }
}
