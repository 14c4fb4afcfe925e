//! cpWER and DER against their peers' recorded answers, and against brute force.

mod cpwer;
mod der;

use serde::de::DeserializeOwned;

fn cases<T: DeserializeOwned>(lines: &str) -> impl Iterator<Item = T> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap())
}

/// The least total of `cost(row, column)` over every pairing of `0..size` with itself.
fn cheapest_pairing(size: usize, cost: impl Fn(usize, usize) -> i64) -> i64 {
    fn search(free: &[usize], cost: &impl Fn(usize, usize) -> i64) -> i64 {
        let total = |&column: &usize| {
            let rest: Vec<_> = free.iter().copied().filter(|&other| other != column).collect();
            cost(rest.len(), column) + search(&rest, cost)
        };
        free.iter().map(total).min().unwrap_or(0)
    }
    search(&Vec::from_iter(0..size), &cost)
}
