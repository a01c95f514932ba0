//! Plain statements and expressions, for the code of a group and of a lane alike.

use super::{Generator, INPUT_LENGTH, Region, Scope};
use crate::helpers::{COMBINERS, DRAWS};
use crate::model::{Expr, Place, Stmt, Storage, Update};

const UPDATES: &[Update] = &[
    Update::Set,
    Update::Compound("+"),
    Update::Compound("+"),
    Update::Compound("-"),
    Update::Compound("^"),
    Update::AddThrough,
    Update::AddTo,
];

impl Generator {
    /// The body of an innermost loop. It ends by folding what it has worked out into memory.
    pub fn lane_code(&mut self, mut scope: Scope) -> Vec<Stmt> {
        let mut body = Vec::new();
        let result = scope.writable.last().unwrap().clone();
        let guard = self.chance(30).then(|| self.condition(&scope));
        for _ in 0..self.rng.u8(0..4) {
            self.statement(&mut scope, &mut body);
        }
        let own = scope.writable.iter().filter(|place| **place != result).cloned().map(Expr::Load);
        let value = own.fold(self.value(&scope, 1), |all, part| Expr::call("mix", all, part));
        body.push(Stmt::Store { place: result, update: self.pick(UPDATES), value, is_atomic: false });
        match guard {
            Some(guard) => vec![Stmt::If(guard, body, Vec::new())],
            None => body,
        }
    }

    pub fn statement(&mut self, scope: &mut Scope, body: &mut Vec<Stmt>) {
        if scope.group.is_some() && self.chance(50) {
            return body.extend(match self.rng.u8(..10) {
                0 => vec![Stmt::Barrier],
                1 | 2 => self.tree_reduction(scope),
                _ => self.inner_loops(scope),
            });
        }
        match self.rng.u8(..if scope.depth < 2 { 14 } else { 8 }) {
            0 => {
                let init = self.value(scope, 2);
                scope.values.push(Expr::Load(self.declare(body, Storage::Constant, "unsigned", init)));
            }
            1 if self.chance(50) => self.private_array(scope, body),
            1 | 2 => {
                let init = self.value(scope, 1);
                let variable = self.declare(body, Storage::Private, "unsigned", init);
                scope.values.push(Expr::Load(variable.clone()));
                scope.writable.push(variable);
            }
            3 => {
                let (region, update) = self.pick(&scope.atomic);
                // `x = max(x, y)` names its place twice.
                let place = if update == Update::Max {
                    self.any_element(&region, scope)
                } else {
                    self.drawn_element(&region, scope)
                };
                let value = self.value(scope, 1);
                body.push(Stmt::Store { place, update, value, is_atomic: true });
            }
            4 if scope.may_continue => {
                let jump = if scope.may_break && self.chance(50) { Stmt::Break } else { Stmt::Continue };
                body.push(Stmt::If(self.condition(scope), vec![jump], Vec::new()));
            }
            4..8 => {
                let place = self.pick(&scope.writable);
                let update = self.pick(UPDATES);
                body.push(self.store(place, update, scope));
            }
            8 | 9 => {
                let otherwise = if self.chance(40) { self.body(scope.clone()) } else { Vec::new() };
                body.push(Stmt::If(self.condition(scope), self.body(scope.clone()), otherwise));
            }
            _ => body.push(self.serial_loop(scope.clone())),
        }
    }

    /// Declares an array of the iteration's own, fills it, and updates an element that only the launch can work out.
    fn private_array(&mut self, scope: &mut Scope, body: &mut Vec<Stmt>) {
        let region = Region::flat(&self.name("a"), self.rng.i32(2..4));
        let Region { name, shape, .. } = region.clone();
        body.push(Stmt::Declare { storage: Storage::Private, ty: "unsigned", name, shape, init: None });
        for index in 0..region.shape[0] {
            let place = region.at(vec![index.into()]);
            body.push(Stmt::Store { place, update: Update::Set, value: self.value(scope, 0), is_atomic: false });
        }
        let place = self.drawn_element(&region, scope);
        let update = self.pick(UPDATES);
        body.push(self.store(place, update, scope));
        let element = self.any_element(&region, scope);
        scope.values.push(Expr::Load(element.clone()));
        scope.writable.push(element);
    }

    fn body(&mut self, mut scope: Scope) -> Vec<Stmt> {
        let mut body = Vec::new();
        scope.depth += 1;
        for _ in 0..self.rng.u8(1..4) {
            self.statement(&mut scope, &mut body);
        }
        body
    }

