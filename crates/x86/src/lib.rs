//! Trueline's x86-64 back end.

pub mod debug;
pub mod emit;
mod encode;
pub mod expand;
pub mod features;
mod flow;
pub mod inline_asm;
pub mod layout;
pub mod mir;
mod options;
mod passes;
mod regalloc;

pub use options::{FileType, Options, RelocationModel};
