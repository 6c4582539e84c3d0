//! Damages valid modules at random. Whatever results is refused with a position, or is read and then
//! printed as text that reads back the same.

use trueline_ir::verify::drop_invalid_debug_info;
use trueline_llvm::{locate, print};

use crate::{SAMPLES, read, reprint};

const EDGE_CASES: [&str; 16] = [
    "0",
    "-1",
    "4294967295",
    "18446744073709551616",
    "void",
    "label",
    "metadata",
    "token",
    "null",
    "poison",
    "!{}",
    "\"",
    "{",
    "(",
    "...",
    "/*",
];

/// Splits text so that each piece is a word, a name, a number or one other byte.
fn pieces(text: &str) -> Vec<&[u8]> {
    let is_inner = |byte: u8| byte.is_ascii_alphanumeric() || b"_.".contains(&byte);
    text.as_bytes().chunk_by(|&a, &b| (is_inner(a) || b"%@!#-".contains(&a)) && is_inner(b)).collect()
}

fn mutate(original: &[&[u8]], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut pieces = original.to_vec();
    for _ in 0..random.usize(1..=2) {
        let at = random.usize(..pieces.len());
        let mut others = std::iter::repeat_with(|| original[random.usize(..original.len())]).take(100);
        let similar = others.find(|other| other[0] == pieces[at][0] && *other != pieces[at]).unwrap_or(b" ");
        match random.u8(..8) {
            0 => drop(pieces.remove(at)),
            1 => pieces.insert(at, original[random.usize(..original.len())]),
            2 => pieces[at] = EDGE_CASES[random.usize(..EDGE_CASES.len())].as_bytes(),
            3 if random.u8(..8) == 0 => pieces.truncate(at + 1),
            _ => pieces[at] = similar,
        }
    }
    pieces.concat()
}

/// Says whether the text was a valid module.
fn check(text: &[u8]) -> bool {
    let mut module = match read(text) {
        Ok(module) => module,
        Err(error) => {
            assert!(
                error.span().is_some_and(|span| span.start <= span.end && span.end <= text.len()),
                "{error}"
            );
            return false;
        }
    };
    if let Err(error) = drop_invalid_debug_info(&mut module) {
        assert!(locate(text, error.site()).is_none_or(|span| span.end <= text.len()));
        return false;
    }
    let settled = reprint(print(&module));
    assert_eq!(reprint(&settled), settled);
    true
}

#[test]
fn damaged_modules_never_panic() {
    let count = std::env::var("TRUELINE_MUTATIONS").map_or(600, |count| count.parse().unwrap());
    for (index, sample) in SAMPLES.iter().enumerate() {
        let (original, mut valid) = (pieces(sample), 0);
        for seed in 0..count {
            let text = mutate(&original, &mut fastrand::Rng::with_seed(seed));
            let outcome = std::panic::catch_unwind(|| check(&text));
            valid += u64::from(outcome.unwrap_or_else(|_| {
                panic!("sample {index}, seed {seed}:\n{}", String::from_utf8_lossy(&text))
            }));
        }
        assert!(0 < valid && valid < count, "the damage should sometimes matter, and sometimes not");
    }
}
