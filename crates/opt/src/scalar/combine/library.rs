//! Calls of the C library: what they may touch, and their results where the arguments give them away.
//!
//! One function is never exchanged for another, so a breakpoint on `printf` is hit whenever the source says so.

use trueline_ir::{
    Access, Align, AttrKind, Attribute, BinaryOp, CastOp, Constant, Flags, Inst, IntPredicate,
};
use trueline_ir::{Call, MemoryEffects, MemoryLocation, Op, TailKind, Type, Value};

use super::Combiner;
use crate::scalar::fold::constant_string;
use crate::scalar::pattern::Patterns;

/// What the standard promises of a function that always returns.
struct Promise {
    arity: usize,
    memory: MemoryEffects,
    /// The result may point into the first argument. No other pointer outlives the call.
    returns_first: bool,
}

fn promise(name: &[u8]) -> Option<Promise> {
    let [reads, changes] =
        [MemoryEffects::READ, MemoryEffects::ANY].map(|kind| kind.only(MemoryLocation::Argument));
    let errno = MemoryEffects::WRITE.only(MemoryLocation::Errno);
    let heap = MemoryEffects::ANY.only(MemoryLocation::Inaccessible).union(errno);
    let (arity, memory, returns_first) = match name {
        b"strlen" => (1, reads, false),
        b"strcmp" | b"strnlen" | b"strspn" | b"strcspn" => (2, reads, false),
        b"strncmp" | b"memcmp" | b"bcmp" => (3, reads, false),
        b"strchr" | b"strrchr" | b"strstr" | b"strpbrk" => (2, reads, true),
        b"memchr" => (3, reads, true),
        b"strcpy" | b"strcat" => (2, changes, true),
        b"strncpy" | b"strncat" => (3, changes, true),
        b"malloc" => (1, heap, false),
        b"calloc" => (2, heap, false),
        b"free" => (1, heap.union(changes), false),
        _ => match name.strip_suffix(b"f").unwrap_or(name) {
            b"sqrt" | b"sin" | b"cos" | b"tan" | b"asin" | b"acos" | b"atan" | b"exp" | b"exp2" | b"log"
            | b"log2" | b"log10" => (1, errno, false),
            b"pow" | b"fmod" | b"atan2" | b"ldexp" => (2, errno, false),
            _ => return None,
        },
    };
    Some(Promise { arity, memory, returns_first })
}

impl Combiner<'_> {
    pub(super) fn library_call(&mut self, inst: Inst) -> Option<Value> {
        let name = self.cx.bytes(self.cx.global(self.func.direct_callee(self.cx, inst)?).name);
        let promise = promise(name).filter(|_| self.view().library_function(inst).is_some())?;
        let call = *self.func.op(inst).as_call()?;
        if self.func.operands(inst).len() != 1 + promise.arity || call.tail == TailKind::MustTail {
            return None;
        }
        self.annotate(inst, call, &promise).or_else(|| self.evaluate(inst, name))
    }

    fn annotate(&mut self, inst: Inst, call: Call, promise: &Promise) -> Option<Value> {
        let (cx, known) = (self.cx, self.func.call_memory_effects(self.cx, inst));
        let memory = known.intersection(promise.memory);
        if memory == known {
            return None;
        }
        let mut sets = cx.attr_sets(call.attrs).clone();
        let added = [
            Attribute::Int(AttrKind::Memory, memory.0),
            Attribute::Flag(AttrKind::WillReturn),
            Attribute::Flag(AttrKind::NoUnwind),
        ];
        sets.function = cx.attr_set(cx.attrs(sets.function).all().iter().cloned().chain(added));
        sets.params.resize(promise.arity, Default::default());
        for (index, set) in sets.params.iter_mut().enumerate().skip(promise.returns_first.into()) {
            if self.type_of(self.func.operand(inst, 1 + index)).is_ptr() {
                *set = cx.with_attr(*set, Attribute::Int(AttrKind::Captures, 0));
            }
        }
        self.func.set_op(inst, Op::Call(Call { attrs: cx.attr_list(sets), ..call }));
        Some(inst.into())
    }

    fn evaluate(&mut self, inst: Inst, name: &[u8]) -> Option<Value> {
        let (cx, ty) = (self.cx, self.result_type());
        let text = |value: Value| constant_string(cx, value.as_const()?);
        let number = |value: i64| ty.is_int().then(|| cx.const_int(ty, value).into());
        match (name, &self.func.operands(inst)[1..]) {
            (b"strlen", &[string]) => number(text(string)?.len() as i64),
            (b"strcmp", &[a, b]) => number(text(a)?.cmp(text(b)?) as i64),
            (b"strncmp" | b"memcmp" | b"bcmp", &[.., size]) if self.is_zero(size) => number(0),
            (b"memcmp" | b"bcmp", &[a, b, size]) if ty == Type::I32 => self.compare_bytes(inst, [a, b], size),
            (b"pow" | b"powf", &[x, exponent]) => {
                let two = match ty {
                    Type::F32 => 2f32.to_bits().into(),
                    Type::F64 => 2f64.to_bits().into(),
                    _ => return None,
                };
                // Only `errno` could tell the difference, after an overflow.
                let is_square =
                    cx.constant(exponent.as_const()?) == Constant::Float(two) && self.type_of(x) == ty;
                let is_silent = !self.func.call_memory_effects(cx, inst).writes();
                (is_square && is_silent).then(|| self.make_binary(BinaryOp::FMul, x, x))
            }
            _ => None,
        }
    }

    /// A `memcmp` of a few bytes whose result is only compared with zero.
    fn compare_bytes(&mut self, inst: Inst, pointers: [Value; 2], size: Value) -> Option<Value> {
        let size = self.int(size)?.unsigned().try_into().ok().filter(|size| (1..=16u32).contains(size))?;
        let is_zero_test =
            |user: Inst| self.icmp(user.into()).is_some_and(|(is, _, y)| is.is_equality() && self.is_zero(y));
        if !self.func.users(inst).all(is_zero_test)
            || !pointers.iter().all(|&pointer| self.is_flat_pointer(pointer))
        {
            return None;
        }
        // Two words, which may overlap, cover the bytes.
        let width = (1 << size.ilog2()).min(8);
        let word = Type::int(8 * width);
        let mut difference = self.zero(word);
        for offset in std::iter::once(0).chain((size > width).then(|| size - width)) {
            let [a, b] = pointers.map(|pointer| {
                let address = self.make_offset(pointer, offset.into(), Flags::empty());
                self.make(Op::Load(Access::plain(Align::ONE)), Flags::empty(), word, &[address])
            });
            let differing = self.make_binary(BinaryOp::Xor, a, b);
            difference = self.make_binary(BinaryOp::Or, difference, differing);
        }
        let differs = self.make_icmp(IntPredicate::Ne, difference, self.zero(word));
        let result = self.make_cast(CastOp::ZExt, differs, Type::I32);
        // A variable that holds the result would show the wrong number, so its records go with the call.
        self.enqueue_users(inst);
        self.func.replace_real_uses(inst, result);
        self.erase_current()
    }
}
