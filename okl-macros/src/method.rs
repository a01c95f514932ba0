//! Writes the method that launches one kernel.

use std::collections::HashSet;

use okl_codegen::{Element, Parameter, ParameterKind, Plan, Scalar};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

pub fn method(plan: &Plan, position: usize, name: &Ident) -> TokenStream {
    let mut names = Names::avoiding(&[]);
    // In lower case, a parameter such as `N` is not taken for a constant of the user's.
    let describe = |(index, parameter): (usize, &Parameter)| {
        Typed::new(parameter, names.issue(&parameter.name.to_lowercase()), &format_ident!("T{index}"))
    };
    let parameters: Vec<_> = plan.parameters.iter().enumerate().map(describe).collect();
    let generics = parameters.iter().filter_map(|parameter| parameter.generic.as_ref());
    let checks = parameters.iter().filter_map(|parameter| parameter.size_check.as_ref());
    let declarations = parameters.iter().map(|parameter| &parameter.declaration);
    let arguments = parameters.iter().map(|parameter| &parameter.argument);
    let arguments = quote!([#(#arguments),*]);
    let stream = names.issue("stream");
    let summary = format!(" Queues the kernel `{}`.", plan.name);

    quote! {
        #[doc = #summary]
        ///
        /// # Safety
        ///
        /// The kernel must not index out of bounds with these arguments.
        pub unsafe fn #name<'a, #(#generics: ::occa_runtime::Pod),*>(&self, #(#declarations),*) -> ::occa_runtime::Result<()> {
            #(#checks)*
            match &self.stream {
                ::core::option::Option::None => unsafe { self.kernels[#position].launch(#arguments) },
                ::core::option::Option::Some(#stream) => unsafe { self.kernels[#position].launch_on(#stream, #arguments) },
            }
        }
    }
}

/// The Rust side of one parameter.
struct Typed {
    /// Stands for a struct, a vector or `void`, whose Rust type is the user's to choose.
    generic: Option<Ident>,
    size_check: Option<TokenStream>,
    declaration: TokenStream,
    argument: TokenStream,
}

impl Typed {
    fn new(parameter: &Parameter, name: Ident, generic: &Ident) -> Self {
        let (ParameterKind::Value(element) | ParameterKind::Pointer { element, .. }) = &parameter.kind;
        let is_pointer = matches!(parameter.kind, ParameterKind::Pointer { .. });
        let number = match *element {
            // Rust's `bool` is not plain data.
            Element::Scalar(Scalar::Bool) if is_pointer => Some(quote!(u8)),
            Element::Scalar(scalar) => Some(rust_type(scalar)),
            _ => None,
        };
        let item = number.clone().unwrap_or_else(|| quote!(#generic));
        let (declaration, argument) = if is_pointer {
            let memory = quote!(::core::option::Option<&'a ::occa_runtime::Memory<#item>>);
            (quote!(#name: impl ::core::convert::Into<#memory>), quote!(::occa_runtime::Arg::from(#name.into())))
        } else if number.is_some() {
            (quote!(#name: #item), quote!(::occa_runtime::Arg::from(#name)))
        } else {
            (quote!(#name: &#item), quote!(::occa_runtime::Arg::value(#name)))
        };

        let size_check = if let Element::Aggregate { name: c_name, size, scalar, .. } = element {
            // Memory may also hold the numbers that a vector is made of, or untyped bytes.
            let others = if is_pointer { vec![scalar.map_or(1, Scalar::size), 1] } else { Vec::new() };
            let message = format!("`{}` takes `{c_name}`, of {size} bytes", parameter.name);
            let fits = quote!(::core::matches!(::core::mem::size_of::<#generic>(), #size #(| #others)*));
            Some(quote!(#[allow(unreachable_patterns)] const { ::core::assert!(#fits, "{}", #message) };))
        } else {
            None
        };
        Self { generic: number.is_none().then(|| generic.clone()), size_check, declaration, argument }
    }
}

fn rust_type(scalar: Scalar) -> TokenStream {
    let letter = match scalar {
        Scalar::Bool => return quote!(bool),
        _ if scalar.is_float() => 'f',
        _ if scalar.is_signed() => 'i',
        _ => 'u',
    };
    let name = format_ident!("{letter}{}", 8 * scalar.size());
    quote!(#name)
}

/// Turns C names into distinct Rust ones, by adding `_` to a keyword or to a name that is taken.
pub struct Names(HashSet<String>);

impl Names {
    pub fn avoiding(taken: &[&str]) -> Self {
        // syn does not know that `gen` is reserved.
        Self(taken.iter().chain(&["gen"]).map(ToString::to_string).collect())
    }

    pub fn issue(&mut self, c_name: &str) -> Ident {
        let mut name = c_name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        while syn::parse_str::<Ident>(&name).is_err() || !self.0.insert(name.clone()) {
            name.push('_');
        }
        format_ident!("{name}")
    }
}
