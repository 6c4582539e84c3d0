//! Assembles a module's own assembly into the image.
//!
//! Labels are symbols here, so each instruction is assembled alone and each jump has a 32-bit distance.

mod directives;
mod syntax;

use object::elf;
use rustc_hash::{FxHashMap, FxHashSet};

use super::image::{Difference, Frame, Image, Place, Relocation, SectionId, SectionKind, SymbolId, Target};
use crate::encode;
use crate::inline_asm::{Dialect, Template};
use crate::mir::{self, Anchor, AsmTemplate};

/// What can be done only once the module's globals are placed.
enum Deferred {
    Bind(SymbolId, elf::SymbolBind),
    Set(SymbolId, Difference),
    Size(SymbolId, Difference),
    Version(SymbolId, String),
    Field(SectionId, u64, usize, Difference),
}

pub struct ModuleAsm {
    deferred: Vec<(String, Deferred)>,
    /// The labels that are used, which must be defined.
    labels: Vec<SymbolId>,
}

struct Assembler<'i, 'a> {
    image: &'i mut Image<'a>,
    result: ModuleAsm,
    statement: String,
    dialect: Dialect,
    section: SectionId,
    previous_section: SectionId,
    section_stack: Vec<(SectionId, SectionId)>,
    /// How often each numbered label has been defined.
    numbered: FxHashMap<i64, u32>,
    constants: FxHashMap<String, i64>,
    defined: FxHashSet<SymbolId>,
    /// The unwind rules under way, with the canonical frame address's offset.
    frame: Option<(Frame, i32)>,
}

fn in_statement(statement: &str) -> impl Fn(String) -> String {
    move |cause| format!("module-level assembly `{statement}`: {cause}")
}

impl ModuleAsm {
    pub fn assemble(image: &mut Image, text: &[u8]) -> Result<ModuleAsm, String> {
        let text = str::from_utf8(text).map_err(|_| "module-level assembly is not UTF-8")?;
        let section = image.section(b".text", None, SectionKind::CODE);
        let mut assembler = Assembler {
            image,
            result: ModuleAsm { deferred: Vec::new(), labels: Vec::new() },
            statement: String::new(),
            dialect: Dialect::Att,
            section,
            previous_section: section,
            section_stack: Vec::new(),
            numbered: FxHashMap::default(),
            constants: FxHashMap::default(),
            defined: FxHashSet::default(),
            frame: None,
        };
        for statement in
            syntax::statements(text).map_err(|cause| format!("module-level assembly: {cause}"))?
        {
            let statement = statement.trim();
            assembler.statement = statement.into();
            assembler.statement(statement).map_err(in_statement(statement))?;
        }
        match assembler.frame {
            None => Ok(assembler.result),
            Some(_) => Err("module-level assembly has a `.cfi_startproc` with no `.cfi_endproc`".into()),
        }
    }

    pub fn finish(mut self, image: &mut Image) -> Result<(), String> {
        let phase = |step: &Deferred| match step {
            Deferred::Set(..) | Deferred::Size(..) => 0,
            Deferred::Bind(..) => 1,
            Deferred::Version(..) | Deferred::Field(..) => 2,
        };
        self.deferred.sort_by_key(|(_, step)| phase(step));
        for (statement, step) in self.deferred {
            step.run(image).map_err(in_statement(&statement))?;
        }
        match self.labels.iter().map(|&id| &image.symbols[id]).find(|label| label.place == Place::Undefined) {
            Some(label) => {
                Err(format!("module-level assembly never defines {}", String::from_utf8_lossy(&label.name)))
            }
            None => Ok(()),
        }
    }
}

