//! The tree of debugging information entries, and its encoding as `.debug_info` and `.debug_abbrev`.
//!
//! An entry is first *reserved*, which fixes its parent and unit and lets others refer to it, and later
//! *defined*, which encodes its attributes once and for all. So cyclic and deep graphs of types need neither
//! recursion nor a second representation of attributes.

use gimli::constants::*;
use rustc_hash::FxHashMap;

use crate::section::{Buffer, SectionKind, Span, Target};

/// An entry of a [`Tree`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DieId(u32);

const NO_DIE: DieId = DieId(u32::MAX);
const UNDEFINED: u32 = u32::MAX;

struct Die {
    /// The index of its tag and list of attributes and forms.
    shape: u32,
    unit: u32,
    bytes: Span,
    /// Its part of the fixups of [`Tree::values`].
    fixups: Span,
    /// Its part of [`Tree::references`].
    references: Span,
    first_child: DieId,
    last_child: DieId,
    next_sibling: DieId,
}

/// Four bytes of [`Tree::values`] that are to hold the offset of another entry.
struct Reference {
    offset: u32,
    to: DieId,
}

/// The entries of all units of a module.
#[derive(Default)]
pub(crate) struct Tree {
    dies: Vec<Die>,
    roots: Vec<DieId>,
    values: Buffer,
    references: Vec<Reference>,
    shapes: Vec<Box<[u16]>>,
    shape_index: FxHashMap<Box<[u16]>, u32>,
    /// The entry being defined, and its tag, attributes and forms so far.
    open: usize,
    open_shape: Vec<u16>,
}

impl Tree {
    /// Reserves the root of a new unit. Units are numbered in the order of these calls.
    pub fn reserve_unit(&mut self) -> DieId {
        let root = self.push(self.roots.len() as u32);
        self.roots.push(root);
        root
    }

    /// Reserves the next child of `parent`.
    pub fn reserve(&mut self, parent: DieId) -> DieId {
        let child = self.push(self.die(parent).unit);
        let parent = &mut self.dies[parent.0 as usize];
        match std::mem::replace(&mut parent.last_child, child) {
            NO_DIE => parent.first_child = child,
            previous => self.dies[previous.0 as usize].next_sibling = child,
        }
        child
    }

    fn push(&mut self, unit: u32) -> DieId {
        self.dies.push(Die {
            shape: UNDEFINED,
            unit,
            bytes: Span::default(),
            fixups: Span::default(),
            references: Span::default(),
            first_child: NO_DIE,
            last_child: NO_DIE,
            next_sibling: NO_DIE,
        });
        DieId(self.dies.len() as u32 - 1)
    }

    fn die(&self, id: DieId) -> &Die {
        &self.dies[id.0 as usize]
    }

    pub fn root(&self, unit: usize) -> DieId {
        self.roots[unit]
    }

    pub fn unit_of(&self, id: DieId) -> usize {
        self.die(id).unit as usize
    }

    /// The unit of the entry being defined.
    pub fn open_unit(&self) -> usize {
        self.dies[self.open].unit as usize
    }

    pub fn is_defined(&self, id: DieId) -> bool {
        self.die(id).shape != UNDEFINED
    }

    /// Starts to define a reserved entry. Its attributes follow, and then [`Self::end`].
    pub fn begin(&mut self, id: DieId, tag: DwTag) {
        debug_assert!(self.open_shape.is_empty() && !self.is_defined(id));
        self.open = id.0 as usize;
        self.open_shape.push(tag.0);
        let die = &mut self.dies[self.open];
        die.bytes.start = self.values.len();
        die.fixups.start = self.values.fixups.len() as u32;
        die.references.start = self.references.len() as u32;
    }

    /// Reserves the next child of `parent` and starts to define it.
    pub fn begin_child(&mut self, parent: DieId, tag: DwTag) -> DieId {
        let id = self.reserve(parent);
        self.begin(id, tag);
        id
    }

    pub fn end(&mut self) {
        let shape = self.shape_index.get(&self.open_shape[..]).copied().unwrap_or_else(|| {
            let index = self.shapes.len() as u32;
            self.shapes.push(self.open_shape[..].into());
            self.shape_index.insert(self.open_shape[..].into(), index);
            index
        });
        self.open_shape.clear();
        let die = &mut self.dies[self.open];
        die.shape = shape;
        die.bytes.end = self.values.len();
        die.fixups.end = self.values.fixups.len() as u32;
        die.references.end = self.references.len() as u32;
    }

    /// Adds an attribute, whose value the caller writes to the buffer returned.
    pub fn attribute(&mut self, name: DwAt, form: DwForm) -> &mut Buffer {
        self.open_shape.extend([name.0, form.0]);
        &mut self.values
    }

    pub fn flag(&mut self, name: DwAt, set: bool) {
        if set {
            self.attribute(name, DW_FORM_flag_present);
        }
    }

    /// Adds an unsigned constant in the smallest form that holds it.
    pub fn unsigned(&mut self, name: DwAt, value: impl Into<u64>) {
        match value.into() {
            value @ 0..=0xff => self.attribute(name, DW_FORM_data1).u8(value as u8),
            value @ 0x100..=0xffff => self.attribute(name, DW_FORM_data2).u16(value as u16),
            value => self.attribute(name, DW_FORM_udata).uleb(value),
        }
    }

