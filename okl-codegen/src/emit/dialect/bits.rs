//! The operations on a number's bits, and the conversions of short floats, in each dialect.
//!
//! Each becomes a small function with one meaning everywhere. The dialects' own functions differ in their types, and
//! in what they make of zero.

use okl_ir::Scalar;
use okl_ir::library::Math;

/// A dialect's definition of one operation, whose parameters are `a` and `b`. The argument has the type `Scalar`.
pub type BitOperation = fn(Math, Scalar) -> String;

/// The argument is the bits of a `float`. To add just under half a unit, and one more if the result is odd, rounds to
/// nearest even.
const TO_BFLOAT16: &str = "return (a & 0x7fffffffu) > 0x7f800000u ? 0x7fffu : (a + 0x7fffu + (a >> 16 & 1)) >> 16;";

/// Compilers vectorise these two, as they do not x86's older instructions. Adding 0.5 leaves a subnormal result in the
/// low bits of the sum, rounded by the hardware.
const TO_FLOAT16: &str = "union { float real; unsigned bits; } size = {a}, small;
const unsigned sign = size.bits >> 16 & 0x8000u;
size.bits &= 0x7fffffffu;
small.real = size.real + 0.5f;
const unsigned normal = (size.bits - 0x38000000u + 0xfffu + (size.bits >> 13 & 1)) >> 13;
const unsigned is_small = -(unsigned)(size.bits < 0x38800000u);
const unsigned rounded = (small.bits & 0xffffu & is_small) | (normal & ~is_small);
return sign | (rounded < 0x7c00u ? rounded : 0x7c00u) | (size.bits > 0x7f800000u ? 0x3ffu : 0);";
const FROM_FLOAT16: &str = "const unsigned size = a & 0x7fffu;
union { float real; unsigned bits; } small = {(int)size * 0x1p-24f}, result;
const unsigned normal = (size << 13) + (size >= 0x7c00u ? 0x70000000u : 0x38000000u);
const unsigned is_small = -(unsigned)(size < 0x400u);
result.bits = (a & 0x8000u) << 16 | (small.bits & is_small) | (normal & ~is_small);
return result.real;";

/// `ty` is the compiler's own type of 16 bits.
fn to_native_float16(ty: &str) -> String {
    format!("union {{ {ty} real; unsigned short bits; }} result = {{({ty})a}};\nreturn result.bits;")
}

fn from_native_float16(ty: &str) -> String {
    format!("union {{ unsigned short bits; {ty} real; }} given = {{a}};\nreturn given.real;")
}

pub fn cpu(math: Math, scalar: Scalar) -> String {
    let bits = 8 * scalar.size();
    let suffix = if bits == 64 { "l" } else { "" };
    let on_each_processor = |native: fn(&str) -> String, portable: &str| {
        let (arm, x86) = (native("__fp16"), native("_Float16"));
        format!("#if defined(__aarch64__)\n{arm}\n#elif defined(__AVX512FP16__)\n{x86}\n#else\n{portable}\n#endif")
    };
    match math {
        Math::Popcount => format!("return __builtin_popcount{suffix}(a);"),
        Math::Clz | Math::Ctz => format!("return a ? __builtin_{}{suffix}(a) : {bits};", math.name()),
        Math::MulHi => {
            let sign = if scalar.is_signed() { "" } else { "unsigned " };
            let wide = if bits == 64 { "__int128" } else { "long" };
            format!("return ({sign}{wide})a * b >> {bits};")
        }
        Math::ToFloat16 => on_each_processor(to_native_float16, TO_FLOAT16),
        Math::FromFloat16 => on_each_processor(from_native_float16, FROM_FLOAT16),
        Math::ToBfloat16 => TO_BFLOAT16.into(),
        _ => format!("union {{ {scalar} from; {} to; }} both = {{a}};\nreturn both.to;", math.bits_result(scalar)),
    }
}

/// It serves HIP too, which has CUDA's functions but not its instructions.
pub fn cuda(math: Math, scalar: Scalar) -> String {
    let suffix = if scalar.size() == 8 { "ll" } else { "" };
    let instruction = |ty: &str, name: &str, output: char, input: char| {
        format!("{ty} result;\nasm(\"{name} %0, %1;\" : \"={output}\"(result) : \"{input}\"(a));\nreturn result;")
    };
    let on_nvidia = |least_capability: u32, nvidia: String, other: &str| {
        format!("#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= {least_capability}0\n{nvidia}\n#else\n{other}\n#endif")
    };
    let function = match (math, scalar) {
        (Math::Popcount, _) => return format!("return __popc{suffix}(a);"),
        (Math::Clz, _) => return format!("return __clz{suffix}(a);"),
        (Math::Ctz, _) => return format!("return __clz{suffix}(__brev{suffix}(a));"),
        (Math::ToFloat16, _) => {
            let nvidia = instruction("unsigned short", "cvt.rn.f16.f32", 'h', 'f');
            return on_nvidia(30, nvidia, &to_native_float16("_Float16"));
        }
        (Math::FromFloat16, _) => {
            return on_nvidia(30, instruction("float", "cvt.f32.f16", 'f', 'h'), &from_native_float16("_Float16"));
        }
        (Math::ToBfloat16, _) => {
            return on_nvidia(80, instruction("unsigned short", "cvt.rn.bf16.f32", 'h', 'r'), TO_BFLOAT16);
        }
        (Math::MulHi, Scalar::I32) => "__mulhi(a, b)",
        (Math::MulHi, Scalar::U32) => "__umulhi(a, b)",
        (Math::MulHi, Scalar::I64) => "__mul64hi(a, b)",
        (Math::MulHi, _) => "__umul64hi(a, b)",
        (_, Scalar::F32) => "__float_as_uint(a)",
        (_, Scalar::U32) => "__uint_as_float(a)",
        (_, Scalar::F64) => "__double_as_longlong(a)",
        _ => "__longlong_as_double(a)",
    };
    format!("return {function};")
}

/// Every device can load and store `half`, even one that cannot compute with it.
pub fn opencl(math: Math, scalar: Scalar) -> String {
    match math {
        Math::Popcount | Math::Clz => format!("return {}(a);", math.name()),
        // `ctz` came with OpenCL 2.0.
        Math::Ctz => "return popcount(~a & (a - 1));".into(),
        Math::MulHi => "return mul_hi(a, b);".into(),
        Math::ToFloat16 => "ushort bits;\nvstore_half_rte(a, 0, (__private half *)&bits);\nreturn bits;".into(),
        Math::FromFloat16 => "return vload_half(0, (const __private half *)&a);".into(),
        Math::ToBfloat16 => TO_BFLOAT16.into(),
        _ => format!("return as_{}(a);", math.bits_result(scalar).one_word()),
    }
}

pub fn sycl(math: Math, scalar: Scalar) -> String {
    match math {
        Math::Popcount | Math::Clz | Math::Ctz => format!("return sycl::{}(a);", math.name()),
        Math::MulHi => "return sycl::mul_hi(a, b);".into(),
        Math::ToFloat16 => "return sycl::bit_cast<unsigned short>(sycl::half(a));".into(),
        Math::FromFloat16 => "return sycl::bit_cast<sycl::half>(a);".into(),
        Math::ToBfloat16 => TO_BFLOAT16.into(),
        _ => format!("return sycl::bit_cast<{}>(a);", math.bits_result(scalar)),
    }
}
