//! Moves each computation down to where it is needed, so that other paths skip it and its result holds a
//! register for less long. A comparison is repeated in each block that tests it, to stay in the flags.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trueline_ir::analysis::{Dominators, Loops};
use trueline_ir::{Block, Context, Function, Inst, Op, OptLevel, Position, Type, Use};

use crate::effects::is_speculatable;
use crate::pass::{Changed, PassContext};

/// Values with more uses stay where they are.
const MAX_USES: usize = 8;
/// How far down the dominator tree a value may go.
const MAX_DISTANCE: u32 = 32;

pub fn run(pass: &mut PassContext<'_>) -> Changed {
    let (cfg, dominators, loops) = (pass.cfg(), pass.dominators(), pass.loops());
    let keeps_variables = pass.level == OptLevel::Og;
    let mut sinker = Sinker {
        cx: pass.cx,
        func: pass.func,
        dominators: &dominators,
        loops: &loops,
        starts: FxHashMap::default(),
        changed: false,
    };
    // Users go first, so that what they use can follow them.
    for &block in cfg.reverse_postorder().iter().rev() {
        let mut cursor = sinker.func.last(block);
        while let Some(inst) = cursor {
            cursor = sinker.func.prev(inst);
            if !(keeps_variables && sinker.func.debug_users(inst).next().is_some()) {
                sinker.visit(inst, block);
            }
        }
    }
    Changed::Instructions.when(sinker.changed)
}

struct Sinker<'a> {
    cx: &'a Context,
    func: &'a mut Function,
    dominators: &'a Dominators,
    loops: &'a Loops,
    starts: FxHashMap<Block, Option<Position>>,
    changed: bool,
}

impl Sinker<'_> {
    fn visit(&mut self, inst: Inst, home: Block) {
        if !is_speculatable(self.cx, self.func, inst) {
            return;
        }
        if matches!(self.func.op(inst), Op::ICmp(_)) && self.func.result_type(inst) == Type::I1 {
            self.repeat_comparison(inst, home);
        }
        let varying = self.func.operands(inst).iter().filter(|operand| !operand.is_const());
        let kept_alive = varying.filter(|&&operand| self.func.sole_user(operand).is_some()).count();
        if let Some(target) = self.destination(inst, home).filter(|_| kept_alive <= 1)
            && let Some(start) = self.start_of(target)
        {
            self.move_to(inst, start, target);
        }
    }

    /// The first place in a block for ordinary code.
    fn start_of(&mut self, block: Block) -> Option<Position> {
        let find = || {
            Some(
                self.func
                    .prev(self.func.first_ordinary(block)?)
                    .map_or(Position::Start(block), Position::After),
            )
        };
        *self.starts.entry(block).or_insert_with(find)
    }

    /// The block in which an operand is read.
    fn block_of_use(&self, Use { user, index }: Use) -> Block {
        if self.func.is_phi(user) {
            self.func.block_operand(user, index + 1)
        } else {
            self.func.block_of(user)
        }
    }

    /// The last block before all uses that is in no other loop than `home` is.
    fn destination(&self, inst: Inst, home: Block) -> Option<Block> {
        let mut common = None;
        for (count, operand) in self.func.uses(inst).enumerate() {
            let block = self.block_of_use(operand);
            if block == home
                || count == MAX_USES
                || self.dominators.depth(block) > self.dominators.depth(home) + MAX_DISTANCE
            {
                return None;
            }
            common = Some(common.map_or(block, |other| self.dominators.common(other, block)));
        }
        let mut path = std::iter::successors(common, |&block| self.dominators.immediate(block))
            .take_while(|&block| block != home);
        path.find(|&block| self.loops.of(block).is_none_or(|id| self.loops.contains(id, home)))
    }

    /// Records that the new place dominates keep the value. Earlier ones are rewritten over its operands.
    fn move_to(&mut self, inst: Inst, position: Position, target: Block) {
        let moved = self.copy_to(inst, position);
        self.func.replace_real_uses(inst, moved);
        for record in self.func.debug_users(inst).collect::<SmallVec<[_; 4]>>() {
            let follows = |place| self.dominators.dominates(target, self.func.block_of(place));
            let index = self.func.record_operands(record).iter().position(|&value| value == inst.into());
            if let Some(index) = index.filter(|_| self.func.record_position(record).is_some_and(follows)) {
                self.func.set_record_operand(record, index, moved.into());
            }
        }
        self.func.erase(self.cx, inst);
    }

    fn repeat_comparison(&mut self, inst: Inst, home: Block) {
        let is_distant_test = |&Use { user, index }: &Use| {
            index == 0
                && matches!(self.func.op(user), Op::CondBr | Op::Select)
                && self.func.block_of(user) != home
        };
        let tests: SmallVec<[Use; 4]> = self.func.uses(inst).take(MAX_USES).filter(is_distant_test).collect();
        for Use { user, .. } in tests {
            let copy = self.copy_to(inst, Position::Before(user));
            self.func.set_origin(copy, self.func.origin(user));
            self.func.set_operand(user, 0, copy);
        }
    }

    fn copy_to(&mut self, inst: Inst, position: Position) -> Inst {
        let copy = self.func.insert_copy(position, inst);
        self.func.set_origin(copy, self.func.origin(inst).displaced());
        self.changed = true;
        copy
    }
}
