//! Lists what a function does with a stack slot, if all of it is at known offsets.

use std::ops::Range;

use trueline_ir::{Context, Function, Inst, Intrinsic, Op, Type, TypeKind, Use, Value, constant_gep_offset};

/// The uses of one slot. It is reused from slot to slot for its memory.
#[derive(Default)]
pub(super) struct Survey {
    /// The slot and the addresses computed from it, each after its base and with its offset.
    pub addresses: Vec<(Inst, i64)>,
    pub accesses: Vec<Access>,
    pub size: u64,
}

/// One use of some bytes of the slot.
#[derive(Clone)]
pub(super) struct Access {
    pub inst: Inst,
    pub kind: Kind,
    pub bytes: Range<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Load(Type),
    Store(Type),
    /// The source of a `memcpy` or `memmove`.
    CopyOut,
    /// Their destination.
    CopyIn,
    Fill(u8),
    LifetimeStart,
    LifetimeEnd,
    /// `llvm.fake.use` of the address, which is taken to ask for the contents.
    KeepAlive,
}

impl Access {
    /// The type of a load or store.
    pub fn ty(&self) -> Option<Type> {
        if let Kind::Load(ty) | Kind::Store(ty) = self.kind { Some(ty) } else { None }
    }

    /// Whether bytes are read or written.
    pub fn moves_data(&self) -> bool {
        !matches!(self.kind, Kind::LifetimeStart | Kind::LifetimeEnd | Kind::KeepAlive)
    }
}

impl Survey {
    /// Surveys a static `alloca`, or gives the use that keeps it in memory.
    pub fn take(&mut self, cx: &Context, func: &Function, alloca: Inst) -> Result<(), Inst> {
        self.size = func.static_alloca_size(cx, alloca).ok_or(alloca)?;
        self.accesses.clear();
        self.addresses.clear();
        self.addresses.push((alloca, 0));
        let mut next = 0;
        while let Some(&(address, offset)) = self.addresses.get(next) {
            for operand in func.uses(address) {
                self.note(cx, func, operand, offset).ok_or(operand.user)?;
            }
            next += 1;
        }
        // A copy within the slot would have to be rewritten from both ends at once.
        let copies =
            |kind| self.accesses.iter().filter(move |access| access.kind == kind).map(|access| access.inst);
        let mut incoming: Vec<Inst> = copies(Kind::CopyIn).collect();
        incoming.sort_unstable();
        copies(Kind::CopyOut).find(|copy| incoming.binary_search(copy).is_ok()).map_or(Ok(()), Err)
    }

    pub fn alloca(&self) -> Inst {
        self.addresses[0].0
    }

    /// The type of every load and store, if the slot is used as one scalar and nothing else.
    pub fn only_type(&self, cx: &Context) -> Option<Type> {
        let mut moves = self.accesses.iter().filter(|access| access.moves_data());
        let Some(first) = moves.next() else { return Some(Type::I8) };
        let ty = first.ty().filter(|&ty| first.bytes.start == 0 && !cx.is_aggregate(ty))?;
        moves.all(|access| access.ty() == Some(ty) && access.bytes.start == 0).then_some(ty)
    }

    /// How many bytes of the slot a value of its only type stands for, padding included.
    pub fn size_as(&self, cx: &Context, ty: Type) -> u64 {
        cx.alloc_size(ty).min(self.size)
    }

    fn note(&mut self, cx: &Context, func: &Function, Use { user, index }: Use, offset: i64) -> Option<()> {
        let sized =
            |kind: fn(Type) -> Kind, ty| has_fixed_size(cx, ty).then(|| (kind(ty), cx.store_size(ty)));
        let (kind, size) = match *func.op(user) {
            Op::Load(access) if access.is_plain() => sized(Kind::Load, func.result_type(user))?,
            Op::Store(access) if access.is_plain() && index == 0 => {
                sized(Kind::Store, func.value_type(cx, func.operand(user, 1)))?
            }
            Op::Gep { source } if func.result_type(user).is_ptr() && has_fixed_size(cx, source) => {
                let step = constant_gep_offset(cx, source, func.operands(user)[1..].iter().copied())?;
                self.addresses.push((user, offset.checked_add(step)?));
                return Some(());
            }
            Op::Call(_) => {
                let whole = |kind| Access { inst: user, kind, bytes: 0..self.size };
                let marker = match func.intrinsic(cx, user)? {
                    Intrinsic::LifetimeStart if offset == 0 => whole(Kind::LifetimeStart),
                    Intrinsic::LifetimeEnd if offset == 0 => whole(Kind::LifetimeEnd),
                    Intrinsic::FakeUse if func.operands(user).len() == 2 => whole(Kind::KeepAlive),
                    _ => return self.push(user, offset, transfer(cx, func, user, index)?),
                };
                self.accesses.push(marker);
                return Some(());
            }
            _ => return None,
        };
        self.push(user, offset, (kind, size))
    }

    fn push(&mut self, inst: Inst, offset: i64, (kind, size): (Kind, u64)) -> Option<()> {
        let start = u64::try_from(offset).ok()?;
        let end = start.checked_add(size).filter(|&end| end <= self.size)?;
        self.accesses.push(Access { inst, kind, bytes: start..end });
        Some(())
    }
}

/// What a `memcpy`, `memmove` or `memset` does through its operand `index`, and to how many bytes.
fn transfer(cx: &Context, func: &Function, call: Inst, index: usize) -> Option<(Kind, u64)> {
    use Intrinsic::{Memcpy, MemcpyInline, Memmove, Memset, MemsetInline};
    let number = |index| cx.as_unsigned(func.operand(call, index).as_const()?);
    let kind = match (func.intrinsic(cx, call)?, index) {
        (Memcpy | MemcpyInline | Memmove, 1) => Kind::CopyIn,
        (Memcpy | MemcpyInline | Memmove, 2) => Kind::CopyOut,
        (Memset | MemsetInline, 1) => Kind::Fill(number(2)? as u8),
        _ => return None,
    };
    (func.operand(call, 4) == Value::FALSE).then_some((kind, number(3)?))
}

fn has_fixed_size(cx: &Context, ty: Type) -> bool {
    match cx.type_kind(ty) {
        TypeKind::Vector(vector) => !vector.scalable,
        TypeKind::Target(_) | TypeKind::X86Amx => false,
        _ => true,
    }
}
