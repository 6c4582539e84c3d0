//! The names of the DWARF constants and flags that debug metadata spells out.
//!
//! gimli names the standard constants. The tables here leave out those that LLVM refuses, and add
//! the vendor ones that it knows.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trueline_ir::metadata::FieldType;

use super::keywords::split_bits;

/// A family of named numbers, such as `DW_TAG_*`.
pub(crate) struct Names {
    /// What a member is called in a message.
    pub what: &'static str,
    pub prefix: &'static str,
    /// The largest number that may be written in place of a name.
    pub limit: u64,
    standard: fn(u16) -> Option<&'static str>,
    /// Names without the prefix.
    extra: &'static [(u32, &'static str)],
    by_name: OnceLock<FxHashMap<&'static [u8], u32>>,
}

impl Names {
    const fn new(
        what: &'static str,
        prefix: &'static str,
        limit: u64,
        standard: fn(u16) -> Option<&'static str>,
        extra: &'static [(u32, &'static str)],
    ) -> Self {
        Self { what, prefix, limit, standard, extra, by_name: OnceLock::new() }
    }

    /// The name of `value`, without the prefix.
    pub fn name(&self, value: u64) -> Option<&'static str> {
        let extra = || self.extra.iter().find(|entry| u64::from(entry.0) == value).map(|entry| entry.1);
        u16::try_from(value).ok().and_then(|value| self.standard_name(value)).or_else(extra)
    }

    /// The names of a set of flags, and the bits that have none.
    pub fn split(&self, flags: u32) -> (SmallVec<[&'static str; 4]>, u64) {
        split_bits(self.extra.iter().map(|&(mask, name)| (name, mask.into())), flags.into())
    }

    fn standard_name(&self, value: u16) -> Option<&'static str> {
        let name = (self.standard)(value)?.strip_prefix(self.prefix)?;
        (name != "lo_user" && name != "hi_user").then_some(name)
    }

    /// The value of a name that is spelt with the prefix.
    pub fn value(&self, word: &[u8]) -> Option<u32> {
        let by_name = self.by_name.get_or_init(|| {
            let standard = (0..=self.limit.min(0xffff) as u16)
                .filter_map(|value| Some((u32::from(value), self.standard_name(value)?)));
            standard.chain(self.extra.iter().copied()).map(|(value, name)| (name.as_bytes(), value)).collect()
        });
        by_name.get(word.strip_prefix(self.prefix.as_bytes())?).copied()
    }
}

/// The names for a type of field, if it has any.
pub(crate) fn for_field(ty: FieldType) -> Option<&'static Names> {
    Some(match ty {
        FieldType::Tag => &TAG,
        FieldType::Encoding => &ENCODING,
        FieldType::Language => &LANGUAGE,
        FieldType::LanguageName => &LANGUAGE_NAME,
        FieldType::CallingConvention => &CALLING_CONVENTION,
        FieldType::Flags => &FLAGS,
        FieldType::SubprogramFlags => &SUBPROGRAM_FLAGS,
        FieldType::EmissionKind => &EMISSION_KIND,
        FieldType::NameTableKind => &NAME_TABLE_KIND,
        FieldType::ChecksumKind => &CHECKSUM_KIND,
        FieldType::MacroKind => &MACRO_KIND,
        FieldType::EnumKind => &ENUM_KIND,
        FieldType::FixedPointKind => &FIXED_POINT_KIND,
        _ => return None,
    })
}

fn none(_: u16) -> Option<&'static str> {
    None
}

pub(crate) static TAG: Names = Names::new(
    "DWARF tag",
    "DW_TAG_",
    0xffff,
    |value| {
        gimli::DwTag(value)
            .static_string()
            .filter(|_| !matches!(value, 6 | 7 | 12 | 20 | 0x4090..=0x4092 | 0x8765..=0x8767))
    },
    &[
        (0x42ff, "SUN_hi"),
        (0x4300, "LLVM_ptrauth_type"),
        (0x6000, "LLVM_annotation"),
        (0x8004, "GHS_namespace"),
        (0x8005, "GHS_using_namespace"),
        (0x8006, "GHS_using_declaration"),
        (0x8007, "GHS_template_templ_param"),
        (0x8765, "UPC_shared_type"),
        (0x8766, "UPC_strict_type"),
        (0x8767, "UPC_relaxed"),
    ],
);

