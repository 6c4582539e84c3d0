//! Parses the operands of one statement, in AT&T or Intel syntax, into one form.
//!
//! Every expression is evaluated as a sum of a constant, at most one symbol and scaled registers,
//! which covers immediates, displacements and Intel's bracketed addresses alike.

use std::sync::LazyLock;

use iced_x86::Register;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Dialect;
use super::token::Token;

/// How deep parentheses and unary operators may nest.
const MAX_NESTING: u32 = 64;

/// A place that the text names: a symbol, a label, or the nearest numbered label.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Reference<'a> {
    Name(&'a str),
    Near { number: i64, forward: bool },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Operand<'a> {
    Register(Register),
    Immediate(i64),
    Memory(Memory<'a>),
    /// The destination of a direct jump or call.
    Destination(Reference<'a>),
}

#[derive(Clone, Copy, Default, Debug)]
pub(super) struct Memory<'a> {
    pub segment: Register,
    pub base: Register,
    pub index: Register,
    pub scale: u32,
    pub displacement: i64,
    pub reference: Option<Reference<'a>>,
    /// The size in bytes, where `dword ptr` or a mnemonic's suffix gives it.
    pub size: Option<usize>,
}

#[derive(Default)]
struct Sum<'a> {
    constant: i64,
    reference: Option<Reference<'a>>,
    registers: SmallVec<[(Register, i64); 2]>,
}

impl<'a> Sum<'a> {
    fn constant(constant: i64) -> Self {
        Sum { constant, ..Sum::default() }
    }

    fn as_constant(&self) -> Result<i64, String> {
        match self.reference.is_none() && self.registers.is_empty() {
            true => Ok(self.constant),
            false => {
                Err("a constant is needed here; a symbol works only relative to rip or as a jump's target"
                    .into())
            }
        }
    }

    fn add(mut self, other: Sum<'a>) -> Result<Self, String> {
        if self.reference.is_some() && other.reference.is_some() {
            return Err("two symbols cannot be added".into());
        }
        self.constant = self.constant.wrapping_add(other.constant);
        self.reference = self.reference.or(other.reference);
        self.registers.extend(other.registers);
        Ok(self)
    }

    fn scale(mut self, factor: i64) -> Result<Self, String> {
        if self.reference.is_some() {
            return Err("a symbol can only have a constant added to it".into());
        }
        self.constant = self.constant.wrapping_mul(factor);
        self.registers.iter_mut().for_each(|(_, scale)| *scale = scale.wrapping_mul(factor));
        Ok(self)
    }

    fn combine(self, operator: u8, right: Sum<'a>) -> Result<Self, String> {
        match operator {
            b'+' => return self.add(right),
            b'-' => return self.add(right.scale(-1)?),
            b'*' if right.registers.is_empty() => return self.scale(right.as_constant()?),
            b'*' => return right.scale(self.as_constant()?),
            _ => {}
        }
        let (left, right) = (self.as_constant()?, right.as_constant()?);
        let amount = u32::try_from(right).ok();
        let value = match operator {
            b'/' => left.checked_div(right),
            b'%' => left.checked_rem(right),
            b'<' => amount.and_then(|amount| left.checked_shl(amount)),
            b'>' => amount.and_then(|amount| (left as u64).checked_shr(amount)).map(|value| value as i64),
            b'&' => Some(left & right),
            b'|' => Some(left | right),
            _ => Some(left ^ right),
        };
        value.map(Sum::constant).ok_or_else(|| "the expression has no value".into())
    }
}

/// The register with this name, in any case and without a `%`.
pub(super) fn register_named(name: &str) -> Option<Register> {
    static NAMES: LazyLock<FxHashMap<String, Register>> = LazyLock::new(|| {
        let named = Register::values().filter(|register| register.size() != 0);
        named
            .map(|register| (register_name(register), register))
            .chain([("st".into(), Register::ST0)])
            .collect()
    });
    NAMES.get(&name.to_ascii_lowercase()).copied()
}

pub(super) fn register_name(register: Register) -> String {
    match register >= Register::R8L && register <= Register::R15L {
        true => format!("r{}b", register.full_register().number()),
        false => format!("{register:?}").to_ascii_lowercase(),
    }
}

/// Reads operands from the tokens that follow a mnemonic or directive.
pub(super) struct Parser<'t, 'a> {
    tokens: &'t [Token<'a>],
    dialect: Dialect,
    nesting: u32,
}

