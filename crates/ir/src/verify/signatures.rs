//! The signatures of the intrinsics that belong to no target.
//!
//! A signature is the result and then the parameters, apart by spaces. Each is one of these:
//!
//! | | |
//! | --- | --- |
//! | `void`, `i32`, `double`, `token`, `md` | that type; `md` is `metadata` |
//! | `P`, `S`, `T` | any pointer, any scalar integer, any type |
//! | `I`, `F`, `Q` | any integer, float or pointer, or a vector of them |
//! | `V`, `VI`, `VF`, `VP` | any vector, or one of integers, floats or pointers |
//! | `=1` | the same type as the entry at that position, where the result is at 0 |
//! | `e1`, `m1` | the element type of that entry, and an `i1` for each of its lanes |
//! | `I1` | integers in the shape of that entry |
//! | `{a,b}` | a struct |
//!
//! A parameter that ends in `!` must be a constant, and `...` stands for any further arguments.

use super::types::{is_mask_for, is_value_type, same_shape};
use crate::{Context, FunctionType, Type};

/// Each row has a signature and the intrinsics that share it, without `llvm.` and type suffixes.
const TABLE: &[(&str, &str)] = &[
    ("void P P S i1!", "memcpy memcpy.inline memmove"),
    ("void P i8 S i1!", "memset memset.inline"),
    ("void P P S i32!", "memcpy.element.unordered.atomic memmove.element.unordered.atomic"),
    ("void P i8 S i32!", "memset.element.unordered.atomic"),
    ("void P T S i1!", "experimental.memset.pattern"),
    ("void P", "lifetime.start lifetime.end va_start va_end stackrestore eh.sjlj.longjmp"),
    ("void P P", "va_copy stackprotector clear_cache gcroot"),
    ("P i64! P", "invariant.start"),
    ("void P i64! P", "invariant.end"),
    ("P =0", "launder.invariant.group strip.invariant.group threadlocal.address"),
    ("void i1", "assume"),
    ("I =0 =0 double!", "expect.with.probability"),
    ("void", "donothing sideeffect trap debugtrap"),
    ("void i8!", "ubsantrap"),
    ("void ...", "fake.use localescape"),
    ("i1 T", "is.constant"),
    ("S P i1! i1! i1!", "objectsize"),
    ("void md", "experimental.noalias.scope.decl dbg.label"),
    ("void md md md", "dbg.value dbg.declare"),
    ("void md md md md md md", "dbg.assign"),
    ("I =0 P P i32", "annotation"),
    ("P =0 P P i32 P", "ptr.annotation"),
    ("void P P P i32 P", "var.annotation"),
    ("T =0", "ssa.copy"),
    ("P", "stacksave stackguard addressofreturnaddress thread.pointer sponentry"),
    ("P i32!", "frameaddress returnaddress"),
    ("S md", "read_register read_volatile_register"),
    ("void md S", "write_register"),
    ("void P i32! i32! i32!", "prefetch"),
    ("i64", "readcyclecounter readsteadycounter"),
    ("Q =0 I0", "ptrmask"),
    ("P P S", "load.relative"),
    ("i32 P", "eh.typeid.for eh.sjlj.setjmp"),
    ("i32", "get.rounding"),
    ("void i32", "set.rounding"),
    ("I =0", "bswap bitreverse ctpop"),
    ("I =0 i1!", "abs ctlz cttz"),
    ("I =0 =0", "expect smax smin umax umin sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat"),
    ("I1 I =1", "scmp ucmp"),
    ("I =0 =0 =0", "fshl fshr"),
    (
        "I =0 =0 i32!",
        "smul.fix umul.fix sdiv.fix udiv.fix smul.fix.sat umul.fix.sat sdiv.fix.sat udiv.fix.sat",
    ),
    (
        "{=1,m1} I =1",
        "sadd.with.overflow uadd.with.overflow ssub.with.overflow usub.with.overflow smul.with.overflow \
         umul.with.overflow",
    ),
    ("I1 F", "fptosi.sat fptoui.sat lround llround lrint llrint"),
    (
        "F =0",
        "sqrt fabs floor ceil trunc rint nearbyint round roundeven sin cos tan asin acos atan sinh cosh tanh exp \
         exp2 exp10 log log2 log10 canonicalize arithmetic.fence",
    ),
    ("F =0 =0", "copysign minnum maxnum minimum maximum minimumnum maximumnum atan2 pow"),
    ("F =0 =0 =0", "fma fmuladd"),
    ("{=1,=1} F", "sincos sincospi modf"),
    ("F =0 S", "powi"),
    ("F =0 I0", "ldexp"),
    ("{=1,I1} F", "frexp"),
    ("m1 F i32!", "is.fpclass"),
    (
        "e1 VI",
        "vector.reduce.add vector.reduce.mul vector.reduce.and vector.reduce.or vector.reduce.xor \
         vector.reduce.smax vector.reduce.smin vector.reduce.umax vector.reduce.umin",
    ),
    ("e2 e2 VF", "vector.reduce.fadd vector.reduce.fmul"),
    ("e1 VF", "vector.reduce.fmax vector.reduce.fmin vector.reduce.fmaximum vector.reduce.fminimum"),
    ("V P m0 =0", "masked.load masked.expandload"),
    ("void V P m1", "masked.store masked.compressstore"),
    ("V VP m1 =0", "masked.gather"),
    ("void V VP m2", "masked.scatter"),
    ("V =0", "vector.reverse"),
    ("V =0 =0 i32!", "vector.splice vector.splice.left vector.splice.right"),
    ("V V i64!", "vector.extract"),
    ("V =0 V i64!", "vector.insert"),
    ("VI", "stepvector"),
    ("S", "vscale"),
    ("V S =1", "get.active.lane.mask"),
    ("i32 S i32! i1!", "experimental.get.vector.length"),
    ("V =0 i32! i32!", "matrix.transpose"),
    ("V V V i32! i32! i32!", "matrix.multiply"),
    ("V P S i1! i32! i32!", "matrix.column.major.load"),
    ("void V P S i1! i32! i32!", "matrix.column.major.store"),
    ("T ...", "experimental.deoptimize"),
    ("void i1 ...", "experimental.guard"),
    ("token", "experimental.convergence.entry experimental.convergence.anchor experimental.convergence.loop"),
    ("token i32!", "call.preallocated.setup"),
    ("P token i32!", "call.preallocated.arg"),
    ("void token", "call.preallocated.teardown"),
    ("token i64! i32! P i32! i32! ...", "experimental.gc.statepoint"),
    ("T token", "experimental.gc.result"),
    ("Q token i32! i32!", "experimental.gc.relocate"),
    ("T =0", "callbr.landingpad"),
];

