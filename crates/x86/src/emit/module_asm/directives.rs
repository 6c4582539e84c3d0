//! The directives of module-level assembly: sections, symbols, data and unwind rules.

use object::elf;

use super::{Assembler, Deferred, syntax};
use crate::emit::image::{Frame, Place, SectionId, SectionKind};
use crate::encode::{UnwindRule, UnwindStep};
use crate::inline_asm::Dialect;
use crate::mir::{PReg, RegSet};

impl Assembler<'_, '_> {
    pub(super) fn directive(&mut self, name: &str, arguments: &[&str]) -> Result<(), String> {
        match (name, arguments) {
            (".att_syntax", _) => self.dialect = Dialect::Att,
            (".intel_syntax", _) => self.dialect = Dialect::Intel,
            (".file" | ".code64", _) => {}
            (".ident", [text]) => {
                let comment = self.image.section(b".comment", None, SectionKind::UNLOADED_STRINGS);
                self.image.sections[comment].append(&[&[0], &syntax::string(text)?[..], &[0]].concat(), 1)?;
            }
            (".text" | ".data" | ".bss", []) => self.open_section(name, &[])?,
            (".section", [name, details @ ..]) => self.open_section(name, details)?,
            (".pushsection", [name, details @ ..]) => {
                self.section_stack.push((self.section, self.previous_section));
                self.open_section(name, details)?;
            }
            (".popsection", []) => {
                (self.section, self.previous_section) =
                    self.section_stack.pop().ok_or("no section was pushed")?;
            }
            (".previous", []) => self.switch_to(self.previous_section),
            (".set" | ".equ" | ".equiv", [name, value]) => self.assign(name, value)?,
            _ if name.starts_with(".cfi_") => self.unwind_directive(name, arguments)?,
            _ => {
                if !self.symbol_directive(name, arguments)? {
                    self.data_directive(name, arguments)?;
                }
            }
        }
        Ok(())
    }

    fn constant(&mut self, text: &str) -> Result<i64, String> {
        let value = self.expression(text)?;
        self.image.evaluate(value).ok_or_else(|| format!("`{text}` is not a constant"))
    }

    fn size(&mut self, text: &str) -> Result<u64, String> {
        u64::try_from(self.constant(text)?).map_err(|_| format!("`{text}` is negative"))
    }

    fn alignment(&mut self, text: &str, is_power: bool) -> Result<u64, String> {
        let value = self.size(text)?;
        let bytes = if is_power { 1 << value.min(63) } else { value.max(1) };
        let is_valid = bytes.is_power_of_two() && bytes <= 1 << 30;
        is_valid.then_some(bytes).ok_or_else(|| format!("`{text}` is not a valid alignment"))
    }

    fn switch_to(&mut self, section: SectionId) {
        self.previous_section = std::mem::replace(&mut self.section, section);
    }

    fn open_section(&mut self, name: &str, details: &[&str]) -> Result<(), String> {
        let name = syntax::unquoted(name).as_bytes();
        let mut kind = SectionKind::UNLOADED.in_named_section(name);
        let mut details = details.iter().copied();
        let letters = details.next().map_or("", syntax::unquoted);
        for letter in letters.chars().filter(|&letter| letter != 'G') {
            let flag = SectionKind::FLAG_LETTERS.iter().find(|flag| flag.1 == letter);
            kind.flags.0 |= flag.ok_or_else(|| format!("the flag `{letter}` is not supported"))?.0.0;
        }
        if let Some(word) = details.next().map(|word| word.trim_start_matches(['@', '%'])) {
            let ty = SectionKind::TYPE_NAMES.iter().find(|ty| ty.1 == word);
            let ty = ty.ok_or_else(|| format!("the type `{word}` is not supported"))?.0;
            kind.ty = if ty == elf::SHT_PROGBITS && !kind.is_zero_filled() { kind.ty } else { ty };
        }
        if kind.has(elf::SHF_MERGE) {
            let size = self.size(details.next().ok_or("expected the size of an entry")?)?;
            kind.entry_size = size.try_into().map_err(|_| "the entries are too large")?;
        }
        let group = details.next().filter(|_| letters.contains('G')).map(|group| self.symbol(group));
        let section = self.image.section(name.to_vec(), group, kind);
        self.switch_to(section);
        Ok(())
    }

