//! What scenes are drawn from. A pair is a range, lowest first, and every value in it is as likely.

use std::fmt::Display;
use std::path::PathBuf;

use otolith_audio::augment::Shoebox;
use serde::{Deserialize, Serialize};

use super::layout::{CLEARANCE, WALL_MARGIN};

/// How talkers are mixed, and the rooms and noise that they are heard in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How many speak in a scene.
    pub talkers: [usize; 2],
    /// The first talker's energy over each other's, at the first microphone.
    pub ratio_db: [f64; 2],
    /// How long after the previous talker's start each one starts.
    pub offset_seconds: [f64; 2],
    /// In place of an offset: the share of the shorter utterance for which a talker overlaps the previous one.
    pub overlap: Option<[f64; 2]>,
    /// The rooms.
    pub room: RoomSettings,
    /// The noise in a room.
    pub noise: NoiseSettings,
}

/// Rooms and microphone arrays.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoomSettings {
    /// Measured impulse responses, in place of all the other keys. The files of a folder are places in one room.
    pub responses: Option<PathBuf>,
    /// In metres.
    pub length_m: [f64; 2],
    /// In metres.
    pub width_m: [f64; 2],
    /// In metres.
    pub height_m: [f64; 2],
    /// The reverberation time, by Sabine's formula.
    pub rt60_seconds: [f64; 2],
    /// The share of rooms that reflect nothing.
    pub anechoic_share: f64,
    /// How many the array has.
    pub microphones: [usize; 2],
    /// The array is one of these.
    pub arrays: Vec<ArrayShape>,
    /// The array's diameter or length.
    pub array_size_m: [f64; 2],
    /// From the array's centre to a talker or a noise, along the floor.
    pub distance_m: [f64; 2],
    /// The least angle between two talkers, seen from the array.
    pub separation_degrees: f64,
}

/// How microphones are arranged. An array lies level, turned at random.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ArrayShape {
    /// Evenly round a circle.
    Ring,
    /// Evenly along a line.
    Line,
    /// Anywhere in a ball.
    Random,
}

/// Sounds that come from places in the room, and the microphones' own hiss.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NoiseSettings {
    /// A recording, a folder of them or a data set. With none, noise is synthesised.
    pub path: Option<PathBuf>,
    /// How many places it comes from.
    pub sources: [usize; 2],
    /// The energy of all speech over that of all these sounds, at the first microphone.
    pub snr_db: [f64; 2],
    /// The same for the white noise that each microphone adds.
    pub sensor_snr_db: [f64; 2],
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            talkers: [2, 2],
            ratio_db: [-5.0, 5.0],
            offset_seconds: [0.0, 0.0],
            overlap: None,
            room: RoomSettings::default(),
            noise: NoiseSettings::default(),
        }
    }
}

impl Default for RoomSettings {
    fn default() -> Self {
        Self {
            responses: None,
            length_m: [4.0, 10.0],
            width_m: [4.0, 8.0],
            height_m: [2.4, 3.6],
            rt60_seconds: [0.2, 0.8],
            anechoic_share: 0.0,
            microphones: [2, 8],
            arrays: vec![ArrayShape::Ring, ArrayShape::Line, ArrayShape::Random],
            array_size_m: [0.05, 0.25],
            distance_m: [0.7, 3.0],
            separation_degrees: 20.0,
        }
    }
}

impl Default for NoiseSettings {
    fn default() -> Self {
        Self { path: None, sources: [1, 3], snr_db: [0.0, 20.0], sensor_snr_db: [30.0, 45.0] }
    }
}

/// A setting that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key} {problem}")]
pub struct BadSetting {
    /// Its path in [`Settings`], such as `room.rt60_seconds`.
    pub key: &'static str,
    /// The rest of a sentence that starts with its name: the value, and what it must be.
    pub problem: String,
}

impl Settings {
    /// Finds a value that is outside its limits, or that another contradicts.
    ///
    /// # Errors
    ///
    /// The first such setting.
    pub fn check(&self) -> Result<(), BadSetting> {
        within("talkers", self.talkers, [1, 8])?;
        within("ratio_db", self.ratio_db, [-60.0, 60.0])?;
        within("offset_seconds", self.offset_seconds, [0.0, 600.0])?;
        if let Some(overlap) = self.overlap {
            within("overlap", overlap, [0.0, 1.0])?;
            rule(
                "overlap",
                self.offset_seconds == [0.0; 2],
                "and an offset both place the talkers; give one",
            )?;
        }
        self.room.check(self.talkers[1])?;
        self.noise.check()
    }

