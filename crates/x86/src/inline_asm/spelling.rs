//! Maps the ways in which assemblers spell an instruction to the encoder's mnemonic and operand list.

use iced_x86::Register;

use super::Dialect;
use super::operand::Operand;

/// One reading of a statement.
pub(super) struct Reading<'a> {
    pub mnemonic: String,
    pub operands: Vec<Operand<'a>>,
    /// The operation's size in bytes, from an AT&T suffix.
    pub size: Option<usize>,
}

const SYNONYMS: [(&str, &str); 24] = [
    ("cbtw", "cbw"),
    ("cwtl", "cwde"),
    ("cltq", "cdqe"),
    ("cwtd", "cwd"),
    ("cltd", "cdq"),
    ("cqto", "cqo"),
    ("movabs", "mov"),
    ("sal", "shl"),
    ("movsl", "movsd"),
    ("stosl", "stosd"),
    ("lodsl", "lodsd"),
    ("scasl", "scasd"),
    ("cmpsl", "cmpsd"),
    ("insl", "insd"),
    ("outsl", "outsd"),
    ("pushf", "pushfq"),
    ("popf", "popfq"),
    ("xlat", "xlatb"),
    ("fwait", "wait"),
    ("ud2a", "ud2"),
    ("loopz", "loope"),
    ("loopnz", "loopne"),
    ("fucompi", "fucomip"),
    ("fcompi", "fcomip"),
];

/// The readings of a statement, in the order in which to try them: `movq` is first an SSE move,
/// then a `mov` of 8 bytes.
pub(super) fn readings<'a>(written: &str, operands: &[Operand<'a>], dialect: Dialect) -> Vec<Reading<'a>> {
    let mut readings = Vec::new();
    let mut add = |name: &str, size, operands: &[Operand<'a>]| {
        let mut reading = Reading { mnemonic: canonical_name(name), operands: operands.to_vec(), size };
        complete_operands(&mut reading, dialect);
        if let ("test" | "xchg", &[first, second]) = (reading.mnemonic.as_str(), &reading.operands[..]) {
            readings.push(Reading {
                mnemonic: reading.mnemonic.clone(),
                operands: vec![second, first],
                size,
            });
            readings.insert(readings.len() - 1, reading);
        } else {
            readings.push(reading);
        }
    };
    add(written, None, operands);
    match written {
        "movd" | "vmovd" if operands.iter().any(|it| matches!(it, Operand::Register(r) if r.is_gpr64())) => {
            add(&written.replace('d', "q"), None, operands);
        }
        "movsx" => add("movsxd", None, operands),
        _ => {}
    }
    if dialect == Dialect::Att {
        if let Some((name, from, to)) = extending_move(written) {
            let mut operands = operands.to_vec();
            if let [_, Operand::Memory(source)] = &mut operands[..] {
                source.size = Some(from);
            }
            if !matches!(operands[..], [_, Operand::Register(source)] if source.size() != from) {
                add(name, to, &operands);
            }
        }
        for (suffix, size) in suffixes(written) {
            if let Some(stem) = written.strip_suffix(suffix) {
                add(stem, Some(*size), operands);
            }
        }
    }
    readings
}

fn suffixes(written: &str) -> &'static [(&'static str, usize)] {
    match written.as_bytes() {
        [b'f', b'i', ..] => &[("s", 2), ("l", 4), ("ll", 8), ("q", 8)],
        [b'f', ..] => &[("s", 4), ("l", 8), ("t", 10), ("w", 2)],
        _ => &[("b", 1), ("w", 2), ("l", 4), ("q", 8), ("x", 16), ("y", 32)],
    }
}

/// `movzbl` and its kin: the mnemonic, the source's size, and the destination's if it is given.
fn extending_move(written: &str) -> Option<(&'static str, usize, Option<usize>)> {
    let size = |letter: &u8| b"bwlq".iter().position(|it| it == letter).map(|power| 1 << power);
    let (kind, from, to) = match written.strip_prefix("mov")?.as_bytes() {
        [kind, from] | [kind, b'x', from] => (kind, size(from)?, None),
        [kind, from, to] => (kind, size(from)?, Some(size(to)?)),
        _ => return None,
    };
    match (kind, from) {
        (b'z', _) => Some(("movzx", from, to)),
        (b's', 4) => Some(("movsxd", from, to)),
        (b's', _) => Some(("movsx", from, to)),
        _ => None,
    }
}

fn canonical_name(name: &str) -> String {
    if let Some((_, canonical)) = SYNONYMS.iter().find(|(synonym, _)| *synonym == name) {
        return (*canonical).into();
    }
    ["j", "set", "cmov"]
        .iter()
        .find_map(|stem| Some(format!("{stem}{}", canonical_condition(name.strip_prefix(stem)?))))
        .unwrap_or_else(|| name.into())
}

