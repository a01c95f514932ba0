//! Math, `printf` and `assert`.

use okl_ir::Scalar;
use okl_ir::library::{Math, Shape};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind};

use super::expressions::{ASSIGNMENT, POSTFIX, PREFIX};
use super::{Printer, quoted};
use crate::Target;

impl Printer<'_> {
    /// Gives the call, and how tightly it binds.
    pub(super) fn math(&mut self, math: Math, arguments: &[Expr]) -> (String, u8) {
        let scalar = arguments[0].ty.scalar().unwrap_or(Scalar::F64);
        let math = match math {
            Math::Abs if scalar.is_float() => Math::Fabs,
            Math::Min if scalar.is_float() => Math::Fmin,
            Math::Max if scalar.is_float() => Math::Fmax,
            Math::Abs if !scalar.is_signed() => return (self.expr(&arguments[0], POSTFIX), POSTFIX),
            _ => math,
        };
        let (cast, function) = match self.target {
            Target::Serial | Target::OpenMp => (None, self.cpu_function(math, scalar)),
            Target::Cuda | Target::Hip => {
                (matches!(math, Math::Lrint | Math::Lround).then_some(Scalar::I64), cuda_function(math, scalar))
            }
            Target::OpenCl | Target::Sycl => self.khronos_function(math, scalar),
        };
        let call = format!("{function}({})", self.arguments(arguments));
        match cast.or(matches!(math.shape(), Shape::Test(_)).then_some(Scalar::Bool)) {
            Some(result) => (format!("({}){call}", self.scalar_name(result)), PREFIX),
            None => (call, POSTFIX),
        }
    }

    /// Built-ins need no header. `fmin` and `fmax` are spelled out, since a call of either stops vectorisation.
    fn cpu_function(&mut self, math: Math, scalar: Scalar) -> String {
        let suffix = if scalar == Scalar::F32 { "f" } else { "" };
        let (parameters, result) = match math {
            Math::Exp | Math::Log | Math::Sin | Math::Cos if self.has_vector_math => {
                return self.vector_function(&format!("{}{suffix}", math.name()), scalar.name());
            }
            Math::Abs => ("T a", "a < 0 ? -a : a"),
            Math::Min => ("T a, T b", "b < a ? b : a"),
            Math::Max => ("T a, T b", "b > a ? b : a"),
            Math::Fmin => ("T a, T b", "(b < a) | (a != a) ? b : a"),
            Math::Fmax => ("T a, T b", "(b > a) | (a != a) ? b : a"),
            Math::Rsqrt => ("T a", "1 / (sizeof a == sizeof(float) ? (T)__builtin_sqrtf(a) : (T)__builtin_sqrt(a))"),
            Math::Exp10 => ("T a", "__builtin_pow(10, a)"),
            _ if matches!(math.shape(), Shape::Test(_)) => return format!("__builtin_{}", math.name()),
            _ => return format!("__builtin_{}{suffix}", math.name()),
        };
        self.require(format!(
            "template <class T> static inline T okl_{}({parameters}) {{ return {result}; }}",
            math.name()
        ));
        format!("okl_{}", math.name())
    }

    /// glibc has SIMD forms of these, which it states to be within 4 ulp. `pow` is left out, since kernels count on
    /// its whole-number results.
    fn vector_function(&mut self, name: &str, ty: &str) -> String {
        self.require(format!(
            "#if defined(__x86_64__) && defined(__gnu_linux__) && !defined(__clang__)
extern \"C\" {ty} okl_{name}({ty}) noexcept __asm__(\"{name}\") __attribute__((const, simd(\"notinbranch\")));
#else
#define okl_{name} __builtin_{name}
#endif"
        ));
        format!("okl_{name}")
    }

    /// Also gives the type that the result must be cast to.
    fn khronos_function(&mut self, math: Math, scalar: Scalar) -> (Option<Scalar>, String) {
        let (cast, math) = match math {
            Math::Abs => (Some(scalar), math),
            Math::Lrint => (Some(Scalar::I64), Math::Rint),
            Math::Lround => (Some(Scalar::I64), Math::Round),
            Math::Nearbyint => (None, Math::Rint),
            _ => (None, math),
        };
        let name = math.name();
        if self.target == Target::OpenCl {
            return (cast, name.into());
        }
        if !matches!(math.shape(), Shape::Split(_)) {
            return (cast, format!("sycl::{name}"));
        }
        self.require(format!(
            "template <class T, class U> static inline T okl_{name}(T a, U *part) {{
  U own;
  const T result = sycl::{name}(a, sycl::address_space_cast<sycl::access::address_space::private_space, sycl::access::decorated::no>(&own));
  *part = own;
  return result;
}}"
        ));
        (cast, format!("okl_{name}"))
    }

    pub(super) fn printf(&mut self, arguments: &[Expr]) -> String {
        let mut texts: Vec<_> = arguments.iter().map(|argument| self.expr(argument, ASSIGNMENT)).collect();
        if self.target == Target::OpenCl && matches!(arguments[0].unconverted().kind, ExprKind::String(_)) {
            texts[0] = with_opencl_lengths(&texts[0]);
        }
        format!("{}({})", self.printf_name(), texts.join(", "))
    }

    fn printf_name(&self) -> &'static str {
        match self.target {
            Target::Serial | Target::OpenMp => "__builtin_printf",
            Target::Sycl => "sycl::ext::oneapi::experimental::printf",
            Target::Cuda | Target::Hip | Target::OpenCl => "printf",
        }
    }

    /// OpenCL and SYCL have no way to stop a kernel, so there it only reports.
    pub(super) fn assertion(&mut self, condition: &Expr, span: Span) -> String {
        let place = self.sources.locate(span).map(|at| format!("{}:{}: ", at.path, at.line)).unwrap_or_default();
        let message = quoted(&format!("{}assertion failed\n", place.replace('%', "%%")));
        let print = self.printf_name();
        let failure = match self.target {
            Target::Serial | Target::OpenMp => {
                self.require("extern \"C\" int dprintf(int, const char *, ...);".into());
                format!("(dprintf(2, {message}), __builtin_abort())")
            }
            Target::Cuda => format!("({print}({message}), __trap())"),
            Target::Hip => format!("({print}({message}), __builtin_trap())"),
            Target::OpenCl | Target::Sycl => format!("(void){print}({message})"),
        };
        format!("({} ? (void)0 : {failure})", self.expr(condition, ASSIGNMENT + 1))
    }
}

fn cuda_function(math: Math, scalar: Scalar) -> String {
    match (math, math.shape()) {
        (Math::Abs, _) if scalar == Scalar::I64 => "llabs".into(),
        (_, Shape::Test(_) | Shape::Generic(_)) => math.name().into(),
        _ => format!("{}{}", math.name(), if scalar == Scalar::F32 { "f" } else { "" }),
    }
}

/// OpenCL's `printf` knows a 64-bit integer only by `l`.
fn with_opencl_lengths(format: &str) -> String {
    let directive = |text: &str| {
        let (options, rest) =
            text.split_at(text.find(|letter: char| !"0123456789+-#. ".contains(letter)).unwrap_or(text.len()));
        let after_length = ["ll", "z", "j", "t"].iter().find_map(|length| rest.strip_prefix(length));
        after_length.map_or(text.to_owned(), |rest| format!("{options}l{rest}"))
    };
    let between_percents = |text: &str| {
        let mut parts = text.split('%');
        parts.next().map(String::from).into_iter().chain(parts.map(directive)).collect::<Vec<_>>().join("%")
    };
    format.split("%%").map(between_percents).collect::<Vec<_>>().join("%%")
}
