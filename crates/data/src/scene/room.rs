//! Rooms that are ready for talkers, with their noise already rendered.

use std::iter::repeat_with;

use fastrand::Rng;
use otolith_audio::augment::{Convolver, add_scaled, energy, gain_below, looped, synthetic_noise};
use serde::Serialize;

use super::layout::Layout;
use super::measured::{self, MeasuredRooms};
use super::{Settings, uniform};
use crate::{Error, sounds};

/// How far below the loudest possible a noise source is played.
const NOISE_SPREAD_DB: [f64; 2] = [0.0, 10.0];
/// How many stretches of the recordings are tried for one that is not silent.
const NOISE_TRIES: usize = 100;

/// Draws rooms. It holds the noise recordings, and may be shared between threads.
pub struct Simulator {
    settings: Settings,
    rate: u32,
    /// The name and samples of each recording.
    noises: Vec<(String, Vec<f32>)>,
    measured: Option<MeasuredRooms>,
}

/// An array in a room, places for talkers, and the noise that it hears. It serialises as what was drawn.
#[derive(Serialize)]
pub struct Room {
    #[serde(flatten)]
    origin: Origin,
    /// What each noise source plays.
    noises: Vec<String>,
    /// From each talker's place.
    #[serde(skip)]
    pub(super) convolver: Convolver,
    /// `[microphone][sample]`, a loop. The channels are empty in a quiet room.
    #[serde(skip)]
    pub(super) noise: Vec<Vec<f32>>,
    #[serde(skip)]
    pub(super) rate: u32,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Origin {
    Simulated(Layout),
    Measured { responses: Vec<String> },
}

impl Room {
    /// How many microphones the array has.
    pub fn microphones(&self) -> usize {
        self.noise.len()
    }

    /// Whether it has a source of noise.
    pub fn is_noisy(&self) -> bool {
        !self.noises.is_empty()
    }
}

impl Simulator {
    /// Checks the settings, reads the noise at `rate` hertz and lists the measured responses.
    ///
    /// # Errors
    ///
    /// If a setting is wrong, or the recordings that one names cannot be used.
    pub fn new(settings: &Settings, rate: u32, allow_commands: bool) -> Result<Self, Error> {
        settings.check()?;
        let mut noises = Vec::new();
        if let Some(path) = &settings.noise.path {
            let listed = sounds::list(path, allow_commands)?;
            let samples = sounds::read(&listed, rate)?;
            noises.extend(listed.into_iter().map(|sound| sound.id).zip(samples));
            noises.retain(|(_, samples)| energy(samples) > 0.0);
            if noises.is_empty() {
                return Err(Error::unsuitable(path, "it is silent; name recordings of noise"));
            }
        }
        let list = |path| MeasuredRooms::list(path, settings.talkers[1], rate, allow_commands);
        let measured = settings.room.responses.as_deref().map(list).transpose()?;
        Ok(Self { settings: settings.clone(), rate, noises, measured })
    }

    /// Draws a room with places for up to `talkers`, and noise that repeats after `noise_length` samples.
    ///
    /// This costs as much as rendering a minute or two of speech, so a trainer should reuse rooms.
    ///
    /// # Errors
    ///
    /// If a measured response cannot be used, or the sources do not fit in the rooms.
    pub fn draw_room(&self, talkers: usize, noise_length: usize, rng: &mut Rng) -> Result<Room, Error> {
        let [fewest, most] = self.settings.noise.sources;
        let sources = rng.usize(fewest..=most);
        let (origin, responses) = match &self.measured {
            Some(rooms) => {
                let places = rooms.draw(talkers + sources, rng);
                let responses = places.iter().map(|place| measured::read(place, self.rate));
                let names = places.iter().map(|place| place.id.clone()).collect();
                (Origin::Measured { responses: names }, responses.collect::<Result<_, _>>()?)
            }
            None => {
                let layout = Layout::draw(&self.settings.room, talkers, sources, rng)?;
                let responses = layout.responses(self.rate);
                (Origin::Simulated(layout), responses)
            }
        };
        let (to_talkers, to_noises) = responses.split_at(talkers);
        let (noises, sounds): (_, Vec<_>) =
            (0..sources).filter_map(|_| self.draw_noise(noise_length.max(1), rng)).unzip();
        let noise = render_loop(to_noises, &sounds, responses.first().map_or(0, Vec::len));
        Ok(Room { origin, noises, convolver: Convolver::new(to_talkers), noise, rate: self.rate })
    }

    /// The name and samples of a sound that is not silent.
    fn draw_noise(&self, length: usize, rng: &mut Rng) -> Option<(String, Vec<f32>)> {
        let attempt = || {
            let (name, mut samples) = match rng.choice(&self.noises) {
                Some((name, sound)) => (name.clone(), looped(sound, rng.usize(..sound.len()), length)),
                None => ("synthetic".into(), synthetic_noise(length, self.rate, rng)),
            };
            let gain = gain_below(1.0, energy(&samples), uniform(NOISE_SPREAD_DB, rng))?;
            samples.iter_mut().for_each(|sample| *sample *= gain);
            Some((name, samples))
        };
        repeat_with(attempt).take(NOISE_TRIES).flatten().next()
    }
}

/// `[microphone][sample]` of `sounds` that repeat for ever, so that the echo of their end is in their start.
fn render_loop(responses: &[Vec<Vec<f32>>], sounds: &[Vec<f32>], microphones: usize) -> Vec<Vec<f32>> {
    let Some(length) = sounds.first().map(Vec::len) else { return vec![Vec::new(); microphones] };
    let convolver = Convolver::new(responses);
    let sources: Vec<_> =
        sounds.iter().enumerate().map(|(place, sound)| convolver.source(place, sound, 0)).collect();
    let sources: Vec<_> = sources.iter().map(|source| (source, 1.0)).collect();
    let render = |microphone| {
        let heard = convolver.render(&sources, microphone, length + convolver.tail());
        let mut folded = vec![0.0; length];
        heard.chunks(length).for_each(|round| add_scaled(&mut folded, round, 1.0));
        folded
    };
    (0..microphones).map(render).collect()
}
