//! How much of an epoch each language gets.

use std::collections::BTreeMap;

use fastrand::Rng;

/// Samples the languages with a temperature (Arivazhagan et al. 2019). An epoch is as long as the corpus.
pub(super) struct Balance {
    /// How often each utterance comes in an epoch, on average.
    repeats: Vec<f64>,
    /// Each language's share of the corpus, and of an epoch.
    shares: BTreeMap<String, [f64; 2]>,
}

impl Balance {
    /// Takes each utterance's language and seconds.
    pub fn new(utterances: &[(String, f64)], temperature: f64) -> Self {
        let mut seconds = BTreeMap::<_, f64>::new();
        utterances.iter().for_each(|(language, own)| *seconds.entry(language).or_default() += own);
        let weights = |own: &f64| [*own, own.powf(temperature.recip())];
        let totals = [0, 1].map(|at| seconds.values().map(|own| weights(own)[at]).sum::<f64>());
        let shares: BTreeMap<_, _> = (seconds.iter())
            .map(|(language, own)| ((*language).clone(), [0, 1].map(|at| weights(own)[at] / totals[at])))
            .collect();
        let repeats = utterances.iter().map(|(language, _)| shares[language][1] / shares[language][0]);
        Self { repeats: repeats.collect(), shares }
    }

    /// The utterances of an epoch. Each comes as often as it should, rounded up or down by chance.
    pub fn draw(&self, rng: &mut Rng) -> Vec<usize> {
        let counts = self.repeats.iter().map(|repeats| (repeats + rng.f64()) as usize);
        counts.enumerate().flat_map(|(index, count)| std::iter::repeat_n(index, count)).collect()
    }

    pub fn describe(&self) -> String {
        let shares = self
            .shares
            .iter()
            .map(|(code, [before, after])| format!("{code} {:.0}% ({:.0}%)", 100.0 * after, 100.0 * before));
        format!("Shares of an epoch (and of the corpus): {}.", shares.collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn languages_get_the_shares_that_the_temperature_gives() {
        let utterances: Vec<_> = (0..100).map(|at| (if at < 10 { "de" } else { "en" }.into(), 2.0)).collect();
        let mut rng = Rng::with_seed(0);
        assert!(Balance::new(&utterances, 1.0).draw(&mut rng).into_iter().eq(0..100));
        // The square roots of 10 and 90 are as 1 to 3.
        for (temperature, expected) in [(2.0, 25.0), (1000.0, 50.0)] {
            let balance = Balance::new(&utterances, temperature);
            let drawn: Vec<_> = (0..200).flat_map(|_| balance.draw(&mut rng)).collect();
            let german = drawn.iter().filter(|index| **index < 10).count();
            assert!((german as f64 / 200.0 - expected).abs() < 0.5 && drawn.len().abs_diff(20_000) < 200);
        }
    }
}
