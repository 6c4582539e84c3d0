//! Memory operands, and the symbols and other anchors that they start from.

use super::{GlobalId, JumpTable, PoolEntry, Slot, VReg};

/// Something that the linker gives an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// A global of the module.
    Global(GlobalId),
    /// A name that the module need not declare, such as `memcpy`; see [`super::Function::external`].
    External(u32),
}

/// How an operand refers to a symbol. Those relative to `rip` take no base and no index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relocation {
    /// `sym(%rip)`
    Relative,
    /// `sym(base,index)`: a 32-bit address, for code that is not position-independent.
    Absolute,
    /// `sym@GOTPCREL(%rip)`
    GotPcRel,
    /// `sym@PLT`, the target of a direct call.
    Plt,
    /// `sym@TPOFF(base,index)`
    TpOff,
    /// `sym@GOTTPOFF(%rip)`
    GotTpOff,
    /// `sym@TLSGD(%rip)`; see [`super::Function::tls_address`].
    TlsGd,
}

/// The part of an address that is not known until the frame or the object file is laid out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Anchor {
    /// Nothing: just registers and a displacement.
    #[default]
    None,
    /// A frame slot. Like the other stack anchors, it takes an index but no base.
    Slot(Slot),
    /// The first stack argument of this function. The return address is at displacement -8.
    Incoming,
    /// The first stack argument of a call that this function makes.
    Outgoing,
    /// A symbol.
    Symbol(Symbol, Relocation),
    /// A constant. Like the two below, it is relative to `rip` and takes no base and no index.
    Pool(PoolEntry),
    /// A jump table.
    JumpTable(JumpTable),
    /// An address-taken block of this function; see [`super::Function::bind_label`].
    Label(u32),
}

impl Anchor {
    /// Whether it lies in the stack frame or among the stack arguments.
    pub fn is_on_stack(self) -> bool {
        matches!(self, Anchor::Slot(_) | Anchor::Incoming | Anchor::Outgoing)
    }
}

/// A segment override.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Segment {
    /// The flat address space.
    #[default]
    None,
    /// `%fs`, the thread pointer.
    Fs,
    /// `%gs`
    Gs,
}

/// `segment:[anchor + base + index * scale + disp]`, over registers of type `R`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<R = VReg> {
    /// The symbolic part.
    pub anchor: Anchor,
    /// A 64-bit register.
    pub base: Option<R>,
    /// A 64-bit register, or a vector one for a gather.
    pub index: Option<R>,
    /// 1, 2, 4 or 8.
    pub scale: u8,
    /// The displacement.
    pub disp: i32,
    /// The segment override.
    pub segment: Segment,
}

impl<R> Address<R> {
    /// The address of an anchor.
    pub fn at(anchor: Anchor) -> Self {
        Address { anchor, base: None, index: None, scale: 1, disp: 0, segment: Segment::None }
    }

    /// The address in a register.
    pub fn base(base: R) -> Self {
        Address { base: Some(base), ..Self::at(Anchor::None) }
    }

    /// The address of a frame slot.
    pub fn slot(slot: Slot) -> Self {
        Self::at(Anchor::Slot(slot))
    }

    /// A reference to a symbol.
    pub fn symbol(symbol: Symbol, relocation: Relocation) -> Self {
        Self::at(Anchor::Symbol(symbol, relocation))
    }

    /// This address plus `index * scale`.
    pub fn indexed(self, index: R, scale: u8) -> Self {
        Address { index: Some(index), scale, ..self }
    }

    /// This address plus a constant.
    pub fn offset(self, disp: i32) -> Self {
        Address { disp: self.disp + disp, ..self }
    }

    /// This address within a segment.
    pub fn in_segment(self, segment: Segment) -> Self {
        Address { segment, ..self }
    }

    /// This address over another type of register.
    pub fn map<S>(self, mut convert: impl FnMut(R) -> S) -> Address<S> {
        let Address { anchor, base, index, scale, disp, segment } = self;
        Address { anchor, base: base.map(&mut convert), index: index.map(convert), scale, disp, segment }
    }
}
