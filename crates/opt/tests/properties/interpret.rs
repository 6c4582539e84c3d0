//! An interpreter for integer code, written from the language reference and sharing nothing with the passes.

use trueline_ir::{
    BinaryOp, Block, CastOp, ConstId, Constant, Context, EntityRef, Flags, Function, GepStep, Inst,
};
use trueline_ir::{IntPredicate, Intrinsic, Module, Op, Type, Value, ValueKind, gep_steps};

/// An integer or address, zero-extended; `None` is poison.
pub type Datum = Option<u128>;

/// What made a run undefined.
type Outcome<T> = Result<T, &'static str>;

/// The addresses of `@g` and of the buffer that the arguments point into, and where the stack starts.
const GLOBAL: usize = 16;
const BUFFER: usize = GLOBAL + 64;
const STACK: usize = BUFFER + 128;
const MAX_BLOCKS: usize = 100_000;

/// The values that `@f` observes, followed by the bytes that it leaves. `overlap` chooses where `%q` points.
pub fn run(module: &Module, numbers: [u64; 3], overlap: u64) -> Outcome<Vec<Datum>> {
    let (cx, func) = (&module.cx, module.functions()[0]);
    let second = [BUFFER, BUFFER + 4, BUFFER + 64, GLOBAL][overlap as usize];
    let arguments =
        numbers.into_iter().chain([BUFFER as u64, second as u64]).map(|value| Some(value.into())).collect();
    let memory = (0..STACK)
        .map(|address| Some(if address < BUFFER { 0 } else { (address * 37 % 11) as u8 }))
        .collect();
    let mut machine =
        Machine { cx, func, arguments, results: vec![None; func.inst_count()], memory, seen: Vec::new() };
    let mut block = func.entry();
    for _ in 0..MAX_BLOCKS {
        let Some(next) = machine.run_block(block)? else {
            machine.seen.extend(machine.memory[GLOBAL..STACK].iter().map(|byte| byte.map(u128::from)));
            return Ok(machine.seen);
        };
        let input = |phi| (phi, machine.get(func.incoming_from(phi, block).expect("an input for each edge")));
        for (phi, value) in func.phis(next).map(input).collect::<Vec<_>>() {
            machine.results[phi.index()] = value;
        }
        block = next;
    }
    Err("it does not end")
}

fn wrap(value: u128, bits: u32) -> u128 {
    value << (128 - bits) >> (128 - bits)
}

fn signed(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

struct Machine<'a> {
    cx: &'a Context,
    func: &'a Function,
    arguments: Vec<Datum>,
    results: Vec<Datum>,
    memory: Vec<Option<u8>>,
    seen: Vec<Datum>,
}

