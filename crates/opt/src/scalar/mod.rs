//! Passes that reason about values and memory within one function.

pub mod fold;
pub mod int;
pub mod known;
pub mod pattern;
pub mod range;
mod simplify;

pub use self::simplify::simplify;
use crate::pass::FunctionPass;

/// The passes of this module.
pub(crate) const PASSES: &[FunctionPass] = &[];
