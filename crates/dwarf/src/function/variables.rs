//! A function's variables and labels, and the location list of each.

use rustc_hash::FxHashMap;
use trueline_ir::metadata::{Label, LocalVariable, Subprogram};
use trueline_ir::{Context, Function, Loc, Md};

use super::scopes::Scopes;
use crate::section::{Buffer, Span};
use crate::{CodeRange, Piece, expression, lists};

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

/// Where a variable is from an offset on.
#[derive(Clone, Copy)]
struct Stay {
    start: u32,
    /// In [`Variables::descriptions`]; empty if the variable is nowhere.
    description: Span,
    /// The variable's stay before this one.
    previous: Option<u32>,
}

#[derive(Default)]
pub(super) struct Variables {
    entities: Vec<Entity>,
    /// The latest stay of each entity.
    latest: Vec<Option<u32>>,
    index: FxHashMap<(Md, Option<Loc>), Option<VariableId>>,
    stays: Vec<Stay>,
    descriptions: Buffer,
}

/// The scope and the rank of a variable or a label.
fn scope_and_rank(cx: &Context, node: Md) -> Option<(Md, u32)> {
    let variable =
        cx.node_as::<LocalVariable>(node).map(|variable| (variable.scope, variable.arg.wrapping_sub(1)));
    variable.or_else(|| cx.node_as::<Label>(node).map(|label| (label.scope, u32::MAX)))
}

impl Variables {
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
            self.latest.push(None);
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
        start: u32,
        pieces: &[Piece],
        bits: u64,
        version: u16,
    ) -> bool {
        let description = expression::encode_pieces(&mut self.descriptions, pieces, bits, version);
        let latest = &mut self.latest[variable.0 as usize];
        let before = latest.map_or(Span::default(), |stay| self.stays[stay as usize].description);
        if self.descriptions.is_same(before, description) {
            self.descriptions.truncate(description.start);
            return false;
        }
        let previous = latest.replace(self.stays.len() as u32);
        self.stays.push(Stay { start, description, previous });
        true
    }

    pub fn finish(mut self, scopes: &Scopes, size: u32, out: &mut Buffer, version: u16) -> Vec<Entity> {
        let mut entries = Vec::new();
        for (entity, &latest) in self.entities.iter_mut().zip(&self.latest) {
            let next_in_scope = |offset| scopes.next_offset_in(entity.scope, offset);
            entries.clear();
            let (mut next, mut end) = (latest, size);
            while let Some(stay) = next.map(|stay| self.stays[stay as usize]) {
                if stay.description.len() > 0
                    && let Some(start) = next_in_scope(stay.start).filter(|&start| start < end)
                {
                    entries.push((CodeRange { start, end }, stay.description));
                }
                (next, end) = (stay.previous, stay.start);
            }
            let start = out.len();
            entity.location = match entries[..] {
                [] => continue,
                [(range, description)]
                    if next_in_scope(0) == Some(range.start) && next_in_scope(range.end).is_none() =>
                {
                    out.append(&self.descriptions, description);
                    EntityLocation::Fixed(out.span_from(start))
                }
                _ => {
                    for &(range, description) in entries.iter().rev() {
                        lists::location_entry(out, version, range, &self.descriptions, description);
                    }
                    EntityLocation::Moving(out.span_from(start))
                }
            };
        }
        self.entities.sort_by_key(|entity| (entity.scope, entity.rank));
        self.entities
    }
}
