//! The control-flow analyses against their definitions, on seeded random graphs.

use trueline_ir::analysis::{Cfg, Dominators, Loops};
use trueline_ir::{
    Block, Context, EntityRef, Function, FunctionDecl, Global, GlobalKind, Op, Origin, Position, Type, Value,
};

fn random_graph(seed: u64) -> Function {
    let (mut cx, mut random) = (Context::default(), fastrand::Rng::with_seed(seed));
    let ty = cx.function_type(Type::VOID, &[Type::PTR], false);
    let id = cx.add_global(Global::new(cx.intern("f"), ty, GlobalKind::Function(FunctionDecl::default())));
    let mut func = Function::new(&cx, id);
    let blocks: Vec<Block> = (0..random.usize(2..14)).map(|_| func.append_block()).collect();
    for &block in &blocks {
        let targets = (0..random.usize(1..4)).map(|_| blocks[random.usize(1..blocks.len())].into());
        let operands: Vec<Value> = [Value::arg(0)].into_iter().chain(targets).collect();
        func.insert(Position::End(block), Op::IndirectBr, Type::VOID, &operands, Origin::STRUCTURAL);
    }
    func
}

/// Whether a path leads from one block to another without entering `avoided`.
fn reaches(func: &Function, from: Block, to: Block, avoided: Option<Block>) -> bool {
    let (mut is_seen, mut work) = (vec![false; func.block_count()], vec![from]);
    while let Some(block) = work.pop() {
        if Some(block) != avoided && !std::mem::replace(&mut is_seen[block.index()], true) {
            work.extend(func.successors(block));
        }
    }
    is_seen[to.index()]
}

#[test]
fn a_dominator_lies_on_every_path() {
    for seed in 0..300 {
        let func = random_graph(seed);
        let cfg = Cfg::new(&func);
        let dominators = Dominators::new(&cfg);
        for b in func.blocks() {
            let is_reachable = reaches(&func, func.entry(), b, None);
            assert_eq!(cfg.is_reachable(b), is_reachable, "seed {seed}");
            for a in func.blocks() {
                let expected = is_reachable && !reaches(&func, func.entry(), b, Some(a));
                assert_eq!(dominators.dominates(a, b), expected, "seed {seed}: {a} over {b}");
                assert!(!expected || cfg.rpo_number(a) <= cfg.rpo_number(b), "seed {seed}");
                assert!(!expected || dominators.subtree(a).contains(&b), "seed {seed}");
            }
        }
    }
}

#[test]
fn a_loop_is_what_reaches_a_latch_below_its_header() {
    for seed in 0..300 {
        let func = random_graph(seed);
        let cfg = Cfg::new(&func);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        for &header in cfg.reverse_postorder() {
            let mut latches = cfg.predecessors(header).to_vec();
            latches.retain(|&latch| dominators.dominates(header, latch));
            let id = loops.all().find(|&id| loops.header(id) == header);
            assert_eq!(id.is_some(), !latches.is_empty(), "seed {seed}");
            let Some(id) = id else { continue };
            for &block in cfg.reverse_postorder() {
                let expected = block == header
                    || latches.iter().any(|&latch| reaches(&func, block, latch, Some(header)));
                assert_eq!(loops.contains(id, block), expected, "seed {seed}: {block} in {header}");
                assert_eq!(loops.blocks(id).contains(&block), expected, "seed {seed}");
            }
        }
    }
}
