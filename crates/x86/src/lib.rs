//! Trueline's x86-64 back end.

pub mod mir;
