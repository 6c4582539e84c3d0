//! Why a module could not be compiled.

use trueline_ir::metadata::Subprogram;
use trueline_ir::{Context, Function, Inst, Location};

/// A module that is valid IR, but for which there is no x86-64 code.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Something in one function.
    #[error("{}cannot compile {what}, in function `{function}`", .position.as_ref().map_or(String::new(), |it| format!("{it}: ")))]
    Unsupported {
        /// The construct.
        what: String,
        /// The name of the function.
        function: String,
        /// `file:line:column` in the source, if the module has debug info.
        position: Option<String>,
    },
    /// Something outside the functions.
    #[error("{0}")]
    Module(String),
}

/// The source position of an instruction, or failing that, of its function.
pub(crate) fn position(cx: &Context, func: &Function, inst: Option<Inst>) -> Option<String> {
    inst.and_then(|inst| func.describe_position(cx, inst)).or_else(|| {
        let subprogram = func.subprogram(cx)?;
        Some(Location::new(cx.node_as::<Subprogram>(subprogram)?.line, 1, subprogram, None).describe(cx))
    })
}

/// Module flags that ask for code which we do not make, each with the highest number that asks for nothing.
const UNSUPPORTED_FLAGS: [(&str, u64); 9] = [
    ("Code Model", 1),
    ("cf-protection-branch", 0),
    ("function_return_thunk_extern", 0),
    ("kcfi", 0),
    ("override-stack-alignment", 0),
    ("stack-protector-guard", 0),
    ("stack-protector-guard-offset", 0),
    ("stack-protector-guard-reg", 0),
    ("stack-protector-guard-symbol", 0),
];

pub(crate) fn check_module_flags(cx: &Context) -> Result<(), Error> {
    let is_set = |&(key, harmless): &(&str, u64)| {
        cx.module_flag(key).is_some_and(|value| cx.md_unsigned(value).is_none_or(|number| number > harmless))
    };
    match UNSUPPORTED_FLAGS.into_iter().find(is_set) {
        Some((key, _)) => Err(Error::Module(format!("cannot compile a module with the flag `{key}`"))),
        None => Ok(()),
    }
}
