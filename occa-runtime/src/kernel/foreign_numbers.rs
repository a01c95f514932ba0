//! The number types of other crates, as elements and arguments. Each is behind the feature of its crate's name.

#[cfg(feature = "half")]
pub(super) mod short_floats {
    use std::any::TypeId;

    use half::{bf16, f16};

    use crate::kernel::argument::ArgValue;
    use crate::{Arg, HasLayout, Layout, Scalar};

    macro_rules! short_floats {
        ($($type:ident $scalar:ident),*) => {
            $(impl From<$type> for Arg<'_> {
                fn from(value: $type) -> Self {
                    Self(ArgValue::Float(value.into(), Scalar::$scalar))
                }
            }

            impl HasLayout for $type {
                fn layout() -> Layout {
                    Layout::Number(Scalar::$scalar)
                }
            })*

            #[inline]
            pub fn scalar_of<T: 'static>() -> Option<Scalar> {
                $(if TypeId::of::<T>() == TypeId::of::<$type>() {
                    return Some(Scalar::$scalar);
                })*
                None
            }
        };
    }

    short_floats!(f16 F16, bf16 BF16);
}

#[cfg(feature = "num-complex")]
mod complex {
    use num_complex::Complex;

    use crate::{Arg, DerivedLayout, Field, HasLayout, Layout};

    impl<T: HasLayout> HasLayout for Complex<T> {
        fn layout() -> Layout {
            let part = |name: &str, offset| Field::new(name, offset, T::layout());
            Layout::Struct { size: size_of::<Self>(), fields: vec![part("re", 0), part("im", size_of::<T>())] }
        }
    }

    inventory::submit!(DerivedLayout::of::<Complex<f32>>());
    inventory::submit!(DerivedLayout::of::<Complex<f64>>());

    impl<'a, T: HasLayout> From<&'a Complex<T>> for Arg<'a> {
        fn from(value: &'a Complex<T>) -> Self {
            Self::value(value)
        }
    }
}
