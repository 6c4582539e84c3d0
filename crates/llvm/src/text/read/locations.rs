//! Source positions, which go straight from the text into the function that uses them.

use std::sync::atomic::Ordering;

use smallvec::SmallVec;
use trueline_ir::metadata::{DebugNode, LocationNode};
use trueline_ir::{Loc, Location, LocationIdentity, Md, Type};

use super::body::BodyParser;
use super::nodes::{Form, NodeEntry};
use super::parser::Parser;
use crate::text::cursor::Result;

/// The last few numbered locations of a function. Only call sites and distinct locations need one id
/// each, and for the others this is cheaper than a map and misses little.
pub(super) struct RecentLocations([Option<(u32, Loc)>; 128]);

impl Default for RecentLocations {
    fn default() -> Self {
        Self([None; 128])
    }
}

impl RecentLocations {
    #[inline]
    fn slot(&mut self, number: u32) -> &mut Option<(u32, Loc)> {
        &mut self.0[number as usize % self.0.len()]
    }
}

/// The text of a `!DILocation`.
#[derive(Clone, Copy)]
struct LocationText<'a> {
    start: usize,
    /// `None` if it is written in place.
    entry: Option<&'a NodeEntry>,
}

/// What stands where a location should.
#[derive(Clone, Copy)]
enum Reference<'a> {
    Null,
    Location(LocationText<'a>),
    Other,
}

impl<'a> Parser<'a> {
    /// Takes any metadata, without making a node of a numbered location.
    #[inline(always)]
    fn location_reference(&mut self) -> Result<Reference<'a>> {
        if self.at_node_number() {
            let entry = self.node_entry()?;
            let text = LocationText { start: entry.start(), entry: Some(entry) };
            return Ok(if entry.form == Form::Location {
                Reference::Location(text)
            } else {
                Reference::Other
            });
        }
        self.unnumbered_reference()
    }

    fn unnumbered_reference(&mut self) -> Result<Reference<'a>> {
        let start = self.cursor;
        if self.eat_word("null") {
            return Ok(Reference::Null);
        }
        self.metadata()?;
        let text = LocationText { start: start.position(), entry: None };
        Ok(if start.node_form() == Form::Location { Reference::Location(text) } else { Reference::Other })
    }

    /// The numbered location that the one in `entry` is inlined at.
    pub fn lazy_call_site(&mut self, entry: &'a NodeEntry) -> Result<Option<&'a NodeEntry>> {
        let mut text = LocationText { start: entry.start(), entry: Some(entry) };
        loop {
            match self.location_fields(text)?.1 {
                Reference::Location(inner) if inner.entry.is_none() => text = inner,
                Reference::Location(site) => return Ok(site.entry),
                Reference::Null | Reference::Other => return Ok(None),
            }
        }
    }

    /// A location, and what it is inlined at. Leaves the cursor after it.
    fn location_fields(&mut self, text: LocationText<'a>) -> Result<(Location, Reference<'a>)> {
        self.seek(text.start);
        let (mut location, call_site) = match self.usual_location() {
            Some(usual) => usual,
            None => self.unusual_location(text.start)?,
        };
        if let Some(entry) = text.entry {
            self.expect_entity_end(entry.end())?;
            entry.checked.store(true, Ordering::Relaxed);
            if entry.distinct {
                location.identity = LocationIdentity::Node(entry.md(self.cx));
            }
        }
        Ok((location, call_site))
    }

    /// A location exactly as LLVM prints one.
    #[inline]
    fn usual_location(&mut self) -> Option<(Location, Reference<'a>)> {
        let line = self.eat_text("!DILocation(line:").then(|| self.u32().ok())??;
        let column = if self.eat_text(", column:") { self.unsigned(u16::MAX.into()).ok()? as u16 } else { 0 };
        let scope =
            (self.eat_text(", scope:") && self.at_node_number()).then(|| self.node_entry().ok())??;
        let mut location = Location::new(line, column, scope.md(self.cx), None);
        let call_site =
            if self.eat_text(", inlinedAt:") { self.location_reference().ok()? } else { Reference::Null };
        if self.eat_text(", atomGroup:") {
            let group = self.u32().ok().filter(|&group| group != 0)?;
            location.atom_group = Md::constant(self.cx.const_int(Type::I64, group.into()));
            location.atom_rank =
                self.eat_text(", atomRank:").then(|| self.unsigned(u8::MAX.into()).ok())?? as u8;
        }
        self.eat(b')').then_some((location, call_site))
    }

    #[cold]
    fn unusual_location(&mut self, start: usize) -> Result<(Location, Reference<'a>)> {
        let mut call_site_position = None;
        self.seek(start);
        let node = self.debug_node(false, |field, position| {
            call_site_position = call_site_position.or((field.name == "inlinedAt").then_some(position));
        })?;
        let (end, node) = (self.cursor, LocationNode::from_slots(&node.slots));
        let call_site = call_site_position.map_or(Ok(Reference::Null), |position| {
            self.seek(position);
            self.location_reference()
        })?;
        self.cursor = end;
        let location = Location {
            implicit_code: node.is_implicit_code,
            atom_group: node.atom_group,
            atom_rank: node.atom_rank as u8,
            ..Location::new(node.line, node.column as u16, node.scope, None)
        };
        Ok((location, call_site))
    }
}

