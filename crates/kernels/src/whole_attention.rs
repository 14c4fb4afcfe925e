//! Multi-head attention with a backward pass.

use std::ops::Range;

use rayon::prelude::*;
use rten_simd::Isa;
use rten_simd::ops::{BitOps, NumOps};

use crate::long_attention::LongAttention;
use crate::matrix::{pieces, sequences};
use crate::pointwise::add_to;
use crate::vector::{exponentials, map, sum, update};
use crate::{Buffer, Cpu, Matrix, PackedMatrix, Precision, column_sums, transposed_product};

/// Queries that meet their keys together, where each sees only its neighbours.
const BLOCK: usize = 48;
/// A head with more weights than this finds them again, which is then faster than reading them back.
const MOST_KEPT: usize = 1 << 17;

/// Attention of each sequence of queries over its own sequence of keys.
#[derive(Clone, Copy, Debug)]
pub struct WholeAttention<'a> {
    /// The number of heads.
    pub heads: usize,
    /// bf16 or f32.
    pub precision: Precision,
    /// Which keys a query sees.
    pub sight: Sight,
    /// Queries, keys and values, each `[rows, width]`.
    pub inputs: [Matrix<'a>; 3],
    /// Of the sequences of queries, and of keys.
    pub lengths: [&'a [usize]; 2],
    /// Scores for the distance between two frames.
    pub distances: Option<Distances<'a>>,
}

/// The keys that a query sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    /// Those of its whole sequence.
    All,
    /// Those up to its own place.
    Past,
    /// Those up to so many places from its own, at a cost that is linear in length (Povey et al. 2018).
    /// It is for self-attention, and any distances must be [exact](Shift::Exact).
    Within(usize),
}

impl Sight {
    /// Those that the query at a place sees, among so many keys.
    pub fn seen(self, query: usize, keys: usize) -> Range<usize> {
        match self {
            Self::All => 0..keys,
            Self::Past => 0..keys.min(query + 1),
            Self::Within(reach) => query.saturating_sub(reach)..keys.min(query + reach + 1),
        }
    }

    /// The most keys that the kernel takes at once from a sequence, and so needs distances for.
    pub fn span(self, keys: usize) -> usize {
        if let Self::Within(reach) = self { keys.min(BLOCK + 2 * reach) } else { keys }
    }
}

/// Transformer-XL's position term (Dai et al. 2019).
#[derive(Clone, Copy, Debug)]
pub struct Distances<'a> {
    /// `[positions, width]`, for the [positions](Shift::positions) of the longest [span](Sight::span).
    pub keys: Matrix<'a>,
    /// `[width]` each: added to a query to meet the keys of frames, and those of distances.
    pub biases: [&'a [f32]; 2],
    /// How the products of queries and positions become scores.
    pub shift: Shift,
}

/// How a frame finds its distance to another, among its products with a list of positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    /// By the difference of their places.
    Exact,
    /// ESPnet's first version, whose scores for later frames wrap round into the next query's row.
    Legacy,
}

impl Shift {
    /// The positions that sequences of up to so many frames need. `None` has an encoding of zeros.
    pub fn positions(self, frames: usize) -> Vec<Option<i32>> {
        const LEGACY_TABLE: i32 = 5000;
        let frames = frames as i32;
        match self {
            Self::Exact => (1 - frames..frames).rev().map(Some).collect(),
            Self::Legacy => [None].into_iter().chain((1..=frames).map(|i| Some(LEGACY_TABLE - i))).collect(),
        }
    }

    /// Those among a list of so many positions that a sequence uses.
    pub fn used(self, positions: usize, frames: usize) -> Range<usize> {
        match self {
            Self::Exact => positions / 2 + 1 - frames..positions / 2 + frames,
            Self::Legacy => 0..frames + 1,
        }
    }

