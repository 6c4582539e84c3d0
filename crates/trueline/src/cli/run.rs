//! `trueline run`: builds a program in a temporary folder and runs it.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode};

use super::failure::{Failure, Result, note};
use super::{arguments, cc, files};

const HELP: &str = "\
Build a program and run it

Usage: trueline run [FLAGS] FILE... [-- ARGUMENTS]

The flags and files are those of `trueline cc`; the maths library is always linked. The arguments after `--`
go to the program, and its exit status becomes ours.
";

pub fn main(mut arguments: impl Iterator<Item = OsString>) -> Result<ExitCode> {
    let build_arguments = arguments::expand(arguments.by_ref().take_while(|argument| argument != "--"))?;
    if build_arguments.iter().any(|argument| argument == "--help") {
        return files::print(HELP).map(|()| ExitCode::SUCCESS);
    }
    let folder = files::temporary_folder()?;
    let program = cc::build_program(build_arguments, folder.path())?;
    let status = Command::new(&program).args(arguments).status();
    let status = status.map_err(|error| Failure::io("run", &program, error))?;
    let code = status.code().unwrap_or_else(|| {
        note(format_args!("trueline: the program was killed by {status}"));
        // As a shell reports it.
        128 + status.signal().unwrap_or_default()
    });
    Ok(ExitCode::from(code as u8))
}