impl Machine<'_> {
    fn bits(&self, value: Value) -> u32 {
        self.cx.bit_size(self.func.value_type(self.cx, value)) as u32
    }

    fn get(&self, value: Value) -> Datum {
        match value.kind() {
            ValueKind::Inst(inst) => self.results[inst.index()],
            ValueKind::Arg(index) => self.arguments[index as usize],
            ValueKind::Const(id) => self.constant(id),
            ValueKind::Block(_) => panic!("a block has no value"),
        }
    }

    fn constant(&self, id: ConstId) -> Datum {
        match self.cx.constant(id) {
            Constant::Int(value) => Some(value.into()),
            Constant::WideInt(&[low, high]) => Some(u128::from(high) << 64 | u128::from(low)),
            Constant::Zero | Constant::Undef => Some(0),
            Constant::Poison => None,
            Constant::Global(_) => Some(GLOBAL as u128),
            Constant::Expr(expr) => {
                let operands: Vec<Value> = expr.operands.iter().map(|&id| id.into()).collect();
                self.compute(expr.op, Flags::empty(), self.cx.const_type(id), &operands)
            }
            other => panic!("cannot interpret {other:?}"),
        }
    }

    fn bytes(&self, pointer: Value, size: usize) -> Outcome<std::ops::Range<usize>> {
        let start = self.get(pointer).ok_or("an access through poison")? as usize;
        let is_valid = start >= GLOBAL && start.saturating_add(size) <= self.memory.len();
        is_valid.then(|| start..start + size).ok_or("an access out of bounds")
    }

    /// Runs a block, and gives the next unless it returns.
    fn run_block(&mut self, block: Block) -> Outcome<Option<Block>> {
        let (func, terminator) = (self.func, self.func.terminator(block));
        for inst in func.insts(block).filter(|&inst| inst != terminator && !func.is_phi(inst)) {
            self.results[inst.index()] = self.execute(inst)?;
        }
        let chooser = || self.get(func.operand(terminator, 0)).ok_or("a branch on poison");
        Ok(Some(match func.op(terminator) {
            Op::Ret => return Ok(None),
            Op::Br => func.block_operand(terminator, 0),
            Op::CondBr => func.block_operand(terminator, 2 - chooser()? as usize),
            Op::Switch => {
                let value = Some(chooser()?);
                let case = func.cases(terminator).find(|&(case, _)| self.constant(case) == value);
                case.map_or(func.block_operand(terminator, 1), |(_, target)| target)
            }
            _ => return Err("unreachable"),
        }))
    }

    fn execute(&mut self, inst: Inst) -> Outcome<Datum> {
        let (op, ty, operands) = (*self.func.op(inst), self.func.result_type(inst), self.func.operands(inst));
        Ok(match op {
            Op::Alloca(alloca) => {
                let start = self.memory.len();
                self.memory.resize(start + self.cx.alloc_size(alloca.allocated) as usize, Some(0));
                Some(start as u128)
            }
            Op::Load(_) => {
                let bytes = &self.memory[self.bytes(operands[0], self.cx.store_size(ty) as usize)?];
                let word = bytes.iter().rev().try_fold(0, |word, &byte| Some(word << 8 | u128::from(byte?)));
                word.map(|word| wrap(word, self.bits(inst.into())))
            }
            Op::Store(_) => {
                let value = self.get(operands[1]);
                for (index, address) in
                    self.bytes(operands[0], self.bits(operands[1]).div_ceil(8) as usize)?.enumerate()
                {
                    self.memory[address] = value.map(|value| (value >> (8 * index)) as u8);
                }
                None
            }
            Op::Call(_) => return self.call(inst, &operands[1..]),
            Op::Binary(binary) if binary.is_division() => {
                let (bits, divisor) = (
                    self.bits(inst.into()),
                    self.get(operands[1]).filter(|&divisor| divisor != 0).ok_or("a division by zero")?,
                );
                let may_be_least = self.get(operands[0]).is_none_or(|dividend| dividend == 1 << (bits - 1));
                if matches!(binary, BinaryOp::SDiv | BinaryOp::SRem)
                    && may_be_least
                    && signed(divisor, bits) == -1
                {
                    return Err("a division that overflows");
                }
                self.compute(op, self.func.flags(inst), ty, operands)
            }
            _ => self.compute(op, self.func.flags(inst), ty, operands),
        })
    }

    fn call(&mut self, call: Inst, args: &[Value]) -> Outcome<Datum> {
        match self.func.intrinsic(self.cx, call) {
            None if self.func.value_type(self.cx, args[0]).is_int() => self.seen.push(self.get(args[0])),
            None => {
                let range = self.bytes(args[0], 8)?;
                for address in range.chain(GLOBAL..GLOBAL + 8) {
                    self.seen.push(self.memory[address].map(u128::from));
                    self.memory[address] = self.memory[address].map(|byte| byte.wrapping_add(1));
                }
            }
            Some(intrinsic @ (Intrinsic::Memset | Intrinsic::Memcpy | Intrinsic::Memmove)) => {
                let size = self.get(args[2]).ok_or("a size that is poison")? as usize;
                let target = self.bytes(args[0], size)?;
                if intrinsic == Intrinsic::Memset {
                    let byte = self.get(args[1]).map(|byte| byte as u8);
                    self.memory[target].fill(byte);
                } else {
                    let source = self.bytes(args[1], size)?;
                    if intrinsic == Intrinsic::Memcpy
                        && (1..size).contains(&source.start.abs_diff(target.start))
                    {
                        return Err("a copy that overlaps");
                    }
                    self.memory.copy_within(source, target.start);
                }
            }
            Some(Intrinsic::FakeUse | Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => {}
            Some(intrinsic) => return Ok(self.intrinsic(intrinsic, args)),
        }
        Ok(None)
    }

    fn intrinsic(&self, intrinsic: Intrinsic, args: &[Value]) -> Datum {
        let (bits, x, y) = (self.bits(args[0]), self.get(args[0])?, self.get(args[args.len() - 1])?);
        let (a, b) = (signed(x, bits), signed(y, bits));
        let result = match intrinsic {
            Intrinsic::UMin => x.min(y),
            Intrinsic::UMax => x.max(y),
            Intrinsic::SMin => a.min(b) as u128,
            Intrinsic::SMax => a.max(b) as u128,
            Intrinsic::Abs => (y == 0 || x != 1 << (bits - 1)).then_some(a.unsigned_abs())?,
            Intrinsic::Bswap => x.swap_bytes() >> (128 - bits),
            Intrinsic::Fshl => (x << bits | self.get(args[1])?) << (y % u128::from(bits)) >> bits,
            Intrinsic::Fshr => (x << bits | self.get(args[1])?) >> (y % u128::from(bits)),
            other => panic!("cannot interpret {other:?}"),
        };
        Some(wrap(result, bits))
    }

    fn compute(&self, op: Op, flags: Flags, ty: Type, operands: &[Value]) -> Datum {
        if op == Op::Freeze {
            return self.get(operands[0]).or(Some(0));
        }
        let (from, bits, x) = (self.bits(operands[0]), self.cx.bit_size(ty) as u32, self.get(operands[0])?);
        let breaks = |flag, is_broken: bool| is_broken && flags.contains(flag);
        let result = match op {
            Op::Select => self.get(operands[2 - x as usize])?,
            Op::Binary(op) => binary(op, flags, bits, x, self.get(operands[1])?)?,
            Op::ICmp(predicate) => compare(predicate, from, x, self.get(operands[1])?).into(),
            Op::Cast(CastOp::SExt) => signed(x, from) as u128,
            Op::Cast(_) => {
                let is_broken = breaks(Flags::NUW, wrap(x, bits) != x)
                    || breaks(Flags::NSW, signed(x, bits) != signed(x, from))
                    || breaks(Flags::NNEG, signed(x, from) < 0);
                (!is_broken).then_some(x)?
            }
            Op::Gep { source } => {
                gep_steps(self.cx, source, operands[1..].iter().copied()).try_fold(x, |address, step| {
                    Some(address.wrapping_add_signed(match step {
                        GepStep::Offset(offset) => offset.into(),
                        GepStep::Scaled { index, stride } => {
                            signed(self.get(index)?, self.bits(index)) * i128::from(stride)
                        }
                    }))
                })?
            }
            other => panic!("cannot interpret {other:?}"),
        };
        Some(wrap(result, bits))
    }
}

