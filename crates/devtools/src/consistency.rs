//! What must hold of any module, whatever it computes.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::CommandRun;
use crate::{Trueline, machine_code};

/// The object that `module` gives at `level` is the same for any number of threads, has valid DWARF, and has the
/// code that the module gives without its debug info. No pass leaves invalid IR, or code with no origin.
pub fn check_object(trueline: &Trueline, module: &Path, level: &str) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let compile = |module: &Path, threads: &str, flags: &[&str]| {
        let object = scratch.path().join(format!("{threads}.o"));
        let mut cc = trueline.command("cc");
        cc.env("TRUELINE_THREADS", threads)
            .args([level, "-c"])
            .args(flags)
            .arg(module)
            .arg("-o")
            .arg(&object);
        cc.run().map(|_| object)
    };
    let serial = compile(module, "1", &["--audit", "-verify-each"])?;
    for threads in ["2", "8"] {
        let is_same = fs::read(compile(module, threads, &[])?)? == fs::read(&serial)?;
        ensure!(is_same, "the object differs between 1 and {threads} threads");
    }
    Command::new("llvm-dwarfdump-22").args(["--verify", "--quiet"]).arg(&serial).run()?;

    // Only this level may spend instructions on the debugger.
    if level == "-Og" {
        return Ok(());
    }
    let stripped = scratch.path().join("stripped.bc");
    trueline.command("opt").arg("-strip-debug").arg(module).arg("-o").arg(&stripped).run()?;
    let is_same = machine_code(&compile(&stripped, "2", &[])?)? == machine_code(&serial)?;
    ensure!(is_same, "the code differs without debug info");
    Ok(())
}

/// LLVM prints the same module for `bitcode` as for what our text and our bitcode make of it.
pub fn check_round_trip(trueline: &Trueline, bitcode: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (text, binary) = (scratch.path().join("ours.ll"), scratch.path().join("ours.bc"));
    trueline.command("opt").arg("-S").arg(bitcode).arg("-o").arg(&text).run()?;
    trueline.command("opt").arg(&text).arg("-o").arg(&binary).run()?;
    let expected = as_llvm_prints(bitcode)?;
    for (form, ours) in [("text", text), ("bitcode", binary)] {
        let printed = as_llvm_prints(&ours).with_context(|| format!("LLVM refuses our {form}"))?;
        let difference = expected.iter().zip(&printed).find(|(expected, printed)| expected != printed);
        ensure!(
            expected == printed,
            "our {form} loses something; the first lines to differ are {difference:#?}"
        );
    }
    Ok(())
}

/// Without what depends on the file's name or on the order of use lists.
fn as_llvm_prints(module: &Path) -> Result<Vec<String>> {
    let text = Command::new("opt-22").args(["-passes=verify", "-S"]).arg(module).run()?.stdout;
    let lines = text.lines().filter(|line| !line.starts_with("; ModuleID"));
    Ok(lines.map(|line| line.split_once("; preds = ").map_or(line, |(label, _)| label).to_owned()).collect())
}
