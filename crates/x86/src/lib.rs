//! Trueline's x86-64 back end.

pub mod expand;
pub mod features;
pub mod inline_asm;
pub mod layout;
pub mod mir;
