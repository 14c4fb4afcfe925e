//! A mixture of diagonal Gaussians for each state.
//!
//! A Gaussian's log-density is linear in `[x, x²]`, so all of them are scored by one matrix product.

use std::borrow::Cow;
use std::f32::consts::TAU;
use std::ops::Range;
use std::sync::OnceLock;

use otolith_kernels::{Buffer, Cpu, Matrix, PackedMatrix, Precision};

use crate::{AcousticScores, NEVER};

/// Frames that are scored at once. Their results stay in cache.
const BLOCK: usize = 24;
/// A Gaussian that scores this far below another adds nothing to it.
const NEGLIGIBLE: f32 = 12.0;

/// One component of a state's mixture.
#[derive(Clone, Debug, PartialEq)]
pub struct Gaussian {
    /// Its share of the state, above 0.
    pub weight: f32,
    /// `[width]`
    pub mean: Vec<f32>,
    /// `[width]`, above 0.
    pub variance: Vec<f32>,
}

/// What each state sounds like.
#[derive(Clone, Debug)]
pub struct Mixtures {
    gaussians: Vec<Gaussian>,
    /// `[state]`: which of the Gaussians are its own.
    owned: Vec<Range<usize>>,
    /// `[gaussians, 2 * width]`: what `[x, x²]` is multiplied by.
    slopes: Vec<f32>,
    /// `[gaussians]`
    constants: Vec<f32>,
    packed: OnceLock<PackedMatrix>,
}

impl Mixtures {
    /// Takes at least one Gaussian for each of at least one state, all of one width.
    pub fn new(states: Vec<Vec<Gaussian>>) -> Self {
        let owned = lay_out(states.iter().map(Vec::len));
        let gaussians: Vec<_> = states.into_iter().flatten().collect();
        let (mut slopes, mut constants) = (Vec::new(), Vec::new());
        for Gaussian { weight, mean, variance } in &gaussians {
            let pairs = || mean.iter().zip(variance);
            slopes.extend(pairs().map(|(mean, variance)| mean / variance));
            slopes.extend(variance.iter().map(|variance| -0.5 / variance));
            let terms = pairs().map(|(mean, variance)| (TAU * variance).ln() + mean * mean / variance);
            constants.push(weight.ln() - 0.5 * terms.sum::<f32>());
        }
        Self { gaussians, owned, slopes, constants, packed: OnceLock::new() }
    }

    /// The values in a frame.
    pub fn width(&self) -> usize {
        self.gaussians[0].mean.len()
    }

    /// All the Gaussians, state by state.
    pub fn gaussians(&self) -> &[Gaussian] {
        &self.gaussians
    }

    /// Which of [them](Self::gaussians) each state has.
    pub fn owned(&self) -> &[Range<usize>] {
        &self.owned
    }

    /// The scores of `[frames, width]`: of all states, or of `only` some, which are sorted.
    pub fn scores<'a>(&self, features: impl Into<Cow<'a, [f32]>>, only: Option<&[u32]>) -> MixtureScores<'a> {
        let width = self.width();
        let pack = |slopes: &[f32], constants: &[f32]| {
            PackedMatrix::new(Cpu::current(), Precision::F32, Matrix::new(slopes, 2 * width), Some(constants))
        };
        let (packed, owned) = match only {
            None => {
                (self.packed.get_or_init(|| pack(&self.slopes, &self.constants)).clone(), self.owned.clone())
            }
            Some(states) => {
                let (mut slopes, mut constants, mut owned) =
                    (Vec::new(), Vec::new(), vec![0..0; self.owned.len()]);
                for state in states {
                    let own = self.owned[*state as usize].clone();
                    owned[*state as usize] = constants.len()..constants.len() + own.len();
                    slopes.extend_from_slice(&self.slopes[2 * width * own.start..2 * width * own.end]);
                    constants.extend_from_slice(&self.constants[own]);
                }
                (pack(&slopes, &constants), owned)
            }
        };
        MixtureScores {
            packed,
            owned,
            features: features.into(),
            width,
            block: 0..0,
            densities: Buffer::default(),
        }
    }

    /// Writes the probability that a frame comes from each of a state's Gaussians.
    pub(crate) fn posteriors(&self, frame: &[f32], state: u32, out: &mut Vec<f32>) {
        let width = frame.len();
        out.clear();
        out.extend(self.owned[state as usize].clone().map(|gaussian| {
            let (linear, square) = self.slopes[2 * width * gaussian..][..2 * width].split_at(width);
            let terms =
                frame.iter().zip(linear).zip(square).map(|((x, linear), square)| x * (linear + x * square));
            self.constants[gaussian] + terms.sum::<f32>()
        }));
        let total = log_sum(out);
        out.iter_mut().for_each(|density| *density = (*density - total).exp());
    }
}

/// Runs of these lengths, end to end.
fn lay_out(lengths: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    lengths.scan(0, |end, length| Some(std::mem::replace(end, *end + length)..*end)).collect()
}

#[inline]
fn log_sum(densities: &[f32]) -> f32 {
    let best = densities.iter().fold(NEVER, |best, own| if *own > best { *own } else { best });
    let near = densities.iter().filter(|own| **own > best - NEGLIGIBLE);
    best + near.map(|own| (own - best).exp()).sum::<f32>().ln()
}

/// The scores of one clip. Only the states that a search asks for have their Gaussians summed.
pub struct MixtureScores<'a> {
    packed: PackedMatrix,
    /// `[state]`: its outputs of `packed`.
    owned: Vec<Range<usize>>,
    features: Cow<'a, [f32]>,
    width: usize,
    /// The frames that `densities` holds.
    block: Range<usize>,
    /// `[block, outputs]`
    densities: Buffer,
}

impl MixtureScores<'_> {
    fn move_to(&mut self, frame: usize) {
        self.block = frame..self.frames().min(frame + BLOCK);
        let mut powers = Vec::with_capacity(2 * BLOCK * self.width);
        for frame in self.features[frame * self.width..self.block.end * self.width].chunks_exact(self.width) {
            powers.extend_from_slice(frame);
            powers.extend(frame.iter().map(|x| x * x));
        }
        self.densities = self.packed.apply(Cpu::current(), Matrix::new(&powers, 2 * self.width));
    }
}

impl AcousticScores for MixtureScores<'_> {
    fn frames(&self) -> usize {
        self.features.len() / self.width
    }

    fn states(&self) -> usize {
        self.owned.len()
    }

    fn score(&mut self, frame: usize, state: u32) -> f32 {
        if !self.block.contains(&frame) {
            self.move_to(frame);
        }
        let row = &self.densities[(frame - self.block.start) * self.packed.outputs()..];
        log_sum(&row[self.owned[state as usize].clone()])
    }
}
