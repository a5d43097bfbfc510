//! Cuts a condition into tokens.

use crate::error::Span;
use crate::{Error, Kind, LONGEST, Number, Result, Value};

#[derive(Clone)]
pub(super) enum Token {
    Literal(Value),
    Name(String),
    Quoted(String),
    /// An operator, a bracket or a keyword.
    Symbol(&'static str),
    End,
}

/// Each comes before those that it starts with.
const SYMBOLS: [&str; 25] = [
    "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "<", ">", "+", "-", "*", "/", "%", "&", "|", "^", "~",
    "(", ")", "[", "]", ",", ".",
];
const KEYWORDS: [&str; 4] = ["and", "or", "not", "in"];

/// The last token is `End`.
pub(super) fn split(text: &str) -> Result<Vec<(Token, Span)>> {
    if text.len() > LONGEST {
        return Err(Error::syntax(format!(
            "a condition may have {LONGEST} bytes, not {}; pass long lists as variables",
            text.len()
        )));
    }
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let (token, len) = next(rest, first).map_err(|error| error.at(&(start..start + first.len_utf8())))?;
        tokens.push((token, start..start + len));
        rest = rest[len..].trim_start();
    }
    tokens.push((Token::End, text.len()..text.len() + 1));
    Ok(tokens)
}

/// The token that `text` starts with, and its length.
fn next(text: &str, first: char) -> Result<(Token, usize)> {
    match text.as_bytes() {
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => return number(text),
        [quote @ (b'"' | b'\''), ..] => return string(text, 1, *quote),
        [b'b' | b'B', quote @ (b'"' | b'\''), ..] => return string(text, 2, *quote),
        [b'`', ..] => return quoted(text),
        [b'<', b'>', ..] => return Err(Error::syntax("'<>' is not an operator; compare with '!='")),
        _ => {}
    }
    if first.is_alphabetic() || first == '_' {
        let word = text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or(text);
        let token = match (word, KEYWORDS.into_iter().find(|&keyword| keyword == word)) {
            (_, Some(keyword)) => Token::Symbol(keyword),
            ("True" | "False", _) => {
                Token::Literal(Value::Typed(Kind::Bool, Number::Int((word == "True").into())))
            }
            _ => Token::Name(word.to_owned()),
        };
        return Ok((token, word.len()));
    }
    match SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol)) {
        Some(symbol) => Ok((Token::Symbol(symbol), symbol.len())),
        None if first == '=' => Err(Error::syntax("'=' is not an operator; compare with '=='")),
        None => Err(Error::syntax(format!("{first:?} has no meaning here"))),
    }
}

fn number(text: &str) -> Result<(Token, usize)> {
    let radix = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 10,
    };
    let mut previous = b'0';
    let belongs = |&byte: &u8| {
        let after_exponent = matches!(std::mem::replace(&mut previous, byte), b'e' | b'E') && radix == 10;
        byte.is_ascii_alphanumeric()
            || matches!(byte, b'.' | b'_')
            || (after_exponent && matches!(byte, b'+' | b'-'))
    };
    let len = text.bytes().take_while(belongs).count();
    let digits = text[if radix == 10 { 0 } else { 2 }..len].replace('_', "");
    let value = match (i128::from_str_radix(&digits, radix), digits.strip_suffix(['j', 'J'])) {
        (Ok(value), _) => Some(Value::Weak(Number::Int(value))),
        _ if radix != 10 => None,
        (_, Some(digits)) => digits.parse().ok().map(|imaginary| Value::Complex(0.0, imaginary)),
        (_, None) => digits.parse().ok().map(|value| Value::Weak(Number::Float(value))),
    };
    let value = value.ok_or_else(|| Error::syntax(format!("'{}' is not a number", &text[..len])))?;
    Ok((Token::Literal(value), len))
}

/// `start` is 2 after the prefix of bytes, in which an escape gives a byte rather than a character.
fn string(text: &str, start: usize, quote: u8) -> Result<(Token, usize)> {
    let (mut value, mut at) = (Vec::new(), start);
    loop {
        let (byte, len) = match &text.as_bytes()[at..] {
            [] => return Err(Error::syntax("this string has no end")),
            [byte, ..] if *byte == quote => return Ok((Token::Literal(Value::Text(value)), at + 1)),
            [b'\\', byte @ (b'\\' | b'"' | b'\''), ..] => (*byte, 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', ..] => {
                let bad = || Error::syntax(r#"the escapes are \\ \' \" \n \r \t \xhh \uhhhh and \Uhhhhhhhh"#);
                let (character, len) = code_point(&text[at + 1..]).ok_or_else(bad)?;
                match u8::try_from(character) {
                    Ok(byte) if start == 2 => value.push(byte),
                    _ => value.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                }
                at += 1 + len;
                continue;
            }
            [byte, ..] => (*byte, 1),
        };
        value.push(byte);
        at += len;
    }
}

fn code_point(escape: &str) -> Option<(char, usize)> {
    let len = match escape.bytes().next()? {
        b'x' => 3,
        b'u' => 5,
        b'U' => 9,
        _ => return None,
    };
    Some((char::from_u32(u32::from_str_radix(escape.get(1..len)?, 16).ok()?)?, len))
}

/// A backtick within the name is written twice.
fn quoted(text: &str) -> Result<(Token, usize)> {
    let mut end = 0;
    while text[end..].starts_with('`') {
        end += 2 + text[end + 1..].find('`').ok_or_else(|| Error::syntax("this quoted name has no end"))?;
    }
    Ok((Token::Quoted(text[1..end - 1].replace("``", "`")), end))
}
