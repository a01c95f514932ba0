//! `@outer` and `@inner` loops, and how memory is shared out among their iterations.

use super::{Generator, INPUT_LENGTH, Region, SUMS_LENGTH, Scope, flatten};
use crate::model::{Expr, Header, Place, Stmt, Storage, Update};

/// What one outer iteration has to itself.
#[derive(Clone)]
pub struct Group {
    pub number: Expr,
    groups: i32,
    /// The most iterations of each nested `@inner` loop, which is also the shape of every region.
    shape: Vec<i32>,
    /// The attribute of each of those loops.
    roles: Vec<String>,
    regions: Vec<Region>,
    /// `@exclusive` scalars, and elements of such arrays.
    exclusives: Vec<Place>,
    /// What no iteration of the sub-kernel writes.
    read_only: Vec<Region>,
}

impl Generator {
    /// A top-level `@outer` loop, with any host code that it needs.
    pub fn sub_kernel(&mut self, host: &Scope) -> Vec<Stmt> {
        let mut scope = host.clone();
        scope.readable = vec![Region::flat("in", INPUT_LENGTH), Region::flat("out", self.out_length)];
        scope.atomic = vec![(Region::flat("sums", SUMS_LENGTH), Update::Compound("+"))];
        scope.may_continue = true;
        let mut code = Vec::new();
        let mut array = "out".to_owned();
        let mut origin = 0;
        if self.chance(20) {
            array = self.name("p");
            origin = self.out_length;
            code.push(Stmt::Pointer { name: array.clone(), offset: origin });
        }
        code.extend(if self.chance(25) {
            self.tiled_sub_kernel(scope, &array, origin)
        } else {
            self.grouped_sub_kernel(scope, &array, origin)
        });
        code
    }

    /// Hands out part of `out`, and gives its start within a pointer to the element `origin`.
    fn allot(&mut self, length: i32, origin: i32) -> i32 {
        self.out_length += length;
        self.out_length - length - origin
    }

    /// Loops with these counts and attributes, and the numbers of their iterations.
    fn loops(&mut self, counts: &[i32], attributes: Vec<String>, scope: &mut Scope) -> (Vec<Header>, Vec<Expr>) {
        let first = scope.counters.len();
        let headers = counts.iter().zip(attributes).map(|(&most, attribute)| {
            let count = if self.chance(3) { 0 } else { most };
            let count = self.disguised(count, 50);
            let count = self.perhaps_cut(count);
            self.counting_loop(count, most, attribute, scope)
        });
        (headers.collect(), scope.counters[first..].to_vec())
    }

    fn tiled_sub_kernel(&mut self, mut scope: Scope, array: &str, origin: i32) -> Vec<Stmt> {
        let shape =
            if self.chance(70) { vec![self.rng.i32(1..70)] } else { vec![self.rng.i32(1..12), self.rng.i32(1..12)] };
        let tiles = shape.iter().map(|_| self.tile("@outer, @inner")).collect();
        let (headers, numbers) = self.loops(&shape, tiles, &mut scope);
        let number = flatten(numbers, &shape);
        let count = shape.iter().product();
        scope.writable = (0..2).map(|_| Place::element(array, number.clone() + self.allot(count, origin))).collect();
        scope.thread = Some((number, count));
        nested(headers, self.lane_code(scope))
    }

