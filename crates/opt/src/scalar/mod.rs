//! Passes that reason about values and memory within one function.
//!
//! Memory is always current: no pass here delays a store, or drops one that changes memory which the debugger
//! could show. They remove loads instead.

mod alias;
mod combine;
mod copies;
mod divide;
mod edit;
pub mod fold;
mod gvn;
pub mod int;
mod known;
mod loops;
pub mod pattern;
pub mod range;
mod roots;
mod sccp;
mod simplify;
mod sink;
mod stores;
mod tbaa;
mod thread;

pub use self::simplify::simplify;
use crate::pass::FunctionPass;

/// The passes of this module.
pub(crate) const PASSES: &[FunctionPass] = &[
    FunctionPass { name: "combine", aliases: &["instcombine", "instsimplify"], run: combine::run },
    FunctionPass { name: "sccp", aliases: &[], run: sccp::run },
    FunctionPass { name: "gvn", aliases: &["early-cse", "correlated-propagation"], run: gvn::run },
    FunctionPass { name: "forward-copies", aliases: &["memcpyopt"], run: copies::run },
    FunctionPass { name: "dse", aliases: &[], run: stores::run },
    FunctionPass { name: "thread", aliases: &["jump-threading"], run: thread::run },
    FunctionPass { name: "rotate", aliases: &["loop-rotate"], run: loops::rotate::run },
    FunctionPass { name: "hoist", aliases: &["licm"], run: loops::hoist::run },
    FunctionPass { name: "unroll", aliases: &["loop-unroll", "loop-unroll-full"], run: loops::unroll::run },
    FunctionPass { name: "widen", aliases: &["indvars"], run: loops::widen::run },
    FunctionPass { name: "loop-idiom", aliases: &["loop-deletion"], run: loops::idiom::run },
    FunctionPass { name: "divide", aliases: &[], run: divide::run },
    FunctionPass { name: "inline-sqrt", aliases: &["partially-inline-libcalls"], run: roots::run },
    FunctionPass { name: "sink", aliases: &[], run: sink::run },
];
