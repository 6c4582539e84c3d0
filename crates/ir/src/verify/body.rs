//! A function's body: the shape of its blocks, its phis, and where each value may be used.

use std::cell::OnceCell;

use super::operations::Operation;
use super::{Check, Checker, Fault, Site, VerifyError, debug, exceptions};
use crate::analysis::{Cfg, Dominators};
use crate::{AttrKind, Block, Call, Constant, EntityRef, Function, Inst, Op, Type, Value, ValueKind};

impl Checker<'_> {
    pub(super) fn function(&mut self, func: &Function) -> Result<(), VerifyError> {
        let (cx, id) = (self.cx, func.global());
        let located = |(inst, fault): (Option<Inst>, Fault)| {
            fault.at(cx, inst.map_or(Site::Global(id), |inst| Site::Inst(id, inst)))
        };
        let flow = Flow::new(func).map_err(located)?;
        let mut body = Body {
            func,
            flow,
            is_defined: vec![false; func.inst_count()],
            types: Vec::new(),
            edges: Vec::new(),
            exception_type: None,
            has_restricted_values: self.has_restricted_arguments(func),
        };
        self.subprograms.clear();
        let mut debug_info = debug::BodyChecker::new(cx, func);
        for block in func.blocks() {
            let mut is_past_phis = false;
            for inst in func.insts(block) {
                let is_misplaced = func.is_phi(inst) && is_past_phis;
                is_past_phis |= !func.is_phi(inst);
                let checked = if is_misplaced {
                    Err(Fault::new(format_args!(
                        "a 'phi' must come before the other instructions of its block"
                    )))
                } else {
                    body.instruction(self, block, inst)
                };
                let checked =
                    checked.and_then(|()| debug_info.instruction(self, inst).map_err(Fault::in_debug_info));
                checked.map_err(|fault| located((Some(inst), fault)))?;
            }
        }
        if body.has_restricted_values {
            let check = |inst| self.restricted_uses(func, inst).map_err(|fault| located((Some(inst), fault)));
            func.all_insts().try_for_each(check)?;
        }
        Ok(())
    }

    fn has_restricted_arguments(&self, func: &Function) -> bool {
        self.cx.global_function_attrs(func.global()).has(AttrKind::Naked)
            || (0..func.arg_types().len())
                .any(|index| self.is_marked(func, Value::arg(index), AttrKind::SwiftError))
    }

    /// Whether a value is an argument or a stack slot that is marked `swifterror`, or `inalloca`.
    pub(super) fn is_marked(&self, func: &Function, value: Value, mark: AttrKind) -> bool {
        match value.kind() {
            ValueKind::Arg(index) => (self.cx.global(func.global()).as_function())
                .is_some_and(|function| self.cx.param_attrs(function.attrs, index as usize).has(mark)),
            ValueKind::Inst(inst) => matches!(func.op(inst), Op::Alloca(slot)
                if if mark == AttrKind::SwiftError { slot.swift_error } else { slot.in_alloca }),
            _ => false,
        }
    }

    fn restricted_uses(&self, func: &Function, inst: Inst) -> Check {
        let is_naked = self.cx.global_function_attrs(func.global()).has(AttrKind::Naked);
        for (index, &operand) in func.operands(inst).iter().enumerate() {
            require!(!is_naked || operand.as_arg().is_none(), "a naked function cannot use its arguments");
            let is_allowed = match func.op(inst) {
                Op::Load(_) | Op::Store(_) => index == 0,
                op => op.as_call().is_some_and(|call| {
                    index > 0 && self.cx.param_attrs(call.attrs, index - 1).has(AttrKind::SwiftError)
                }),
            };
            require!(
                is_allowed || !self.is_marked(func, operand, AttrKind::SwiftError),
                "a swifterror value can only be loaded from, stored to, or passed as swifterror"
            );
        }
        Ok(())
    }
}

/// The edges of a function, those from unreachable blocks included.
pub(super) struct Flow<'a> {
    func: &'a Function,
    edge_counts: Vec<u32>,
    /// Where each block's predecessors start, and all of them. Most unoptimised functions need neither these
    /// nor dominators.
    predecessors: OnceCell<(Vec<u32>, Vec<Block>)>,
    dominators: OnceCell<(Cfg, Dominators)>,
}