    /// Adds an unsigned constant unless it is zero, which stands for "not given".
    pub fn nonzero(&mut self, name: DwAt, value: impl Into<u64>) {
        let value = value.into();
        if value != 0 {
            self.unsigned(name, value);
        }
    }

    pub fn signed(&mut self, name: DwAt, value: i64) {
        self.attribute(name, DW_FORM_sdata).sleb(value);
    }

    pub fn block(&mut self, name: DwAt, bytes: &[u8]) {
        let out = self.attribute(name, DW_FORM_block);
        out.uleb(bytes.len() as u64);
        out.raw(bytes);
    }

    /// Adds a DWARF expression, copied from `from`.
    pub fn expression(&mut self, name: DwAt, from: &Buffer, span: Span) {
        let out = self.attribute(name, DW_FORM_exprloc);
        out.uleb(span.len());
        out.append(from, span);
    }

    pub fn address(&mut self, name: DwAt, target: Target) {
        self.attribute(name, DW_FORM_addr).fixup(target);
    }

    pub fn section_offset(&mut self, name: DwAt, section: SectionKind, offset: u32) {
        self.attribute(name, DW_FORM_sec_offset).section_offset(section, offset);
    }

    pub fn reference(&mut self, name: DwAt, to: DieId) {
        self.references.push(Reference { offset: self.values.len(), to });
        let form = if self.unit_of(to) == self.open_unit() { DW_FORM_ref4 } else { DW_FORM_ref_addr };
        self.attribute(name, form).u32(0);
    }

    /// Encodes all units. Returns `.debug_info` and `.debug_abbrev`.
    pub fn encode(&self, version: u16) -> (Buffer, Buffer) {
        let mut encoder = Encoder {
            tree: self,
            info: Buffer::default(),
            abbrev: Buffer::default(),
            codes: vec![[0; 2]; self.shapes.len()],
            code_count: 0,
            offsets: vec![0; self.dies.len()],
        };
        encoder.info.bytes.reserve(self.values.bytes.len() + 2 * self.dies.len());
        let unit_starts: Vec<u32> = self.roots.iter().map(|&root| encoder.unit(root, version)).collect();
        encoder.resolve_references(&unit_starts);
        encoder.abbrev.u8(0);
        (encoder.info, encoder.abbrev)
    }
}

struct Encoder<'a> {
    tree: &'a Tree,
    info: Buffer,
    abbrev: Buffer,
    /// The abbreviation of each shape, without and with children; 0 until it is needed.
    codes: Vec<[u32; 2]>,
    code_count: u32,
    /// Where each entry starts in `info`.
    offsets: Vec<u32>,
}

impl Encoder<'_> {
    fn unit(&mut self, root: DieId, version: u16) -> u32 {
        let start = self.info.len();
        let length = self.info.begin_length();
        self.info.u16(version);
        if version >= 5 {
            self.info.raw(&[DW_UT_compile.0, crate::ADDRESS_SIZE]);
            self.info.section_offset(SectionKind::Abbrev, 0);
        } else {
            self.info.section_offset(SectionKind::Abbrev, 0);
            self.info.u8(crate::ADDRESS_SIZE);
        }
        let mut resume_at = Vec::new();
        let mut next = root;
        loop {
            if next == NO_DIE {
                let Some(sibling) = resume_at.pop() else { break };
                self.info.u8(0);
                next = sibling;
                continue;
            }
            let die = self.tree.die(next);
            self.offsets[next.0 as usize] = self.info.len();
            let code = self.code(die);
            self.info.uleb(code);
            let values = &self.tree.values;
            self.info.append_with(&values.bytes, die.bytes, values.fixups[die.fixups.range()].iter());
            next = die.next_sibling;
            if die.first_child != NO_DIE {
                resume_at.push(next);
                next = die.first_child;
            }
        }
        self.info.end_length(length);
        start
    }

    fn code(&mut self, die: &Die) -> u32 {
        let has_children = die.first_child != NO_DIE;
        let code = &mut self.codes[die.shape as usize][usize::from(has_children)];
        if *code == 0 {
            self.code_count += 1;
            *code = self.code_count;
            let shape = &self.tree.shapes[die.shape as usize];
            self.abbrev.uleb(*code);
            self.abbrev.uleb(shape[0]);
            self.abbrev.u8(has_children.into());
            shape[1..].iter().for_each(|&number| self.abbrev.uleb(number));
            self.abbrev.raw(&[0, 0]);
        }
        *code
    }

    fn resolve_references(&mut self, unit_starts: &[u32]) {
        let mut crosses_units = false;
        for (die, &offset) in self.tree.dies.iter().zip(&self.offsets) {
            let code = self.codes[die.shape as usize][usize::from(die.first_child != NO_DIE)];
            let values_start = offset + code.ilog2() / 7 + 1;
            for reference in &self.tree.references[die.references.range()] {
                let place = values_start + (reference.offset - die.bytes.start);
                let to = self.offsets[reference.to.0 as usize];
                if self.tree.die(reference.to).unit == die.unit {
                    self.info.set_u32(place, to - unit_starts[die.unit as usize]);
                } else {
                    let target = Target::Section { section: SectionKind::Info, offset: to };
                    self.info.fixups.push(crate::Fixup { offset: place, target });
                    crosses_units = true;
                }
            }
        }
        if crosses_units {
            self.info.fixups.sort_by_key(|fixup| fixup.offset);
        }
    }
}
