//! Changing code that is already built, while each marker stays with its instruction.

use super::{
    Access, Address, Block, BlockData, Code, Edge, Function, Inst, InstFlags, Op, Operand, PReg, Role, Span,
    VReg,
};

impl Operand {
    /// An encoded operand that the allocator has placed.
    pub fn placed(vreg: VReg, reg: PReg, access: Access) -> Operand {
        Operand { vreg, reg, access, role: Role::Encoded }
    }

    /// An encoded register that holds no value of the program.
    pub fn physical(reg: PReg) -> Operand {
        Operand::placed(VReg::NONE, reg, Access::Physical)
    }
}

impl Inst {
    /// Turns it into an instruction that does nothing, so that no other one has to move.
    pub fn erase(&mut self) {
        *self = Inst::new(Op::Nothing);
    }

    /// Whether it is what [`Inst::erase`] leaves.
    pub fn is_erased(&self) -> bool {
        self.op == Op::Nothing && self.operands.range().is_empty()
    }
}

impl BlockData {
    /// The last instruction.
    pub fn terminator(&self) -> &Inst {
        self.insts.last().expect("a reachable block has a terminator")
    }

    /// Puts instructions just before the terminator, after any markers there.
    pub fn insert_before_terminator(&mut self, insts: impl IntoIterator<Item = Inst>) {
        let at = self.insts.len() - 1;
        self.insts.splice(at..at, insts);
    }

    /// Puts instructions at an index, after any markers there.
    pub fn insert(&mut self, at: usize, insts: Vec<Inst>) {
        let later = self.markers.iter_mut().rev().take_while(|marker| marker.before as usize > at);
        later.for_each(|marker| marker.before += insts.len() as u32);
        self.insts.splice(at..at, insts);
    }

    /// Puts each instruction at an index of the old list, before any markers there. The indices rise.
    pub fn insert_all(&mut self, additions: impl IntoIterator<Item = (usize, Inst)>) {
        let mut additions = additions.into_iter().peekable();
        let old = std::mem::take(&mut self.insts);
        self.insts.reserve(old.len() + additions.size_hint().0);
        let mut markers = self.markers.iter_mut().peekable();
        for (index, inst) in old.into_iter().enumerate() {
            while let Some((_, added)) = additions.next_if(|&(at, _)| at == index) {
                self.insts.push(added);
            }
            while let Some(marker) = markers.next_if(|marker| marker.before as usize == index) {
                marker.before = self.insts.len() as u32;
            }
            self.insts.push(inst);
        }
    }
}

impl Function {
    /// An instruction with the given operands, not yet in any block.
    pub fn make(&mut self, op: Op, operands: &[Operand]) -> Inst {
        Inst { operands: Span::append(&mut self.operands, operands.iter().copied()), ..Inst::new(op) }
    }

    /// Like [`Function::make`], with a memory operand over physical registers.
    pub fn make_with_address(&mut self, code: Code, operands: &[Operand], address: Address<PReg>) -> Inst {
        let mut inst = self.make(Op::Machine(code), operands);
        inst.set_address(&address);
        for (reg, role) in [(address.base, Role::Base), (address.index, Role::Index)] {
            self.operands.extend(reg.map(|reg| Operand { role, ..Operand::physical(reg) }));
        }
        inst.operands.end = self.operands.len() as u32;
        inst
    }

    /// Puts a new block, which only jumps, on an edge. Jump tables and labels still name the old target.
    pub fn split_edge(&mut self, from: Block, successor: usize) -> Block {
        let edge = self.blocks[from].successors[successor];
        let mut jump = Inst::new(Op::Jump);
        jump.flags = InstFlags::INSERTED;
        let middle = self.new_block(self.blocks[edge.target].frequency);
        self.blocks[middle].insts.push(jump);
        self.blocks[middle].successors.push(Edge { weight: 0, ..edge });
        self.blocks[from].successors[successor] = Edge { weight: edge.weight, ..Edge::to(middle) };
        middle
    }

    /// After layout, the block that a jump to `block` really goes to.
    pub fn destination(&self, block: Block) -> Block {
        self.blocks[block].bypass.unwrap_or(block)
    }
}
