//! Decides where to cut a stack slot, and which type holds each piece.
//!
//! The cuts are where accesses start and end, except inside an access that cannot be put together from
//! parts: one of a pointer, a float or a vector. Smaller accesses within such a piece extract and insert.

use std::ops::Range;

use smallvec::SmallVec;
use trueline_ir::{Context, Function, Op, Type, TypeKind};

use super::survey::{Access, Kind, Survey};

/// The most bytes without a load or store of their own that are copied as values.
const MAX_UNTYPED_BYTES: u64 = 64;
/// The most scalars in an aggregate that is loaded or stored whole.
const MAX_LEAVES: usize = 64;
/// How many more loads and stores splitting one slot may make than it had accesses.
const MAX_GROWTH: usize = 2048;

/// Part of a slot.
#[derive(Clone)]
pub(super) struct Piece {
    pub bytes: Range<u64>,
    /// `None` if it stays in memory.
    pub ty: Option<Type>,
}

/// The bytes of a piece that an access covers, with its type if it is a load or store of just those.
type PartUse = (Range<u64>, Option<Type>);

/// A scalar within an aggregate.
pub(super) struct Leaf {
    pub offset: u64,
    pub ty: Type,
    pub path: SmallVec<[u32; 4]>,
}

/// The pieces that are accessed, in order, or `None` if the slot is best left alone.
pub(super) fn cut(cx: &Context, func: &Function, survey: &Survey) -> Option<Vec<Piece>> {
    let Op::Alloca(alloca) = func.op(survey.alloca()) else { return None };
    if cx.data_layout().big_endian {
        return None;
    }
    let accesses = scalar_accesses(cx, survey)?;
    let is_whole = |access: &Access| {
        access
            .ty()
            .is_some_and(|ty| !ty.is_int() || !is_plain_bytes(cx, ty) || !cx.is_aggregate(alloca.allocated))
    };
    let mut pieces = ranges(&accesses, is_whole);

    let mut budget = MAX_GROWTH + 2 * survey.accesses.len();
    let mut typed = vec![SmallVec::<[PartUse; 2]>::new(); pieces.len()];
    for access in &accesses {
        let covered = overlapping(&pieces, &access.bytes);
        budget = budget.checked_sub(covered.len())?;
        for index in covered {
            let part = intersection(&pieces[index].bytes, &access.bytes);
            let seen = (part.clone(), access.ty().filter(|_| part == access.bytes));
            if typed[index].len() > MAX_LEAVES || !typed[index].contains(&seen) {
                typed[index].push(seen);
            }
        }
    }

    let mut result = Vec::with_capacity(pieces.len());
    for (mut piece, uses) in pieces.drain(..).zip(typed).filter(|(_, uses)| !uses.is_empty()) {
        if uses.iter().any(|(_, ty)| ty.is_some()) {
            piece.ty = choose_type(cx, &piece.bytes, &uses);
            result.push(piece);
        } else if piece.bytes.end - piece.bytes.start <= MAX_UNTYPED_BYTES {
            cut_by_layout(cx, alloca.allocated, piece.bytes, &mut result);
        } else {
            result.push(piece);
        }
    }
    let markers = survey.accesses.iter().filter(|access| !access.moves_data()).count();
    let is_progress = result.iter().any(|piece| piece.ty.is_some());
    (is_progress && markers * result.len() <= 16 * MAX_GROWTH).then_some(result)
}

/// The accesses that move data, with aggregates taken apart.
fn scalar_accesses(cx: &Context, survey: &Survey) -> Option<Vec<Access>> {
    let mut accesses = Vec::with_capacity(survey.accesses.len());
    for access in survey.accesses.iter().filter(|access| access.moves_data()) {
        match access.ty().filter(|&ty| cx.is_aggregate(ty)) {
            None => accesses.push(access.clone()),
            Some(ty) => accesses.extend(leaves(cx, ty)?.into_iter().map(|leaf| {
                let start = access.bytes.start + leaf.offset;
                Access {
                    inst: access.inst,
                    kind: Kind::Load(leaf.ty),
                    bytes: start..start + cx.store_size(leaf.ty),
                }
            })),
        }
    }
    accesses.retain(|access| !access.bytes.is_empty());
    Some(accesses)
}

/// The stretches between the ends of accesses, where no access that must stay whole is cut.
fn ranges(accesses: &[Access], is_whole: impl Fn(&Access) -> bool) -> Vec<Piece> {
    // Each end of an access, with the furthest that a whole access starting there reaches.
    let mut ends: Vec<(u64, u64)> = Vec::with_capacity(2 * accesses.len());
    for access in accesses {
        let Range { start, end } = access.bytes;
        ends.extend([(start, if is_whole(access) { end } else { start }), (end, end)]);
    }
    ends.sort_unstable();
    let (mut cuts, mut reach) = (Vec::new(), 0);
    for (position, end) in ends {
        if position >= reach && cuts.last() != Some(&position) {
            cuts.push(position);
        }
        reach = reach.max(end);
    }
    cuts.windows(2).map(|pair| Piece { bytes: pair[0]..pair[1], ty: None }).collect()
}