    /// Where a query's scores are in the flattened `[frames, used positions]` products.
    pub fn scores(self, query: usize, frames: usize) -> Range<usize> {
        let start = match self {
            Self::Exact => frames - 1 + query * (2 * frames - 2),
            Self::Legacy => frames + query * frames,
        };
        start..start + frames
    }
}

/// What the backward pass needs of each job.
pub struct AttentionTrace(Vec<Kept>);

enum Kept {
    /// `[queries, keys]`
    Weights(Buffer),
    /// What [`LongAttention::forward`] gave.
    Result(Buffer, Vec<f32>),
}

/// What [`WholeAttention::backward`] finds.
pub struct AttentionGradients {
    /// Queries, keys and values, side by side in as many tensors as were asked for.
    pub inputs: Vec<Buffer>,
    /// The keys of distances and the two biases.
    pub distances: Option<[Buffer; 3]>,
}

/// One head of one sequence, or of a block of it.
struct Job {
    queries: Range<usize>,
    /// The place of the first query among the keys.
    offset: usize,
    keys: Range<usize>,
    columns: Range<usize>,
}

impl<'a> WholeAttention<'a> {
    /// The `[queries, width]` result, and what the backward pass needs.
    pub fn forward(self, cpu: Cpu) -> (Buffer, AttentionTrace) {
        let jobs = self.jobs();
        let found = jobs.par_iter().map(|job| match self.long(cpu, job).map(LongAttention::forward) {
            Some((mixed, totals)) => (None, Kept::Result(mixed, totals)),
            None => {
                let (mixed, weights) = self.attend(cpu, job);
                (Some(mixed), Kept::Weights(weights))
            }
        });
        let (mixed, kept): (Vec<_>, Vec<_>) = found.unzip();
        let mut out = Buffer::zeroed(self.inputs[0].rows() * self.width());
        for ((job, mixed), Kept::Result(kept, _) | Kept::Weights(kept)) in jobs.iter().zip(&mixed).zip(&kept)
        {
            let mixed = mixed.as_ref().unwrap_or(kept);
            add_block(cpu, mixed, job.queries.clone(), job.columns.clone(), &mut out, self.width());
        }
        (out, AttentionTrace(kept))
    }

    /// The gradients, given the result's. With `joined`, the queries' lie beside the keys' and values'.
    pub fn backward(
        self,
        cpu: Cpu,
        trace: &AttentionTrace,
        gradient: Matrix,
        joined: bool,
    ) -> AttentionGradients {
        let (jobs, width) = (self.jobs(), self.width());
        let found = jobs.par_iter().zip(&trace.0).map(|(job, kept)| match kept {
            Kept::Weights(weights) => self.retrace(cpu, job, weights, gradient),
            Kept::Result(mixed, totals) => {
                let own = gradient.slice(job.queries.clone(), job.columns.clone());
                (self.long(cpu, job).expect("it was long before").backward(mixed, totals, own), None)
            }
        });
        let [queries, keys, _] = self.inputs.map(Matrix::rows);
        let shapes: &[_] = if joined { &[(queries, 3)] } else { &[(queries, 1), (keys, 2)] };
        let mut inputs: Vec<_> =
            shapes.iter().map(|(rows, parts)| Buffer::zeroed(rows * parts * width)).collect();
        let mut distances = self
            .distances
            .map(|distances| [distances.keys.rows(), 1, 1].map(|rows| Buffer::zeroed(rows * width)));
        for (job, ([of_queries, of_keys, of_values], of_distances)) in
            jobs.iter().zip(found.collect::<Vec<_>>())
        {
            let mut add = |block: &[f32], rows: &Range<usize>, part: usize| {
                let (tensor, part) = if joined || part == 0 { (0, part) } else { (1, part - 1) };
                let columns = part * width + job.columns.start..part * width + job.columns.end;
                add_block(cpu, block, rows.clone(), columns, &mut inputs[tensor], shapes[tensor].1 * width);
            };
            add(&of_queries, &job.queries, 0);
            add(&of_keys, &job.keys, 1);
            add(&of_values, &job.keys, 2);
            if let (Some([of_shifted, of_positions]), Some([keys, content, position]), Some(distances)) =
                (of_distances, &mut distances, self.distances)
            {
                add(&of_shifted, &job.queries, 0);
                add_block(cpu, &of_positions, distances.used(job), job.columns.clone(), keys, width);
                for (of_biased, of_bias) in [(&of_queries, content), (&of_shifted, position)] {
                    let sums = column_sums(cpu, Matrix::new(of_biased, job.columns.len()));
                    add_block(cpu, &sums, 0..1, job.columns.clone(), of_bias, width);
                }
            }
        }
        AttentionGradients { inputs, distances }
    }

