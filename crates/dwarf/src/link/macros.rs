//! The macros of a unit. With strings in line, DWARF 4 and 5 encode them alike, apart from the header.

use gimli::constants::*;
use trueline_ir::metadata::{Macro, MacroFile};

use super::Linker;
use crate::SectionKind;
use crate::section::Buffer;

pub(super) fn section(version: u16) -> SectionKind {
    if version >= 5 { SectionKind::Macro } else { SectionKind::MacInfo }
}

impl Linker<'_> {
    /// Appends the macros of the unit being defined to `out`, if it has any, and refers to them.
    pub(super) fn add_macros(&mut self, unit: usize, line_table: u32, out: &mut Buffer) {
        const HAS_LINE_TABLE: u8 = 2;
        let cx = self.cx;
        let mut open = vec![cx.tuple(self.units[unit].node.macros)];
        if open[0].len() == 0 {
            return;
        }
        let name = if self.version >= 5 { DW_AT_macros } else { DW_AT_macro_info };
        self.tree.section_offset(name, section(self.version), out.len());
        if self.version >= 5 {
            out.u16(self.version);
            out.u8(HAS_LINE_TABLE);
            out.section_offset(SectionKind::Line, line_table);
        }
        while let Some(nodes) = open.last_mut() {
            let Some(node) = nodes.next() else {
                open.pop();
                out.u8(if open.is_empty() { 0 } else { DW_MACRO_end_file.0 });
                continue;
            };
            if let Some(definition) = cx.node_as::<Macro>(node) {
                let is_definition = definition.ty == DW_MACRO_define.0.into();
                out.u8(if is_definition { DW_MACRO_define.0 } else { DW_MACRO_undef.0 });
                out.uleb(definition.line);
                let separator: &[u8] = if is_definition { b" " } else { b"" };
                out.string(&[cx.bytes(definition.name), separator, cx.bytes(definition.value)].concat());
            // Only a file that includes itself can nest more deeply than there are nodes.
            } else if let Some(file) = cx.node_as::<MacroFile>(node).filter(|_| open.len() <= cx.node_count())
            {
                out.u8(DW_MACRO_start_file.0);
                out.uleb(file.line);
                out.uleb(self.file_number(unit, file.file));
                open.push(cx.tuple(file.nodes));
            }
        }
    }
}
