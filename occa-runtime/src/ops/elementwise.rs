//! An expression, evaluated for each element.

use super::{Helper, Number};
use crate::{Arg, Error, Memory, Result};

impl<T: Number> Memory<T> {
    /// Queues `self[i] = expression` for every `i`, on the current stream.
    ///
    /// The expression is OKL. It can use `i`, and each of the named `operands`: a number stands for itself, and memory,
    /// which must be as long as `self`, for its element `i`. `self` may be among them.
    ///
    /// ```
    /// # use occa_runtime::Device;
    /// let device = Device::best()?;
    /// let x = device.upload(&[1.0, 4.0, 9.0])?;
    /// let y = device.upload(&[10.0, 20.0, 30.0])?;
    /// // SAFETY: arithmetic on floats is defined for all values.
    /// unsafe { y.assign("a * sqrt(x) + y", &[("a", 2.0.into()), ("x", (&x).into()), ("y", (&y).into())])? };
    /// assert_eq!(y.to_vec()?, [12.0, 24.0, 36.0]);
    /// # Ok::<(), occa_runtime::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// The expression is C, and must do nothing that C leaves undefined, such as dividing an integer by zero.
    pub unsafe fn assign(&self, expression: &str, operands: &[(&str, Arg<'_>)]) -> Result<()> {
        let mut parameters = String::new();
        let mut loads = String::new();
        for (name, operand) in operands {
            let (type_name, is_array) = self.check_operand(name, operand)?;
            if is_array {
                parameters += &format!(", const {type_name} *okl_all_{name}");
                loads += &format!("const {type_name} {name} = okl_all_{name}[i]; ");
            } else {
                parameters += &format!(", const {type_name} {name}");
            }
        }
        let source = "@kernel void assign(long okl_n, ELEMENT *okl_out OKL_PARAMETERS) {
            for (long i = 0; i < okl_n; ++i; @tile(LANES, @outer, @inner)) { OKL_LOADS okl_out[i] = (EXPRESSION); }
        }";
        let defines = [
            ("ELEMENT", T::SCALAR.name()),
            ("OKL_PARAMETERS", &parameters),
            ("OKL_LOADS", &loads),
            ("EXPRESSION", expression),
        ];
        let kernel = Helper { name: "assign", source, defines: &defines }.on(self.view().context())?;
        let mut arguments = vec![self.len().into(), self.into()];
        arguments.extend(operands.iter().map(|(_, operand)| *operand));
        // SAFETY: every array holds `n` elements, and the caller vouches for the expression.
        unsafe { kernel.launch(&arguments) }
    }

    /// The operand's type in C, and whether it is an array of that type.
    fn check_operand(&self, name: &str, operand: &Arg<'_>) -> Result<(&'static str, bool)> {
        let refuse = |problem: String| Err(Error::Invalid(format!("the operand `{name}` {problem}")));
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name || name == "i" {
            return refuse("needs a name that is an identifier, and not `i`".into());
        }
        let Some((scalar, view)) = operand.as_numbers() else {
            return refuse(format!("must be a number or memory of numbers, but is {operand:?}"));
        };
        if let Some(view) = view {
            let len = view.region().bytes / scalar.size();
            if len != self.len() {
                return refuse(format!("has {len} elements, but the result has {}", self.len()));
            }
            if view.overlaps(self.view()) && !view.is_same(self.view()) {
                return refuse("overlaps the result in part".into());
            }
        }
        Ok((scalar.name(), view.is_some()))
    }
}
