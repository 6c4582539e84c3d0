//! Passes that reason about values and memory within one function.

use crate::pass::FunctionPass;

/// The passes of this module.
pub(crate) const PASSES: &[FunctionPass] = &[];
