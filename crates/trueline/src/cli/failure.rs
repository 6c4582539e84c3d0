//! How a command fails, and what the user is told.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{self, Write};
use std::panic::PanicHookInfo;
use std::path::Path;

use trueline::Diagnostic;

/// `EX_SOFTWARE`: lets a script tell a bug in the compiler from bad input, which gives 1.
pub const INTERNAL_ERROR_STATUS: u8 = 70;

pub type Result<T = ()> = std::result::Result<T, Failure>;

pub enum Failure {
    Error(Box<Diagnostic>),
    /// A bug of ours, with its message.
    Internal(String),
    /// The cause is on standard error already.
    Reported,
}

impl Failure {
    /// An error that is about no input in particular.
    pub fn new(message: impl ToString) -> Self {
        Diagnostic::error("trueline", message).into()
    }

    pub fn internal(file: &str, cause: impl std::fmt::Display) -> Self {
        Self::Internal(format!("{file}: internal error: {cause}"))
    }

    /// An error from the system, as in "cannot write 'a.o': disk full".
    pub fn io(action: &str, path: impl AsRef<Path>, error: io::Error) -> Self {
        Self::new(format!("cannot {action} '{}': {error}", path.as_ref().display()))
    }

    pub fn report(&self) {
        match self {
            Self::Error(diagnostic) => note(diagnostic),
            Self::Internal(message) => {
                note(format_args!("{message}\nThis is a bug in Trueline, not in your input."))
            }
            Self::Reported => {}
        }
    }

    pub fn status(&self) -> u8 {
        if matches!(self, Self::Internal(_)) { INTERNAL_ERROR_STATUS } else { 1 }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Error(Box::new(diagnostic))
    }
}

/// Writes a line to standard error in one piece, so that threads and parallel builds do not interleave.
pub fn note(message: impl std::fmt::Display) {
    // With standard error closed there is nobody left to tell.
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}

pub fn report_panic(panic: &PanicHookInfo<'_>) {
    let cause = panic.payload_as_str().unwrap_or("unknown cause");
    let place = panic.location().map(|location| format!(" ({location})")).unwrap_or_default();
    Failure::internal("trueline", format_args!("{cause}{place}")).report();
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        note(backtrace);
    }
}
