//! The tokens of a text, comments included, for tools that keep or search the text itself.

use pest::Parser as _;

use super::ast::Layer;
use super::parse::{Grammar, Parser, Rule};
use crate::Result;
use crate::source::{FileId, Sources};

/// What a token is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A name or a number.
    Word,
    /// A string, with its quotes.
    String,
    /// A comment of either form.
    Comment,
    /// `=>`, or any other one character.
    Mark,
}

/// A token.
#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    /// What it is.
    pub kind: TokenKind,
    /// Its text.
    pub text: &'a str,
    /// The offset of that.
    pub start: usize,
}

impl Token<'_> {
    /// The offset after it.
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// The tokens of any text.
pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let pairs = Grammar::parse(Rule::tokens, text).expect("any character is a token").flatten();
    let kind = |rule| match rule {
        Rule::atom => Some(TokenKind::Word),
        Rule::string => Some(TokenKind::String),
        Rule::remark => Some(TokenKind::Comment),
        Rule::arrow | Rule::mark => Some(TokenKind::Mark),
        _ => None,
    };
    let token =
        |pair: super::parse::Pair<'_>| Some((kind(pair.as_rule())?, pair.as_span().start(), pair.as_span().end()));
    pairs.filter_map(token).map(|(kind, start, end)| Token { kind, text: &text[start..end], start }).collect()
}

/// Checks that one file follows the grammar, and nothing else.
pub fn check_syntax(sources: &Sources, file: FileId) -> Result<()> {
    crate::compile::with_deep_stack(|| Parser { file, layer: Layer::PRELUDE }.parse(&sources.file(file).text).map(drop))
}
