//! Rewrites instructions into fewer, cheaper or more canonical ones, until no rule applies.
//!
//! A rule never changes what an existing instruction computes: it builds new ones, and those that fall out of
//! use are erased, which rewrites their debug records. Arithmetic is narrowed below 32 bits only where that
//! removes conversions, since the processor gains nothing by it.
//!
//! In canonical form a constant is the right operand, a comparison with a constant is strict, and a
//! `getelementptr` has one index.

mod address;
mod arithmetic;
mod bitwise;
mod bytes;
mod calls;
mod casts;
mod choice;
mod compare;
mod library;

use smallvec::SmallVec;
use trueline_ir::{BinaryOp, Builder, CastOp, Context, EntitySet, Flags, Function, Inst, IntPredicate};
use trueline_ir::{Intrinsic, Op, Position, Type, Value};

use super::edit::declare_intrinsic;
use super::int::Int;
use super::pattern::{Patterns, View};
use super::simplify;
use crate::effects::is_removable;
use crate::pass::{Changed, PassContext};

/// Bounds the work, should a chain of rules be long or go round in a circle.
const VISITS_PER_INSTRUCTION: usize = 16;

pub fn run(pass: &mut PassContext<'_>) -> Changed {
    let cfg = pass.cfg();
    let func = &mut *pass.func;
    let mut work = Vec::with_capacity(func.inst_count());
    work.extend(cfg.reverse_postorder().iter().rev().flat_map(|&block| func.insts_reversed(block)));
    let mut queued = EntitySet::with_capacity(func.inst_count());
    queued.extend(work.iter().copied());
    let (visits, current) = (VISITS_PER_INSTRUCTION * (work.len() + 16), work[0]);
    let mut combiner = Combiner { cx: pass.cx, func, current, work, queued, changed: false };
    for _ in 0..visits {
        let Some(inst) = combiner.work.pop() else { break };
        combiner.queued.remove(inst);
        if combiner.func.has_inst(inst) {
            combiner.visit(inst);
        }
    }
    debug_assert!(combiner.work.is_empty(), "the rules go round in a circle");
    Changed::Instructions.when(combiner.changed)
}

struct Combiner<'a> {
    cx: &'a Context,
    func: &'a mut Function,
    /// The instruction being rewritten. New ones stand before it and take its origin.
    current: Inst,
    work: Vec<Inst>,
    queued: EntitySet<Inst>,
    changed: bool,
}

impl Patterns for Combiner<'_> {
    #[inline]
    fn view(&self) -> View<'_> {
        View::new(self.cx, self.func)
    }
}

