//! Turns errors in a description into errors of the Rust compiler.

use girih_dsl::{Diagnostic, Diagnostics, Sources, Span};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use crate::inline::InlineSource;

/// A `compile_error!` for each error, at its own tokens where it has any.
pub fn compile_errors(errors: &Diagnostics, sources: &Sources, inline: Option<&InlineSource>) -> TokenStream {
    let is_inline = |span: Span| inline.is_some_and(|inline| sources.file(span.file).text == inline.text);
    let compile_error = |error: &Diagnostic| {
        let Some(inline) = inline else {
            let rendered = error.render(sources, false).replacen("error", "", 1).replacen("]:", "]", 1);
            return quote!(compile_error!(#rendered););
        };
        let places: Vec<(Span, Option<&String>)> = [(error.span, error.label.as_ref())]
            .into_iter()
            .chain(error.related.iter().map(|(span, label)| (*span, Some(label))))
            .collect();
        let pointed = places.iter().position(|&(span, _)| is_inline(span));
        let mut message = format!("[{}] {}", error.code, error.message);
        for (index, &(span, label)) in places.iter().enumerate() {
            let excerpt = sources.text(span).lines().next().unwrap_or_default();
            let file =
                if is_inline(span) { String::new() } else { format!(" in {}", sources.file(span.file).relative_name) };
            message += &match (label, Some(index) == pointed) {
                (None, true) => continue,
                (Some(label), true) => format!("\nnote: {label}"),
                (Some(label), false) => format!("\nnote: at `{excerpt}`{file}: {label}"),
                (None, false) => format!("\nnote: at `{excerpt}`{file}"),
            };
        }
        message.extend(error.notes.iter().map(|note| format!("\nnote: {note}")));
        message.extend(error.help.iter().map(|help| format!("\nhelp: {help}")));
        let (first, last) = inline.tokens(pointed.map_or(0..0, |index| places[index].0.range()));
        // rustc points from the macro's name to the end of its arguments.
        let (name, arguments) =
            (quote_spanned!(first.into()=> compile_error!), quote_spanned!(last.into()=> (#message)));
        quote!(#name #arguments;)
    };
    let errors = errors.list().iter().map(compile_error);
    quote!(#(#errors)* unreachable!())
}