impl Deferred {
    fn run(self, image: &mut Image) -> Result<(), String> {
        match self {
            Deferred::Bind(symbol, binding) => image.symbols[symbol].binding = binding,
            Deferred::Set(symbol, value) => {
                let address =
                    value.plus.filter(|_| value.minus.is_none()).and_then(|plus| image.locate(plus));
                image.symbols[symbol].place = match (image.evaluate(value), address) {
                    (Some(number), _) => Place::Absolute(number as u64),
                    (_, Some((section, offset))) => {
                        Place::At(section, offset.wrapping_add_signed(value.constant))
                    }
                    _ => return Err("the value is not defined in this module".into()),
                };
                if let (Some(Target::Symbol(base)), Some(_), elf::STT_NOTYPE) =
                    (value.plus, address, image.symbols[symbol].ty)
                {
                    (image.symbols[symbol].ty, image.symbols[symbol].size) =
                        (image.symbols[base].ty, image.symbols[base].size);
                }
            }
            Deferred::Size(symbol, value) => {
                image.symbols[symbol].size =
                    image.evaluate(value).ok_or("the size is not a constant")? as u64;
            }
            // A reference goes by its versioned name. A definition goes by both, unless it is written with `@@@`.
            Deferred::Version(symbol, name) => match (image.symbols[symbol].place, name.contains("@@@")) {
                (Place::Undefined, _) => {
                    image.symbols[symbol].name = name.replace("@@@", "@").into_bytes().into()
                }
                (_, true) => image.symbols[symbol].name = name.replace("@@@", "@@").into_bytes().into(),
                (_, false) => {
                    let alias =
                        super::image::Symbol { name: name.into_bytes().into(), ..image.symbols[symbol] };
                    image.symbols.push(alias);
                }
            },
            Deferred::Field(section, offset, size, value) => image.fill(section, offset, size, value)?,
        }
        Ok(())
    }
}

impl Assembler<'_, '_> {
    fn defer(&mut self, step: Deferred) {
        self.result.deferred.push((self.statement.clone(), step));
    }

    fn statement(&mut self, mut text: &str) -> Result<(), String> {
        loop {
            let (word, rest) = syntax::word(text);
            let rest = rest.trim_start();
            if let Some(rest) = rest.strip_prefix(':').filter(|_| !word.is_empty()) {
                let symbol = match word.parse() {
                    Ok(number) => {
                        *self.numbered.entry(number).or_default() += 1;
                        self.numbered_label(number, false)
                    }
                    Err(_) => self.symbol(word),
                };
                self.define(symbol, Place::At(self.section, self.offset()))?;
                text = rest.trim_start();
                continue;
            }
            return match rest.strip_prefix('=') {
                _ if text.is_empty() => Ok(()),
                Some(value) => self.assign(word, value),
                None if word.starts_with('.') => self.directive(word, &syntax::arguments(rest)?),
                None => self.instruction(text),
            };
        }
    }

    fn offset(&self) -> u64 {
        self.image.sections[self.section].size
    }

    fn symbol(&mut self, name: &str) -> SymbolId {
        let name = syntax::unquoted(name);
        let symbol = self.image.symbol(name.as_bytes().to_vec());
        if name.starts_with(".L") {
            self.image.symbols[symbol].is_private = true;
            self.result.labels.push(symbol);
        }
        symbol
    }

    fn numbered_label(&mut self, number: i64, is_ahead: bool) -> SymbolId {
        let count = self.numbered.get(&number).copied().unwrap_or(0) + u32::from(is_ahead);
        self.symbol(&format!(".L{number}#{count}"))
    }

    /// The symbol that a name, or a reference such as `1f`, stands for.
    fn reference(&mut self, word: &str) -> SymbolId {
        match word.strip_suffix(['f', 'b']).and_then(|digits| digits.parse().ok()) {
            Some(number) => self.numbered_label(number, word.ends_with('f')),
            None => self.symbol(word),
        }
    }

    /// A symbol is local unless a directive says otherwise.
    fn define(&mut self, symbol: SymbolId, place: Place) -> Result<(), String> {
        if !self.defined.insert(symbol) {
            return Err("the symbol is defined twice".into());
        }
        (self.image.symbols[symbol].place, self.image.symbols[symbol].binding) = (place, elf::STB_LOCAL);
        Ok(())
    }

