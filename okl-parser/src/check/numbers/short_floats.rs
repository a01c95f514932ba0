//! `float16_t` and `bfloat16_t`. They only store: a value is widened to `float` as it is used, as `short` is to `int`.

use okl_ir::constant::Constant;
use okl_ir::library::Math;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Numeric, Stmt};
use okl_ir::{Scalar, ShortFloat};

use crate::check::{Checked, Checker};

impl Checker<'_> {
    /// A short float as a `float`. Any other value stays as it is.
    pub fn widened(&self, value: Expr) -> Expr {
        let Some(scalar) = self.program.short_float(&value.ty) else { return value };
        let bits = self.program.member(value, 0);
        if scalar == Scalar::F16 {
            return Expr::on_bits(Math::FromFloat16, vec![bits]);
        }
        Expr::on_bits(Math::Reinterpret, vec![bits.convert(Scalar::U32).binary(BinaryOp::Shl, Expr::int(16))])
    }

    /// The short float of the type `to` that is nearest to one of C's numbers.
    pub(super) fn narrowed(&mut self, value: Expr, to: Scalar) -> Checked<Expr> {
        let span = value.span;
        let single = match value.ty.scalar() {
            None => value.cast(Scalar::F32),
            Some(Scalar::F64) => self.call_library("round_to_odd", None, vec![value], span)?,
            // A `float` holds exactly every integer that is within the range of `float16_t`.
            Some(integer) if to == Scalar::BF16 && !integer.is_float() && integer.size() >= 4 => {
                let wide = if integer.is_signed() { Scalar::I64 } else { Scalar::U64 };
                self.call_library("round_to_odd", None, vec![value.convert(wide)], span)?
            }
            Some(_) => value.convert(Scalar::F32),
        };
        let bits = match to {
            Scalar::F16 => Expr::on_bits(Math::ToFloat16, vec![single]),
            _ => Expr::on_bits(Math::ToBfloat16, vec![Expr::on_bits(Math::Reinterpret, vec![single])]),
        };
        let bits = self.program.evaluate(&bits).map_or(bits, Expr::from);
        Ok(self.short_float_from_bits(to, bits.at(span)))
    }

    /// `bits` is an `unsigned short`.
    pub fn short_float_from_bits(&mut self, scalar: Scalar, bits: Expr) -> Expr {
        let span = bits.span;
        Expr::new(ExprKind::List(vec![bits]), self.numeric_type(Numeric::ShortFloat(scalar)), span)
    }

    /// Checks `++` or `--` on a short float.
    pub fn step_short_float(&mut self, op: UnaryOp, target: Expr, span: Span) -> Checked<Expr> {
        let is_up = matches!(op, UnaryOp::PreIncrement | UnaryOp::PostIncrement);
        let step = Some(if is_up { BinaryOp::Add } else { BinaryOp::Sub });
        if !op.is_postfix() {
            return self.assign(step, target, Expr::int(1), span);
        }
        let ty = target.ty.unqualified();
        let target = self.writable(target)?;
        let address = self.address(target)?;
        let name = if is_up { "post_increment" } else { "post_decrement" };
        self.call_generated(name, &ty, vec![address], span, |this, mut parameters| {
            let place = parameters.remove(0).pointee();
            let old = this.program.local("old", ty.constant(), span);
            let update = this.assign(step, place.clone(), Expr::int(1), span)?;
            Ok((vec![Stmt::declare(old, Some(place), span), update.into_stmt()], Some(this.program.use_of(old))))
        })
    }

    /// The member `name` of `numeric_limits` for a short float.
    pub fn short_float_limit(&mut self, scalar: Scalar, name: &str) -> Option<Expr> {
        let format = ShortFloat::of(scalar)?;
        let bits = match name {
            "digits" => return Some(Expr::int((format.fraction_bits + 1).into())),
            "is_signed" | "is_integer" => return Some(Expr::boolean(name == "is_signed")),
            "max" => format.infinity() - 1,
            "lowest" => format.round(-format.value(format.infinity() - 1)),
            "min" => 1 << format.fraction_bits,
            "denorm_min" => 1,
            "epsilon" => format.round(0.5_f64.powi(format.fraction_bits)),
            "infinity" => format.infinity(),
            "quiet_NaN" => format.round(f64::NAN),
            _ => return None,
        };
        Some(self.short_float_from_bits(scalar, Constant::from_bits(Scalar::U16, bits.into()).into()))
    }
}
