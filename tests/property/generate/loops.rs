//! Loop headers, in every form that makes a given number of iterations.

use super::{Generator, Scope};
use crate::model::{Expr, Header};

impl Generator {
    /// A loop of `count` iterations, which is from zero to `most`. Adds the iteration's number to the counters.
    pub fn counting_loop(&mut self, count: Expr, most: i32, attributes: String, scope: &mut Scope) -> Header {
        let name = self.name("i");
        let iterator = Expr::variable(&name);
        if self.chance(45) {
            scope.counters.push(iterator.clone());
            let condition = iterator.binary("<", count);
            return Header { ty: "int", name, start: 0.into(), condition, op: "+", step: 1.into(), attributes };
        }
        let ty = self.pick(&["int", "int", "int", "long", "unsigned", "size_t", "short"]);
        let stride = self.pick(&[1, 1, 2, 3]);
        let step = self.disguised(stride, 15);
        let is_descending = self.chance(40);
        let (start, is_extreme) = self.start(ty, most * stride, is_descending, scope);

        // The bound may fall anywhere between the last iteration and the step after it.
        let slack = self.rng.i32(0..stride);
        let is_inclusive = self.chance(35);
        let distance = count * stride - slack - i32::from(is_inclusive);
        let op = if is_descending { "-" } else { "+" };
        let bound = start.clone().binary(op, distance);
        let (comparison, mirrored) = match (is_descending, is_inclusive) {
            (false, false) => ("<", ">"),
            (false, true) => ("<=", ">="),
            (true, false) => (">", "<"),
            (true, true) => (">=", "<="),
        };
        let condition = match self.rng.u8(..8) {
            0 => bound.binary(mirrored, iterator.clone()),
            1 if step == Expr::Int(1) && !is_inclusive => iterator.clone().binary("!=", bound),
            _ => iterator.clone().binary(comparison, bound),
        };

        let value = if ty == "int" { iterator } else { iterator.cast("int") };
        // NVRTC miscompiles an index that holds a constant near an end of `int`, so a factor of one hides it.
        let (n, known) = self.known[0].clone();
        let origin = if is_extreme { (n - known + 1) * start.clone() } else { start.clone() };
        let travelled = if is_descending { origin - value } else { value - origin };
        scope.counters.push(travelled.binary("/", stride));
        Header { ty, name, start, condition, op, step, attributes }
    }

    /// The first value of an iterator that travels at most `span`. It may come close to either end of its type, or of
    /// `int`, but neither it nor its bound overflows. It also says whether it is such an extreme value.
    fn start(&mut self, ty: &str, span: i32, is_descending: bool, scope: &Scope) -> (Expr, bool) {
        let (least, greatest) = match ty {
            "short" => (i16::MIN.into(), i16::MAX.into()),
            "unsigned" | "size_t" => (0, i32::MAX),
            _ => (-i32::MAX, i32::MAX),
        };
        // The bound of a loop with no iterations lies up to three behind its start.
        let (below, above) = if is_descending { (span, 3) } else { (3, span) };
        let margin = self.rng.i32(0..3);
        let extreme = match self.rng.u8(..10) {
            0 => least + below + margin,
            1 => greatest - above - margin,
            2 => self.rng.i32(least + below..greatest - above),
            _ => {
                let lowest = if least == 0 { self.rng.i32(3..9) } else { self.rng.i32(-4..5) };
                let start = self.disguised(lowest + if is_descending { span } else { 0 }, 30);
                return match &scope.group {
                    Some(group) if self.chance(40) => (group.number.clone() * span + start, false),
                    _ => (start, false),
                };
            }
        };
        (self.disguised(0, 50) + extreme, true)
    }

    /// `for (int i = start; i < end; i += step)`. Adds the iterator to the counters.
    pub fn striding_loop(&mut self, start: Expr, end: Expr, step: Expr, scope: &mut Scope) -> Header {
        let name = self.name("i");
        scope.counters.push(Expr::variable(&name));
        let condition = Expr::variable(&name).binary("<", end);
        Header { ty: "int", name, start, condition, op: "+", step, attributes: String::new() }
    }

    /// `@tile` with these roles.
    pub fn tile(&mut self, roles: &str) -> String {
        let size = self.pick(&[2, 3, 4, 8, 16]);
        format!("@tile({}, {roles})", self.disguised(size, 15))
    }
}
