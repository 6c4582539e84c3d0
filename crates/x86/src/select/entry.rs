//! The start of a function: what its attributes ask of the frame, and its arguments.

use trueline_ir::{AttrKind, AttrList, EntityRef, Op, TailKind};

use super::call::Bound;
use super::convention::{ARGUMENT_GPRS, MAX_STACK_BYTES, Passing, Place, Taken};
use super::parts::Part;
use super::{Refusal, Selector};
use crate::mir::{Address, Anchor, Recipe, Slot, VReg};

/// Attributes that ask for code which we do not make.
const UNSUPPORTED_KINDS: [AttrKind; 5] = [
    AttrKind::SafeStack,
    AttrKind::ShadowCallStack,
    AttrKind::SpeculativeLoadHardening,
    AttrKind::FnRetThunkExtern,
    AttrKind::PresplitCoroutine,
];
const UNSUPPORTED_KEYS: [&[u8]; 12] = [
    b"split-stack",
    b"instrument-function-entry",
    b"instrument-function-entry-inlined",
    b"instrument-function-exit",
    b"instrument-function-exit-inlined",
    b"fentry-call",
    b"patchable-function",
    b"patchable-function-entry",
    b"patchable-function-prefix",
    b"use-soft-float",
    b"zero-call-used-regs",
    b"no_caller_saved_registers",
];

/// Where the function's own arguments are.
#[derive(Default)]
pub(super) struct Arguments {
    /// The first register of each.
    pub registers: Vec<VReg>,
    /// For each `byval` one, the offset of the copy among the stack arguments.
    pub copies: Vec<Option<i32>>,
    /// The address that the function returns in `rax`, where its result is in memory.
    pub result_address: Option<VReg>,
    /// What the named arguments take.
    pub taken: Taken,
    /// The registers that may hold the unnamed arguments, where they are needed.
    pub unnamed: Bound,
    /// Where `va_arg` finds those registers.
    pub save_area: Option<Slot>,
    /// Whether a tail call overwrites the stack arguments.
    has_tail_call: bool,
    in_registers: Bound,
    /// Parts that are loaded from the stack arguments at entry.
    loaded: Vec<(VReg, Part, i32)>,
}

