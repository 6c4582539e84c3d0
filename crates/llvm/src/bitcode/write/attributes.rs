//! Writes groups of attributes, and the lists that are made of them. Both count from one.

use trueline_ir::{AttrKind, Attribute, Str};

use super::constants::push_range;
use super::ids::{Ids, attribute_groups};
use crate::bitcode::codes::{attribute as code, block};
use crate::bitcode::encoding::{Coded, MEMORY_VERSION_SHIFT, attribute_form as form, encode_signed};
use crate::bitcode::stream::{BlockFormat, BlockWriter};

pub fn write(out: &mut BlockWriter, ids: &Ids) {
    out.block(&BlockFormat::plain(block::ATTRIBUTE_GROUPS), |block| {
        for (id, &(position, set)) in (1..).zip(ids.attribute_groups.all()) {
            let mut fields = vec![id, position];
            ids.cx.attrs(set).all().iter().for_each(|attribute| push_attribute(&mut fields, ids, attribute));
            block.record(code::GROUP, &fields);
        }
    });
    out.block(&BlockFormat::plain(block::ATTRIBUTE_LISTS), |block| {
        for &list in &ids.attribute_lists.all()[1..] {
            let groups = attribute_groups(ids.cx, list).map(|group| ids.attribute_groups.id(group) + 1);
            block.record(code::LIST, &groups.collect::<Vec<_>>());
        }
    });
}

fn push_attribute(fields: &mut Vec<u64>, ids: &Ids, attribute: &Attribute) {
    let terminated = |string: Str| ids.cx.bytes(string).iter().map(|&byte| u64::from(byte)).chain([0]);
    match *attribute {
        Attribute::Flag(kind) => fields.extend([form::FLAG, kind.encode()]),
        Attribute::Int(kind, value) => {
            let version = u64::from(kind == AttrKind::Memory);
            fields.extend([form::INT, kind.encode(), version << MEMORY_VERSION_SHIFT | value]);
        }
        Attribute::Type(kind, ty) => fields.extend([form::TYPE, kind.encode(), ids.types.id(ty)]),
        Attribute::Range(bounds) => {
            fields.extend([form::RANGE, AttrKind::Range.encode()]);
            push_range(fields, ids.cx, bounds);
        }
        Attribute::Initializes(ref ranges) => {
            fields.extend([form::RANGE_LIST, AttrKind::Initializes.encode(), ranges.len() as u64, 64]);
            fields.extend(ranges.iter().flat_map(|&(low, high)| [low, high]).map(encode_signed));
        }
        Attribute::String { key, value: Str::EMPTY } => {
            fields.extend([form::KEY].into_iter().chain(terminated(key)))
        }
        Attribute::String { key, value } => {
            fields.extend([form::KEY_AND_VALUE].into_iter().chain(terminated(key)).chain(terminated(value)));
        }
    }
}
