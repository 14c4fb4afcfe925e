//! Notices an array's recording that is about to be mixed.

use otolith_array::MICROPHONES;

use super::source::Audio;
use crate::input::{Source, microphones_in};

/// Advice for a recording, if it is an array's. Pipes are not looked into.
pub(super) fn hint(source: &Source, audio: &Audio) -> Option<String> {
    let channels = audio.stream.own_channels();
    if !(3..=*MICROPHONES.end()).contains(&channels) || !source.files().first()?.is_file() {
        return None;
    }
    let microphones = microphones_in(source);
    (microphones >= 3 && 2 * microphones > channels).then(|| {
        format!(
            "its {channels} channels look like a microphone array; --channels array removes echo and noise, \
             and with --speakers N separates talkers"
        )
    })
}
