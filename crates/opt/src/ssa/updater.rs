//! Finds the value that reaches a block, given the blocks that define it.
//!
//! A query walks back from its block to the definitions and plans a phi at every join on the way. The
//! planned phis that merge only one value are dropped, and only the rest become instructions.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trueline_ir::{Block, Context, Function, Inst, Op, Origin, Position, Type, Use, Value};

/// Makes the uses and debug records of `original` see whichever of its copies ran last. Each copy comes
/// with the block at whose end it holds. Uses that follow the original in its own block stay as they are,
/// and those in the block of a copy must already use the copy. The control flow must be final.
/// Returns how many blocks it had to visit for the uses, by which a pass can bound its work.
pub fn merge_definitions(
    cx: &Context,
    func: &mut Function,
    original: Inst,
    copies: &[(Block, Value)],
) -> usize {
    let home = func.block_of(original);
    let is_local = |operand: &Use| !func.is_phi(operand.user) && func.block_of(operand.user) == home;
    let uses: SmallVec<[Use; 8]> = func.uses(original).filter(|operand| !is_local(operand)).collect();
    let records: SmallVec<[_; 8]> = func
        .debug_users(original)
        .map(|record| (record, func.record_position(record).map(|inst| func.block_of(inst))))
        .filter(|&(_, block)| block != Some(home))
        .collect();
    if uses.is_empty() && records.is_empty() {
        return 0;
    }

    let mut updater = Updater::new(func.result_type(original));
    updater.define(home, original.into());
    for &(block, value) in copies {
        updater.define(block, value);
    }
    for Use { user, index } in uses {
        let value = match func.is_phi(user) {
            true => updater.value_at_end(cx, func, func.block_operand(user, index + 1)),
            false => updater.value_at_start(cx, func, func.block_of(user)),
        };
        func.set_operand(user, index, value);
    }
    let visited = updater.at_start.len();
    // Records come last and get no phi of their own, so they cannot change the code.
    for (record, block) in records {
        let operands = func.record_operands(record);
        let Some(index) = operands.iter().position(|&value| value == original.into()) else { continue };
        match block.and_then(|block| updater.existing_value_at_start(cx, func, block)) {
            Some(value) => func.set_record_operand(record, index, value),
            None => func.kill_record(cx, record),
        }
    }
    visited
}

/// One variable on its way into SSA form. All its definitions come before the first query. Needs use lists.
pub struct Updater {
    ty: Type,
    at_end: FxHashMap<Block, Value>,
    at_start: FxHashMap<Block, Source>,
    joins: Vec<Join>,
}

/// Where a value comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Value(Value),
    /// An index into [`Updater::joins`].
    Join(usize),
}

/// A planned phi.
struct Join {
    block: Block,
    inputs: SmallVec<[(Source, Block); 2]>,
    /// What it turned out to be: its only input, or the phi that was made for it.
    outcome: Option<Source>,
}

impl Updater {
    pub fn new(ty: Type) -> Self {
        Self { ty, at_end: FxHashMap::default(), at_start: FxHashMap::default(), joins: Vec::new() }
    }

    /// Says that the variable has `value` at the end of `block`.
    pub fn define(&mut self, block: Block, value: Value) {
        self.at_end.insert(block, value);
    }

    /// The value on leaving a block. It is `undef` along paths that meet no definition.
    pub fn value_at_end(&mut self, cx: &Context, func: &mut Function, block: Block) -> Value {
        self.at_end.get(&block).copied().unwrap_or_else(|| self.value_at_start(cx, func, block))
    }

    /// The value on entering a block. It is `undef` along paths that meet no definition.
    pub fn value_at_start(&mut self, cx: &Context, func: &mut Function, block: Block) -> Value {
        let source = self.plan(cx, func, block);
        let mut unfilled = Vec::new();
        let value = self.realise(func, source, &mut unfilled);
        while let Some((join, phi)) = unfilled.pop() {
            let mut operands = SmallVec::<[Value; 8]>::new();
            for (input, from) in std::mem::take(&mut self.joins[join].inputs) {
                operands.extend([self.realise(func, input, &mut unfilled), from.into()]);
            }
            func.set_operands(phi, &operands);
        }
        value
    }

