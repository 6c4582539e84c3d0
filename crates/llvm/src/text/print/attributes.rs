//! Attributes and calling conventions.

use trueline_ir::{AttrKind, AttrSet, Attribute, CallingConv, MemoryEffects, MemoryLocation};

use super::{Piece, Printer};
use crate::text::keywords::{ALLOC_KINDS, CAPTURE_COMPONENTS, FLOAT_CLASSES};
use crate::text::keywords::{MEMORY_ACCESSES, MEMORY_LOCATIONS, split_bits};

/// After a space, unless it is the C convention.
impl Piece for CallingConv {
    fn print(self, printer: &mut Printer) {
        if self != CallingConv::C {
            printer.keyword(&self.to_string());
        }
    }
}

/// Each attribute after a space.
impl Piece for AttrSet {
    #[inline]
    fn print(self, printer: &mut Printer) {
        printer.attributes(self, false);
    }
}

impl Printer<'_> {
    /// ` #N`, unless the set is empty.
    pub(super) fn group_reference(&mut self, set: AttrSet) {
        emit!(self, self.numbering.group_numbers.get(&set).map(|&number| (" #", number)));
    }

    pub(super) fn attributes(&mut self, set: AttrSet, in_group: bool) {
        for attribute in self.cx.attrs(set).all() {
            emit!(self, " ", attribute.kind().map(AttrKind::keyword));
            match *attribute {
                Attribute::Flag(_) | Attribute::Int(AttrKind::UwTable, 2) => {}
                Attribute::Type(_, ty) => emit!(self, "(", ty, ")"),
                Attribute::Int(AttrKind::Align | AttrKind::AlignStack, bytes) if in_group => {
                    emit!(self, "=", bytes)
                }
                Attribute::Int(AttrKind::Align, bytes) => emit!(self, " ", bytes),
                Attribute::Int(kind, number) => {
                    emit!(self, "(");
                    self.attribute_number(kind, number);
                    emit!(self, ")");
                }
                Attribute::Range([low, high]) => {
                    emit!(self, "(", self.cx.const_type(low), " ", low, ", ", high, ")")
                }
                Attribute::Initializes(ref ranges) => {
                    emit!(self, "(");
                    self.separated(", ", ranges, |printer, &(low, high)| {
                        emit!(printer, "(", low, ", ", high, ")")
                    });
                    emit!(self, ")");
                }
                Attribute::String { key, value } => {
                    emit!(self, key);
                    self.optional_string("=", value);
                }
            }
        }
    }

    fn attribute_number(&mut self, kind: AttrKind, number: u64) {
        let (high, low) = (number >> 32, number as u32);
        match kind {
            AttrKind::UwTable => emit!(self, "sync"),
            AttrKind::AllocSize => emit!(self, high, (low != u32::MAX).then_some((",", low))),
            AttrKind::VScaleRange => emit!(self, high, ",", low),
            AttrKind::AllocKind => {
                emit!(self, "\"");
                self.bit_names(",", ALLOC_KINDS, number);
                emit!(self, "\"");
            }
            AttrKind::NoFpClass => self.bit_names(" ", FLOAT_CLASSES, number),
            AttrKind::Captures => self.captures(number >> 4, number & 15),
            AttrKind::Memory => self.memory_effects(MemoryEffects(number)),
            _ => emit!(self, number),
        }
    }

    fn bit_names(&mut self, separator: &str, table: &[(&'static str, u64)], bits: u64) {
        self.separated(separator, split_bits(table.iter().copied(), bits).0, |printer, name| {
            emit!(printer, name)
        });
    }

    fn captures(&mut self, other: u64, returned: u64) {
        let components = |printer: &mut Self, bits| match bits {
            0 => emit!(printer, "none"),
            _ => printer.bit_names(", ", CAPTURE_COMPONENTS, bits),
        };
        if other != 0 || returned == 0 {
            components(self, other);
        }
        if returned != other {
            emit!(self, (other != 0).then_some(", "), "ret: ");
            components(self, returned);
        }
    }

    fn memory_effects(&mut self, effects: MemoryEffects) {
        let access =
            |location: MemoryLocation| MEMORY_ACCESSES[(effects.0 >> (2 * location as u32) & 3) as usize].0;
        let default = access(MemoryLocation::Other);
        let exceptions = MEMORY_LOCATIONS.iter().filter(|&&(_, location)| access(location) != default);
        let first = (default != "none" || effects == MemoryEffects::NONE).then_some((None, default));
        self.list(
            first
                .into_iter()
                .chain(exceptions.map(|&(name, location)| (Some((name, ": ")), access(location)))),
        );
    }
}
