//! Calls to intrinsics: what their arguments must be, beyond their types.

use super::signatures::Signature;
use super::types::same_shape;
use super::{Check, Checker, global_name};
use crate::{AttrKind, Call, Constant, Context, Function, GlobalId, Inst, Op, Type, Value};

/// The starts of the names of the intrinsics that may unwind.
const INVOKABLE: [&str; 9] = [
    "donothing",
    "experimental.patchpoint",
    "experimental.gc.statepoint",
    "coro.resume",
    "coro.destroy",
    "coro.await.suspend",
    "seh.",
    "wasm.rethrow",
    "wasm.throw",
];

/// The starts of the names of the intrinsics that take their type from an `elementtype` attribute.
const TYPED_BY_ATTRIBUTE: [&str; 11] = [
    "preserve.array.access.index",
    "preserve.struct.access.index",
    "experimental.gc.statepoint",
    "aarch64.ldxr",
    "aarch64.ldaxr",
    "aarch64.stxr",
    "aarch64.stlxr",
    "arm.ldrex.",
    "arm.ldaex.",
    "arm.strex.",
    "arm.stlex.",
];

/// A call whose arguments have the types of the intrinsic's signature.
struct Use<'a> {
    cx: &'a Context,
    func: &'a Function,
    inst: Inst,
    call: &'a Call,
    arguments: &'a [Value],
}

impl Checker<'_> {
    pub(super) fn intrinsic_call(&mut self, func: &Function, inst: Inst, call: &Call) -> Check {
        let cx = self.cx;
        let Some(id) = func.operand(inst, 0).as_global() else { return Ok(()) };
        let (callee, name) = (cx.global(id), || global_name(cx, id));
        let signature = self.signature(id)?;
        // Other targets have retired intrinsics that were called loosely, and no stage of ours looks at those.
        let is_ours = || signature.is_some() || cx.bytes(callee.name).starts_with(b"llvm.x86.");
        require!(
            callee.value_type == call.function_type || !is_ours(),
            "{} is called with another type than it has",
            name()
        );
        let arguments = func.call_args(cx, inst);

        let declared = callee.as_function().map(|function| function.attrs).unwrap_or_default();
        let immediates = signature.map_or(0, |signature| signature.immediates);
        for (index, argument) in arguments.iter().enumerate() {
            let is_immediate = immediates.unbounded_shr(index as u32) & 1 != 0
                || cx.param_attrs(declared, index).has(AttrKind::ImmArg);
            let is_number =
                |id| matches!(cx.constant(id), Constant::Int(_) | Constant::WideInt(_) | Constant::Float(_));
            require!(
                !is_immediate || argument.as_const().is_some_and(is_number),
                "argument {index} of {} must be a constant number",
                name()
            );
        }

        let is_among = |stems: &[&str]| {
            stems.iter().any(|stem| cx.bytes(callee.name)["llvm.".len()..].starts_with(stem.as_bytes()))
        };
        require!(
            !matches!(func.op(inst), Op::Invoke(_)) || is_among(&INVOKABLE),
            "{} cannot be invoked",
            name()
        );
        let call_site = Use { cx, func, inst, call, arguments };
        let expectation = match signature {
            Some(signature) if signature.name != "experimental.gc.statepoint" => {
                call_site.unmet(self, signature.name)
            }
            _ if is_among(&TYPED_BY_ATTRIBUTE) => {
                let has_type = (0..arguments.len())
                    .any(|index| cx.param_attrs(call.attrs, index).has(AttrKind::ElementType));
                (!has_type).then_some("an 'elementtype' on its pointer")
            }
            _ if is_among(&["experimental.constrained."]) => call_site.unmet_for_strict_float(),
            _ => None,
        };
        require!(expectation.is_none(), "{} needs {}", name(), expectation.unwrap_or_default());
        Ok(())
    }

    fn signature(&mut self, id: GlobalId) -> Check<Option<Signature>> {
        if let Some(&known) = self.intrinsics.get(&id) {
            return Ok(known);
        }
        let (cx, global) = (self.cx, self.cx.global(id));
        let signature = Signature::of(cx.bytes(global.name));
        require!(
            signature.is_none_or(|signature| signature.admits(cx, cx.signature(global.value_type))),
            "the intrinsic {} cannot have the type {}",
            global_name(cx, id),
            cx.type_name(global.value_type)
        );
        self.intrinsics.insert(id, signature);
        Ok(signature)
    }
}

