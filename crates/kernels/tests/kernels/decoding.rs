//! The two attentions of a decoder.

use otolith_kernels::{Cpu, KeyValues, Matrix, SelfAttention, cross_attention, tree_attention};

use crate::reference::{dot, softmax, widen};
use crate::support::{EXACT, Random, assert_close, targets, tolerance};

/// The number of heads, and their size.
const HEADS: [(usize, usize); 4] = [(1, 1), (3, 7), (2, 64), (2, 67)];

/// One query's output, and each head's weights, over some rows of keys and values.
fn reference(query: &[f32], memory: Matrix, rows: &[usize], size: usize) -> (Vec<f64>, Vec<Vec<f64>>) {
    let head_weights = |own: usize| {
        let score = |row: &usize| dot(&widen(&query[own..own + size]), &memory.row(*row)[own..]);
        softmax(&rows.iter().map(|row| score(row) / (size as f64).sqrt()).collect::<Vec<_>>())
    };
    let weights: Vec<_> = (0..query.len()).step_by(size).map(head_weights).collect();
    let mix = |column: usize| {
        let values: Vec<_> = rows.iter().map(|row| memory.row(*row)[query.len() + column]).collect();
        dot(&weights[column / size], &values)
    };
    ((0..query.len()).map(mix).collect(), weights)
}

#[test]
fn cross_attention_and_its_weights_match_the_reference() {
    /// The queries and the frames of each run.
    const RUNS: [(usize, usize); 5] = [(1, 1), (5, 150), (0, 9), (101, 33), (2, 64)];
    let mut random = Random::new();
    for (heads, size) in HEADS {
        let width = heads * size;
        let memories = RUNS.map(|(_, frames)| random.values(frames * 2 * width, 1.5));
        let memories = memories.each_ref().map(|values| Matrix::new(values, 2 * width));
        let own: Vec<_> = RUNS.iter().zip(memories).flat_map(|(run, memory)| vec![memory; run.0]).collect();
        let queries = random.values(own.len() * width, 1.5);
        let (mixed, weights): (Vec<_>, Vec<_>) = (queries.chunks(width).zip(own))
            .map(|(query, memory)| reference(query, memory, &Vec::from_iter(0..memory.rows()), size))
            .unzip();
        let watched = [heads - 1, 0];
        for (cpu, precision) in targets() {
            let (case, limit) =
                ((cpu, precision, size), tolerance(SelfAttention::product_precision(cpu, precision)));
            let packed = memories.map(|memory| KeyValues::new(cpu, precision, memory, heads));
            let runs: Vec<_> = RUNS.iter().map(|run| run.0).zip(&packed).collect();
            let (got, recorded) = cross_attention(cpu, Matrix::new(&queries, width), &runs, &watched);
            assert_close(&got, &mixed.concat(), limit, case);
            assert_eq!(recorded.iter().map(Vec::len).collect::<Vec<_>>(), [weights.len(); 2]);
            for (head, rows) in watched.into_iter().zip(recorded) {
                rows.iter().zip(&weights).for_each(|(got, all)| assert_close(got, &all[head], limit, case));
            }
            let (unwatched, recorded) = cross_attention(cpu, Matrix::new(&queries, width), &runs, &[]);
            assert!(*unwatched == *got && recorded.is_empty(), "{case:?}");
        }
    }
}

#[test]
fn tree_attention_matches_the_reference() {
    let mut random = Random::new();
    let paths =
        [vec![0], vec![0, 1, 3], vec![0, 2, 69], Vec::from_iter(0..70), Vec::from_iter((5..70).step_by(4))];
    for (heads, size) in HEADS {
        let width = heads * size;
        let [queries, history] = [paths.len() * width, 70 * 2 * width].map(|n| random.values(n, 1.5));
        let history = Matrix::new(&history, 2 * width);
        let rows = queries.chunks(width).zip(&paths);
        let expected: Vec<_> =
            rows.flat_map(|(query, path)| reference(query, history, path, size).0).collect();
        for cpu in Cpu::available() {
            let got = tree_attention(cpu, Matrix::new(&queries, width), history, &paths, heads);
            assert_close(&got, &expected, EXACT, (cpu, size));
        }
    }
}
