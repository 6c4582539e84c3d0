//! Location lists and range lists, in the formats of DWARF 5 and of DWARF 4.
//!
//! A function encodes the entries of its lists as offsets from its own start. Linking adds the entry that
//! names that start and the terminator, so a list costs no relocation of its own in DWARF 5.

use gimli::constants::*;
use trueline_ir::GlobalId;

use crate::section::{Buffer, Section, SectionKind, Span, Target};
use crate::{ADDRESS_SIZE, CodeRange};

/// The offset of the first address in `.debug_addr`, past its header.
pub(crate) const FIRST_ADDRESS: u32 = 8;

/// Appends one entry of a range list.
pub(crate) fn range_entry(out: &mut Buffer, version: u16, range: CodeRange) {
    offset_pair(out, version, DW_RLE_offset_pair.0, range);
}

/// Appends one entry of a location list, unless the format cannot hold its expression.
pub(crate) fn location_entry(out: &mut Buffer, version: u16, range: CodeRange, from: &Buffer, span: Span) {
    if version >= 5 {
        offset_pair(out, version, DW_LLE_offset_pair.0, range);
        out.uleb(span.len());
    } else {
        let Ok(length) = u16::try_from(span.len()) else { return };
        offset_pair(out, version, DW_LLE_offset_pair.0, range);
        out.u16(length);
    }
    out.append(from, span);
}

fn offset_pair(out: &mut Buffer, version: u16, kind: u8, range: CodeRange) {
    if version >= 5 {
        out.u8(kind);
        out.uleb(range.start);
        out.uleb(range.end);
    } else {
        out.u64(range.start.into());
        out.u64(range.end.into());
    }
}

/// The start of a function, as the base of list entries.
#[derive(Clone, Copy)]
pub(crate) struct ListBase {
    function: GlobalId,
    /// Its index in `.debug_addr`.
    pub index: u32,
}

/// The list sections of a module, and the table of addresses that they refer to.
pub(crate) struct Lists {
    version: u16,
    locations: Buffer,
    ranges: Buffer,
    addresses: Buffer,
}

impl Lists {
    pub fn new(version: u16) -> Self {
        let mut lists = Self {
            version,
            locations: Buffer::default(),
            ranges: Buffer::default(),
            addresses: Buffer::default(),
        };
        if version >= 5 {
            for out in [&mut lists.locations, &mut lists.ranges, &mut lists.addresses] {
                out.begin_length();
                out.u16(version);
                out.raw(&[ADDRESS_SIZE, 0]);
            }
            // Lists are found by offset, so neither section has a table of them.
            lists.locations.u32(0);
            lists.ranges.u32(0);
        }
        lists
    }

    pub fn base(&mut self, function: GlobalId) -> ListBase {
        let index = self.addresses.fixups.len() as u32;
        if self.version >= 5 {
            self.addresses.fixup(Target::Code { function, offset: 0 });
        }
        ListBase { function, index }
    }

    pub fn location_section(&self) -> SectionKind {
        if self.version >= 5 { SectionKind::LocLists } else { SectionKind::Loc }
    }

    pub fn range_section(&self) -> SectionKind {
        if self.version >= 5 { SectionKind::RngLists } else { SectionKind::Ranges }
    }

    /// Adds a location list with entries made by [`location_entry`], and returns its offset.
    pub fn add_locations(&mut self, base: ListBase, from: &Buffer, entries: Span) -> u32 {
        add_list(&mut self.locations, self.version, DW_LLE_base_addressx.0, base, from, entries)
    }

    /// Adds a range list with entries made by [`range_entry`], and returns its offset.
    pub fn add_ranges(&mut self, base: ListBase, from: &Buffer, entries: Span) -> u32 {
        add_list(&mut self.ranges, self.version, DW_RLE_base_addressx.0, base, from, entries)
    }

    /// Adds a range list that covers whole functions, given with their sizes, and returns its offset.
    pub fn add_functions(&mut self, functions: &[(ListBase, u32)]) -> u32 {
        let out = &mut self.ranges;
        let start = out.len();
        for &(ListBase { function, index }, size) in functions {
            if self.version >= 5 {
                out.u8(DW_RLE_startx_length.0);
                out.uleb(index);
                out.uleb(size);
            } else {
                out.fixup(Target::Code { function, offset: 0 });
                out.fixup(Target::Code { function, offset: size });
            }
        }
        end_list(out, self.version);
        start
    }

    pub fn into_sections(self) -> impl Iterator<Item = Section> {
        let headers = if self.version >= 5 { [12, 12, FIRST_ADDRESS] } else { [0; 3] };
        let kinds = [self.location_section(), self.range_section(), SectionKind::Addr];
        let buffers = [self.locations, self.ranges, self.addresses];
        buffers.into_iter().zip(kinds).zip(headers).filter_map(|((mut out, kind), header)| {
            if header != 0 {
                out.end_length(4);
            }
            (out.len() > header).then(|| out.into_section(kind))
        })
    }
}

fn add_list(
    out: &mut Buffer,
    version: u16,
    base_kind: u8,
    base: ListBase,
    from: &Buffer,
    entries: Span,
) -> u32 {
    let start = out.len();
    if version >= 5 {
        out.u8(base_kind);
        out.uleb(base.index);
    } else {
        out.u64(u64::MAX);
        out.fixup(Target::Code { function: base.function, offset: 0 });
    }
    out.append(from, entries);
    end_list(out, version);
    start
}

fn end_list(out: &mut Buffer, version: u16) {
    out.raw(if version >= 5 { &[DW_LLE_end_of_list.0] } else { &[0; 16] });
}
