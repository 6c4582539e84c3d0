//! A buffer of code whose jumps and padding get their sizes at the end.
//!
//! Until then a jump takes two bytes and padding takes one, so every offset is on one side of each.

use cranelift_entity::{PrimaryMap, entity_impl};
use object::elf;

use super::{Body, Fixup, Form};
use crate::mir::{Anchor, Code, Condition, InstFlags, Relocation, Symbol};

/// A place in the code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(u32);
entity_impl!(Label, "label");

/// The passes after which each jump that is still short is made long, so that no input takes quadratic time.
const MAX_PASSES: usize = 24;

#[derive(Clone, Copy)]
enum Shape {
    /// A jump with a short and a long form.
    Jump {
        condition: Option<Condition>,
        target: Label,
        is_long: bool,
    },
    /// The last byte of an instruction that ends in a distance of `size` bytes.
    Distance {
        target: Label,
        size: u8,
    },
    Padding {
        log2: u8,
        max_skip: u32,
    },
}

#[derive(Clone, Copy)]
struct Fragment {
    offset: u32,
    shape: Shape,
    /// How far the code after it has moved.
    shift: i32,
}

impl Fragment {
    fn reserved(&self) -> u32 {
        if matches!(self.shape, Shape::Jump { .. }) { 2 } else { 1 }
    }

    fn size_at(&self, offset: u32) -> u32 {
        match self.shape {
            Shape::Jump { is_long: true, condition, .. } => 5 + u32::from(condition.is_some()),
            Shape::Padding { log2, max_skip } => Some(offset.next_multiple_of(1 << log2) - offset)
                .filter(|&skip| skip <= max_skip)
                .unwrap_or(0),
            _ => self.reserved(),
        }
    }

    fn end(&self) -> u32 {
        (self.offset + self.reserved()).wrapping_add_signed(self.shift)
    }
}

pub struct Assembler {
    pub(super) body: Body,
    fragments: Vec<Fragment>,
    /// The offset of each label, and how many fragments come before it.
    labels: PrimaryMap<Label, (u32, u32)>,
}

/// Where the provisional offsets ended up.
pub struct Placement(Vec<Fragment>);

impl Placement {
    /// A function from provisional offsets, which must not fall, to final ones.
    pub fn cursor(&self) -> impl FnMut(u32) -> u32 {
        let (mut ahead, mut shift) = (&self.0[..], 0);
        move |offset| {
            while let [fragment, rest @ ..] = ahead
                && fragment.offset < offset
            {
                (ahead, shift) = (rest, fragment.shift);
            }
            offset.wrapping_add_signed(shift)
        }
    }
}

impl Assembler {
    /// The first `labels` labels exist from the start.
    pub fn new(labels: usize, capacity: usize) -> Assembler {
        let body = Body { bytes: Vec::with_capacity(capacity), ..Body::default() };
        Assembler { body, fragments: Vec::with_capacity(labels), labels: vec![(0, 0); labels].into() }
    }