impl<'t, 'a> Parser<'t, 'a> {
    pub fn new(tokens: &'t [Token<'a>], dialect: Dialect) -> Self {
        Parser { tokens, dialect, nesting: 0 }
    }

    /// All operands, destination first. A bare symbol is a destination if `is_branch`.
    pub fn operands(mut self, is_branch: bool) -> Result<Vec<Operand<'a>>, String> {
        if self.dialect == Dialect::Intel {
            return self.list(|parser| parser.intel_operand(is_branch));
        }
        let mut operands = self.list(|parser| parser.att_operand(is_branch))?;
        operands.reverse();
        Ok(operands)
    }

    /// The arguments of a directive, which may be left empty.
    pub fn constants(mut self) -> Result<Vec<Option<i64>>, String> {
        self.list(|parser| match parser.tokens {
            [Token::Punctuation(b','), ..] => Ok(None),
            _ => parser.expression(0)?.as_constant().map(Some),
        })
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        let mut items = Vec::new();
        while !self.tokens.is_empty() {
            if !items.is_empty() {
                self.expect(b',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn next(&mut self) -> Option<Token<'a>> {
        self.tokens.split_off_first().copied()
    }

    fn sees(&self, mark: u8) -> bool {
        self.tokens.first() == Some(&Token::Punctuation(mark))
    }

    fn eat(&mut self, mark: u8) -> bool {
        self.sees(mark) && self.next().is_some()
    }

    fn expect(&mut self, mark: u8) -> Result<(), String> {
        if self.sees(b'{') {
            return Err("AVX-512 masks and broadcasts are not supported".into());
        }
        self.eat(mark).then_some(()).ok_or_else(|| format!("expected `{}`", char::from(mark)))
    }

    fn eat_word(&mut self, word: &str) -> bool {
        matches!(self.tokens, [Token::Name(name), ..] if name.eq_ignore_ascii_case(word))
            && self.next().is_some()
    }

    fn register(&mut self) -> Result<Option<Register>, String> {
        let (register, rest) = match self.tokens {
            [Token::Punctuation(b'%'), Token::Name(name), rest @ ..] => {
                (register_named(name).ok_or_else(|| format!("there is no register `%{name}`"))?, rest)
            }
            [Token::Name(name), rest @ ..] if self.dialect == Dialect::Intel => match register_named(name) {
                Some(register) => (register, rest),
                None => return Ok(None),
            },
            _ => return Ok(None),
        };
        self.tokens = rest;
        if let (Register::ST0, [Token::Punctuation(b'('), Token::Number(depth @ 0..8), rest @ ..]) =
            (register, rest)
        {
            self.tokens = rest;
            self.expect(b')')?;
            return Ok(Some(Register::ST0 + *depth as u32));
        }
        Ok(Some(register))
    }

    /// The override in `fs:`, if one comes next.
    fn segment(&mut self) -> Result<Register, String> {
        let start = self.tokens;
        match self.register()? {
            Some(register) if register.is_segment_register() && self.eat(b':') => Ok(register),
            _ => {
                self.tokens = start;
                Ok(Register::None)
            }
        }
    }

    /// Whether `(%base` or `(,` starts here, after `skip` tokens.
    fn sees_address(&self, skip: usize) -> bool {
        matches!(
            self.tokens.get(skip..),
            Some([Token::Punctuation(b'('), Token::Punctuation(b'%' | b','), ..])
        )
    }

    fn att_operand(&mut self, is_branch: bool) -> Result<Operand<'a>, String> {
        if self.eat(b'$') {
            return Ok(Operand::Immediate(self.expression(0)?.as_constant()?));
        }
        let is_indirect = self.eat(b'*');
        let segment = self.segment()?;
        if let Some(register) = self.register()? {
            return Ok(Operand::Register(register));
        }
        let mut sum = if self.sees_address(0) { Sum::default() } else { self.expression(0)? };
        // `8+%0` with a memory operand leaves a `+` before the parenthesis.
        self.eat(b'+');
        if !self.eat(b'(') {
            return if is_branch && !is_indirect { destination(&sum) } else { memory(segment, sum, None) };
        }
        sum.registers.extend(self.register()?.map(|base| (base, 1)));
        let mut index = None;
        if self.eat(b',') {
            let register = self.register()?;
            let scale = if self.eat(b',') { self.expression(0)?.as_constant()? } else { 1 };
            index = register.map(|register| (register, scale));
        }
        self.expect(b')')?;
        sum.registers.extend(index);
        memory(segment, sum, None)
    }

    fn intel_operand(&mut self, is_branch: bool) -> Result<Operand<'a>, String> {
        const SIZES: [(&str, usize); 8] = [
            ("byte", 1),
            ("word", 2),
            ("dword", 4),
            ("qword", 8),
            ("tbyte", 10),
            ("xmmword", 16),
            ("oword", 16),
            ("ymmword", 32),
        ];
        let size = SIZES.iter().find(|(name, _)| self.eat_word(name)).map(|&(_, size)| size);
        let _ = self.eat_word("ptr") || self.eat_word("short");
        if self.eat_word("offset") {
            return Ok(Operand::Immediate(self.expression(0)?.as_constant()?));
        }
        let mut segment = self.segment()?;
        if let Some(register) = self.register()? {
            return Ok(Operand::Register(register));
        }
        let mut sum = if self.sees(b'[') { Sum::default() } else { self.expression(0)? };
        if !self.sees(b'[') && size.is_none() && segment == Register::None {
            return if is_branch { destination(&sum) } else { sum.as_constant().map(Operand::Immediate) };
        }
        while self.eat(b'[') {
            segment = segment.max(self.segment()?);
            sum = sum.add(self.expression(0)?)?;
            self.expect(b']')?;
        }
        if self.sees(b'+') || self.sees(b'-') {
            sum = sum.add(self.expression(0)?)?;
        }
        memory(segment, sum, size)
    }

    /// An expression whose operators bind at least as tightly as `level`, in the GNU assembler's order.
    fn expression(&mut self, level: usize) -> Result<Sum<'a>, String> {
        const LEVELS: [&[u8]; 3] = [b"+-", b"&|^", b"*/%<>"];
        let Some(operators) = LEVELS.get(level) else { return self.term() };
        let mut sum = self.expression(level + 1)?;
        while let [Token::Punctuation(operator), ..] = *self.tokens
            && operators.contains(&operator)
            && !self.sees_address(1)
        {
            self.next();
            sum = sum.combine(operator, self.expression(level + 1)?)?;
        }
        Ok(sum)
    }

    fn term(&mut self) -> Result<Sum<'a>, String> {
        if self.dialect == Dialect::Intel
            && let Some(register) = self.register()?
        {
            return Ok(Sum { registers: [(register, 1)].into_iter().collect(), ..Sum::default() });
        }
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(format!("the expression nests more than {MAX_NESTING} deep"));
        }
        let refer = |reference| Sum { reference: Some(reference), ..Sum::default() };
        let sum = match self.next() {
            Some(Token::Number(value)) => Sum::constant(value),
            Some(Token::Name(name)) => refer(Reference::Name(name)),
            Some(Token::NearLabel { number, forward }) => refer(Reference::Near { number, forward }),
            Some(Token::Punctuation(b'+')) => self.term()?,
            Some(Token::Punctuation(b'-')) => self.term()?.scale(-1)?,
            Some(Token::Punctuation(b'~')) => Sum::constant(!self.term()?.as_constant()?),
            Some(Token::Punctuation(b'(')) => {
                let inner = self.expression(0)?;
                self.expect(b')')?;
                inner
            }
            _ => return Err("expected a number or a symbol".into()),
        };
        self.nesting -= 1;
        Ok(sum)
    }
}

