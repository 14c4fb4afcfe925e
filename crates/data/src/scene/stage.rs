//! Draws and renders one scene from the utterances of a data set.

use std::path::Path;

use fastrand::Rng;
use otolith_audio::augment::energy;
use serde_json::{Value, json};

use super::{Mix, Room, Scene, Settings, Simulator, Speakers};
use crate::{Error, Measured, Utterance, read_samples};

/// All that scenes are drawn from.
pub struct Stage<'a> {
    /// The data set.
    pub path: &'a Path,
    pub settings: &'a Settings,
    pub sources: Vec<Measured>,
    pub speakers: Speakers,
    /// `None` if talkers are only added up.
    pub simulator: Option<Simulator>,
    pub rate: u32,
}

/// A scene, and what was drawn for it.
pub struct Take<'a> {
    pub talkers: Vec<&'a Utterance>,
    pub scene: Scene,
    /// The samples of each talker's utterance.
    lengths: Vec<usize>,
    mix: Mix,
    room: Option<Room>,
    rate: u32,
}

impl Stage<'_> {
    /// A scene whose first talker is the source `first`.
    pub fn take(&self, first: usize, rng: &mut Rng) -> Result<Take<'_>, Error> {
        let [fewest, most] = self.settings.talkers;
        let chosen = self.speakers.draw(first, rng.usize(fewest..=most), rng);
        let talkers: Vec<_> = chosen.into_iter().map(|source| &self.sources[source].utterance).collect();
        let sources = talkers.iter().map(|talker| self.read(talker)).collect::<Result<Vec<_>, _>>()?;
        let lengths: Vec<_> = sources.iter().map(Vec::len).collect();
        let mix = Mix::draw(self.settings, &lengths, self.rate, rng);

        // With a second to spare, the noise never repeats.
        let noise_length = mix.length(lengths.iter().copied()) + self.rate as usize;
        let draw_room = |simulator: &Simulator| simulator.draw_room(talkers.len(), noise_length, rng);
        let room = self.simulator.as_ref().map(draw_room).transpose()?;
        let scene = match &room {
            Some(room) => mix.render_in(room, &Vec::from_iter(0..room.microphones()), &sources, rng),
            None => mix.render(&sources),
        };
        Ok(Take { talkers, scene, lengths, mix, room, rate: self.rate })
    }

    fn read(&self, talker: &Utterance) -> Result<Vec<f32>, Error> {
        let samples = read_samples(talker, self.rate)?;
        if energy(&samples) == 0.0 {
            let problem = format!("`{}` has words, but its audio is silent; remove it", talker.id);
            return Err(Error::unsuitable(self.path, problem));
        }
        Ok(samples)
    }
}

impl Take<'_> {
    /// What was drawn, as JSON.
    pub fn record(&self, id: &str) -> Value {
        let Self { talkers, lengths, mix, room, .. } = self;
        let seconds = |samples: usize| samples as f64 / f64::from(self.rate);
        let talkers = talkers.iter().zip(lengths).zip(&mix.talkers).map(|((utterance, length), talker)| {
            json!({
                "utterance": utterance.id,
                "speaker": utterance.speaker,
                "language": utterance.language,
                "start": seconds(talker.start),
                "end": seconds(talker.start + length),
                "ratio_db": talker.ratio_db,
            })
        });
        let mut record = json!({ "id": id, "talkers": talkers.collect::<Vec<_>>() });
        if let Some(room) = room {
            record["snr_db"] = json!(mix.snr_db.filter(|_| room.is_noisy()));
            record["sensor_snr_db"] = json!(mix.sensor_snr_db);
            record["room"] = json!(room);
        }
        record
    }
}
