//! Trueline's intermediate representation: modules, debug info, builder, verifier and analyses.
