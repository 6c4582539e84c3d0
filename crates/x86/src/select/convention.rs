//! The System V calling convention: where each part of an argument or result goes.
//!
//! The front end has already turned C's structs into scalars and `byval` pointers.

use smallvec::SmallVec;
use trueline_ir::{AttrKind, Attributes, CallingConv, GlobalId, Type};

use super::Selector;
use super::parts::{Part, PartKind, scalar_class};
use crate::mir::{PReg, RegClass};

pub(super) const ARGUMENT_GPRS: [PReg; 6] = [PReg::RDI, PReg::RSI, PReg::RDX, PReg::RCX, PReg::R8, PReg::R9];
pub(super) const ARGUMENT_XMMS: u8 = 8;
/// C uses two of each kind. The others are LLVM's extension, for aggregates.
const RESULT_GPRS: [PReg; 3] = [PReg::RAX, PReg::RDX, PReg::RCX];
const RESULT_XMMS: u8 = 4;
const RESULT_X87S: usize = 2;

/// The most stack that the arguments of one call may take.
pub(super) const MAX_STACK_BYTES: u64 = 1 << 30;

/// Where one part of an argument is.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Reg(PReg),
    /// An offset among the stack arguments.
    Stack(i32),
}

/// How an argument is passed.
pub(super) enum Passing {
    Parts(SmallVec<[(Part, Place); 2]>),
    /// A copy of what it points to is among the stack arguments.
    Copy {
        offset: i32,
        size: u64,
    },
}

/// What the arguments so far have taken.
#[derive(Clone, Copy, Default)]
pub(super) struct Taken {
    pub gprs: usize,
    pub xmms: u8,
    pub stack: u64,
    pub stack_align: u64,
    pub is_variadic: bool,
}

impl Taken {
    /// The state before the first declared argument. A result in memory has its address passed first.
    pub fn new(is_variadic: bool, has_result_in_memory: bool) -> Taken {
        Taken { gprs: has_result_in_memory.into(), is_variadic, ..Taken::default() }
    }

    fn take_stack(&mut self, size: u64, align: u64) -> i32 {
        let offset = self.stack.next_multiple_of(align.clamp(8, MAX_STACK_BYTES));
        self.stack = offset.saturating_add(size).min(MAX_STACK_BYTES + 8).next_multiple_of(8);
        self.stack_align = self.stack_align.max(align.min(MAX_STACK_BYTES));
        offset.min(MAX_STACK_BYTES) as i32
    }

    fn take(&mut self, part: Part) -> Place {
        let size = u64::from(part.class.size());
        match part.kind {
            PartKind::Integer if self.gprs < ARGUMENT_GPRS.len() => {
                self.gprs += 1;
                Place::Reg(ARGUMENT_GPRS[self.gprs - 1])
            }
            // `va_arg` finds only 16 bytes of each register.
            PartKind::Float | PartKind::Vector
                if self.xmms < ARGUMENT_XMMS && !(self.is_variadic && size > 16) =>
            {
                self.xmms += 1;
                Place::Reg(PReg::xmm(self.xmms - 1))
            }
            PartKind::Vector => Place::Stack(self.take_stack(size.max(16), size.max(16))),
            PartKind::X87Significand => Place::Stack(self.take_stack(8, 16)),
            _ => Place::Stack(self.take_stack(size, size)),
        }
    }
}

/// Where one part of a result is.
#[derive(Clone, Copy)]
pub(super) enum ResultPlace {
    Reg(PReg),
    /// On the x87 stack, the first on top.
    X87,
}

pub(super) type ResultPlaces = SmallVec<[(RegClass, ResultPlace); 2]>;

impl Selector<'_> {
    /// Places the next argument.
    pub(super) fn pass(&mut self, taken: &mut Taken, ty: Type, attrs: &Attributes) -> Passing {
        use AttrKind::*;
        if let Some(kind) =
            [InAlloca, Preallocated, SwiftError, SwiftSelf, SwiftAsync].into_iter().find(|&it| attrs.has(it))
        {
            self.unsupported(format!("the `{}` attribute", kind.keyword()));
        }
        if let Some(copied) = attrs.ty(ByVal) {
            let (size, align) =
                (self.cx.alloc_size(copied), attrs.align().unwrap_or(self.cx.abi_align(copied)));
            return Passing::Copy { offset: taken.take_stack(size.max(8), align.bytes()), size };
        }
        let layout = self.layout(ty);
        // An `__int128` is never split between a register and the stack.
        let whole_on_stack =
            (ty == Type::I128 && taken.gprs + 2 > ARGUMENT_GPRS.len()).then(|| taken.take_stack(16, 16));
        let place = |part: Part| match whole_on_stack {
            Some(offset) => (part, Place::Stack(offset + part.offset)),
            None if attrs.has(Nest) => (part, Place::Reg(PReg::R10)),
            None => (part, taken.take(part)),
        };
        Passing::Parts(layout.into_iter().map(place).collect())
    }

    /// Where the parts of a result go. `None` if they are too many, so that the caller provides memory.
    pub(super) fn result_places(&self, ty: Type) -> Option<ResultPlaces> {
        if let Some(class) = scalar_class(ty) {
            let reg = if class.is_vector() { PReg::xmm(0) } else { PReg::RAX };
            return Some(smallvec::smallvec![(class, ResultPlace::Reg(reg))]);
        }
        let (mut gprs, mut xmms, mut x87s) = (RESULT_GPRS.into_iter(), 0..RESULT_XMMS, 0..RESULT_X87S);
        let place = |part: &Part| {
            let place = match part.kind {
                PartKind::Integer => ResultPlace::Reg(gprs.next()?),
                PartKind::Float | PartKind::Vector => ResultPlace::Reg(PReg::xmm(xmms.next()?)),
                PartKind::X87Significand => x87s.next().map(|_| ResultPlace::X87)?,
                PartKind::X87Exponent => ResultPlace::X87,
            };
            Some((part.class, place))
        };
        self.layout(ty).iter().map(place).collect()
    }

    /// The name of a convention that the System V one cannot stand in for. It can where both sides are
    /// ours, and a caller can where the callee merely saves more registers.
    pub(super) fn foreign_convention(&self, conv: CallingConv, defined: Option<GlobalId>) -> Option<String> {
        if matches!(conv, CallingConv::C | CallingConv::FAST | CallingConv::X86_64_SYSV) {
            return None;
        }
        let only_saves_more =
            matches!(conv, CallingConv::COLD | CallingConv::PRESERVE_MOST | CallingConv::PRESERVE_ALL);
        let is_compatible = only_saves_more && defined.is_none_or(|id| self.cx.global(id).linkage.is_local());
        (!is_compatible).then(|| format!("the calling convention `{conv}`"))
    }
}

/// The places of the parts of a result that is returned in memory, and the bytes that they take.
pub(super) fn result_in_memory(layout: &[Part]) -> (SmallVec<[Part; 8]>, u64) {
    // The lanes of a vector that is not packed share an offset, so a part is put past the one before it.
    let mut end = 0;
    let place = |&part: &Part| {
        let offset = part.offset.max(end);
        end = offset + part.bits.div_ceil(8) as i32;
        Part { offset, ..part }
    };
    (layout.iter().map(place).collect(), end as u64)
}