    /// The value on entering a block, unless that would take a new phi.
    fn existing_value_at_start(&mut self, cx: &Context, func: &Function, block: Block) -> Option<Value> {
        match self.plan(cx, func, block) {
            Source::Value(value) => Some(value),
            Source::Join(_) => None,
        }
    }

    fn plan(&mut self, cx: &Context, func: &Function, block: Block) -> Source {
        let first_new = self.joins.len();
        let source = self.walk(cx, func, block);
        let mut next = first_new;
        while let Some(block) = self.joins.get(next).map(|join| join.block) {
            for from in func.predecessors(block) {
                let defined = self.at_end.get(&from).copied();
                let input = defined.map_or_else(|| self.walk(cx, func, from), Source::Value);
                self.joins[next].inputs.push((input, from));
            }
            next += 1;
        }
        self.drop_redundant_joins(first_new);
        self.resolve(source)
    }

    /// Goes back along lone edges to a definition or a join.
    fn walk(&mut self, cx: &Context, func: &Function, mut block: Block) -> Source {
        let undefined = || Source::Value(cx.const_undef(self.ty).into());
        let mut path = SmallVec::<[Block; 8]>::new();
        let source = loop {
            if let Some(&source) = self.at_start.get(&block) {
                break source;
            }
            path.push(block);
            // A longer path is a cycle that the entry does not reach.
            if !func.is_used(block) || path.len() > func.block_count() {
                break undefined();
            }
            let Some(from) = func.sole_predecessor(block) else {
                self.joins.push(Join { block, inputs: SmallVec::new(), outcome: None });
                break Source::Join(self.joins.len() - 1);
            };
            match self.at_end.get(&from) {
                Some(&value) => break Source::Value(value),
                None => block = from,
            }
        };
        self.at_start.extend(path.into_iter().map(|block| (block, source)));
        source
    }

    /// Later joins lie nearer to the definitions, so going backwards settles most in one round.
    fn drop_redundant_joins(&mut self, first: usize) {
        /// A phi that is left over is harmless, and the simplifier removes it.
        const MAX_ROUNDS: usize = 8;
        for _ in 0..MAX_ROUNDS {
            let mut changed = false;
            for join in (first..self.joins.len()).rev() {
                if self.joins[join].outcome.is_none() {
                    self.joins[join].outcome = self.only_input(join);
                    changed |= self.joins[join].outcome.is_some();
                }
            }
            if !changed {
                break;
            }
        }
    }

    fn only_input(&mut self, join: usize) -> Option<Source> {
        let mut only = None;
        for index in 0..self.joins[join].inputs.len() {
            let input = self.resolve(self.joins[join].inputs[index].0);
            if input != Source::Join(join) && *only.get_or_insert(input) != input {
                return None;
            }
        }
        only
    }

    fn resolve(&mut self, source: Source) -> Source {
        let outcome = |source| if let Source::Join(join) = source { self.joins[join].outcome } else { None };
        let end = std::iter::successors(Some(source), |&source| outcome(source)).last().unwrap_or(source);
        let mut cursor = source;
        while let (Source::Join(join), true) = (cursor, cursor != end) {
            cursor = self.joins[join].outcome.replace(end).unwrap_or(end);
        }
        end
    }

    fn realise(&mut self, func: &mut Function, source: Source, unfilled: &mut Vec<(usize, Inst)>) -> Value {
        match self.resolve(source) {
            Source::Value(value) => value,
            Source::Join(join) => {
                let start = Position::Start(self.joins[join].block);
                let phi = func.insert(start, Op::Phi, self.ty, &[], Origin::STRUCTURAL);
                self.joins[join].outcome = Some(Source::Value(phi.into()));
                unfilled.push((join, phi));
                phi.into()
            }
        }
    }
}
