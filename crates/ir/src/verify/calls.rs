//! Calls: their arguments, operand bundles, inline assembly and guaranteed tail calls.

use super::operations::Operation;
use super::types::is_value_type;
use super::{Check, Checker, global_name};
use crate::{
    AttrKind, AttrList, Call, CallingConv, CastOp, Constant, Context, Function, InlineAsm, Inst, Op,
    TailKind, Type, Value,
};

const SWIFT_TAIL: CallingConv = CallingConv(20);

/// The bundles that a call may have only one of.
const SINGLE_BUNDLES: [&str; 9] = [
    "deopt",
    "gc-transition",
    "funclet",
    "cfguardtarget",
    "ptrauth",
    "kcfi",
    "preallocated",
    "gc-live",
    "clang.arc.attachedcall",
];

/// The attributes that decide where an argument is passed.
const PASSING: [AttrKind; 10] = {
    use AttrKind::*;
    [StructRet, ByVal, SwiftSelf, SwiftAsync, AlignStack, InAlloca, InReg, SwiftError, Preallocated, ByRef]
};

impl Checker<'_> {
    pub(super) fn call(
        &mut self,
        func: &Function,
        inst: Inst,
        call: &Call,
        operation: &Operation<'_>,
    ) -> Check {
        let (cx, &Operation { op, operands, types, result }) = (self.cx, operation);
        let signature = cx.signature(call.function_type);
        let labels = types.iter().filter(|&&ty| ty == Type::LABEL).count();
        let has_right_labels = match op {
            Op::Invoke(_) => labels == 2,
            Op::CallBr(_) => labels > 0,
            _ => labels == 0,
        };
        require!(
            has_right_labels && types[types.len() - labels..].iter().all(|&ty| ty == Type::LABEL),
            "a block cannot be an argument"
        );
        require!(types[0].is_ptr(), "the callee must be a pointer, not {}", cx.type_name(types[0]));
        require!(result == signature.result, "a call must give the result of its function type");

        let arguments = func.call_args(cx, inst);
        let (argument_types, params) = (&types[1..][..arguments.len()], &signature.params);
        require!(
            arguments.len() == params.len() || signature.variadic && arguments.len() > params.len(),
            "a call passes {} arguments for {} parameters",
            arguments.len(),
            params.len()
        );
        for (index, (&given, &param)) in argument_types.iter().zip(params).enumerate() {
            let is_wrapped_local = param == Type::METADATA && !arguments[index].is_const();
            let names = |ty| cx.type_name(ty);
            require!(
                given == param || is_wrapped_local,
                "argument {index} is {}, not {}",
                names(given),
                names(param)
            );
        }
        self.attribute_list(call.attrs, call.function_type, argument_types)?;

        let callee = operands[0].as_global().filter(|&callee| cx.global(callee).as_function().is_some());
        if func.intrinsic(cx, inst).is_some() {
            self.intrinsic_call(func, inst, call)?;
        } else {
            let is_ordinary = |&ty: &Type| is_value_type(cx, ty) && ty != Type::TOKEN;
            require!(
                argument_types.iter().chain(params).all(is_ordinary)
                    && !matches!(result, Type::TOKEN | Type::X86_AMX),
                "only an intrinsic can take metadata or a token, or give a token or x86_amx"
            );
        }
        let asm = operands[0].as_const().and_then(|callee| match cx.constant(callee) {
            Constant::InlineAsm(asm) => Some(asm),
            _ => None,
        });
        if let Some(asm) = asm {
            check_inline_asm(
                cx,
                asm,
                call,
                argument_types,
                labels.checked_sub(1).filter(|_| matches!(op, Op::CallBr(_))),
            )?;
        } else if func.intrinsic(cx, inst).is_none() {
            require!(!matches!(op, Op::CallBr(_)), "'callbr' can only call inline assembly");
            self.call_site_attributes(func, call, arguments)?;
        }
        if cx.function_attrs(call.attrs).has(AttrKind::Speculatable) {
            let is_backed =
                callee.is_some_and(|callee| cx.global_function_attrs(callee).has(AttrKind::Speculatable));
            require!(is_backed, "a call can only be speculatable if its callee is");
        }
        if call.tail == TailKind::MustTail {
            require!(asm.is_none(), "inline assembly cannot be a musttail call");
            check_must_tail(cx, func, inst, call)?;
        }
        self.bundles(func, call, &operands[1 + arguments.len()..], callee.is_some())
    }

    /// What a call to anything but an intrinsic or inline assembly may say of its arguments.
    fn call_site_attributes(&self, func: &Function, call: &Call, arguments: &[Value]) -> Check {
        let cx = self.cx;
        let sets = cx.attr_sets(call.attrs);
        require!(
            !cx.attrs(sets.function).has(AttrKind::Preallocated),
            "only llvm.call.preallocated.arg can be called with the function attribute 'preallocated'"
        );
        for (&set, &argument) in sets.params.iter().zip(arguments) {
            let attrs = cx.attrs(set);
            for kind in [AttrKind::ImmArg, AttrKind::ElementType] {
                require!(!attrs.has(kind), "'{}' is only for calls to intrinsics", kind.keyword());
            }
            let is_slot = || argument.as_inst().is_some_and(|slot| matches!(func.op(slot), Op::Alloca(_)));
            for mark in [AttrKind::SwiftError, AttrKind::InAlloca] {
                let must_be_marked = attrs.has(mark) && (mark == AttrKind::SwiftError || is_slot());
                let keyword = mark.keyword();
                require!(
                    !must_be_marked || self.is_marked(func, argument, mark),
                    "a value passed as '{keyword}' must itself be '{keyword}'"
                );
            }
        }
        Ok(())
    }

    fn bundles(&self, func: &Function, call: &Call, mut operands: &[Value], is_direct: bool) -> Check {
        let cx = self.cx;
        let mut seen = [false; SINGLE_BUNDLES.len()];
        for bundle in cx.bundles(call.bundles) {
            let (tag, inputs) =
                (cx.text(bundle.tag), operands.split_off(..bundle.len as usize).unwrap_or_default());
            if let Some(index) = SINGLE_BUNDLES.iter().position(|single| *single == tag) {
                require!(!std::mem::replace(&mut seen[index], true), "a call has two \"{tag}\" bundles");
            }
            let is_i32 = |value: Value| value.is_const() && func.value_type(cx, value) == Type::I32;
            let op_of = |value: Value| value.as_inst().map(|inst| func.op(inst));
            let is_valid = match (&*tag, inputs) {
                ("funclet", &[pad]) => matches!(op_of(pad), Some(Op::CatchPad | Op::CleanupPad)),
                ("kcfi", &[hash]) => is_i32(hash),
                ("ptrauth", &[key, extra]) => {
                    !is_direct && is_i32(key) && func.value_type(cx, extra) == Type::I64
                }
                ("preallocated" | "convergencectrl", &[token]) => {
                    func.value_type(cx, token) == Type::TOKEN
                        && token.as_inst().is_some_and(|maker| func.intrinsic(cx, maker).is_some())
                }
                ("clang.arc.attachedcall", [callee]) => callee.as_global().is_some(),
                ("cfguardtarget", [_]) => true,
                ("funclet" | "kcfi" | "ptrauth" | "preallocated" | "convergencectrl", _) => false,
                ("clang.arc.attachedcall" | "cfguardtarget", _) => false,
                _ => {
                    inputs
                        .iter()
                        .filter_map(|input| input.as_const())
                        .try_for_each(|input| self.address_use(input))?;
                    true
                }
            };
            require!(is_valid, "the bundle \"{tag}\" has invalid operands");
        }
        Ok(())
    }

    /// Checks a constant that is used as a value, and not called.
    #[inline]
    pub(super) fn address_use(&self, constant: crate::ConstId) -> Check {
        let Some(id) = constant.as_global() else { return Ok(()) };
        let global = self.cx.global(id);
        let is_special = match global.as_function() {
            Some(function) => function.intrinsic.is_some(),
            None => {
                global.linkage == crate::Linkage::Appending
                    && super::globals::is_special_list(self.cx, global)
            }
        };
        require!(!is_special, "the address of {} cannot be taken", global_name(self.cx, id));
        Ok(())
    }
}

