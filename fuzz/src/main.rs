//! The target that `ARBORA_FUZZ_TARGET` names, under libFuzzer. `scripts/fuzz` builds and runs it.

#![no_main]
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a panic is how a target reports a fault")]

mod damage;
mod targets;

use std::sync::LazyLock;

use arbora_learn::Seed;
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use rand::RngExt;

static TARGET: LazyLock<targets::Target> = LazyLock::new(|| {
    let name = std::env::var("ARBORA_FUZZ_TARGET").unwrap_or_default();
    targets::named(&name).expect("ARBORA_FUZZ_TARGET is series, markers, recipe or model")
});

fuzz_target!(|bytes: &[u8]| {
    TARGET(bytes);
});

fuzz_mutator!(|buffer: &mut [u8], size: usize, limit: usize, seed: u32| {
    let mut rng = Seed(seed.into()).rng();
    let mut mutant = if rng.random_ratio(1, 3) {
        damage::renumbered(&buffer[..size], &mut rng)
    } else {
        let size = fuzzer_mutate(buffer, size, limit);
        buffer[..size].to_vec()
    };
    if rng.random_ratio(7, 8) {
        mutant = damage::repacked(mutant);
    }
    mutant.truncate(limit);
    buffer[..mutant.len()].copy_from_slice(&mutant);
    mutant.len()
});
