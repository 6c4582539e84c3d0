//! Analyses of control flow. Each is a snapshot: compute it again after changing edges.

mod cfg;
mod dominators;
mod loops;

pub use cfg::Cfg;
pub use dominators::Dominators;
pub use loops::{Loop, Loops};