impl<'a> BodyParser<'_, 'a> {
    /// Takes a location, or takes nothing if some other metadata is next.
    #[inline]
    pub fn location(&mut self) -> Result<Option<Loc>> {
        let start = self.cursor;
        let Reference::Location(text) = self.location_reference()? else {
            self.cursor = start;
            return Ok(None);
        };
        let number = text.entry.filter(|entry| entry.is_lazy()).map(|entry| entry.number);
        if let Some(number) = number
            && let Some((_, loc)) =
                self.scratch.recent_locations.slot(number).filter(|recent| recent.0 == number)
        {
            return Ok(Some(loc));
        }
        let resume = self.cursor;
        let loc = match number {
            Some(number) => Some(self.unshared_location(number, text)?),
            None => self.shared_location(Reference::Location(text))?,
        };
        self.cursor = resume;
        Ok(loc)
    }

    #[inline]
    fn unshared_location(&mut self, number: u32, text: LocationText<'a>) -> Result<Loc> {
        let (mut location, call_site) = self.location_fields(text)?;
        if !matches!(call_site, Reference::Null) {
            location.inlined_at = self.shared_location(call_site)?.map(|site| self.call_site(site));
        }
        let loc = self.function.add_location(location);
        *self.scratch.recent_locations.slot(number) = Some((number, loc));
        Ok(loc)
    }

    /// A location with no scope, which the verifier reports as invalid debug info.
    pub fn invalid_location(&mut self) -> Loc {
        self.function.add_location(Location::new(0, 0, Md::NULL, None))
    }

    /// The one id of a location, which is added after its call sites if the function does not have it yet.
    fn shared_location(&mut self, mut next: Reference<'a>) -> Result<Option<Loc>> {
        let mut chain = SmallVec::<[(usize, Location); 4]>::new();
        let mut outer = loop {
            let text = match next {
                Reference::Null => break None,
                Reference::Other => break Some(self.invalid_location()),
                Reference::Location(text) => text,
            };
            if let Some(&known) = self.scratch.locations.get(&text.start) {
                break Some(known);
            }
            // Brent's test: a cycle comes back to the link at the last power of two.
            if chain.len().checked_ilog2().is_some_and(|log| chain[(1 << log) - 1].0 == text.start) {
                return Err(self.error_at(text.start, "this location is inlined at itself"));
            }
            let (location, call_site) = self.location_fields(text)?;
            chain.push((text.start, location));
            next = call_site;
        };
        for (start, location) in chain.into_iter().rev() {
            let inlined_at = outer.map(|site| self.call_site(site));
            let loc = self.function.add_location(Location { inlined_at, ..location });
            self.scratch.locations.insert(start, loc);
            outer = Some(loc);
        }
        Ok(outer)
    }

    /// One id for all equal call sites, however often they are written, since it identifies an instance.
    fn call_site(&mut self, site: Loc) -> Loc {
        let location = *self.function.location(site);
        match location.identity {
            LocationIdentity::Uniqued => *self.scratch.call_sites.entry(location).or_insert(site),
            _ => site,
        }
    }
}
