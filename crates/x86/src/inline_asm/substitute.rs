//! Writes the operands into a statement's text: `$0`, `${1:k}`, `${:uid}`, `$$` and `$(att$|intel$)`.

use iced_x86::Register;

use super::operand::register_name;
use super::{Argument, Dialect, TARGET_PREFIX, Template};
use crate::mir::{Frame, PReg, Segment};

/// The text of `template`, given the register that holds each of its machine operands.
pub(super) fn substitute(template: &Template, registers: &[PReg], frame: &Frame) -> Result<String, String> {
    let mut text = String::new();
    let wanted = template.dialect as usize;
    // Which of the alternatives for different dialects we are in.
    let mut alternative = None;
    let mut rest = &*template.text;
    loop {
        let is_wanted = alternative.is_none_or(|alternative| alternative == wanted);
        let (plain, escape) =
            rest.split_once('$').map_or((rest, None), |(plain, escape)| (plain, Some(escape)));
        if is_wanted {
            text.push_str(plain);
        }
        let Some(escape) = escape else { return Ok(text) };
        let length = match escape.as_bytes() {
            [b'$' | b'(' | b'|' | b')', ..] => 1,
            [b'{', ..] => escape.find('}').ok_or("a `${` is never closed")? + 1,
            _ => escape.find(|c: char| !c.is_ascii_digit()).unwrap_or(escape.len()),
        };
        rest = &escape[length..];
        match &escape[..length] {
            "(" => alternative = Some(0),
            "|" if alternative.is_some() => alternative = alternative.map(|it| it + 1),
            ")" => alternative = None,
            _ if !is_wanted => {}
            mark @ ("$" | "|") => text.push_str(mark),
            // Labels are private to each copy of a statement, so any number is unique.
            "{:uid}" => text.push('0'),
            "{:comment}" => text.push('#'),
            "{:private}" => text.push_str(".L"),
            reference => text.push_str(&operand_text(template, registers, frame, reference)?),
        }
    }
}

fn operand_text(
    template: &Template,
    registers: &[PReg],
    frame: &Frame,
    reference: &str,
) -> Result<String, String> {
    let inner = reference.trim_matches(['{', '}']);
    let (number, modifier) = inner.split_once(':').unwrap_or((inner, ""));
    let index = number.parse().ok().filter(|&index: &usize| index < template.arguments.len());
    let index = index.ok_or_else(|| format!("`${reference}` names no operand"))?;
    let is_att = template.dialect == Dialect::Att;
    let (percent, dollar) = if is_att { ("%", "$") } else { ("", "") };
    let at = |base: &str, offset: &str| match (is_att, offset) {
        (true, _) => format!("{offset}(%{base})"),
        (false, "") => format!("[{base}]"),
        (false, _) => format!("[{base} + {offset}]"),
    };
    let name = |operand: usize, size| sized(registers[operand], size).map(register_name);
    let text = match (template.arguments[index], modifier) {
        (Argument::Register { operand, .. } | Argument::Memory { operand, .. }, "a") => {
            name(operand, 8).map(|base| at(&base, ""))
        }
        (Argument::Register { operand, .. }, "h") => {
            let number = registers[operand].number();
            (!registers[operand].is_vector() && number < 4)
                .then(|| format!("{percent}{}", register_name(Register::AH + number as u32)))
        }
        (Argument::Register { operand, size }, _) => {
            let is_general = !registers[operand].is_vector();
            let (prefix, size) = match modifier {
                "b" if is_general => (percent, 1),
                "w" if is_general => (percent, 2),
                "k" if is_general => (percent, 4),
                "q" if is_general => (percent, 8),
                "x" => (percent, 16),
                "t" => (percent, 32),
                "V" => ("", 8),
                "A" if is_att => ("*%", size),
                "" | "A" | "P" | "b" | "w" | "k" | "q" => (percent, size),
                _ => ("", 0),
            };
            name(operand, size).map(|name| format!("{prefix}{name}"))
        }
        (Argument::X87 { depth }, "") => Some(format!("{percent}st({depth})")),
        (Argument::Memory { operand, segment }, "" | "b" | "h" | "w" | "k" | "q" | "P" | "H") => {
            let segment = match segment {
                Segment::None => String::new(),
                Segment::Fs => format!("{percent}fs:"),
                Segment::Gs => format!("{percent}gs:"),
            };
            name(operand, 8).map(|base| segment + &at(&base, if modifier == "H" { "8" } else { "" }))
        }
        (Argument::Stack { anchor, offset }, "" | "a" | "b" | "h" | "w" | "k" | "q" | "P" | "H") => {
            let (base, start) = frame.resolve(anchor);
            let offset = start + offset + if modifier == "H" { 8 } else { 0 };
            sized(base, 8).map(|base| at(&register_name(base), &offset.to_string()))
        }
        (Argument::Integer(value), "" | "b" | "h" | "w" | "k" | "q") => Some(format!("{dollar}{value}")),
        (Argument::Integer(value), "c" | "P" | "a") => Some(value.to_string()),
        (Argument::Integer(value), "n") => Some(value.wrapping_neg().to_string()),
        (Argument::Target { offset, .. }, _) => {
            let target = format!("{TARGET_PREFIX}{index}{offset:+}");
            match modifier {
                "" => Some(format!("{dollar}{target}")),
                "c" | "P" | "p" | "l" => Some(target),
                "a" => Some(at("rip", &target)),
                _ => None,
            }
        }
        _ => None,
    };
    text.ok_or_else(|| format!("`${reference}` does not suit the kind of operand {number}"))
}

/// The part of `register` that has `size` bytes.
fn sized(register: PReg, size: usize) -> Option<Register> {
    let number = u32::from(register.number());
    let first = match (!register.is_vector(), size) {
        // The four high bytes come between `bl` and `spl`.
        (true, 1) if number >= 4 => Register::AH,
        (true, 1) => Register::AL,
        (true, 2) => Register::AX,
        (true, 4) => Register::EAX,
        (true, 8) => Register::RAX,
        (false, 1..=16) => Register::XMM0,
        (false, 32) => Register::YMM0,
        _ => return None,
    };
    Some(first + number)
}
