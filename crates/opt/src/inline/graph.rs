//! The call graph, with its cycles broken so that every function comes after those that it depends on.
//!
//! Large programs have one component with hundreds of mutually recursive functions, and treating it as a
//! unit would leave one core with most of the work. Within a component, a function therefore depends only
//! on the callees that it might inline, and a cycle among those is cut where a search closes it.

use rayon::prelude::*;
use trueline_ir::{AttrKind, Context, EntityRef, GlobalId, Module};

use super::{Inlining, cost};
use crate::ipo::references::{Reference, References};

const NONE: usize = usize::MAX;

pub(super) struct Graph {
    /// Callees first.
    pub nodes: Vec<Node>,
    /// By global.
    positions: Vec<usize>,
}

pub(super) struct Node {
    pub id: GlobalId,
    /// The functions that it depends on, and those that depend on it.
    pub callees: Vec<usize>,
    pub callers: Vec<usize>,
    /// How many calls it has, if nothing else can refer to it.
    pub calls: Option<u32>,
    pub is_recursive: bool,
    /// The instructions on the longest chain from here through callers, which no number of cores shortens.
    pub work_ahead: usize,
}

impl Graph {
    pub fn new(module: &Module, inlining: Inlining) -> Graph {
        let (cx, references) = (&module.cx, References::of(module));
        let is_forced = |id| cx.global_function_attrs(id).has(AttrKind::AlwaysInline);
        let ids: Vec<GlobalId> =
            references.globals.iter().copied().filter(|&id| module.bodies.get(id).is_some()).collect();
        let mut positions = vec![NONE; cx.global_count()];
        ids.iter().enumerate().for_each(|(position, id)| positions[id.index()] = position);
        let is_candidate = |&id: &GlobalId| {
            let has_one_call = references.all_calls(cx, id) == Some(1);
            let may_fit = |body| cost::may_be_small_enough(cx, body, has_one_call);
            is_forced(id) || inlining != Inlining::Forced && module.bodies.get(id).is_some_and(may_fit)
        };
        let candidates: Vec<bool> = ids.par_iter().with_min_len(32).map(is_candidate).collect();

        // Each edge, with whether a call along it must be inlined.
        let edges_of = |&id: &GlobalId| {
            let edge = |&(callee, reference): &(GlobalId, Reference)| {
                let target = Some(positions[callee.index()]).filter(|&target| target != NONE)?;
                let is_forced = reference == Reference::ForcedCall || is_forced(callee);
                let is_call = reference == Reference::Call && inlining != Inlining::Forced;
                (is_forced || is_call || candidates[target]).then_some((target, is_forced))
            };
            let mut edges: Vec<_> = references.made_by(id).iter().filter_map(edge).collect();
            edges.sort_unstable_by_key(|&(target, is_forced)| (target, !is_forced));
            edges.dedup_by_key(|&mut (target, _)| target);
            edges
        };
        let mut edges: Vec<Vec<(usize, bool)>> = ids.iter().map(edges_of).collect();
        let component = components(&edges);
        let is_inner = |from: usize, to: usize| component[from] == component[to];
        let is_recursive: Vec<bool> = edges
            .iter()
            .enumerate()
            .map(|(from, edges)| edges.iter().any(|&(to, _)| is_inner(from, to)))
            .collect();
        // An `alwaysinline` function waits for no ordinary one, so no cut can come before a call to it.
        for (from, edges) in edges.iter_mut().enumerate() {
            edges
                .retain(|&(to, must)| !is_inner(from, to) || must || candidates[to] && !is_forced(ids[from]));
        }

        let mut order = postorder(&edges);
        if inlining == Inlining::Forced {
            let mut is_involved: Vec<bool> = edges.iter().map(|edges| !edges.is_empty()).collect();
            edges.iter().flatten().for_each(|&(to, _)| is_involved[to] = true);
            order.retain(|&node| is_involved[node]);
        }
        positions.fill(NONE);
        order.iter().enumerate().for_each(|(position, &node)| positions[ids[node].index()] = position);
        let mut nodes = Vec::<Node>::with_capacity(order.len());
        for (position, &old) in order.iter().enumerate() {
            let targets = edges[old].iter().map(|&(to, _)| positions[ids[to].index()]);
            let callees: Vec<usize> = targets.filter(|&callee| callee < position).collect();
            callees.iter().for_each(|&callee| nodes[callee].callers.push(position));
            let (id, is_recursive) = (ids[old], is_recursive[old]);
            nodes.push(Node {
                id,
                callees,
                callers: Vec::new(),
                calls: references.all_calls(cx, id),
                is_recursive,
                work_ahead: 0,
            });
        }
        for position in (0..nodes.len()).rev() {
            let later = nodes[position].callers.iter().map(|&caller| nodes[caller].work_ahead).max();
            nodes[position].work_ahead = later.unwrap_or(0)
                + module.bodies.get(nodes[position].id).map_or(0, |body| body.inst_count());
        }
        Graph { nodes, positions }
    }

    /// Where a function of the graph is in [`Self::nodes`].
    pub fn position(&self, id: GlobalId) -> usize {
        self.positions[id.index()]
    }

    /// Gives each function without a personality that of a callee, since it cannot be done while threads
    /// share the globals. Returns the positions of those functions, in order.
    pub fn lend_personalities(&self, cx: &mut Context) -> Vec<usize> {
        let mut borrowers = Vec::new();
        for (position, node) in self.nodes.iter().enumerate() {
            let personality = |id| cx.global(id).as_function()?.personality;
            let lent = node.callees.iter().find_map(|&callee| personality(self.nodes[callee].id));
            if let Some(function) = cx.global_mut(node.id).as_function_mut()
                && function.personality.is_none()
                && lent.is_some()
            {
                function.personality = lent;
                borrowers.push(position);
            }
        }
        borrowers
    }
}

/// The nodes in the order in which a depth-first search leaves them.
fn postorder<T>(edges: &[Vec<(usize, T)>]) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::with_capacity(edges.len()), vec![false; edges.len()]);
    let mut stack = Vec::new();
    for root in 0..edges.len() {
        if !std::mem::replace(&mut is_seen[root], true) {
            stack.push((root, edges[root].iter()));
        }
        while let Some((node, rest)) = stack.last_mut() {
            match rest.find(|(next, _)| !is_seen[*next]) {
                Some(&(next, _)) => {
                    is_seen[next] = true;
                    stack.push((next, edges[next].iter()));
                }
                None => {
                    order.push(*node);
                    stack.pop();
                }
            }
        }
    }
    order
}

/// For each node, a representative of its strongly connected component, by Kosaraju's algorithm.
fn components<T>(edges: &[Vec<(usize, T)>]) -> Vec<usize> {
    let mut sources = vec![Vec::new(); edges.len()];
    for (from, edges) in edges.iter().enumerate() {
        edges.iter().for_each(|&(to, _)| sources[to].push(from));
    }
    let (mut component, mut work) = (vec![NONE; edges.len()], Vec::new());
    for root in postorder(edges).into_iter().rev() {
        work.push(root);
        while let Some(node) = work.pop() {
            if component[node] == NONE {
                component[node] = root;
                work.extend(&sources[node]);
            }
        }
    }
    component
}