    /// Returns whether the directive is about symbols.
    fn symbol_directive(&mut self, name: &str, arguments: &[&str]) -> Result<bool, String> {
        let (binding, visibility) = match name {
            ".globl" | ".global" => (Some(elf::STB_GLOBAL), None),
            ".weak" => (Some(elf::STB_WEAK), None),
            ".local" => (Some(elf::STB_LOCAL), None),
            ".hidden" => (None, Some(elf::STV_HIDDEN)),
            ".protected" => (None, Some(elf::STV_PROTECTED)),
            ".internal" => (None, Some(elf::STV_INTERNAL)),
            ".extern" => return Ok(true),
            ".type" | ".size" | ".symver" | ".comm" | ".lcomm" => {
                return self.describe(name, arguments).map(|()| true);
            }
            _ => return Ok(false),
        };
        for argument in arguments {
            let symbol = self.symbol(argument);
            binding.into_iter().for_each(|binding| self.defer(Deferred::Bind(symbol, binding)));
            visibility.into_iter().for_each(|visibility| self.image.symbols[symbol].visibility = visibility);
        }
        Ok(true)
    }

    fn describe(&mut self, name: &str, arguments: &[&str]) -> Result<(), String> {
        let [symbol, value, ref rest @ ..] = *arguments else {
            return Err("expected a symbol and a value".into());
        };
        let symbol = self.symbol(symbol);
        match name {
            ".type" => {
                self.image.symbols[symbol].ty = match syntax::unquoted(value).trim_start_matches(['@', '%']) {
                    "function" | "STT_FUNC" => elf::STT_FUNC,
                    "object" | "STT_OBJECT" => elf::STT_OBJECT,
                    "tls_object" | "STT_TLS" => elf::STT_TLS,
                    "gnu_indirect_function" | "STT_GNU_IFUNC" => elf::STT_GNU_IFUNC,
                    "notype" | "STT_NOTYPE" => elf::STT_NOTYPE,
                    other => return Err(format!("the type `{other}` is not supported")),
                };
            }
            ".size" => {
                let size = self.expression(value)?;
                self.defer(Deferred::Size(symbol, size));
            }
            ".symver" => self.defer(Deferred::Version(symbol, value.into())),
            _ => {
                let (size, align) =
                    (self.size(value)?, self.alignment(rest.first().unwrap_or(&"16"), false)?);
                let is_bound_locally = |(_, step): &(_, Deferred)| matches!(*step, Deferred::Bind(id, elf::STB_LOCAL) if id == symbol);
                if name == ".lcomm" || self.result.deferred.last().is_some_and(is_bound_locally) {
                    let section = self.image.section(b".bss", None, SectionKind::ZEROS);
                    let offset = self.image.sections[section].reserve(size, align)?;
                    self.define(symbol, Place::At(section, offset))?;
                } else {
                    self.image.symbols[symbol].place = Place::Common { align };
                }
                (self.image.symbols[symbol].size, self.image.symbols[symbol].ty) = (size, elf::STT_OBJECT);
            }
        }
        Ok(())
    }

    fn data_directive(&mut self, name: &str, arguments: &[&str]) -> Result<(), String> {
        let section = self.section;
        match (name, arguments) {
            (".byte", _) => self.numbers(arguments, 1)?,
            (".short" | ".word" | ".value" | ".2byte", _) => self.numbers(arguments, 2)?,
            (".long" | ".int" | ".4byte", _) => self.numbers(arguments, 4)?,
            (".quad" | ".8byte", _) => self.numbers(arguments, 8)?,
            (".ascii" | ".asciz" | ".string", _) => {
                for literal in arguments {
                    let mut bytes = syntax::string(literal)?;
                    bytes.extend((name != ".ascii").then_some(0));
                    self.image.sections[section].append(&bytes, 1)?;
                }
            }
            (".incbin", [path]) => {
                let path = String::from_utf8_lossy(&syntax::string(path)?).into_owned();
                let bytes = std::fs::read(&path).map_err(|error| format!("cannot read {path}: {error}"))?;
                self.image.sections[section].append(&bytes, 1)?;
            }
            (".zero" | ".skip" | ".space", [size, fill @ ..]) => {
                let size = self.size(size)?;
                self.pad(size, 1, fill.first())?;
            }
            (".p2align" | ".align" | ".balign", [value, rest @ ..]) => {
                let align = self.alignment(value, name == ".p2align")?;
                let most = rest.get(1).map_or(Ok(align), |most| self.size(most))?;
                if self.offset().next_multiple_of(align) - self.offset() <= most {
                    self.pad(0, align, rest.first().filter(|fill| !fill.is_empty()))?;
                }
            }
            _ => return Err("the directive is not supported".into()),
        }
        Ok(())
    }

