//! Edits keep use lists, phis and debug records in step with the instructions.

use trueline_ir::{
    BinaryOp, Block, Builder, Context, Expr, Function, FunctionDecl, Global, GlobalKind, Inst, Intrinsic,
};
use trueline_ir::{Location, Md, Origin, Position, Record, RecordData, RecordKind, Type, Value};

/// `entry: sum = arg + 1; product = sum * sum; br exit` and `exit: phi [product]; ret phi`.
struct Sample {
    cx: Context,
    func: Function,
    sum: Inst,
    product: Inst,
    exit: Block,
    phi: Inst,
}

impl Sample {
    fn new() -> Sample {
        let mut cx = Context::default();
        let ty = cx.function_type(Type::I32, &[Type::I32], false);
        let id =
            cx.add_global(Global::new(cx.intern("f"), ty, GlobalKind::Function(FunctionDecl::default())));
        let mut func = Function::new(&cx, id);
        func.track_uses();
        let (entry, exit) = (func.append_block(), func.append_block());
        let mut builder = Builder::new(&cx, &mut func, Position::End(entry), Origin::UNLOCATED);
        let sum = builder.binary_imm(BinaryOp::Add, Value::arg(0), 1);
        let product = builder.binary(BinaryOp::Mul, sum, sum);
        builder.br(exit);
        let phi = builder.phi(exit, Type::I32);
        builder.position = Position::End(exit);
        builder.ret(Some(phi.into()));
        func.add_incoming(phi, product, entry);
        Sample { sum: sum.as_inst().unwrap(), product: product.as_inst().unwrap(), cx, func, exit, phi }
    }

    fn record(&mut self, kind: RecordKind, before: Inst, operands: &[Value]) -> Record {
        let loc = self.func.add_location(Location::new(1, 1, Md::NULL, None));
        self.func.add_record_before(before, RecordData::new(kind, Md::NULL, Expr::EMPTY, loc), operands)
    }
}

#[test]
fn records_are_not_uses() {
    let mut sample = Sample::new();
    let record = sample.record(RecordKind::Value, sample.product, &[sample.sum.into()]);
    let Sample { mut func, sum, product, .. } = sample;
    assert_eq!(func.users(sum).collect::<Vec<_>>(), [product, product]);
    func.replace_real_uses(sum, Value::arg(0));
    assert!(!func.is_used(sum));
    assert_eq!(func.debug_users(sum).collect::<Vec<_>>(), [record]);
}

#[test]
fn a_record_stays_at_its_point() {
    let mut sample = Sample::new();
    let record = sample.record(RecordKind::Value, sample.product, &[sample.sum.into()]);
    let Sample { cx, mut func, sum, product, .. } = sample;
    let added = Builder::before(&cx, &mut func, product).freeze(sum.into()).as_inst().unwrap();
    assert_eq!(func.record_position(record), Some(added));
    func.erase(&cx, added);
    assert_eq!(func.record_position(record), Some(product));
    func.replace(&cx, product, sum);
    assert_eq!(func.record_position(record), Some(func.terminator(func.entry())));
}

#[test]
fn splitting_off_a_tail_renames_edges() {
    let Sample { cx, mut func, product, exit, phi, .. } = Sample::new();
    let (entry, tail) = (func.entry(), func.split_block(product));
    let jump = Builder::new(&cx, &mut func, Position::End(entry), Origin::UNLOCATED).br(tail);
    assert_eq!(func.sole_predecessor(exit), Some(tail));
    assert_eq!(func.incoming_from(phi, tail), Some(product.into()));
    func.erase(&cx, jump);
    func.merge_block(tail, entry);
    assert_eq!(func.incoming_from(phi, entry), Some(product.into()));
}

#[test]
fn splitting_off_a_head_leaves_edges_alone() {
    let mut sample = Sample::new();
    let record = sample.record(RecordKind::Statement, sample.product, &[]);
    let Sample { cx, mut func, sum, product, phi, .. } = sample;
    let (old, head) = (func.entry(), func.split_block_head(product));
    let jump = Builder::new(&cx, &mut func, Position::End(head), Origin::UNLOCATED).br(old);
    assert_eq!((func.entry(), func.block_of(sum), func.block_of(product)), (head, head, old));
    assert_eq!(func.record_position(record), Some(jump));
    assert_eq!(func.incoming_from(phi, old), Some(product.into()));
    func.erase(&cx, jump);
    func.prepend_block(head, old);
    assert_eq!((func.entry(), func.block_of(sum), func.next(sum)), (old, old, Some(product)));
    assert_eq!(func.record_position(record), Some(product));
}

#[test]
fn a_phi_grows_and_shrinks_with_its_uses_tracked() {
    let Sample { mut func, sum, product, exit, phi, .. } = Sample::new();
    (0..100).for_each(|_| func.add_incoming(phi, sum.into(), exit));
    assert_eq!(func.users(sum).filter(|&user| user == phi).count(), 100);
    func.retain_incoming(phi, |_, from| from != exit);
    assert_eq!(func.users(sum).count(), 2);
    assert_eq!(func.sole_user(product), Some(phi));
}

#[test]
fn compacting_drops_only_what_no_debugger_could_see() {
    let mut sample = Sample::new();
    let (sum, ret) = (sample.sum, sample.func.terminator(sample.exit));
    let [first, second, third] = [1, 2, 3].map(|number| Value::from(sample.cx.const_int(Type::I32, number)));
    sample.record(RecordKind::Value, ret, &[first]);
    sample.record(RecordKind::Value, ret, &[second]);
    sample.record(RecordKind::Statement, ret, &[]);
    sample.record(RecordKind::Value, ret, &[third]);
    let Sample { cx, mut func, product, .. } = sample;
    func.replace(&cx, product, sum);
    func.compact(&cx);
    assert_eq!(func.inst_count(), 4);
    let records = func.all_insts().flat_map(|inst| func.records(inst));
    let values: Vec<&[Value]> = records.map(|record| func.record_operands(record)).collect();
    assert_eq!(values, [&[second][..], &[], &[third]]);
}

#[test]
fn intrinsics_are_known_without_their_suffixes() {
    let known = |name: &str| Intrinsic::from_name(name.as_bytes());
    assert_eq!(known("llvm.memcpy.p0.p0.i64"), Some(Intrinsic::Memcpy));
    assert_eq!(known("llvm.memcpy.inline.p0.p0.i64"), Some(Intrinsic::MemcpyInline));
    assert_eq!(known("llvm.vector.reduce.fadd.v4f32"), Some(Intrinsic::VectorReduceFAdd));
    assert_eq!(known("llvm.x86.sse2.pause"), Some(Intrinsic::Other));
    assert_eq!(known("memcpy"), None);
}
