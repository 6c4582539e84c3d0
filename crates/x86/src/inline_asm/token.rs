//! Cuts assembly text into statements and tokens, dropping comments.

/// A word of assembly text.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Token<'a> {
    /// A mnemonic, directive, symbol or register name.
    Name(&'a str),
    Number(i64),
    /// `1f` or `1b`: the nearest numbered label in that direction.
    NearLabel {
        number: i64,
        forward: bool,
    },
    /// One character; `<` and `>` stand for the shifts `<<` and `>>`.
    Punctuation(u8),
}

/// The tokens between two separators, with their text for messages.
pub(super) struct Statement<'a> {
    pub text: &'a str,
    pub tokens: Vec<Token<'a>>,
}

pub(super) fn statements(text: &str) -> Result<Vec<Statement<'_>>, String> {
    let mut statements = Vec::new();
    let mut tokens = Vec::new();
    let (mut start, mut end) = (0, 0);
    let mut rest = text;
    loop {
        rest = skip_blanks(rest)?;
        if rest.is_empty() || rest.starts_with(['\n', ';']) {
            if !tokens.is_empty() {
                statements.push(Statement { text: &text[start..end], tokens: std::mem::take(&mut tokens) });
            }
            match rest.get(1..) {
                Some(next) => rest = next,
                None => return Ok(statements),
            }
            continue;
        }
        if tokens.is_empty() {
            start = text.len() - rest.len();
        }
        let (token, length) = token(rest)?;
        tokens.push(token);
        rest = &rest[length..];
        end = text.len() - rest.len();
    }
}

fn skip_blanks(mut rest: &str) -> Result<&str, String> {
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\r', '\x0b', '\x0c']);
        if rest.starts_with('#') || rest.starts_with("//") {
            return Ok(&rest[rest.find('\n').unwrap_or(rest.len())..]);
        }
        let Some(comment) = rest.strip_prefix("/*") else { return Ok(rest) };
        rest = comment.split_once("*/").ok_or("a `/*` comment is never closed")?.1;
    }
}

/// The token that starts `text`, and its length.
fn token(text: &str) -> Result<(Token<'_>, usize), String> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$' | '@');
    let word = &text[..text.find(|c| !is_word(c)).unwrap_or(text.len())];
    Ok(match *text.as_bytes() {
        [b'0'..=b'9', ..] => (number(word).ok_or_else(|| format!("`{word}` is not a number"))?, word.len()),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.', ..] => (Token::Name(word), word.len()),
        [b'"', ..] => {
            let name = text[1..].split_once('"').ok_or("a quoted name is never closed")?.0;
            (Token::Name(name), name.len() + 2)
        }
        [b'\'', character, b'\'', ..] => (Token::Number(character.into()), 3),
        [b'<', b'<', ..] => (Token::Punctuation(b'<'), 2),
        [b'>', b'>', ..] => (Token::Punctuation(b'>'), 2),
        [mark, ..] if b"$%()[]{},:+-*/&|^~=".contains(&mark) => (Token::Punctuation(mark), 1),
        _ => return Err(format!("unexpected character in `{}`", text.lines().next().unwrap_or(text))),
    })
}

fn number(word: &str) -> Option<Token<'static>> {
    if let Some(number) = word.strip_suffix(['f', 'b']).and_then(|digits| digits.parse().ok()) {
        return Some(Token::NearLabel { number, forward: word.ends_with('f') });
    }
    let (digits, radix) = match word.as_bytes() {
        [.., b'h' | b'H'] => (&word[..word.len() - 1], 16),
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [b'0', b'b' | b'B', ..] => (&word[2..], 2),
        [b'0', ..] => (word, 8),
        _ => (word, 10),
    };
    u64::from_str_radix(digits, radix).ok().map(|value| Token::Number(value as i64))
}