    fn pad(&mut self, size: u64, align: u64, fill: Option<&&str>) -> Result<(), String> {
        let (start, fill) = (self.offset(), fill.map(|fill| self.constant(fill)).transpose()?);
        let section = &mut self.image.sections[self.section];
        section.reserve(size, align)?;
        match fill.filter(|&fill| fill != 0 || !section.kind.is_zero_filled()) {
            Some(fill) => {
                section.write(start, &vec![fill as u8; (section.size - start).min(1 << 31) as usize])
            }
            None => Ok(()),
        }
    }

    fn numbers(&mut self, arguments: &[&str], size: usize) -> Result<(), String> {
        for argument in arguments {
            let value = self.expression(argument)?;
            let offset = self.image.sections[self.section].reserve(size as u64, 1)?;
            self.defer(Deferred::Field(self.section, offset, size, value));
        }
        Ok(())
    }

    fn unwind_directive(&mut self, name: &str, arguments: &[&str]) -> Result<(), String> {
        let (section, here) = (self.section, self.offset());
        if name == ".cfi_startproc" {
            let outer = self.frame.replace((Frame { section, offset: here, size: 0, steps: Vec::new() }, 8));
            return outer.map_or(Ok(()), |_| Err("the last one has not ended".into()));
        }
        let open = self.frame.take().filter(|(frame, _)| frame.section == section);
        let (mut frame, mut cfa) = open.ok_or("no `.cfi_startproc` is open in this section")?;
        frame.size = (here - frame.offset) as u32;
        let register = |name: &str| {
            let is_named = |reg: &PReg| {
                format!("{reg:?}") == name.trim_start_matches('%') || name.parse() == Ok(reg.dwarf_number())
            };
            RegSet::GPRS.iter().find(is_named).ok_or_else(|| format!("`{name}` is not a general register"))
        };
        let mut offset = |text: &str| self.constant(text).map(|value| value as i32);
        let rule = match (name, arguments) {
            (".cfi_endproc", []) => {
                self.image.frames.push(frame);
                return Ok(());
            }
            (".cfi_def_cfa", [reg, value]) => UnwindRule::Cfa(register(reg)?, offset(value)?),
            (".cfi_def_cfa_register", [reg]) => UnwindRule::Cfa(register(reg)?, cfa),
            (".cfi_def_cfa_offset", [value]) => UnwindRule::CfaOffset(offset(value)?),
            (".cfi_adjust_cfa_offset", [value]) => UnwindRule::CfaOffset(cfa.wrapping_add(offset(value)?)),
            (".cfi_offset", [reg, value]) => UnwindRule::Saved(register(reg)?, offset(value)?.wrapping_neg()),
            (".cfi_rel_offset", [reg, value]) => {
                UnwindRule::Saved(register(reg)?, cfa.wrapping_sub(offset(value)?))
            }
            (".cfi_restore", [reg]) => UnwindRule::Restored(register(reg)?),
            _ => return Err("the directive is not supported".into()),
        };
        match rule {
            UnwindRule::Cfa(_, value @ 0..) | UnwindRule::CfaOffset(value @ 0..) => cfa = value,
            UnwindRule::Saved(_, depth @ 0..) if depth % 8 == 0 => {}
            UnwindRule::Restored(_) => {}
            _ => return Err("the offset is not supported".into()),
        }
        frame.steps.push(UnwindStep { offset: frame.size, rule });
        self.frame = Some((frame, cfa));
        Ok(())
    }
}
