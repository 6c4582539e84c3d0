//! Turns a switch that only picks constants into a range check and loads from tables.

use smallvec::SmallVec;
use trueline_ir::{
    BinaryOp, Block, Builder, ConstId, Constant, Context, Flags, Function, Global, GlobalKind, Inst,
};
use trueline_ir::{
    IntPredicate, Linkage, Module, Op, OptLevel, Position, Str, Type, UnnamedAddr, Value, Variable,
};

use super::PhiTable;
use crate::Error;
use crate::effects::is_only_unreachable;
use crate::pass::Changed;
use crate::runner::{Runner, may_optimise};

const MIN_CASES: usize = 3;
/// The most entries of a table for each case.
const MAX_SPARSENESS: u64 = 4;
const MAX_TABLES: usize = 3;
/// Rewriting wider phis for each of many switches would take quadratic time.
const MAX_OTHER_EDGES: usize = 256;

/// Tables are globals, which only one thread can add, but few functions have such a switch.
pub(crate) fn build(runner: &Runner<'_>, module: &mut Module) -> Result<(), Error> {
    let Module { cx, bodies } = module;
    for id in cx.globals() {
        let has_tables = may_optimise(cx, id)
            && cx.global_function_attrs(id).string(cx, "no-jump-tables") != Some(b"true");
        let Some(func) = bodies.get_mut(id).filter(|_| has_tables && runner.level != OptLevel::Og) else {
            continue;
        };
        let is_switch = |&inst: &Inst| *func.op(inst) == Op::Switch;
        let switches = func.blocks().map(|block| func.terminator(block)).filter(is_switch);
        let lookups: Vec<Lookup> = switches.filter_map(|switch| Lookup::plan(cx, func, switch)).collect();
        if lookups.is_empty() || !runner.admits("lookup-tables", || cx.text(cx.global(id).name).into()) {
            continue;
        }
        let mut names = TableNames { function: cx.global(id).name, next: 0 };
        let mut sources = |lookup: &Lookup| -> SmallVec<[_; 2]> {
            lookup
                .columns
                .iter()
                .map(|column| column.as_ref().map(|column| store(cx, &mut names, column)))
                .collect()
        };
        let sources: Vec<_> = lookups.iter().map(&mut sources).collect();
        runner.start(cx, func).run_required("lookup-tables", |pass| {
            lookups
                .iter()
                .zip(&sources)
                .for_each(|(lookup, sources)| lookup.apply(pass.cx, pass.func, sources));
            Changed::ControlFlow
        })?;
        func.forget_uses();
    }
    Ok(())
}

/// The block that all the cases of a switch go to, directly or through a block that only jumps.
fn common_target(func: &Function, switch: Inst) -> Option<Block> {
    let mut targets = func.cases(switch).map(|(_, target)| destination(func, target));
    let join = targets.next().filter(|_| func.cases(switch).len() >= MIN_CASES)?;
    let is_narrow = |phi| func.incoming(phi).len() <= func.cases(switch).len() + MAX_OTHER_EDGES;
    (func.phis(join).next().is_some_and(is_narrow) && targets.all(|other| other == join)).then_some(join)
}

fn destination(func: &Function, block: Block) -> Block {
    func.first(block)
        .filter(|&first| *func.op(first) == Op::Br)
        .map_or(block, |jump| func.block_operand(jump, 0))
}

/// A switch as tables.
struct Lookup {
    switch: Inst,
    join: Block,
    low: i64,
    len: u64,
    /// The entries for each phi; `None` where all cases agree.
    columns: SmallVec<[Option<Vec<ConstId>>; 2]>,
    /// The block by which the first case enters the join.
    first: Block,
}

