//! Type-based alias tags: `!{base type, access type, offset, immutable?}`.
//!
//! A type is `!{name, (member, offset)...}`, where a scalar has its parent as its one member and a root has none.
//! In the sized form a tag has a size after the offset, and a type is `!{parent, size, name, (member, offset,
//! size)...}`.

use rustc_hash::FxHashSet;

use super::Check;
use crate::{Context, Md};

pub(super) fn check_tag(cx: &Context, tag: Md) -> Check {
    let elements: Vec<_> = cx.tuple(tag).collect();
    let (base, access, numbers) = match &elements[..] {
        [base, access, numbers @ ..] if cx.node(*base).and(cx.node(*access)).is_some() => {
            (*base, *access, numbers)
        }
        _ => (Md::NULL, Md::NULL, &[][..]),
    };
    let is_sized =
        cx.tuple(access).len() >= 3 && cx.tuple(access).next().is_some_and(|first| cx.node(first).is_some());
    let numbers: Option<Vec<_>> = numbers.iter().map(|&number| cx.md_unsigned(number)).collect();
    let numbers = numbers.unwrap_or_default();
    require!(
        matches!(numbers.get(1 + usize::from(is_sized)..), Some([] | [0 | 1])),
        "a !tbaa tag must hold a base type, an access type, an offset, and perhaps a flag of 0 or 1"
    );

    // The path from the base type through the member at the offset leads to the access type, and on to a root.
    let (mut ty, mut offset, mut has_reached_access) = (base, numbers[0], false);
    let mut seen = FxHashSet::default();
    while cx.tuple(ty).len() >= 2 {
        require!(seen.insert(ty), "a !tbaa type contains itself");
        has_reached_access |= ty == access;
        let members = members(cx, ty, is_sized);
        require!(members.is_some(), "a !tbaa type must hold a name and its members in order of offset");
        let members = members.unwrap_or_default();
        if has_reached_access {
            require!(offset == 0, "the offset of a !tbaa tag is not that of a member of its access type");
            if is_sized {
                break;
            }
            require!(matches!(members[..], [(_, 0)]), "the access type of a !tbaa tag must be a scalar");
        }
        let Some(&(member, start)) = members.iter().rfind(|&&(_, start)| start <= offset) else { break };
        (ty, offset) = (member, offset - start);
    }
    require!(has_reached_access, "the base type of a !tbaa tag does not hold its access type at its offset");
    Ok(())
}

/// The members of a type with their offsets, or its parent if it has none.
fn members(cx: &Context, ty: Md, is_sized: bool) -> Option<Vec<(Md, u64)>> {
    let elements: Vec<_> = cx.tuple(ty).collect();
    let (header, step) = if is_sized { (3, 3) } else { (1, 2) };
    let members = match (elements.split_at_checked(header)?, is_sized) {
        ((&[parent, ..], []), true) => vec![(parent, 0)],
        ((&[name], &[parent]), false) => name.as_string().map(|_| vec![(parent, 0)])?,
        ((header, fields), _)
            if fields.len().is_multiple_of(step) && (is_sized || header[0].as_string().is_some()) =>
        {
            fields
                .chunks(step)
                .map(|field| Some((field[0], cx.md_unsigned(field[1])?)))
                .collect::<Option<_>>()?
        }
        _ => return None,
    };
    let is_valid = members.iter().all(|&(member, _)| cx.node(member).is_some());
    (is_valid && members.is_sorted_by_key(|&(_, offset)| offset)).then_some(members)
}