/// A row of the table.
#[derive(Clone, Copy)]
pub(super) struct Signature {
    /// Without `llvm.` and type suffixes.
    pub name: &'static str,
    /// A bit for each parameter that must be a constant.
    pub immediates: u32,
    pattern: &'static str,
}

impl Signature {
    /// The signature of the intrinsic that a function of this name is.
    pub fn of(function: &[u8]) -> Option<Signature> {
        let rest = function.strip_prefix(b"llvm.")?;
        let is_stem = |name: &str| matches!(rest.strip_prefix(name.as_bytes()), Some([] | [b'.', ..]));
        let rows =
            TABLE.iter().flat_map(|&(pattern, names)| names.split(' ').map(move |name| (pattern, name)));
        let (pattern, name) = rows.filter(|&(_, name)| is_stem(name)).max_by_key(|(_, name)| name.len())?;
        let flags = pattern.split(' ').skip(1).map(|param| u32::from(param.ends_with('!')));
        Some(Signature {
            name,
            pattern,
            immediates: (0..).zip(flags).map(|(index, flag)| flag << index).sum(),
        })
    }

    pub fn admits(&self, cx: &Context, declared: &FunctionType) -> bool {
        let types = [&[declared.result], &*declared.params].concat();
        let fixed = self.pattern.trim_end_matches(" ...");
        declared.variadic == (fixed != self.pattern)
            && fixed.split(' ').count() == types.len()
            && fixed
                .split(' ')
                .zip(&types)
                .all(|(entry, &ty)| fits(cx, entry.trim_end_matches('!'), ty, &types))
    }
}

fn fits(cx: &Context, entry: &str, ty: Type, all: &[Type]) -> bool {
    let (scalar, is_vector) = (cx.scalar_type(ty), cx.as_vector(ty).is_some());
    let other = |digit: u8| all[usize::from(digit - b'0')];
    match entry.as_bytes() {
        b"md" => ty == Type::METADATA,
        b"P" => ty.is_ptr(),
        b"S" => ty.is_int(),
        b"T" => is_value_type(cx, ty) || ty == Type::VOID,
        b"I" => scalar.is_int(),
        b"F" => scalar.is_float(),
        b"Q" => scalar.is_ptr(),
        b"V" => is_vector,
        [b'V', _] => is_vector && fits(cx, &entry[1..], scalar, all),
        &[b'=', position] => ty == other(position),
        &[b'e', position] => ty == cx.scalar_type(other(position)),
        &[b'm', position] => is_mask_for(cx, ty, other(position)),
        &[b'I', position] => scalar.is_int() && same_shape(cx, ty, other(position)),
        [b'{', .., b'}'] => cx.as_struct(ty).is_some_and(|pair| {
            let entries = entry[1..entry.len() - 1].split(',');
            pair.fields().len() == 2
                && entries.zip(pair.fields()).all(|(entry, &field)| fits(cx, entry, field, all))
        }),
        _ => cx.type_name(ty) == entry,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Intrinsic;

    #[test]
    fn every_intrinsic_that_the_compiler_knows_has_a_signature() {
        for intrinsic in &Intrinsic::ALL[1..] {
            let found = Signature::of(format!("llvm.{}.i32", intrinsic.keyword()).as_bytes());
            assert_eq!(found.map(|signature| signature.name), Some(intrinsic.keyword()));
        }
    }
}
