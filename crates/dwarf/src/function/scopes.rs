//! The tree of a function's lexical blocks and inlined calls, and the code that lies in each.

use rustc_hash::FxHashMap;
use trueline_ir::metadata::{LexicalBlock, LexicalBlockFile, Subprogram};
use trueline_ir::{Context, Function, Loc, Location, Md};

use crate::section::{Buffer, Span};
use crate::{CodeRange, lists};

/// The code of a scope.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Extent {
    Empty,
    Contiguous(CodeRange),
    /// The entries of a range list.
    Scattered(Span),
}

/// The source position of an inlined call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CallPosition {
    pub file: Md,
    pub line: u32,
    pub column: u16,
}

/// One instance of a subprogram or a lexical block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scope {
    pub node: Md,
    pub parent: u32,
    /// Where the subprogram was called, if this is an inlined one.
    pub call: Option<CallPosition>,
    pub extent: Extent,
}

struct Instance {
    scope: Scope,
    inlined_at: Option<Loc>,
    depth: u32,
    /// Where its latest range started.
    entered: u32,
    /// Its part of [`Scopes::ranges`], once they are sorted.
    ranges: Span,
}

type Key = (Md, Option<Loc>);

#[derive(Default)]
pub(super) struct Scopes {
    instances: Vec<Instance>,
    /// The instance and the file of each scope that a location has named.
    index: FxHashMap<Key, (u32, Md)>,
    ranges: Vec<(u32, CodeRange)>,
    current: u32,
    missing: Vec<Key>,
}

impl Scopes {
    pub const ROOT: u32 = 0;

    pub fn new(subprogram: Md) -> Self {
        let mut scopes = Self::default();
        scopes.add((subprogram, None), Self::ROOT, None);
        scopes
    }

    fn add(&mut self, (node, inlined_at): Key, parent: u32, call: Option<CallPosition>) -> u32 {
        let depth = self.instances.get(parent as usize).map_or(0, |parent| parent.depth + 1);
        let scope = Scope { node, parent, call, extent: Extent::Empty };
        self.instances.push(Instance { scope, inlined_at, depth, entered: 0, ranges: Span::default() });
        self.instances.len() as u32 - 1
    }

    /// The instance and the file of a location.
    pub fn of_location(&mut self, cx: &Context, func: &Function, location: &Location) -> (u32, Md) {
        self.find_or_add(cx, func, (location.scope, location.inlined_at))
    }

    pub fn find_or_add(&mut self, cx: &Context, func: &Function, key: Key) -> (u32, Md) {
        let mut next = Some(key);
        let mut outer = (Self::ROOT, Md::NULL);
        while let Some(key @ (node, inlined_at)) = next {
            if let Some(&known) = self.index.get(&key) {
                outer = known;
                break;
            }
            self.missing.push(key);
            let call =
                || inlined_at.map(|call| func.location(call)).map(|call| (call.scope, call.inlined_at));
            next = cx.enclosing_local_scope(node).map(|scope| (scope, inlined_at)).or_else(call);
        }
        while let Some(key @ (node, inlined_at)) = self.missing.pop() {
            let (parent, outer_file) = outer;
            let or_outer = |file: Md| file.non_null().unwrap_or(outer_file);
            outer = if let Some(block) = cx.node_as::<LexicalBlock>(node) {
                (self.add(key, parent, None), or_outer(block.file))
            } else if let Some(block) = cx.node_as::<LexicalBlockFile>(node) {
                (parent, or_outer(block.file))
            } else {
                let call = inlined_at.map(|call| func.location(call));
                let call =
                    call.map(|call| CallPosition { file: outer_file, line: call.line, column: call.column });
                let instance = if call.is_some() { self.add(key, parent, call) } else { Self::ROOT };
                (instance, cx.node_as::<Subprogram>(node).map_or(outer_file, |subprogram| subprogram.file))
            };
            self.index.insert(key, outer);
        }
        outer
    }

    /// The instance of a scope, if there is code in it.
    pub fn find_with_code(&self, cx: &Context, (mut node, inlined_at): Key) -> Option<u32> {
        while let Some(block) = cx.node_as::<LexicalBlockFile>(node) {
            node = block.scope;
        }
        let is_root = (node, inlined_at) == (self.instances[0].scope.node, None);
        let instance = if is_root { Self::ROOT } else { self.index.get(&(node, inlined_at))?.0 };
        (!self.ranges_of(instance).is_empty()).then_some(instance)
    }

    /// Notes that the code from `offset` on lies in `target`.
    pub fn enter(&mut self, mut target: u32, offset: u32) {
        let mut leaving = std::mem::replace(&mut self.current, target);
        while leaving != target {
            if self.instances[leaving as usize].depth >= self.instances[target as usize].depth {
                self.leave(leaving, offset);
                leaving = self.instances[leaving as usize].scope.parent;
            } else {
                self.instances[target as usize].entered = offset;
                target = self.instances[target as usize].scope.parent;
            }
        }
    }

    fn leave(&mut self, instance: u32, end: u32) {
        let start = self.instances[instance as usize].entered;
        if start < end {
            self.ranges.push((instance, CodeRange { start, end }));
        }
    }

    /// Ends the code, after which the ranges of scopes can be asked for.
    pub fn close(&mut self, size: u32) {
        self.enter(Self::ROOT, size);
        self.leave(Self::ROOT, size);
        self.ranges.sort_unstable_by_key(|&(instance, range)| (instance, range.start));
        self.ranges.dedup_by(|next, previous| {
            let is_adjacent = next.0 == previous.0 && next.1.start == previous.1.end;
            if is_adjacent {
                previous.1.end = next.1.end;
            }
            is_adjacent
        });
        let mut start = 0;
        for group in self.ranges.chunk_by(|a, b| a.0 == b.0) {
            let end = start + group.len() as u32;
            self.instances[group[0].0 as usize].ranges = Span { start, end };
            start = end;
        }
    }

    fn ranges_of(&self, instance: u32) -> &[(u32, CodeRange)] {
        &self.ranges[self.instances[instance as usize].ranges.range()]
    }

    /// The first offset, from `offset` on, that lies in a scope.
    pub fn next_offset_in(&self, instance: u32, offset: u32) -> Option<u32> {
        let ranges = self.ranges_of(instance);
        let (_, range) = ranges.get(ranges.partition_point(|(_, range)| range.end <= offset))?;
        Some(range.start.max(offset))
    }

    pub fn len(&self) -> u32 {
        self.instances.len() as u32
    }

    /// The subprogram and the call of an instance that is a frame with code, inlined or not.
    pub fn as_frame(&self, instance: u32) -> Option<Key> {
        let Instance { scope, inlined_at, ranges, .. } = &self.instances[instance as usize];
        let is_frame = instance == Self::ROOT || scope.call.is_some();
        (is_frame && ranges.len() > 0).then_some((scope.node, *inlined_at))
    }

    pub fn finish(&self, out: &mut Buffer, version: u16) -> Vec<Scope> {
        let mut extent = |instance: &Instance| match self.ranges[instance.ranges.range()] {
            [] => Extent::Empty,
            [(_, range)] => Extent::Contiguous(range),
            ref ranges => {
                let start = out.len();
                ranges.iter().for_each(|&(_, range)| lists::range_entry(out, version, range));
                Extent::Scattered(out.span_from(start))
            }
        };
        self.instances.iter().map(|instance| Scope { extent: extent(instance), ..instance.scope }).collect()
    }
}
