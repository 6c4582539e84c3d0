//! Reads and writes LLVM's text and bitcode as Trueline IR.

mod bitcode;
mod error;

use trueline_ir::Module;

pub use bitcode::is_bitcode;
pub use error::ReadError;

/// How deeply types, constants and inline metadata nodes may nest inside one another.
///
/// Readers refuse deeper input, so that nothing after them can overflow the stack on it.
pub const MAX_NESTING: usize = 256;

/// What a reader needs to know besides the bytes.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Names the module, and its source file where the input does not.
    pub file_name: String,
    /// Keeps the names of arguments, blocks and instructions, which only matter to people.
    pub keep_names: bool,
}

/// Reads a module.
pub fn read(bytes: &[u8], options: &ReadOptions) -> Result<Module, ReadError> {
    bitcode::read(bytes, options)
}