    /// The longest that the speech of a scene can last, if no utterance is longer than so many seconds.
    pub fn longest_seconds(&self, utterance: f64) -> f64 {
        let talkers = self.talkers[1];
        let Some([least, _]) = self.overlap else {
            return utterance + talkers.saturating_sub(1) as f64 * self.offset_seconds[1];
        };
        // A very short utterance between two long ones keeps them from overlapping.
        let in_a_row = |long: usize| long as f64 - least * (2 * long).saturating_sub(talkers + 1) as f64;
        utterance * (1..=talkers).map(in_a_row).fold(0.0, f64::max)
    }
}

impl RoomSettings {
    fn check(&self, talkers: usize) -> Result<(), BadSetting> {
        if self.responses.is_some() {
            let is_alone = *self == Self { responses: self.responses.clone(), ..Self::default() };
            return rule(
                "room.responses",
                is_alone,
                "fixes the room and the array; leave out their settings",
            );
        }
        within("room.length_m", self.length_m, [1.5, 100.0])?;
        within("room.width_m", self.width_m, [1.5, 100.0])?;
        within("room.height_m", self.height_m, [2.0, 30.0])?;
        within("room.rt60_seconds", self.rt60_seconds, [0.0, 3.0])?;
        within("room.anechoic_share", [self.anechoic_share; 2], [0.0, 1.0])?;
        within("room.microphones", self.microphones, [1, 64])?;
        rule("room.arrays", !self.arrays.is_empty(), "is empty; choose from ring, line and random")?;
        within("room.array_size_m", self.array_size_m, [0.005, 5.0])?;
        within("room.distance_m", self.distance_m, [0.1, 30.0])?;
        within(
            "room.separation_degrees",
            [self.separation_degrees; 2],
            [0.0, 240.0 / talkers.max(2) as f64],
        )?;

        let largest = [self.length_m[1], self.width_m[1], self.height_m[1]];
        let ([rt60, longest], shortest) = (self.rt60_seconds, Shoebox::shortest_rt60(largest));
        rule(
            "room.rt60_seconds",
            rt60 >= shortest || longest == 0.0,
            format_args!(
                "goes down to {rt60}, but a room of {} x {} x {} m cannot go below {:.2}; \
                 raise it, or choose smaller or anechoic rooms",
                largest[0],
                largest[1],
                largest[2],
                (shortest * 100.0).ceil() / 100.0
            ),
        )?;
        let nearest = self.array_size_m[1] / 2.0 + CLEARANCE;
        let farthest = (largest[0] - 2.0 * WALL_MARGIN).hypot(largest[1] - 2.0 * WALL_MARGIN) * 0.75;
        let distance = self.distance_m[0];
        rule(
            "room.distance_m",
            (nearest..=farthest).contains(&distance),
            format_args!(
                "starts at {distance}, but with these arrays and rooms must start from {nearest:.2} to {farthest:.2}"
            ),
        )
    }
}

impl NoiseSettings {
    fn check(&self) -> Result<(), BadSetting> {
        within("noise.sources", self.sources, [0, 32])?;
        within("noise.snr_db", self.snr_db, [-40.0, 100.0])?;
        within("noise.sensor_snr_db", self.sensor_snr_db, [-40.0, 200.0])?;
        let is_unused = self.path.is_none() && self.snr_db == Self::default().snr_db;
        let problem = "is 0, so the noise's recordings and SNR would go unused; raise it, or leave them out";
        rule("noise.sources", self.sources[1] > 0 || is_unused, problem)
    }
}

fn rule(key: &'static str, holds: bool, problem: impl Display) -> Result<(), BadSetting> {
    if holds { Ok(()) } else { Err(BadSetting { key, problem: problem.to_string() }) }
}

pub fn within<T: PartialOrd + Display>(
    key: &'static str,
    range: [T; 2],
    limits: [T; 2],
) -> Result<(), BadSetting> {
    let [least, most] = &limits;
    for value in &range {
        let problem = format_args!("has the value {value}, but must be from {least} to {most}");
        rule(key, (least..=most).contains(&value), problem)?;
    }
    let [low, high] = &range;
    rule(key, low <= high, format_args!("runs from {low} to {high}; put the lower value first"))
}
