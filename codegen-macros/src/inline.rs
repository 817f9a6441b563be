//! Turns the tokens of `target! { … }` back into text, and places in that text back into tokens.

use std::ops::Range;

use proc_macro::{Delimiter, Span, TokenStream, TokenTree};

/// The text of an inline description. Its lines are those of the Rust file, and tokens touch where they did there.
pub struct InlineSource {
    pub text: String,
    tokens: Vec<(Range<usize>, Span)>,
    line: usize,
}

impl InlineSource {
    pub fn new(tokens: TokenStream) -> Self {
        let mut source = InlineSource { text: String::new(), tokens: Vec::new(), line: 1 };
        source.stream(tokens);
        source
    }

    /// The first and last tokens in a range of the text.
    pub fn tokens(&self, range: Range<usize>) -> (Span, Span) {
        let first = self.tokens.iter().find(|(place, _)| place.end > range.start).or(self.tokens.last());
        let last = self.tokens.iter().rfind(|(place, _)| place.start < range.end).or(first);
        let span = |token: Option<&(_, Span)>| token.map_or_else(Span::call_site, |&(_, span)| span);
        (span(first), span(last))
    }

    fn stream(&mut self, tokens: TokenStream) {
        let mut tokens = tokens.into_iter();
        while let Some(token) = tokens.next() {
            match token {
                // A doc comment arrives as `#[doc = "…"]`, or with a `!`.
                TokenTree::Punct(punct)
                    if punct == '#' && punct.span().source_text().is_some_and(|text| text != "#") =>
                {
                    tokens.find(|token| matches!(token, TokenTree::Group(_)));
                }
                TokenTree::Group(group) => {
                    let (open, close) = match group.delimiter() {
                        Delimiter::Parenthesis => ("(", ")"),
                        Delimiter::Brace => ("{", "}"),
                        Delimiter::Bracket => ("[", "]"),
                        Delimiter::None => ("", ""),
                    };
                    self.push(open, group.span_open());
                    self.stream(group.stream());
                    self.push(close, group.span_close());
                }
                other => self.push(&other.to_string(), other.span()),
            }
        }
    }

    fn push(&mut self, text: &str, span: Span) {
        let place = |span: Span| (span.line(), span.column());
        if span.line() > self.line {
            self.text.push_str(&"\n".repeat(span.line() - self.line));
            self.line = span.line();
        } else if self.tokens.last().is_some_and(|(_, last)| place(last.end()) != place(span.start())) {
            self.text.push(' ');
        }
        self.tokens.push((self.text.len()..self.text.len() + text.len(), span));
        self.text.push_str(text);
        self.line += text.matches('\n').count();
    }
}
