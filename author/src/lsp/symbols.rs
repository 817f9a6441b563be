//! The names that a description declares.

use girih_dsl::Span;
use girih_dsl::syntax::{Decl, DefinitionKind, Description, Expr, ExprKind, Name};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::analysis::Places;
use super::text::Location;

/// The items whose heads declare a name.
const DECLARING: &[&str] = &[
    "class",
    "counter",
    "def",
    "enum",
    "feature",
    "hook",
    "immediate",
    "op",
    "registers",
    "relocation",
    "routine",
    "space",
    "subclass",
];

/// The most lines of a declaration that are shown for its name.
const MAX_LINES: usize = 12;

#[derive(Serialize, Deserialize)]
pub(super) struct Symbol {
    pub name: String,
    /// The keyword of its item.
    pub keyword: String,
    pub at: Location,
    /// Its declaration, with the comment above.
    pub text: String,
}

/// Each name, from the latest layer that has it.
pub(super) fn of(description: &Description, places: &Places) -> Vec<Symbol> {
    let symbol = |name: Name, keyword: &str, item: Span| {
        // A name that `foreach` has put together is written elsewhere than its item.
        let at = if places.sources.text(name.span) == name.text { name.span } else { item };
        Symbol {
            name: name.text.into(),
            keyword: keyword.into(),
            at: places.location(at),
            text: declaration(places, item),
        }
    };
    let mut symbols = vec![];
    for definition in description.definitions.values() {
        let keyword = match definition.kind {
            DefinitionKind::Let => "let",
            DefinitionKind::Fn => "fn",
            DefinitionKind::Type => "type",
        };
        symbols.push(symbol(definition.name, keyword, definition.name.span));
    }
    let mut seen = FxHashSet::default();
    for decl in description.declarations.iter().rev().filter(|decl| DECLARING.contains(&decl.keyword.text)) {
        let names = decl.head.first().and_then(leading_name).into_iter().chain(members(description, decl));
        let new = names.filter(|name| seen.insert((name.text, decl.keyword.text)));
        symbols.extend(new.map(|name| symbol(name, decl.keyword.text, decl.span)));
    }
    symbols.sort_by(|first, second| first.name.cmp(&second.name));
    symbols
}

fn leading_name(expr: &Expr) -> Option<Name> {
    match &expr.kind {
        ExprKind::Head(head) | ExprKind::Call(head, _) => Some(head.name),
        ExprKind::Typed(name, _) | ExprKind::Assign(name, _) => leading_name(name),
        _ => expr.name().ok(),
    }
}

/// The variants of an enum, and the registers of a class under all their names.
fn members(description: &Description, decl: &Decl) -> Vec<Name> {
    let aliases = decl.all("names").chain(decl.all("alias")).flat_map(|clause| &clause.head);
    let listed = decl.values.iter().chain(aliases).filter(|_| matches!(decl.keyword.text, "enum" | "registers"));
    let is_new = |name: &Name| {
        description
            .all("registers")
            .all(|class| class.head.first().and_then(leading_name).is_none_or(|own| own.text != name.text))
    };
    description.splice(listed).unwrap_or_default().iter().filter_map(|expr| expr.name().ok()).filter(is_new).collect()
}

/// The lines of the item that begins at a span: its comment, its first line, and those that are indented below that.
fn declaration(places: &Places, item: Span) -> String {
    let text = &places.sources.file(item.file).text;
    let (above, below) = text.split_at(text[..item.start as usize].rfind('\n').map_or(0, |end| end + 1));
    let depth = |line: &str| line.len() - line.trim_start().len();
    let mut lines: Vec<_> = above.lines().rev().take_while(|line| line.trim_start().starts_with("//")).collect();
    lines.reverse();
    let indent = depth(below);
    let is_within =
        |line: &str| depth(line) > indent || line.trim_start().starts_with(['}', ']', ')']) && depth(line) == indent;
    let own = below.lines().enumerate().take_while(|&(index, line)| index == 0 || is_within(line));
    lines.extend(own.map(|(_, line)| line).take(MAX_LINES));
    lines.iter().map(|line| line.get(indent.min(depth(line))..).unwrap_or(line)).collect::<Vec<_>>().join("\n")
}
