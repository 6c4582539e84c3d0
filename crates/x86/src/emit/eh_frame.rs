//! The `.eh_frame` section of an object file: one common entry, and the unwind rules of each function.

use gimli::constants::*;
use gimli::leb128::write::Leb128;
use object::elf;

use super::image::{Image, Relocation, SectionKind, Target};
use crate::encode::{UnwindRule, UnwindStep};
use crate::mir::PReg;

const WORD: i32 = 8;
/// The DWARF register number of the return address.
const RETURN_ADDRESS: u8 = 16;

pub fn add(image: &mut Image) -> Result<(), String> {
    let (mut out, mut relocations) = (Vec::new(), Vec::new());
    entry(&mut out, |out| {
        // An identifier of 0 and version 1. The augmentation says that the encoding of addresses follows.
        out.extend(b"\0\0\0\0\x01zR\0");
        out.extend([1, -WORD as u8 & 0x7f, RETURN_ADDRESS, 1, DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0]);
        rule(out, UnwindRule::Cfa(PReg::RSP, WORD));
        out.extend([DW_CFA_offset.0 | RETURN_ADDRESS, 1]);
    });
    let assembled = image.frames.iter().map(|frame| (frame.section, frame.offset, frame.size, &frame.steps));
    let compiled = image.functions.iter().filter(|function| function.has_unwind_table).map(|function| {
        let body = &function.definition.body;
        (function.section, function.offset, body.size(), &body.unwind)
    });
    for (section, offset, size, steps) in assembled.chain(compiled) {
        entry(&mut out, |out| {
            // The distance back to the common entry, the code's address and size, and no augmentation.
            out.extend((out.len() as u32).to_le_bytes());
            let start = Target::Section(section);
            relocations.push(Relocation::new(out.len() as u64, elf::R_X86_64_PC32, start, offset as i64));
            out.extend([0; 4].into_iter().chain(size.to_le_bytes()).chain([0]));
            program(out, steps);
        });
    }
    if !relocations.is_empty() {
        let id = image.section(b".eh_frame", None, SectionKind::UNWIND);
        let section = &mut image.sections[id];
        if section.size != 0 {
            return Err("a module with functions cannot put data of its own in `.eh_frame`".into());
        }
        (section.size, section.align) = (out.len() as u64, WORD as u64);
        (section.bytes, section.relocations) = (out.into(), relocations);
    }
    Ok(())
}

/// Writes an entry, after its length and padded with `DW_CFA_nop`.
fn entry(out: &mut Vec<u8>, contents: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len() + 4;
    out.resize(start, 0);
    contents(out);
    out.resize(out.len().next_multiple_of(4), DW_CFA_nop.0);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_le_bytes());
}

fn program(out: &mut Vec<u8>, steps: &[UnwindStep]) {
    let mut offset = 0;
    for step in steps {
        let advance = step.offset - std::mem::replace(&mut offset, step.offset);
        let bytes = advance.to_le_bytes();
        match advance {
            0 => {}
            1..0x40 => out.push(DW_CFA_advance_loc.0 | bytes[0]),
            0x40..0x100 => out.extend([DW_CFA_advance_loc1.0, bytes[0]]),
            0x100..0x1_0000 => out.extend([DW_CFA_advance_loc2.0, bytes[0], bytes[1]]),
            _ => out.extend([DW_CFA_advance_loc4.0].into_iter().chain(bytes)),
        }
        rule(out, step.rule);
    }
}

fn rule(out: &mut Vec<u8>, rule: UnwindRule) {
    let number = |reg: PReg| reg.dwarf_number() as u8;
    let operand = match rule {
        UnwindRule::Cfa(reg, offset) => {
            out.extend([DW_CFA_def_cfa.0, number(reg)]);
            offset
        }
        UnwindRule::CfaOffset(offset) => {
            out.push(DW_CFA_def_cfa_offset.0);
            offset
        }
        UnwindRule::Saved(reg, depth) => {
            out.push(DW_CFA_offset.0 | number(reg));
            depth / WORD
        }
        UnwindRule::Restored(reg) => return out.push(DW_CFA_restore.0 | number(reg)),
    };
    out.extend(Leb128::unsigned(operand as u64).bytes());
}