fn destination<'a>(sum: &Sum<'a>) -> Result<Operand<'a>, String> {
    match sum.reference {
        Some(reference) if sum.constant == 0 && sum.registers.is_empty() => {
            Ok(Operand::Destination(reference))
        }
        _ => Err("a direct jump or call must name a label or a symbol".into()),
    }
}

fn memory(segment: Register, sum: Sum<'_>, size: Option<usize>) -> Result<Operand<'_>, String> {
    let can_be_base = |register: Register| !register.is_vector_register();
    let (base, index, scale) = match *sum.registers {
        [] => (Register::None, Register::None, 1),
        [(base, 1)] if can_be_base(base) => (base, Register::None, 1),
        [(index, scale)] => (Register::None, index, scale),
        // The stack pointer cannot be an index.
        [(index, 1), (Register::RSP, 1)] => (Register::RSP, index, 1),
        [(base, 1), (index, scale)] if can_be_base(base) => (base, index, scale),
        [(index, scale), (base, 1)] => (base, index, scale),
        _ => return Err("an address has at most a base and a scaled index".into()),
    };
    if !matches!(scale, 1 | 2 | 4 | 8) {
        return Err("an index is scaled by 1, 2, 4 or 8".into());
    }
    if sum.reference.is_some() && base != Register::RIP {
        return Err("a symbol must be addressed relative to rip".into());
    }
    let Sum { constant: displacement, reference, .. } = sum;
    Ok(Operand::Memory(Memory { segment, base, index, scale: scale as u32, displacement, reference, size }))
}
