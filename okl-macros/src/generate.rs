//! Writes the struct.

use okl_codegen::Plan;
use proc_macro2::TokenStream;
use quote::quote;

use crate::declaration::Declaration;
use crate::files::Embedded;
use crate::method::{MethodNames, Names, methods};

/// The struct's own methods, which no kernel may hide.
const TAKEN: [&str; 5] = ["build", "job", "from_module", "on", "clone"];

pub fn kernels(declaration: &Declaration, plans: &[Plan], files: &Embedded) -> TokenStream {
    let Declaration { attributes, visibility, name, .. } = declaration;
    let count = plans.len();
    let kernel_names = plans.iter().map(|plan| &plan.name);
    let mut names = Names::avoiding(&TAKEN);
    // The kernels have the first choice of names.
    let launches: Vec<_> = plans.iter().map(|plan| names.issue(&plan.name)).collect();
    let methods = plans.iter().zip(launches).enumerate().map(|(position, (plan, launch))| {
        let tuner = names.issue(&format!("{}_tuner", plan.name));
        let tune = names.issue(&format!("tune_{}", plan.name));
        methods(plan, position, &MethodNames { launch, tuner, tune })
    });
    let source = source(declaration, files);
    let defaults = defaults(declaration);

    quote! {
        #(#attributes)*
        #[derive(Clone, Debug)]
        #[allow(dead_code)]
        #visibility struct #name {
            kernels: [::occa_runtime::Kernel; #count],
            stream: ::core::option::Option<::occa_runtime::Stream>,
        }

        #[allow(dead_code, non_snake_case, clippy::all)]
        impl #name {
            /// Builds the kernels, or takes them from the cache. `options` are laid over those of `#[okl(...)]`.
            pub fn build(
                device: &::occa_runtime::Device,
                options: &::occa_runtime::Options,
            ) -> ::occa_runtime::Result<Self> {
                Self::from_module(&device.load(&device.compiler().compile(&Self::job(options))?)?)
            }

            /// What `build` compiles, to compile it ahead of time or among other jobs.
            pub fn job(options: &::occa_runtime::Options) -> ::occa_runtime::Job {
                ::occa_runtime::Job::new(#source, &#defaults.merge(options))
            }

            /// The kernels of a module that was made from `job`.
            pub fn from_module(module: &::occa_runtime::Module) -> ::occa_runtime::Result<Self> {
                let kernels = [#(module.kernel(#kernel_names)?),*];
                ::core::result::Result::Ok(Self { kernels, stream: ::core::option::Option::None })
            }

            /// The same kernels, launching on `stream`.
            #[must_use]
            pub fn on(&self, stream: &::occa_runtime::Stream) -> Self {
                Self { kernels: self.kernels.clone(), stream: ::core::option::Option::Some(stream.clone()) }
            }

            #(#methods)*
        }
    }
}

/// `include_bytes!` also tells Cargo to rebuild when a file changes.
fn source(declaration: &Declaration, files: &Embedded) -> TokenStream {
    let path = declaration.path.value();
    let main = files[std::path::Path::new(&path)].to_string_lossy();
    let headers = files.iter().filter(|(name, _)| **name != *path).map(|(name, on_disk)| {
        let name = name.to_string_lossy();
        let on_disk = on_disk.to_string_lossy();
        quote!(.with_file(#name, &::core::include_bytes!(#on_disk)[..]))
    });
    quote!(::occa_runtime::Source::text(#path, &::core::include_bytes!(#main)[..]) #(#headers)*)
}

fn defaults(declaration: &Declaration) -> TokenStream {
    let Declaration { defines, includes, include_paths, .. } = declaration;
    let defines = defines.iter().map(|(name, value)| quote!(.define(#name, #value)));
    quote!(::occa_runtime::Options::new() #(#defines)* #(.include(#includes))* #(.include_path(#include_paths))*)
}
