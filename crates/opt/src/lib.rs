//! Trueline's optimisation passes and their runner.
