//! The keywords that stand for numbers and bits, shared by the reader and the printer.

use smallvec::SmallVec;
use trueline_ir::{Flags, MemoryLocation, SanitizerFlags};

/// Compares without a call of `memcmp`, which costs more than a short word does.
#[inline]
pub(crate) fn is_keyword(keyword: &str, word: &[u8]) -> bool {
    keyword.len() == word.len() && keyword.bytes().zip(word).all(|(expected, &byte)| expected == byte)
}

/// The value that `table` gives to `word`.
#[inline]
pub(crate) fn lookup<T: Copy>(table: &[(&str, T)], word: &[u8]) -> Option<T> {
    table.iter().find(|(keyword, _)| is_keyword(keyword, word)).map(|&(_, value)| value)
}

/// The keywords that together spell `bits`, taken greedily in the table's order, and the bits that are left.
pub(crate) fn split_bits(
    table: impl Iterator<Item = (&'static str, u64)>,
    mut bits: u64,
) -> (SmallVec<[&'static str; 4]>, u64) {
    let mut keywords = SmallVec::new();
    for (keyword, mask) in table {
        if mask != 0 && bits & mask == mask {
            bits &= !mask;
            keywords.push(keyword);
        }
    }
    (keywords, bits)
}

/// In the order of printing: a keyword for several bits comes before the keywords of those bits.
#[rustfmt::skip]
pub(crate) const FAST_MATH_FLAGS: &[(&str, Flags)] = &[
    ("fast", Flags::FAST), ("reassoc", Flags::REASSOC), ("nnan", Flags::NNAN), ("ninf", Flags::NINF),
    ("nsz", Flags::NSZ), ("arcp", Flags::ARCP), ("contract", Flags::CONTRACT), ("afn", Flags::AFN),
];
pub(crate) const WRAP_FLAGS: &[(&str, Flags)] = &[("nuw", Flags::NUW), ("nsw", Flags::NSW)];
pub(crate) const GEP_FLAGS: &[(&str, Flags)] =
    &[("inbounds", Flags::INBOUNDS.union(Flags::NSW)), ("nusw", Flags::NSW), ("nuw", Flags::NUW)];

/// The flags that an operation may have.
pub(crate) fn flags_of(op: &trueline_ir::Op) -> &'static [(&'static str, Flags)] {
    use trueline_ir::{BinaryOp::*, CastOp::*, Op};
    match op {
        Op::Binary(Add | Sub | Mul | Shl) | Op::Cast(Trunc) => WRAP_FLAGS,
        Op::Binary(UDiv | SDiv | LShr | AShr) => &[("exact", Flags::EXACT)],
        Op::Binary(Or) => &[("disjoint", Flags::DISJOINT)],
        Op::Binary(FAdd | FSub | FMul | FDiv | FRem) | Op::Cast(FpTrunc | FpExt) => FAST_MATH_FLAGS,
        Op::FNeg | Op::FCmp(_) | Op::Select | Op::Phi | Op::Call(_) => FAST_MATH_FLAGS,
        Op::Cast(ZExt | UiToFp) => &[("nneg", Flags::NNEG)],
        Op::ICmp(_) => &[("samesign", Flags::SAMESIGN)],
        Op::Gep { .. } => GEP_FLAGS,
        _ => &[],
    }
}

pub(crate) const SANITIZERS: &[(&str, SanitizerFlags)] = &[
    ("no_sanitize_address", SanitizerFlags::NO_ADDRESS),
    ("no_sanitize_hwaddress", SanitizerFlags::NO_HWADDRESS),
    ("sanitize_memtag", SanitizerFlags::MEMTAG),
    ("sanitize_address_dyninit", SanitizerFlags::ADDRESS_DYNINIT),
];

pub(crate) const MEMORY_LOCATIONS: &[(&str, MemoryLocation)] = &[
    ("argmem", MemoryLocation::Argument),
    ("inaccessiblemem", MemoryLocation::Inaccessible),
    ("errnomem", MemoryLocation::Errno),
    ("target_mem0", MemoryLocation::Target0),
    ("target_mem1", MemoryLocation::Target1),
];
pub(crate) const MEMORY_ACCESSES: &[(&str, u64)] =
    &[("none", 0), ("read", 1), ("write", 2), ("readwrite", 3)];

pub(crate) const CAPTURE_COMPONENTS: &[(&str, u64)] =
    &[("address", 3), ("address_is_null", 1), ("provenance", 12), ("read_provenance", 4)];

pub(crate) const ALLOC_KINDS: &[(&str, u64)] =
    &[("alloc", 1), ("realloc", 2), ("free", 4), ("uninitialized", 8), ("zeroed", 16), ("aligned", 32)];

#[rustfmt::skip]
pub(crate) const FLOAT_CLASSES: &[(&str, u64)] = &[
    ("all", 0x3ff), ("nan", 0x3), ("snan", 0x1), ("qnan", 0x2), ("inf", 0x204), ("ninf", 0x4), ("pinf", 0x200),
    ("zero", 0x60), ("nzero", 0x20), ("pzero", 0x40), ("sub", 0x90), ("nsub", 0x10), ("psub", 0x80),
    ("norm", 0x108), ("nnorm", 0x8), ("pnorm", 0x100),
];
