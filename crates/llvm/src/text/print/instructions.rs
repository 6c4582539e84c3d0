//! Function bodies.

use trueline_ir::{Access, Alloca, AtomicOrdering, Call, Function, Inst, Loc, Md, Op, Record, RecordKind};
use trueline_ir::{SecondaryMap, Str, TailKind, Type, TypeKind, Value};

use super::constants::AddressSpace;
use super::{Label, Piece, Printer};

/// Without its type.
impl Piece for Value {
    #[inline]
    fn print(self, printer: &mut Printer) {
        match self.as_const() {
            Some(constant) => emit!(printer, constant),
            None => emit!(printer, "%", printer.locals.label(self)),
        }
    }
}

/// A value after its type.
struct TypedValue<'f>(&'f Function, Value);

impl Piece for TypedValue<'_> {
    #[inline]
    fn print(self, printer: &mut Printer) {
        emit!(printer, self.0.value_type(printer.cx, self.1), " ", self.1);
    }
}

/// Values after their types, with commas between them.
struct TypedValues<'f>(&'f Function, &'f [Value]);

impl Piece for TypedValues<'_> {
    #[inline]
    fn print(self, printer: &mut Printer) {
        printer.list(self.1.iter().map(|&value| TypedValue(self.0, value)));
    }
}

