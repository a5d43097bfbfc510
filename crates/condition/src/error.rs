//! Errors that point at their place in the condition.

use std::ops::Range;

pub type Result<T> = std::result::Result<T, Error>;
/// Bytes of the condition's text.
pub(crate) type Span = Range<usize>;

/// How many characters to show on each side of a fault.
const CONTEXT: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The text is not a condition, or passes a limit.
    Syntax,
    /// No column, variable or function has the name.
    Name,
    /// An operation does not apply to its operands.
    Type,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    message: String,
    span: Span,
}

impl Error {
    pub(crate) fn syntax(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Syntax, message: message.into(), span: 0..0 }
    }

    pub(crate) fn mistyped(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Type, ..Self::syntax(message) }
    }

    /// `what` is the sort of thing that was looked for among `known`.
    pub fn unknown(what: &str, name: &str, known: impl Iterator<Item = String>) -> Self {
        let wanted: String = name.to_lowercase().chars().take(CONTEXT).collect();
        let hint = known
            .min_by_key(|other| strsim::levenshtein(&wanted, &other.to_lowercase()))
            .map_or(String::new(), |nearest| format!("; the nearest is '{nearest}'"));
        Self { kind: ErrorKind::Name, ..Self::syntax(format!("there is no {what} '{name}'{hint}")) }
    }

    /// Gives the error a place, unless it has a more exact one.
    pub(crate) fn at(mut self, span: &Span) -> Self {
        if self.span.is_empty() {
            self.span = span.clone();
        }
        self
    }

    /// Adds the text around the place, and carets below it.
    pub(crate) fn within(mut self, text: &str) -> Self {
        let flat = |c: char| if c.is_control() { ' ' } else { c };
        let (before, rest) = text.split_at_checked(self.span.start).unwrap_or((text, ""));
        let width = rest.get(..self.span.len()).map_or(1, |part| part.chars().count()).clamp(1, CONTEXT);
        let skipped = before.chars().count().saturating_sub(CONTEXT);
        let lead = if skipped > 0 { "..." } else { "" };
        let before: String = lead.chars().chain(before.chars().skip(skipped).map(flat)).collect();
        let rest: String = rest.chars().take(width + CONTEXT).map(flat).collect();
        let (indent, carets) = (" ".repeat(before.chars().count()), "^".repeat(width));
        self.message = format!("{}\n    {before}{rest}\n    {indent}{carets}", self.message);
        self
    }
}
