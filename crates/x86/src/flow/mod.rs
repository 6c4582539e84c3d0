//! The shape of a machine function's control flow: predecessors, loops, and how often each block runs.

mod frequency;
mod grouped;

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};

pub use self::grouped::Grouped;
use crate::mir::{Block, Function};

/// The blocks below a header in the depth-first tree that can get back to it. It may have other entries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

pub struct LoopData {
    /// Its blocks in [`Flow::order`], the header first.
    pub ranks: Range<u32>,
    pub parent: Option<Loop>,
    /// How often it is entered from outside.
    pub entry_frequency: f32,
}

pub struct Flow {
    /// The reachable blocks. Each comes after one of its predecessors, and those of a loop are together.
    pub order: Vec<Block>,
    /// The index of each in `order`.
    pub rank: SecondaryMap<Block, u32>,
    pub loops: PrimaryMap<Loop, LoopData>,
    /// Whether a block can be reached without taking an edge that is known to be rare.
    pub is_warm: SecondaryMap<Block, bool>,
    innermost: SecondaryMap<Block, Option<Loop>>,
    predecessors: Grouped<Block>,
}

/// How many loops around a block are ever looked at, so that deep nests take linear time.
const MAX_DEPTH: usize = 16;

impl Flow {
    /// Analyses a function whose layout has just the reachable blocks, and sets its frequencies.
    pub fn new(f: &mut Function) -> Flow {
        let mut flow = Flow::without_frequencies(f);
        frequency::estimate(f, &mut flow);
        flow
    }

    /// Like [`Self::new`], but only the shape.
    pub fn without_frequencies(f: &Function) -> Flow {
        let edges = f
            .layout
            .iter()
            .flat_map(|&from| f.blocks[from].successors.iter().map(move |edge| (edge.target.index(), from)));
        let mut flow = Flow {
            order: Vec::with_capacity(f.layout.len()),
            rank: SecondaryMap::with_capacity(f.blocks.len()),
            loops: PrimaryMap::new(),
            is_warm: SecondaryMap::new(),
            innermost: SecondaryMap::with_capacity(f.blocks.len()),
            predecessors: Grouped::new(f.blocks.len(), edges),
        };
        let search = Search::new(f);
        flow.find_loops(&search);
        flow.arrange(&search);
        flow
    }

    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        self.predecessors.get(block.index())
    }

    /// The loops that contain a block, innermost first.
    pub fn loops_around(&self, block: Block) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.innermost[block], |&inner| self.loops[inner].parent).take(MAX_DEPTH)
    }

    pub fn innermost_loop(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    pub fn contains(&self, scope: Loop, block: Block) -> bool {
        self.loops[scope].ranks.contains(&self.rank[block])
    }

    /// The loop that starts at a block.
    pub fn loop_of_header(&self, block: Block) -> Option<Loop> {
        self.innermost[block].filter(|&scope| self.loops[scope].ranks.start == self.rank[block])
    }

    /// Inner loops come first in postorder. Once found, a loop is merged into its header.
    fn find_loops(&mut self, search: &Search) {
        let mut merged_into: Vec<Option<Block>> = vec![None; search.visits.len()];
        let mut pending: Vec<Block> = Vec::new();
        for &header in &search.postorder {
            let is_below = |block: &&Block| search.is_below(**block, header);
            pending.extend(self.predecessors(header).iter().filter(is_below));
            if pending.is_empty() {
                continue;
            }
            let scope = self.loops.push(LoopData { ranks: 0..0, parent: None, entry_frequency: 0.0 });
            self.innermost[header] = Some(scope);
            while let Some(mut block) = pending.pop() {
                while let Some(outer) = merged_into[block.index()] {
                    merged_into[block.index()] = Some(header);
                    block = outer;
                }
                if block == header {
                    continue;
                }
                merged_into[block.index()] = Some(header);
                match self.innermost[block] {
                    Some(inner) => self.loops[inner].parent = Some(scope),
                    None => self.innermost[block] = Some(scope),
                }
                pending.extend(self.predecessors(block).iter().filter(is_below));
            }
        }
    }

    /// Reverse postorder, except that a header reserves room for its whole loop.
    fn arrange(&mut self, search: &Search) {
        let mut sizes = vec![0; self.loops.len()];
        for scope in search.postorder.iter().filter_map(|&block| self.innermost[block]) {
            sizes[scope.index()] += 1;
        }
        for (scope, data) in &self.loops {
            data.parent.into_iter().for_each(|parent| sizes[parent.index()] += sizes[scope.index()]);
        }
        self.order.resize(search.postorder.len(), Block::ENTRY);
        let mut next_outside = 0;
        for &block in search.postorder.iter().rev() {
            let mut reserve = |loops: &mut PrimaryMap<Loop, LoopData>, scope: Option<Loop>, count: u32| {
                let next = scope.map_or(&mut next_outside, |scope| &mut loops[scope].ranks.end);
                std::mem::replace(next, *next + count)
            };
            let innermost = self.innermost[block];
            if let Some(scope) = innermost.filter(|&scope| self.loops[scope].ranks.is_empty()) {
                let parent = self.loops[scope].parent;
                let start = reserve(&mut self.loops, parent, sizes[scope.index()]);
                self.loops[scope].ranks = start..start;
            }
            let rank = reserve(&mut self.loops, innermost, 1);
            (self.order[rank as usize], self.rank[block]) = (block, rank);
        }
    }
}

/// A depth-first search from the entry.
struct Search {
    postorder: Vec<Block>,
    /// For each block, the preorder numbers of it and the blocks below it.
    visits: Vec<Range<u32>>,
}

impl Search {
    fn new(f: &Function) -> Search {
        let mut search =
            Search { postorder: Vec::with_capacity(f.layout.len()), visits: vec![0..0; f.blocks.len()] };
        let mut stack = vec![(Block::ENTRY, f.blocks[Block::ENTRY].successors.iter())];
        search.visits[Block::ENTRY.index()].start = 1;
        let mut next_number = 2;
        while let Some((block, edges)) = stack.last_mut() {
            // The last successor first, so that reverse postorder has them in order.
            match edges.rfind(|edge| search.visits[edge.target.index()].start == 0) {
                Some(edge) => {
                    search.visits[edge.target.index()].start = next_number;
                    next_number += 1;
                    stack.push((edge.target, f.blocks[edge.target].successors.iter()));
                }
                None => {
                    search.visits[block.index()].end = next_number;
                    search.postorder.push(*block);
                    stack.pop();
                }
            }
        }
        search
    }

    fn is_below(&self, block: Block, ancestor: Block) -> bool {
        self.visits[ancestor.index()].contains(&self.visits[block.index()].start)
    }
}
