//! Errors and warnings, in the `file:line:column: error: cause` form that editors follow.

use std::fmt;

/// How many characters of a source line are shown on either side of the column.
const CONTEXT: usize = 100;

/// Whether a diagnostic stops the compilation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The compilation goes on.
    Warning,
    /// No output is made.
    Error,
}

/// A place in a text file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// The line's number, from 1.
    pub line: usize,
    /// The column in bytes, from 1.
    pub column: usize,
    /// The line's text before and from the column, cut short if it is long.
    text: [String; 2],
}

impl Excerpt {
    /// Finds the byte at `offset` in `text`.
    pub fn at(text: &[u8], offset: usize) -> Self {
        let (before, after) = text.split_at(offset.min(text.len()));
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        let before = before.strip_prefix("\u{feff}".as_bytes()).unwrap_or(before);
        let head = before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let tail = after.split(|&byte| byte == b'\n' || byte == b'\r').next().unwrap_or_default();
        let shown =
            |bytes| String::from_utf8_lossy(bytes).replace(|c: char| c.is_control() && c != '\t', "\u{fffd}");
        let ellipsis = |bytes: &[u8]| if bytes.len() > CONTEXT { "..." } else { "" };
        let text = [
            format!("{}{}", ellipsis(head), shown(&head[head.len().saturating_sub(CONTEXT)..])),
            format!("{}{}", shown(&tail[..tail.len().min(CONTEXT)]), ellipsis(tail)),
        ];
        Self { line, column: head.len() + 1, text }
    }
}

/// A message about an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Whether it is an error.
    pub severity: Severity,
    /// The name of the input.
    pub file: String,
    /// Where in the input the cause is, if the input is text.
    pub excerpt: Option<Excerpt>,
    /// The cause.
    pub message: String,
}

impl Diagnostic {
    /// An error about `file` as a whole.
    pub fn error(file: impl Into<String>, message: impl ToString) -> Self {
        Self { severity: Severity::Error, file: file.into(), excerpt: None, message: message.to_string() }
    }

    /// A warning about `file` as a whole.
    pub fn warning(file: impl Into<String>, message: impl ToString) -> Self {
        Self { severity: Severity::Warning, ..Self::error(file, message) }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, message, .. } = self;
        let severity = match self.severity {
            Severity::Warning => "warning",
            Severity::Error => "error",
        };
        let Some(Excerpt { line, column, text: [head, tail] }) = &self.excerpt else {
            return write!(f, "{file}: {severity}: {message}");
        };
        let indent = head.replace(|c| c != '\t', " ");
        write!(f, "{file}:{line}:{column}: {severity}: {message}\n{head}{tail}\n{indent}^")
    }
}

impl std::error::Error for Diagnostic {}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(text: &[u8], offset: usize) -> String {
        Diagnostic { excerpt: Some(Excerpt::at(text, offset)), ..Diagnostic::error("a.ll", "bad") }
            .to_string()
    }

    #[test]
    fn the_caret_stands_under_the_cause() {
        assert_eq!(render(b"one\r\n\ttwo three\r\nfour", 10), "a.ll:2:6: error: bad\n\ttwo three\n\t    ^");
        assert_eq!(render(b"\xef\xbb\xbfab", 4), "a.ll:1:2: error: bad\nab\n ^");
        assert_eq!(render(b"ab", 9), "a.ll:1:3: error: bad\nab\n  ^");
    }

    #[test]
    fn a_long_line_is_cut_around_the_cause() {
        let message = render(&[b'x'; 100_000], 50_000);
        assert!(message.starts_with("a.ll:1:50001: error: bad\n...xxx") && message.len() < 400);
    }
}
