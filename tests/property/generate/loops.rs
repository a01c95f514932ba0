//! Loop headers, in every form that makes a given number of iterations.

use super::{Generator, Scope};
use crate::model::{Expr, Header};

impl Generator {
    /// A loop of `count` iterations, which is from zero to `most`. Adds the iteration's number to the counters.
    pub fn counting_loop(&mut self, count: Expr, most: i32, attributes: String, scope: &mut Scope) -> Header {
        let name = self.name("i");
        let iterator = Expr::variable(&name);
        if self.chance(55) {
            scope.counters.push(iterator.clone());
            let (start, condition) = (0.into(), iterator.binary("<", count));
            return Header { ty: "int", name, start, condition, op: "+", step: 1.into(), attributes };
        }
        let ty = self.pick(&["int", "int", "int", "long", "unsigned", "size_t", "short"]);
        let (stride, is_descending) = (self.pick(&[1, 1, 2, 3]), self.chance(35));
        let (step, slack) = (self.disguised(stride, 15), self.rng.i32(0..stride));
        // Unsigned iterators must stay clear of zero.
        let lowest = self.rng.i32(if matches!(ty, "unsigned" | "size_t") { 3..9 } else { -4..5 });
        let mut start = self.disguised(lowest + if is_descending { most * stride } else { 0 }, 30);
        if let Some(group) = scope.group.as_ref().filter(|_| self.chance(40)) {
            start = group.number.clone() * most + start;
        }
        let (distance, is_inclusive) = (count * stride - slack, self.chance(35));
        let distance = distance - i32::from(is_inclusive);
        let (op, comparisons) =
            if is_descending { ("-", [">", "<", ">=", "<="]) } else { ("+", ["<", ">", "<=", ">="]) };
        let (bound, comparisons) = (start.clone().binary(op, distance), &comparisons[2 * usize::from(is_inclusive)..]);
        let condition = match self.rng.u8(..8) {
            0 => bound.binary(comparisons[1], iterator.clone()),
            1 if step == Expr::Int(1) && !is_inclusive => iterator.clone().binary("!=", bound),
            _ => iterator.clone().binary(comparisons[0], bound),
        };
        let value = if ty == "int" { iterator } else { iterator.cast("int") };
        let travelled = if is_descending { start.clone() - value } else { value - start.clone() };
        scope.counters.push(travelled.binary("/", stride));
        Header { ty, name, start, condition, op, step, attributes }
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
