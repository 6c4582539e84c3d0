//! Ways to know a variable's value once no place holds it: a branch has compared it with a constant, or a
//! value that was computed from it is still there.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use trueline_ir::{
    BinaryOp, Block, CastOp, EntityRef, Expr, Inst, IntPredicate, Op, Value, ValueKind, constant_gep_offset,
};

use super::Subject;
use super::variables::{Binding, Form, Variables};

/// How many `and`s and `or`s deep a condition is searched for comparisons.
const MAX_CONDITION_DEPTH: u32 = 3;
const MAX_DERIVED: usize = 4;

/// A value whose low bits are those of another, plus `offset`.
#[derive(Clone, Copy)]
pub(super) struct Derived {
    pub value: Value,
    pub offset: i64,
}

/// What is known about one value.
#[derive(Default)]
pub(super) struct Related {
    /// The key that holds its binding to a constant, wherever a branch has shown it to be one.
    pub constant_key: Option<u32>,
    pub derived: SmallVec<[Derived; 1]>,
}

#[derive(Default)]
pub(super) struct Relations {
    /// For each instruction and then each argument: its index in `related`, if a variable depends on it.
    indices: Vec<u32>,
    inst_count: usize,
    related: Vec<Related>,
    /// The keys and the bindings that hold on entry to a block.
    on_entry: FxHashMap<Block, SmallVec<[(u32, u32); 1]>>,
    /// One more than the last key of an atom or a constant.
    pub key_count: u32,
}

impl Relations {
    pub fn find(subject: Subject, variables: &mut Variables) -> Relations {
        let func = subject.func;
        let mut this = Relations {
            indices: vec![u32::MAX; func.inst_count() + func.arg_types().len()],
            inst_count: func.inst_count(),
            key_count: variables.atoms.len() as u32,
            ..Relations::default()
        };
        for &value in variables.bindings().iter().flat_map(|binding| &binding.operands) {
            this.add(value);
            if let Some(cast) = value.as_inst().filter(|&inst| matches!(func.op(inst), Op::Cast(_))) {
                func.operands(cast).iter().for_each(|&operand| this.add(operand));
            }
        }
        let mut edge_counts = vec![0u32; func.block_count()];
        func.blocks().flat_map(|block| func.successors(block)).for_each(|to| edge_counts[to.index()] += 1);
        for inst in func.all_insts() {
            let has_one_edge = |block: Block| edge_counts[block.index()] == 1;
            match func.op(inst) {
                Op::CondBr => {
                    for (block, truth) in
                        [(1, true), (2, false)].map(|(to, truth)| (func.block_operand(inst, to), truth))
                    {
                        if has_one_edge(block) {
                            this.learn_condition(subject, variables, block, func.operands(inst)[0], truth, 0);
                        }
                    }
                }
                Op::Switch => {
                    for (constant, block) in func.cases(inst).filter(|&(_, block)| has_one_edge(block)) {
                        this.learn(variables, block, func.operands(inst)[0], constant.into());
                    }
                }
                Op::Cast(_) | Op::Binary(_) | Op::Gep { .. } => this.note_derived(subject, inst),
                _ => {}
            }
        }
        this
    }

    pub fn of(&self, value: Value) -> Option<&Related> {
        self.related.get(*self.indices.get(self.slot(value)?)? as usize)
    }

    /// The keys that get a binding on entry to a block.
    pub fn on_entry(&self, block: Block) -> &[(u32, u32)] {
        self.on_entry.get(&block).map_or(&[], |known| known)
    }

    fn slot(&self, value: Value) -> Option<usize> {
        match value.kind() {
            ValueKind::Inst(inst) => Some(inst.index()),
            ValueKind::Arg(index) => Some(self.inst_count + index as usize),
            ValueKind::Block(_) | ValueKind::Const(_) => None,
        }
    }

    fn add(&mut self, value: Value) {
        if let Some(slot) = self.slot(value).filter(|&slot| self.indices[slot] == u32::MAX) {
            self.indices[slot] = self.related.len() as u32;
            self.related.push(Related::default());
        }
    }

    fn index(&self, value: Value) -> Option<usize> {
        Some(self.indices[self.slot(value)?] as usize).filter(|&index| index < self.related.len())
    }

    fn note_derived(&mut self, Subject { cx, func, .. }: Subject, inst: Inst) {
        let operands = func.operands(inst);
        let Some(index) = self.index(operands[0]) else { return };
        let (from, to) = (func.value_type(cx, operands[0]), func.result_type(inst));
        if !(to.is_int() || to.is_ptr()) || !(cx.bit_size(from)..=64).contains(&cx.bit_size(to)) {
            return;
        }
        let constant = || cx.as_signed(operands[1].as_const()?);
        let offset = match *func.op(inst) {
            Op::Cast(CastOp::SExt | CastOp::ZExt | CastOp::PtrToInt | CastOp::IntToPtr | CastOp::BitCast) => {
                Some(0)
            }
            Op::Binary(BinaryOp::Add) => constant(),
            Op::Binary(BinaryOp::Sub) => constant().map(i64::wrapping_neg),
            Op::Gep { source } => constant_gep_offset(cx, source, operands[1..].iter().copied()),
            _ => None,
        };
        let derived = &mut self.related[index].derived;
        if derived.len() < MAX_DERIVED {
            derived.extend(offset.map(|offset| Derived { value: inst.into(), offset }));
        }
    }

    fn learn_condition(
        &mut self,
        subject: Subject,
        variables: &mut Variables,
        block: Block,
        condition: Value,
        truth: bool,
        depth: u32,
    ) {
        self.learn(variables, block, condition, if truth { Value::TRUE } else { Value::FALSE });
        let Some(inst) = condition.as_inst().filter(|_| depth < MAX_CONDITION_DEPTH) else { return };
        let both = match (*subject.func.op(inst), subject.func.operands(inst), truth) {
            (Op::ICmp(IntPredicate::Eq), &[value, constant], true)
            | (Op::ICmp(IntPredicate::Ne), &[value, constant], false)
                if constant.as_const().is_some_and(|constant| !subject.cx.is_undefined(constant)) =>
            {
                return self.learn(variables, block, value, constant);
            }
            (Op::Binary(BinaryOp::And), &[left, right], true)
            | (Op::Binary(BinaryOp::Or), &[left, right], false)
            | (Op::Select, &[left, right, Value::FALSE], true)
            | (Op::Select, &[left, Value::TRUE, right], false) => [left, right],
            _ => return,
        };
        for part in both {
            self.learn_condition(subject, variables, block, part, truth, depth + 1);
        }
    }

    fn learn(&mut self, variables: &mut Variables, block: Block, value: Value, constant: Value) {
        let Some(index) = self.index(value) else { return };
        let key = *self.related[index].constant_key.get_or_insert_with(|| {
            self.key_count += 1;
            self.key_count - 1
        });
        let binding =
            variables.number(Binding { form: Form::Value, expr: Expr::EMPTY, operands: smallvec![constant] });
        self.on_entry.entry(block).or_default().push((key, binding));
    }
}
