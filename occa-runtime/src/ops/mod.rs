//! Ready-made operations on memory, written in OKL and built on first use.

mod elementwise;
mod indexed;
mod random;
mod reduce;
mod scan;
mod select;
mod sort;
mod tile;
mod workspace;

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Debug;
use std::rc::Rc;

use bytemuck::Pod;
#[cfg(feature = "half")]
use half::{bf16, f16};
use okl_codegen::Scalar;
pub use reduce::Reduction;
use workspace::Workspace;

use crate::context::Context;
use crate::kernel::Loaded;
use crate::memory::FreeLists;
use crate::{Job, Kernel, Module, Options, Pool, Result, Source};

/// An element type that the ready-made operations work on: Rust's floats, and its integers of up to 64 bits. With the
/// feature `half`, so are `half::f16` and `half::bf16`, whose sums are made in `f32` and rounded once.
pub trait Number: Pod + Debug + PartialOrd + sealed::Sealed {}

/// A [`Number`] that can index an array.
pub trait Integer: Number {}

mod sealed {
    pub trait Sealed {
        const SCALAR: super::Scalar;
        const LOWEST: Self;
        const HIGHEST: Self;

        fn argument(self) -> crate::Arg<'static>;
    }
}

macro_rules! numbers {
    ($lowest:ident $highest:ident: $($type:ident $scalar:ident),*) => {$(
        impl Number for $type {}

        impl sealed::Sealed for $type {
            const SCALAR: Scalar = Scalar::$scalar;
            const LOWEST: Self = Self::$lowest;
            const HIGHEST: Self = Self::$highest;

            fn argument(self) -> crate::Arg<'static> {
                self.into()
            }
        }
    )*};
    (integers: $($type:ident $scalar:ident),*) => {
        numbers!(MIN MAX: $($type $scalar),*);
        $(impl Integer for $type {})*
    };
}

numbers!(NEG_INFINITY INFINITY: f32 F32, f64 F64);
numbers!(integers: i8 I8, u8 U8, i16 I16, u16 U16, i32 I32, u32 U32, i64 I64, u64 U64);
#[cfg(feature = "half")]
numbers!(NEG_INFINITY INFINITY: f16 F16, bf16 BF16);

/// The type in which elements are added up. For integers it is unsigned, which wraps where signed overflow is undefined.
fn total_type(element: Scalar) -> Scalar {
    match element {
        Scalar::F64 => Scalar::F64,
        float if float.is_float() => Scalar::F32,
        integer if integer.size() == 8 => Scalar::U64,
        _ => Scalar::U32,
    }
}

/// A device's own kernels and scratch memory.
#[derive(Default)]
pub(crate) struct Helpers {
    /// The kernels that have been built, by their names and defines.
    kernels: RefCell<HashMap<String, Rc<Loaded>>>,
    scratch: Rc<FreeLists>,
    pub workspace: Workspace,
}

impl Helpers {
    /// Whether `kernel` is one of the library's.
    pub fn includes(&self, kernel: &Rc<Loaded>) -> bool {
        self.kernels.borrow().values().any(|own| Rc::ptr_eq(own, kernel))
    }
}

/// One of the library's kernels.
struct Helper<'a> {
    name: &'a str,
    source: &'a str,
    defines: &'a [(&'a str, &'a str)],
}

impl Helper<'_> {
    /// Builds it unless the device has it already.
    fn on(&self, context: &Rc<Context>) -> Result<Kernel> {
        let key = format!("{}{:?}", self.name, self.defines);
        if let Some(loaded) = context.helpers.kernels.borrow().get(&key) {
            return Ok(Kernel::new(context, loaded.clone()));
        }
        let mut options = Options::new().define("LANES", lanes(context));
        for &(name, value) in self.defines {
            options = options.define(name, value);
        }
        let source = Source::text(format!("{}.okl", self.name), self.source);
        let binary = context.compiler.without_user_options().compile(&Job::new(source, &options).kernel(self.name))?;
        let loaded = Module::load(context, &binary)?.resolve(self.name)?;
        context.helpers.kernels.borrow_mut().insert(key, loaded.clone());
        Ok(Kernel::new(context, loaded))
    }
}

/// How many lanes a group of the library's kernels has. It is a power of two.
fn lanes(context: &Context) -> usize {
    let allowed = context.info.max_block_size.min(context.info.max_block_shape[0]);
    // A sort takes 37 KiB of shared memory for 256 lanes.
    let most = if context.info.max_shared_bytes < 40 << 10 { 128 } else { 256 };
    1 << allowed.clamp(1, most).ilog2()
}

fn scratch(context: &Rc<Context>) -> Pool {
    Pool::internal(context.clone(), context.helpers.scratch.clone())
}
