//! Type-based alias tags: `!{base type, access type, offset, immutable?}`.
//!
//! A type is `!{name, (member, offset)...}`, where a scalar has its parent as its one member and a root has none.
//! In the sized form a tag has a size after the offset, and a type is `!{parent, size, name, (member, offset,
//! size)...}`.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Check;
use crate::{Context, Md};

/// What is known to be valid, so that no type is looked at once for each tag that names it.
#[derive(Default)]
pub(super) struct Tbaa {
    tags: FxHashSet<Md>,
    /// The types from which a chain of parents leads to a root.
    scalars: FxHashSet<Md>,
    members: FxHashMap<(Md, bool), Option<Members>>,
}

/// Types with their offsets, in order of offset.
type Members = Vec<(Md, u64)>;

impl Tbaa {
    #[inline]
    pub fn check(&mut self, cx: &Context, tag: Md) -> Check {
        if self.tags.contains(&tag) { Ok(()) } else { self.check_new(cx, tag) }
    }

    fn check_new(&mut self, cx: &Context, tag: Md) -> Check {
        let mut elements = cx.tuple(tag);
        let mut next_type = || elements.next().filter(|&ty| cx.node(ty).is_some());
        let types = next_type().zip(next_type());
        let (base, access) = types.unwrap_or_default();
        let is_sized = cx.tuple(access).len() >= 3
            && cx.tuple(access).next().is_some_and(|first| cx.node(first).is_some());
        let numbers: Option<SmallVec<[u64; 3]>> = elements.map(|number| cx.md_unsigned(number)).collect();
        let numbers = numbers.unwrap_or_default();
        require!(
            types.is_some() && matches!(numbers.get(1 + usize::from(is_sized)..), Some([] | [0 | 1])),
            "a !tbaa tag must hold a base type, an access type, an offset, and perhaps a flag of 0 or 1"
        );

        let (mut ty, mut offset) = (base, numbers[0]);
        let mut steps = 0..cx.node_count();
        while ty != access {
            require!(steps.next().is_some(), "a !tbaa type contains itself");
            let members = self.members(cx, ty, is_sized)?;
            let before = members.partition_point(|&(_, start)| start <= offset);
            require!(before > 0, "the base type of a !tbaa tag does not hold its access type at its offset");
            (ty, offset) = (members[before - 1].0, offset - members[before - 1].1);
        }
        require!(offset == 0, "the offset of a !tbaa tag is not that of a member of its access type");
        if !is_sized {
            self.check_scalar(cx, access)?;
        }
        self.tags.insert(tag);
        Ok(())
    }

    fn check_scalar(&mut self, cx: &Context, access: Md) -> Check {
        let (mut ty, mut chain) = (access, Vec::new());
        while !self.scalars.contains(&ty) {
            require!(chain.len() < cx.node_count(), "a !tbaa type contains itself");
            let members = self.members(cx, ty, false)?;
            if members.is_empty() && ty != access {
                break;
            }
            require!(matches!(members, [(_, 0)]), "the access type of a !tbaa tag must be a scalar");
            chain.push(std::mem::replace(&mut ty, members[0].0));
        }
        self.scalars.extend(chain);
        Ok(())
    }

    fn members(&mut self, cx: &Context, ty: Md, is_sized: bool) -> Check<&[(Md, u64)]> {
        let members = self.members.entry((ty, is_sized)).or_insert_with(|| members(cx, ty, is_sized));
        require!(members.is_some(), "a !tbaa type must hold a name and its members in order of offset");
        Ok(members.as_deref().unwrap_or_default())
    }
}

/// The members of a type with their offsets, its parent if it has none, and nothing for a root.
fn members(cx: &Context, ty: Md, is_sized: bool) -> Option<Members> {
    let elements: Vec<_> = cx.tuple(ty).collect();
    if elements.len() < 2 {
        return Some(Vec::new());
    }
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