impl Use<'_> {
    /// What the intrinsic called `name` needs and does not get.
    fn unmet(&self, checker: &mut Checker<'_>, name: &str) -> Option<&'static str> {
        let &Use { cx, func, inst, arguments, .. } = self;
        let result = func.result_type(inst);
        let ty = |index: usize| func.value_type(cx, arguments[index]);
        let number = |index: usize| arguments[index].as_const().and_then(|id| cx.as_signed(id)).unwrap_or(-1);
        let lanes = |ty: Type| cx.as_vector(ty).map_or(0, |vector| i64::from(vector.len));
        let lane_bits = |ty: Type| cx.scalar_type(ty).int_bits().unwrap_or(0);
        let is_slot = |index: usize| {
            arguments[index].as_inst().is_some_and(|slot| matches!(func.op(slot), Op::Alloca(_)))
        };
        let caller = cx.global(func.global());
        let (is_met, expectation) = match name {
            "lifetime.start" | "lifetime.end" => {
                let is_poison =
                    || arguments[0].as_const().is_some_and(|id| cx.constant(id) == Constant::Poison);
                (is_slot(0) || is_poison(), "an 'alloca' or poison")
            }
            "va_start" => (cx.signature(caller.value_type).variadic, "a variadic function"),
            "threadlocal.address" => (
                arguments[0].as_global().is_some_and(|id| cx.global(id).thread_local.is_some()),
                "a thread-local global",
            ),
            "stackprotector" => (is_slot(1), "an 'alloca' to store into"),
            "gcroot" => (
                is_slot(0) && caller.as_function().is_some_and(|own| !own.gc.is_empty()),
                "an 'alloca' and a 'gc'",
            ),
            "prefetch" => (
                (0..2).contains(&number(1)) && (0..4).contains(&number(2)) && (0..2).contains(&number(3)),
                "a kind of 0 or 1, a locality of 0 to 3, and a cache of 0 or 1",
            ),
            "bswap" => (lane_bits(result).is_multiple_of(16), "an even number of bytes"),
            "scmp" | "ucmp" => (lane_bits(result) >= 2, "a result of at least two bits"),
            "is.fpclass" => ((0..1 << 10).contains(&number(1)), "a mask of the ten classes"),
            "ptrmask" => {
                let space = cx.scalar_type(result).address_space().unwrap_or(0);
                (
                    lane_bits(ty(1)) == cx.data_layout().index_bits(space),
                    "a mask as wide as the pointer's index",
                )
            }
            "masked.gather" => (same_shape(cx, result, ty(0)), "one pointer for each lane"),
            "masked.scatter" => (same_shape(cx, ty(0), ty(1)), "one pointer for each lane"),
            "memcpy.element.unordered.atomic"
            | "memmove.element.unordered.atomic"
            | "memset.element.unordered.atomic" => {
                let size = number(3) as u64;
                let is_aligned = |index| {
                    cx.param_attrs(self.call.attrs, index).align().is_some_and(|align| align.bytes() >= size)
                };
                let are_aligned = is_aligned(0) && (!ty(1).is_ptr() || is_aligned(1));
                (
                    size.is_power_of_two() && are_aligned,
                    "an element size that is a power of two, and pointers aligned to it",
                )
            }
            "experimental.memset.pattern" => {
                (checker.require_sized(ty(1), "").is_ok(), "a pattern with a size")
            }
            "vector.splice" => (
                !is_fixed(cx, result) || (-lanes(result)..lanes(result)).contains(&number(2)),
                "an index within the vector",
            ),
            "vector.splice.left" | "vector.splice.right" => {
                let end = lanes(result) + i64::from(name.ends_with("right"));
                (!is_fixed(cx, result) || (0..end).contains(&number(2)), "an index within the vector")
            }
            "vector.extract" | "vector.insert" => {
                let (whole, part) = if name.ends_with("insert") { (result, ty(1)) } else { (ty(0), result) };
                let index = number(arguments.len() - 1);
                let is_inside = !is_fixed(cx, whole) || index <= lanes(whole) - lanes(part);
                let is_part = cx.scalar_type(whole) == cx.scalar_type(part)
                    && index >= 0
                    && index % lanes(part).max(1) == 0;
                (is_part && is_inside, "a part that lies in the vector at a multiple of its length")
            }
            "stepvector" => (lane_bits(result) >= 8, "lanes of at least eight bits"),
            "get.active.lane.mask" => (lane_bits(result) == 1, "lanes of i1"),
            "experimental.get.vector.length" => (number(1) > 0, "a positive factor"),
            "matrix.transpose" => (number(1) * number(2) == lanes(result), "a shape that fills its vector"),
            "matrix.multiply" => (number(2) * number(4) == lanes(result), "a shape that fills its vector"),
            "matrix.column.major.load" => {
                (number(3) * number(4) == lanes(result), "a shape that fills its vector")
            }
            "matrix.column.major.store" => {
                (number(4) * number(5) == lanes(ty(0)), "a shape that fills its vector")
            }
            "experimental.deoptimize" => {
                let returns = func.next(inst).is_some_and(|next| *func.op(next) == Op::Ret);
                (returns && self.has_bundle("deopt"), "a \"deopt\" bundle, and a 'ret' after it")
            }
            "experimental.guard" => (self.has_bundle("deopt"), "a \"deopt\" bundle"),
            "experimental.convergence.entry" | "experimental.convergence.anchor" => {
                (!self.has_bundle("convergencectrl"), "no \"convergencectrl\" bundle")
            }
            "experimental.convergence.loop" => {
                (self.has_bundle("convergencectrl"), "a \"convergencectrl\" bundle")
            }
            "call.preallocated.arg" => (
                cx.function_attrs(self.call.attrs).has(AttrKind::Preallocated),
                "the attribute 'preallocated'",
            ),
            _ => return None,
        };
        (!is_met).then_some(expectation)
    }

    /// The last argument says how exceptions behave, and the one before may give the rounding mode.
    fn unmet_for_strict_float(&self) -> Option<&'static str> {
        let cx = self.cx;
        let text = |argument: &Value| match cx.constant(argument.as_const()?) {
            Constant::Metadata(md) => Some(cx.text(md.as_string()?)),
            _ => None,
        };
        let mut modes = self.arguments.iter().rev().map(text);
        let (exceptions, rounding) = (modes.next().flatten(), modes.next().flatten());
        let is_rounding = |mode: &str| {
            ["dynamic", "tonearest", "tonearestaway", "downward", "upward", "towardzero"].contains(&mode)
        };
        let is_valid =
            matches!(exceptions.as_deref(), Some("fpexcept.ignore" | "fpexcept.maytrap" | "fpexcept.strict"))
                && rounding.is_none_or(|mode| {
                    mode.strip_prefix("round.").is_some_and(is_rounding)
                        || crate::FloatPredicate::from_keyword(&mode).is_some()
                });
        (!is_valid).then_some("a valid rounding mode and exception behaviour")
    }

    fn has_bundle(&self, tag: &str) -> bool {
        self.cx.bundles(self.call.bundles).iter().any(|bundle| self.cx.bytes(bundle.tag) == tag.as_bytes())
    }
}

fn is_fixed(cx: &Context, vector: Type) -> bool {
    cx.as_vector(vector).is_some_and(|vector| !vector.scalable)
}
