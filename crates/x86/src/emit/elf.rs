//! Writes an image as a relocatable ELF file.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};
use object::write::StringId;
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, SymbolIndex, Writer};
use object::{Endianness, elf};

use super::image::{Image, Place, Relocation, SectionId, Symbol, SymbolId, Target};

pub fn write(mut image: Image) -> Result<Vec<u8>, String> {
    let mut names =
        image.sections.values().map(|it| &it.name).chain(image.symbols.values().map(|it| &it.name));
    if let Some(name) = names.find(|name| name.contains(&0)) {
        return Err(format!("ELF cannot hold the name \"{}\", which has a zero byte", name.escape_ascii()));
    }
    simplify_relocations(&mut image);
    let relocation_names: Vec<_> =
        image.sections.values().map(|section| [b".rela", &*section.name].concat()).collect();
    let mut bytes = Vec::new();
    let mut file = File {
        image: &image,
        writer: Writer::new(Endianness::Little, true, &mut bytes),
        groups: Vec::new(),
        sections: Vec::new(),
        symbols: Vec::new(),
        symbol_indices: SecondaryMap::new(),
        local_count: 0,
        source_name: None,
    };
    file.reserve(&relocation_names).and_then(|()| file.write()).map_err(|error| error.to_string())?;
    Ok(bytes)
}

/// Fills in the distances within a section, and refers to private symbols by their sections. The symbols
/// that relocations still need stop being private.
fn simplify_relocations(image: &mut Image) {
    for id in image.sections.keys() {
        let mut relocations = std::mem::take(&mut image.sections[id].relocations);
        relocations.retain_mut(|relocation| {
            let Target::Symbol(symbol) = relocation.target else { return true };
            let Symbol { place, binding, ty, is_private, .. } = image.symbols[symbol];
            let Place::At(section, offset) = place else { return true };
            let is_relative = matches!(relocation.kind, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32);
            let is_plain = is_relative || matches!(relocation.kind, elf::R_X86_64_64 | elf::R_X86_64_32S);
            // The linker finds a merged item by its symbol, since an addend may lead outside it.
            if binding != elf::STB_LOCAL
                || !is_plain
                || ty == elf::STT_GNU_IFUNC
                || image.sections[section].kind.has(elf::SHF_MERGE)
            {
                return true;
            }
            let addend = relocation.addend.wrapping_add_unsigned(offset);
            if is_relative && section == id {
                let distance =
                    addend.wrapping_add(relocation.origin).wrapping_sub_unsigned(relocation.offset) as i32;
                image.sections[id].bytes.to_mut()[relocation.offset as usize..][..4]
                    .copy_from_slice(&distance.to_le_bytes());
                return false;
            }
            if is_private {
                let kind = if is_relative { elf::R_X86_64_PC32 } else { relocation.kind };
                *relocation = Relocation { kind, target: Target::Section(section), addend, ..*relocation };
            }
            true
        });
        for relocation in &relocations {
            if let Target::Symbol(symbol) = relocation.target {
                image.symbols[symbol].is_private = false;
            }
        }
        image.sections[id].relocations = relocations;
    }
    // The name of a group need be no symbol of the program.
    let mut is_used = SecondaryMap::new();
    for relocation in image.sections.values().flat_map(|section| &section.relocations) {
        if let Target::Symbol(symbol) = relocation.target {
            is_used[symbol] = true;
        }
    }
    for (id, group) in image.sections.iter().filter_map(|(id, section)| Some((id, section.group?))) {
        let symbol = &mut image.symbols[group];
        if symbol.place == Place::Undefined && !is_used[group] {
            (symbol.place, symbol.binding) = (Place::At(id, 0), elf::STB_LOCAL);
        }
    }
}

struct Group {
    signature: SymbolId,
    members: Vec<SectionId>,
    name: StringId,
    offset: u64,
}

/// Where a section, or its relocations, go in the file.
#[derive(Clone, Copy)]
struct Part {
    index: SectionIndex,
    name: StringId,
    offset: u64,
}

struct PlacedSection {
    contents: Part,
    relocations: Option<Part>,
    symbol: SymbolIndex,
}

