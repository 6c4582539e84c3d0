//! The numbered metadata of a module: `!0 = ...`.
//!
//! Most of it is locations, which functions hold for themselves. So a location that is not `distinct` is
//! parsed by the function that uses it, and becomes a node only if other metadata refers to it.

use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use trueline_ir::{Context, Md};

use super::parser::{GlobalUse, Parser};
use super::uniquing::merge_equal_nodes;
use super::{BATCH, Reader};
use crate::text::cursor::{Cursor, Result};
use crate::text::outline::EntityKind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Location,
    Expression,
    Other,
}

pub(super) struct NodeEntry {
    number: u32,
    pub form: Form,
    pub distinct: bool,
    /// Whether anything has parsed the text, and so would have found a fault in it.
    pub checked: AtomicBool,
    md: OnceLock<Md>,
    /// Where the node starts, after `=` and `distinct`.
    pub start: usize,
    pub end: usize,
}

impl NodeEntry {
    fn is_lazy(&self) -> bool {
        self.form == Form::Location && !self.distinct
    }

    #[inline]
    pub fn md(&self, cx: &Context) -> Md {
        *self.md.get_or_init(|| cx.reserve_node())
    }
}

#[derive(Default)]
pub(super) struct NodeTable {
    entries: Vec<NodeEntry>,
    /// The entries whose index is not their number, of which LLVM's own output has none.
    displaced: FxHashMap<u32, usize>,
}

impl NodeTable {
    #[inline]
    fn get(&self, number: u32) -> Option<&NodeEntry> {
        let in_place = self.entries.get(number as usize).filter(|entry| entry.number == number);
        in_place.or_else(|| self.displaced.get(&number).map(|&index| &self.entries[index]))
    }

    pub fn position_of(&self, md: Md) -> Option<usize> {
        self.entries
            .iter()
            .find(|entry| !entry.is_lazy() && entry.md.get() == Some(&md))
            .map(|entry| entry.start)
    }
}

impl Cursor<'_> {
    #[inline]
    pub(super) fn node_form(&self) -> Form {
        match self.rest() {
            rest if rest.starts_with(b"!DILocation") => Form::Location,
            rest if rest.starts_with(b"!DIExpression") => Form::Expression,
            _ => Form::Other,
        }
    }
}

impl Reader<'_> {
    pub(super) fn declare_nodes(&mut self) -> Result<()> {
        self.symbols.nodes.entries.reserve(self.entities.len());
        for &entity in self.entities.iter().filter(|entity| entity.kind == EntityKind::Node) {
            let mut cursor = self.cursor(entity);
            let number = cursor.numbered()?;
            cursor.expect(b'=')?;
            let distinct = cursor.eat_word("distinct");
            let (form, start, end) = (cursor.node_form(), cursor.position(), entity.end);
            let entry = NodeEntry {
                number,
                form,
                distinct,
                checked: AtomicBool::new(false),
                md: OnceLock::new(),
                start,
                end,
            };
            if form == Form::Expression {
                cursor.metadata_name();
                let expression = Md::expression(cursor.expression(&self.cx)?);
                entry.md.get_or_init(|| expression);
                cursor.expect_entity_end(end)?;
            } else if !entry.is_lazy() {
                entry.md(&self.cx);
            }
            if self.symbols.nodes.get(number).is_some() {
                return Err(self.cursor(entity).error(format!("'!{number}' is already defined")));
            }
            let table = &mut self.symbols.nodes;
            if number as usize != table.entries.len() {
                table.displaced.insert(number, table.entries.len());
            }
            table.entries.push(entry);
        }
        self.entities.retain(|entity| entity.kind != EntityKind::Node);
        self.entities.shrink_to_fit();
        Ok(())
    }

    pub(super) fn read_nodes(&mut self) -> Result<Vec<GlobalUse>> {
        let batches: Vec<_> = self.symbols.nodes.entries.chunks(BATCH).collect();
        let parsed = self.in_parallel(&batches, 1, |parser, entries| {
            let mut hashes = Vec::new();
            for entry in entries.iter().filter(|entry| !entry.is_lazy() && entry.form != Form::Expression) {
                parser.define_node(entry)?;
                let node = self.cx.node(entry.md(&self.cx)).filter(|node| !node.distinct);
                hashes.extend(node.map(|node| FxBuildHasher.hash_one(node)));
            }
            Ok((hashes, parser.has_inline_nodes, std::mem::take(&mut parser.unchecked_uses)))
        })?;
        let (hashes, has_inline_nodes, uses): (Vec<_>, Vec<_>, Vec<_>) = parsed.into_iter().collect();
        let mut seen = FxHashSet::with_capacity_and_hasher(hashes.iter().map(Vec::len).sum(), FxBuildHasher);
        if has_inline_nodes.contains(&true) || !hashes.iter().flatten().all(|&hash| seen.insert(hash)) {
            let merged = merge_equal_nodes(&mut self.cx);
            for md in self.symbols.nodes.entries.iter_mut().filter_map(|entry| entry.md.get_mut()) {
                *md = md.node_index().map_or(*md, |index| merged[index]);
            }
        }
        Ok(uses.into_iter().flatten().collect())
    }

    /// Makes nodes of the locations that metadata refers to, and checks those that nothing has read.
    pub(super) fn read_remaining_locations(&self) -> Result<()> {
        self.in_parallel(&self.symbols.nodes.entries, 8 * BATCH, |parser, entry| {
            let is_wanted = entry.md.get().is_some() || !entry.checked.load(Ordering::Relaxed);
            let mut next = Some(entry).filter(|entry| entry.is_lazy() && is_wanted);
            while let Some(entry) = next.filter(|entry| self.cx.node(entry.md(&self.cx)).is_none()) {
                parser.define_node(entry)?;
                next = parser.lazy_call_site(entry)?.filter(|entry| entry.is_lazy());
            }
            Ok(())
        })?;
        Ok(())
    }

    pub(super) fn read_named_metadata(&mut self) -> Result<()> {
        let mut indices = FxHashMap::default();
        for entity in self.entities(EntityKind::NamedMetadata) {
            let (mut parser, mut operands) = (self.parser(entity.start), Vec::new());
            let name = self.cx.intern(parser.metadata_name());
            b"=!{".iter().try_for_each(|&byte| parser.expect(byte))?;
            parser.list(b'}', |parser| parser.node().map(|md| operands.push(md)))?;
            parser.expect_entity_end(entity.end)?;
            drop(parser);
            let named = &mut self.cx.named_metadata;
            let index = *indices.entry(name).or_insert_with(|| {
                named.push((name, Vec::new()));
                named.len() - 1
            });
            named[index].1.extend(operands);
        }
        Ok(())
    }
}

impl<'a> Parser<'a> {
    /// Takes a reference such as `!12`.
    #[inline]
    pub fn node_entry(&mut self) -> Result<&'a NodeEntry> {
        let start = self.position();
        let number = self.numbered()?;
        self.symbols
            .nodes
            .get(number)
            .ok_or_else(|| self.error_at(start, format!("'!{number}' is not defined")))
    }

    fn define_node(&mut self, entry: &NodeEntry) -> Result<()> {
        self.seek(entry.start);
        let node = self.node_body(entry.distinct)?;
        self.expect_entity_end(entry.end)?;
        self.cx.define_node(entry.md(self.cx), node);
        Ok(())
    }
}
