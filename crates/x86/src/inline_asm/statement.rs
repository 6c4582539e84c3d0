//! Assembles text statement by statement: labels, directives, prefixes and instructions.

use iced_x86::Register;
use rustc_hash::FxHashMap;

use super::operand::{Memory, Operand, Parser, Reference};
use super::token::{self, Token};
use super::{Dialect, Piece, TARGET_PREFIX, Target, conditional, matcher, spelling};
use crate::mir::{AsmItem, Relocation};

/// The most bytes that one directive may align to or fill.
const MAX_PADDING: i64 = 4096;

pub(super) fn assemble(text: &str, dialect: Dialect) -> Result<Vec<Piece>, String> {
    let statements =
        token::statements(text).map_err(|cause| format!("`{}`: {cause}", text.escape_debug()))?;
    let statements = conditional::select(&statements)?;
    let mut assembler = Assembler::new(dialect);
    for statement in &statements {
        let in_context = |cause| format!("`{}`: {cause}", statement.text);
        assembler.declare_labels(&statement.tokens).map_err(in_context)?;
    }
    assembler.labels_passed = 0;
    for statement in &statements {
        assembler.statement(&statement.tokens).map_err(|cause| format!("`{}`: {cause}", statement.text))?;
    }
    assembler.flush_prefixes();
    Ok(assembler.pieces)
}

const LOCK: u8 = 0xf0;
const REPEAT: u8 = 0xf3;
const REPEAT_WHILE_DIFFERENT: u8 = 0xf2;

fn prefix_byte(name: &str) -> Option<u8> {
    Some(match name {
        "lock" => LOCK,
        "rep" | "repe" | "repz" | "xrelease" => REPEAT,
        "repne" | "repnz" | "xacquire" => REPEAT_WHILE_DIFFERENT,
        "cs" => 0x2e,
        "ds" | "notrack" => 0x3e,
        "data16" => 0x66,
        "rex64" => 0x48,
        _ => return None,
    })
}

struct Assembler<'a> {
    dialect: Dialect,
    pieces: Vec<Piece>,
    /// Prefixes that wait for their instruction, which may be the next statement.
    prefixes: Vec<u8>,
    named_labels: FxHashMap<&'a str, u32>,
    /// The labels that share each number, in order.
    numbered_labels: FxHashMap<i64, Vec<u32>>,
    labels_passed: u32,
}

impl<'a> Assembler<'a> {
    fn new(dialect: Dialect) -> Self {
        Assembler {
            dialect,
            pieces: Vec::new(),
            prefixes: Vec::new(),
            named_labels: FxHashMap::default(),
            numbered_labels: FxHashMap::default(),
            labels_passed: 0,
        }
    }