    fn width(self) -> usize {
        self.inputs[0].columns()
    }

    fn jobs(self) -> Vec<Job> {
        let [queries, keys] = [0, 1].map(|side| sequences(self.lengths[side], self.inputs[side].rows()));
        let size = self.width() / self.heads;
        let pairs =
            queries.into_iter().zip(keys).filter(|(queries, keys)| !queries.is_empty() && !keys.is_empty());
        let mut jobs = Vec::new();
        for (queries, keys) in pairs {
            let block = if let Sight::Within(_) = self.sight { BLOCK } else { queries.len() };
            for places in pieces(0..queries.len(), block) {
                let start = self.sight.seen(places.start, keys.len()).start;
                let end = self.sight.seen(places.end - 1, keys.len()).end;
                jobs.extend((0..self.heads).map(|head| Job {
                    queries: queries.start + places.start..queries.start + places.end,
                    offset: places.start - start,
                    keys: keys.start + start..keys.start + end,
                    columns: head * size..(head + 1) * size,
                }));
            }
        }
        jobs
    }

    fn long(self, cpu: Cpu, job: &Job) -> Option<LongAttention<'a>> {
        let is_plain = self.sight == Sight::All && self.distances.is_none();
        let rows = [&job.queries, &job.keys, &job.keys];
        let inputs = [0, 1, 2].map(|part| self.inputs[part].slice(rows[part].clone(), job.columns.clone()));
        (is_plain && job.queries.len() * job.keys.len() > MOST_KEPT).then_some(LongAttention {
            cpu,
            precision: self.precision,
            inputs,
        })
    }

    /// A head's queries, with the bias for frames (0) or for distances (1).
    fn queries(self, cpu: Cpu, job: &Job, bias: usize) -> Buffer {
        let queries = self.inputs[0].slice(job.queries.clone(), job.columns.clone());
        Buffer::by_row(queries.rows(), queries.columns(), |row, out| {
            out.copy_from_slice(queries.row(row));
            if let Some(distances) = self.distances {
                dispatch!(cpu, |isa| add_to(isa, &distances.biases[bias][job.columns.start..], out));
            }
        })
    }

    /// The head's result and its weights.
    #[rustfmt::skip]
    fn attend(self, cpu: Cpu, job: &Job) -> (Buffer, Buffer) {
        let (size, length) = (job.columns.len(), job.keys.len());
        let [keys, values] = [1, 2].map(|part| self.inputs[part].slice(job.keys.clone(), job.columns.clone()));
        let meet = |keys: Matrix, bias: usize| {
            PackedMatrix::new(cpu, self.precision, keys, None).apply(cpu, Matrix::new(&self.queries(cpu, job, bias), size))
        };
        let (mut scores, products) = (meet(keys, 0), self.distances.map(|distances| (distances, meet(distances.own(job), 1))));
        let weights = Buffer::by_row(job.queries.len(), length, |row, weights| dispatch!(cpu, |isa| {
            let seen = self.sight.seen(job.offset + row, length);
            let (scores, weights) = (&mut scores[row * length..][seen.clone()], &mut weights[seen.clone()]);
            if let Some((distances, products)) = &products {
                add_to(isa, &products[distances.scores(job, row)][seen], scores);
            }
            let share = isa.f32().splat(exponentials(isa, scores, (size as f32).sqrt().recip(), weights).recip());
            update(isa, [], [weights], #[inline(always)] |[], [weight]| [isa.f32().mul(weight, share)]);
        }));
        (PackedMatrix::from_transposed(cpu, self.precision, values).apply(cpu, Matrix::new(&weights, length)), weights)
    }

    /// The gradients of the head's queries, keys and values; and of its queries and keys for distances.
    #[rustfmt::skip]
    fn retrace(self, cpu: Cpu, job: &Job, weights: &[f32], gradient: Matrix) -> ([Buffer; 3], Option<[Buffer; 2]>) {
        let (precision, size, length) = (self.precision, job.columns.len(), job.keys.len());
        let [keys, values] = [1, 2].map(|part| self.inputs[part].slice(job.keys.clone(), job.columns.clone()));
        let (weights, gradient) = (Matrix::new(weights, length), gradient.slice(job.queries.clone(), job.columns.clone()));
        let of_weights = PackedMatrix::new(cpu, precision, values, None).apply(cpu, gradient);
        let of_scores = Buffer::by_row(weights.rows(), length, |row, out| dispatch!(cpu, |isa| {
            let (ops, inputs) = (isa.f32(), [weights.row(row), &of_weights[row * length..]]);
            map(isa, inputs, out, #[inline(always)] |[weight, slope]| ops.mul(weight, slope));
            let (mean, scale) = (ops.splat(sum(isa, out, 0.0, #[inline(always)] |x| x)), ops.splat((size as f32).sqrt().recip()));
            map(isa, inputs, out, #[inline(always)] |[weight, slope]| ops.mul(ops.mul(weight, scale), ops.sub(slope, mean)));
        }));
        let part = |of_products: Matrix, keys: Matrix, bias: usize| [
            PackedMatrix::from_transposed(cpu, precision, keys).apply(cpu, of_products),
            transposed_product(cpu, precision, of_products, Matrix::new(&self.queries(cpu, job, bias), size)),
        ];
        let [of_queries, of_keys] = part(Matrix::new(&of_scores, length), keys, 0);
        let of_distances = self.distances.map(|distances| {
            let keys = distances.own(job);
            let mut of_products = Buffer::zeroed(job.queries.len() * keys.rows());
            for (row, of_scores) in of_scores.chunks_exact(length).enumerate() {
                of_products[distances.scores(job, row)].copy_from_slice(of_scores);
            }
            part(Matrix::new(&of_products, keys.rows()), keys, 1)
        });
        ([of_queries, of_keys, transposed_product(cpu, precision, weights, gradient)], of_distances)
    }
}

impl<'a> Distances<'a> {
    fn used(self, job: &Job) -> Range<usize> {
        self.shift.used(self.keys.rows(), job.keys.len())
    }

    /// Where the scores of a job's query are in its `[queries, used positions]` products.
    fn scores(self, job: &Job, row: usize) -> Range<usize> {
        let scores = self.shift.scores(job.offset + row, job.keys.len());
        let skipped = job.offset * self.used(job).len();
        scores.start - skipped..scores.end - skipped
    }

    fn own(self, job: &Job) -> Matrix<'a> {
        self.keys.slice(self.used(job), job.columns.clone())
    }
}

/// Adds a block to a rectangle of a matrix whose rows are `stride` long.
fn add_block(
    cpu: Cpu,
    block: &[f32],
    rows: Range<usize>,
    columns: Range<usize>,
    out: &mut [f32],
    stride: usize,
) {
    dispatch!(cpu, |isa| for (row, values) in rows.zip(block.chunks_exact(columns.len())) {
        add_to(isa, values, &mut out[row * stride..][columns.clone()]);
    });
}
