//! [`include_okl!`] embeds a file of OKL kernels in a program that uses `occa-runtime`.

mod declaration;
mod files;
mod generate;
mod layout;
mod method;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use okl_codegen::{Plan, Request};
use proc_macro2::TokenStream;

use crate::declaration::Declaration;
use crate::files::Files;

/// Declares a struct that has one typed method for each kernel of an OKL file.
///
/// The file and its includes are checked by `cargo build` and embedded in the program, which is rebuilt when they
/// change. Paths start at the folder that holds `Cargo.toml`.
///
/// ```
/// use occa_runtime::{Device, Options};
///
/// okl_macros::include_okl! {
///     /// `@kernel void axpy(int n, real a, const real *x, real *y)`, and more.
///     #[okl(define(real = "double", BLOCK = 256))]
///     pub struct Blas = "tests/kernels/blas.okl";
/// }
///
/// let device = Device::best()?;
/// let blas = Blas::build(&device, &Options::new().define("BLOCK", 64))?;
/// let x = device.upload(&[1.0, 2.0])?;
/// let y = device.zeros(2)?;
/// // SAFETY: both arrays hold `n` elements.
/// unsafe { blas.axpy(2, 3.0, &x, &y)? };
/// assert_eq!(y.to_vec()?, [3.0, 6.0]);
/// # Ok::<(), occa_runtime::Error>(())
/// ```
///
/// | In `#[okl(...)]` | Meaning |
/// |---|---|
/// | `define(NAME = "text", SIZE = 8)` | Macros. The `Options` of a build may give them other values |
/// | `include = "file.h"` | A header to read before the file |
/// | `include_path = "folder"` | A folder for `#include` to search |
/// | `modes(CUDA, HIP)` | The back ends to check the file for; `Serial` by default |
///
/// | Besides its kernels, the struct has | |
/// |---|---|
/// | `build(&Device, &Options)` | Builds the file, or takes it from the cache |
/// | `job(&Options)`, `from_module(&Module)` | The two halves of `build`, to compile elsewhere or many at once |
/// | `on(&Stream)` | The same kernels, launching on another stream |
/// | `axpy_tuner(&Options, Space)` | For each kernel, such as `axpy`: a `Tuner` of it |
/// | `tune_axpy(&Tuner, n, a, x, y)` | Makes `axpy` launch the variant that is fastest on these arguments |
///
/// A wrong number, element type or count of arguments does not compile:
///
/// ```compile_fail,E0308
/// # okl_macros::include_okl! { #[okl(define(real = "double", BLOCK = 256))] struct Blas = "tests/kernels/blas.okl"; }
/// # fn launch(blas: &Blas, x: &occa_runtime::Memory<f64>, y: &occa_runtime::Memory<f64>) {
/// unsafe { blas.axpy(2.5, 3.0, x, y) };
/// # }
/// ```
///
/// ```compile_fail,E0277
/// # okl_macros::include_okl! { #[okl(define(real = "double", BLOCK = 256))] struct Blas = "tests/kernels/blas.okl"; }
/// # fn launch(blas: &Blas, floats: &occa_runtime::Memory<f32>, y: &occa_runtime::Memory<f64>) {
/// unsafe { blas.axpy(2, 3.0, floats, y) };
/// # }
/// ```
///
/// ```compile_fail,E0061
/// # okl_macros::include_okl! { #[okl(define(real = "double", BLOCK = 256))] struct Blas = "tests/kernels/blas.okl"; }
/// # fn launch(blas: &Blas, x: &occa_runtime::Memory<f64>) {
/// unsafe { blas.axpy(2, 3.0, x) };
/// # }
/// ```
///
/// Nor does a struct of the wrong size, or an error in the OKL, such as a type that nothing defines:
///
/// ```compile_fail,E0080
/// # okl_macros::include_okl! { #[okl(include_path = "tests/kernels/shapes")] struct Points = "tests/kernels/points.okl"; }
/// # let device = occa_runtime::Device::best().unwrap();
/// # let kernels = Points::build(&device, &Default::default()).unwrap();
/// # let points = device.zeros::<f32>(2).unwrap();
/// unsafe { kernels.shift(1, &[1.0_f32, 2.0, 3.0], &points) };
/// ```
///
/// ```compile_fail
/// okl_macros::include_okl! { struct Blas = "tests/kernels/blas.okl"; }
/// ```
#[proc_macro]
pub fn include_okl(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let root = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    expand(&root, input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Describes a `#[repr(C)]` struct to `occa-runtime`. Every launch that is given the struct, by value or in memory, then
/// compares it with the kernel's type field by field, whether or not it goes through [`include_okl!`].
///
/// The struct must be `Pod` and not generic. Its fields are numbers, arrays, and structs that derive this too.
///
/// ```
/// # use occa_runtime::{Device, Mode, Options, Pod, Zeroable};
/// # okl_macros::include_okl! { #[okl(include_path = "tests/kernels/shapes")] struct Points = "tests/kernels/points.okl"; }
/// // The kernel's is `struct { float x, y; }`.
/// #[repr(C)]
/// #[derive(Clone, Copy, okl_macros::HasLayout)]
/// struct Point {
///     y: f32,
///     x: f32,
/// }
/// # unsafe impl Zeroable for Point {}
/// # unsafe impl Pod for Point {}
///
/// # let device = Device::open(Mode::Serial)?;
/// # let kernels = Points::build(&device, &Options::new())?;
/// let points = device.zeros::<Point>(1)?;
/// let error = unsafe { kernels.shift(1, &[1.0_f32, 2.0], &points) }.unwrap_err();
/// assert!(error.to_string().ends_with("`x` is at byte 0 in the kernel, but at byte 4 in the data"));
/// # Ok::<(), occa_runtime::Error>(())
/// ```
#[proc_macro_derive(HasLayout)]
pub fn derive_has_layout(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    layout::derive(&input).unwrap_or_else(syn::Error::into_compile_error).into()
}

fn expand(root: &Path, input: TokenStream) -> syn::Result<TokenStream> {
    let declaration: Declaration = syn::parse2(input)?;
    let files = Files::new(root);
    let plans = check(&declaration, &files).map_err(|message| syn::Error::new(declaration.path.span(), message))?;
    Ok(generate::kernels(&declaration, &plans, &files.with_conditional_includes(&declaration.include_paths)))
}

/// Translates the file for each of its modes, and gives the kernels of the first.
fn check(declaration: &Declaration, files: &Files) -> Result<Vec<Plan>, String> {
    let input = declaration.input(files.require(declaration.path.value().as_ref())?);
    let mut first_plans = None;
    for &(mode, target) in &declaration.modes {
        let translation = okl_codegen::translate(&Request::new(input.clone(), target), files)
            .map_err(|refusal| format!("the OKL file is refused for {mode}:\n\n{refusal}"))?;
        first_plans.get_or_insert(translation.plans);
    }
    Ok(first_plans.unwrap_or_default())
}
