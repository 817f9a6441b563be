//! Turns errors in a description into errors of the Rust compiler.

use girih_dsl::{Diagnostic, Diagnostics, Sources, Span};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use crate::inline::InlineSource;

/// A `compile_error!` for each error, as an expression of any type.
pub fn compile_errors(errors: &Diagnostics, sources: &Sources, inline: Option<&InlineSource>) -> TokenStream {
    let errors = errors.list().iter().map(|error| {
        inline.and_then(|inline| at_tokens(error, sources, inline)).unwrap_or_else(|| with_excerpts(error, sources))
    });
    quote!(#(#errors)* loop {})
}

/// An error in files, which rustc shows at the whole macro.
fn with_excerpts(error: &Diagnostic, sources: &Sources) -> TokenStream {
    let rendered = error.render(sources, false);
    let message = rendered.replacen(&format!("error[{}]:", error.code), &format!("[{}]", error.code), 1);
    quote!(compile_error!(#message);)
}

/// An error that rustc shows at the first of its places that is inline, if any is. The others become notes.
fn at_tokens(error: &Diagnostic, sources: &Sources, inline: &InlineSource) -> Option<TokenStream> {
    let related = error.related.iter().map(|(span, label)| (*span, Some(label)));
    let mut places: Vec<(Span, Option<&String>)> =
        [(error.span, error.label.as_ref())].into_iter().chain(related).collect();
    let (span, label) = places.remove(places.iter().position(|(span, _)| sources.file(span.file).text == inline.text)?);
    let elsewhere = places.into_iter().map(|(span, label)| {
        let (origin, excerpt) = (sources.origin(span), sources.text(span).lines().next().unwrap_or_default());
        let label = label.map(|label| format!(": {label}")).unwrap_or_default();
        format!("{}:{}: `{excerpt}`{label}", origin.file, origin.line)
    });
    let mut message = format!("[{}] {}", error.code, error.message);
    message.extend(
        label.cloned().into_iter().chain(elsewhere).chain(error.notes.clone()).map(|note| format!("\nnote: {note}")),
    );
    message.extend(error.help.iter().map(|help| format!("\nhelp: {help}")));

    // rustc points from the macro's name to the end of its arguments.
    let (first, last) = inline.tokens(span.range());
    let (name, arguments) = (quote_spanned!(first.into()=> compile_error!), quote_spanned!(last.into()=> (#message)));
    Some(quote!(#name #arguments;))
}
