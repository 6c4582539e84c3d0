//! LLVM's text form (`.ll`), in and out.

mod cursor;
mod dwarf_names;
mod keywords;
mod number;
mod outline;
mod read;

pub(crate) use read::{locate, read};
