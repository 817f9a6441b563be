//! Lays out a description. Where lines break, and how a table's columns line up, is left to its author.

use girih_dsl::syntax::{Token, TokenKind, tokens};

/// The spaces for each level of nesting.
const INDENT: usize = 2;

/// A bracket that has not been closed.
struct Open<'a> {
    bracket: &'a str,
    /// The indentation of the line where its item begins, for a brace, and otherwise of its own line.
    indent: usize,
    /// That of the first line of the item that is under way within it, if one is.
    item: Option<usize>,
}

/// The text of a description with its usual indentation and spacing. Only space changes, so it means the same.
pub fn format(text: &str) -> String {
    let (mut out, mut indent) = (String::new(), 0);
    let mut open = vec![];
    let mut top_item = None;
    let mut last: Option<Token> = None;
    let all = tokens(text);
    for (index, &token) in all.iter().enumerate() {
        let gap = &text[last.map_or(0, |last| last.end())..token.start];
        let breaks = gap.matches('\n').count().max(gap.matches('\r').count());
        // Angles count as brackets where they have lines of their own between them.
        let opens_angle = token.text == "<"
            && token.start == last.map_or(0, |last| last.end())
            && text[token.end()..].trim_start_matches([' ', '\t']).starts_with(['\r', '\n']);
        let closes_angle = token.text == ">" && open.last().is_some_and(|open: &Open| open.bracket == "<");
        let closes = closes_angle || token.kind == TokenKind::Mark && matches!(token.text, ")" | "]" | "}");
        let closed = if closes { open.pop() } else { None };
        let (base, is_brace, item) = match open.last_mut() {
            Some(Open { bracket, indent, item }) => (*indent + INDENT, *bracket == "{", item),
            None => (0, true, &mut top_item),
        };
        match last {
            Some(last) if breaks == 0 => out += &space(last, token, gap),
            _ => {
                let follows_opening = last.is_some_and(|last| matches!(last.text, "(" | "[" | "{"));
                let blank_lines = usize::from(breaks > 1 && !closes && !follows_opening);
                let continues = is_brace && item.is_some() && token.text != "{";
                indent = closed.map_or(base + if continues { INDENT } else { 0 }, |own| own.indent);
                out += &("\n".repeat(last.map_or(0, |_| 1 + blank_lines)) + &" ".repeat(indent));
            }
        }
        match (token.kind, token.text) {
            (TokenKind::Comment, _) => {}
            (TokenKind::Mark, "}") if is_followed_by_branch(&all[index + 1..]) => {}
            (TokenKind::Mark, ";" | "}") => *item = None,
            (TokenKind::Mark, "{") if is_brace => {
                let indent = *item.get_or_insert(indent);
                open.push(Open { bracket: "{", indent, item: None });
            }
            (TokenKind::Mark, bracket) if opens_angle || matches!(bracket, "(" | "[" | "{") => {
                item.get_or_insert(indent);
                open.push(Open { bracket: token.text, indent, item: None });
            }
            _ => _ = item.get_or_insert(indent),
        }
        match token.kind {
            TokenKind::Comment => out += &token.text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n"),
            _ => out += token.text,
        }
        last = Some(token);
    }
    out + if last.is_some() { "\n" } else { "" }
}

/// Whether these tokens begin with the `else` of an expression, and not with that of a rule's next arm.
fn is_followed_by_branch(rest: &[Token]) -> bool {
    let end = || rest.iter().find(|token| matches!(token.text, "{" | "=>"));
    rest.first().is_some_and(|next| next.text == "else") && end().is_some_and(|end| end.text == "{")
}

/// What goes between two tokens on one line. Elsewhere a space or its absence can tell forms apart.
fn space(before: Token, after: Token, gap: &str) -> String {
    let written = gap.chars().filter(|&space| space != '\u{feff}').count();
    " ".repeat(match (before.text, after.text) {
        _ if after.kind == TokenKind::Comment => written.max(1),
        ("{", "}") | (_, "," | ";" | ")" | "]") => 0,
        // Columns of numbers may line up on their right.
        ("(" | "[", _) if after.text.starts_with(|first: char| first.is_ascii_digit()) => written,
        ("(" | "[", _) => 0,
        ("<" | "!" | "-" | "~", "{") => written,
        ("," | ";" | "=>" | "{", _) | (_, "=>" | "{" | "}") => written.max(1),
        _ => written,
    })
}