pub(crate) static OPERATION: Names = Names::new(
    "DWARF operation",
    "DW_OP_",
    0xff,
    |value| {
        gimli::DwOp(value.try_into().ok()?)
            .static_string()
            .filter(|_| !matches!(value, 0xf0 | 0xf1 | 0xf4..=0xf7 | 0xf9 | 0xfa | 0xfd))
    },
    &[
        (0xe1, "HP_is_value"),
        (0xe2, "HP_fltconst4"),
        (0xe3, "HP_fltconst8"),
        (0xe4, "HP_mod_range"),
        (0xe5, "HP_unmod_range"),
        (0xe6, "HP_tls"),
        (0xe8, "INTEL_bit_piece"),
        (0xee, "WASM_location_int"),
        (0xf0, "APPLE_uninit"),
        (0xf8, "PGI_omp_thread_num"),
        (0xe9, "LLVM_user"),
        (0x1000, "LLVM_fragment"),
        (0x1001, "LLVM_convert"),
        (0x1002, "LLVM_tag_offset"),
        (0x1003, "LLVM_entry_value"),
        (0x1004, "LLVM_implicit_pointer"),
        (0x1005, "LLVM_arg"),
        (0x1006, "LLVM_extract_bits_sext"),
        (0x1007, "LLVM_extract_bits_zext"),
    ],
);

pub(crate) static ENCODING: Names = Names::new(
    "DWARF type encoding",
    "DW_ATE_",
    0xff,
    |value| gimli::DwAte(value.try_into().ok()?).static_string(),
    &[
        (0x81, "HP_complex_float"),
        (0x82, "HP_float128"),
        (0x83, "HP_complex_float128"),
        (0x84, "HP_floathpintel"),
        (0x85, "HP_imaginary_float90"),
        (0x86, "HP_imaginary_float128"),
    ],
);

pub(crate) static LANGUAGE: Names = Names::new(
    "DWARF language",
    "DW_LANG_",
    0xffff,
    |value| gimli::DwLang(value).static_string().filter(|_| llvm_names_language(value)),
    &[],
);

fn llvm_names_language(value: u16) -> bool {
    matches!(value, 0x01..=0x28 | 0x2a..=0x39 | 0x3d | 0x40..=0x42 | 0x8001 | 0x8e57 | 0xb000)
}

#[rustfmt::skip]
pub(crate) static LANGUAGE_NAME: Names = Names::new("DWARF language name", "DW_LNAME_", u32::MAX as u64, none, &[
    (0x01, "Ada"), (0x02, "BLISS"), (0x03, "C"), (0x04, "C_plus_plus"), (0x05, "Cobol"),
    (0x06, "Crystal"), (0x07, "D"), (0x08, "Dylan"), (0x09, "Fortran"), (0x0a, "Go"), (0x0b, "Haskell"),
    (0x0c, "Java"), (0x0d, "Julia"), (0x0e, "Kotlin"), (0x0f, "Modula2"), (0x10, "Modula3"),
    (0x11, "ObjC"), (0x12, "ObjC_plus_plus"), (0x13, "OCaml"), (0x14, "OpenCL_C"), (0x15, "Pascal"),
    (0x16, "PLI"), (0x17, "Python"), (0x18, "RenderScript"), (0x19, "Rust"), (0x1a, "Swift"),
    (0x1b, "UPC"), (0x1c, "Zig"), (0x1d, "Assembly"), (0x1e, "C_sharp"), (0x1f, "Mojo"), (0x20, "GLSL"),
    (0x21, "GLSL_ES"), (0x22, "HLSL"), (0x23, "OpenCL_CPP"), (0x24, "CPP_for_OpenCL"), (0x25, "SYCL"),
    (0x26, "Ruby"), (0x27, "Move"), (0x28, "Hylo"), (0x2c, "Metal"),
]);

#[rustfmt::skip]
pub(crate) static CALLING_CONVENTION: Names = Names::new("DWARF calling convention", "DW_CC_", 0xff, none, &[
    (0x01, "normal"), (0x02, "program"), (0x03, "nocall"), (0x04, "pass_by_reference"),
    (0x05, "pass_by_value"), (0x40, "GNU_renesas_sh"), (0x41, "GNU_borland_fastcall_i386"),
    (0xb0, "BORLAND_safecall"), (0xb1, "BORLAND_stdcall"), (0xb2, "BORLAND_pascal"),
    (0xb3, "BORLAND_msfastcall"), (0xb4, "BORLAND_msreturn"), (0xb5, "BORLAND_thiscall"),
    (0xb6, "BORLAND_fastcall"), (0xc0, "LLVM_vectorcall"), (0xc1, "LLVM_Win64"), (0xc2, "LLVM_X86_64SysV"),
    (0xc3, "LLVM_AAPCS"), (0xc4, "LLVM_AAPCS_VFP"), (0xc5, "LLVM_IntelOclBicc"),
    (0xc6, "LLVM_SpirFunction"), (0xc7, "LLVM_DeviceKernel"), (0xc8, "LLVM_Swift"),
    (0xc9, "LLVM_PreserveMost"), (0xca, "LLVM_PreserveAll"), (0xcb, "LLVM_X86RegCall"),
    (0xcc, "LLVM_M68kRTD"), (0xcd, "LLVM_PreserveNone"), (0xce, "LLVM_RISCVVectorCall"),
    (0xcf, "LLVM_SwiftTail"), (0xd0, "LLVM_RISCVVLSCall"), (0xff, "GDB_IBM_OpenCL"),
]);

