//! Conditional assembly and repetition, which decide what statements the assembler sees.

use super::Dialect;
use super::operand::Parser;
use super::token::{Statement, Token};

/// The most statements that repetition may add to a text.
const MAX_REPEATED: usize = 1 << 16;

/// A directive whose end has not been reached.
enum Open {
    /// `.if` and its kin, and whether the current arm is assembled.
    Condition(bool),
    /// `.rept`, with the length of the result at its start.
    Repetition { count: usize, start: usize },
}

/// The statements that are assembled, in order.
pub(super) fn select<'s, 'a>(statements: &'s [Statement<'a>]) -> Result<Vec<&'s Statement<'a>>, String> {
    let (mut selected, mut open) = (Vec::new(), Vec::new());
    for statement in statements {
        let is_directive =
            apply(&statement.tokens, &mut open, &mut selected, statements.len() + MAX_REPEATED);
        if !is_directive.map_err(|cause| format!("`{}`: {cause}", statement.text))? && is_active(&open) {
            selected.push(statement);
        }
    }
    match open.last() {
        None => Ok(selected),
        Some(Open::Condition(_)) => Err("has an `.if` without an `.endif`".into()),
        Some(Open::Repetition { .. }) => Err("has a `.rept` without an `.endr`".into()),
    }
}

fn is_active(open: &[Open]) -> bool {
    !open.iter().any(|directive| matches!(directive, Open::Condition(false)))
}

/// Carries out a statement if it is one of these directives, and says whether it was.
fn apply<T: Copy>(
    tokens: &[Token],
    open: &mut Vec<Open>,
    selected: &mut Vec<T>,
    limit: usize,
) -> Result<bool, String> {
    let [Token::Name(name), arguments @ ..] = tokens else { return Ok(false) };
    let number = || match Parser::new(arguments, Dialect::Att).constants()?[..] {
        [Some(number)] => Ok(number),
        _ => Err("expected one number".to_owned()),
    };
    let are_same = || {
        let comma = arguments.iter().position(|&token| token == Token::Punctuation(b','));
        comma.map(|comma| arguments[..comma] == arguments[comma + 1..]).ok_or("expected two texts to compare")
    };
    match (name.to_ascii_lowercase().as_str(), open.last_mut()) {
        (".if" | ".ifne", _) => open.push(Open::Condition(number()? != 0)),
        (".ife" | ".ifeq", _) => open.push(Open::Condition(number()? == 0)),
        (".ifc", _) => open.push(Open::Condition(are_same()?)),
        (".ifnc", _) => open.push(Open::Condition(!are_same()?)),
        (".else", Some(Open::Condition(holds))) => *holds = !*holds,
        (".endif", Some(Open::Condition(_))) => drop(open.pop()),
        (".rept" | ".rep", _) => {
            let count = number()?.try_into().map_err(|_| "the count is negative")?;
            open.push(Open::Repetition { count, start: selected.len() });
        }
        (".endr", Some(&mut Open::Repetition { count, start })) => {
            open.pop();
            let body = selected.split_off(start);
            if body.len().saturating_mul(count) > limit.saturating_sub(start) {
                return Err(format!("repetition makes more than {MAX_REPEATED} statements"));
            }
            selected.extend(body.repeat(count));
        }
        (".else" | ".endif" | ".endr", _) => return Err("nothing that it belongs to is open".into()),
        // Passing over one of these in an arm that is not assembled would pair the others wrongly.
        (other, _) if other.starts_with(".if") || other == ".elseif" => {
            return Err("the directive is not supported".into());
        }
        _ => return Ok(false),
    }
    Ok(true)
}
