//! Lays the source over the code: the rows of the line table, and the offset at which each record takes effect.
//!
//! Statements that have no code share an address with the next, and a debugger that stops there shows the
//! last of them. Variables must then be as they are when that statement starts, so whatever it assigns
//! before its first instruction takes effect one byte later.

use std::ops::Range;

use iced_x86::Mnemonic;
use trueline_dwarf::Row;
use trueline_ir::{self as ir, EntityRef, Loc, Record, RecordKind};

use super::Subject;
use super::relations::Relations;
use super::variables::{UNKNOWN, Variables};
use crate::mir::{Block, Inst, InstFlags, Op};

/// From `offset` on, a key of the analysis has a binding.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub offset: u32,
    pub key: u32,
    pub binding: u32,
}

#[derive(Default)]
pub(super) struct Timeline {
    pub rows: Vec<Row>,
    pub labels: Vec<(Record, u32)>,
    /// Where the first statement starts.
    pub prologue_end: u32,
    changes: Vec<Change>,
    /// Each block's part of `changes`.
    spans: Vec<Range<u32>>,
}

impl Timeline {
    pub fn new(subject: Subject, variables: &Variables, relations: &Relations) -> Timeline {
        let Subject { cx, func, code, .. } = subject;
        let mut unmarked_starts = Vec::new();
        if !func.has_statement_records() {
            unmarked_starts.resize(func.inst_count(), false);
            func.find_statements(cx, |inst, _| unmarked_starts[inst.index()] = true);
        }
        let mut walk = Walk {
            subject,
            variables,
            relations,
            unmarked_starts,
            out: Timeline { spans: vec![0..0; code.blocks.len()], ..Timeline::default() },
            inherited: vec![None; code.blocks.len()],
            statements: Vec::new(),
            own: None,
            has_prologue_end: false,
        };
        walk.out.rows.reserve(func.location_count());
        walk.out.rows.push(Row { offset: 0, loc: None, is_statement: true, prologue_end: false });
        walk.inherit_positions();
        code.layout.iter().for_each(|&block| walk.block(block));
        walk.out.rows[0].prologue_end |= !walk.has_prologue_end;
        walk.out
    }

    /// The changes in a block, in order.
    pub fn changes(&self, block: Block) -> &[Change] {
        let span = &self.spans[block.index()];
        &self.changes[span.start as usize..span.end as usize]
    }
}

/// A statement whose first instruction is still to come.
#[derive(Clone, Copy)]
struct Statement {
    loc: Loc,
    /// How many changes come before it.
    changes: usize,
}

struct Walk<'a> {
    subject: Subject<'a>,
    variables: &'a Variables,
    relations: &'a Relations,
    /// Which instructions start a statement, in a function whose statements have no records.
    unmarked_starts: Vec<bool>,
    out: Timeline,
    /// For each block, the position at the end of a predecessor.
    inherited: Vec<Option<Loc>>,
    statements: Vec<Statement>,
    /// The position of the IR instruction at hand, if that runs when its statement does.
    own: Option<Loc>,
    has_prologue_end: bool,
}

