//! Building and repairing SSA form.
//!
//! - `promote` turns many stack slots into values at once, guided by the dominator tree.
//! - `updater` follows one value through a graph that a pass has just changed, and needs no analysis.

mod promote;
mod updater;

pub(crate) use promote::{Slot, promote};
pub use updater::{Updater, merge_definitions};