impl Printer<'_> {
    pub(super) fn body(&mut self, function: &Function) {
        let locations = &self.numbering.locations[&function.global()];
        emit!(self, " {");
        for block in function.blocks() {
            match self.locals.label(block.into()) {
                Label::Numbered(_) if block == function.entry() => emit!(self, "\n"),
                label => emit!(self, "\n", label, ":\n"),
            }
            for inst in function.insts(block) {
                function.records(inst).for_each(|record| self.record(function, record, locations));
                emit!(self, "  ");
                if function.result_type(inst) != Type::VOID {
                    emit!(self, Value::from(inst), " = ");
                }
                self.instruction(function, inst);
                emit!(self, function.origin(inst).loc().map(|loc| (", !dbg ", locations[loc])));
                self.attachments(", ", function.attachments(inst));
                emit!(self, "\n");
            }
        }
        emit!(self, "}");
    }

    fn record(&mut self, function: &Function, record: Record, locations: &SecondaryMap<Loc, Md>) {
        let data = function.record(record);
        let keyword = match data.kind {
            RecordKind::Value => "value",
            RecordKind::Declare => "declare",
            RecordKind::DeclareValue => "declare_value",
            RecordKind::Assign { .. } => "assign",
            RecordKind::Label => {
                return emit!(self, "    #dbg_label(", data.variable, ", ", locations[data.loc], ")\n");
            }
            RecordKind::Statement => return,
        };
        emit!(self, "    #dbg_", keyword, "(");
        match function.record_values(record) {
            &[value] if !data.is_list => self.record_operand(function, value),
            [] if !data.is_list => emit!(self, "!{}"),
            values => emit!(self, "!DIArgList(", TypedValues(function, values), ")"),
        }
        emit!(self, ", ", data.variable, ", ", Md::expression(data.expr), ", ");
        if let (RecordKind::Assign { id, address_expr }, Some(&address)) =
            (data.kind, function.record_operands(record).last())
        {
            emit!(self, id, ", ");
            self.record_operand(function, address);
            emit!(self, ", ", Md::expression(address_expr), ", ");
        }
        emit!(self, locations[data.loc], ")\n");
    }

    fn record_operand(&mut self, function: &Function, value: Value) {
        let ty = function.value_type(self.cx, value);
        emit!(self, (ty != Type::METADATA).then_some((ty, " ")), value);
    }

    fn instruction(&mut self, function: &Function, inst: Inst) {
        let (op, operands, ty) = (function.op(inst), function.operands(inst), function.result_type(inst));
        let (typed, all) = (|value| TypedValue(function, value), |values| TypedValues(function, values));
        if let Op::Call(call) = op {
            emit!(
                self,
                match call.tail {
                    TailKind::None => "",
                    TailKind::Tail => "tail ",
                    TailKind::MustTail => "musttail ",
                    TailKind::NoTail => "notail ",
                }
            );
        }
        emit!(self, op.keyword());
        self.flags(op, function.flags(inst));
        match (op, operands) {
            (Op::Binary(_), &[left, right]) => emit!(self, " ", typed(left), ", ", right),
            (Op::ICmp(test), &[left, right]) => {
                emit!(self, " ", test.keyword(), " ", typed(left), ", ", right)
            }
            (Op::FCmp(test), &[left, right]) => {
                emit!(self, " ", test.keyword(), " ", typed(left), ", ", right)
            }
            (Op::Cast(_), _) => emit!(self, " ", all(operands), " to ", ty),
            (Op::VaArg, _) => emit!(self, " ", all(operands), ", ", ty),
            (&Op::Gep { source }, _) => emit!(self, " ", source, ", ", all(operands)),
            (Op::Phi, _) => {
                emit!(self, " ", ty, " ");
                self.separated(", ", operands.as_chunks().0, |printer, &[value, block]| {
                    emit!(printer, "[ ", value, ", ", block, " ]")
                });
            }
            (Op::Alloca(alloca), &[count]) => self.alloca(alloca, typed(count), ty),
            (Op::Load(_) | Op::Store(_) | Op::AtomicRmw(..) | Op::CmpXchg { .. }, _) => {
                self.memory_access(function, inst)
            }
            (&Op::Fence { ordering, scope }, _) => self.ordering(scope, ordering),
            (Op::ExtractValue | Op::InsertValue, _) => {
                let (values, indices) = operands.split_at(if *op == Op::InsertValue { 2 } else { 1 });
                emit!(self, " ", all(values));
                for index in indices {
                    emit!(self, ", ", index.as_const().and_then(|index| self.cx.as_unsigned(index)));
                }
            }
            (Op::Call(call) | Op::Invoke(call) | Op::CallBr(call), _) => self.call(function, inst, call),
            (Op::Ret, []) => emit!(self, " void"),
            (Op::Unreachable, _) => {}
            (Op::Switch, [value, default, cases @ ..]) => {
                emit!(self, " ", typed(*value), ", ", typed(*default), " [\n");
                cases.chunks(2).for_each(|case| emit!(self, "    ", all(case), "\n"));
                emit!(self, "  ]");
            }
            (Op::IndirectBr, [address, targets @ ..]) => {
                emit!(self, " ", typed(*address), ", [", all(targets), "]")
            }
            (&Op::LandingPad { cleanup }, clauses) => {
                emit!(self, " ", ty, cleanup.then_some("\n          cleanup"));
                for &clause in clauses {
                    let is_filter = matches!(
                        self.cx.type_kind(function.value_type(self.cx, clause)),
                        TypeKind::Array { .. }
                    );
                    emit!(self, "\n          ", if is_filter { "filter " } else { "catch " }, typed(clause));
                }
            }
            (Op::CatchPad | Op::CleanupPad, [parent, arguments @ ..]) => {
                emit!(self, " within ", *parent, " [", all(arguments), "]")
            }
            (&Op::CatchSwitch { unwinds_to_caller }, [parent, blocks @ ..]) => {
                let (handlers, unwind) =
                    blocks.split_at(blocks.len().saturating_sub((!unwinds_to_caller).into()));
                emit!(
                    self,
                    " within ",
                    *parent,
                    " [",
                    all(handlers),
                    "] unwind ",
                    unwind.is_empty().then_some("to caller"),
                    all(unwind)
                );
            }
            (Op::CatchRet, [pad, target @ ..]) => emit!(self, " from ", *pad, " to ", all(target)),
            (Op::CleanupRet, [pad, unwind @ ..]) => {
                emit!(
                    self,
                    " from ",
                    *pad,
                    " unwind ",
                    unwind.is_empty().then_some("to caller"),
                    all(unwind)
                );
            }
            _ => emit!(self, " ", all(operands)),
        }
    }

    fn alloca(&mut self, alloca: &Alloca, count: TypedValue, ty: Type) {
        emit!(
            self,
            alloca.in_alloca.then_some(" inalloca"),
            alloca.swift_error.then_some(" swifterror"),
            " ",
            alloca.allocated
        );
        emit!(self, (count.1 != self.cx.const_int(Type::I32, 1).into()).then_some((", ", count)));
        emit!(self, ", align ", alloca.align.bytes());
        emit!(self, AddressSpace::unless(0, ty.address_space().unwrap_or(0)).map(|space| (",", space)));
    }

    fn memory_access(&mut self, function: &Function, inst: Inst) {
        let (op, operands) = (function.op(inst), function.operands(inst));
        let Some(Access { align, volatile, ordering, scope }) = op.as_access() else { return };
        let is_atomic = ordering != AtomicOrdering::NotAtomic;
        emit!(self, (is_atomic && matches!(op, Op::Load(_) | Op::Store(_))).then_some(" atomic"));
        emit!(
            self,
            matches!(op, Op::CmpXchg { weak: true, .. }).then_some(" weak"),
            volatile.then_some(" volatile"),
            " "
        );
        match (op, operands) {
            (Op::Load(_), _) => {
                emit!(self, function.result_type(inst), ", ", TypedValues(function, operands))
            }
            (Op::Store(_), &[pointer, value]) => {
                emit!(self, TypedValue(function, value), ", ", TypedValue(function, pointer))
            }
            (Op::AtomicRmw(rmw, _), _) => emit!(self, rmw.keyword(), " ", TypedValues(function, operands)),
            _ => emit!(self, TypedValues(function, operands)),
        }
        if is_atomic {
            self.ordering(scope, ordering);
        }
        if let Op::CmpXchg { failure, .. } = op {
            self.keyword(failure.keyword());
        }
        emit!(self, ", align ", align.bytes());
    }

    fn ordering(&mut self, scope: Str, ordering: AtomicOrdering) {
        if !scope.is_empty() {
            emit!(self, " syncscope(", scope, ")");
        }
        self.keyword(ordering.keyword());
    }

    fn call(&mut self, function: &Function, inst: Inst, call: &Call) {
        let cx = self.cx;
        let (signature, attrs) = (cx.signature(call.function_type), cx.attr_sets(call.attrs));
        let (callee, arguments) = (function.operand(inst, 0), function.call_args(cx, inst));
        emit!(self, call.conv, attrs.result);
        self.code_address_space(function.value_type(cx, callee).address_space().unwrap_or(0));
        emit!(
            self,
            " ",
            if signature.variadic { call.function_type } else { signature.result },
            " ",
            callee,
            "("
        );
        self.separated(", ", arguments.iter().enumerate(), |printer, (index, &argument)| {
            let ty = function.value_type(cx, argument);
            let is_wrapped = ty != Type::METADATA && signature.params.get(index) == Some(&Type::METADATA);
            emit!(printer, is_wrapped.then_some("metadata "), ty, attrs.param(index), " ", argument);
        });
        let caller = cx.signature(cx.global(function.global()).value_type);
        self.end_parameters(call.tail == TailKind::MustTail && caller.variadic, arguments.len());
        self.group_reference(attrs.function);
        let mut rest = &function.operands(inst)[1 + arguments.len()..];
        if let bundles @ [_, ..] = cx.bundles(call.bundles) {
            emit!(self, " [ ");
            self.separated(", ", bundles, |printer, bundle| {
                let operands = rest.split_off(..bundle.len as usize).unwrap_or_default();
                emit!(printer, bundle.tag, "(", TypedValues(function, operands), ")");
            });
            emit!(self, " ]");
        }
        if let [normal, others @ ..] = rest {
            emit!(self, "\n          to ", TypedValue(function, *normal));
            match function.op(inst) {
                Op::Invoke(_) => emit!(self, " unwind ", TypedValues(function, others)),
                _ => emit!(self, " [", TypedValues(function, others), "]"),
            }
        }
    }
}
