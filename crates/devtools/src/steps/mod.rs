//! Steps through a C program in gdb, and checks every value shown against the unoptimised program.
//!
//! The reference is clang's `-O0`, run once with uninitialised variables set to a pattern and once with
//! zeros. Only the values on which both runs agree are judged.

mod compare;
mod trace;

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use object::{Object, ObjectSymbol, SymbolKind};

pub use self::compare::Report;
use crate::process::CommandRun;
use crate::{Trueline, cached};

/// A program, and how much of it to step through.
pub struct Session<'a> {
    /// Its sources and flags, for either compiler.
    pub arguments: &'a [OsString],
    /// How many steps to take from the first call of each function.
    pub steps: u32,
    /// A folder in which this program's reference is kept, to be made if it does not exist.
    pub reference: &'a Path,
}

impl Session<'_> {
    /// Compares the program at `level`, such as `-O2`, with the reference.
    pub fn check(&self, trueline: &Trueline, level: &str) -> Result<Report> {
        let folder = cached(self.reference.to_owned(), |folder| self.record_reference(folder))?;
        let functions =
            Vec::from_iter(fs::read_to_string(folder.join("functions"))?.lines().map(String::from));
        let reference =
            trace::common(trace::read(&folder.join("pattern"))?, &trace::read(&folder.join("zero"))?)?;
        let scratch = tempfile::tempdir()?;
        let (executable, trace) = (scratch.path().join("program"), scratch.path().join("trace"));
        self.build(trueline.command("cc").arg(level), &executable)?;
        trace::record(&executable, &functions, self.steps, &trace)?;
        Ok(compare::compare(&reference, &trace::read(&trace)?))
    }

    fn record_reference(&self, folder: &Path) -> Result<()> {
        fs::create_dir(folder)?;
        let scratch = tempfile::tempdir()?;
        let executable = scratch.path().join("program");
        for fill in ["pattern", "zero"] {
            self.build(Command::new("clang-22").arg(format!("-ftrivial-auto-var-init={fill}")), &executable)?;
            let functions = functions(&executable)?;
            fs::write(folder.join("functions"), functions.join("\n"))?;
            trace::record(&executable, &functions, self.steps, &folder.join(fill))?;
        }
        Ok(())
    }

    fn build(&self, compiler: &mut Command, executable: &Path) -> Result<()> {
        compiler.args(["-g", "-w"]).args(self.arguments).arg("-o").arg(executable).run().map(drop)
    }
}

fn functions(executable: &Path) -> Result<Vec<String>> {
    let bytes = fs::read(executable)?;
    let file = object::File::parse(&*bytes)?;
    let defined = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition());
    let mut names = defined.map(|symbol| Ok(symbol.name()?.to_owned())).collect::<Result<Vec<_>>>()?;
    names.sort();
    names.dedup();
    Ok(names)
}