struct File<'a> {
    image: &'a Image<'a>,
    writer: Writer<'a>,
    groups: Vec<Group>,
    sections: Vec<PlacedSection>,
    /// The local ones first.
    symbols: Vec<(SymbolId, StringId)>,
    symbol_indices: SecondaryMap<SymbolId, u32>,
    local_count: u32,
    source_name: Option<StringId>,
}

impl<'a> File<'a> {
    fn reserve(&mut self, relocation_names: &'a [Vec<u8>]) -> object::write::Result<()> {
        let (image, writer) = (self.image, &mut self.writer);
        writer.reserve_file_header();
        let mut groups: BTreeMap<SymbolId, Vec<SectionId>> = BTreeMap::new();
        for (id, section) in &image.sections {
            section.group.into_iter().for_each(|group| groups.entry(group).or_default().push(id));
        }
        for (signature, members) in groups {
            let relocated = members.iter().filter(|&&id| !image.sections[id].relocations.is_empty()).count();
            writer.reserve_section_index();
            let (name, offset) =
                (writer.add_section_name(b".group"), writer.reserve_comdat(members.len() + relocated));
            self.groups.push(Group { signature, members, name, offset });
        }
        writer.reserve_null_symbol_index();
        writer.reserve_symbol_index(None);
        let source_name = image.source_name.rsplit(|&byte| byte == b'/' || byte == 0).next();
        self.source_name = source_name.filter(|name| !name.is_empty()).map(|name| writer.add_string(name));
        for (section, relocation_name) in image.sections.values().zip(relocation_names) {
            let offset = writer.reserve(section.bytes.len() as u64, file_alignment(section.align));
            let mut part = |name| Part {
                index: writer.reserve_section_index(),
                name: writer.add_section_name(name),
                offset,
            };
            let contents = part(&section.name);
            let relocations = (!section.relocations.is_empty()).then(|| part(relocation_name));
            let symbol = writer.reserve_symbol_index(Some(contents.index));
            self.sections.push(PlacedSection { contents, relocations, symbol });
        }
        for is_local in [true, false] {
            self.local_count = writer.symbol_count();
            let listed = image.symbols.iter().filter(|(_, symbol)| !symbol.is_private);
            for (id, symbol) in listed.filter(|(_, symbol)| (symbol.binding == elf::STB_LOCAL) == is_local) {
                let section = image
                    .locate(Target::Symbol(id))
                    .map(|(section, _)| self.sections[section.index()].contents.index);
                self.symbol_indices[id] = writer.reserve_symbol_index(section).0;
                self.symbols.push((id, writer.add_string(&symbol.name)));
            }
        }
        writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
        }
        writer.reserve_symtab_shndx();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab()?;
        for (section, placed) in image.sections.values().zip(&mut self.sections) {
            if let Some(part) = &mut placed.relocations {
                part.offset = writer.reserve_relocations(section.relocations.len(), true);
            }
        }
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();
        Ok(())
    }

    fn write(&mut self) -> object::write::Result<()> {
        let image = self.image;
        let uses_gnu_extensions = image.symbols.values().any(|symbol| symbol.ty == elf::STT_GNU_IFUNC)
            || image.sections.values().any(|section| section.kind.has(elf::SHF_GNU_RETAIN));
        self.writer.write_file_header(&FileHeader {
            os_abi: if uses_gnu_extensions { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE },
            abi_version: 0,
            e_type: elf::ET_REL,
            e_machine: elf::EM_X86_64,
            e_entry: 0,
            e_flags: elf::FileFlags(0),
        })?;
        for group in &self.groups {
            self.writer.write_comdat_header();
            let members = group.members.iter().map(|member| &self.sections[member.index()]);
            let parts = members.flat_map(|placed| [Some(placed.contents), placed.relocations]).flatten();
            parts.for_each(|part| self.writer.write_comdat_entry(part.index));
        }
        for section in image.sections.values() {
            self.writer.write_align(file_alignment(section.align));
            self.writer.write(&section.bytes);
        }
        self.write_symbols();
        for section in image.sections.values().filter(|section| !section.relocations.is_empty()) {
            self.writer.write_align_relocation();
            for relocation in &section.relocations {
                let r_sym = match relocation.target {
                    Target::Symbol(symbol) => self.symbol_indices[symbol],
                    Target::Section(section) => self.sections[section.index()].symbol.0,
                };
                let r_addend = relocation.addend.wrapping_add(relocation.origin);
                self.writer.write_relocation(
                    true,
                    &Rel { r_offset: relocation.offset, r_sym, r_type: relocation.kind, r_addend },
                );
            }
        }
        self.writer.write_shstrtab();
        self.write_section_headers();
        Ok(())
    }

    fn write_symbols(&mut self) {
        let local = |ty| Sym {
            st_name: 0,
            section: None,
            st_info: elf::SymbolInfo::new(elf::STB_LOCAL, ty),
            st_other: elf::SymbolOther(0),
            st_shndx: elf::SHN_ABS,
            st_value: 0,
            st_size: 0,
        };
        let writer = &mut self.writer;
        writer.write_null_symbol();
        writer.write_symbol(&Sym { st_name: writer.string_offset(self.source_name), ..local(elf::STT_FILE) });
        for placed in &self.sections {
            writer.write_symbol(&Sym { section: Some(placed.contents.index.0), ..local(elf::STT_SECTION) });
        }
        for &(id, name) in &self.symbols {
            let symbol = &self.image.symbols[id];
            let (section, st_shndx, st_value) = match symbol.place {
                Place::Undefined => (None, elf::SHN_UNDEF, 0),
                Place::At(id, offset) => {
                    (Some(self.sections[id.index()].contents.index.0), elf::SHN_UNDEF, offset)
                }
                Place::Common { align } => (None, elf::SHN_COMMON, align),
                Place::Absolute(value) => (None, elf::SHN_ABS, value),
            };
            writer.write_symbol(&Sym {
                st_name: writer.string_offset(Some(name)),
                section,
                st_info: elf::SymbolInfo::new(symbol.binding, symbol.ty),
                st_other: elf::SymbolOther(0).with_visibility(symbol.visibility),
                st_shndx,
                st_value,
                st_size: symbol.size,
            });
        }
        writer.write_symtab_shndx();
        writer.write_strtab();
    }

    fn write_section_headers(&mut self) {
        const RELOCATION_SIZE: u64 = 24;
        let writer = &mut self.writer;
        let symtab = writer.symtab_index();
        writer.write_null_section_header();
        for group in &self.groups {
            let parts = group
                .members
                .iter()
                .map(|member| 1 + usize::from(self.sections[member.index()].relocations.is_some()));
            let signature = SymbolIndex(self.symbol_indices[group.signature]);
            writer.write_comdat_section_header(group.name, symtab, signature, group.offset, parts.sum());
        }
        for (section, placed) in self.image.sections.values().zip(&self.sections) {
            let grouped = if section.group.is_some() { elf::SHF_GROUP.0 } else { 0 };
            writer.write_section_header(&SectionHeader {
                sh_name: writer.section_name_offset(Some(placed.contents.name)),
                sh_type: section.kind.ty,
                sh_flags: elf::SectionFlags(section.kind.flags.0 | grouped),
                sh_addr: 0,
                sh_offset: placed.contents.offset,
                sh_size: section.size,
                sh_link: 0,
                sh_info: 0,
                sh_addralign: section.align,
                sh_entsize: section.kind.entry_size.into(),
            });
            if let Some(part) = placed.relocations {
                writer.write_section_header(&SectionHeader {
                    sh_name: writer.section_name_offset(Some(part.name)),
                    sh_type: elf::SHT_RELA,
                    sh_flags: elf::SectionFlags(elf::SHF_INFO_LINK.0 | grouped),
                    sh_addr: 0,
                    sh_offset: part.offset,
                    sh_size: RELOCATION_SIZE * section.relocations.len() as u64,
                    sh_link: symtab.0,
                    sh_info: placed.contents.index.0,
                    sh_addralign: 8,
                    sh_entsize: RELOCATION_SIZE,
                });
            }
        }
        writer.write_symtab_section_header(self.local_count);
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
    }
}

/// A relocatable file is not mapped, so a large alignment would only waste room in it.
fn file_alignment(align: u64) -> u64 {
    align.min(64)
}
