//! The macros that put a target description in a Rust crate. Use them through the `girih` crate.

mod errors;
mod hook;
mod inline;

use std::path::{Path, PathBuf};

use girih_dsl::syntax::{Input, Inputs};
use girih_dsl::{Sources, compile};
use proc_macro::{Span, TokenStream};
use quote::quote;
use syn::{ItemFn, LitStr, parse_macro_input};

use crate::inline::InlineSource;

/// Checks the description between its braces, and gives its `Target`.
///
/// An `include` is relative to the Rust file. The description's hooks have to be in scope.
#[proc_macro]
pub fn target(tokens: TokenStream) -> TokenStream {
    let source = InlineSource::new(tokens);
    expand(Input::Text { path: calling_file(), text: source.text.clone() }, Some(&source))
}

/// Checks the description in a file, which is named relative to the Rust file, and gives its `Target`.
///
/// The description's hooks have to be in scope.
#[proc_macro]
pub fn include_target(path: TokenStream) -> TokenStream {
    let path = parse_macro_input!(path as LitStr).value();
    expand(Input::File(calling_file().with_file_name(path)), None)
}

/// Binds a function to the description's `hook` of the same name.
///
/// A function from numbers to a number takes and returns `i128`s. One that makes nodes takes a `&mut HookContext` and
/// `Value`s, and returns a `Value`.
#[proc_macro_attribute]
pub fn hook(arguments: TokenStream, function: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as syn::parse::Nothing);
    hook::bind(&parse_macro_input!(function as ItemFn)).into()
}

/// The Rust file that is being expanded. Editors may not say, and then it is taken to be at the crate's root.
fn calling_file() -> PathBuf {
    let root = || Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join("src/lib.rs");
    Span::call_site().local_file().unwrap_or_else(root)
}

fn expand(input: Input, inline: Option<&InlineSource>) -> TokenStream {
    let mut sources = Sources::default();
    let target = match compile(&Inputs::target(input), &mut sources) {
        Ok(compiled) => compiled.to_rust().parse().expect("generated Rust is made of tokens"),
        Err(diagnostics) => errors::compile_errors(&diagnostics, &sources, inline),
    };
    // Including each file is what makes cargo build again when it changes.
    let files = sources.files().iter().filter_map(|source| source.path.as_ref()?.canonicalize().ok());
    let files = files.filter(|path| path.is_file()).map(|path| path.display().to_string());
    quote!({ #(const _: &[u8] = include_bytes!(#files);)* #target }).into()
}