    fn declare_labels(&mut self, mut tokens: &[Token<'a>]) -> Result<(), String> {
        while let [label, Token::Punctuation(b':'), rest @ ..] = tokens {
            match *label {
                Token::Number(number) => {
                    self.numbered_labels.entry(number).or_default().push(self.labels_passed)
                }
                Token::Name(name) if self.named_labels.insert(name, self.labels_passed).is_none() => {}
                _ => return Err("a label needs a number or a name of its own".into()),
            }
            self.labels_passed += 1;
            tokens = rest;
        }
        Ok(())
    }

    fn statement(&mut self, mut tokens: &[Token<'a>]) -> Result<(), String> {
        while let [_, Token::Punctuation(b':'), rest @ ..] = tokens {
            self.flush_prefixes();
            self.pieces.push(Piece::Item(AsmItem::Label(self.labels_passed)));
            self.labels_passed += 1;
            tokens = rest;
        }
        while let [Token::Name(name), rest @ ..] = tokens {
            let name = name.to_ascii_lowercase();
            match prefix_byte(&name) {
                Some(prefix) => self.prefixes.push(prefix),
                None if name.starts_with('.') => return self.directive(&name, rest),
                None => return self.instruction(&name, rest),
            }
            tokens = rest;
        }
        if tokens.is_empty() { Ok(()) } else { Err("expected an instruction".into()) }
    }

    fn flush_prefixes(&mut self) {
        if !self.prefixes.is_empty() {
            self.pieces.push(Piece::Item(AsmItem::Bytes(std::mem::take(&mut self.prefixes))));
        }
    }

    fn instruction(&mut self, name: &str, tokens: &[Token<'a>]) -> Result<(), String> {
        let is_branch = ["j", "call", "loop", "xbegin"].iter().any(|stem| name.starts_with(stem));
        let mut operands = Parser::new(tokens, self.dialect).operands(is_branch)?;
        // AT&T syntax writes the port register as if it were an address.
        for operand in &mut operands {
            if matches!(operand, Operand::Memory(Memory { base: Register::DX, .. })) {
                *operand = Operand::Register(Register::DX);
            }
        }
        let mut instruction = matcher::find(&spelling::readings(name, &operands, self.dialect))?;
        if self.prefixes.contains(&LOCK) && !instruction.op_code().can_use_lock_prefix() {
            return Err("the instruction cannot be locked".into());
        }
        match self.prefixes[..] {
            [LOCK] => instruction.set_has_lock_prefix(true),
            [REPEAT] if instruction.is_string_instruction() => instruction.set_has_rep_prefix(true),
            [REPEAT_WHILE_DIFFERENT] if instruction.is_string_instruction() => {
                instruction.set_has_repne_prefix(true)
            }
            _ => self.flush_prefixes(),
        }
        self.prefixes.clear();
        let reference = operands.iter().find_map(|operand| match operand {
            Operand::Destination(reference) => Some(*reference),
            Operand::Memory(memory) => memory.reference,
            _ => None,
        });
        let target = reference.map(|reference| self.resolve(reference)).transpose()?;
        if target.is_none() && instruction.is_ip_rel_memory_operand() {
            // `rip` by itself is the end of the instruction. Written labels are numbered from the other end.
            let end = u32::MAX - self.pieces.len() as u32;
            self.pieces.extend([
                Piece::Instruction(instruction, Some(Target::Label(end))),
                Piece::Item(AsmItem::Label(end)),
            ]);
        } else {
            self.pieces.push(Piece::Instruction(instruction, target));
        }
        Ok(())
    }

    fn resolve(&self, reference: Reference<'_>) -> Result<Target, String> {
        match reference {
            Reference::Near { number, forward } => {
                let labels = self.numbered_labels.get(&number).map_or(&[][..], Vec::as_slice);
                let (before, after) =
                    labels.split_at(labels.partition_point(|&label| label < self.labels_passed));
                let label = if forward { after.first() } else { before.last() };
                label
                    .map(|&label| Target::Label(label))
                    .ok_or_else(|| format!("the label {number} is not defined"))
            }
            Reference::Name(name) => {
                if let Some(&label) = self.named_labels.get(name) {
                    return Ok(Target::Label(label));
                }
                if let Some(index) = name.strip_prefix(TARGET_PREFIX).and_then(|index| index.parse().ok()) {
                    return Ok(Target::Argument(index));
                }
                let (name, relocation) = match name.rsplit_once('@') {
                    Some((name, "PLT" | "plt")) => (name, Relocation::Relative),
                    Some((name, "GOTPCREL" | "gotpcrel")) => (name, Relocation::GotPcRel),
                    _ => (name, Relocation::Relative),
                };
                match name {
                    name if name.starts_with('.') => {
                        Err(format!("`{name}` is not a label of this statement"))
                    }
                    name if name.contains('@') => Err(format!("the relocation in `{name}` is not supported")),
                    name => Ok(Target::Symbol(name.into(), relocation)),
                }
            }
        }
    }

    fn directive(&mut self, name: &str, tokens: &[Token<'a>]) -> Result<(), String> {
        self.flush_prefixes();
        let arguments = || Parser::new(tokens, Dialect::Att).constants();
        let item = match name {
            ".att_syntax" | ".intel_syntax" => {
                self.dialect = if name == ".att_syntax" { Dialect::Att } else { Dialect::Intel };
                return Ok(());
            }
            ".byte" => data(&arguments()?, 1)?,
            ".short" | ".word" | ".value" | ".2byte" => data(&arguments()?, 2)?,
            ".long" | ".int" | ".4byte" => data(&arguments()?, 4)?,
            ".quad" | ".8byte" => data(&arguments()?, 8)?,
            ".zero" | ".skip" | ".space" => match arguments()?[..] {
                [Some(count @ 0..=MAX_PADDING)] => AsmItem::Bytes(vec![0; count as usize]),
                [Some(count @ 0..=MAX_PADDING), Some(fill)] => {
                    AsmItem::Bytes(vec![fill as u8; count as usize])
                }
                _ => return Err(format!("expected a size of at most {MAX_PADDING}")),
            },
            ".p2align" => align(&arguments()?, |power| 1 << power.clamp(0, 62))?,
            ".align" | ".balign" => align(&arguments()?, |bytes| bytes.max(1))?,
            _ => return Err("the directive is not supported".into()),
        };
        self.pieces.push(Piece::Item(item));
        Ok(())
    }
}

fn data(values: &[Option<i64>], size: usize) -> Result<AsmItem, String> {
    let mut bytes = Vec::new();
    for value in values {
        let value = value.filter(|&value| matches!(i128::from(value) >> (8 * size), 0 | -1));
        bytes.extend(
            &value.ok_or_else(|| format!("expected values of {} bits", 8 * size))?.to_le_bytes()[..size],
        );
    }
    Ok(AsmItem::Bytes(bytes))
}

fn align(arguments: &[Option<i64>], to_bytes: fn(i64) -> i64) -> Result<AsmItem, String> {
    const NO_OPERATION: i64 = 0x90;
    let argument = |index: usize| arguments.get(index).copied().flatten();
    let bytes = argument(0).map(to_bytes).filter(|&bytes| bytes <= MAX_PADDING && bytes.count_ones() == 1);
    let bytes =
        bytes.ok_or_else(|| format!("expected an alignment that is a power of two, up to {MAX_PADDING}"))?;
    if argument(1).is_some_and(|fill| fill != NO_OPERATION) {
        return Err("code can only be padded with no-ops".into());
    }
    let max_skip = argument(2).unwrap_or(bytes).clamp(0, bytes) as u32;
    Ok(AsmItem::Align { log2: bytes.ilog2() as u8, max_skip })
}