/// `labels` is the number of indirect targets, if this is a `callbr`.
fn check_inline_asm(
    cx: &Context,
    asm: &InlineAsm,
    call: &Call,
    arguments: &[Type],
    labels: Option<usize>,
) -> Check {
    let (mut inputs, mut outputs, mut label_constraints) = (0, 0, 0);
    for constraint in cx.bytes(asm.constraints).split(|&byte| byte == b',') {
        let is_indirect = match constraint {
            [] | [b'~', ..] => continue,
            [b'!', ..] => {
                label_constraints += 1;
                continue;
            }
            [b'=', b'*', ..] | [b'*', ..] => true,
            [b'=', ..] => {
                outputs += 1;
                continue;
            }
            _ => false,
        };
        let has_element_type = cx.param_attrs(call.attrs, inputs).has(AttrKind::ElementType);
        require!(
            has_element_type == is_indirect,
            "argument {inputs} of inline assembly must have 'elementtype' exactly if its constraint is indirect"
        );
        inputs += 1;
    }
    let result = cx.signature(call.function_type).result;
    let results =
        cx.as_struct(result).map_or(usize::from(result != Type::VOID), |result| result.fields().len());
    require!(
        asm.function_type == call.function_type && inputs == arguments.len() && outputs == results,
        "the constraints of inline assembly do not match its arguments and results"
    );
    require!(
        label_constraints == labels.unwrap_or(0),
        "inline assembly needs one label constraint for each indirect target of a 'callbr'"
    );
    Ok(())
}