impl Walk<'_> {
    fn block(&mut self, block: Block) {
        let code = self.subject.code;
        let data = &code.blocks[block];
        let first_change = self.out.changes.len() as u32;
        let mut markers = data.markers.iter().peekable();
        let first_own = || data.markers.iter().find_map(|marker| self.position(marker.source));
        let mut current =
            if block == Block::ENTRY { None } else { self.inherited[block.index()].or_else(first_own) };
        self.own = None;
        for (index, (bytes, inst)) in
            (0..).zip(data.placed_insts()).filter(|(_, (bytes, _))| !bytes.is_empty())
        {
            if !inst.flags.contains(InstFlags::PROLOGUE) {
                while let Some(marker) = markers.next_if(|marker| marker.before <= index) {
                    self.source(marker.source, bytes.start);
                }
            }
            if self.statements.is_empty() {
                current = self.own.or(current);
                current.into_iter().for_each(|loc| self.continue_at(loc, bytes.start));
            } else {
                current = Some(self.stop_at(inst, bytes.start));
                if block == Block::ENTRY && !std::mem::replace(&mut self.has_prologue_end, true) {
                    self.out.prologue_end = bytes.start;
                    self.out.rows.last_mut().into_iter().for_each(|row| row.prologue_end = true);
                }
            }
        }
        markers.for_each(|marker| self.source(marker.source, data.end()));
        self.statements.clear();
        self.out.spans[block.index()] = first_change..self.out.changes.len() as u32;
    }

    /// Gives each block the position at which a predecessor ends, for code that has none of its own.
    fn inherit_positions(&mut self) {
        let code = self.subject.code;
        for &block in &code.layout {
            let last =
                code.blocks[block].markers.iter().rev().find_map(|marker| self.position(marker.source));
            let last = last.or(self.inherited[block.index()]);
            for successor in code.successors(block) {
                let inherited = &mut self.inherited[successor.index()];
                *inherited = inherited.or(last);
            }
        }
    }

    fn position(&self, inst: ir::Inst) -> Option<Loc> {
        let func = self.subject.func;
        let origin = func.origin(inst);
        origin
            .loc()
            .filter(|&loc| !origin.is_displaced() && !func.is_phi(inst) && func.location(loc).line != 0)
    }

    /// Takes in all that happens just before the code of an IR instruction.
    fn source(&mut self, inst: ir::Inst, offset: u32) {
        let func = self.subject.func;
        let changes = &mut self.out.changes;
        let change = |key, binding| Change { offset, key, binding };
        match func.prev(inst) {
            None => {
                let known = self.relations.on_entry(func.block_of(inst));
                changes.extend(known.iter().map(|&(key, binding)| change(key, binding)));
            }
            Some(before) if self.variables.follows_writes() => {
                self.variables.apply_write(before, |key, binding| changes.push(change(key, binding)));
            }
            Some(_) => {}
        }
        for record in func.records(inst) {
            let data = func.record(record);
            match data.kind {
                RecordKind::Statement => {
                    self.statements.push(Statement { loc: data.loc, changes: changes.len() })
                }
                RecordKind::Label => self.out.labels.push((record, offset)),
                _ => self.variables.apply_record(record, |key, binding| changes.push(change(key, binding))),
            }
        }
        let changes = changes.len();
        self.own = self.position(inst);
        if self.unmarked_starts.get(inst.index()) == Some(&true) {
            self.statements.extend(self.own.map(|loc| Statement { loc, changes }));
        }
    }

    /// Gives code in the middle of a statement its position.
    fn continue_at(&mut self, loc: Loc, offset: u32) {
        let func = self.subject.func;
        let last = self.out.rows.last().and_then(|row| row.loc);
        let key = |loc| (self.line(loc), func.location(loc).column, func.location(loc).scope);
        if last.is_none_or(|last| last != loc && key(last) != key(loc)) {
            self.out.rows.push(Row { offset, loc: Some(loc), is_statement: false, prologue_end: false });
        }
    }

    fn line(&self, loc: Loc) -> (u32, Option<Loc>) {
        let location = self.subject.func.location(loc);
        (location.line, location.inlined_at)
    }

    /// Gives the waiting statements the address of `inst`, and returns the one that a debugger shows there.
    fn stop_at(&mut self, inst: &Inst, offset: u32) -> Loc {
        // A backtrace can show such an instruction, so it must have its own line and scope.
        if let Some(loc) = self.own.filter(|_| can_be_interrupted(inst)) {
            let last = self.statements.len() - 1;
            if self.line(self.statements[last].loc) == self.line(loc) {
                self.statements[last].loc = loc;
            } else {
                self.statements.push(Statement { loc, changes: self.out.changes.len() });
            }
        }
        for (index, statement) in self.statements.iter().enumerate() {
            if self
                .statements
                .get(index + 1)
                .is_none_or(|next| self.line(next.loc) != self.line(statement.loc))
            {
                self.out.rows.push(Row {
                    offset,
                    loc: Some(statement.loc),
                    is_statement: true,
                    prologue_end: false,
                });
            }
        }
        let shown = self.statements[self.statements.len() - 1];
        self.out.changes[shown.changes..].iter_mut().for_each(|change| change.offset += 1);
        if self.statements.len() > 1 {
            self.hide_early_changes(shown, offset);
        }
        self.statements.clear();
        shown.loc
    }

    /// Where an inlined call starts, gdb may show the line of the call instead of the callee's, with the same
    /// variables. Those of a caller that changed in between are right for only one of the two, so they are
    /// hidden at this one address.
    fn hide_early_changes(&mut self, shown: Statement, offset: u32) {
        let (func, variables) = (self.subject.func, self.variables);
        let mut restored = Vec::new();
        let mut frame = func.location(shown.loc).inlined_at;
        while let Some(call) = frame {
            frame = func.location(call).inlined_at;
            let is_in_frame = |statement: &&Statement| func.location(statement.loc).inlined_at == frame;
            let Some(calling) = self.statements.iter().rfind(is_in_frame) else { continue };
            for change in &mut self.out.changes[calling.changes..shown.changes] {
                let atom = variables.atoms.get(change.key as usize);
                if atom.is_some_and(|atom| variables.list[atom.variable as usize].inlined_at == frame) {
                    restored.push(Change { offset: offset + 1, ..*change });
                    change.binding = UNKNOWN;
                }
            }
        }
        self.out.changes.splice(shown.changes..shown.changes, restored);
    }
}

/// Whether an instruction can call or fault.
fn can_be_interrupted(inst: &Inst) -> bool {
    match inst.op {
        Op::Call | Op::TailCall | Op::TlsAddress | Op::Asm | Op::AsmGoto => true,
        Op::Machine(code) => match code.mnemonic() {
            Mnemonic::Div | Mnemonic::Idiv | Mnemonic::Ud2 | Mnemonic::Ud1 | Mnemonic::Int3 => true,
            mnemonic => inst.has_address() && mnemonic != Mnemonic::Lea && !inst.anchor.is_on_stack(),
        },
        _ => false,
    }
}
