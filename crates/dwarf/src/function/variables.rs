//! A function's variables and labels, and the location list of each.

use rustc_hash::FxHashMap;
use trueline_ir::metadata::{Fragment, Label, LocalVariable, Subprogram};
use trueline_ir::{Context, Function, Loc, Md};

use super::scopes::Scopes;
use crate::section::{Buffer, Span};
use crate::{CodeRange, Place, expression, lists};

/// One instance of a variable or label in the function being described.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VariableId(u32);

#[derive(Clone, Copy, Debug)]
pub(crate) enum EntityLocation {
    Nowhere,
    /// One description that holds throughout the scope.
    Fixed(Span),
    /// The entries of a location list.
    Moving(Span),
    /// The offset of a label.
    Code(u32),
}

/// A variable or a label.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entity {
    pub node: Md,
    pub scope: u32,
    /// The number of a parameter; after all of those for anything else.
    rank: u32,
    pub location: EntityLocation,
}

/// Where one fragment is for a while.
#[derive(Clone, Copy)]
struct Stay {
    variable: VariableId,
    fragment: Option<Fragment>,
    range: CodeRange,
    /// In [`Variables::descriptions`].
    description: Span,
}

#[derive(Default)]
pub(super) struct Variables {
    entities: Vec<Entity>,
    index: FxHashMap<(Md, Option<Loc>), Option<VariableId>>,
    stays: Vec<Stay>,
    descriptions: Buffer,
    list: ListBuilder,
}

/// The scope and the rank of a variable or a label.
fn scope_and_rank(cx: &Context, node: Md) -> Option<(Md, u32)> {
    let variable =
        cx.node_as::<LocalVariable>(node).map(|variable| (variable.scope, variable.arg.wrapping_sub(1)));
    variable.or_else(|| cx.node_as::<Label>(node).map(|label| (label.scope, u32::MAX)))
}

impl Variables {
    pub fn begin(&mut self) {
        self.entities.clear();
        self.stays.clear();
        self.descriptions.truncate(0);
        crate::clear_map(&mut self.index);
    }

    /// Adds the variables that the subprograms list. Without an entry, one that has no location would leave
    /// a debugger to show an outer variable of the same name in its place.
    pub fn add_retained(&mut self, cx: &Context, func: &Function, scopes: &mut Scopes) {
        for instance in 0..scopes.len() {
            let Some((subprogram, inlined_at)) = scopes.as_frame(instance) else { continue };
            let retained = cx.node_as::<Subprogram>(subprogram).map_or(Md::NULL, |node| node.retained_nodes);
            for node in cx.tuple(retained) {
                if self.find_or_add(cx, node, inlined_at, scopes).is_none()
                    && let Some((scope, _)) = scope_and_rank(cx, node)
                {
                    scopes.find_or_add(cx, func, (scope, inlined_at));
                }
            }
        }
    }

    pub fn find_or_add(
        &mut self,
        cx: &Context,
        node: Md,
        inlined_at: Option<Loc>,
        scopes: &Scopes,
    ) -> Option<VariableId> {
        *self.index.entry((node, inlined_at)).or_insert_with(|| {
            let (scope, rank) = scope_and_rank(cx, node)?;
            let scope = scopes.find_with_code(cx, (scope, inlined_at))?;
            self.entities.push(Entity { node, scope, rank, location: EntityLocation::Nowhere });
            Some(VariableId(self.entities.len() as u32 - 1))
        })
    }

    pub fn scope(&self, variable: VariableId) -> u32 {
        self.entities[variable.0 as usize].scope
    }

    pub fn place_label(&mut self, label: VariableId, offset: u32) {
        if let location @ EntityLocation::Nowhere = &mut self.entities[label.0 as usize].location {
            *location = EntityLocation::Code(offset);
        }
    }

    pub fn locate(
        &mut self,
        variable: VariableId,
        fragment: Option<Fragment>,
        range: CodeRange,
        place: &Place,
        version: u16,
    ) {
        if range.start < range.end
            && let Some(description) = place.encode(&mut self.descriptions, version)
        {
            self.stays.push(Stay { variable, fragment, range, description });
        }
    }

