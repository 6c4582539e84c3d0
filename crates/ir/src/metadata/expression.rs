//! `DIExpression`: how a variable's value or address follows from IR values.

use crate::Context;

/// An interned `DIExpression`. The default is the empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Expr(pub(super) u32);

impl Expr {
    pub const EMPTY: Expr = Expr(0);
}

/// The opcodes that the compiler itself interprets or creates.
pub mod dw_op {
    pub const DEREF: u64 = 0x06;
    pub const CONSTU: u64 = 0x10;
    pub const CONSTS: u64 = 0x11;
    pub const AND: u64 = 0x1a;
    pub const DIV: u64 = 0x1b;
    pub const MINUS: u64 = 0x1c;
    pub const MOD: u64 = 0x1d;
    pub const MUL: u64 = 0x1e;
    pub const OR: u64 = 0x21;
    pub const PLUS: u64 = 0x22;
    pub const PLUS_UCONST: u64 = 0x23;
    pub const SHL: u64 = 0x24;
    pub const SHR: u64 = 0x25;
    pub const SHRA: u64 = 0x26;
    pub const XOR: u64 = 0x27;
    pub const EQ: u64 = 0x29;
    pub const GE: u64 = 0x2a;
    pub const GT: u64 = 0x2b;
    pub const LE: u64 = 0x2c;
    pub const LT: u64 = 0x2d;
    pub const NE: u64 = 0x2e;
    pub const BREG0: u64 = 0x70;
    pub const BREG31: u64 = 0x8f;
    pub const REGX: u64 = 0x90;
    pub const BREGX: u64 = 0x92;
    pub const DEREF_SIZE: u64 = 0x94;
    pub const STACK_VALUE: u64 = 0x9f;
    pub const LLVM_FRAGMENT: u64 = 0x1000;
    pub const LLVM_CONVERT: u64 = 0x1001;
    pub const LLVM_TAG_OFFSET: u64 = 0x1002;
    pub const LLVM_ENTRY_VALUE: u64 = 0x1003;
    pub const LLVM_IMPLICIT_POINTER: u64 = 0x1004;
    pub const LLVM_ARG: u64 = 0x1005;
    pub const LLVM_EXTRACT_BITS_SEXT: u64 = 0x1006;
    pub const LLVM_EXTRACT_BITS_ZEXT: u64 = 0x1007;

    /// How many words follow an opcode.
    pub fn argument_count(opcode: u64) -> usize {
        match opcode {
            BREGX | LLVM_FRAGMENT | LLVM_CONVERT | LLVM_EXTRACT_BITS_SEXT | LLVM_EXTRACT_BITS_ZEXT => 2,
            CONSTU | CONSTS | PLUS_UCONST | BREG0..=BREG31 | REGX | DEREF_SIZE => 1,
            LLVM_TAG_OFFSET | LLVM_ENTRY_VALUE | LLVM_ARG => 1,
            _ => 0,
        }
    }
}

/// The part of a variable that a record describes, in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Fragment {
    pub offset: u64,
    pub size: u64,
}

impl Fragment {
    pub fn overlaps(self, other: Fragment) -> bool {
        self.offset < other.offset.saturating_add(other.size)
            && other.offset < self.offset.saturating_add(self.size)
    }
}

/// Splits words into operations: an opcode and its arguments each. A malformed last one is cut short.
pub fn operations(mut words: &[u64]) -> impl Iterator<Item = &[u64]> + Clone {
    std::iter::from_fn(move || {
        let len = 1 + dw_op::argument_count(*words.first()?);
        words.split_off(..len.min(words.len()))
    })
}

impl Context {
    pub fn intern_expr(&self, words: &[u64]) -> Expr {
        if words.is_empty() { Expr::EMPTY } else { Expr(self.metadata.expressions.intern_slice(words)) }
    }

    /// The opcodes and arguments of an expression.
    #[inline]
    pub fn expr(&self, expr: Expr) -> &[u64] {
        if expr == Expr::EMPTY { &[] } else { self.metadata.expressions.get(expr.0) }
    }

    /// The words before the fragment, and the fragment if there is one.
    #[inline]
    pub fn split_fragment(&self, expr: Expr) -> (&[u64], Option<Fragment>) {
        let words = self.expr(expr);
        match operations(words).last() {
            Some(&[dw_op::LLVM_FRAGMENT, offset, size]) => {
                (&words[..words.len() - 3], Some(Fragment { offset, size }))
            }
            _ => (words, None),
        }
    }

    /// The inverse of [`Self::split_fragment`].
    pub fn expr_with_fragment(&self, words: &[u64], fragment: Option<Fragment>) -> Expr {
        match fragment {
            Some(Fragment { offset, size }) => {
                self.intern_expr(&[words, &[dw_op::LLVM_FRAGMENT, offset, size]].concat())
            }
            None => self.intern_expr(words),
        }
    }
}
