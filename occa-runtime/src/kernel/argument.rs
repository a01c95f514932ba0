//! Arguments, as the user gives them.

use std::any::TypeId;
use std::fmt;

use bytemuck::Pod;
use okl_codegen::Scalar;

use super::layout::RustType;
use crate::memory::View;
use crate::{Memory, Untyped};

/// One argument of a launch. Numbers, `bool`, `&Memory<T>` and `Option<&Memory<T>>` convert into it by themselves.
///
/// An integer goes to any parameter that holds it exactly, and a float to `float` or `double`. Memory must be of the
/// type that the parameter points at; for a vector or a struct, of a type of that size or of the number that it is
/// made of. [`Untyped`] memory goes anywhere. A struct that derives [`HasLayout`](crate::HasLayout) is compared with
/// the kernel's field by field.
///
/// ```
/// # use occa_runtime::{Arg, Device};
/// let x = Device::best()?.zeros::<f32>(8)?;
/// let built_at_run_time: Vec<Arg> = vec![8.into(), (&x).into(), Arg::value(&[1.0_f32, 2.0]), Arg::NULL];
/// # Ok::<(), occa_runtime::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Arg<'a>(pub(super) ArgValue<'a>);

#[derive(Clone, Copy)]
pub(super) enum ArgValue<'a> {
    /// With the type that it had in Rust.
    Integer(i128, Scalar),
    Float(f64, Scalar),
    /// With its type, unless it was given as bytes.
    Struct(&'a [u8], Option<&'static RustType>),
    Memory(&'a View, ElementType),
    Null,
}

/// What is known of a Rust element type.
#[derive(Clone, Copy)]
pub(super) struct ElementType {
    pub rust: &'static RustType,
    pub shape: Shape,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Scalar(Scalar),
    Sized(usize),
    Untyped,
}

impl<'a> Arg<'a> {
    /// A null pointer.
    pub const NULL: Self = Self(ArgValue::Null);

    /// A struct or a vector, by value. It must be laid out as the kernel's type is. Only its size is checked, unless it
    /// is an array or derives [`HasLayout`](crate::HasLayout).
    pub fn value<T: Pod>(value: &'a T) -> Self {
        Self(ArgValue::Struct(bytemuck::bytes_of(value), Some(RustType::of::<T>())))
    }

    /// A struct or a vector by value, from its bytes.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self(ArgValue::Struct(bytes, None))
    }

    pub(crate) fn memory(&self) -> Option<Memory<u8>> {
        if let ArgValue::Memory(view, _) = self.0 { Some(Memory::new(view.clone())) } else { None }
    }

    pub(crate) fn integer(&self) -> Option<i128> {
        if let ArgValue::Integer(value, _) = self.0 { Some(value) } else { None }
    }

    /// Its kind, and its value or, for memory, its size. Tuning results are stored under this, so it must not change.
    pub(crate) fn outline(&self) -> (char, Vec<u8>) {
        match self.0 {
            ArgValue::Integer(value, _) => ('i', value.to_le_bytes().into()),
            ArgValue::Float(value, _) => ('f', value.to_le_bytes().into()),
            ArgValue::Struct(bytes, _) => ('s', bytes.into()),
            ArgValue::Memory(view, _) => ('m', (view.region().bytes as u64).to_le_bytes().into()),
            ArgValue::Null => ('n', Vec::new()),
        }
    }

    /// The type of a number, or the element type and the extent of memory that holds numbers.
    pub(crate) fn as_numbers(&self) -> Option<(Scalar, Option<&'a View>)> {
        match self.0 {
            ArgValue::Integer(_, scalar) | ArgValue::Float(_, scalar) => Some((scalar, None)),
            ArgValue::Memory(view, ElementType { shape: Shape::Scalar(scalar), .. }) => Some((scalar, Some(view))),
            _ => None,
        }
    }
}