    /// A grid-stride loop, a loop whose length differs from lane to lane, or one of a fixed length.
    fn serial_loop(&mut self, mut scope: Scope) -> Stmt {
        scope.may_break = true;
        scope.may_continue = true;
        let header = match (self.rng.u8(..5), scope.thread.take()) {
            (0 | 1, Some((thread, threads))) => {
                let end = self.rng.i32(0..INPUT_LENGTH.min(6 * threads));
                let end = self.disguised(end, 70);
                let step = self.disguised(threads, 30);
                let header = self.striding_loop(thread, end, step, &mut scope);
                let element = Expr::Load(Place::element("in", Expr::variable(&header.name)));
                scope.values = vec![element];
                header
            }
            (2, _) => {
                let count = self.pick(&scope.counters).binary("%", 4);
                self.counting_loop(count, 3, String::new(), &mut scope)
            }
            _ => {
                let most = self.rng.i32(1..5);
                let count = self.disguised(most, 30);
                self.counting_loop(count, most, String::new(), &mut scope)
            }
        };
        Stmt::For(header, self.body(scope))
    }

    pub fn store(&mut self, place: Place, update: Update, scope: &Scope) -> Stmt {
        Stmt::Store { place, update, value: self.value(scope, 2), is_atomic: false }
    }

    fn condition(&mut self, scope: &Scope) -> Expr {
        let counter = if self.chance(60) { scope.counters.last().unwrap().clone() } else { self.pick(&scope.counters) };
        let limit = self.pick(&[0, 1, 2, 3, 4, 8, 32]);
        match (self.rng.u8(..10), &scope.thread) {
            (0, _) => self.condition(scope).binary(self.pick(&["&&", "||"]), self.condition(scope)),
            (1 | 2, _) => self.value(scope, 1).wrapped(3).binary("!=", 0),
            (3 | 4, Some((thread, threads))) => {
                let end = self.rng.i32(0..=*threads);
                thread.clone().binary("<", self.disguised(end, 80))
            }
            _ => counter.binary(self.pick(&["<", "<", "<", "<=", ">=", ">", "==", "!="]), self.disguised(limit, 20)),
        }
    }

    /// An `unsigned` of at most `depth` operators.
    pub fn value(&mut self, scope: &Scope, depth: u8) -> Expr {
        if depth > 0 && self.chance(70) {
            let a = self.value(scope, depth - 1);
            let b = self.value(scope, depth - 1);
            return match self.rng.u8(..12) {
                0 => Expr::Select(Box::new([self.pick(&scope.counters).binary("%", 2), a, b])),
                1 => Expr::call("mix", a, b),
                2..6 => Expr::call(self.pick(COMBINERS), a, b),
                _ => a.binary(self.pick(&["+", "-", "*", "^"]), b),
            };
        }
        if let Some(draw) = self.draw(scope) {
            return draw;
        }
        match self.rng.u8(..10) {
            0 => Expr::Word(self.rng.u32(1..100)),
            1 => self.pick(&scope.counters).cast("unsigned"),
            2 | 3 => self.pick(&scope.values).cast("unsigned"),
            4 if !scope.writable.is_empty() => Expr::Load(self.pick(&scope.writable)),
            _ => {
                // Later regions are the group's own, where barriers matter.
                let count = scope.readable.len();
                let region = &scope.readable[self.rng.usize(..count).max(self.rng.usize(..count))];
                Expr::Load(self.drawn_element(region, scope))
            }
        }
    }

    /// Sometimes a call that changes a place. Most change the same one, so that their order matters.
    fn draw(&mut self, scope: &Scope) -> Option<Expr> {
        if !self.has_effects || scope.writable.is_empty() || !self.chance(30) {
            return None;
        }
        let place = if self.chance(70) { scope.writable.last()?.clone() } else { self.pick(&scope.writable) };
        let mut function = self.pick(DRAWS);
        // On OpenCL a struct's pointer must point into one kind of memory throughout the file.
        if function == "drawByMember" && !["out", "twin"].contains(&place.name.as_str()) {
            function = "drawByPointer";
        }
        Some(Expr::Draw(function, place))
    }

    /// As `any_element`, but each index may have a side effect.
    fn drawn_element(&mut self, region: &Region, scope: &Scope) -> Place {
        let indices = region.shape.iter().map(|&length| match self.draw(scope) {
            Some(draw) => draw.wrapped(length),
            None => self.index(length, scope),
        });
        region.at(indices.collect())
    }

    pub fn any_element(&mut self, region: &Region, scope: &Scope) -> Place {
        region.at(region.shape.iter().map(|&length| self.index(length, scope)).collect())
    }

    /// An `int` from zero up to `length`.
    fn index(&mut self, length: i32, scope: &Scope) -> Expr {
        match self.rng.u8(..6) {
            0 => self.rng.i32(0..length).into(),
            1 => self.pick(&scope.values).wrapped(length),
            _ => {
                let innermost = &scope.counters[scope.counters.len().saturating_sub(3)..];
                (self.pick(innermost) + self.rng.i32(0..3)).binary("%", length)
            }
        }
    }
}