fn binary(op: BinaryOp, flags: Flags, bits: u32, x: u128, y: u128) -> Datum {
    use BinaryOp::*;
    let (a, b) = (signed(x, bits), signed(y, bits));
    if op.is_shift() && y >= bits.into() {
        return None;
    }
    // The true results for unsigned and for signed operands, which fit unless these have 128 bits.
    let (unsigned_result, signed_result) = match op {
        Add => (x.wrapping_add(y), a.wrapping_add(b)),
        Sub => (x.wrapping_sub(y), a.wrapping_sub(b)),
        Mul => (x.wrapping_mul(y), a.wrapping_mul(b)),
        Shl => (x << y, a << y),
        _ => {
            let (result, is_inexact) = match op {
                UDiv => (x / y, !x.is_multiple_of(y)),
                SDiv => ((a / b) as u128, a % b != 0),
                URem => (x % y, false),
                SRem => ((a % b) as u128, false),
                LShr => (x >> y, x >> y << y != x),
                AShr => ((a >> y) as u128, x >> y << y != x),
                And => (x & y, false),
                Or => (x | y, x & y != 0),
                _ => (x ^ y, false),
            };
            return (!(is_inexact && flags.intersects(Flags::EXACT | Flags::DISJOINT))).then_some(result);
        }
    };
    let wraps = flags.contains(Flags::NUW) && wrap(unsigned_result, bits) != unsigned_result
        || flags.contains(Flags::NSW) && signed(unsigned_result, bits) != signed_result;
    (!wraps).then_some(unsigned_result)
}

fn compare(predicate: IntPredicate, bits: u32, x: u128, y: u128) -> bool {
    use IntPredicate::*;
    let (a, b) = (signed(x, bits), signed(y, bits));
    match predicate {
        Eq => x == y,
        Ne => x != y,
        Ugt => x > y,
        Uge => x >= y,
        Ult => x < y,
        Ule => x <= y,
        Sgt => a > b,
        Sge => a >= b,
        Slt => a < b,
        Sle => a <= b,
    }
}
