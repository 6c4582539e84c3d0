//! Compares the readers and the text printer with LLVM 22 on a sample of LLVM's own tests, read in place.
//!
//! What LLVM accepts must come out of Trueline as the same module. What it rejects must be refused, by the
//! reader with a position or by the verifier.

use std::collections::HashMap;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use trueline_ir::verify::drop_invalid_debug_info;
use trueline_llvm::{ReadOptions, is_bitcode, print, read};

/// The release to compare. `TRUELINE_LLVM_RELEASES` names others, apart by spaces.
const RELEASE: &str = "21";

const EXCEPTIONS: [&str; 3] = [
    // LLVM's lexer trips over metadata that follows a summary. We read it.
    "21/Assembler/thinlto-summary.ll",
    // In dropping invalid debug info, LLVM misses a location inside a cycle of loop metadata. We drop it.
    "21/Verifier/llvm.loop-cu-strip-indirect.ll",
    // LLVM turns an old Objective-C marker into a module flag. We keep it as it is.
    "21/Bitcode/upgrade-objcretainrelease.ll.bc",
];

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/llvm-tests");
    let mut trials = Vec::new();
    if root.is_dir() {
        let mut files = Vec::new();
        for release in env::var("TRUELINE_LLVM_RELEASES").as_deref().unwrap_or(RELEASE).split(' ') {
            collect(&root.join(release), &mut files);
        }
        files.sort();
        for file in files.into_iter().filter(|file| !EXCEPTIONS.iter().any(|name| file.ends_with(name))) {
            let name = file.strip_prefix(&root).expect("found under the root").display().to_string();
            trials.push(Trial::test(name, move || compare(&fs::read(&file)?)));
        }
    } else {
        let skip = || Ok(Completion::ignored_with("skipped: ../shared/llvm-tests is absent"));
        trials.push(Trial::ignorable_test("llvm-tests", skip));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn collect(folder: &Path, files: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).expect("the folder is readable") {
        let path = entry.expect("the folder is readable").path();
        if path.is_dir() {
            collect(&path, files);
        } else if path.extension().is_some_and(|extension| extension == "ll" || extension == "bc") {
            files.push(path);
        }
    }
}

fn compare(input: &[u8]) -> Result<(), Failed> {
    let output = match read(input, &ReadOptions { file_name: "<stdin>".to_owned(), keep_names: true }) {
        // The formats from before opaque pointers are refused by name.
        Err(error) if error.message().starts_with("unsupported bitcode") => return Ok(()),
        Err(error) if error.span().is_none() && !is_bitcode(input) => {
            return Err(format!("an error with no position: {error}").into());
        }
        Err(error) => Err(format!("{error}, at byte {:?}", error.span())),
        Ok(mut module) => {
            drop_invalid_debug_info(&mut module).map(|_| print(&module)).map_err(|error| error.to_string())
        }
    };
    let (expected, output) = match (through_llvm(input), output) {
        (Err(_), Err(_)) => return Ok(()),
        (Err(cause), Ok(_)) => return Err(format!("accepted, but LLVM says: {cause}").into()),
        (Ok(_), Err(cause)) => return Err(format!("refused, but LLVM accepts it: {cause}").into()),
        (Ok(expected), Ok(output)) => (expected, output),
    };
    let actual = through_llvm(&output).map_err(|cause| format!("LLVM rejects our output: {cause}"))?;
    let [expected, actual] = [&expected, &actual].map(|text| canonical_lines(text));
    match (0..expected.len().max(actual.len())).find(|&line| expected.get(line) != actual.get(line)) {
        Some(line) => {
            Err(format!("expected {:?}\n but got {:?}", expected.get(line), actual.get(line)).into())
        }
        None => Ok(()),
    }
}

/// What LLVM prints for a module, or why it rejects it.
fn through_llvm(text: &[u8]) -> Result<String, String> {
    let mut input = tempfile::tempfile().expect("a temporary file");
    input.write_all(text).and_then(|()| input.rewind()).expect("the temporary file takes the module");
    let output = Command::new("opt-22").args(["-S", "-passes=verify"]).stdin(input).output();
    let output = output.expect("the tests need LLVM 22's tools, which scripts/test installs");
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() { Ok(stdout) } else { Err(stderr) }
}

/// LLVM's text without what depends on the order of uses or on the order in which it upgrades intrinsics:
/// comments, the numbers of attribute groups, and the places of intrinsics, of which it may leave unused ones.
fn canonical_lines(text: &str) -> Vec<String> {
    let groups: HashMap<&str, &str> =
        text.lines().filter_map(|line| line.strip_prefix("attributes ")?.split_once(" = ")).collect();
    let expand = |line: &str| {
        let words = line.split("; preds = ").next().unwrap_or(line).trim_end().split(' ');
        words
            .map(|word| *groups.get(word.trim_end_matches(',')).unwrap_or(&word))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let is_content =
        |line: &&str| !line.is_empty() && !line.starts_with([';', '^']) && !line.starts_with("attributes ");
    let intrinsic = |line: &str| {
        let (_, rest) = line.strip_prefix("declare ")?.split_once("@llvm.")?;
        Some(format!("@llvm.{}(", rest.split_once('(')?.0))
    };
    let (mut intrinsics, mut lines): (Vec<_>, Vec<_>) =
        text.lines().filter(is_content).map(expand).partition(|line| intrinsic(line).is_some());
    intrinsics.retain(|line| intrinsic(line).is_some_and(|name| text.matches(&name).nth(1).is_some()));
    intrinsics.sort();
    lines.extend(intrinsics);
    lines
}