    pub fn finish(&mut self, cx: &Context, scopes: &Scopes, out: &mut Buffer, version: u16) -> Vec<Entity> {
        self.stays.sort_by_key(|stay| (stay.variable, stay.range.start));
        for stays in self.stays.chunk_by(|a, b| a.variable == b.variable) {
            let entity = &mut self.entities[stays[0].variable.0 as usize];
            let next_in_scope = |offset| scopes.next_offset_in(entity.scope, offset);
            self.list.begin();
            if stays.iter().all(|stay| stay.fragment.is_none()) {
                for stay in stays {
                    let description = self.list.copy(&self.descriptions, stay.description);
                    self.list.add(stay.range, description, &next_in_scope);
                }
            } else {
                self.list.add_fragments(
                    stays,
                    &self.descriptions,
                    cx.variable_bits(entity.node),
                    &next_in_scope,
                );
            }
            entity.location = self.list.encode(out, version, &next_in_scope);
        }
        let mut entities = self.entities.clone();
        entities.sort_by_key(|entity| (entity.scope, entity.rank));
        entities
    }
}

/// The location list of one variable. Each method is told where the variable is next in scope.
#[derive(Default)]
struct ListBuilder {
    entries: Vec<(CodeRange, Span)>,
    descriptions: Buffer,
    active: Vec<Stay>,
}

impl ListBuilder {
    fn begin(&mut self) {
        self.entries.clear();
        self.descriptions.truncate(0);
    }

    fn copy(&mut self, from: &Buffer, description: Span) -> Span {
        let start = self.descriptions.len();
        self.descriptions.append(from, description);
        self.descriptions.span_from(start)
    }

    /// Adds an entry, or extends the last one if nothing in scope lies between them.
    fn add(&mut self, range: CodeRange, description: Span, next_in_scope: &impl Fn(u32) -> Option<u32>) {
        let Some(start) = next_in_scope(range.start).filter(|&start| start < range.end) else { return };
        match self.entries.last_mut() {
            Some((last, same))
                if self.descriptions.is_same(*same, description)
                    && next_in_scope(last.end) >= Some(start) =>
            {
                last.end = range.end;
            }
            _ => self.entries.push((CodeRange { start, end: range.end }, description)),
        }
    }

    /// Adds an entry for each stretch over which the set of known fragments stays the same.
    fn add_fragments(
        &mut self,
        mut stays: &[Stay],
        from: &Buffer,
        total_bits: u64,
        next_in_scope: &impl Fn(u32) -> Option<u32>,
    ) {
        let mut start = 0;
        loop {
            self.active.retain(|stay| stay.range.end > start);
            while let Some(&stay) = stays.first().filter(|stay| stay.range.start <= start) {
                self.active.insert(self.active.partition_point(|other| other.fragment < stay.fragment), stay);
                stays = &stays[1..];
            }
            let changes = self.active.iter().map(|stay| stay.range.end);
            let Some(end) = changes.chain(stays.first().map(|stay| stay.range.start)).min() else { return };
            if let Some(&first) = self.active.first() {
                let description = if first.fragment.is_none() {
                    self.copy(from, first.description)
                } else {
                    let fragments =
                        self.active.iter().filter_map(|stay| Some((stay.fragment?, stay.description)));
                    expression::compose(&mut self.descriptions, from, fragments, total_bits)
                };
                self.add(CodeRange { start, end }, description, next_in_scope);
            }
            start = end;
        }
    }

    fn encode(
        &self,
        out: &mut Buffer,
        version: u16,
        next_in_scope: &impl Fn(u32) -> Option<u32>,
    ) -> EntityLocation {
        let start = out.len();
        match self.entries[..] {
            [] => EntityLocation::Nowhere,
            [(range, description)]
                if next_in_scope(0) == Some(range.start) && next_in_scope(range.end).is_none() =>
            {
                out.append(&self.descriptions, description);
                EntityLocation::Fixed(out.span_from(start))
            }
            ref entries => {
                for &(range, description) in entries {
                    lists::location_entry(out, version, range, &self.descriptions, description);
                }
                EntityLocation::Moving(out.span_from(start))
            }
        }
    }
}
