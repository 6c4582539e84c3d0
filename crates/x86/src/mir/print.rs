//! The text form of machine IR, for reading when the back end goes wrong.

use std::fmt::{self, Display, Formatter};

use super::{Access, Anchor, Function, Inst, Op, PReg, Role, VReg};

impl Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for &block in &self.layout {
            let data = &self.blocks[block];
            write!(out, "{block} x{:.2}:", data.frequency)?;
            for param in &data.params {
                write!(out, " {}", param.value)?;
                param.location.iter().try_for_each(|location| write!(out, "@{location:?}"))?;
            }
            for inst in data.insts.iter().filter(|inst| !inst.is_erased()) {
                out.write_str("\n    ")?;
                self.print_inst(inst, out)?;
            }
            for edge in &data.successors {
                write!(out, " {}{:?}", edge.target, self.arguments_of(edge))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

impl Function {
    fn print_inst(&self, inst: &Inst, out: &mut Formatter<'_>) -> fmt::Result {
        match inst.op {
            Op::Machine(code) => write!(out, "{code:?}")?,
            op => write!(out, "{op:?}")?,
        }
        for operand in self.operands_of(inst) {
            out.write_str(match (operand.role, operand.access) {
                (Role::Base, _) => " base:",
                (Role::Index, _) => " index:",
                (_, Access::Def | Access::EarlyDef) => " =",
                (_, Access::Tied | Access::EarlyTied) => " +",
                _ => " ",
            })?;
            if operand.vreg != VReg::NONE {
                write!(out, "{}", operand.vreg)?;
                self.recipe(operand.vreg).iter().try_for_each(|recipe| write!(out, "<{recipe:?}>"))?;
            }
            if operand.reg != PReg::NONE {
                write!(out, "@{:?}", operand.reg)?;
            }
        }
        if inst.has_address() || inst.anchor != Anchor::None {
            write!(out, " [{:?}{:+} *{}]", inst.anchor, inst.disp, inst.scale)?;
        }
        if inst.imm != 0 {
            write!(out, " ${}", inst.imm)?;
        }
        Ok(())
    }
}