impl Lookup {
    fn plan(cx: &Context, func: &Function, switch: Inst) -> Option<Lookup> {
        let join = common_target(func, switch)?;
        let (head, default) = (func.block_of(switch), func.block_operand(switch, 1));
        let entry = |target: Block| if target == join { head } else { target };
        let cases: Vec<(i64, Block)> = func
            .cases(switch)
            .map(|(value, target)| Some((cx.as_signed(value)?, entry(target))))
            .collect::<Option<_>>()?;
        let (low, high) = (cases.iter().map(|case| case.0).min()?, cases.iter().map(|case| case.0).max()?);
        let len =
            high.abs_diff(low).checked_add(1).filter(|&len| len <= MAX_SPARSENESS * cases.len() as u64)?;
        let first = cases[0].1;
        let gap = match destination(func, default) == join {
            true => entry(default),
            false if len == cases.len() as u64 || is_only_unreachable(func, default) => first,
            false => return None,
        };
        let mut sources = vec![gap; len as usize];
        cases.iter().for_each(|&(value, from)| sources[value.abs_diff(low) as usize] = from);

        let phis = PhiTable::load(func, join);
        let is_storable = |&id: &ConstId| match cx.constant(id) {
            Constant::Global(global) => cx.global(global).thread_local.is_none(),
            constant => {
                matches!(constant, Constant::Int(_) | Constant::Float(_))
                    || cx.const_type(id) == Type::PTR && cx.is_zero(id)
            }
        };
        let column = |index: usize| {
            let mut values = sources.iter().map(|from| phis.rows[from][index]);
            match values.clone().all(|value| value == phis.rows[&first][index]) {
                true => Some(None),
                false => values
                    .by_ref()
                    .map(|value| value.as_const().filter(is_storable))
                    .collect::<Option<_>>()
                    .map(Some),
            }
        };
        let columns: SmallVec<[_; 2]> = (0..phis.phis.len()).map(column).collect::<Option<_>>()?;
        (columns.iter().flatten().count() <= MAX_TABLES).then_some(Lookup {
            switch,
            join,
            low,
            len,
            columns,
            first,
        })
    }

    fn apply(&self, cx: &Context, func: &mut Function, tables: &[Option<Source>]) {
        let mut phis = PhiTable::load(func, self.join);
        let (head, default, join) =
            (func.block_of(self.switch), func.block_operand(self.switch, 1), self.join);
        let block = func.insert_block_after(head);
        let selector = func.operand(self.switch, 0);
        let mut builder = Builder::before(cx, func, self.switch);
        let offset = builder.binary_imm(BinaryOp::Add, selector, self.low.wrapping_neg());
        let last = builder.int(builder.type_of(selector), (self.len - 1) as i64);
        let is_inside = builder.icmp(IntPredicate::Ule, offset, last);
        builder.position = Position::End(block);
        let mut row = phis.rows[&self.first].clone();
        for (value, source) in row.iter_mut().zip(tables) {
            if let Some(source) = source {
                let ty = builder.type_of(*value);
                *value = source.read(&mut builder, offset, ty);
            }
        }
        let jump = builder.br(join);

        // The blocks of the cases may have assigned variables, and may have other ways in.
        let mut skipped: Vec<Block> =
            func.cases(self.switch).map(|(_, target)| target).filter(|&target| target != join).collect();
        skipped.extend((default != join && destination(func, default) == join).then_some(default));
        skipped.sort_unstable();
        skipped.dedup();
        forget_assignments(cx, func, &skipped, jump);
        if is_only_unreachable(func, default) {
            func.rewrite(self.switch, Op::Br, &[block.into()]);
        } else {
            func.rewrite(self.switch, Op::CondBr, &[is_inside, block.into(), default.into()]);
        }
        phis.rows.insert(block, row);
        phis.store(func);
    }
}

/// Says, before `at`, that the variables which some empty blocks assign have no known value.
fn forget_assignments(cx: &Context, func: &mut Function, blocks: &[Block], at: Inst) {
    let copies = func.append_block();
    for &block in blocks {
        for record in func.records(func.terminator(block)).collect::<SmallVec<[_; 4]>>() {
            let operands: SmallVec<[Value; 2]> = func.record_operands(record).into();
            func.append_record(copies, *func.record(record), &operands);
        }
    }
    Builder::new(cx, func, Position::End(copies), trueline_ir::Origin::STRUCTURAL).unreachable();
    func.retire_records(cx, copies, at);
    func.erase_block(cx, copies);
}

