//! The best pairing of two sets of talkers.

/// The column of each row, chosen so that the sum of `gains` (`[rows, columns]`) is greatest.
///
/// Where there are more rows than columns, some rows have none.
pub fn assign(gains: &[i64], rows: usize, columns: usize) -> Vec<Option<usize>> {
    let gains = gains.iter().map(|&gain| gain as f64).collect();
    let (paired_rows, paired_columns) =
        lsap::solve(rows, columns, &gains, true).expect("finite gains have a best assignment");
    let mut partners = vec![None; rows];
    for (row, column) in paired_rows.into_iter().zip(paired_columns) {
        partners[row] = Some(column);
    }
    partners
}
