//! Background sounds for augmentation.

use fastrand::Rng;
use otolith_audio::augment::add_noise;

use crate::Error;
use crate::recipe::Noise;

pub(crate) struct Noises {
    settings: Noise,
    sounds: Vec<Vec<f32>>,
}

impl Noises {
    pub fn load(settings: &Noise, rate: u32, allow_commands: bool) -> Result<Self, Error> {
        let sounds = otolith_data::read_noises(&settings.path, rate, allow_commands)?;
        Ok(Self { settings: settings.clone(), sounds })
    }

    /// Whether the next utterance gets noise.
    pub fn is_due(&self, rng: &mut Rng) -> bool {
        rng.f64() < self.settings.share
    }

    pub fn add_to(&self, speech: &mut [f32], rng: &mut Rng) {
        let [low, high] = self.settings.snr_db;
        add_noise(speech, &self.sounds[rng.usize(..self.sounds.len())], low + (high - low) * rng.f32(), rng);
    }
}
