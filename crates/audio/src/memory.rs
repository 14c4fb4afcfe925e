//! Presents samples in memory as a stream, so that they are checked and resampled as a file's are.

use std::io::{Cursor, Read};
use std::sync::Arc;

struct SampleBytes(Arc<[f32]>);

impl AsRef<[u8]> for SampleBytes {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

/// A mono float WAV of unstated length, with no copy of the samples.
pub(crate) fn as_wav(samples: Arc<[f32]>, rate: u32) -> impl Read + Send + Sync {
    const FLOAT_MONO: [u8; 4] = [3, 0, 1, 0];
    const FOUR_BYTES_32_BITS: [u8; 4] = [4, 0, 32, 0];
    const UNSTATED: [u8; 4] = [0xFF; 4];
    let [format_size, rate, byte_rate] = [16, rate, rate.saturating_mul(4)].map(u32::to_le_bytes);
    let header = [
        *b"RIFF",
        UNSTATED,
        *b"WAVE",
        *b"fmt ",
        format_size,
        FLOAT_MONO,
        rate,
        byte_rate,
        FOUR_BYTES_32_BITS,
        *b"data",
        UNSTATED,
    ];
    Cursor::new(header.concat()).chain(Cursor::new(SampleBytes(samples)))
}