    fn assign(&mut self, name: &str, value: &str) -> Result<(), String> {
        let (symbol, value) = (self.symbol(name), self.expression(value)?);
        if let Some(number) = self.image.evaluate(value) {
            self.constants.insert(name.into(), number);
            self.defined.remove(&symbol);
        }
        self.define(symbol, Place::Absolute(0))?;
        self.defer(Deferred::Set(symbol, value));
        Ok(())
    }

    /// A sum of numbers and at most one added and one subtracted address.
    fn expression(&mut self, text: &str) -> Result<Difference, String> {
        let (mut value, mut rest) = (Difference::default(), text.trim());
        loop {
            let is_negative = rest.starts_with('-');
            let (word, after) = syntax::word(rest.strip_prefix(['+', '-']).unwrap_or(rest).trim_start());
            rest = after.trim_start();
            if word.is_empty() || !rest.is_empty() && !rest.starts_with(['+', '-']) {
                return Err("expected a sum of numbers and symbols".into());
            }
            if let Some(number) = syntax::number(word).or_else(|| self.constants.get(word).copied()) {
                value.constant =
                    value.constant.wrapping_add(if is_negative { number.wrapping_neg() } else { number });
            } else {
                let (target, past) = match word {
                    "." => (Target::Section(self.section), self.offset() as i64),
                    _ => (Target::Symbol(self.reference(word)), 0),
                };
                let is_second = match is_negative {
                    true => value.minus.replace((target, past)).is_some(),
                    false => value.plus.replace(target).is_some(),
                };
                value.constant = value.constant.wrapping_add(if is_negative { 0 } else { past });
                if is_second {
                    return Err("no relocation can express the value".into());
                }
            }
            if rest.is_empty() {
                return Ok(value);
            }
        }
    }

    /// Gives the statement's labels plain names, as the inline assembler wants them, and constants their
    /// values. Returns it with the labels' symbols.
    fn with_plain_names(&mut self, mut text: &str) -> (String, Vec<(String, SymbolId)>) {
        let (mut plain, mut labels) = (String::new(), Vec::new());
        while let Some(start) = text.find(|next| next != '$' && syntax::is_word_character(next)) {
            let (word, rest) = syntax::word(&text[start..]);
            plain.push_str(&text[..start]);
            let is_near = word.strip_suffix(['f', 'b']).is_some_and(|digits| digits.parse::<u32>().is_ok());
            if let Some(value) = self.constants.get(word).filter(|_| !plain.ends_with('%')) {
                plain.push_str(&value.to_string());
            } else if is_near || word.starts_with(".L") {
                plain
                    .push_str(&labels.push_mut((format!("__label{}", labels.len()), self.reference(word))).0);
            } else {
                plain.push_str(word);
            }
            text = rest;
        }
        (plain + text, labels)
    }

    fn instruction(&mut self, text: &str) -> Result<(), String> {
        let (plain, labels) = self.with_plain_names(text);

        let mut names = mir::Function::new();
        let template = plain.replace('$', "$$");
        let items = Template::new(&template, self.dialect, Vec::new(), &[], &mut names)?
            .assemble(&[], &names.frame)?;
        let body = encode::encode_items(items)?;
        let offset = self.image.sections[self.section].append(&body.bytes, 1)?;
        for fixup in body.fixups {
            let Anchor::Symbol(mir::Symbol::External(index), _) = fixup.target else {
                unreachable!("it has only names")
            };
            let name = &*names.externals[index as usize];
            let symbol = labels
                .iter()
                .find(|label| label.0 == name)
                .map_or_else(|| self.symbol(name), |label| label.1);
            self.image.sections[self.section].relocate(Relocation::in_code(offset, &fixup, symbol))?;
        }
        Ok(())
    }
}
