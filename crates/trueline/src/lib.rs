//! An optimising compiler for LLVM IR whose code stays true in the debugger.
//!
//! [`Source::load`] reads and verifies a module, [`opt::run`] optimises it, and [`x86::compile`] makes an object
//! of it. The work is spread over the current rayon thread pool, and the result does not depend on its size.

mod diagnostic;
mod source;
mod target;

pub use diagnostic::{Diagnostic, Excerpt, Severity};
pub use source::{Loaded, Source};
pub use target::{is_supported_triple, prepare_for_x86};
pub use {trueline_ir as ir, trueline_llvm as llvm, trueline_opt as opt};

// Until the crates have these: delete an item here when you land the real one.
pub mod x86 {
    pub use trueline_x86::*;
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum FileType {
        Object,
        Assembly,
    }
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum RelocationModel {
        Static,
        Pie,
        Pic,
    }
    pub struct Options {
        pub level: trueline_ir::OptLevel,
        pub file_type: FileType,
        pub relocation_model: RelocationModel,
        pub function_sections: bool,
        pub data_sections: bool,
    }
    pub fn compile(_: trueline_ir::Module, _: &Options) -> Result<Vec<u8>, String> {
        unimplemented!()
    }
}