    fn grouped_sub_kernel(&mut self, mut scope: Scope, array: &str, origin: i32) -> Vec<Stmt> {
        let counts: Vec<_> = (0..self.pick(&[1, 1, 1, 2, 3])).map(|_| self.rng.i32(1..4)).collect();
        let roles = if counts.len() == 1 && self.chance(10) {
            vec![self.tile("@outer, @outer")]
        } else {
            self.roles("@outer", counts.len())
        };
        let (headers, numbers) = self.loops(&counts, roles, &mut scope);
        let mut body = Vec::new();
        let number = Expr::Load(self.declare(&mut body, Storage::Constant, "int", flatten(numbers, &counts)));
        let shape = match self.rng.u8(..10) {
            0..6 => vec![self.pick(&[1, 5, 8, 16, 33, 64])],
            6..9 => vec![self.rng.i32(1..7), self.rng.i32(2..9)],
            _ => vec![2, self.rng.i32(1..4), self.rng.i32(2..5)],
        };
        let groups: i32 = counts.iter().product();
        let lanes: i32 = shape.iter().product();
        let regions = (0..self.rng.u8(1..3)).map(|_| {
            let start = Some(number.clone() * lanes + self.allot(groups * lanes, origin));
            Region { name: array.to_owned(), start, shape: shape.clone() }
        });
        let regions = regions.collect();
        let roles = self.roles("@inner", shape.len());
        let read_only = scope.readable.clone();
        let mut group = Group { number, groups, shape, roles, regions, exclusives: Vec::new(), read_only };
        self.group_storage(&mut group, &mut scope, &mut body);
        scope.readable.extend(group.regions.clone());
        scope.writable = group.regions.iter().map(|region| self.any_element(region, &scope)).collect();
        scope.group = Some(group);
        for _ in 0..self.rng.u8(1..5) {
            self.statement(&mut scope, &mut body);
        }
        body.extend(self.inner_loops(&scope));
        nested(headers, body)
    }

    fn roles(&mut self, level: &str, count: usize) -> Vec<String> {
        let mut axes: Vec<_> = (0..count).rev().collect();
        if self.chance(15) {
            self.rng.shuffle(&mut axes);
        }
        let is_explicit = self.chance(50);
        axes.iter().map(|axis| if is_explicit { format!("{level}({axis})") } else { level.to_owned() }).collect()
    }

    /// Declares `@shared` and `@exclusive` variables, and gives every element its first value.
    fn group_storage(&mut self, group: &mut Group, scope: &mut Scope, body: &mut Vec<Stmt>) {
        let first_shared = group.regions.len();
        for _ in 0..self.pick(&[0, 1, 1, 2]) {
            let name = self.name("s");
            let is_flat = self.chance(30);
            let shape = if is_flat { vec![group.shape.iter().product()] } else { group.shape.clone() };
            body.push(Stmt::Declare {
                storage: Storage::Shared,
                ty: "unsigned",
                name: name.clone(),
                shape,
                init: None,
            });
            group.regions.push(Region { name, start: is_flat.then_some(0.into()), shape: group.shape.clone() });
        }
        let mut unset = Vec::new();
        if self.chance(30) {
            let init = self.value(scope, 1);
            group.exclusives.push(self.declare(body, Storage::Exclusive, "unsigned", init));
        }
        if self.chance(35) {
            let name = self.name("e");
            let shape = self.pick(&[vec![], vec![2]]);
            unset = if shape.is_empty() {
                vec![Place::variable(&name)]
            } else {
                vec![Place::element(&name, 0.into()), Place::element(&name, 1.into())]
            };
            body.push(Stmt::Declare { storage: Storage::Exclusive, ty: "unsigned", name, shape, init: None });
            group.exclusives.extend(unset.clone());
        }
        let mut lane = Scope { group: Some(group.clone()), ..scope.clone() };
        let headers = group.shape.iter().zip(&group.roles);
        let headers: Vec<_> =
            headers.map(|(&count, role)| self.counting_loop(count.into(), count, role.clone(), &mut lane)).collect();
        unset.extend(
            group.regions[first_shared..]
                .iter()
                .map(|region| region.at(lane.counters[scope.counters.len()..].to_vec())),
        );
        let stores: Vec<_> = unset.into_iter().map(|place| self.store(place, Update::Set, &lane)).collect();
        if !stores.is_empty() {
            body.extend(nested(headers, stores));
        }
    }

