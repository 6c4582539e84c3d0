//! Makes a 32-bit counter that indexes memory a 64-bit one, so that no iteration has to extend it, and
//! steps a multiple of a counter along with it, so that none has to multiply.
//!
//! Arithmetic that does not overflow as signed commutes with sign extension. The narrow counter lives on as
//! the truncation of the wide one, which costs nothing and keeps it readable in the debugger.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trueline_ir::BinaryOp::{Add, Mul, Shl, Sub};
use trueline_ir::{Block, Builder, CastOp, Context, Flags, Function, Inst, Op, Position, Type, Value};

use super::Region;
use crate::pass::{Changed, PassContext};
use crate::scalar::pattern::{Patterns, View};

/// How many instructions computed from one counter are looked at.
const MAX_DERIVED: usize = 64;

pub fn run(pass: &mut PassContext<'_>) -> Changed {
    let loops = pass.loops();
    let mut changed = false;
    for region in Region::all(&loops) {
        let (Some(preheader), &[latch]) = (region.preheader(pass.func), &region.latches(pass.func)[..])
        else {
            continue;
        };
        for phi in pass.func.phis(region.header).collect::<SmallVec<[Inst; 8]>>() {
            let mut counter =
                Counter { cx: pass.cx, func: pass.func, region, preheader, wide: FxHashMap::default() };
            changed |= counter.widen(phi, latch).is_some();
        }
        for phi in pass.func.phis(region.header).collect::<SmallVec<[Inst; 8]>>() {
            let mut counter =
                Counter { cx: pass.cx, func: pass.func, region, preheader, wide: FxHashMap::default() };
            changed |= counter.count_product(phi, latch).is_some();
        }
    }
    Changed::Instructions.when(changed)
}

struct Counter<'a> {
    cx: &'a Context,
    func: &'a mut Function,
    region: Region<'a>,
    preheader: Block,
    wide: FxHashMap<Value, Value>,
}

impl Patterns for Counter<'_> {
    fn view(&self) -> View<'_> {
        View::new(self.cx, self.func)
    }
}

