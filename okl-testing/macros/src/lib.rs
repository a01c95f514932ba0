//! The `#[test]` attribute of `okl-testing`. Rust allows an attribute to be defined only in a crate of its own.

use proc_macro::TokenStream;
use quote::quote;
use syn::{ItemFn, parse_macro_input};

/// Adds a function to the tests that `okl_testing::main` runs. It returns `()` or a `Result`.
#[proc_macro_attribute]
pub fn test(_: TokenStream, item: TokenStream) -> TokenStream {
    let function = parse_macro_input!(item as ItemFn);
    let name = &function.sig.ident;
    let registered = quote! {
        #function

        ::okl_testing::inventory::submit! {
            ::okl_testing::Test {
                path: concat!(module_path!(), "::", stringify!(#name)),
                run: || ::okl_testing::Verdict::into_result(#name()),
            }
        }
    };
    registered.into()
}
