//! What a function needs of its stack frame, and where everything ended up.
//!
//! ```text
//! stack arguments          Anchor::Incoming, which is the CFA
//! return address
//! saved rbp                rbp, if there is a frame pointer
//! saved registers
//! (padding to realign)
//! slots                    the base register, if the frame is both realigned and dynamic
//! (dynamic allocations)
//! outgoing arguments       rsp, Anchor::Outgoing
//! ```

use cranelift_entity::PrimaryMap;

use super::{Address, Anchor, PReg, RegSet, Slot};

/// The distance between the probes of a growing stack.
pub const PAGE_SIZE: i32 = 4096;

/// An object in the frame.
#[derive(Clone, Copy, Debug)]
pub struct SlotData {
    /// Its size in bytes.
    pub size: u64,
    /// Its alignment in bytes.
    pub align: u32,
    /// Whether it must lie above all other slots, as the stack protector's canary does.
    pub is_guard: bool,
    /// The slot whose bytes it uses, since the two are never alive together.
    pub host: Option<Slot>,
    /// After layout, its distance above the bottom of the fixed frame.
    pub offset: i32,
}

/// What a frame address counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameBase {
    /// The canonical frame address: the stack pointer before the call of this function.
    Cfa,
    /// A register that does not change between the prologue and an epilogue.
    Register(PReg),
}

/// A place in the frame, as a debugger finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameAddress {
    /// What it counts from.
    pub base: FrameBase,
    /// The distance from there.
    pub offset: i32,
}

/// A function's stack frame.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// Its objects.
    pub slots: PrimaryMap<Slot, SlotData>,
    /// Whether `rbp` points at the saved `rbp`. Selection sets it to ask for that.
    pub has_frame_pointer: bool,
    /// Whether each page must be touched as the stack grows.
    pub probes_stack: bool,
    /// Whether the 128 bytes below `rsp` must be left alone.
    pub no_red_zone: bool,
    /// Whether there is to be no prologue and no epilogue.
    pub is_naked: bool,
    /// Whether `rsp` moves in the body.
    pub is_dynamic: bool,
    /// The bytes that calls need for stack arguments.
    pub outgoing_size: u32,
    /// The alignment that `rsp` needs in the body; above 16 the prologue realigns it.
    pub align: u32,
    /// The register that points at the bottom of the fixed frame, where neither `rsp` nor `rbp` can.
    pub base_register: Option<PReg>,
    /// After layout, the registers that the prologue pushes, besides the frame pointer.
    pub saved: RegSet,
    /// After layout, the distance from the bottom of the fixed frame up to the CFA, realignment aside.
    pub size: i32,
    /// After layout, how much of the frame lies below `rsp`.
    pub red_zone: i32,
}

impl Frame {
    /// Adds an object.
    pub fn add_slot(&mut self, size: u64, align: u32) -> Slot {
        self.align = self.align.max(align);
        self.slots.push(SlotData { size, align, is_guard: false, host: None, offset: 0 })
    }

    /// Makes room for the stack arguments of a call.
    pub fn reserve_outgoing(&mut self, size: u32, align: u32) {
        self.outgoing_size = self.outgoing_size.max(size);
        self.align = self.align.max(align);
    }

    /// Whether the prologue aligns `rsp` beyond what the ABI gives.
    pub fn is_realigned(&self) -> bool {
        self.align > 16
    }

    /// After layout, the registers that the prologue pushes, in order.
    pub fn pushed(&self) -> impl Iterator<Item = PReg> + use<> {
        self.has_frame_pointer.then_some(PReg::RBP).into_iter().chain(self.saved.iter())
    }

    /// After layout, the bytes that those and the return address take.
    pub fn pushed_size(&self) -> i32 {
        8 * (1 + i32::from(self.has_frame_pointer) + self.saved.len() as i32)
    }

    /// After layout, an address with any stack anchor replaced by a register and a displacement.
    #[inline]
    pub fn locate(&self, address: Address<PReg>) -> Address<PReg> {
        if !address.anchor.is_on_stack() {
            return address;
        }
        let (base, offset) = self.resolve(address.anchor);
        Address { anchor: Anchor::None, base: Some(base), disp: address.disp.wrapping_add(offset), ..address }
    }

    /// After layout, the register and displacement with which the body reaches a stack anchor.
    pub fn resolve(&self, anchor: Anchor) -> (PReg, i32) {
        let from_bottom = match anchor {
            Anchor::Slot(slot) if self.is_realigned() => {
                return (self.base_register.unwrap_or(PReg::RSP), self.slots[slot].offset);
            }
            Anchor::Slot(slot) => self.slots[slot].offset,
            Anchor::Incoming => self.size,
            Anchor::Outgoing => return (PReg::RSP, 0),
            _ => unreachable!("{anchor:?} is not on the stack"),
        };
        if self.has_frame_pointer {
            (PReg::RBP, from_bottom - self.size + 16)
        } else {
            (PReg::RSP, from_bottom - self.red_zone)
        }
    }

    /// After layout, where a debugger finds a stack anchor: from the CFA wherever that is possible.
    pub fn debug_address(&self, anchor: Anchor) -> FrameAddress {
        match anchor {
            Anchor::Incoming => FrameAddress { base: FrameBase::Cfa, offset: 0 },
            Anchor::Slot(slot) if !self.is_realigned() => {
                FrameAddress { base: FrameBase::Cfa, offset: self.slots[slot].offset - self.size }
            }
            _ => {
                let (reg, offset) = self.resolve(anchor);
                FrameAddress { base: FrameBase::Register(reg), offset }
            }
        }
    }
}
