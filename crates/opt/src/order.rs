//! The order of the function passes in the standard pipelines.
//!
//! The runner skips a pass if the function has not changed since that pass last ran, so a repeat is cheap.

/// Turns a front end's output into clean SSA, before the function's calls are considered for inlining.
pub(crate) const EARLY: &[&str] = &[];

/// Runs once the function's calls have been inlined. Its callers then inline the result.
pub(crate) const MAIN: &[&str] = &[];

/// Runs last, on the functions that are left when all inlining is done.
pub(crate) const LATE: &[&str] = &[];
