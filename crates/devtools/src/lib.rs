//! Trueline's benchmark, corpus builder and program generators.