impl Selector<'_> {
    pub(super) fn own_attrs(&self) -> AttrList {
        self.cx.global(self.func.global()).as_function().map_or(AttrList::EMPTY, |function| function.attrs)
    }

    /// Refuses a function that asks for what we cannot give, and notes what it asks of its frame.
    pub(super) fn check_function(&mut self) {
        let (cx, attrs) = (self.cx, self.cx.function_attrs(self.own_attrs()));
        self.refusal = self.unsupported_property().map(|what| Refusal { inst: None, what });
        let signature = cx.signature(cx.global(self.func.global()).value_type);
        signature.params.iter().chain([&signature.result]).for_each(|&ty| self.check_type(None, ty));

        let frame = &mut self.f.frame;
        frame.is_naked = attrs.has(AttrKind::Naked);
        frame.no_red_zone = attrs.has(AttrKind::NoRedZone);
        frame.probes_stack = attrs.string(cx, "probe-stack").is_some();
        frame.has_frame_pointer =
            !frame.is_naked && attrs.string(cx, "frame-pointer").is_some_and(|it| it != b"none");
        // Such a function does not trust its caller, and only an alignment above the ABI's is enforced.
        if attrs.has(AttrKind::AlignStack) || attrs.string(cx, "stackrealign").is_some() {
            frame.align = attrs.int(AttrKind::AlignStack).unwrap_or(0).max(32) as u32;
        }
    }

    fn unsupported_property(&self) -> Option<String> {
        let (cx, id) = (self.cx, self.func.global());
        let (function, attrs) = (cx.global(id).as_function()?, cx.global_function_attrs(id));
        let kind =
            UNSUPPORTED_KINDS.into_iter().find(|&kind| attrs.has(kind)).map(|kind| kind.keyword().into());
        let key = || {
            attrs.all().iter().find_map(|attribute| match *attribute {
                trueline_ir::Attribute::String { key, value }
                    if UNSUPPORTED_KEYS.contains(&cx.bytes(key)) =>
                {
                    (!matches!(cx.bytes(value), b"false" | b"0" | b"skip")).then(|| cx.text(key))
                }
                _ => None,
            })
        };
        let features = attrs.string(cx, "target-features").unwrap_or_default();
        let asks_for =
            |start: &str| features.split(|&byte| byte == b',').any(|it| it.starts_with(start.as_bytes()));
        let properties = [
            (!function.gc.is_empty(), "a garbage collector"),
            (function.prefix.is_some(), "prefix data"),
            (function.prologue.is_some(), "prologue data"),
            (asks_for("+retpoline"), "retpolines"),
            (asks_for("+harden-sls") || asks_for("+lvi-"), "hardening against speculation"),
            (asks_for("+soft-float"), "software floating point"),
        ];
        (kind.or_else(key).map(|name| format!("the `{name}` attribute")))
            .or_else(|| {
                properties.into_iter().find(|&(is_present, _)| is_present).map(|(_, what)| what.into())
            })
            .or_else(|| self.foreign_convention(function.conv, Some(id)))
    }

    /// Gives each argument its registers, before anything asks for them.
    pub(super) fn place_arguments(&mut self) {
        let (cx, func, attrs) = (self.cx, self.func, self.own_attrs());
        let signature = cx.signature(cx.global(func.global()).value_type);
        let has_result_in_memory = self.result_places(signature.result).is_none();
        let mut taken = Taken::new(signature.variadic, has_result_in_memory);
        self.arguments.has_tail_call = func.blocks().any(|block| self.tail_call_of(block).is_some());
        if has_result_in_memory {
            let address = self.new_registers(trueline_ir::Type::PTR);
            self.arguments.in_registers.push((address, ARGUMENT_GPRS[0]));
            self.arguments.result_address = Some(address);
        }
        for (index, &ty) in func.arg_types().iter().enumerate() {
            let attrs = cx.param_attrs(attrs, index);
            let (first, copy) = match self.pass(&mut taken, ty, attrs) {
                Passing::Copy { offset, .. } => (self.f.address_of(Anchor::Incoming, offset), Some(offset)),
                Passing::Parts(places) => {
                    let first = self.new_registers(ty);
                    for (index, (part, place)) in places.into_iter().enumerate() {
                        self.place_part(VReg::new(first.index() + index), part, place);
                    }
                    (first, None)
                }
            };
            self.arguments.registers.push(first);
            self.arguments.copies.push(copy);
            if attrs.has(AttrKind::StructRet) {
                self.arguments.result_address = Some(first);
            }
        }
        if taken.stack > MAX_STACK_BYTES {
            self.unsupported(format!("more than {MAX_STACK_BYTES} bytes of arguments"));
        }
        self.arguments.taken = taken;
        if signature.variadic && self.arguments.has_tail_call {
            self.keep_unnamed_arguments();
        }
    }

    fn place_part(&mut self, value: VReg, part: Part, place: Place) {
        match place {
            Place::Reg(reg) => self.arguments.in_registers.push((value, reg)),
            Place::Stack(offset) if self.arguments.has_tail_call => {
                self.arguments.loaded.push((value, part, offset))
            }
            Place::Stack(offset) => {
                let stored = self.f.constant(part.class, Recipe::Load(Anchor::Incoming, offset));
                self.f.alias(value, stored);
            }
        }
    }

    /// The `musttail` call that ends a block.
    pub(super) fn tail_call_of(
        &self,
        block: trueline_ir::Block,
    ) -> Option<(trueline_ir::Inst, trueline_ir::Call)> {
        let func = self.func;
        let mut before_return =
            func.insts_reversed(block).filter(|_| *func.op(func.terminator(block)) == Op::Ret);
        before_return.next()?;
        // A `bitcast` of the result may stand between.
        before_return.take(2).find_map(|inst| match *func.op(inst) {
            Op::Call(call) if call.tail == TailKind::MustTail && func.intrinsic(self.cx, inst).is_none() => {
                Some((inst, call))
            }
            _ => None,
        })
    }

    /// Emits the code that comes before that of the first instruction.
    pub(super) fn receive_arguments(&mut self) {
        let in_registers = self.arguments.in_registers.iter().chain(&self.arguments.unnamed);
        // A naked function has no frame to keep them in, and only assembly to read them.
        let is_naked = self.f.frame.is_naked;
        self.f.entry(in_registers.copied().filter(|_| !is_naked));
        for (value, part, offset) in std::mem::take(&mut self.arguments.loaded) {
            let loaded = self.load_part(part, Address::at(Anchor::Incoming).offset(offset));
            self.f.alias(value, loaded);
        }
        self.save_unnamed_arguments();
    }
}