    /// A nest of `@inner` loops. Within it each region is only read, or only updated atomically, or else each
    /// iteration keeps to an element of its own.
    pub fn inner_loops(&mut self, outer: &Scope) -> Vec<Stmt> {
        let group = outer.group.as_ref().unwrap();
        let mut scope = Scope {
            readable: group.read_only.clone(),
            may_break: false,
            may_continue: true,
            depth: 0,
            ..outer.clone()
        };
        let mut headers = Vec::new();
        for (&most, role) in group.shape.iter().zip(&group.roles) {
            let is_free = group.exclusives.is_empty();
            let count = match self.rng.u8(..20) {
                0 if is_free => Expr::call("min", group.number.clone() + 1, most.into()),
                1 if is_free => Expr::Load(Place::element("in", group.number.clone())).wrapped(most + 1),
                2..6 => {
                    let count = self.rng.i32(0..=most);
                    self.disguised(count, 40)
                }
                _ => self.disguised(most, 10),
            };
            let is_tiled = is_free && group.shape.len() == 1 && self.chance(8);
            let role = if is_tiled { self.tile("@inner, @inner") } else { role.clone() };
            headers.push(self.counting_loop(count, most, role, &mut scope));
        }
        let lane = scope.counters[outer.counters.len()..].to_vec();
        scope.writable = group.exclusives.clone();
        let surely_written = self.rng.usize(..group.regions.len());
        for (position, region) in group.regions.iter().enumerate() {
            match self.rng.u8(..10) {
                0..6 if position != surely_written => scope.readable.push(region.clone()),
                6 if position != surely_written => {
                    scope.atomic.push((
                        region.clone(),
                        self.pick(&[Update::Compound("+"), Update::Compound("^"), Update::Max]),
                    ));
                }
                _ => scope.writable.push(self.own_element(region, &lane)),
            }
        }
        let lanes: i32 = group.shape.iter().product();
        scope.thread = Some((group.number.clone() * lanes + flatten(lane, &group.shape), group.groups * lanes));
        scope.group = None;
        nested(headers, self.lane_code(scope))
    }

    /// An element that no other lane is given.
    fn own_element(&mut self, region: &Region, lane: &[Expr]) -> Place {
        let indices = lane.iter().zip(&region.shape).map(|(number, &length)| match self.rng.u8(..8) {
            0 => Expr::Int(length - 1) - number.clone(),
            1 => (number.clone() + 1).binary("%", length),
            _ => number.clone(),
        });
        region.at(indices.collect())
    }

    /// Sums a region in halves, if the group has the shape for it.
    pub fn tree_reduction(&mut self, scope: &Scope) -> Vec<Stmt> {
        let group = scope.group.as_ref().unwrap();
        let &[lanes] = &group.shape[..] else { return self.inner_loops(scope) };
        let region = self.pick(&group.regions);
        let step = |this: &mut Self, half: Expr| {
            let mut inner = scope.clone();
            let header = this.counting_loop(lanes.into(), lanes, group.roles[0].clone(), &mut inner);
            let lane = inner.counters.pop().unwrap();
            let place = region.at(vec![lane.clone()]);
            let value = Expr::Load(region.at(vec![lane.clone() + half.clone()]));
            let sum = Stmt::Store { place, update: Update::Compound("+"), value, is_atomic: false };
            Stmt::For(header, vec![Stmt::If(lane.binary("<", half), vec![sum], Vec::new())])
        };
        if self.chance(50) {
            return (1..4).map(|level| step(self, (lanes >> level).into())).collect();
        }
        let name = self.name("half");
        let start = (lanes / 2).into();
        let condition = Expr::variable(&name).binary(">", 0);
        let body = vec![step(self, Expr::variable(&name))];
        vec![Stmt::For(
            Header { ty: "int", name, start, condition, op: "/", step: 2.into(), attributes: String::new() },
            body,
        )]
    }
}

fn nested(headers: Vec<Header>, body: Vec<Stmt>) -> Vec<Stmt> {
    headers.into_iter().rfold(body, |body, header| vec![Stmt::For(header, body)])
}
