//! An optimising compiler for LLVM IR whose code stays true in the debugger.