/// A type from which every use of a piece can be served.
fn choose_type(cx: &Context, bytes: &Range<u64>, uses: &[PartUse]) -> Option<Type> {
    let size = bytes.end - bytes.start;
    let rank = |&ty: &Type| (cx.as_vector(ty).is_some(), ty.is_ptr(), ty.is_int());
    let exact = uses.iter().filter(|(part, _)| part == bytes).filter_map(|&(_, ty)| ty).max_by_key(rank);
    let ty = exact.or_else(|| matches!(size, 1 | 2 | 4 | 8).then(|| Type::int(8 * size as u32)))?;
    let serves = |(part, wanted): &PartUse| {
        let (offset, len) = (part.start - bytes.start, part.end - part.start);
        let is_reachable = match cx.as_vector(ty) {
            _ if len == size => true,
            Some(_) => matches!(len, 1 | 2 | 4 | 8) && offset.is_multiple_of(len) && size.is_multiple_of(len),
            None => matches!(size, 2 | 4 | 8) || ty.is_int() && size <= 16,
        };
        *wanted == Some(ty) && len == size
            || is_reachable
                && is_plain_bytes(cx, ty)
                && wanted.is_none_or(|wanted| is_plain_bytes(cx, wanted))
    };
    uses.iter().all(serves).then_some(ty)
}

/// Whether a scalar or vector is just its bytes, so that it converts to an integer and back.
fn is_plain_bytes(cx: &Context, ty: Type) -> bool {
    let scalar = cx.scalar_type(ty);
    ty == Type::PTR || (scalar.is_int() || scalar.is_float()) && cx.bit_size(scalar).is_multiple_of(8)
}

/// Cuts bytes that are only copied or filled, into the fields of the slot's type or else into words.
fn cut_by_layout(cx: &Context, allocated: Type, bytes: Range<u64>, pieces: &mut Vec<Piece>) {
    let mut start = bytes.start;
    while start < bytes.end {
        let room = bytes.end - start;
        let field =
            field_at(cx, allocated, start).filter(|&ty| is_plain_bytes(cx, ty) && cx.store_size(ty) <= room);
        let word = || Type::int(8 << room.ilog2().min(start.trailing_zeros()).min(3));
        let ty = field.filter(|&ty| cx.store_size(ty) >= cx.store_size(word())).unwrap_or_else(word);
        pieces.push(Piece { bytes: start..start + cx.store_size(ty), ty: Some(ty) });
        start += cx.store_size(ty);
    }
}

/// The scalar that starts at an offset in a type.
fn field_at(cx: &Context, mut ty: Type, mut offset: u64) -> Option<Type> {
    loop {
        match cx.type_kind(ty) {
            TypeKind::Array { element, .. } => {
                (ty, offset) = (element, offset.checked_rem(cx.alloc_size(element))?)
            }
            TypeKind::Struct(structure) => {
                let offsets = &cx.struct_layout(structure).offsets;
                let index = offsets.partition_point(|&start| start <= offset).checked_sub(1)?;
                (ty, offset) = (structure.fields()[index], offset - offsets[index]);
            }
            _ => return (offset == 0).then_some(ty),
        }
    }
}

/// The scalars of an aggregate, unless there are too many.
pub(super) fn leaves(cx: &Context, ty: Type) -> Option<Vec<Leaf>> {
    let (mut leaves, mut visited) = (Vec::new(), 0);
    let mut work = vec![Leaf { offset: 0, ty, path: SmallVec::new() }];
    while let Some(leaf) = work.pop() {
        if !cx.is_aggregate(leaf.ty) {
            leaves.push(leaf);
            continue;
        }
        let count = cx.member_count(leaf.ty)?;
        visited = count.checked_add(visited).filter(|&visited| visited <= 2 * MAX_LEAVES as u64)?;
        for index in (0..count).rev() {
            let (offset, ty) = cx.member_at(leaf.ty, index)?;
            let path = leaf.path.iter().copied().chain([index as u32]).collect();
            work.push(Leaf { offset: leaf.offset + offset, ty, path });
        }
    }
    (leaves.len() <= MAX_LEAVES).then_some(leaves)
}

/// The indices of the pieces that share bytes with a range.
pub(super) fn overlapping(pieces: &[Piece], bytes: &Range<u64>) -> Range<usize> {
    let first = pieces.partition_point(|piece| piece.bytes.end <= bytes.start);
    let end = pieces.partition_point(|piece| piece.bytes.start < bytes.end);
    first..if bytes.is_empty() { first } else { end }
}

pub(super) fn intersection(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}