impl<'a> Flow<'a> {
    /// Also checks what it takes to speak of edges at all.
    fn new(func: &'a Function) -> Result<Self, (Option<Inst>, Fault)> {
        let fail = |inst, message: &str| Err((inst, Fault::new(format_args!("{message}"))));
        if func.blocks().next().is_none() {
            return fail(None, "a function's body must have a block");
        }
        let mut edge_counts = vec![0; func.block_count()];
        for block in func.blocks() {
            let last = func.last(block);
            if !last.is_some_and(|last| func.op(last).is_terminator()) {
                return fail(last, "a block must end with a terminator");
            }
            for successor in func.successors(block) {
                if successor == func.entry() {
                    return fail(last, "the entry block cannot be branched to");
                } else if !func.has_block(successor) {
                    return fail(last, "a branch goes to a block that is not in the function");
                }
                edge_counts[successor.index()] += 1;
            }
        }
        Ok(Self { func, edge_counts, predecessors: OnceCell::new(), dominators: OnceCell::new() })
    }

    /// The source of each edge into a block.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        let (starts, sources) = self.predecessors.get_or_init(|| {
            let mut total = 0;
            let add = |&count: &u32| {
                total += count;
                total
            };
            let mut starts: Vec<u32> = self.edge_counts.iter().map(add).collect();
            let mut sources = vec![block; total as usize];
            for source in self.func.blocks() {
                for target in self.func.successors(source) {
                    starts[target.index()] -= 1;
                    sources[starts[target.index()] as usize] = source;
                }
            }
            (starts, sources)
        });
        &sources[starts[block.index()] as usize..][..self.edge_counts[block.index()] as usize]
    }

    fn dominators(&self) -> &(Cfg, Dominators) {
        self.dominators.get_or_init(|| {
            let cfg = Cfg::new(self.func);
            let dominators = Dominators::new(&cfg);
            (cfg, dominators)
        })
    }

    /// Whether the result of `definition` is there on entering `block`, or, given `edge_to`, on leaving it.
    fn is_available(&self, definition: Inst, block: Block, edge_to: Option<Block>) -> bool {
        let (func, home) = (self.func, self.func.block_of(definition));
        let (cfg, dominators) = self.dominators();
        if !cfg.is_reachable(block) {
            return true;
        }
        if !matches!(func.op(definition), Op::Invoke(_)) {
            return (home != block || edge_to.is_some()) && dominators.dominates(home, block);
        }
        // The result of an invoke exists only along its normal edge.
        let Some(normal) = func.successors(home).next() else { return false };
        let is_only_way_in = || {
            let entries =
                cfg.predecessors(normal).iter().filter(|&&from| !dominators.dominates(normal, from));
            entries.eq([&home])
        };
        (block, edge_to) == (home, Some(normal)) || dominators.dominates(normal, block) && is_only_way_in()
    }
}

struct Body<'a> {
    func: &'a Function,
    flow: Flow<'a>,
    /// The instructions that come earlier in the layout.
    is_defined: Vec<bool>,
    /// Scratch: the types of one instruction's operands.
    types: Vec<Type>,
    /// Scratch: for each predecessor, how many of its edges one phi has yet to name, and the value for them.
    edges: Vec<(u32, Option<Value>)>,
    exception_type: Option<Type>,
    has_restricted_values: bool,
}

