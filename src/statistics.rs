//! How much faster one program is than another, and how sure that is.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

/// At 95%, one comparison in twenty of a program with itself would claim a difference.
pub(crate) const CONFIDENCE: f64 = 0.99;

/// Fewer pairs than this leave too little after trimming.
pub(crate) const FEWEST_PAIRS: usize = 5;

/// A ratio of times with its confidence interval.
#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct Ratio {
    pub(crate) estimate: f64,
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl Ratio {
    /// `before / after`, from runs that were made in pairs.
    ///
    /// Pairing cancels a machine's slow drift. The estimate is the 20% trimmed mean of the pairs' log ratios, with
    /// Tukey and McLaughlin's interval, so that a few disturbed runs neither move it nor hide a real difference.
    pub(crate) fn of_pairs(before: &[f64], after: &[f64]) -> Self {
        let logs = sorted(before.iter().zip(after).map(|(before, after)| (before / after).ln()));
        assert!(logs.len() >= FEWEST_PAIRS);
        let trimmed = &logs[logs.len() / 5..logs.len() - logs.len() / 5];
        let winsorised: Vec<f64> = logs.iter().map(|log| log.clamp(trimmed[0], trimmed[trimmed.len() - 1])).collect();
        let winsorised_mean = mean(&winsorised);
        let squares: f64 = winsorised.iter().map(|log| (log - winsorised_mean).powi(2)).sum();
        let kept = trimmed.len() as f64;
        let standard_error = (squares / (kept * (kept - 1.0))).sqrt();
        let student = StudentsT::new(0.0, 1.0, kept - 1.0).expect("there are degrees of freedom left");
        let margin = student.inverse_cdf(0.5 + CONFIDENCE / 2.0) * standard_error;
        let centre = mean(trimmed);
        Self { estimate: centre.exp(), low: (centre - margin).exp(), high: (centre + margin).exp() }
    }

    pub(crate) fn inverse(self) -> Self {
        Self { estimate: self.estimate.recip(), low: self.high.recip(), high: self.low.recip() }
    }

    pub(crate) fn includes(self, ratio: f64) -> bool {
        (self.low..=self.high).contains(&ratio)
    }
}

pub(crate) fn median(values: &[f64]) -> f64 {
    let values = sorted(values.iter().copied());
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

#[cfg(test)]
mod tests {
    use proptest::prelude::Rng;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;

    /// Of 500 simulated benchmarks on a drifting machine with a disturbed run in ten, how many intervals hold `claim`.
    fn intervals_holding(claim: f64, true_ratio: f64, pairs: usize) -> usize {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
        let mut uniform = move || f64::from(random.next_u32()) / f64::from(u32::MAX);
        let mut time = |base: f64, pair: usize| {
            let disturbance = if uniform() < 0.1 { uniform() } else { 0.0 };
            base * (1.0 + pair as f64 * 0.02) * (1.0 + 0.04 * (uniform() + uniform()) + disturbance)
        };
        let holds = |_: &usize| {
            let (before, after): (Vec<_>, Vec<_>) =
                (0..pairs).map(|pair| (time(true_ratio, pair), time(1.0, pair))).unzip();
            Ratio::of_pairs(&before, &after).includes(claim)
        };
        (0..500).filter(holds).count()
    }

    #[test]
    fn the_interval_holds_the_true_ratio() {
        for pairs in [FEWEST_PAIRS, 9, 20, 50] {
            for ratio in [1.0, 0.5, 3.0] {
                let held = intervals_holding(ratio, ratio, pairs);
                assert!(held >= 485, "{held} of 500 with {pairs} pairs");
            }
        }
    }

    #[test]
    fn a_tenth_is_told_from_noise() {
        assert!(intervals_holding(1.0, 1.1, 20) < 75);
    }

    #[test]
    fn a_worked_example() {
        // Log ratios 0.1, 0.2, 0.3 remain; winsorised squares sum to 0.04; t(0.995, 2) is 9.925.
        let ratio = Ratio::of_pairs(&[-5.0, 0.1, 0.2, 0.3, 9.0].map(f64::exp), &[1.0; 5]);
        assert!((ratio.estimate.ln() - 0.2).abs() < 1e-9);
        assert!((ratio.high.ln() - 0.2 - 9.925 * (0.04f64 / 6.0).sqrt()).abs() < 1e-3);
        assert!((ratio.inverse().low * ratio.high - 1.0).abs() < 1e-9);
    }

    #[test]
    fn identical_times_are_no_difference() {
        assert!(Ratio::of_pairs(&[2.0; 5], &[2.0; 5]).includes(1.0));
    }

    #[test]
    fn medians() {
        assert_eq!(median(&[3.0, 1.0, 2.0]), 2.0);
        assert_eq!(median(&[4.0, 1.0, 2.0, 3.0]), 2.5);
    }
}
