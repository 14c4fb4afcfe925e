//! Finds which channels heard the same sound, where their names already say that they did.
//!
//! This asks less than [`coherence`](super::coherence): levels may differ, microphones may be far apart or
//! dead, and the sound may come late.

use std::cmp::Reverse;

use super::Source;
use super::excerpt::{Excerpt, Excerpts, Frame};

/// 128 ms, which outlasts the delays across a room and its early echoes.
const FRAME: usize = 1024;
/// Overlapping frames make chance a little more than `1 / frames`. Beyond this, unrelated speech gives
/// nothing, and microphones 15 ms apart in simulated echo with an RT60 of 0.6 s give 0.05 or more.
const CHANCE: f32 = 1.25;
const LEAST_COHERENCE: f32 = 0.015;
/// Two channels are linked if they are coherent in so many excerpts, or else in one of every
/// [`LIVELY_PER_COHERENT`] in which both have sound. A jingle that opens two chapters does neither.
const ENOUGH_EXCERPTS: usize = 8;
const LIVELY_PER_COHERENT: usize = 4;
/// The power of the loudest frame over that of the quiet ones. Hiss and hum stay below it.
const LIVELY: f32 = 4.0;
/// The most energy that a dead channel has, as a share of the loudest one's.
const DEAD: f32 = 0.1;

/// The channels of each room, the largest first. It reads until all are linked, or else to the end.
pub(super) fn rooms(source: &Source) -> Vec<Vec<usize>> {
    let Some(excerpts) = Excerpts::open(source, FRAME) else { return Vec::new() };
    let mut tally = Tally::new(excerpts.audio.stream.channels());
    for excerpt in excerpts {
        tally.add(&excerpt);
        if let rooms @ [_] = &tally.rooms(|pair| pair.coherent >= ENOUGH_EXCERPTS)[..] {
            return rooms.to_vec();
        }
    }
    let enough = |pair: &Pair| pair.lively.div_ceil(LIVELY_PER_COHERENT).clamp(1, ENOUGH_EXCERPTS);
    let (dead, mut rooms): (Vec<_>, Vec<_>) = (tally.rooms(|pair| pair.coherent >= enough(pair)).into_iter())
        .partition(|room| room.iter().all(|&channel| tally.is_dead(channel)));
    // A dead channel has nothing to lose by joining, unless there is no array to join.
    match &mut rooms[..] {
        [] => rooms.push(dead.concat()),
        [first, others @ ..] if first.len() > 1 || others.is_empty() => first.extend(dead.concat()),
        _ => rooms.extend(dead),
    }
    rooms.iter_mut().for_each(|room| room.sort_unstable());
    rooms
}

struct Tally {
    channels: Vec<Channel>,
    pairs: Vec<Pair>,
}

#[derive(Clone, Default)]
struct Channel {
    energy: f32,
    was_lively: bool,
}

struct Pair {
    channels: [usize; 2],
    /// The excerpts in which both had sound, and those in which they had the same.
    lively: usize,
    coherent: usize,
}

impl Tally {
    fn new(channels: usize) -> Self {
        let pairs = (0..channels)
            .flat_map(|b| (0..b).map(move |a| Pair { channels: [a, b], lively: 0, coherent: 0 }));
        Self { channels: vec![Channel::default(); channels], pairs: pairs.collect() }
    }

    fn add(&mut self, excerpt: &Excerpt) {
        let lively: Vec<_> = excerpt.channels.iter().map(|frames| is_lively(frames)).collect();
        for ((channel, frames), is_lively) in self.channels.iter_mut().zip(&excerpt.channels).zip(&lively) {
            channel.energy += frames.iter().map(|frame| frame.power).sum::<f32>();
            channel.was_lively |= is_lively;
        }
        let least = LEAST_COHERENCE + CHANCE / excerpt.loud.len() as f32;
        for pair in self.pairs.iter_mut().filter(|pair| pair.coherent < ENOUGH_EXCERPTS) {
            let [a, b] = pair.channels;
            pair.lively += usize::from(lively[a] && lively[b]);
            pair.coherent += usize::from(excerpt.coherence(a, b).whole > least);
        }
    }

    /// The sets of channels that links lead between, the largest first.
    fn rooms(&self, is_linked: impl Fn(&Pair) -> bool) -> Vec<Vec<usize>> {
        let mut room_of: Vec<_> = (0..self.channels.len()).collect();
        for pair in self.pairs.iter().filter(|pair| is_linked(pair)) {
            let [kept, merged] = pair.channels.map(|channel| room_of[channel]);
            room_of.iter_mut().filter(|room| **room == merged).for_each(|room| *room = kept);
        }
        let mut rooms = vec![Vec::new(); room_of.len()];
        room_of.into_iter().enumerate().for_each(|(channel, room)| rooms[room].push(channel));
        rooms.retain(|room| !room.is_empty());
        rooms.sort_by_key(|room| Reverse(room.len()));
        rooms
    }

    fn is_dead(&self, channel: usize) -> bool {
        let Channel { energy, was_lively } = self.channels[channel];
        !was_lively && self.channels.iter().any(|other| energy <= DEAD * other.energy)
    }
}

fn is_lively(frames: &[Frame]) -> bool {
    let mut powers: Vec<_> = frames.iter().map(|frame| frame.power).filter(|power| *power > 0.0).collect();
    powers.sort_by(f32::total_cmp);
    powers.last().is_some_and(|loudest| *loudest > LIVELY * powers[powers.len() / 4])
}
