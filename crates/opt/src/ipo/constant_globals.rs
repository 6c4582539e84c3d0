//! Marks as constant the module's own variables that are only ever read.

use trueline_ir::{Module, OptLevel};

use super::references::References;

/// A larger variable full of zeros would take room in the file as a constant, and none as it is.
const MAX_ZERO_BYTES: u64 = 256;

/// Says whether it marked any.
pub(crate) fn mark(module: &mut Module, level: OptLevel) -> bool {
    // A flag that only the debugger ever sets is a habit worth supporting.
    if level == OptLevel::Og {
        return false;
    }
    let mut references = References::of(module);
    let cx = &mut module.cx;
    let mut changed = false;
    for id in std::mem::take(&mut references.globals) {
        let global = cx.global(id);
        let is_private =
            global.linkage.is_local() && global.section.is_empty() && !references.usage(id).escapes;
        let is_fixed = global.as_variable().is_some_and(|variable| {
            let is_cheap = |value| cx.alloc_size(global.value_type) <= MAX_ZERO_BYTES || !cx.is_zero(value);
            is_private
                && !variable.constant
                && !variable.externally_initialized
                && variable.initializer.is_some_and(is_cheap)
        });
        if let Some(variable) = cx.global_mut(id).as_variable_mut().filter(|_| is_fixed) {
            variable.constant = true;
            changed = true;
        }
    }
    changed
}
