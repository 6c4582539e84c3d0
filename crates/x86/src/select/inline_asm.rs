//! Inline assembly: finds a place for each operand, and makes the statement one machine instruction.

use smallvec::SmallVec;
use trueline_ir::{AttrKind, InlineAsm, Inst, Op, Type, Value};

use super::Selector;
use super::constant::Symbolic;
use super::parts::scalar_class;
use super::value::Registers;
use crate::inline_asm::{Argument, Constraint, Constraints, Dialect, Place, Role, Template};
use crate::layout::Packed;
use crate::mir::{
    self, Access, Address, AsmTarget, Code, Condition, Operand, PReg, RegClass, RegSet, Symbol, VReg,
};

/// An operand as the IR gives it.
#[derive(Clone, Copy)]
struct Given<'a> {
    constraint: &'a Constraint,
    /// The type of the value, or of what an indirect operand points to.
    ty: Type,
    /// The call's argument; none for an output that is a result.
    argument: Option<Value>,
    /// The input that shares an output's place.
    tied: Option<Value>,
}

/// Where the statement leaves an output.
enum Output {
    Registers(Registers),
    Condition(Condition),
    X87(usize),
    /// It is in the memory that the operand points to.
    Stored,
}

/// The machine instruction under construction.
#[derive(Default)]
struct Statement {
    operands: Vec<Operand>,
    arguments: Vec<Argument>,
    clobbers: RegSet,
    /// The registers that some operand asks for by name.
    named: RegSet,
    /// The inputs on the x87 stack, by depth, and whether the statement pops each.
    x87_inputs: Vec<(usize, Value, bool)>,
    popped_x87: u8,
    successors: SmallVec<[mir::Block; 4]>,
}

impl Statement {
    fn push(&mut self, vreg: VReg, reg: PReg, access: Access) -> usize {
        let is_encoded = reg == PReg::NONE && !self.operands.last().is_some_and(|last| last.access.is_tied());
        let role = if is_encoded { mir::Role::Encoded } else { mir::Role::Implicit };
        self.operands.push(Operand { vreg, reg, access, role });
        self.operands.len() - 1
    }

    /// One of the first registers in encoding order that nothing else wants.
    fn claim(&mut self, candidates: &[PReg]) -> Result<PReg, String> {
        let free = RegSet::of(candidates) - self.named - self.clobbers;
        let reg = free.first().ok_or(TOO_FEW_REGISTERS)?;
        self.named.insert(reg);
        Ok(reg)
    }
}

const TOO_FEW_REGISTERS: &str = "inline assembly that needs more registers than there are";
const WITH_HIGH_BYTE: [PReg; 4] = [PReg::RAX, PReg::RCX, PReg::RDX, PReg::RBX];
const WITHOUT_PREFIX: [PReg; 6] = [PReg::RAX, PReg::RCX, PReg::RDX, PReg::RBX, PReg::RSI, PReg::RDI];

