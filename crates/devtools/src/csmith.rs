//! Csmith's random programs, each of which must print the checksum that it prints under gcc.
//!
//! All that does not depend on Trueline is kept in a folder for each seed: `program.c`, `expected.txt` (absent
//! if the program runs too long) and clang's bitcode.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::CommandRun;
use crate::{Trueline, Verdict, cached, clang_front_end, consistency};

const HEADERS: &str = "-I/usr/include/csmith";

/// Nearly all programs that end at all do so at once.
const REFERENCE_SECONDS: u64 = 1;
const OUR_SECONDS: u64 = 10;

/// Compiles the program of `seed` at each of `levels`, such as `-O2`, and compares it with gcc's. A thorough check
/// adds [`consistency::check_object`].
pub fn check(
    trueline: &Trueline,
    cache: &Path,
    seed: u64,
    levels: &[&str],
    is_thorough: bool,
) -> Result<Verdict> {
    let folder = cached(std::path::absolute(cache)?.join(seed.to_string()), |folder| generate(seed, folder))?;
    let Ok(expected) = fs::read_to_string(folder.join("expected.txt")) else {
        return Ok(Verdict::Skipped("runs too long under gcc"));
    };
    let scratch = tempfile::tempdir()?;
    let executable = scratch.path().join("program");
    for level in levels {
        let bitcode = bitcode(&folder, level)?;
        trueline.command("cc").arg(level).arg(&bitcode).arg("-o").arg(&executable).cpu_limit(60).run()?;
        if let Err(error) = Command::new(&executable).cpu_limit(OUR_SECONDS).expect_output(&expected) {
            // The two front ends read a few corners of C differently, such as the padding of a union.
            Command::new("clang-22")
                .args(["-O0", "-w", HEADERS])
                .arg(folder.join("program.c"))
                .arg("-o")
                .arg(&executable)
                .run()?;
            if Command::new(&executable).cpu_limit(OUR_SECONDS).expect_output(&expected).is_err() {
                return Ok(Verdict::Skipped("clang and gcc disagree"));
            }
            return Err(error).with_context(|| format!("{level} {}", bitcode.display()));
        }
        if is_thorough {
            consistency::check_object(trueline, &bitcode, level)
                .with_context(|| format!("{level} {}", bitcode.display()))?;
        }
    }
    Ok(Verdict::Agrees)
}

fn generate(seed: u64, folder: &Path) -> Result<()> {
    fs::create_dir(folder)?;
    // Two programs in three are smaller than Csmith's default, and take a third of the time.
    let functions = if seed.is_multiple_of(3) { "10" } else { "4" };
    Command::new("csmith")
        .args(["--max-funcs", functions])
        .args(["--seed", &seed.to_string(), "--output", "program.c"])
        .current_dir(folder)
        .run()?;
    Command::new("gcc")
        .args(["-O0", "-w", HEADERS, "program.c", "-o", "reference"])
        .current_dir(folder)
        .run()?;
    if let Ok(finished) = Command::new(folder.join("reference")).cpu_limit(REFERENCE_SECONDS).run() {
        fs::write(folder.join("expected.txt"), finished.stdout)?;
    }
    Ok(fs::remove_file(folder.join("reference"))?)
}

/// The optimising levels share the IR that clang emits for `-O2`.
fn bitcode(folder: &Path, level: &str) -> Result<PathBuf> {
    let (level, name) = if level == "-O0" { ("-O0", "O0.bc") } else { ("-O2", "O2.bc") };
    cached(folder.join(name), |bitcode| {
        clang_front_end(level)
            .args([HEADERS, "program.c", "-o"])
            .arg(bitcode)
            .current_dir(folder)
            .run()
            .map(drop)
    })
}
