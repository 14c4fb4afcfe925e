//! When each talker starts and how loud all is, and the audio that follows from it.

use fastrand::Rng;
use otolith_audio::augment::{add_scaled, add_white_noise, energy, gain_below, looped};

use super::{Room, Settings, uniform};

/// How long a scene in a room goes on after its last talker, at most.
const TAIL_SECONDS: f64 = 0.25;
/// A louder scene is turned down to this, so that it can be saved.
const MAX_PEAK: f32 = 0.99;

/// The levels and times of one scene. They may be changed before it is rendered.
#[derive(Clone, Debug, PartialEq)]
pub struct Mix {
    /// One for each source.
    pub talkers: Vec<Talker>,
    /// The energy of the speech over that of the room's noise. `None` leaves the noise out.
    pub snr_db: Option<f64>,
    /// The same for each microphone's white noise.
    pub sensor_snr_db: Option<f64>,
}

/// One talker's part in a [`Mix`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Talker {
    /// The sample of the scene at which the utterance starts.
    pub start: usize,
    /// How far its energy in the scene is below the energy of the first talker's source.
    pub ratio_db: f64,
}

/// Rendered audio, all of one length.
#[derive(Clone, Debug, PartialEq)]
pub struct Scene {
    /// `[microphone][sample]`.
    pub mixture: Vec<Vec<f32>>,
    /// `[talker][sample]`: each alone, as the first microphone hears them. With the noise, they add up to it.
    pub images: Vec<Vec<f32>>,
}

impl Mix {
    /// Draws a mix of sources that have these `lengths`, in samples at `rate` hertz.
    pub fn draw(settings: &Settings, lengths: &[usize], rate: u32, rng: &mut Rng) -> Self {
        let mut talkers = vec![Talker { start: 0, ratio_db: 0.0 }];
        for (previous, &[before, own]) in lengths.array_windows().enumerate() {
            let offset = match settings.overlap {
                Some(overlap) => before as f64 - uniform(overlap, rng) * before.min(own) as f64,
                None => uniform(settings.offset_seconds, rng) * f64::from(rate),
            };
            let start = talkers[previous].start + offset.round() as usize;
            talkers.push(Talker { start, ratio_db: uniform(settings.ratio_db, rng) });
        }
        let [snr_db, sensor_snr_db] =
            [settings.noise.snr_db, settings.noise.sensor_snr_db].map(|range| Some(uniform(range, rng)));
        Self { talkers, snr_db, sensor_snr_db }
    }

    /// How many samples it takes for sources of these `lengths` to end.
    pub fn length(&self, lengths: impl IntoIterator<Item = usize>) -> usize {
        self.talkers.iter().zip(lengths).map(|(talker, length)| talker.start + length).max().unwrap_or(0)
    }

    /// Adds up `sources` as one channel, with no room and no noise.
    ///
    /// # Panics
    ///
    /// If there is not one source for each talker.
    pub fn render(&self, sources: &[impl AsRef<[f32]>]) -> Scene {
        let length = self.length(sources.iter().map(|source| source.as_ref().len()));
        let place = |(talker, source): (&Talker, &[f32])| {
            let mut image = vec![0.0; length];
            image[talker.start..][..source.len()].copy_from_slice(source);
            image
        };
        let mut images: Vec<_> =
            self.talkers.iter().zip(sources.iter().map(AsRef::as_ref)).map(place).collect();
        self.balance(&mut images, sources);
        Scene { mixture: vec![sum(&images)], images }.limited()
    }

    /// Renders `sources` in `room`, at those `microphones` in that order. Levels hold at the first of them.
    ///
    /// Each call gives the talkers the room's first places, and takes the noise from another moment.
    ///
    /// # Panics
    ///
    /// If there is not one source and a place for each talker, or a microphone or all of them are lacking.
    pub fn render_in(
        &self,
        room: &Room,
        microphones: &[usize],
        sources: &[impl AsRef<[f32]>],
        rng: &mut Rng,
    ) -> Scene {
        let convolver = &room.convolver;
        let tail = convolver.tail().min((TAIL_SECONDS * f64::from(room.rate)) as usize);
        let length = self.length(sources.iter().map(|source| source.as_ref().len())) + tail;
        let placed: Vec<_> = (self.talkers.iter().zip(sources).enumerate())
            .map(|(place, (talker, source))| convolver.source(place, source.as_ref(), talker.start))
            .collect();

        let mut images: Vec<_> =
            placed.iter().map(|source| convolver.render(&[(source, 1.0)], microphones[0], length)).collect();
        let balanced: Vec<_> = placed.iter().zip(self.balance(&mut images, sources)).collect();
        let mut mixture = vec![sum(&images)];
        mixture.extend(
            microphones[1..].iter().map(|&microphone| convolver.render(&balanced, microphone, length)),
        );
        self.add_noise(&mut mixture, room, microphones, rng);
        Scene { mixture, images }.limited()
    }

    /// Brings each image to its level, and returns the gains. Silence leaves nothing to go by, and is left.
    fn balance(&self, images: &mut [Vec<f32>], sources: &[impl AsRef<[f32]>]) -> Vec<f32> {
        assert_eq!(sources.len(), self.talkers.len(), "each talker has a source");
        let reference = sources.iter().map(|source| energy(source.as_ref())).find(|&energy| energy > 0.0);
        let scale = |(image, talker): (&mut Vec<f32>, &Talker)| {
            let gain = reference.and_then(|reference| gain_below(reference, energy(image), talker.ratio_db));
            let gain = gain.unwrap_or(1.0);
            image.iter_mut().for_each(|sample| *sample *= gain);
            gain
        };
        images.iter_mut().zip(&self.talkers).map(scale).collect()
    }

    fn add_noise(&self, mixture: &mut [Vec<f32>], room: &Room, microphones: &[usize], rng: &mut Rng) {
        let (speech, length) = (energy(&mixture[0]), mixture[0].len());
        if let Some(snr_db) = self.snr_db.filter(|_| room.is_noisy()) {
            let start = rng.usize(..room.noise[0].len());
            let mut gain = None;
            for (samples, &microphone) in mixture.iter_mut().zip(microphones) {
                let noise = looped(&room.noise[microphone], start, length);
                let gain =
                    gain.get_or_insert_with(|| gain_below(speech, energy(&noise), snr_db).unwrap_or(0.0));
                add_scaled(samples, &noise, *gain);
            }
        }
        if let Some(snr_db) = self.sensor_snr_db {
            let power = speech / length as f64 * 10f64.powf(-snr_db / 10.0);
            mixture.iter_mut().for_each(|samples| add_white_noise(samples, power, rng));
        }
    }
}

impl Scene {
    fn limited(mut self) -> Self {
        // Magnitudes are in the order of their bits, whose maximum vectorises.
        let peak_of = |samples: &Vec<f32>| {
            samples.iter().fold(0, |peak, sample| peak.max(sample.abs().to_bits() as i32))
        };
        let peak =
            f32::from_bits(self.mixture.iter().chain(&self.images).map(peak_of).max().unwrap_or(0) as u32);
        if peak > MAX_PEAK {
            for samples in self.mixture.iter_mut().chain(&mut self.images) {
                samples.iter_mut().for_each(|sample| *sample *= MAX_PEAK / peak);
            }
        }
        self
    }
}

fn sum(images: &[Vec<f32>]) -> Vec<f32> {
    let mut sum = images[0].clone();
    images[1..].iter().for_each(|image| add_scaled(&mut sum, image, 1.0));
    sum
}