impl Selector<'_> {
    /// For a `callbr`, this ends the block.
    pub(super) fn select_inline_asm(&mut self, inst: Inst, asm: &InlineAsm) {
        if let Err(what) = self.try_inline_asm(inst, asm) {
            self.unsupported(what);
        }
    }

    fn try_inline_asm(&mut self, inst: Inst, asm: &InlineAsm) -> Result<(), String> {
        let constraints = Constraints::parse(&self.cx.text(asm.constraints))
            .map_err(|cause| format!("inline assembly: {cause}"))?;
        let given = self
            .given_operands(inst, &constraints)
            .ok_or("inline assembly whose operands do not match its constraints")?;
        let is_goto = matches!(self.func.op(inst), Op::CallBr(_));
        let mut statement = Statement {
            clobbers: constraints.clobbers,
            popped_x87: constraints.x87_clobbers,
            ..Statement::default()
        };
        for place in constraints.operands.iter().flat_map(|constraint| &constraint.places) {
            match *place {
                Place::Fixed(reg) => statement.named.insert(reg),
                Place::Accumulators => statement.named |= RegSet::of(&[PReg::RAX, PReg::RDX]),
                _ => {}
            }
        }
        if is_goto {
            statement
                .successors
                .extend(self.func.successors(self.func.block_of(inst)).take(1).map(|it| self.block(it)));
        }

        let mut outputs = Vec::new();
        for (number, &operand) in given.iter().enumerate() {
            let argument = match operand.constraint.role {
                Role::Input => self.place_input(&mut statement, operand),
                Role::Label => Ok(self.place_label(&mut statement, operand)),
                _ => self.place_output(&mut statement, operand).map(|(argument, output)| {
                    outputs.push((operand, output));
                    argument
                }),
            };
            statement
                .arguments
                .push(argument.map_err(|cause| format!("operand {number} of inline assembly: {cause}"))?);
        }

        let stand_ins = self.stand_ins(&statement)?;
        let dialect = if asm.intel_syntax { Dialect::Intel } else { Dialect::Att };
        let template = Template::new(
            &self.cx.text(asm.template),
            dialect,
            statement.arguments,
            &stand_ins,
            &mut self.f,
        )?;
        statement.x87_inputs.sort_by_key(|&(depth, ..)| depth);
        for &(_, value, _) in statement.x87_inputs.iter().rev() {
            self.push_float(value);
        }
        let builder = match is_goto {
            true => self.f.inline_asm_goto(Box::new(template), &statement.successors),
            false => self.f.inline_asm(Box::new(template)),
        };
        let operands = statement.operands.iter();
        let builder =
            operands.fold(builder, |builder, it| builder.operand(it.vreg, it.reg, it.access, it.role));
        builder.clobber(statement.clobbers).emit();

        let emitted = self.f.blocks[self.f.current_block()].insts.len();
        self.collect_outputs(inst, outputs);
        for _ in statement.x87_inputs.iter().filter(|&&(.., is_popped)| !is_popped) {
            self.f.inst(Code::Fstp_sti).imm(0).emit();
        }
        if is_goto && self.f.blocks[self.f.current_block()].insts.len() > emitted {
            return Err("`asm goto` with an output that is not left in a register of its own kind".into());
        }
        Ok(())
    }

    fn given_operands<'c>(&self, inst: Inst, constraints: &'c Constraints) -> Option<Vec<Given<'c>>> {
        let (cx, func) = (self.cx, self.func);
        let (attrs, result) = (func.op(inst).as_call()?.attrs, func.result_type(inst));
        let is_result =
            |it: &Constraint| matches!(it.role, Role::Output | Role::EarlyOutput) && !it.is_indirect;
        let mut results = match constraints.operands.iter().filter(|it| is_result(it)).count() {
            0 | 1 => std::slice::from_ref(&result),
            _ => cx.as_struct(result)?.fields(),
        }
        .iter();
        let mut arguments = func.call_args(cx, inst).iter().enumerate();
        let mut labels = func.operands(inst).iter().filter(|operand| operand.as_block().is_some()).skip(1);
        let mut given: Vec<Given<'_>> = Vec::new();
        for constraint in &constraints.operands {
            let (ty, argument) = if is_result(constraint) {
                (*results.next()?, None)
            } else if constraint.role == Role::Label {
                (Type::LABEL, Some(*labels.next()?))
            } else {
                let (index, &argument) = arguments.next()?;
                let pointee = cx.param_attrs(attrs, index).ty(AttrKind::ElementType);
                (pointee.filter(|_| constraint.is_indirect).unwrap_or(self.type_of(argument)), Some(argument))
            };
            if let Some(&Place::SameAs(output)) = constraint.places.first() {
                given
                    .get_mut(output)
                    .filter(|it| it.constraint.role != Role::Input && !constraint.is_indirect)?
                    .tied = argument;
            }
            given.push(Given { constraint, ty, argument, tied: None });
        }
        Some(given)
    }

    fn place_label(&mut self, statement: &mut Statement, label: Given<'_>) -> Argument {
        let block = self.block(label.argument.and_then(Value::as_block).expect("a label is a block"));
        let position = statement.successors.iter().position(|&known| known == block).unwrap_or_else(|| {
            statement.successors.push(block);
            statement.successors.len() - 1
        });
        Argument::Target { target: AsmTarget::Successor(position as u32), offset: 0 }
    }

    fn place_input(&mut self, statement: &mut Statement, input: Given<'_>) -> Result<Argument, String> {
        let (places, value) =
            (&input.constraint.places[..], input.argument.expect("an input is an argument"));
        if let [Place::SameAs(output), ..] = *places {
            return Ok(statement.arguments[output]);
        }
        let is_indirect = input.constraint.is_indirect;
        if places.contains(if is_indirect { &Place::Memory } else { &Place::Address }) {
            return Ok(self.memory_argument(statement, value));
        }
        if !is_indirect
            && let Some(constant) = places.iter().find_map(|&place| self.constant_argument(place, value))
        {
            return Ok(constant);
        }
        if let Some(&Place::X87(depth)) = places.first().filter(|_| !is_indirect && is_x87_type(input.ty)) {
            let depth = depth.unwrap_or_else(|| {
                statement.x87_inputs.iter().map(|&(depth, ..)| depth + 1).max().unwrap_or(0)
            });
            statement.x87_inputs.push((depth, value, statement.popped_x87 >> depth.min(7) & 1 != 0));
            return Ok(Argument::X87 { depth });
        }
        let Some(registers) = self.choose_registers(statement, input)? else {
            if !places.contains(&Place::Memory) {
                return Err(self.mismatch(input));
            }
            let slot = self
                .f
                .frame
                .add_slot(self.cx.alloc_size(input.ty).max(1), self.cx.abi_align(input.ty).bytes() as u32);
            self.store(Address::slot(slot), value);
            return Ok(Argument::Stack { anchor: mir::Anchor::Slot(slot), offset: 0 });
        };
        let parts = match is_indirect {
            true => {
                let address = self.address(value);
                self.load_parts(input.ty, address)
            }
            false => self.parts(value),
        };
        let operand = statement.operands.len();
        for (part, (class, reg)) in parts.into_iter().zip(registers) {
            let part = self.in_file_of(class, part);
            statement.push(part, reg, Access::Read);
        }
        Ok(self.register_argument(operand, input.ty))
    }

    fn place_output(
        &mut self,
        statement: &mut Statement,
        output: Given<'_>,
    ) -> Result<(Argument, Output), String> {
        let (places, is_early) = (&output.constraint.places[..], output.constraint.role == Role::EarlyOutput);
        match (places, output.argument, output.tied) {
            (_, Some(pointer), None) if places.contains(&Place::Memory) => {
                return Ok((self.memory_argument(statement, pointer), Output::Stored));
            }
            (&[Place::Condition(condition)], _, None)
                if output.ty.int_bits().is_some_and(|bits| bits <= 64) =>
            {
                return Ok((Argument::Hidden, Output::Condition(condition)));
            }
            (&[Place::X87(Some(depth)), ..], _, tied) if is_x87_type(output.ty) => {
                statement.x87_inputs.extend(tied.map(|value| (depth, value, true)));
                return Ok((Argument::X87 { depth }, Output::X87(depth)));
            }
            _ => {}
        }
        let registers = self.choose_registers(statement, output)?.ok_or_else(|| self.mismatch(output))?;
        let inputs = output.tied.map(|value| self.parts(value)).unwrap_or_default();
        let (operand, mut results) = (statement.operands.len(), Registers::new());
        for (index, (class, reg)) in registers.into_iter().enumerate() {
            let input = inputs.get(index).map(|&input| self.in_file_of(class, input));
            let access = match (reg == PReg::NONE, input.is_some(), is_early) {
                (true, true, true) => Access::EarlyTied,
                (true, true, false) => Access::Tied,
                (true, false, true) => Access::EarlyDef,
                _ => Access::Def,
            };
            if is_early && reg != PReg::NONE {
                statement.clobbers.insert(reg);
            }
            results.push(self.f.new_vreg(class));
            statement.push(results[index], reg, access);
            if let Some(input) = input {
                statement.push(input, reg, Access::Read);
            }
        }
        Ok((self.register_argument(operand, output.ty), Output::Registers(results)))
    }

    fn mismatch(&self, operand: Given<'_>) -> String {
        format!("its constraint allows no place for this `{}`", self.cx.type_name(operand.ty))
    }

    fn constant_argument(&self, place: Place, value: Value) -> Option<Argument> {
        match place {
            Place::Integer(least, greatest) if super::word_bits(self.type_of(value)).is_some() => {
                let (signed, unsigned) = (self.signed(value)?, self.unsigned(value)? as i64);
                let readings = if self.bits(value) == 1 { [unsigned; 2] } else { [signed, unsigned] };
                readings.into_iter().find(|number| (least..=greatest).contains(number)).map(Argument::Integer)
            }
            Place::Symbol => {
                let Symbolic { global, offset } = Symbolic::of(self.cx, value.as_const()?)?;
                Some(Argument::Target { target: AsmTarget::Symbol(Symbol::Global(global?)), offset })
            }
            _ => None,
        }
    }

    fn memory_argument(&mut self, statement: &mut Statement, pointer: Value) -> Argument {
        let address = self.address(pointer);
        if address.anchor.is_on_stack() && address.index.is_none() {
            return Argument::Stack { anchor: address.anchor, offset: address.disp };
        }
        let base = self.address_value(address.in_segment(mir::Segment::None));
        Argument::Memory { operand: statement.push(base, PReg::NONE, Access::Read), segment: address.segment }
    }

    fn register_argument(&self, operand: usize, ty: Type) -> Argument {
        let is_pair = self.layout(ty).len() > 1;
        Argument::Register {
            operand,
            size: if is_pair { 8 } else { self.cx.store_size(ty).next_power_of_two() as usize },
        }
    }

    /// The class of each of an operand's registers, and which it must be; `None` if no register suits.
    fn choose_registers(
        &self,
        statement: &mut Statement,
        operand: Given<'_>,
    ) -> Result<Option<Vec<(RegClass, PReg)>>, String> {
        let (places, ty) = (&operand.constraint.places, operand.ty);
        if ty == Type::I128 && places.contains(&Place::Accumulators) {
            return Ok(Some(vec![(RegClass::Gpr64, PReg::RAX), (RegClass::Gpr64, PReg::RDX)]));
        }
        let packed =
            Packed::of(self.cx, ty, self.features).filter(|it| it.registers == 1 && it.mirrors_memory());
        let Some(own) = scalar_class(ty).or(packed.map(|layout| layout.class)) else { return Ok(None) };
        let class_in = |is_vector| match (is_vector, own.size()) {
            _ if is_vector == own.is_vector() => Some(own),
            (true, size) => Some(if size == 4 { RegClass::Vec32 } else { RegClass::Vec64 }),
            (false, 4) => Some(RegClass::Gpr32),
            (false, size) => (size == 8).then_some(RegClass::Gpr64),
        };
        let is_vector = |place: &Place| match *place {
            Place::General | Place::WithHighByte | Place::Legacy | Place::Accumulators => Some(false),
            Place::Vector => Some(true),
            Place::Fixed(reg) => Some(reg.is_vector()),
            _ => None,
        };
        let suitable = places.iter().filter_map(|place| Some((*place, class_in(is_vector(place)?)?)));
        let Some((place, class)) = suitable.min_by_key(|&(_, class)| class != own) else { return Ok(None) };
        let reg = match place {
            Place::Fixed(reg) => reg,
            Place::Accumulators => PReg::RAX,
            Place::WithHighByte => statement.claim(&WITH_HIGH_BYTE)?,
            Place::Legacy => statement.claim(&WITHOUT_PREFIX)?,
            _ => PReg::NONE,
        };
        Ok(Some(vec![(class, reg)]))
    }

    /// The bits of a register in the file of `class`.
    fn in_file_of(&mut self, class: RegClass, value: VReg) -> VReg {
        match (self.f.class(value).is_vector(), class.is_vector()) {
            (false, true) => self.move_to_vector(class, value),
            (true, false) => self.move_to_general(class, value),
            _ => value,
        }
    }

    /// A register for each operand such as the allocator might give, if it can give any.
    fn stand_ins(&self, statement: &Statement) -> Result<Vec<PReg>, String> {
        let fixed = |wanted: bool| {
            let operands =
                statement.operands.iter().filter(|it| it.reg != PReg::NONE && it.access.is_def() == wanted);
            operands.fold(statement.clobbers.with(PReg::RSP), |all, operand| all.with(operand.reg))
        };
        let (mut inputs, mut outputs, mut registers) = (fixed(false), fixed(true), Vec::<PReg>::new());
        for operand in &statement.operands {
            let (reads, writes) = (operand.access != Access::Def, operand.access.is_def());
            let reg = match operand.role {
                _ if operand.reg != PReg::NONE => operand.reg,
                mir::Role::Implicit => registers[registers.len() - 1],
                _ => {
                    let taken =
                        [(reads, inputs), (writes, outputs)].into_iter().filter(|&(applies, _)| applies);
                    let free = taken.fold(self.f.class(operand.vreg).file(), |free, (_, taken)| free - taken);
                    let reg = free.first().ok_or(TOO_FEW_REGISTERS)?;
                    (inputs, outputs) = (
                        if reads { inputs.with(reg) } else { inputs },
                        if writes { outputs.with(reg) } else { outputs },
                    );
                    reg
                }
            };
            registers.push(reg);
        }
        Ok(registers)
    }

    fn collect_outputs(&mut self, inst: Inst, mut outputs: Vec<(Given<'_>, Output)>) {
        // The flags are read before anything changes them, and the x87 stack from the top.
        let mut order: Vec<usize> = (0..outputs.len()).collect();
        order.sort_by_key(|&index| if let Output::X87(depth) = outputs[index].1 { 1 + depth } else { 0 });
        for index in order {
            let (operand, output) = &mut outputs[index];
            let parts = match output {
                Output::Stored => continue,
                Output::Registers(parts) => {
                    let classes = self.layout(operand.ty).into_iter().map(|part| part.class);
                    classes.zip(&*parts).map(|(class, &part)| self.in_file_of(class, part)).collect()
                }
                Output::Condition(condition) => {
                    let byte = self.f.new_vreg(RegClass::Gpr32);
                    self.f.inst(condition.set_code()).def(byte).emit();
                    Registers::from_elem(self.zero_extend(byte, 8), 1)
                }
                Output::X87(_) => self.pop_float(operand.ty),
            };
            *output = Output::Registers(parts);
        }
        let mut results = Registers::new();
        for (operand, output) in outputs {
            let Output::Registers(parts) = output else { continue };
            let Some(pointer) = operand.argument else {
                results.extend(parts);
                continue;
            };
            let address = self.address(pointer);
            for (part, register) in self.layout(operand.ty).into_iter().zip(parts) {
                self.store_part(part, address.offset(part.offset), register);
            }
        }
        self.define_parts(inst, &results);
    }

    fn push_float(&mut self, value: Value) {
        let (ty, scratch) = (self.type_of(value), Address::slot(self.f.frame.add_slot(16, 16)));
        self.store(scratch, value);
        self.f.inst(x87_access(ty)[0]).mem(scratch).emit();
    }

    fn pop_float(&mut self, ty: Type) -> Registers {
        let scratch = Address::slot(self.f.frame.add_slot(16, 16));
        self.f.inst(x87_access(ty)[1]).mem(scratch).emit();
        self.load_parts(ty, scratch)
    }
}

fn is_x87_type(ty: Type) -> bool {
    [Type::F32, Type::F64, Type::F80].contains(&ty)
}

/// The instructions that push and pop a float.
fn x87_access(ty: Type) -> [Code; 2] {
    match ty {
        Type::F32 => [Code::Fld_m32fp, Code::Fstp_m32fp],
        Type::F64 => [Code::Fld_m64fp, Code::Fstp_m64fp],
        _ => [Code::Fld_m80fp, Code::Fstp_m80fp],
    }
}