fn check_must_tail(cx: &Context, func: &Function, inst: Inst, call: &Call) -> Check {
    let (mut value, mut next) = (inst, func.next(inst));
    if let Some(cast) = next.filter(|&cast| *func.op(cast) == Op::Cast(CastOp::BitCast)) {
        require!(func.operands(cast) == [inst.into()], "a cast after a musttail call must be of its result");
        (value, next) = (cast, func.next(cast));
    }
    let is_result = |returned: &Value| {
        *returned == value.into() || returned.as_const().is_some_and(|constant| cx.is_undefined(constant))
    };
    require!(
        next.is_some_and(|ret| *func.op(ret) == Op::Ret && func.operands(ret).iter().all(is_result)),
        "a musttail call must be followed by a 'ret' of its result"
    );

    let global = cx.global(func.global());
    let (conv, attrs) =
        global.as_function().map_or((call.conv, AttrList::EMPTY), |own| (own.conv, own.attrs));
    let (caller, callee) = (cx.signature(global.value_type), cx.signature(call.function_type));
    require!(
        conv == call.conv && caller.variadic == callee.variadic && caller.result == callee.result,
        "a musttail call must have its caller's calling convention, result type and variadic-ness"
    );
    if conv == CallingConv::TAIL || conv == SWIFT_TAIL {
        let sets = [attrs, call.attrs].into_iter().flat_map(|list| &cx.attr_sets(list).params);
        let banned =
            sets.flat_map(|&set| PASSING[5..].iter().filter(move |&&kind| cx.attrs(set).has(kind))).next();
        require!(
            banned.is_none(),
            "a musttail call in this convention cannot pass '{}'",
            banned.map_or("", |kind| kind.keyword())
        );
        require!(!caller.variadic, "a musttail call in this convention cannot be variadic");
        return Ok(());
    }
    let is_intrinsic = func.intrinsic(cx, inst).is_some();
    require!(
        is_intrinsic || caller.params == callee.params,
        "a musttail call must have its caller's parameter types"
    );
    for index in 0..caller.params.len() {
        let (own, passed) = (cx.param_attrs(attrs, index), cx.param_attrs(call.attrs, index));
        require!(
            PASSING.iter().all(|&kind| own.get(kind) == passed.get(kind))
                && (!own.has(AttrKind::ByVal) || own.align() == passed.align()),
            "a musttail call must pass argument {index} the way that its caller receives it"
        );
    }
    Ok(())
}
