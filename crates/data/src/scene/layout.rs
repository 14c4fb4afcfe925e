//! Draws a room's size, and where the microphones, talkers and noises are in it.

use std::f64::consts::{PI, TAU};
use std::iter::repeat_with;

use fastrand::Rng;
use otolith_audio::augment::{Point, Shoebox};
use serde::Serialize;

use super::{ArrayShape, BadSetting, RoomSettings, uniform};

/// Nothing stands nearer to a wall, in metres.
pub const WALL_MARGIN: f64 = 0.3;
/// No source is nearer to a microphone, in metres.
pub const CLEARANCE: f64 = 0.05;
/// From a low table to a shelf.
const ARRAY_HEIGHTS: [f64; 2] = [0.7, 1.5];
/// From sitting to standing.
const SOURCE_HEIGHTS: [f64; 2] = [1.1, 1.8];
/// How many directions are tried for a source, and how many rooms for a layout.
const TRIES: (usize, usize) = (32, 100_000);

/// A simulated room and all that is in it.
#[derive(Serialize)]
pub struct Layout {
    size_m: [f64; 3],
    rt60_seconds: f64,
    array: ArrayShape,
    microphones_m: Vec<Point>,
    talkers_m: Vec<Point>,
    noises_m: Vec<Point>,
}

impl Layout {
    pub fn draw(
        settings: &RoomSettings,
        talkers: usize,
        noises: usize,
        rng: &mut Rng,
    ) -> Result<Self, BadSetting> {
        // These are drawn once, so that what fits more easily is no more likely.
        let is_anechoic = rng.f64() < settings.anechoic_share;
        let rt60_seconds = if is_anechoic { 0.0 } else { uniform(settings.rt60_seconds, rng) };
        let array = settings.arrays[rng.usize(..settings.arrays.len())];
        let count = rng.usize(settings.microphones[0]..=settings.microphones[1]);
        let offsets = array_offsets(array, count, uniform(settings.array_size_m, rng) / 2.0, rng);

        let attempt = |_| {
            let size_m =
                [settings.length_m, settings.width_m, settings.height_m].map(|side| uniform(side, rng));
            let centre = [[0.0, size_m[0]], [0.0, size_m[1]], ARRAY_HEIGHTS].map(|range| uniform(range, rng));
            let microphones_m: Vec<_> = offsets.iter().map(|offset| moved(centre, *offset)).collect();
            if !microphones_m.iter().all(|&microphone| is_inside(microphone, size_m)) {
                return None;
            }
            let mut talkers_m = place_sources(settings, size_m, centre, talkers, noises, rng)?;
            let noises_m = talkers_m.split_off(talkers);
            Some(Self { size_m, rt60_seconds, array, microphones_m, talkers_m, noises_m })
        };
        (0..TRIES.1).find_map(attempt).ok_or_else(|| BadSetting {
            key: "room.distance_m",
            problem: "leaves no place for the array and the sources; lower it, or choose larger rooms".into(),
        })
    }

    /// `[source][microphone][sample]`, the talkers first.
    pub fn responses(&self, rate: u32) -> Vec<Vec<Vec<f32>>> {
        let room = Shoebox { size: self.size_m, rt60: self.rt60_seconds };
        let from = |&source| self.microphones_m.iter().map(|&to| room.response(source, to, rate)).collect();
        self.talkers_m.iter().chain(&self.noises_m).map(from).collect()
    }
}

/// Each microphone's place from the array's centre.
fn array_offsets(shape: ArrayShape, count: usize, radius: f64, rng: &mut Rng) -> Vec<Point> {
    let turn = rng.f64() * TAU;
    let offset = |index| match shape {
        ArrayShape::Ring => level(radius, turn + TAU * index as f64 / count as f64),
        ArrayShape::Line => level(radius * (2.0 * index as f64 / (count - 1).max(1) as f64 - 1.0), turn),
        ArrayShape::Random => {
            let (reach, rise) = (radius * rng.f64().cbrt(), uniform([-1.0, 1.0], rng));
            moved(level(reach * (1.0 - rise * rise).sqrt(), rng.f64() * TAU), [0.0, 0.0, reach * rise])
        }
    };
    (0..count).map(offset).collect()
}

/// The talkers and then the noises, unless one does not fit at the distance that is drawn for it.
fn place_sources(
    settings: &RoomSettings,
    size: [f64; 3],
    [x, y, _]: Point,
    talkers: usize,
    noises: usize,
    rng: &mut Rng,
) -> Option<Vec<Point>> {
    let separation = settings.separation_degrees.to_radians();
    let mut angles = Vec::new();
    let place = |index| {
        let distance = uniform(settings.distance_m, rng);
        let above_array = [x, y, uniform(SOURCE_HEIGHTS, rng)];
        let at = |angle| moved(above_array, level(distance, angle));
        let is_free = |angle: f64| {
            index >= talkers
                || angles.iter().all(|other: &f64| PI - ((angle - other).abs() - PI).abs() >= separation)
        };
        let mut tried = repeat_with(|| rng.f64() * TAU).take(TRIES.0);
        let angle = tried.find(|&angle| is_inside(at(angle), size) && is_free(angle))?;
        angles.push(angle);
        Some(at(angle))
    };
    (0..talkers + noises).map(place).collect()
}

fn level(distance: f64, angle: f64) -> Point {
    [distance * angle.cos(), distance * angle.sin(), 0.0]
}

fn moved(point: Point, by: Point) -> Point {
    [0, 1, 2].map(|axis| point[axis] + by[axis])
}

fn is_inside(point: Point, size: [f64; 3]) -> bool {
    point.iter().zip(size).all(|(place, side)| (WALL_MARGIN..=side - WALL_MARGIN).contains(place))
}
