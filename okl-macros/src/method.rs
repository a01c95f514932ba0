//! Writes the method that launches one kernel.

use std::collections::HashSet;

use okl_codegen::{Element, Parameter, ParameterKind, Plan, Scalar};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

/// The names of what is written for one kernel.
pub struct MethodNames {
    pub launch: Ident,
    pub tuner: Ident,
    pub tune: Ident,
}

pub fn methods(plan: &Plan, position: usize, MethodNames { launch, tuner, tune }: &MethodNames) -> TokenStream {
    let mut names = Names::avoiding(&[]);
    let mut parameters = Vec::new();
    for (index, parameter) in plan.parameters.iter().enumerate() {
        // In lower case, a parameter such as `N` is not taken for a constant of the user's.
        let name = names.issue(&parameter.name.to_lowercase());
        parameters.push(RustParameter::new(parameter, name, &format_ident!("T{index}")));
    }
    let generics: Vec<_> = parameters.iter().filter_map(|parameter| parameter.generic.as_ref()).collect();
    let checks: Vec<_> = parameters.iter().filter_map(|parameter| parameter.size_check.as_ref()).collect();
    let declarations: Vec<_> = parameters.iter().map(|parameter| &parameter.declaration).collect();
    let arguments = parameters.iter().map(|parameter| &parameter.argument);
    let arguments = quote!([#(#arguments),*]);
    let stream = names.issue("stream");
    let given_tuner = names.issue("tuner");
    let kernel = &plan.name;
    let launch_summary = format!(" Queues the kernel `{kernel}`.");
    let tuner_summary = format!(" A tuner of the kernel `{kernel}` for `{tune}`. `options` are as for `build`.");
    let tune_summary = format!(" Makes `{launch}` launch the variant that is fastest on these arguments.");

    quote! {
        #[doc = #launch_summary]
        ///
        /// # Safety
        ///
        /// The kernel must not index out of bounds with these arguments.
        pub unsafe fn #launch<'a, #(#generics: ::occa_runtime::Pod),*>(&self, #(#declarations),*) -> ::occa_runtime::Result<()> {
            #(#checks)*
            match &self.stream {
                ::core::option::Option::None => unsafe { self.kernels[#position].launch(#arguments) },
                ::core::option::Option::Some(#stream) => unsafe { self.kernels[#position].launch_on(#stream, #arguments) },
            }
        }

        #[doc = #tuner_summary]
        pub fn #tuner(options: &::occa_runtime::Options, space: ::occa_runtime::tune::Space) -> ::occa_runtime::tune::Tuner {
            ::occa_runtime::tune::Tuner::for_job(Self::job(options), #kernel, space)
        }

        #[doc = #tune_summary]
        /// It searches only if no winner is stored, and leaves the arrays as they were.
        ///
        /// # Safety
        ///
        /// No variant may index out of bounds with these arguments.
        pub unsafe fn #tune<'a, #(#generics: ::occa_runtime::Pod),*>(
            &mut self,
            #given_tuner: &::occa_runtime::tune::Tuner,
            #(#declarations),*
        ) -> ::occa_runtime::Result<()> {
            #(#checks)*
            unsafe { #given_tuner.replace(&mut self.kernels[#position], #arguments) }
        }
    }
}

/// The Rust side of one parameter.
struct RustParameter {
    /// A type parameter that stands for a struct, a vector, a short float or `void`, whose Rust type is the user's to choose.
    generic: Option<Ident>,
    size_check: Option<TokenStream>,
    declaration: TokenStream,
    argument: TokenStream,
}

impl RustParameter {
    fn new(parameter: &Parameter, name: Ident, generic: &Ident) -> Self {
        let (ParameterKind::Value(element) | ParameterKind::Pointer { element, .. }) = &parameter.kind;
        let is_pointer = matches!(parameter.kind, ParameterKind::Pointer { .. });
        let number = match *element {
            // Rust's `bool` is not plain data.
            Element::Scalar(Scalar::Bool) if is_pointer => Some(quote!(u8)),
            // Rust has no short floats of its own. A single one is given as an `f32`, which holds it exactly.
            Element::Scalar(Scalar::F16 | Scalar::BF16) => (!is_pointer).then(|| quote!(f32)),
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

        Self {
            generic: if number.is_some() { None } else { Some(generic.clone()) },
            size_check: size_check(&parameter.name, element, is_pointer, generic),
            declaration,
            argument,
        }
    }
}

/// If the user chooses the type, a statement that does not compile if it has the wrong size.
fn size_check(parameter: &str, element: &Element, is_pointer: bool, generic: &Ident) -> Option<TokenStream> {
    let (name, size, scalar) = match element {
        Element::Aggregate { name, size, scalar, .. } => (name.as_str(), *size, *scalar),
        Element::Scalar(short @ (Scalar::F16 | Scalar::BF16)) if is_pointer => (short.name(), short.size(), None),
        _ => return None,
    };
    let mut sizes = vec![size];
    if is_pointer {
        // Memory may also hold the numbers that a vector is made of, or untyped bytes.
        sizes.extend(scalar.map(Scalar::size));
        sizes.push(1);
    }
    let message = format!("`{parameter}` takes `{name}`, of {size} bytes");
    let fits = quote!(::core::matches!(::core::mem::size_of::<#generic>(), #(#sizes)|*));
    Some(quote!(#[allow(unreachable_patterns)] const { ::core::assert!(#fits, "{}", #message) };))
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
