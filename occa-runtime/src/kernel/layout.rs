//! What is known of a Rust type that is given for a kernel's struct or vector.

use std::any::{TypeId, type_name};
use std::collections::BTreeMap;
use std::sync::LazyLock;

use bytemuck::Pod;
use okl_codegen::{Layout, Scalar};

/// A type whose fields are known. Derive it with `okl_macros::HasLayout`: every launch then compares the type, field by
/// field, with the struct or vector that it is given for. A type without it is compared only by its size.
///
/// Only the derive may implement it, since that also makes the type known to launches.
pub trait HasLayout: Pod {
    /// Where its numbers lie.
    #[doc(hidden)]
    fn layout() -> Layout;
}

macro_rules! numbers {
    ($($type:ident $scalar:ident),*) => {
        $(impl HasLayout for $type {
            fn layout() -> Layout {
                Layout::Number(Scalar::$scalar)
            }
        })*

        fn number_named(name: &str) -> Option<Scalar> {
            match name {
                $(stringify!($type) => Some(Scalar::$scalar),)*
                _ => None,
            }
        }
    };
}

numbers!(f32 F32, f64 F64, i8 I8, u8 U8, i16 I16, u16 U16, i32 I32, u32 U32, i64 I64, u64 U64, isize I64, usize U64);

impl<T: HasLayout, const N: usize> HasLayout for [T; N]
where
    Self: Pod,
{
    fn layout() -> Layout {
        Layout::Array { element: Box::new(T::layout()), len: N }
    }
}

/// A type that derives [`HasLayout`]. Launches take any `Pod` type, so they cannot call the trait, and look the type
/// up among these instead.
#[doc(hidden)]
pub struct DerivedLayout {
    id: TypeId,
    layout: fn() -> Layout,
}

inventory::collect!(DerivedLayout);

impl DerivedLayout {
    pub const fn of<T: HasLayout>() -> Self {
        Self { id: TypeId::of::<T>(), layout: T::layout }
    }
}

/// The Rust type of an argument.
pub(super) struct RustType {
    pub name: fn() -> &'static str,
    id: TypeId,
}

impl RustType {
    #[inline]
    pub fn of<T: 'static>() -> &'static Self {
        const { &Self { name: type_name::<T>, id: TypeId::of::<T>() } }
    }

    /// Checks it against a kernel's type of the same size. `scalar` is the one number that the kernel's type is made
    /// of, if there is one. A kernel that the first release exported has no `layout`.
    pub fn check(&self, scalar: Option<Scalar>, layout: Option<&Layout>) -> Result<(), String> {
        if let Some(wanted) = layout
            && let Some(given) = self.derived_layout()
        {
            return wanted.check(given);
        }
        if let Some(wanted) = scalar
            && let Some(given) = self.number_in_array()
        {
            // An array of unsigned integers is how a program hands over raw bits.
            let is_raw_bits = !given.is_signed();
            let is_alike = wanted.size() == given.size() && wanted.is_float() == given.is_float();
            if !is_raw_bits && !is_alike {
                return Err(format!("its numbers are `{given}`, not `{wanted}`"));
            }
        }
        Ok(())
    }

    fn derived_layout(&self) -> Option<&'static Layout> {
        static LAYOUTS: LazyLock<BTreeMap<TypeId, Layout>> = LazyLock::new(|| {
            inventory::iter::<DerivedLayout>().map(|derived| (derived.id, (derived.layout)())).collect()
        });
        LAYOUTS.get(&self.id)
    }

    /// `float` for `[f32; 4]` and `[[f32; 4]; 4]`. Only the name of a `Pod` type tells whether it is an array.
    fn number_in_array(&self) -> Option<Scalar> {
        let elements = (self.name)().strip_prefix('[')?;
        let (number, _lengths) = elements.trim_start_matches('[').split_once(';')?;
        number_named(number)
    }
}
