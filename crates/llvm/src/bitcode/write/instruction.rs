//! Encodes the record of each kind of instruction.

use trueline_ir::{Access, Alloca, AtomicOrdering, Call, Inst, Op, Str, TailKind, Type, TypeKind, Value};

use super::function::FunctionWriter;
use crate::bitcode::codes::function as code;
use crate::bitcode::encoding::{
    BUNDLE_METADATA, Coded, alloca_marker, call_marker, encode_align, encode_binary_op, encode_flags,
    encode_predicate, encode_signed,
};
use crate::bitcode::stream::BlockWriter;

impl FunctionWriter<'_> {
    pub fn write_instruction(&mut self, out: &mut BlockWriter, inst: Inst) {
        let op = self.function.op(inst);
        let flags = encode_flags(op, self.function.flags(inst));
        self.fields.clear();
        let code = match op.as_call() {
            Some(call) => self.encode_call(out, inst, call, flags),
            None if op.is_terminator() => self.encode_terminator(inst),
            None => self.encode_ordinary(inst, flags),
        };
        if flags != 0 && op.as_call().is_none() && code != code::GEP {
            self.fields.push(flags);
        }
        out.record(code, &self.fields);
    }

    /// Fills in the fields of an instruction's record, up to any flags at its end, and returns its code.
    fn encode_ordinary(&mut self, inst: Inst, flags: u64) -> u32 {
        let (ids, op, operands) = (self.ids, self.function.op(inst), self.function.operands(inst));
        let ty = self.function.result_type(inst);
        match *op {
            Op::Binary(op) => self
                .typed(&operands[..1])
                .untyped(&operands[1..])
                .numbers([encode_binary_op(op)])
                .ends(code::BINOP),
            Op::ICmp(_) | Op::FCmp(_) => self
                .typed(&operands[..1])
                .untyped(&operands[1..])
                .numbers([encode_predicate(op)])
                .ends(code::CMP2),
            Op::FNeg => self.typed(operands).numbers([0]).ends(code::UNOP),
            Op::Freeze => self.typed(operands).ends(code::FREEZE),
            Op::Cast(op) => self.typed(operands).ty(ty).numbers([op.encode()]).ends(code::CAST),
            Op::Select => {
                self.typed(&operands[1..2]).untyped(&operands[2..]).typed(&operands[..1]).ends(code::VSELECT)
            }
            Op::Phi => {
                self.ty(ty);
                for (value, block) in self.function.incoming(inst) {
                    let distance = self.next_value as i64 - self.id(value) as i64;
                    self.numbers([encode_signed(distance)]).absolute(&[block.into()]);
                }
                code::PHI
            }
            Op::Alloca(alloca) => {
                let (count_type, space) = (self.type_id(operands[0]), ty.address_space().unwrap_or(0));
                self.ty(alloca.allocated)
                    .numbers([count_type])
                    .absolute(operands)
                    .numbers([alloca_field(alloca)]);
                let is_default = space == ids.cx.data_layout().alloca_address_space;
                self.numbers((!is_default).then_some(space.into())).ends(code::ALLOCA)
            }
            Op::Load(access) => self.typed(operands).ty(ty).access(access, code::LOAD, code::LOADATOMIC),
            Op::Store(access) => self.typed(operands).access(access, code::STORE, code::STOREATOMIC),
            Op::AtomicRmw(op, access) => {
                self.typed(operands).numbers([op.encode(), access.volatile.into()]);
                self.atomicity(access.ordering, access.scope).numbers([encode_align(Some(access.align))]);
                code::ATOMICRMW
            }
            Op::CmpXchg { access, failure, weak } => {
                self.typed(&operands[..2]).untyped(&operands[2..]).numbers([access.volatile.into()]);
                self.atomicity(access.ordering, access.scope);
                self.numbers([failure.encode(), weak.into(), encode_align(Some(access.align))])
                    .ends(code::CMPXCHG)
            }
            Op::Fence { ordering, scope } => self.atomicity(ordering, scope).ends(code::FENCE),
            Op::Gep { source } => self.numbers([flags]).ty(source).typed(operands).ends(code::GEP),
            Op::ExtractElement => self.typed(operands).ends(code::EXTRACTELT),
            Op::InsertElement | Op::ShuffleVector => {
                self.typed(&operands[..1]).untyped(&operands[1..2]).typed(&operands[2..]);
                if *op == Op::InsertElement { code::INSERTELT } else { code::SHUFFLEVEC }
            }
            Op::ExtractValue | Op::InsertValue => {
                let (code, values) =
                    if *op == Op::ExtractValue { (code::EXTRACTVAL, 1) } else { (code::INSERTVAL, 2) };
                let indices =
                    operands[values..].iter().filter_map(|index| ids.cx.as_unsigned(index.as_const()?));
                self.typed(&operands[..values]).numbers(indices).ends(code)
            }
            Op::VaArg => self.with_type(operands[0]).ty(ty).ends(code::VAARG),
            Op::LandingPad { cleanup } => {
                self.ty(ty).numbers([cleanup.into(), operands.len() as u64]);
                for &clause in operands {
                    let kind = ids.cx.type_kind(self.function.value_type(ids.cx, clause));
                    self.numbers([matches!(kind, TypeKind::Array { .. }).into()]).typed(&[clause]);
                }
                code::LANDINGPAD
            }
            Op::CatchPad | Op::CleanupPad => {
                self.untyped(&operands[..1]).numbers([operands.len() as u64 - 1]).typed(&operands[1..]);
                if *op == Op::CatchPad { code::CATCHPAD } else { code::CLEANUPPAD }
            }
            _ => unreachable!("calls and terminators are encoded elsewhere"),
        }
    }

    fn encode_terminator(&mut self, inst: Inst) -> u32 {
        let operands = self.function.operands(inst);
        let (first, rest) = operands.split_at(operands.len().min(1));
        match *self.function.op(inst) {
            Op::Ret => self.typed(operands).ends(code::RET),
            Op::Resume => self.typed(operands).ends(code::RESUME),
            Op::Br => self.absolute(operands).ends(code::BR),
            Op::CondBr => self.absolute(rest).untyped(first).ends(code::BR),
            Op::Switch => self.with_type(operands[0]).absolute(rest).ends(code::SWITCH),
            Op::IndirectBr => self.with_type(operands[0]).absolute(rest).ends(code::INDIRECTBR),
            Op::CatchRet => self.untyped(first).absolute(rest).ends(code::CATCHRET),
            Op::CleanupRet => self.untyped(first).absolute(rest).ends(code::CLEANUPRET),
            Op::CatchSwitch { unwinds_to_caller } => {
                let handlers = rest.len() as u64 - u64::from(!unwinds_to_caller);
                self.untyped(first).numbers([handlers]).absolute(rest).ends(code::CATCHSWITCH)
            }
            _ => code::UNREACHABLE,
        }
    }

    /// Writes the call's bundles first, as records of their own.
    fn encode_call(&mut self, out: &mut BlockWriter, inst: Inst, call: &Call, flags: u64) -> u32 {
        use call_marker::*;
        let (ids, operands) = (self.ids, self.function.operands(inst));
        let arguments = self.function.call_args(ids.cx, inst);
        let blocks = self.write_bundles(out, call, &operands[1 + arguments.len()..]);
        let marker = u64::from(call.conv.0) << CONVENTION_SHIFT | EXPLICIT_TYPE;
        self.numbers([ids.attribute_lists.id(call.attrs)]);
        let code = match self.function.op(inst) {
            Op::Invoke(_) => self
                .numbers([u64::from(call.conv.0) | INVOKE_EXPLICIT_TYPE])
                .absolute(blocks)
                .ends(code::INVOKE),
            Op::CallBr(_) => {
                self.numbers([marker]).absolute(&blocks[..1]);
                self.numbers([blocks.len() as u64 - 1]).absolute(&blocks[1..]).ends(code::CALLBR)
            }
            _ => {
                let tail = match call.tail {
                    TailKind::None => 0,
                    TailKind::Tail => TAIL,
                    TailKind::MustTail => TAIL | MUST_TAIL,
                    TailKind::NoTail => NO_TAIL,
                };
                self.numbers([marker | tail | if flags != 0 { FAST_MATH } else { 0 }]);
                self.numbers((flags != 0).then_some(flags)).ends(code::CALL)
            }
        };
        let params = &ids.cx.signature(call.function_type).params;
        self.ty(call.function_type).typed(&operands[..1]);
        for (&param, &argument) in params.iter().zip(arguments) {
            match param {
                Type::METADATA => self.wrapped(argument),
                Type::LABEL => self.absolute(&[argument]),
                _ => self.untyped(&[argument]),
            };
        }
        self.typed(&arguments[params.len()..]).ends(code)
    }

    /// Returns the operands that follow those of the bundles.
    fn write_bundles<'v>(
        &mut self,
        out: &mut BlockWriter,
        call: &Call,
        mut operands: &'v [Value],
    ) -> &'v [Value] {
        let ids = self.ids;
        for bundle in ids.cx.bundles(call.bundles) {
            self.numbers([ids.bundle_tags.id(bundle.tag)]);
            for &operand in operands.split_off(..bundle.len as usize).unwrap_or_default() {
                match self.function.value_type(ids.cx, operand) {
                    Type::METADATA => self.numbers([BUNDLE_METADATA]).wrapped(operand),
                    _ => self.typed(&[operand]),
                };
            }
            out.record(code::OPERAND_BUNDLE, &self.fields);
            self.fields.clear();
        }
        operands
    }

    fn access(&mut self, access: Access, plain_code: u32, atomic_code: u32) -> u32 {
        self.numbers([encode_align(Some(access.align)), access.volatile.into()]);
        if access.is_atomic() {
            self.atomicity(access.ordering, access.scope).ends(atomic_code)
        } else {
            plain_code
        }
    }

    fn atomicity(&mut self, ordering: AtomicOrdering, scope: Str) -> &mut Self {
        self.numbers([ordering.encode(), self.ids.sync_scopes.id(scope)])
    }

    fn numbers(&mut self, numbers: impl IntoIterator<Item = u64>) -> &mut Self {
        self.fields.extend(numbers);
        self
    }

    fn ty(&mut self, ty: Type) -> &mut Self {
        self.numbers([self.ids.types.id(ty)])
    }

    /// The distance back to an id, modulo 2^32.
    fn relative(&mut self, id: u64) -> &mut Self {
        self.numbers([(self.next_value as u32).wrapping_sub(id as u32).into()])
    }

    fn absolute(&mut self, values: &[Value]) -> &mut Self {
        values.iter().fold(self, |writer, &value| writer.numbers([writer.id(value)]))
    }

    fn untyped(&mut self, values: &[Value]) -> &mut Self {
        values.iter().fold(self, |writer, &value| writer.relative(writer.id(value)))
    }

    /// Operands that are followed by their types if they are defined later.
    fn typed(&mut self, values: &[Value]) -> &mut Self {
        values.iter().fold(self, |writer, &value| {
            let id = writer.id(value);
            let ty = (id >= writer.next_value).then(|| writer.type_id(value));
            writer.relative(id).numbers(ty)
        })
    }

    /// An operand that always comes after its type.
    fn with_type(&mut self, value: Value) -> &mut Self {
        self.numbers([self.type_id(value)]).untyped(&[value])
    }

    fn wrapped(&mut self, value: Value) -> &mut Self {
        self.relative(self.wrapped_id(value))
    }

    /// Ends a chain of fields with the code of their record.
    fn ends(&self, code: u32) -> u32 {
        code
    }
}

fn alloca_field(alloca: Alloca) -> u64 {
    use alloca_marker::*;
    let align = encode_align(Some(alloca.align));
    let markers = (IN_ALLOCA * u64::from(alloca.in_alloca)) | (SWIFT_ERROR * u64::from(alloca.swift_error));
    align & ((1 << LOW_ALIGN_BITS) - 1)
        | (align >> LOW_ALIGN_BITS) << HIGH_ALIGN_SHIFT
        | markers
        | EXPLICIT_TYPE
}
