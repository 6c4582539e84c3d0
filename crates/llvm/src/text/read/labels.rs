//! The blocks that `blockaddress` constants name.
//!
//! A constant needs the block's label before the function is read, and on any thread. So one search of the
//! text numbers all the candidates up front; those in comments and strings are simply never used.

use std::sync::atomic::{AtomicUsize, Ordering};

use memchr::memmem;
use rustc_hash::FxHashMap;
use trueline_ir::GlobalId;

use super::Reader;
use super::body::Body;
use super::parser::Parser;
use crate::text::cursor::{Cursor, Name, Result};
use crate::text::outline::EntityKind;

const UNUSED: usize = usize::MAX;

pub(super) type BlockLabels<'s> = FxHashMap<GlobalId, FxHashMap<Name<'s>, BlockLabel>>;

pub(super) struct BlockLabel {
    pub number: u32,
    first_use: AtomicUsize,
}

/// The function and the block after a keyword that ends at `position`.
fn candidate(source: &[u8], position: usize) -> Option<(Name<'_>, Name<'_>)> {
    let mut cursor = Cursor::new(source, position);
    cursor.eat(b'(');
    let function = (cursor.peek() == b'@').then(|| cursor.name())?.ok()?;
    let block = (cursor.eat(b',') && cursor.peek() == b'%').then(|| cursor.name())?.ok()?;
    Some((function, block))
}

impl Reader<'_> {
    pub(super) fn find_block_labels(&mut self) {
        const KEYWORD: &str = "blockaddress";
        let source = self.symbols.source;
        let orders =
            self.entities(EntityKind::UseListOrder).into_iter().map(|entity| self.cursor(entity).span().end);
        let orders: Vec<usize> = orders.collect();
        for position in memmem::find_iter(source, KEYWORD).map(|start| start + KEYWORD.len()).chain(orders) {
            if let Some((function, block)) = candidate(source, position)
                && let Some(&function) = self.symbols.globals.get(&function)
            {
                let labels = self.symbols.block_labels.entry(function).or_default();
                let number = labels.len() as u32;
                labels.entry(block).or_insert(BlockLabel { number, first_use: AtomicUsize::new(UNUSED) });
            }
        }
    }

    /// Ties each label that was used to its block.
    pub(super) fn label_blocks(&self, bodies: &mut [Body]) -> Result<()> {
        let mut bodies: FxHashMap<_, _> =
            bodies.iter_mut().map(|body| (body.function.global(), body)).collect();
        let mut used = Vec::new();
        for (&function, labels) in &self.symbols.block_labels {
            used.extend(
                labels
                    .values()
                    .map(|label| (label.first_use.load(Ordering::Relaxed), function, label.number)),
            );
        }
        used.retain(|&(position, ..)| position != UNUSED);
        used.sort_unstable_by_key(|&(position, ..)| position);
        for (position, function, label) in used {
            let missing = |message| self.parser(position).error(message);
            let body = bodies
                .get_mut(&function)
                .ok_or_else(|| missing("'blockaddress' needs a function with a body"))?;
            let block = body.labelled.get(&label).ok_or_else(|| missing("the function has no such block"))?;
            body.function.label_block(label, *block);
        }
        Ok(())
    }
}

impl<'a> Parser<'a> {
    /// The name of a block of `function`, in a `blockaddress`.
    pub fn block_label(&mut self, function: GlobalId) -> Result<u32> {
        let position = self.position();
        let label = self.block_of(function)?;
        label.first_use.fetch_min(position, Ordering::Relaxed);
        Ok(label.number)
    }

    /// The name of a block of `function`, whose address is not taken by this.
    pub fn block_of(&mut self, function: GlobalId) -> Result<&'a BlockLabel> {
        let start = self.cursor;
        let name = self.sigil_name(b'%', "the name of a block")?;
        let label = self.symbols.block_labels.get(&function).and_then(|labels| labels.get(&name));
        label.ok_or_else(|| start.error("the function has no such block"))
    }
}