impl Counter<'_> {
    fn widen(&mut self, phi: Inst, latch: Block) -> Option<()> {
        let next = self.func.incoming_from(phi, latch).filter(|_| self.func.result_type(phi) == Type::I32)?;
        self.partner(next, Add, phi.into())
            .filter(|&step| self.region.is_invariant(self.func, step) && self.has_flags(next, Flags::NSW))?;
        let derived = self.derived(phi);
        let users = derived.iter().flat_map(|&inst| self.func.users(inst).take(MAX_DERIVED));
        let is_extension = |&user: &Inst| {
            self.func.result_type(user) == Type::I64 && self.extended(user.into(), true).is_some()
        };
        let extensions: SmallVec<[Inst; 8]> = users.filter(is_extension).collect();
        if !derived.contains(&next.as_inst()?) || extensions.is_empty() {
            return None;
        }

        let wide_phi = Builder::before(self.cx, self.func, phi).phi(self.region.header, Type::I64);
        self.wide.insert(phi.into(), wide_phi.into());
        for from in [self.preheader, latch] {
            let input = self.wide_form(self.func.incoming_from(phi, from)?);
            self.func.add_incoming(wide_phi, input, from);
        }
        for extension in extensions {
            let wide = self.wide_form(self.func.operand(extension, 0));
            self.func.replace(self.cx, extension, wide);
        }
        let last_phi = self.func.phis(self.region.header).last()?;
        let origin = self.func.origin(next.as_inst()?).displaced();
        for (narrow, place) in [(next, next.as_inst()?), (phi.into(), last_phi)] {
            self.widen_comparisons(narrow);
            let wide = self.wide_form(narrow);
            let after = if place == last_phi { place } else { wide.as_inst()? };
            let mut builder = Builder::new(self.cx, self.func, Position::After(after), origin);
            let truncated = builder.with_flags(Op::Cast(CastOp::Trunc), Flags::NSW, Type::I32, &[wide]);
            self.func.replace(self.cx, narrow.as_inst()?, truncated);
        }
        Some(())
    }

    /// `i * n` becomes a counter of its own that goes up by `n`.
    fn count_product(&mut self, phi: Inst, latch: Block) -> Option<()> {
        let (ty, next) = (self.func.result_type(phi), self.func.incoming_from(phi, latch)?);
        let step = self
            .partner(next, Add, phi.into())
            .filter(|step| step.is_const() && self.region.blocks().len() == 1)?;
        let (product, factor) = self.func.users(phi).take(MAX_DERIVED).find_map(|user| {
            let factor = self
                .partner(user.into(), Mul, phi.into())
                .filter(|&factor| self.region.is_invariant(self.func, factor))?;
            (self.func.block_of(user) == latch).then_some((user, factor))
        })?;
        let (start, origin) =
            (self.func.incoming_from(phi, self.preheader)?, self.func.origin(product).displaced());
        let [before, end] = [self.preheader, latch].map(|block| self.func.terminator(block));
        let mut builder = Builder::new(self.cx, self.func, Position::Before(before), origin);
        let [start, step] = [start, step].map(|value| builder.binary(Mul, factor, value));
        let counter = builder.phi(self.region.header, ty);
        // A comparison stays next to its branch.
        builder.position = Position::Before(builder.func.prev(end).expect("the product is in this block"));
        let sum = builder.binary(Add, counter.into(), step);
        self.func.set_operands(counter, &[start, self.preheader.into(), sum, latch.into()]);
        self.func.replace(self.cx, product, counter);
        Some(())
    }

    /// The counter, and what is computed from it and from invariants without signed overflow.
    fn derived(&self, phi: Inst) -> SmallVec<[Inst; 16]> {
        let mut derived: SmallVec<[Inst; 16]> = SmallVec::from_slice(&[phi]);
        for index in 0..MAX_DERIVED {
            let Some(&source) = derived.get(index) else { break };
            for user in self.func.users(source).take(MAX_DERIVED) {
                let is_linear = match self.any_binary(user.into()) {
                    Some((Add | Sub | Mul, x, y)) => {
                        self.region.is_invariant(self.func, if x == source.into() { y } else { x })
                    }
                    _ => self.shift(user.into(), Shl).is_some(),
                };
                if is_linear
                    && self.has_flags(user.into(), Flags::NSW)
                    && self.region.contains(self.func.block_of(user))
                    && derived.len() < MAX_DERIVED
                {
                    derived.push(user);
                }
            }
        }
        derived
    }

    /// Sign extension keeps every order, the unsigned one too.
    fn widen_comparisons(&mut self, narrow: Value) {
        for user in self.func.users(narrow).take(MAX_DERIVED).collect::<SmallVec<[Inst; 8]>>() {
            if let Some((_, x, y)) = self.icmp(user.into())
                && self.region.is_invariant(self.func, if x == narrow { y } else { x })
                && self.region.contains(self.func.block_of(user))
            {
                let operands = [x, y].map(|operand| self.wide_form(operand));
                self.func.set_operands(user, &operands);
            }
        }
    }

    /// The sign extension of an invariant or of a derived value.
    fn wide_form(&mut self, value: Value) -> Value {
        if let Some(wide) = self
            .int(value)
            .map(|number| self.constant(number.resize(64, true)))
            .or(self.wide.get(&value).copied())
        {
            return wide;
        }
        let wide = match value.as_inst().filter(|_| !self.region.is_invariant(self.func, value)) {
            Some(inst) => {
                let (op, operands) = (
                    *self.func.op(inst),
                    self.func.operand_array::<2>(inst).map(|operand| self.wide_form(operand)),
                );
                Builder::before(self.cx, self.func, inst).with_flags(op, Flags::NSW, Type::I64, &operands)
            }
            None => {
                let mut builder = Builder::before(self.cx, self.func, self.func.terminator(self.preheader));
                builder.origin = builder.origin.displaced();
                builder.cast(CastOp::SExt, value, Type::I64)
            }
        };
        self.wide.insert(value, wide);
        wide
    }
}
