//! The threshold, and the F1 to expect, from what each member found on ground that it had not seen.

use serde::{Deserialize, Serialize};

use super::member::settled;
use super::{Sighting, TOLERANCE, Tally, Terrain, matches, score_of};
use crate::Head;
use crate::flim::FittedHead;

/// The strengths that are tried as thresholds, in tenths, and how many neighbours on each side vouch for one.
const THRESHOLDS: std::ops::RangeInclusive<i16> = -25..=120;
const SMOOTHING: i16 = 7;
/// Thresholds whose F1 is within this share of the best are about as good as the best.
const SLACK: f64 = 0.02;
/// The most that a lower one may count, against the labels.
const MOST_EXCESS: f64 = 1.05;
const LEAST_LABELLED_SHARE: f64 = 0.55;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Calibration {
    /// The threshold, for the members as they are.
    strength: f32,
    pub held_out: Tally,
    /// An estimate of how many of the trees on labelled ground have a label.
    pub labelled_share: f64,
    /// Whether so many trees have none that no threshold can be judged.
    pub lacks_labels: bool,
}

impl Calibration {
    /// Returns the threshold on the head's scores. Heads grow very sure of themselves on their training ground,
    /// so a head of one class is moved to score 0.5 at the threshold.
    pub fn apply(&self, head: &mut FittedHead) -> f32 {
        match head {
            FittedHead::Conv { linear, .. } if linear.biases.len() == 2 => {
                linear.biases[0] += self.strength;
                0.5
            }
            _ => score_of(Head::Conv, self.strength),
        }
    }
}

pub fn calibrate(terrain: &Terrain, sightings: Vec<Sighting>) -> Calibration {
    let (seen, truth) = (settled(sightings, |seen| seen, terrain.lattice.spacing), terrain.truth(|_| true));
    let found: Vec<_> = seen.iter().map(|seen| (seen.place, seen.class)).collect();
    let hits = matches(&found, &truth, TOLERANCE * terrain.crown);
    let tally = |tenths: i16| {
        Tally::of(&hits[..seen.partition_point(|seen| seen.strength > f32::from(tenths) / 10.0)], truth.len())
    };
    // The best F1 of a few hundred trees is partly luck, so the middle of a plateau is a better choice.
    let smoothed = |tenths: i16| (-SMOOTHING..=SMOOTHING).map(|step| tally(tenths + step).f1()).sum::<f64>();
    let most = THRESHOLDS.map(smoothed).fold(0.0, f64::max);
    let plateau =
        |slack: f64| Vec::from_iter(THRESHOLDS.filter(|&tenths| smoothed(tenths) >= most * (1.0 - slack)));
    let top = plateau(SLACK / 2.0);
    let middle = top.get(top.len() / 2).copied().unwrap_or(0);
    // The joined head has fewer false positives than its members, and other flights score lower than this one.
    let keeps_count =
        |&tenths: &i16| tenths < middle && tally(tenths).found as f64 <= MOST_EXCESS * truth.len() as f64;
    let best = plateau(SLACK).into_iter().find(keeps_count).unwrap_or(middle);
    let classless: Vec<_> = truth.iter().map(|&(place, _)| (place, None)).collect();
    let hits = matches(&found, &classless, TOLERANCE * terrain.crown);
    let labelled_share = labelled_share(&hits, truth.len());
    // A weak detector's precision falls as it finds more. One that finds unclicked trees keeps the same.
    let is_steady = precision_at(&hits, truth.len(), 0.85).is_some_and(|late| late > 0.6 * labelled_share);
    let lacks_labels = labelled_share < LEAST_LABELLED_SHARE && is_steady;
    Calibration { strength: f32::from(best) / 10.0, held_out: tally(best), labelled_share, lacks_labels }
}

/// The strongest peaks are nearly all trees, so the share of them with a label is that of all trees.
pub(super) fn labelled_share(hits: &[bool], labelled: usize) -> f64 {
    precision_at(hits, labelled, 0.5).unwrap_or(1.0)
}

/// `hits` are in order of strength.
fn precision_at(hits: &[bool], labelled: usize, recall: f64) -> Option<f64> {
    let wanted = (recall * labelled as f64).ceil() as usize;
    let (rank, _) = hits.iter().enumerate().filter(|&(_, &is_hit)| is_hit).nth(wanted.checked_sub(1)?)?;
    Some(wanted as f64 / (rank + 1) as f64)
}
