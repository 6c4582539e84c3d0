//! Passes over the whole module, apart from inlining.

pub(crate) mod arguments;
pub(crate) mod constant_globals;
pub(crate) mod dead_globals;
pub(crate) mod facts;
pub(crate) mod references;
