//! The `#[hook]` attribute.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{FnArg, ItemFn, Type};

/// The function, and a type of the same name through which generated tables find it and check its signature.
pub fn bind(function: &ItemFn) -> TokenStream {
    let (visibility, name, inputs) = (&function.vis, &function.sig.ident, &function.sig.inputs);
    let is_rewrite = matches!(inputs.first(), Some(FnArg::Typed(first)) if matches!(*first.ty, Type::Reference(_)));
    let arity = inputs.len() - usize::from(is_rewrite);
    let operands = inputs.iter().skip(is_rewrite.into()).enumerate();
    let operands = operands.map(|(index, input)| quote_spanned!(input.span()=> operands[#index]));
    let appends = matches!(inputs.first(), Some(FnArg::Typed(first)) if matches!(&*first.ty, Type::Reference(it) if it.mutability.is_none()));
    let implementation = if appends {
        quote_spanned! {function.sig.span()=>
            impl ::girih::hooks::AppendixHook<1> for #name {
                fn call(report: &::girih::runtime::emit::Report) -> ::girih::runtime::Result<::girih::runtime::emit::Appendix> {
                    #name(report)
                }
            }
        }
    } else if is_rewrite {
        quote_spanned! {function.sig.span()=>
            impl ::girih::hooks::RewriteHook<#arity> for #name {
                fn call(context: &mut ::girih::HookContext, operands: &[::girih::Value]) -> ::girih::Value {
                    #name(context, #(#operands),*)
                }
            }
        }
    } else {
        quote_spanned! {function.sig.span()=>
            impl ::girih::hooks::NumberHook<#arity> for #name {
                fn call(operands: &[i128]) -> i128 {
                    #name(#(#operands),*)
                }
            }
        }
    };
    quote! {
        #function

        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #visibility enum #name {}

        #[allow(unused_variables)]
        #implementation
    }
}
