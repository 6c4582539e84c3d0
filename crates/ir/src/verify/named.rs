//! Named metadata, and the module flags in it.

use rustc_hash::FxHashMap;

use super::{Check, Fault, Site, VerifyError, global_under_casts};
use crate::metadata::NodeKind;
use crate::{Context, Md};

// How two modules' values of a flag are merged.
const REQUIRE: u64 = 3;
const APPEND: u64 = 5;
const APPEND_UNIQUE: u64 = 6;
const MAX: u64 = 7;
const MIN: u64 = 8;

pub(super) fn check(cx: &Context) -> Result<(), VerifyError> {
    cx.named_metadata.iter().try_for_each(|(name, operands)| {
        let checked = match cx.bytes(*name) {
            b"llvm.module.flags" => check_flags(cx, operands),
            b"llvm.ident" | b"llvm.commandline" => check_strings(cx, operands),
            b"llvm.dbg.cu" => check_units(cx, operands).map_err(Fault::in_debug_info),
            name if name.starts_with(b"llvm.dbg.") => {
                Err(Fault::new(format_args!("!llvm.dbg.cu is the only named debug metadata")).in_debug_info())
            }
            _ => Ok(()),
        };
        checked.map_err(|fault| fault.at(cx, Site::NamedMetadata(cx.bytes(*name).into())))
    })
}

fn check_strings(cx: &Context, entries: &[Md]) -> Check {
    let is_string =
        |&entry: &Md| cx.tuple(entry).len() == 1 && cx.tuple(entry).all(|text| text.as_string().is_some());
    require!(entries.iter().all(is_string), "each entry must hold one string");
    Ok(())
}

fn check_units(cx: &Context, units: &[Md]) -> Check {
    let is_unit = |&unit: &Md| cx.node_kind(unit) == Some(NodeKind::CompileUnit);
    require!(units.iter().all(is_unit), "each entry must be a DICompileUnit");
    Ok(())
}

fn check_flags(cx: &Context, flags: &[Md]) -> Check {
    let mut values = FxHashMap::default();
    let mut requirements = Vec::new();
    for &flag in flags {
        let elements: Vec<_> = cx.tuple(flag).collect();
        let parts = match elements[..] {
            [behaviour, key, value] => cx.md_unsigned(behaviour).zip(key.as_string()).zip(Some(value)),
            _ => None,
        };
        let Some(((behaviour @ 1..=MIN, key), value)) = parts else {
            return Err(Fault::new(format_args!(
                "a flag must hold a behaviour from 1 to {MIN}, a name and a value"
            )));
        };
        let name = cx.text(key);
        let is_integer = cx.md_unsigned(value).is_some();
        let suits_behaviour = match behaviour {
            REQUIRE => cx.tuple(value).len() == 2,
            APPEND | APPEND_UNIQUE => cx.node(value).is_some(),
            MAX | MIN => is_integer,
            _ => true,
        };
        let suits_name = match &*name {
            "wchar_size" | "SemanticInterposition" => is_integer,
            "CG Profile" => cx.tuple(value).all(|edge| is_call_count(cx, edge)),
            _ => true,
        };
        require!(suits_behaviour && suits_name, "the flag \"{name}\" has the wrong kind of value");
        if behaviour == REQUIRE {
            requirements.push((name, value));
        } else {
            require!(values.insert(key, value).is_none(), "the flag \"{name}\" is given twice");
        }
    }
    for (name, pair) in requirements {
        let mut pair = cx.tuple(pair);
        let actual = pair.next().and_then(Md::as_string).and_then(|key| values.get(&key).copied());
        require!(actual == pair.next(), "the flag \"{name}\" requires a value that the module does not have");
    }
    Ok(())
}

/// `!{caller, callee, count}`, where a function that has been deleted is null.
fn is_call_count(cx: &Context, edge: Md) -> bool {
    let is_function = |md: Md| {
        let global = md.as_constant().and_then(|constant| global_under_casts(cx, constant));
        md.is_null() || global.is_some_and(|id| cx.global(id).as_function().is_some())
    };
    let edge: Vec<_> = cx.tuple(edge).collect();
    matches!(edge[..], [caller, callee, count] if is_function(caller) && is_function(callee) && cx.md_unsigned(count).is_some())
}
