//! Which section a global goes to.

use object::elf;
use trueline_ir::{ConstId, Constant, Context, Global, Linkage, Type, TypeKind, UnnamedAddr};

use super::image::SectionKind;

const fn kind(ty: elf::SectionType, flags: u64) -> SectionKind {
    SectionKind { ty, flags: elf::SectionFlags(flags), entry_size: 0 }
}

const LOADED: u64 = elf::SHF_ALLOC.0;
const WRITTEN: u64 = LOADED | elf::SHF_WRITE.0;
const STRINGS: u64 = elf::SHF_MERGE.0 | elf::SHF_STRINGS.0;

impl SectionKind {
    pub const CODE: SectionKind = kind(elf::SHT_PROGBITS, LOADED | elf::SHF_EXECINSTR.0);
    pub const READ_ONLY: SectionKind = kind(elf::SHT_PROGBITS, LOADED);
    pub const DATA: SectionKind = kind(elf::SHT_PROGBITS, WRITTEN);
    pub const ZEROS: SectionKind = kind(elf::SHT_NOBITS, WRITTEN);
    pub const THREAD_DATA: SectionKind = kind(elf::SHT_PROGBITS, WRITTEN | elf::SHF_TLS.0);
    pub const THREAD_ZEROS: SectionKind = kind(elf::SHT_NOBITS, WRITTEN | elf::SHF_TLS.0);
    pub const UNLOADED: SectionKind = kind(elf::SHT_PROGBITS, 0);
    pub const UNLOADED_STRINGS: SectionKind =
        SectionKind { entry_size: 1, ..kind(elf::SHT_PROGBITS, STRINGS) };
    pub const UNWIND: SectionKind = kind(elf::SHT_X86_64_UNWIND, LOADED);

    /// How assembly text spells each flag.
    pub const FLAG_LETTERS: [(elf::SectionFlags, char); 7] = [
        (elf::SHF_ALLOC, 'a'),
        (elf::SHF_WRITE, 'w'),
        (elf::SHF_EXECINSTR, 'x'),
        (elf::SHF_MERGE, 'M'),
        (elf::SHF_STRINGS, 'S'),
        (elf::SHF_TLS, 'T'),
        (elf::SHF_GNU_RETAIN, 'R'),
    ];
    /// How it spells each type.
    pub const TYPE_NAMES: [(elf::SectionType, &str); 6] = [
        (elf::SHT_PROGBITS, "progbits"),
        (elf::SHT_NOBITS, "nobits"),
        (elf::SHT_NOTE, "note"),
        (elf::SHT_INIT_ARRAY, "init_array"),
        (elf::SHT_FINI_ARRAY, "fini_array"),
        (elf::SHT_PREINIT_ARRAY, "preinit_array"),
    ];

    /// Read-only items of one size, which the linker may merge.
    pub const fn constants(size: u8) -> SectionKind {
        SectionKind { entry_size: size, ..kind(elf::SHT_PROGBITS, LOADED | elf::SHF_MERGE.0) }
    }

    /// What the ELF conventions make of a section's name, if anything.
    pub fn by_name(name: &[u8]) -> Option<SectionKind> {
        const SPECIAL: [(&[u8], SectionKind); 11] = [
            (b".text", SectionKind::CODE),
            (b".init", SectionKind::CODE),
            (b".fini", SectionKind::CODE),
            (b".rodata", SectionKind::READ_ONLY),
            (b".data", SectionKind::DATA),
            (b".bss", SectionKind::ZEROS),
            (b".tdata", SectionKind::THREAD_DATA),
            (b".tbss", SectionKind::THREAD_ZEROS),
            (b".init_array", kind(elf::SHT_INIT_ARRAY, WRITTEN)),
            (b".fini_array", kind(elf::SHT_FINI_ARRAY, WRITTEN)),
            (b".preinit_array", kind(elf::SHT_PREINIT_ARRAY, WRITTEN)),
        ];
        let is_named = |prefix: &[u8]| matches!(name.strip_prefix(prefix), Some([] | [b'.', ..]));
        SPECIAL.iter().find(|special| is_named(special.0)).map(|special| special.1)
    }

    /// This kind, for a global that the program puts in a section by name.
    pub fn in_named_section(self, name: &[u8]) -> SectionKind {
        let usual = if name.starts_with(b".note") { elf::SHT_NOTE } else { elf::SHT_PROGBITS };
        let special = SectionKind::by_name(name).unwrap_or(kind(usual, 0));
        kind(special.ty, (special.flags.0 | self.flags.0) & !STRINGS)
    }
}

/// The usual section of a variable. `is_relocated` says that the loader must write to it.
pub fn for_variable(
    cx: &Context,
    global: &Global,
    initializer: ConstId,
    align: u64,
    is_relocated: impl FnOnce() -> bool,
) -> (String, SectionKind) {
    let is_constant = global.as_variable().is_some_and(|variable| variable.constant);
    let is_blank = || cx.is_undefined(initializer) || cx.is_zero(initializer);
    let (name, kind) = match (global.thread_local.is_some(), is_constant) {
        (true, _) if is_blank() => (".tbss", SectionKind::THREAD_ZEROS),
        (true, _) => (".tdata", SectionKind::THREAD_DATA),
        (false, false) if is_blank() => (".bss", SectionKind::ZEROS),
        (false, false) => (".data", SectionKind::DATA),
        (false, true) if is_mergeable_string(cx, global, initializer) => {
            let strings = SectionKind { entry_size: 1, ..kind(elf::SHT_PROGBITS, LOADED | STRINGS) };
            return (format!(".rodata.str1.{align}"), strings);
        }
        (false, true) if is_relocated() => (".data.rel.ro", SectionKind::DATA),
        (false, true) => (".rodata", SectionKind::READ_ONLY),
    };
    (name.into(), kind)
}

/// The section that the program names for a global, itself or for all that would go to `usual`. It may be empty.
pub fn chosen_name<'a>(cx: &'a Context, global: &Global, usual: &str) -> &'a [u8] {
    let key = match usual {
        ".bss" => Some("bss-section"),
        ".data" => Some("data-section"),
        ".data.rel.ro" => Some("relro-section"),
        _ => usual.starts_with(".rodata").then_some("rodata-section"),
    };
    let variable = global.as_variable().filter(|_| global.section.is_empty());
    let by_kind = variable.zip(key).and_then(|(variable, key)| cx.attrs(variable.attrs).string(cx, key));
    by_kind.unwrap_or(cx.bytes(global.section))
}

fn is_mergeable_string(cx: &Context, global: &Global, initializer: ConstId) -> bool {
    let TypeKind::Array { element: Type::I8, len } = cx.type_kind(cx.const_type(initializer)) else {
        return false;
    };
    let is_string = match cx.constant(initializer) {
        Constant::Data([text @ .., 0]) => !text.contains(&0),
        Constant::Zero => len == 1,
        _ => false,
    };
    is_string
        && global.unnamed_addr == UnnamedAddr::Global
        && global.linkage == Linkage::Private
        && global.comdat.is_none()
}
