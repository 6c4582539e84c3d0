//! Runs generated programs before and after optimisation, in an interpreter that knows about poison.
//!
//! `TRUELINE_SEEDS=FIRST..END` runs other seeds than the usual few.

mod generate;
mod interpret;

use std::ops::Range;

use trueline_ir::{Module, OptLevel};
use trueline_llvm::ReadOptions;
use trueline_opt::{Pipeline, RunOptions};

use self::generate::Shape;

const INPUTS_PER_PROGRAM: usize = 12;

fn seeds(usual: u64) -> Range<u64> {
    let Ok(text) = std::env::var("TRUELINE_SEEDS") else { return 0..usual };
    let (first, end) = text.split_once("..").expect("FIRST..END");
    first.parse().expect("a number")..end.parse().expect("a number")
}

fn read(text: &str) -> Module {
    let options = ReadOptions { keep_names: true, ..ReadOptions::default() };
    trueline_llvm::read(text.as_bytes(), &options).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn argument(random: &mut fastrand::Rng) -> u64 {
    let edge = 1u64 << [7, 8, 15, 16, 31, 32, 63][random.usize(..7)];
    match random.u8(..6) {
        0 | 1 => random.u64(..10),
        2 => random.i64(-10..0) as u64,
        3 => edge.wrapping_add_signed(random.i64(-2..3)),
        4 => random.u64(..) >> random.u32(..64),
        _ => random.u64(..),
    }
}

/// Checks that whatever a program does without undefined behaviour, it still does after `pipeline`.
fn check(shape: Shape, usual_seeds: u64, pipeline: impl Fn(&mut fastrand::Rng) -> Pipeline) {
    let (mut compared, mut tried) = (0, 0);
    for seed in seeds(usual_seeds) {
        let mut random = fastrand::Rng::with_seed(seed);
        let text = generate::program(&mut random, shape);
        let (original, mut optimised) = (read(&text), read(&text));
        let options = RunOptions { verify_each: true, ..RunOptions::default() };
        if let Err(error) = trueline_opt::run(&mut optimised, &pipeline(&mut random), &options) {
            panic!("seed {seed}: {error}\n{text}");
        }
        for _ in 0..INPUTS_PER_PROGRAM {
            let numbers = [(); 3].map(|()| argument(&mut random));
            let overlap = random.u64(..4);
            tried += 1;
            let Ok(expected) = interpret::run(&original, numbers, overlap) else { continue };
            compared += 1;
            let found = interpret::run(&optimised, numbers, overlap);
            let refines = |found: &Vec<_>| {
                found.len() == expected.len()
                    && expected.iter().zip(found).all(|(old, new)| old.is_none() || old == new)
            };
            assert!(
                found.as_ref().is_ok_and(refines),
                "seed {seed}, {numbers:?}, {overlap}\nexpected {expected:?}\nfound {found:?}\n{text}\n{}",
                String::from_utf8_lossy(&trueline_llvm::print(&optimised)),
            );
        }
    }
    assert!(4 * compared > tried, "only {compared} of {tried} runs were free of undefined behaviour");
}

fn passes(names: &str) -> Pipeline {
    Pipeline::parse(names).expect("known passes")
}

#[test]
fn combining_keeps_the_value_of_an_expression() {
    check(Shape::Expressions, 1500, |_| passes("sroa,gvn,combine,gvn,combine,divide"));
}

#[test]
fn the_standard_pipelines_keep_behaviour() {
    use OptLevel::*;
    check(Shape::Statements, 200, |random| Pipeline::for_level([O2, O2, O3, Os, Oz, Og][random.usize(..6)]));
}

#[test]
fn passes_keep_behaviour_in_any_order() {
    let all = "sroa simplifycfg if-convert dce combine sccp gvn forward-copies dse thread rotate hoist unroll widen loop-idiom divide sink";
    let all: Vec<&str> = all.split(' ').collect();
    check(Shape::Statements, 200, |random| {
        let chosen: Vec<&str> = (0..10).map(|_| all[random.usize(..all.len())]).collect();
        passes(&format!("sroa,{}", chosen.join(",")))
    });
}
