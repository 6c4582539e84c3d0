//! Reads and writes LLVM's text and bitcode as Trueline IR.