/// Where the values of one phi come from.
enum Source {
    /// `start + step * offset`
    Linear {
        start: i64,
        step: i64,
    },
    /// One bit for each entry.
    Bits(u64),
    Table {
        address: Value,
        element: Type,
    },
}

impl Source {
    fn read(&self, builder: &mut Builder<'_>, offset: Value, ty: Type) -> Value {
        match *self {
            Source::Linear { start, step } => {
                let offset = builder.resize(offset, ty, false);
                let scaled = if step == 1 { offset } else { builder.binary_imm(BinaryOp::Mul, offset, step) };
                if start == 0 { scaled } else { builder.binary_imm(BinaryOp::Add, scaled, start) }
            }
            Source::Bits(bits) => {
                let offset = builder.resize(offset, Type::I64, false);
                let shifted = builder.binary(BinaryOp::LShr, builder.int(Type::I64, bits as i64), offset);
                let bit = builder.binary_imm(BinaryOp::And, shifted, 1);
                builder.resize(bit, ty, false)
            }
            Source::Table { address, element } => {
                let operands = [address, builder.resize(offset, Type::I64, false)];
                let entry = builder.with_flags(
                    Op::Gep { source: element },
                    Flags::INBOUNDS | Flags::NSW,
                    Type::PTR,
                    &operands,
                );
                let value = builder.load(element, entry, builder.cx.abi_align(element));
                if element == ty { value } else { builder.resize(value, ty, false) }
            }
        }
    }
}

/// Finds the cheapest form for the entries, and adds a table to the module if they need one.
fn store(cx: &mut Context, names: &mut TableNames, entries: &[ConstId]) -> Source {
    let (mut element, mut bytes) = (cx.const_type(entries[0]), Vec::new());
    if let Some(numbers) = entries.iter().map(|&entry| cx.as_unsigned(entry)).collect::<Option<Vec<u64>>>() {
        let step = numbers[1].wrapping_sub(numbers[0]);
        if numbers.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step) {
            return Source::Linear { start: numbers[0] as i64, step: step as i64 };
        }
        let bits = numbers.iter().fold(0, |all, number| all | number).max(1).ilog2() + 1;
        if bits == 1 && numbers.len() <= 64 {
            return Source::Bits(numbers.iter().rev().fold(0, |bits, number| bits << 1 | number));
        }
        element = Type::int(bits.next_power_of_two().max(8));
        let size = cx.store_size(element) as usize;
        bytes.extend(numbers.into_iter().flat_map(|number| number.to_le_bytes().into_iter().take(size)));
    }
    let ty = cx.array_type(element, entries.len() as u64);
    let contents = if bytes.is_empty() { Constant::Aggregate(entries) } else { Constant::Data(&bytes) };
    let initializer = Some(cx.intern_constant(ty, contents));
    let name = names.unused(cx);
    let variable = GlobalKind::Variable(Variable { initializer, constant: true, ..Variable::default() });
    let table = Global {
        linkage: Linkage::Private,
        dso_local: true,
        unnamed_addr: UnnamedAddr::Global,
        align: Some(cx.abi_align(element)),
        ..Global::new(name, ty, variable)
    };
    Source::Table { address: cx.add_global(table).into(), element }
}

/// Numbers the tables of one function.
struct TableNames {
    function: Str,
    next: u32,
}

impl TableNames {
    fn unused(&mut self, cx: &Context) -> Str {
        loop {
            let name = cx.intern(
                [b"switch.table.", cx.bytes(self.function), format!(".{}", self.next).as_bytes()].concat(),
            );
            self.next += 1;
            if cx.find_global(name).is_none() {
                return name;
            }
        }
    }
}
