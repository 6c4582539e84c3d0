//! Which parts of which source variables lie in the bytes of a stack slot.

use std::ops::Range;

use smallvec::SmallVec;
use trueline_ir::metadata::{Fragment, dw_op};
use trueline_ir::{Context, Function, Record, RecordData, RecordKind};

use super::survey::Survey;

/// The variables that were declared to live in a slot.
pub(super) struct Residents(SmallVec<[Resident; 1]>);

#[derive(Clone, Copy, PartialEq)]
struct Resident {
    record: RecordData,
    /// Where in the slot it starts, in bytes.
    start: u64,
    /// The bits of the variable that lie there.
    part: Fragment,
    is_whole: bool,
    /// Whether the slot holds the variable's address instead, as it does for a reference.
    is_indirect: bool,
}

/// Takes the declarations of a slot out of the function.
pub(super) fn take(cx: &Context, func: &mut Function, survey: &Survey) -> Residents {
    let mut residents = SmallVec::new();
    for &(address, offset) in &survey.addresses {
        for record in func.debug_users(address).collect::<SmallVec<[Record; 4]>>() {
            let data = *func.record(record);
            let (words, fragment) = cx.split_fragment(data.expr);
            let words = match data.kind {
                RecordKind::Declare => words,
                RecordKind::Assign { address_expr, .. }
                    if func.record_operands(record).last() == Some(&address.into()) =>
                {
                    cx.expr(address_expr)
                }
                _ => continue,
            };
            let resident = resident(cx, data, (words, fragment), offset, survey.size);
            let is_new = |new: &Resident| !residents.iter().any(|old: &Resident| old.is_like(func, new));
            residents.extend(resident.filter(is_new));
            if data.kind == RecordKind::Declare {
                func.erase_record(record);
            }
        }
    }
    Residents(residents)
}

fn resident(
    cx: &Context,
    record: RecordData,
    (mut words, fragment): (&[u64], Option<Fragment>),
    mut offset: i64,
    slot_size: u64,
) -> Option<Resident> {
    while let [dw_op::PLUS_UCONST, step, rest @ ..] = words {
        (offset, words) = (offset.checked_add_unsigned(*step)?, rest);
    }
    let start = u64::try_from(offset).ok().filter(|&start| start < slot_size)?;
    let is_indirect = matches!(words, [dw_op::DEREF]);
    let size = Some(cx.variable_bits(record.variable)).filter(|&bits| bits != 0);
    let part = fragment
        .unwrap_or(Fragment { offset: 0, size: size.unwrap_or((slot_size - start).saturating_mul(8)) });
    let is_whole = fragment.is_none();
    (words.is_empty() || is_indirect).then_some(Resident { record, start, part, is_whole, is_indirect })
}

impl Resident {
    fn is_like(&self, func: &Function, other: &Resident) -> bool {
        let identity = |resident: &Resident| {
            let Resident { record, start, part, .. } = *resident;
            (record.variable, func.location(record.loc).inlined_at, start, part)
        };
        identity(self) == identity(other)
    }

    /// The record for what some bytes of the slot hold of this variable.
    fn record(&self, cx: &Context, kind: RecordKind, bytes: &Range<u64>) -> Option<RecordData> {
        let own = |fragment: Fragment| (!self.is_whole || fragment != self.part).then_some(fragment);
        let expr = if self.is_indirect {
            let holds_address = *bytes == (self.start..self.start + cx.store_size(trueline_ir::Type::PTR));
            holds_address.then(|| cx.expr_with_fragment(&[dw_op::DEREF], own(self.part)))?
        } else {
            let skipped = self.start.saturating_sub(bytes.start);
            let [from, to] = [bytes.start, bytes.end]
                .map(|byte| byte.saturating_sub(self.start).saturating_mul(8).min(self.part.size));
            if from == to || skipped != 0 && kind != RecordKind::Declare {
                return None;
            }
            let words = if skipped == 0 { &[][..] } else { &[dw_op::PLUS_UCONST, skipped] };
            cx.expr_with_fragment(words, own(Fragment { offset: self.part.offset + from, size: to - from }))
        };
        Some(RecordData { kind, expr, is_list: false, ..self.record })
    }
}

impl Residents {
    /// The records that give the variables a value that stands for some bytes of the slot.
    pub fn values(&self, cx: &Context, bytes: Range<u64>) -> SmallVec<[RecordData; 1]> {
        self.0.iter().filter_map(|resident| resident.record(cx, RecordKind::Value, &bytes)).collect()
    }

    /// The records that place the variables in a new slot, which stands for some bytes of the old.
    pub fn declarations(&self, cx: &Context, bytes: Range<u64>) -> SmallVec<[RecordData; 1]> {
        self.0.iter().filter_map(|resident| resident.record(cx, RecordKind::Declare, &bytes)).collect()
    }
}
