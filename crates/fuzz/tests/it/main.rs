//! Each fuzz target, on its seeds and on seeded mutations of them. An input that once failed is kept as a seed.

#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

use std::fs;
use std::panic::catch_unwind;
use std::path::Path;

use fastrand::Rng;

const MUTANTS: usize = 2000;

fn check(name: &str, target: fn(&[u8])) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/seeds").join(name);
    let mut seeds: Vec<_> = fs::read_dir(folder).unwrap().map(|it| fs::read(it.unwrap().path()).unwrap()).collect();
    seeds.sort();
    let mut rng = Rng::with_seed(1);
    let mutants: Vec<_> = (0..MUTANTS).map(|_| mutant(&seeds, &mut rng)).collect();
    for input in seeds.iter().chain(&mutants) {
        assert!(catch_unwind(|| target(input)).is_ok(), "the input was \"{}\"", input.escape_ascii());
    }
}

/// A seed in which some short stretches are replaced: by nothing, by a random byte, or by a piece of any seed.
fn mutant(seeds: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = rng.choice(seeds).unwrap().clone();
    for _ in 0..rng.u32(1..4) {
        let donor = rng.choice(seeds).unwrap();
        let replacement = match rng.u32(..3) {
            0 => Vec::new(),
            1 => vec![rng.u8(..)],
            _ => donor[stretch(donor, rng)].to_vec(),
        };
        bytes.splice(stretch(&bytes, rng), replacement);
    }
    bytes
}

fn stretch(bytes: &[u8], rng: &mut Rng) -> std::ops::Range<usize> {
    let start = rng.usize(..=bytes.len());
    start..bytes.len().min(start + rng.choice([0, 1, 1, 2, 5, 20]).unwrap())
}

#[test]
fn hcl_parses_and_formats() {
    check("hcl", tempeh_fuzz::hcl);
}

#[test]
fn expressions_evaluate() {
    check("expressions", tempeh_fuzz::expressions);
}

#[test]
fn values_decode() {
    check("values", tempeh_fuzz::values);
}

#[test]
fn stored_files_decode() {
    check("stored", tempeh_fuzz::stored);
}

#[test]
fn names_parse() {
    check("names", tempeh_fuzz::names);
}
