//! Type-based alias analysis: what the `!tbaa` tags of two accesses say.
//!
//! A tag names the outermost struct that an access goes through, the scalar type accessed, and its offset.
//! A struct type lists its members with their offsets, and a scalar type names its parent in the same way,
//! up to `char` and then a root. Two accesses may overlap only if the path of one leads through the other.

use trueline_ir::{Context, Md};

/// Malformed metadata may have a cycle.
const MAX_PATH: usize = 64;

#[derive(Clone, Copy)]
struct Tag {
    base: Md,
    access: Md,
    offset: u64,
}

/// Whether accesses with these tags may touch the same byte.
pub fn may_overlap(cx: &Context, a: Md, b: Md) -> bool {
    let (Some(a), Some(b)) = (read_tag(cx, a), read_tag(cx, b)) else { return true };
    match (follow(cx, a, b), follow(cx, b, a)) {
        (Ok(answer), _) | (_, Ok(answer)) => answer,
        // Tags of different languages say nothing about each other.
        (Err(root), Err(other)) => root != other || root.is_null(),
    }
}

fn read_tag(cx: &Context, tag: Md) -> Option<Tag> {
    let mut elements = cx.tuple(tag);
    let (base, access, offset) = (elements.next()?, elements.next()?, cx.md_unsigned(elements.next()?)?);
    // In the format with sizes, a type does not start with its name.
    cx.tuple(base).next()?.as_string()?;
    Some(Tag { base, access, offset })
}

/// Whether `outer` overlaps `inner`, if its path leads through the base of `inner`, and otherwise the root at
/// which the path ends.
fn follow(cx: &Context, outer: Tag, inner: Tag) -> Result<bool, Md> {
    let (mut ty, mut offset) = (outer.base, outer.offset);
    for _ in 0..MAX_PATH {
        if ty == inner.base {
            return Ok(offset == inner.offset || ty == outer.access || inner.base == inner.access);
        }
        let mut elements = cx.tuple(ty).skip(1);
        let members = std::iter::from_fn(|| {
            Some((elements.next()?, elements.next().and_then(|start| cx.md_unsigned(start)).unwrap_or(0)))
        });
        let Some((member, start)) = members.take_while(|&(_, start)| start <= offset).last() else {
            return Err(ty);
        };
        (ty, offset) = (member, offset - start);
    }
    Err(Md::NULL)
}