    /// The provisional offset of what comes next.
    #[inline]
    pub fn offset(&self) -> u32 {
        self.body.size()
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push((0, 0))
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label] = (self.offset(), self.fragments.len() as u32);
    }

    /// Bytes that are not known to be instructions.
    pub fn data(&mut self, bytes: &[u8]) {
        let start = self.offset();
        self.body.bytes.extend_from_slice(bytes);
        self.body.opaque.extend(Some(start..self.offset()).filter(|range| !range.is_empty()));
    }

    pub fn align(&mut self, log2: u8, max_skip: u32) {
        if log2 > 0 {
            self.body.align_log2 = self.body.align_log2.max(log2);
            self.body.opaque.push(self.offset()..self.offset() + 1);
            self.add_fragment(Shape::Padding { log2, max_skip });
        }
    }

    pub fn jump(&mut self, condition: Option<Condition>, target: Label) {
        self.add_fragment(Shape::Jump { condition, target, is_long: false });
    }

    /// Any relative jump or call to a label.
    pub fn branch(&mut self, code: Code, target: Label) {
        let condition = Condition::tested_by(code);
        if condition.is_some() || code == Code::Jmp_rel32_64 {
            return self.jump(condition, target);
        }
        self.inst(code, InstFlags::empty(), &[], None, 0);
        self.body.bytes.pop();
        self.add_fragment(Shape::Distance { target, size: Form::of(code).immediate_size });
    }

    /// Makes the displacement that ends the last instruction, in place of its fixup, the distance to a label.
    pub fn refer_to(&mut self, target: Label) {
        self.body.fixups.pop();
        self.body.bytes.pop();
        self.add_fragment(Shape::Distance { target, size: 4 });
    }

    /// A jump or call to a symbol, with a 32-bit distance.
    pub fn far_branch(&mut self, code: Code, symbol: Symbol) {
        self.inst(code, InstFlags::empty(), &[], None, 0);
        let (offset, target) = (self.offset().saturating_sub(4), Anchor::Symbol(symbol, Relocation::Plt));
        self.body.fixups.push(Fixup { offset, kind: elf::R_X86_64_PLT32, target, addend: 0, tail: 4 });
    }

    fn add_fragment(&mut self, shape: Shape) {
        let fragment = Fragment { offset: self.offset(), shape, shift: 0 };
        self.body.bytes.extend_from_slice(&[0; 2][..fragment.reserved() as usize]);
        self.fragments.push(fragment);
    }

    /// The distance from the end of a fragment to a label.
    fn distance(&self, from: &Fragment, to: Label) -> i32 {
        let (offset, before) = self.labels[to];
        let shift = before.checked_sub(1).map_or(0, |last| self.fragments[last as usize].shift);
        offset.wrapping_add_signed(shift).wrapping_sub(from.end()) as i32
    }

    /// Lengthens the jumps that do not reach, until all do.
    fn relax(&mut self) {
        for pass in 0.. {
            let mut shift = 0;
            for fragment in &mut self.fragments {
                let size = fragment.size_at(fragment.offset.wrapping_add_signed(shift));
                shift += size as i32 - fragment.reserved() as i32;
                fragment.shift = shift;
            }
            let mut has_grown = false;
            for index in 0..self.fragments.len() {
                if let Shape::Jump { condition, target, is_long: false } = self.fragments[index].shape
                    && (pass == MAX_PASSES
                        || i8::try_from(self.distance(&self.fragments[index], target)).is_err())
                {
                    self.fragments[index].shape = Shape::Jump { condition, target, is_long: true };
                    has_grown = true;
                }
            }
            if !has_grown {
                break;
            }
        }
    }

    pub fn finish(mut self) -> Result<(Body, Placement), String> {
        self.relax();
        let size = self.offset().wrapping_add_signed(self.fragments.last().map_or(0, |last| last.shift));
        let mut bytes = Vec::with_capacity(size as usize);
        let mut copied = 0;
        for fragment in &self.fragments {
            bytes.extend_from_slice(&self.body.bytes[copied..fragment.offset as usize]);
            copied = (fragment.offset + fragment.reserved()) as usize;
            let (target, size) = match fragment.shape {
                Shape::Padding { .. } => {
                    fill_with_nops(&mut bytes, fragment.end() as usize);
                    continue;
                }
                Shape::Distance { target, size } => {
                    bytes.truncate(bytes.len() + 1 - usize::from(size));
                    (target, size)
                }
                Shape::Jump { condition, target, is_long } => {
                    match (condition, is_long) {
                        (None, _) => bytes.push(if is_long { 0xe9 } else { 0xeb }),
                        (Some(condition), false) => bytes.push(0x70 + condition as u8),
                        (Some(condition), true) => bytes.extend([0x0f, 0x80 + condition as u8]),
                    }
                    (target, if is_long { 4 } else { 1 })
                }
            };
            let distance = self.distance(fragment, target);
            if size == 1 && i8::try_from(distance).is_err() {
                return Err("a short jump in inline assembly that does not reach its target".into());
            }
            bytes.extend_from_slice(&distance.to_le_bytes()[..size.into()]);
        }
        bytes.extend_from_slice(&self.body.bytes[copied..]);

        let (mut body, placement) = (Body { bytes, ..self.body }, Placement(self.fragments));
        let (mut place_fixup, mut place_range) = (placement.cursor(), placement.cursor());
        body.fixups.iter_mut().for_each(|fixup| fixup.offset = place_fixup(fixup.offset));
        body.opaque.retain_mut(|range| {
            *range = place_range(range.start)..place_range(range.end);
            range.start < range.end
        });
        drop((place_fixup, place_range));
        Ok((body, placement))
    }
}

/// Pads code to a length with the multi-byte no-ops that Intel's manual recommends.
pub fn fill_with_nops(bytes: &mut Vec<u8>, len: usize) {
    const NOPS: [&[u8]; 9] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while bytes.len() < len {
        bytes.extend_from_slice(NOPS[(len - bytes.len()).min(NOPS.len()) - 1]);
    }
}
