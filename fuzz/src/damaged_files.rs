//! The fuzzer's targets as seeded property tests: on their seeds, and on damaged copies of those.

#![allow(clippy::unwrap_used, reason = "helpers may unwrap, as the tests themselves do")]

mod damage;
mod targets;

use std::path::Path;

use arbora_formats::{extension, list_files, read_file};
use arbora_learn::Seed;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};

fn check(name: &str, folder: &str, is_seed: impl Fn(&Path) -> bool) {
    let target = targets::named(name).unwrap();
    let mut seeds = list_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    seeds.retain(|path| is_seed(path));
    for seed in &seeds {
        assert!(target(&read_file(seed).unwrap()), "{} was refused", seed.display());
    }

    let damage = (proptest::sample::select(seeds), vec(any::<u64>(), 0..3), vec(any::<(Index, u8)>(), 0..2));
    let config =
        ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let outcome = TestRunner::new(config).run(&damage, |(seed, renumberings, edits)| {
        let mut file = read_file(&seed).unwrap();
        for number in renumberings {
            file = damage::renumbered(&file, &mut Seed(number).rng());
        }
        for (place, byte) in edits {
            *place.get_mut(&mut file) = byte;
        }
        target(&damage::repacked(file));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn series_are_read_consistently_or_refused() {
    check("series", "seeds/series", |_| true);
}

#[test]
fn markers_read_back_or_are_refused() {
    check("markers", "seeds/markers", |_| true);
}

#[test]
fn recipes_read_back_or_are_refused() {
    check("recipe", "seeds/recipe", |_| true);
}

#[test]
fn models_predict_or_are_refused() {
    check("model", "../tests/stored", |path| extension(path) == "safetensors");
}