pub(crate) static VIRTUALITY: Names = Names::new(
    "DWARF virtuality",
    "DW_VIRTUALITY_",
    2,
    none,
    &[(0, "none"), (1, "virtual"), (2, "pure_virtual")],
);

pub(crate) static MACRO_KIND: Names = Names::new(
    "DWARF macro kind",
    "DW_MACINFO_",
    0xff,
    none,
    &[(1, "define"), (2, "undef"), (3, "start_file"), (4, "end_file"), (0xff, "vendor_ext")],
);

pub(crate) static ENUM_KIND: Names =
    Names::new("enum kind", "DW_APPLE_ENUM_KIND_", 1, none, &[(0, "Closed"), (1, "Open")]);

pub(crate) static EMISSION_KIND: Names = Names::new(
    "emission kind",
    "",
    3,
    none,
    &[(0, "NoDebug"), (1, "FullDebug"), (2, "LineTablesOnly"), (3, "DebugDirectivesOnly")],
);

pub(crate) static NAME_TABLE_KIND: Names =
    Names::new("name table kind", "", 3, none, &[(0, "Default"), (1, "GNU"), (2, "None"), (3, "Apple")]);

pub(crate) static FIXED_POINT_KIND: Names =
    Names::new("fixed-point kind", "", 2, none, &[(0, "Binary"), (1, "Decimal"), (2, "Rational")]);

pub(crate) static CHECKSUM_KIND: Names =
    Names::new("checksum kind", "CSK_", 3, none, &[(1, "MD5"), (2, "SHA1"), (3, "SHA256")]);

/// In the order of printing: a name for several bits comes before the names of those bits.
#[rustfmt::skip]
pub(crate) static FLAGS: Names = Names::new("debug info flag", "DIFlag", u32::MAX as u64, none, &[
    (0, "Zero"), (3, "Public"), (1, "Private"), (2, "Protected"), (3 << 16, "VirtualInheritance"),
    (1 << 16, "SingleInheritance"), (2 << 16, "MultipleInheritance"), (1 << 2 | 1 << 5, "IndirectVirtualBase"),
    (1 << 2, "FwdDecl"), (1 << 3, "AppleBlock"), (1 << 4, "ReservedBit4"), (1 << 5, "Virtual"),
    (1 << 6, "Artificial"), (1 << 7, "Explicit"), (1 << 8, "Prototyped"), (1 << 9, "ObjcClassComplete"),
    (1 << 10, "ObjectPointer"), (1 << 11, "Vector"), (1 << 12, "StaticMember"), (1 << 13, "LValueReference"),
    (1 << 14, "RValueReference"), (1 << 15, "ExportSymbols"), (1 << 18, "IntroducedVirtual"),
    (1 << 19, "BitField"), (1 << 20, "NoReturn"), (1 << 22, "TypePassByValue"),
    (1 << 23, "TypePassByReference"), (1 << 24, "EnumClass"), (1 << 25, "Thunk"), (1 << 26, "NonTrivial"),
    (1 << 27, "BigEndian"), (1 << 28, "LittleEndian"), (1 << 29, "AllCallsDescribed"),
    (1 << 30, "NameIsSimplified"),
]);

#[rustfmt::skip]
pub(crate) static SUBPROGRAM_FLAGS: Names = Names::new("subprogram flag", "DISPFlag", u32::MAX as u64, none, &[
    (0, "Zero"), (1, "Virtual"), (2, "PureVirtual"), (1 << 2, "LocalToUnit"), (1 << 3, "Definition"),
    (1 << 4, "Optimized"), (1 << 5, "Pure"), (1 << 6, "Elemental"), (1 << 7, "Recursive"),
    (1 << 8, "MainSubprogram"), (1 << 9, "Deleted"), (1 << 11, "ObjCDirect"),
]);
