//! Pairing found trees with labelled ones.

use std::collections::HashMap;

use rstar::RTree;
use rstar::primitives::GeomWithData;
use serde::{Deserialize, Serialize};

/// A point in space, so that distances hold across coordinate systems and the 180th meridian.
pub type Place = [f64; 3];

pub(super) struct Index(RTree<GeomWithData<Place, usize>>);

impl Index {
    pub fn of(places: impl IntoIterator<Item = Place>) -> Self {
        Self(RTree::bulk_load(
            places.into_iter().zip(0..).map(|(place, at)| GeomWithData::new(place, at)).collect(),
        ))
    }

    pub fn near(&self, place: Place, reach: f64) -> impl Iterator<Item = usize> {
        self.0.locate_within_distance(place, reach * reach).map(|point| point.data)
    }

    pub fn any_near(&self, place: Place, reach: f64) -> bool {
        self.near(place, reach).next().is_some()
    }
}

/// Whether each found tree adds a pair to the largest pairing of the trees up to it with labels of their
/// class within `reach`. A label without a class pairs with any tree.
pub fn matches(found: &[(Place, u32)], labels: &[(Place, Option<u32>)], reach: f64) -> Vec<bool> {
    let index = Index::of(labels.iter().map(|&(place, _)| place));
    let (mut tree_of, mut label_of) = (vec![None; labels.len()], vec![None; found.len()]);
    let add = |new: usize| {
        // Searches for a chain of trees that can each move on to another label, the last to a free one.
        let (mut wanted_by, mut open) = (HashMap::new(), vec![new]);
        while let Some(tree) = open.pop() {
            let (place, class) = found[tree];
            for label in index.near(place, reach) {
                if labels[label].1.is_some_and(|own| own != class) || wanted_by.contains_key(&label) {
                    continue;
                }
                wanted_by.insert(label, tree);
                if let Some(holder) = tree_of[label] {
                    open.push(holder);
                    continue;
                }
                let mut freed = Some(label);
                while let Some(label) = freed {
                    tree_of[label] = Some(wanted_by[&label]);
                    freed = label_of[wanted_by[&label]].replace(label);
                }
                return true;
            }
        }
        false
    };
    (0..found.len()).map(add).collect()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub found: usize,
    pub labelled: usize,
    pub hits: usize,
}

impl Tally {
    pub fn of(matches: &[bool], labelled: usize) -> Self {
        Self { found: matches.len(), labelled, hits: matches.iter().filter(|&&is_hit| is_hit).count() }
    }

    pub fn precision(self) -> f64 {
        self.hits as f64 / self.found.max(1) as f64
    }

    pub fn recall(self) -> f64 {
        self.hits as f64 / self.labelled.max(1) as f64
    }

    pub fn f1(self) -> f64 {
        2.0 * self.hits as f64 / (self.found + self.labelled).max(1) as f64
    }
}
