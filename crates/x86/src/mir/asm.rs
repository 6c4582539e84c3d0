//! Inline assembly: allocated as one instruction, and assembled once its registers are known.

use std::fmt::Debug;

use smallvec::SmallVec;

use super::{Address, Code, Frame, InstFlags, Operand, PReg, Symbol};

/// The text of an inline-assembly group, waiting for its operands.
pub trait AsmTemplate: Debug + Send + Sync {
    /// Assembles it. There is one operand for each builder call, except that `modify` gives two.
    fn assemble(&self, operands: &[Operand], frame: &Frame) -> Result<Vec<AsmItem>, String>;
}

/// An encoded register. Its width comes from the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AsmReg {
    /// A register, or its low bits.
    Low(PReg),
    /// Bits 8 to 15 of `rax`, `rcx`, `rdx` or `rbx`.
    HighByte(PReg),
}

/// A machine instruction over physical registers, with operands as [`super::InstBuilder`] describes them.
#[derive(Clone, Debug)]
pub struct AsmInst {
    /// The instruction.
    pub code: Code,
    /// Its prefixes.
    pub flags: InstFlags,
    /// The registers that are encoded, in Intel order.
    pub regs: SmallVec<[AsmReg; 4]>,
    /// The memory operand.
    pub address: Option<Address<PReg>>,
    /// The immediate, or the number of an x87 stack register.
    pub imm: i64,
}

/// Where a branch in inline assembly goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AsmTarget {
    /// A label of the group.
    Label(u32),
    /// A successor of the block, by position; only for [`super::Op::AsmGoto`].
    Successor(u32),
    /// A function.
    Symbol(Symbol),
}

/// One element of assembled inline assembly.
#[derive(Clone, Debug)]
pub enum AsmItem {
    /// An instruction that is not a relative branch.
    Inst(AsmInst),
    /// A relative jump or call. Use the `rel32_64` code where there is one.
    Branch(Code, AsmTarget),
    /// An instruction with no immediate whose memory operand, relative to `rip`, is at a label or a successor.
    Addressing(AsmInst, AsmTarget),
    /// Defines a label, by a small number that is unique within the group.
    Label(u32),
    /// Raw bytes.
    Bytes(Vec<u8>),
    /// Pads with no-ops to a multiple of `1 << log2`, unless that takes more than `max_skip` bytes.
    Align {
        /// The alignment, as a power of two.
        log2: u8,
        /// The most bytes to spend.
        max_skip: u32,
    },
}