impl Combiner<'_> {
    fn visit(&mut self, inst: Inst) {
        if !self.func.is_used(inst) && is_removable(self.cx, self.func, inst) {
            return self.erase(inst);
        }
        self.current = inst;
        let first_new = self.work.len();
        let Some(result) = simplify(self.cx, self.func, inst).or_else(|| self.rewrite(inst)) else { return };
        self.changed = true;
        if self.func.has_inst(inst) {
            self.enqueue_users(inst);
            if result == inst.into() {
                self.enqueue(result);
            } else {
                self.func.replace_all_uses(inst, result);
                self.erase(inst);
            }
        }
        // What was built first is visited first, and users last.
        self.work[first_new..].reverse();
    }

    /// The value that replaces `inst`, or `inst` itself if a rule has edited or erased it.
    fn rewrite(&mut self, inst: Inst) -> Option<Value> {
        let ty = self.func.result_type(inst);
        match *self.func.op(inst) {
            Op::Binary(op) => {
                let [x, y] = self.func.operand_array(inst);
                if op.is_commutative() && x.is_const() && !y.is_const() {
                    self.func.set_operands(inst, &[y, x]);
                    return Some(inst.into());
                }
                let by_rule = match op {
                    _ if op.is_float() => self.float_arithmetic(op, x, y),
                    _ if !ty.is_int() => None,
                    BinaryOp::Add => self.add(x, y),
                    BinaryOp::Sub => self.subtract(x, y),
                    BinaryOp::Mul => self.multiply(x, y),
                    BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => self.logic(op, x, y),
                    _ if op.is_shift() => self.shift_by_constant(op, x, y),
                    _ => self.divide(op, x, y),
                };
                by_rule.or_else(|| self.apply_to_choices(inst))
            }
            Op::ICmp(predicate) if ty == Type::I1 => {
                let [x, y] = self.func.operand_array(inst);
                self.compare(predicate, x, y).or_else(|| self.apply_to_choices(inst))
            }
            Op::FCmp(predicate) => self.compare_floats(predicate),
            Op::Cast(op) => {
                self.convert(op, self.func.operand(inst, 0), ty).or_else(|| self.apply_to_choices(inst))
            }
            Op::Select => self.choose(self.func.operand_array(inst)),
            Op::Phi => self.merge_inputs(inst),
            Op::Gep { source } if ty.is_ptr() => self.address(inst, source),
            Op::Load(access) if access.is_plain() => self.load(inst, access),
            Op::Store(access) if access.is_plain() => self.store(inst),
            Op::ExtractValue => self.extract_member(inst).or_else(|| self.apply_to_choices(inst)),
            Op::Call(_) => self.call(inst),
            Op::CondBr => self.branch(inst),
            Op::Switch => self.switch(inst),
            _ => None,
        }
    }

    fn enqueue(&mut self, value: Value) {
        self.work.extend(value.as_inst().filter(|&inst| self.queued.insert(inst)));
    }

    fn enqueue_users(&mut self, inst: Inst) {
        self.work.extend(self.func.users(inst).filter(|&user| self.queued.insert(user)));
    }

    /// Looks again at a value that has lost a use: it may be dead, or its last user may now absorb it.
    fn release(&mut self, value: Value) {
        if value.as_inst().is_some() {
            match self.func.sole_user(value) {
                Some(user) => self.enqueue(user.into()),
                None if !self.func.is_used(value) => self.enqueue(value),
                None => {}
            }
        }
    }

    fn erase(&mut self, inst: Inst) {
        let operands: SmallVec<[Value; 4]> = self.func.operands(inst).into();
        self.func.erase(self.cx, inst);
        operands.into_iter().for_each(|operand| self.release(operand));
        self.changed = true;
    }

    /// Erases the current instruction, whose result is unused, as a rule's answer.
    fn erase_current(&mut self) -> Option<Value> {
        self.erase(self.current);
        Some(self.current.into())
    }

    /// Gives the current instruction an operand that leaves its result as it is, as a rule's answer.
    fn replace_operand(&mut self, index: usize, value: Value) -> Option<Value> {
        let old = self.func.operand(self.current, index);
        self.func.set_operand(self.current, index, value);
        self.release(old);
        Some(self.current.into())
    }

    fn flags(&self) -> Flags {
        self.func.flags(self.current)
    }

    fn result_type(&self) -> Type {
        self.func.result_type(self.current)
    }

    /// The result of an operation, built before the current instruction unless a known value will do.
    fn make(&mut self, op: Op, flags: Flags, ty: Type, operands: &[Value]) -> Value {
        self.view().simplify(&op, flags, ty, operands).unwrap_or_else(|| {
            let value = Builder::before(self.cx, self.func, self.current).with_flags(op, flags, ty, operands);
            self.enqueue(value);
            value
        })
    }

    fn make_flagged(&mut self, op: BinaryOp, flags: Flags, x: Value, y: Value) -> Value {
        self.make(Op::Binary(op), flags, self.type_of(x), &[x, y])
    }

    fn make_binary(&mut self, op: BinaryOp, x: Value, y: Value) -> Value {
        self.make_flagged(op, Flags::empty(), x, y)
    }

    fn make_with(&mut self, op: BinaryOp, x: Value, constant: Int) -> Value {
        self.make_binary(op, x, self.constant(constant))
    }

    fn make_shift(&mut self, op: BinaryOp, flags: Flags, x: Value, by: u32) -> Value {
        self.make_flagged(op, flags, x, self.cx.const_int(self.type_of(x), by.into()).into())
    }

    fn make_not(&mut self, x: Value) -> Value {
        self.make_binary(BinaryOp::Xor, x, self.cx.const_int(self.type_of(x), -1).into())
    }

    fn make_negation(&mut self, x: Value) -> Value {
        self.make_binary(BinaryOp::Sub, self.zero(self.type_of(x)), x)
    }

    fn make_cast(&mut self, op: CastOp, x: Value, ty: Type) -> Value {
        self.make(Op::Cast(op), Flags::empty(), ty, &[x])
    }

    /// A scalar integer, truncated or extended to `ty`.
    fn make_resized(&mut self, x: Value, ty: Type, signed: bool) -> Value {
        match self.type_of(x).int_bits().cmp(&ty.int_bits()) {
            std::cmp::Ordering::Equal => x,
            std::cmp::Ordering::Greater => self.make_cast(CastOp::Trunc, x, ty),
            std::cmp::Ordering::Less => {
                self.make_cast(if signed { CastOp::SExt } else { CastOp::ZExt }, x, ty)
            }
        }
    }

    fn make_icmp(&mut self, predicate: IntPredicate, x: Value, y: Value) -> Value {
        self.make(Op::ICmp(predicate), Flags::empty(), Type::I1, &[x, y])
    }

    fn make_select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.make(Op::Select, Flags::empty(), self.type_of(yes), &[condition, yes, no])
    }

    /// A call of an intrinsic that computes a scalar of its first argument's type.
    fn make_intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Value {
        let types: SmallVec<[Type; 3]> = args.iter().map(|&arg| self.type_of(arg)).collect();
        let callee = declare_intrinsic(self.cx, intrinsic, &types);
        let call = Builder::before(self.cx, self.func, self.current).call(callee, args);
        self.enqueue(call.into());
        call.into()
    }

    /// Builds an instruction just after another, on its behalf.
    fn make_after(&mut self, place: Inst, op: Op, ty: Type, operands: &[Value]) -> Inst {
        let inst = self.func.insert(Position::After(place), op, ty, operands, self.func.origin(place));
        self.enqueue(inst.into());
        inst
    }
}

/// Whether the target computes directly in an integer type.
fn is_machine_int(ty: Type) -> bool {
    matches!(ty.int_bits(), Some(8 | 16 | 32 | 64))
}
