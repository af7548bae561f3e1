use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

/// A place in a tree of random numbers that grows from the job's seed. What is drawn at one place does not
/// depend on what was drawn elsewhere, or where, or when.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seed(pub u64);

impl Seed {
    pub fn numbered(self, number: usize) -> Self {
        Self(Self(self.rng().random::<u64>() ^ number as u64).rng().random())
    }

    pub fn named(self, name: &str) -> Self {
        name.bytes().fold(self, |seed, byte| seed.numbered(byte.into()))
    }

    /// A generator whose output is fixed by its definition, on any platform.
    pub fn rng(self) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(self.0)
    }
}
