//! Tools for authors of target descriptions. See `docs/tools.md`.

pub mod chain;
pub mod format;
pub mod lsp;
pub mod records;
pub mod report;
pub mod scaffold;

use girih_dsl::{Sources, Span};

/// The most characters of a rule that a line about it shows.
const EXCERPT_LENGTH: usize = 100;

/// The beginning of what a span covers, on one line.
pub fn excerpt(sources: &Sources, span: Span) -> String {
    let lines = sources.text(span).lines().map(|line| line.split("//").next().unwrap_or(line));
    let text = lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    match text.char_indices().nth(EXCERPT_LENGTH) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
