//! What the user can ask of the back end.

use trueline_ir::OptLevel;

/// How to compile a module.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// How hard to work, and for what.
    pub level: OptLevel,
    /// What to write.
    pub file_type: FileType,
    /// Where the code may be loaded.
    pub relocation_model: RelocationModel,
    /// Whether each function gets a section of its own.
    pub function_sections: bool,
    /// Whether each variable gets a section of its own.
    pub data_sections: bool,
}

/// The form of the output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileType {
    /// A relocatable ELF file.
    #[default]
    Object,
    /// Text for GNU as.
    Assembly,
}

/// Where the code may be loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RelocationModel {
    /// In an executable, at the address that the linker gives it.
    Static,
    /// In an executable, anywhere.
    #[default]
    Pie,
    /// In a shared library too.
    Pic,
}