impl Body<'_> {
    #[inline]
    fn instruction(&mut self, checker: &mut Checker<'_>, block: Block, inst: Inst) -> Check {
        let (cx, func) = (checker.cx, self.func);
        let (op, operands, result) = (func.op(inst), func.operands(inst), func.result_type(inst));
        self.types.clear();
        for (index, &operand) in operands.iter().enumerate() {
            let ty = match operand.kind() {
                ValueKind::Inst(definition) => {
                    require!(
                        func.has_inst(definition),
                        "'{}' uses a value that is not defined",
                        op.keyword()
                    );
                    if !matches!(op, Op::Phi) {
                        // A value that is wrapped as metadata is only spoken of, and may be anywhere.
                        let is_wrapped = |call: &Call| {
                            cx.signature(call.function_type).params.get(index.wrapping_sub(1))
                                == Some(&Type::METADATA)
                        };
                        self.dominance(definition, block, None, op).or_else(|fault| {
                            if op.as_call().is_some_and(is_wrapped) { Ok(()) } else { Err(fault) }
                        })?;
                    }
                    func.result_type(definition)
                }
                ValueKind::Const(constant) => {
                    let is_callee = index == 0 && op.as_call().is_some();
                    let ty = cx.const_type(constant);
                    if ty.is_ptr() && !is_callee {
                        let is_asm = matches!(cx.constant(constant), Constant::InlineAsm(_));
                        require!(!is_asm, "inline assembly can only be called");
                        // The one operand bundle that may name an intrinsic is checked with its call.
                        if op.as_call().is_none() || index <= func.call_args(cx, inst).len() {
                            checker.address_use(constant)?;
                        }
                    }
                    ty
                }
                _ => func.value_type(cx, operand),
            };
            self.types.push(ty);
        }
        self.is_defined[inst.index()] = true;

        let operation = Operation { op, result, operands, types: &self.types };
        match op {
            Op::Call(call) | Op::Invoke(call) | Op::CallBr(call) => {
                checker.call(func, inst, call, &operation)?
            }
            Op::Ret => {
                let expected = cx.signature(cx.global(func.global()).value_type).result;
                let given = self.types.first().copied().unwrap_or(Type::VOID);
                let names = |ty| cx.type_name(ty);
                require!(given == expected, "'ret' gives {} instead of {}", names(given), names(expected));
            }
            _ => checker.operation(&operation)?,
        }
        match op {
            Op::Phi => self.phi(block, inst)?,
            Op::Alloca(slot) => self.has_restricted_values |= slot.swift_error,
            Op::LandingPad { .. } | Op::Resume => {
                let ty = if matches!(op, Op::Resume) { self.types[0] } else { result };
                let is_consistent = *self.exception_type.get_or_insert(ty) == ty;
                require!(is_consistent, "every 'landingpad' and 'resume' of a function must have one type");
            }
            _ => {}
        }
        if op.is_terminator() {
            require!(func.next(inst).is_none(), "'{}' must be the last of its block", op.keyword());
        }
        if exceptions::is_involved(op) {
            exceptions::check(cx, func, &self.flow, inst)?;
        }
        func.attachments(inst).try_for_each(|(kind, md)| checker.attachment(func, inst, kind, md))
    }

    #[inline]
    fn dominance(&self, definition: Inst, block: Block, edge_to: Option<Block>, user: &Op) -> Check {
        let (func, home) = (self.func, self.func.block_of(definition));
        let is_plainly_earlier = if home == block && edge_to.is_none() {
            self.is_defined[definition.index()]
        } else {
            (home == block || home == func.entry()) && !func.op(definition).is_terminator()
        };
        require!(
            is_plainly_earlier || self.flow.is_available(definition, block, edge_to),
            "'{}' uses the result of '{}' where that does not dominate it",
            user.keyword(),
            func.op(definition).keyword()
        );
        Ok(())
    }

    fn phi(&mut self, block: Block, phi: Inst) -> Check {
        let (inputs, predecessors) = (self.func.incoming(phi), self.flow.predecessors(block));
        let counts = (inputs.len(), predecessors.len());
        require!(
            counts.0 == counts.1,
            "a 'phi' has {} inputs for {} edges into its block",
            counts.0,
            counts.1
        );
        // A valid phi leaves every count at zero again.
        self.edges.resize(self.func.block_count(), (0, None));
        for predecessor in predecessors {
            let edges = &mut self.edges[predecessor.index()];
            *edges = (edges.0 + 1, None);
        }
        for (value, from) in inputs {
            let (left, first) = &mut self.edges[from.index()];
            require!(*left > 0, "a 'phi' has an input for an edge that does not exist");
            require!(*first.get_or_insert(value) == value, "a 'phi' has two values for one predecessor");
            *left -= 1;
            if let Some(definition) = value.as_inst() {
                self.dominance(definition, from, Some(block), &Op::Phi)?;
            }
        }
        Ok(())
    }
}
