//! Answers what an editor asks about a place in a document.

use std::borrow::Cow;
use std::fs;
use std::path::PathBuf;

use girih_dsl::syntax::{Token, TokenKind, tokens};
use serde_json::{Value, json};

use super::Server;
use super::symbols::Symbol;
use super::text::{Lines, Location, path_of};

/// The words that can stand within an item, for completion.
const CLAUSES: &[&str] =
    &["asm", "clobbers", "does", "else", "encoding", "expands", "if", "ins", "means", "outs", "unless", "uses"];

pub(super) fn capabilities() -> Value {
    json!({
        "textDocumentSync": { "openClose": true, "change": 1, "save": true },
        "definitionProvider": true,
        "referencesProvider": true,
        "hoverProvider": true,
        "completionProvider": {},
        "documentFormattingProvider": true,
    })
}

/// A word in a document.
struct Word<'a> {
    path: PathBuf,
    lines: Lines<'a>,
    token: Token<'a>,
    /// Where the same word is in the outermost item around it.
    in_item: Vec<Token<'a>>,
}

impl Word<'_> {
    fn location(&self, token: &Token) -> Location {
        Location { path: self.path.clone(), range: self.lines.range(token.start..token.end()) }
    }
}

impl Server {
    /// The result of a request, unless the server does not know its method.
    pub(super) fn answer(&self, method: &str, parameters: &Value) -> Option<Value> {
        let word = || self.word(parameters);
        let result = match method {
            "shutdown" => None,
            "textDocument/definition" => word().map(|word| self.locations(self.definitions(&word))),
            "textDocument/references" => word().map(|word| self.references(&word, parameters["context"]["includeDeclaration"] == true)),
            "textDocument/hover" => word().and_then(|word| self.hover(&word)),
            "textDocument/completion" => Some(self.completions(word().map_or("", |word| word.token.text))),
            "textDocument/formatting" => self.document(parameters).map(|(_, text)| {
                json!([{ "range": Lines::new(text).range(0..text.len()), "newText": crate::format::format(text) }])
            }),
            _ => return None,
        };
        Some(result.unwrap_or_default())
    }

    fn document(&self, parameters: &Value) -> Option<(PathBuf, &str)> {
        let path = path_of(parameters["textDocument"]["uri"].as_str()?)?;
        self.texts.get(&path).map(|text| (path, text.as_str()))
    }

    fn word(&self, parameters: &Value) -> Option<Word<'_>> {
        let (path, text) = self.document(parameters)?;
        let (lines, all, mut depth) = (Lines::new(text), tokens(text), 0usize);
        let offset = lines.offset(serde_json::from_value(parameters["position"].clone()).ok()?)?;
        let token =
            *all.iter().find(|token| token.kind == TokenKind::Word && (token.start..=token.end()).contains(&offset))?;
        let mut items = all.split_inclusive(|token| {
            depth = (depth + usize::from(token.text == "{")).saturating_sub(usize::from(token.text == "}"));
            depth == 0 && matches!(token.text, ";" | "}")
        });
        let item = items.find(|item| item.last().is_some_and(|last| last.end() >= token.end()))?;
        let in_item = item.iter().filter(|other| is_named(other, token.text)).copied().collect();
        Some(Word { path, lines, token, in_item })
    }

    fn symbols_named(&self, name: &str) -> &[Symbol] {
        let start = self.symbols.partition_point(|symbol| *symbol.name < *name);
        &self.symbols[start..][..self.symbols[start..].partition_point(|symbol| symbol.name == name)]
    }

    fn locations(&self, list: Vec<Location>) -> Value {
        list.iter().map(|at| self.location(at)).collect()
    }

    /// Where a name is declared. One that the description does not declare is local to its item.
    fn definitions(&self, word: &Word) -> Vec<Location> {
        match self.symbols_named(word.token.text) {
            [] => word.in_item.iter().take(1).map(|first| word.location(first)).collect(),
            symbols => symbols.iter().map(|symbol| symbol.at.clone()).collect(),
        }
    }

    fn references(&self, word: &Word, with_declaration: bool) -> Value {
        let name = word.token.text;
        let within = |path: &PathBuf| {
            let text = self.texts.get(path).map(Cow::from).or_else(|| fs::read_to_string(path).ok().map(Cow::from));
            let text = text.filter(|text| text.contains(name)).unwrap_or_default();
            let (lines, found) = (Lines::new(&text), tokens(&text).into_iter().filter(|token| is_named(token, name)));
            found
                .map(|token| Location { path: path.clone(), range: lines.range(token.start..token.end()) })
                .collect::<Vec<_>>()
        };
        let mut found: Vec<_> = match self.symbols_named(name) {
            [] => word.in_item.iter().map(|token| word.location(token)).collect(),
            _ => self.files.iter().flat_map(within).collect(),
        };
        let declarations = if with_declaration { vec![] } else { self.definitions(word) };
        found.retain(|at| !declarations.contains(at));
        self.locations(found)
    }

    fn hover(&self, word: &Word) -> Option<Value> {
        // A longer fence than any in the text keeps all of it code.
        let block = |symbol: &Symbol| {
            let fence = "`".repeat(3 + symbol.text.matches('`').count());
            format!("{fence}gtd\n{}\n{fence}", symbol.text)
        };
        let blocks: Vec<_> = self.symbols_named(word.token.text).iter().map(block).collect();
        let contents = json!({ "kind": "markdown", "value": blocks.join("\n\n") });
        (!blocks.is_empty()).then(|| json!({ "contents": contents, "range": word.location(&word.token).range }))
    }

    fn completions(&self, typed: &str) -> Value {
        // The protocol's numbers for kinds of item.
        let kind = |keyword: &str| match keyword {
            "op" | "fn" | "routine" | "hook" => 3,
            "def" => 4,
            "class" | "type" | "immediate" => 7,
            "" => 14,
            _ => 21,
        };
        let keywords = girih_dsl::keywords().chain(CLAUSES.iter().copied()).map(|keyword| (keyword, ""));
        let all = self.symbols.iter().map(|symbol| (&*symbol.name, &*symbol.keyword)).chain(keywords);
        // The editor narrows the list as more is typed.
        let first = |name: &str| name.chars().next().map(|first| first.to_ascii_lowercase());
        let fitting = all.filter(|(name, _)| typed.is_empty() || first(name) == first(typed));
        fitting.map(|(name, keyword)| json!({ "label": name, "kind": kind(keyword), "detail": keyword })).collect()
    }
}

/// Whether a token is a name, which `foreach` may have put a `$` before.
fn is_named(token: &Token, name: &str) -> bool {
    token.kind == TokenKind::Word && token.text.trim_start_matches('$') == name.trim_start_matches('$')
}
