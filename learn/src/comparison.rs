//! Whether one method is better than another.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::metrics::Spread;

/// Scores closer than this differ only in the order of their sums.
const TIE: f64 = 1e-9;

#[derive(Clone, Copy, Debug)]
pub struct TTest {
    /// The mean over the splits.
    pub difference: f64,
    pub t: f64,
    /// Two-sided.
    pub p: f64,
}

impl TTest {
    /// Nadeau and Bengio's corrected resampled t-test, on two methods' differences over the same splits.
    /// Splits share training rows, so the variance of the mean keeps a part that no repeat removes: the
    /// ratio of test rows to training rows. With a single split there is no test.
    pub fn corrected(differences: &[f64], test_to_train: f64) -> Option<Self> {
        let count = differences.len() as f64;
        let distribution = StudentsT::new(0.0, 1.0, count - 1.0).ok()?;
        let Spread { mean, std } = Spread::of(differences.iter().copied());
        let t = if mean.abs() < TIE { 0.0 } else { mean / (std * (count.recip() + test_to_train).sqrt()) };
        // Accuracies on few rows often differ by the same amount in every split. That gives no variance to
        // test against, and the evidence is then only that all the signs agree.
        let p = if std < TIE && t != 0.0 { (1.0 - count).exp2() } else { 2.0 * distribution.sf(t.abs()) };
        Some(Self { difference: mean, t, p })
    }
}

/// The highest score has rank 1, and tied scores share the mean of their ranks.
pub fn ranks(scores: &[f64]) -> Vec<f64> {
    let above = |least: f64| scores.iter().filter(|&&other| other > least).count() as f64;
    scores.iter().map(|score| (above(score + TIE) + above(score - TIE) + 1.0) / 2.0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_corrected_test_agrees_with_a_closed_form() {
        // With two degrees of freedom, p = 1 - t / √(2 + t²).
        let TTest { t, p, .. } = TTest::corrected(&[0.01, 0.03, 0.05], 0.5).unwrap();
        assert!((t - 1.5 / (5.0_f64 / 6.0).sqrt()).abs() < 1e-12);
        assert!((p - (1.0 - t / (2.0 + t * t).sqrt())).abs() < 1e-9);
        assert_eq!(TTest::corrected(&[0.0, 0.0], 1.0).unwrap().p, 1.0);
        assert!(TTest::corrected(&[0.1], 1.0).is_none());
    }

    #[test]
    fn equal_differences_prove_no_more_than_their_signs() {
        let p = |differences: &[f64]| TTest::corrected(differences, 1.0).unwrap().p;
        assert!((p(&[0.125, 0.125]) - 0.5).abs() < 1e-12);
        assert!((p(&[0.3, 0.1 + 0.2, 0.3]) - 0.25).abs() < 1e-12);
    }

    #[test]
    fn ties_share_their_ranks() {
        assert_eq!(ranks(&[0.3, 0.9, 0.1 + 0.2, 0.2]), [2.5, 1.0, 2.5, 4.0]);
    }
}