/// The encoder's name for a condition that has several.
pub(super) fn canonical_condition(condition: &str) -> &str {
    match condition {
        "z" => "e",
        "nz" => "ne",
        "c" | "nae" => "b",
        "nc" | "nb" => "ae",
        "na" => "be",
        "nbe" => "a",
        "nge" => "l",
        "nl" => "ge",
        "ng" => "le",
        "nle" => "g",
        "pe" => "p",
        "po" => "np",
        other => other,
    }
}

/// Adds the operands that may be left unwritten, and drops those that the encoder takes as implied.
fn complete_operands(reading: &mut Reading<'_>, dialect: Dialect) {
    let Reading { mnemonic, operands, .. } = reading;
    match (mnemonic.as_str(), &operands[..]) {
        ("shl" | "shr" | "sar" | "rol" | "ror" | "rcl" | "rcr", [_]) => operands.push(Operand::Immediate(1)),
        ("shld" | "shrd", [_, _]) => operands.push(Operand::Register(Register::CL)),
        ("imul", &[destination, Operand::Immediate(_)]) => operands.insert(0, destination),
        ("blendvps" | "blendvpd" | "pblendvb" | "sha256rnds2", [_, _, Operand::Register(Register::XMM0)]) => {
            operands.pop();
        }
        ("int", [Operand::Immediate(3)]) => (*mnemonic, *operands) = ("int3".into(), Vec::new()),
        ("enter", _) if dialect == Dialect::Att => operands.reverse(),
        ("fnstsw" | "fstsw", []) => operands.push(Operand::Register(Register::AX)),
        (name, _) if name.starts_with('f') => complete_x87_operands(reading, dialect),
        (name, _) => {
            if let Some((name, immediate)) = immediate_in_name(name) {
                *mnemonic = name;
                operands.push(Operand::Immediate(immediate));
            }
        }
    }
}

fn complete_x87_operands(Reading { mnemonic, operands, .. }: &mut Reading<'_>, dialect: Dialect) {
    let (top, second) = (Operand::Register(Register::ST0), Operand::Register(Register::ST1));
    let stem = mnemonic.trim_end_matches('p').trim_end_matches('r');
    let is_arithmetic = matches!(stem, "fadd" | "fmul" | "fsub" | "fdiv");
    let pairs_with_top = matches!(stem, "fxch" | "fcom" | "fucom" | "fcomi" | "fucomi");
    let pops = mnemonic.ends_with('p');
    match operands[..] {
        _ if mnemonic.ends_with("pp") => {}
        [] if is_arithmetic && pops => *operands = vec![second, top],
        [] if pairs_with_top => *operands = vec![top, second],
        [Operand::Register(_)] if is_arithmetic && pops => operands.push(top),
        [Operand::Register(_)] if is_arithmetic || pairs_with_top => operands.insert(0, top),
        _ => {}
    }
    // AT&T syntax swaps the meanings of the plain and reversed forms when the result is not the top.
    let writes_below_top = matches!(operands[..], [Operand::Register(to), _] if to != Register::ST0 || pops);
    if dialect == Dialect::Att && matches!(stem, "fsub" | "fdiv") && writes_below_top {
        let reversed = if mnemonic.contains('r') { "" } else { "r" };
        *mnemonic = format!("{stem}{reversed}{}", if pops { "p" } else { "" });
    }
}

/// `cmpltps` and `pclmullqhqdq` are `cmpps` and `pclmulqdq` with an immediate.
fn immediate_in_name(name: &str) -> Option<(String, i64)> {
    const PREDICATES: [&str; 16] = [
        "eq", "lt", "le", "unord", "neq", "nlt", "nle", "ord", "eq_uq", "nge", "ngt", "false", "neq_oq",
        "ge", "gt", "true",
    ];
    let (vex, name) = name.split_at(usize::from(name.starts_with('v')));
    if let Some(halves) = name.strip_prefix("pclmul") {
        let choice = ["lqlqdq", "hqlqdq", "lqhqdq", "hqhqdq"].iter().position(|it| *it == halves)?;
        return Some((format!("{vex}pclmulqdq"), [0x00, 0x01, 0x10, 0x11][choice]));
    }
    let rest = name.strip_prefix("cmp")?;
    let (predicate, format) = rest.split_at_checked(rest.len().checked_sub(2)?)?;
    let known = if vex.is_empty() { &PREDICATES[..8] } else { &PREDICATES };
    let immediate = known.iter().position(|it| *it == predicate)?;
    Some((format!("{vex}cmp{format}"), immediate as i64))
}
