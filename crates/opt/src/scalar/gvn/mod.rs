//! Value numbering: one walk down the dominator tree that replaces whatever has been computed, loaded or
//! decided before. Calls of real functions are never merged, so each keeps its own frame in a backtrace.

mod facts;
mod loads;

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trueline_ir::analysis::{Cfg, Dominators};
use trueline_ir::{Block, Context, EntityRef, Function, Inst, MemoryEffects, Op, Type, Value};

use self::facts::Facts;
use super::alias::Aliases;
use super::copies::transfer;
use super::edit::merge_promises;
use super::pattern::{Patterns, View};
use super::simplify;
use crate::effects::{is_convergent, is_removable, memory_effects};
use crate::pass::{Changed, PassContext};

pub fn run(pass: &mut PassContext<'_>) -> Changed {
    let (cfg, dominators) = (pass.cfg(), pass.dominators());
    let mut numbering = Numbering {
        cx: pass.cx,
        computed: FxHashMap::with_capacity_and_hasher(pass.func.inst_count() / 4, Default::default()),
        func: pass.func,
        cfg: &cfg,
        dominators: &dominators,
        facts: Facts::default(),
        aliases: Aliases::default(),
        search: loads::Search::default(),
        prefers_size: pass.level.prefers_size(),
        changed: false,
    };
    dominators.preorder().iter().for_each(|&block| numbering.visit_block(block));
    Changed::Instructions.when(numbering.changed)
}

/// What an instruction computes.
#[derive(PartialEq, Eq, Hash)]
struct Expression {
    op: Op,
    ty: Type,
    operands: SmallVec<[Value; 4]>,
}

struct Numbering<'a> {
    cx: &'a Context,
    func: &'a mut Function,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    /// The latest instruction for each expression. If it does not dominate a block, no earlier one does.
    computed: FxHashMap<Expression, Inst>,
    facts: Facts,
    aliases: Aliases,
    search: loads::Search,
    prefers_size: bool,
    changed: bool,
}

impl Patterns for Numbering<'_> {
    #[inline]
    fn view(&self) -> View<'_> {
        View::new(self.cx, self.func)
    }
}

impl Numbering<'_> {
    fn visit_block(&mut self, block: Block) {
        self.facts.enter(View::new(self.cx, self.func), block, self.dominators.depth(block));
        let mut cursor = self.func.first(block);
        while let Some(inst) = cursor {
            cursor = self.func.next(inst);
            if let Some(value) = self.visit(inst) {
                self.func.replace_all_uses(inst, value);
                if is_removable(self.cx, self.func, inst) {
                    self.func.erase(self.cx, inst);
                }
                self.changed = true;
            }
        }
    }

    /// An earlier value that equals the result of `inst`.
    fn visit(&mut self, inst: Inst) -> Option<Value> {
        self.changed |= self.facts.apply(self.cx, self.func, inst);
        let op = *self.func.op(inst);
        // The combiner has done what can be done with the operands as they were.
        let is_simple =
            op == Op::Phi || self.func.operands(inst).first().is_some_and(|first| first.is_const());
        if is_simple && let Some(value) = simplify(self.cx, self.func, inst) {
            return Some(value);
        }
        match op {
            Op::Load(access) if access.is_plain() => self.loaded_value(inst),
            Op::Store(access) if access.is_plain() => {
                self.note_write(self.func.operand(inst, 0), false);
                if self.stores_what_is_there(inst) {
                    self.func.erase(self.cx, inst);
                    self.changed = true;
                }
                None
            }
            Op::ICmp(predicate) => {
                let [x, y] = self.func.operand_array(inst);
                let answer = self.facts.decide(self.view(), predicate, x, y);
                answer.map(|answer| super::fold::boolean(answer).into()).or_else(|| self.number(inst))
            }
            Op::Binary(_)
            | Op::FNeg
            | Op::Cast(_)
            | Op::FCmp(_)
            | Op::Select
            | Op::Freeze
            | Op::Gep { .. } => self.number(inst),
            Op::ExtractValue
            | Op::InsertValue
            | Op::ExtractElement
            | Op::InsertElement
            | Op::ShuffleVector => self.number(inst),
            Op::Phi if self.func.incoming(inst).len() <= 8 => self.number(inst),
            Op::Call(_) if transfer(self.view(), inst).is_some() => {
                self.note_write(self.func.operand(inst, 1), true);
                None
            }
            Op::Call(_) if self.is_pure_intrinsic(inst) => self.number(inst),
            _ => None,
        }
    }

    fn is_pure_intrinsic(&self, call: Inst) -> bool {
        self.func.intrinsic(self.cx, call).is_some()
            && ![Type::VOID, Type::TOKEN].contains(&self.func.result_type(call))
            && memory_effects(self.cx, self.func, call) == MemoryEffects::NONE
            && !is_convergent(self.cx, self.func, call)
    }

    fn number(&mut self, inst: Inst) -> Option<Value> {
        let block = self.func.block_of(inst);
        let (mut op, mut operands) = (*self.func.op(inst), SmallVec::from_slice(self.func.operands(inst)));
        let rank = |value: Value| (value.is_const(), value.as_arg(), value.as_inst().map(Inst::index));
        match &mut op {
            Op::Binary(op) if op.is_commutative() && rank(operands[0]) > rank(operands[1]) => {
                operands.swap(0, 1)
            }
            Op::ICmp(predicate) if rank(operands[0]) > rank(operands[1]) => {
                *predicate = predicate.swapped();
                operands.swap(0, 1);
            }
            Op::Phi => operands.push(block.into()),
            _ => {}
        }
        match self.computed.entry(Expression { op, ty: self.func.result_type(inst), operands }) {
            Entry::Occupied(entry)
                if self.func.has_inst(*entry.get())
                    && self.dominators.dominates(self.func.block_of(*entry.get()), block) =>
            {
                let earlier = *entry.get();
                merge_promises(self.func, earlier, inst);
                return Some(earlier.into());
            }
            entry => entry.insert_entry(inst),
        };
        None
    }
}
