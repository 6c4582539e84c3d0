//! Cuts module-level assembly into statements, words and strings.

/// The statements of a text, without comments.
pub fn statements(mut text: &str) -> Result<Vec<String>, String> {
    let mut statements = vec![String::new()];
    while let Some(next) = text.chars().next() {
        let current = statements.len() - 1;
        let length = match next {
            '\n' | ';' => {
                statements.push(String::new());
                1
            }
            _ if next == '#' || text.starts_with("//") => text.find('\n').unwrap_or(text.len()),
            _ if text.starts_with("/*") => text[2..].find("*/").ok_or("a `/*` comment is never closed")? + 4,
            _ => {
                let length = if next == '"' { string_length(text)? } else { next.len_utf8() };
                statements[current].push_str(&text[..length]);
                length
            }
        };
        text = &text[length..];
    }
    Ok(statements)
}

/// The length, with its quotes, of the string that starts a text.
fn string_length(text: &str) -> Result<usize, String> {
    let mut bytes = text.bytes().enumerate().skip(1);
    while let Some((index, byte)) = bytes.next() {
        match byte {
            b'"' => return Ok(index + 1),
            b'\\' => _ = bytes.next(),
            _ => {}
        }
    }
    Err("a string is never closed".into())
}

/// The arguments of a directive, trimmed.
pub fn arguments(mut text: &str) -> Result<Vec<&str>, String> {
    let (mut arguments, mut at) = (Vec::new(), 0);
    while let Some(offset) = text[at..].find([',', '"']) {
        at += offset;
        if text[at..].starts_with('"') {
            at += string_length(&text[at..])?;
        } else {
            arguments.push(text[..at].trim());
            (text, at) = (&text[at + 1..], 0);
        }
    }
    arguments.extend(Some(text.trim()).filter(|last| !last.is_empty()));
    Ok(arguments)
}

pub fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '.' | '$')
}

/// Splits the name, number or quoted name that starts a text from the rest.
pub fn word(text: &str) -> (&str, &str) {
    let quoted = text.starts_with('"').then(|| string_length(text).ok()).flatten();
    text.split_at(quoted.or_else(|| text.find(|next| !is_word_character(next))).unwrap_or(text.len()))
}

pub fn unquoted(name: &str) -> &str {
    name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(name)
}

pub fn number(word: &str) -> Option<i64> {
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [b'0', b'b' | b'B', ..] => (&word[2..], 2),
        [b'0', ..] => (word, 8),
        _ => (word, 10),
    };
    u64::from_str_radix(digits, radix).ok().map(|value| value as i64)
}

/// The bytes that a string literal stands for.
pub fn string(literal: &str) -> Result<Vec<u8>, String> {
    if !literal.starts_with('"') || string_length(literal)? != literal.len() {
        return Err("expected a string".into());
    }
    let (mut bytes, mut rest) = (Vec::new(), unquoted(literal).bytes().peekable());
    while let Some(byte) = rest.next() {
        let escaped = if byte == b'\\' { rest.next() } else { None };
        let mut digits = |first: u8, radix: u8, most: usize| {
            let digit = |byte: u8| char::from(byte).to_digit(radix.into());
            let digits = std::iter::from_fn(|| digit(rest.next_if(|&next| digit(next).is_some())?));
            digits.take(most).fold(first, |value, digit| value.wrapping_mul(radix) | digit as u8)
        };
        bytes.push(match escaped {
            None => byte,
            Some(first @ b'0'..=b'7') => digits(first - b'0', 8, 2),
            Some(b'x' | b'X') => digits(0, 16, usize::MAX),
            Some(b'b') => 8,
            Some(b'f') => 12,
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            Some(other) => other,
        });
    }
    Ok(bytes)
}
