//! Runs statements for a gang. Helpers are written out at each call.

use okl_ir::Scalar;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::query::mentions;
use okl_ir::source::Span;
use okl_ir::tree::{Body, Expr, FunctionId, Stmt, StmtKind, Type, VarId};

use super::control::{HelperResult, TargetKind};
use super::gang::{Gang, vector_binary};
use super::obstacles;
use super::value::{Attempt, Linear, Number, Place, Value};

impl Gang<'_> {
    /// Runs `body` with `counter` at `first` in the first lane, and `step` further in each next one. Only the first
    /// `active` lanes run, if that is given.
    pub fn run_lanes(
        &mut self,
        counter: VarId,
        first: Expr,
        step: i128,
        active: Option<Expr>,
        body: &[Stmt],
    ) -> Attempt<()> {
        if let Some(active) = active {
            let masks = self.each_part(Scalar::Bool, |gang, part| {
                let passed = Expr::int(gang.first_lane(part).into()).cast(Scalar::I64);
                let left = gang.scalar_binary(BinaryOp::Sub, active.clone(), passed);
                gang.lanes_below(left)
            });
            self.open_region(masks.parts);
        }
        let ty = self.program[counter].ty.constant();
        let scalar = ty.scalar().expect("a counter is an integer");
        let wide = if scalar == Scalar::U64 { Scalar::U64 } else { Scalar::I64 };
        let numbers = Linear { scalar, first: first.cast(wide), stride: Expr::int(step).cast(wide) };
        let name = self.program[counter].name.clone();
        let local = self.declare_with(&name, &ty, Value::Number(Number::Linear(numbers)))?;
        self.bindings.insert(counter, local.object);
        self.note_assignments(body);
        self.within(TargetKind::Lane, body)?;

        // Such a loop breaks its promise of independence, but may have counted on running in order.
        let tallies = self.written_together.iter().filter(|(array, _)| self.read_together.contains(array));
        if let Some((_, &span)) = tallies.min_by_key(|&(&array, _)| array) {
            self.span = span;
            return self.refuse("writes one place for all lanes, which they may also read");
        }
        Ok(())
    }

    pub fn within(&mut self, kind: TargetKind, body: &[Stmt]) -> Attempt<()> {
        self.open_target(kind);
        let (code, ()) = self.capture(|gang| gang.statements(body, 0))?;
        self.close_target(code);
        Ok(())
    }

    /// Runs the statements of one scope, from the position `start` on.
    pub fn statements(&mut self, body: &[Stmt], start: usize) -> Attempt<()> {
        for position in start..body.len() {
            let departures = self.region().departures;
            self.statement(body, position)?;
            if self.region().departures != departures && position + 1 < body.len() {
                return self.if_any_active(|gang| gang.statements(body, position + 1));
            }
        }
        Ok(())
    }

    fn statement(&mut self, body: &[Stmt], position: usize) -> Attempt<()> {
        let stmt = &body[position];
        if stmt.span != Span::default() {
            self.span = stmt.span;
        }
        self.visit_node()?;
        match &stmt.kind {
            StmtKind::Expr(expr) => self.effect(expr),
            StmtKind::Declare(variable, init) => self.declaration(*variable, init.as_ref()),
            StmtKind::Block(inner) => self.statements(inner, 0),
            StmtKind::If(condition, then, otherwise) => {
                let condition = self.number(condition)?;
                let sides = if otherwise.is_empty() { vec![then] } else { vec![then, otherwise] };
                self.branch(condition, sides.len(), &mut |gang, side| gang.statements(sides[side], 0))
            }
            StmtKind::Loop(serial) => {
                let mut own = serial.init.declarations();
                let declared_before = body[..position].iter().filter_map(Stmt::declared);
                own.extend(declared_before.filter(|&variable| self.is_last_use(variable, &body[position + 1..])));
                self.plain_loop(serial, &own)
            }
            StmtKind::Switch(value, cases) => self.switch(value, cases),
            StmtKind::Break => self.jump(&[TargetKind::Loop, TargetKind::Switch]),
            StmtKind::Continue => self.jump(&[TargetKind::Trip, TargetKind::Lane]),
            StmtKind::Return(value) => self.return_from_helper(value.as_ref()),
            StmtKind::Pragma(_) => Ok(()),
            StmtKind::Case(_) => self.refuse("has a `case` within another statement"),
            StmtKind::Label(_)
            | StmtKind::Goto(_)
            | StmtKind::Asm(_)
            | StmtKind::Barrier(_)
            | StmtKind::Critical(_)
            | StmtKind::Parallel(_)
            | StmtKind::Counted(_)
            | StmtKind::Once(_)
            | StmtKind::Allocate(..)
            | StmtKind::Launch(..)
            | StmtKind::Require(..) => self.refuse(obstacles::IN_ORDER),
        }
    }

    fn declaration(&mut self, variable: VarId, init: Option<&Expr>) -> Attempt<()> {
        let name = self.program[variable].name.clone();
        let ty = self.program[variable].ty.clone();
        let local = match init {
            _ if ty.innermost().qualifiers.volatile => return self.refuse("declares a `volatile` variable"),
            Some(init) if init.mentions(variable) => return self.refuse("initialises a variable from itself"),
            Some(init) => self.declare_from(&name, &self.type_of(variable), init)?,
            None => self.declare(&name, &ty, false)?,
        };
        self.bindings.insert(variable, local.object);
        Ok(())
    }

    /// The type of a local, which is `const` just if nothing can change it.
    fn type_of(&self, variable: VarId) -> Type {
        let details = &self.program[variable];
        let may_change = details.address_taken || self.assigned.contains(&variable);
        if may_change { details.ty.mutable() } else { details.ty.constant() }
    }

    fn note_assignments(&mut self, body: &[Stmt]) {
        body.walk_exprs(&mut |expr| self.assigned.extend(expr.written_variable()));
    }

    fn is_last_use(&self, variable: VarId, rest: &[Stmt]) -> bool {
        let details = &self.program[variable];
        !details.address_taken && !details.ty.is_aggregate() && !mentions(rest, variable)
    }

    fn jump(&mut self, kinds: &[TargetKind]) -> Attempt<()> {
        let target = self.innermost(kinds)?;
        self.leave(target);
        Ok(())
    }

    /// Runs every case in turn. Lanes join the mask at their own case, and stay until they jump.
    fn switch(&mut self, value: &Expr, body: &[Stmt]) -> Attempt<()> {
        let is_case = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Case(_));
        if body.iter().any(|stmt| stmt.declared().is_some()) || !body.first().is_none_or(is_case) {
            return self.refuse("declares a variable for all cases of a `switch`");
        }
        self.cost.is_intricate = true;
        let value = self.number(value)?;
        let value = self.save("selector", value);
        let mut matches = Vec::new();
        let mut matches_any = Number::Uniform(Expr::boolean(false));
        for stmt in body {
            if let StmtKind::Case(Some(label)) = &stmt.kind {
                let label = self.number(label)?;
                let is_match = self.equals(value.clone(), label);
                let is_match = self.save("matches", is_match);
                matches_any = self.binary(BinaryOp::Or, matches_any, is_match.clone());
                matches.push(is_match);
            }
        }
        let matches_none = self.unary(UnaryOp::Not, matches_any);

        let waiting = self.active_where(None);
        let waiting: Vec<_> = waiting.into_iter().map(|mask| self.constant("waiting", mask)).collect();
        self.open_target(TargetKind::Switch);
        for mask in self.region().mask.clone() {
            let none = self.lanes_below(Expr::int(0));
            self.emit(mask.assign(none));
        }
        let weight = self.cost.weight;
        self.cost.scale(1.0 / (matches.len() + 1) as f64, 0.7, 1.0);
        let mut matches = matches.into_iter();
        for case in body.chunk_by(|_, next| !is_case(next)) {
            let is_default = matches!(case[0].kind, StmtKind::Case(None));
            let joins = if is_default { None } else { matches.next() }.unwrap_or(matches_none.clone());
            for (part, joins) in self.vectors(joins).parts.into_iter().enumerate() {
                let mask = self.region().mask[part].clone();
                let joining = vector_binary(BinaryOp::BitAnd, waiting[part].clone(), joins);
                self.emit(mask.clone().assign(vector_binary(BinaryOp::BitOr, mask, joining)));
            }
            self.if_any_active(|gang| gang.statements(case, 1))?;
        }
        self.cost.weight = weight;
        self.close_target(Vec::new());
        Ok(())
    }

    pub fn inline(&mut self, helper: FunctionId, arguments: Vec<Value>) -> Attempt<Value> {
        let function = self.program[helper].clone();
        let Some(body) = &function.body else { return self.refuse(obstacles::FOREIGN) };
        let span = self.span;
        let is_return = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Return(_));
        let leading = if body.last().is_some_and(is_return) { &body[..body.len() - 1] } else { body };
        let result = if !leading.any_stmt(&mut |stmt| is_return(stmt)) {
            HelperResult::Direct(Value::Void)
        } else if function.returns.is_void() {
            HelperResult::None
        } else {
            HelperResult::Stored(Place::Local(self.declare("result", &function.returns, false)?))
        };

        self.note_assignments(body);
        self.open_target(TargetKind::Helper);
        self.targets.last_mut().expect("a target is open").result = result;
        let (code, ()) = self.capture(|gang| {
            for (&parameter, argument) in function.parameters.iter().zip(arguments) {
                let name = gang.program[parameter].name.clone();
                let local = gang.declare_with(&name, &gang.type_of(parameter), argument)?;
                gang.bindings.insert(parameter, local.object);
            }
            gang.statements(body, 0)
        })?;
        self.span = span;
        match self.close_target(code) {
            HelperResult::Direct(value) => Ok(value),
            HelperResult::None => Ok(Value::Void),
            HelperResult::Stored(result) => self.load(result),
        }
    }

    /// Outside any helper, it ends the work of the lane.
    fn return_from_helper(&mut self, value: Option<&Expr>) -> Attempt<()> {
        let value = match value {
            Some(value) => self.value(value)?,
            None => Value::Void,
        };
        let position = self.innermost(&[TargetKind::Helper, TargetKind::Lane])?;
        match &mut self.targets[position].result {
            HelperResult::None => {}
            HelperResult::Direct(result) => {
                *result = value;
                return Ok(());
            }
            HelperResult::Stored(result) => {
                let result = result.clone();
                self.store(&result, value, false)?;
            }
        }
        self.leave(position);
        Ok(())
    }
}
