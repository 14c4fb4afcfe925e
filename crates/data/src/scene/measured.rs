//! Measured impulse responses: a file for each place, a channel for each microphone, a folder for each room.

use std::collections::BTreeMap;
use std::path::Path;

use fastrand::Rng;
use otolith_audio::Channels;
use otolith_audio::augment::{RESPONSE_DELAY, energy};

use crate::{Error, OpenAudio, Utterance, read_channels, sounds};

/// A longer file is more likely to be a sweep or speech than a response.
const MAX_SECONDS: usize = 20;
/// A response starts where it first reaches this share of its peak.
const ONSET: f32 = 0.1;

/// `[room][place]`. The files are read when a room is drawn.
pub struct MeasuredRooms(Vec<Vec<Utterance>>);

impl MeasuredRooms {
    pub fn list(path: &Path, talkers: usize, rate: u32, allow_commands: bool) -> Result<Self, Error> {
        let mut rooms: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for place in sounds::list(path, allow_commands)? {
            let channels = place.channel.map_or(Channels::Split, Channels::One);
            let channels = OpenAudio::open(&place.audio, rate, channels)?.stream.channels();
            let folder = place.audio.files().first().and_then(|file| file.parent()).unwrap_or(path);
            rooms.entry((folder.to_owned(), channels)).or_default().push(place);
        }
        if let Some(((folder, channels), places)) = rooms.iter().find(|(_, places)| places.len() < talkers) {
            let problem = format!(
                "it has {} response(s) of {channels} channel(s), but {talkers} talkers need a place each; \
                 keep the responses of one room and array in one folder",
                places.len()
            );
            return Err(Error::unsuitable(folder, problem));
        }
        Ok(Self(rooms.into_values().collect()))
    }

    /// Places in one room. They repeat only when it has no more.
    pub fn draw(&self, count: usize, rng: &mut Rng) -> Vec<&Utterance> {
        let mut places: Vec<_> = self.0[rng.usize(..self.0.len())].iter().collect();
        rng.shuffle(&mut places);
        places.into_iter().cycle().take(count).collect()
    }
}

/// `[microphone][sample]`, without the silence that all begin with, which would push words out of a scene.
pub fn read(place: &Utterance, rate: u32) -> Result<Vec<Vec<f32>>, Error> {
    let mut channels = read_channels(place, rate)?;
    let unsuitable = |problem: String| Err(Error::unsuitable(place.audio.to_string().as_ref(), problem));
    if channels[0].len() > MAX_SECONDS * rate as usize {
        return unsuitable(format!(
            "it lasts over {MAX_SECONDS} s, too long for an impulse response; trim it"
        ));
    }
    if let Some(silent) = channels.iter().position(|samples| energy(samples) == 0.0) {
        return unsuitable(format!("its channel {} is silent; remove the channel or the file", silent + 1));
    }
    let peak = channels.iter().flatten().fold(0.0, |peak, sample| sample.abs().max(peak));
    let onset = |samples: &Vec<f32>| samples.iter().position(|sample| sample.abs() >= ONSET * peak);
    let silence = channels.iter().filter_map(onset).min().unwrap_or(0).saturating_sub(RESPONSE_DELAY);
    channels.iter_mut().for_each(|samples| drop(samples.drain(..silence)));
    Ok(channels)
}
