//! Sparse conditional constant propagation: assumes that every value is constant and every block dead until
//! shown otherwise, and so finds the constants that only hold because of each other.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use trueline_ir::{Block, ConstId, EntityRef, EntitySet, Inst, Op, Type, Value};

use super::fold::fold;
use super::pattern::View;
use crate::effects::is_removable;
use crate::pass::{Changed, PassContext};

/// A phi is looked at again for each edge, so larger ones are given up at once.
const MAX_PHI_INPUTS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unseen,
    Always(ConstId),
    Varies,
}

impl State {
    fn meet(self, other: State) -> State {
        match (self, other) {
            (State::Unseen, state) | (state, State::Unseen) => state,
            _ if self == other => self,
            _ => State::Varies,
        }
    }
}

pub fn run(pass: &mut PassContext<'_>) -> Changed {
    let (cx, func) = (pass.cx, &mut *pass.func);
    let mut solver = Solver {
        view: View::new(cx, func),
        states: vec![State::Unseen; func.inst_count()],
        live: EntitySet::with_capacity(func.block_count()),
        edges: FxHashSet::default(),
        blocks: vec![func.entry()],
        lowered: Vec::new(),
    };
    solver.solve();
    let mut changed = false;
    for (index, state) in solver.states.into_iter().enumerate() {
        let (State::Always(constant), inst) = (state, Inst::new(index)) else { continue };
        func.replace_all_uses(inst, constant);
        if is_removable(cx, func, inst) {
            func.erase(cx, inst);
        }
        changed = true;
    }
    Changed::Instructions.when(changed)
}

struct Solver<'a> {
    view: View<'a>,
    states: Vec<State>,
    /// The blocks that have been visited.
    live: EntitySet<Block>,
    edges: FxHashSet<(Block, Block)>,
    /// The targets of new edges.
    blocks: Vec<Block>,
    /// Instructions whose users have not seen their new state.
    lowered: Vec<Inst>,
}

impl Solver<'_> {
    fn solve(&mut self) {
        let func = self.view.func;
        loop {
            if let Some(inst) = self.lowered.pop() {
                for user in func.users(inst) {
                    if self.live.contains(func.block_of(user)) {
                        self.visit(user);
                    }
                }
            } else if let Some(block) = self.blocks.pop() {
                let is_first_visit = self.live.insert(block);
                func.insts(block)
                    .take_while(|&inst| is_first_visit || func.is_phi(inst))
                    .for_each(|inst| self.visit(inst));
            } else {
                return;
            }
        }
    }

    fn state(&self, value: Value) -> State {
        match value.as_inst() {
            Some(inst) => self.states[inst.index()],
            None => value.as_const().map_or(State::Varies, State::Always),
        }
    }

    fn visit(&mut self, inst: Inst) {
        let (func, old) = (self.view.func, self.states[inst.index()]);
        if old == State::Varies {
            return;
        }
        let new =
            old.meet(if func.op(inst).is_terminator() { self.follow(inst) } else { self.evaluate(inst) });
        if new != old {
            self.states[inst.index()] = new;
            self.lowered.push(inst);
        }
    }

    /// Marks the edges that a terminator may take. It varies once it may take them all.
    fn follow(&mut self, terminator: Inst) -> State {
        let (func, block) = (self.view.func, self.view.func.block_of(terminator));
        let mut only = None;
        if matches!(func.op(terminator), Op::CondBr | Op::Switch) {
            match self.state(func.operand(terminator, 0)) {
                State::Unseen => return State::Unseen,
                State::Always(value) => only = self.view.branch_target(terminator, value.into()),
                State::Varies => {}
            }
        }
        for target in func.successors(block).filter(|&target| only.is_none_or(|only| only == target)) {
            self.blocks.extend(self.edges.insert((block, target)).then_some(target));
        }
        if only.is_some() { State::Unseen } else { State::Varies }
    }

    fn evaluate(&self, inst: Inst) -> State {
        let View { cx, func } = self.view;
        let (op, ty, operands) = (func.op(inst), func.result_type(inst), func.operands(inst));
        match op {
            Op::Phi if operands.len() <= 2 * MAX_PHI_INPUTS => {
                let taken = func
                    .incoming(inst)
                    .filter(|&(_, from)| self.edges.contains(&(from, func.block_of(inst))));
                return taken.fold(State::Unseen, |state, (value, _)| state.meet(self.state(value)));
            }
            Op::Select => {
                return match self.state(operands[0]) {
                    State::Unseen => State::Unseen,
                    State::Always(ConstId::TRUE) => self.state(operands[1]),
                    State::Always(ConstId::FALSE) => self.state(operands[2]),
                    _ => self.state(operands[1]).meet(self.state(operands[2])),
                };
            }
            _ if *op == Op::Phi || ty == Type::VOID || self.view.is_strict_call(op) => return State::Varies,
            _ => {}
        }
        let mut constants = SmallVec::<[ConstId; 4]>::new();
        for &operand in operands {
            match self.state(operand) {
                State::Always(constant) => constants.push(constant),
                state => return state,
            }
        }
        fold(cx, op, ty, &constants).map_or(State::Varies, State::Always)
    }
}