macro_rules! numbers {
    ($($type:ty => $variant:ident $scalar:ident),*) => {
        $(impl From<$type> for Arg<'_> {
            #[inline]
            fn from(value: $type) -> Self {
                Self(ArgValue::$variant(value as _, Scalar::$scalar))
            }
        })*

        #[inline]
        fn shape<T: 'static>() -> Shape {
            $(if TypeId::of::<T>() == TypeId::of::<$type>() {
                return Shape::Scalar(Scalar::$scalar);
            })*
            #[cfg(feature = "half")]
            if let Some(scalar) = super::foreign_numbers::short_floats::scalar_of::<T>() {
                return Shape::Scalar(scalar);
            }
            if TypeId::of::<T>() == TypeId::of::<Untyped>() { Shape::Untyped } else { Shape::Sized(size_of::<T>()) }
        }
    };
}

numbers!(
    f64 => Float F64, f32 => Float F32, i32 => Integer I32, u32 => Integer U32, i64 => Integer I64, u64 => Integer U64,
    isize => Integer I64, usize => Integer U64, i16 => Integer I16, u16 => Integer U16, i8 => Integer I8,
    u8 => Integer U8, bool => Integer Bool
);

impl<'a, T: Pod> From<&'a Memory<T>> for Arg<'a> {
    #[inline]
    fn from(memory: &'a Memory<T>) -> Self {
        Self(ArgValue::Memory(memory.view(), ElementType { rust: RustType::of::<T>(), shape: shape::<T>() }))
    }
}

impl<'a, T: Pod> From<Option<&'a Memory<T>>> for Arg<'a> {
    #[inline]
    fn from(memory: Option<&'a Memory<T>>) -> Self {
        memory.map_or(Self::NULL, Self::from)
    }
}

impl fmt::Debug for Arg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ArgValue::Integer(value, Scalar::Bool) => write!(f, "`{}`", value != 0),
            ArgValue::Integer(value, _) => write!(f, "the integer {value}"),
            ArgValue::Float(value, _) => write!(f, "the float {value:?}"),
            ArgValue::Struct(bytes, _) => write!(f, "a value of {} bytes", bytes.len()),
            ArgValue::Memory(_, element) => write!(f, "memory of `{}`", (element.rust.name)()),
            ArgValue::Null => f.write_str("null"),
        }
    }
}

/// The arguments of a launch: a tuple of up to 32 things that convert into [`Arg`], or a slice, array or `Vec` of `Arg`.
/// It is not for other types to implement.
pub trait Arguments<'a> {
    /// Calls `receiver` with the arguments.
    #[doc(hidden)]
    fn with<R>(self, receiver: impl FnOnce(&[Arg<'a>]) -> R) -> R;
}

impl<'a, L: AsRef<[Arg<'a>]> + ?Sized> Arguments<'a> for &L {
    #[inline]
    fn with<R>(self, receiver: impl FnOnce(&[Arg<'a>]) -> R) -> R {
        receiver(self.as_ref())
    }
}

impl<'a, const N: usize> Arguments<'a> for [Arg<'a>; N] {
    #[inline]
    fn with<R>(self, receiver: impl FnOnce(&[Arg<'a>]) -> R) -> R {
        receiver(&self)
    }
}

macro_rules! tuples {
    (@one $($name:ident)*) => {
        #[doc(hidden)]
        impl<'a, $($name: Into<Arg<'a>>),*> Arguments<'a> for ($($name,)*) {
            #[inline]
            #[allow(non_snake_case)]
            fn with<R>(self, receiver: impl FnOnce(&[Arg<'a>]) -> R) -> R {
                let ($($name,)*) = self;
                receiver(&[$($name.into()),*])
            }
        }
    };
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
}

tuples!(A0 A1 A2 A3 A4 A5 A6 A7 A8 A9 B0 B1 B2 B3 B4 B5 B6 B7 B8 B9 C0 C1 C2 C3 C4 C5 C6 C7 C8 C9 D0 D1);
