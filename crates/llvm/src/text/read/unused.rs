//! Summaries and use-list orders, which are checked and then dropped.

use rustc_hash::FxHashMap;
use trueline_ir::{ConstId, Context, GlobalId, Value};

use super::Reader;
use super::body::{Body, BodyParser};
use super::parser::Parser;
use crate::text::cursor::Result;
use crate::text::outline::{EntityKind, skip_brackets};

/// A directive that orders `count` uses of a value.
#[derive(Clone, Copy)]
pub(super) struct UseListOrder {
    position: usize,
    /// The function of a local value.
    function: Option<GlobalId>,
    value: Value,
    count: usize,
}

impl Reader<'_> {
    pub(super) fn check_use_list_orders(&self, bodies: &[Body]) -> Result<()> {
        let entities = self.entities(EntityKind::UseListOrder);
        let mut orders: Vec<_> = bodies.iter().flat_map(|body| &body.use_list_orders).copied().collect();
        if entities.is_empty() && orders.is_empty() {
            return Ok(());
        }
        let by_function = bodies.iter().map(|body| (body.function.global(), body)).collect();
        for entity in entities {
            let mut parser = self.parser(entity.start);
            orders.extend(parser.module_use_list_order(&by_function)?);
            parser.expect_entity_end(entity.end)?;
        }
        let counts = count_uses(&self.cx, bodies);
        for order in
            orders.iter().filter(|order| order.value.as_global().is_some() || order.value.as_inst().is_some())
        {
            let uses = counts.get(&(order.function, order.value)).copied().unwrap_or(0);
            if uses < order.count {
                return Err(self
                    .parser(order.position)
                    .error(format!("this orders {} uses, but the value has {uses}", order.count)));
            }
        }
        Ok(())
    }

    pub(super) fn check_summaries(&self) -> Result<()> {
        for entity in self.entities(EntityKind::Summary) {
            let mut cursor = self.cursor(entity);
            cursor.numbered()?;
            cursor.expect(b'=')?;
            let start = cursor;
            match (cursor.field_label()?, cursor.peek()) {
                (b"flags" | b"blockcount", _) => drop(cursor.u64()?),
                (b"gv" | b"module" | b"typeid" | b"typeidCompatibleVTable", b'(') => {
                    let end = skip_brackets(self.symbols.source, cursor.position());
                    cursor.seek(end.ok_or_else(|| cursor.error("this parenthesis is never closed"))?);
                }
                _ => return Err(start.expected("a summary entry")),
            }
            cursor.expect_entity_end(entity.end)?;
        }
        Ok(())
    }
}

impl BodyParser<'_, '_> {
    pub fn use_list_order(&mut self) -> Result<UseListOrder> {
        let position = self.position();
        if !self.eat_word("uselistorder") {
            return Err(self.expected("'uselistorder' or '}'"));
        }
        let value = self.typed_value()?.value;
        self.resolve_forward_uses()?;
        let function = (!value.is_const()).then(|| self.function.global());
        Ok(UseListOrder { position, function, value, count: self.permutation()? })
    }
}

impl Parser<'_> {
    /// `, { 1, 0, 2 }`. Returns its length.
    fn permutation(&mut self) -> Result<usize> {
        self.expect(b',')?;
        let (start, mut indices) = (self.cursor, Vec::new());
        self.expect(b'{')?;
        self.list(b'}', |parser| parser.u32().map(|index| indices.push(index as usize)))?;
        let is_identity = indices.is_sorted();
        indices.sort_unstable();
        if is_identity || !indices.iter().copied().eq(0..indices.len()) {
            return Err(start.error("these indexes must be the numbers from 0 on, in some other order"));
        }
        Ok(indices.len())
    }

    fn module_use_list_order(&mut self, bodies: &FxHashMap<GlobalId, &Body>) -> Result<Option<UseListOrder>> {
        let position = self.position();
        if self.eat_word("uselistorder") {
            let value = self.typed_constant()?.value.into();
            return Ok(Some(UseListOrder { position, function: None, value, count: self.permutation()? }));
        }
        self.expect_word("uselistorder_bb")?;
        let start = self.cursor;
        let function = self.global_name()?;
        let body = bodies.get(&function).ok_or_else(|| start.expected("a function with a body"))?;
        self.expect(b',')?;
        let start = self.cursor;
        if !body.labelled.contains_key(&self.block_of(function)?.number) {
            return Err(start.error("the function has no such block"));
        }
        self.permutation().map(|_| None)
    }
}

/// How often each value is an operand. LLVM folds some constants away, so it may count fewer.
fn count_uses(cx: &Context, bodies: &[Body]) -> FxHashMap<(Option<GlobalId>, Value), usize> {
    let mut counts = FxHashMap::default();
    let mut pending: Vec<ConstId> =
        cx.globals().into_iter().flat_map(|id| cx.global(id).operands()).collect();
    for function in bodies.iter().map(|body| &body.function) {
        for &operand in function.all_insts().flat_map(|inst| function.operands(inst)) {
            match operand.as_const() {
                Some(constant) => pending.push(constant),
                None => *counts.entry((Some(function.global()), operand)).or_default() += 1,
            }
        }
    }
    while let Some(id) = pending.pop() {
        let count = counts.entry((None, id.into())).or_default();
        *count += 1;
        if *count == 1 && id.as_global().is_none() {
            let constant = cx.constant(id);
            pending.extend(
                constant.operands().iter().copied().chain(constant.named_global().map(ConstId::global)),
            );
        }
    }
    counts
}
