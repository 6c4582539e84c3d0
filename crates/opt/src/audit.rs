//! The audit: what one run of a pass cost the debugger, found by comparing before and after.

use rustc_hash::{FxHashMap, FxHashSet};
use trueline_ir::metadata::LocalVariable;
use trueline_ir::{Context, EntityRef, Function, Inst, Loc, Md, Op, Origin, Record, RecordKind};

use crate::PassReport;

/// A source variable in one inlined instance of its function.
type Variable = (Md, Option<Loc>);

/// What the debugger could see of a function before a pass.
pub(crate) struct Snapshot {
    inst_count: usize,
    already_lost: FxHashSet<Inst>,
    readable: FxHashSet<Record>,
}

impl Snapshot {
    pub fn take(cx: &Context, func: &Function) -> Snapshot {
        Snapshot {
            inst_count: func.inst_count(),
            already_lost: func.all_insts().filter(|&inst| func.origin(inst) == Origin::LOST).collect(),
            readable: variable_records(func).filter(|&record| func.record_has_value(cx, record)).collect(),
        }
    }

    /// Adds to `report` what has been lost since. Code that was deleted as unreachable is no loss.
    pub fn compare(&self, cx: &Context, func: &Function, report: &mut PassReport) {
        let function = cx.text(cx.global(func.global()).name);
        let has_debug_info = func.subprogram(cx).is_some();
        for inst in func.all_insts() {
            let is_new = inst.index() >= self.inst_count;
            match func.origin(inst) {
                Origin::LOST if !self.already_lost.contains(&inst) => {
                    report.lost.push(format!("{} in {function}", func.op(inst).keyword()));
                }
                Origin::UNLOCATED if is_new && has_debug_info => {
                    report.unlocated += u64::from(!matches!(func.op(inst), Op::Phi | Op::Alloca(_)));
                }
                _ => {}
            }
        }

        let mut variables: FxHashMap<Variable, (bool, bool)> = FxHashMap::default();
        for record in variable_records(func) {
            let data = func.record(record);
            let (is_readable, has_lost) =
                variables.entry((data.variable, func.location(data.loc).inlined_at)).or_default();
            if func.record_has_value(cx, record) {
                *is_readable = true;
            } else if self.readable.contains(&record) {
                *has_lost = true;
                report.assignments_lost += 1;
            }
        }
        for ((variable, _), _) in variables.into_iter().filter(|&(_, state)| state == (false, true)) {
            let name = cx.node_as::<LocalVariable>(variable).unwrap_or_default().name;
            report.variables_lost.push(format!("{} in {function}", cx.text(name)));
        }
    }
}

fn variable_records(func: &Function) -> impl Iterator<Item = Record> {
    let is_variable =
        |&record: &Record| !matches!(func.record(record).kind, RecordKind::Label | RecordKind::Statement);
    func.all_insts().flat_map(|inst| func.records(inst)).filter(is_variable)
}
