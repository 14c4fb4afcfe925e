//! The little linear algebra that feature transforms need, on matrices of about a hundred rows.

/// Far more than Jacobi's method takes.
const MOST_SWEEPS: usize = 50;

/// `[row][column]`
pub(super) type Square = Vec<Vec<f64>>;

pub(super) fn identity(size: usize) -> Square {
    (0..size).map(|row| (0..size).map(|column| f64::from(row == column)).collect()).collect()
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `weights · rows`
pub(super) fn combine(weights: &[f64], rows: &[Vec<f64>]) -> Vec<f64> {
    let mut sums = vec![0.0; rows[0].len()];
    for (weight, row) in weights.iter().zip(rows) {
        sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
    }
    sums
}

/// Adds a share of the mean of the diagonal to it, so that too few frames still give an inverse.
pub(super) fn load_diagonal(matrix: &mut Square, share: f64) {
    let mean = matrix.iter().enumerate().map(|(index, row)| row[index]).sum::<f64>() / matrix.len() as f64;
    matrix.iter_mut().enumerate().for_each(|(index, row)| row[index] += (share * mean).max(1e-10));
}

/// By Gauss-Jordan elimination.
pub(super) fn inverse(matrix: &Square) -> Square {
    let size = matrix.len();
    let mut rows: Square =
        matrix.iter().zip(identity(size)).map(|(own, unit)| [&own[..], &unit].concat()).collect();
    for column in 0..size {
        let largest = (column..size).max_by(|a, b| rows[*a][column].abs().total_cmp(&rows[*b][column].abs()));
        rows.swap(column, largest.unwrap_or(column));
        let pivot: Vec<_> = rows[column].iter().map(|value| value / rows[column][column]).collect();
        for row in &mut rows {
            let factor = row[column];
            row.iter_mut().zip(&pivot).for_each(|(value, pivot)| *value -= factor * pivot);
        }
        rows[column] = pivot;
    }
    rows.into_iter().map(|row| row[size..].to_vec()).collect()
}

/// The eigenvalues of a symmetric matrix, largest first, each with its vector. By Jacobi's rotations.
pub(super) fn eigen(mut matrix: Square) -> Vec<(f64, Vec<f64>)> {
    let (size, mut vectors) = (matrix.len(), identity(matrix.len()));
    let negligible = 1e-12 * matrix.iter().map(|row| dot(row, row)).sum::<f64>().sqrt();
    for _ in 0..MOST_SWEEPS {
        let mut is_diagonal = true;
        for (p, q) in (0..size).flat_map(|q| (0..q).map(move |p| (p, q))) {
            if matrix[p][q].abs() <= negligible {
                continue;
            }
            is_diagonal = false;
            let (sin, cos) = (0.5 * (2.0 * matrix[p][q] / (matrix[q][q] - matrix[p][p])).atan()).sin_cos();
            let turn = |a: f64, b: f64| (cos * a - sin * b, sin * a + cos * b);
            matrix.iter_mut().for_each(|row| (row[p], row[q]) = turn(row[p], row[q]));
            for rows in [&mut matrix, &mut vectors] {
                let (before, after) = rows.split_at_mut(q);
                before[p].iter_mut().zip(&mut after[0]).for_each(|(a, b)| (*a, *b) = turn(*a, *b));
            }
        }
        if is_diagonal {
            break;
        }
    }
    let mut pairs: Vec<_> =
        vectors.into_iter().enumerate().map(|(index, own)| (matrix[index][index], own)).collect();
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    pairs
}
