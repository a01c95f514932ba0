//! Runs a plain loop for a gang. If its lanes may leave it at different times, it goes on while any is left.

use okl_ir::analysis::LoopHeader;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::tree::{Body, Expr, Loop, Stmt, StmtKind, Unroll, VarId};
use rustc_hash::FxHashSet;

use super::control::TargetKind;
use super::cost::USUAL_TRIPS;
use super::gang::{Gang, vector_binary};
use super::value::{Attempt, Number};

/// How many more trips a gang makes than its average lane, if the lanes leave a loop at different times.
const DIVERGENCE: f64 = 1.5;
/// The most code that a loop is written out to.
const MAX_UNROLLED_SIZE: f64 = 200.0;

impl Gang<'_> {
    /// `own` are the variables that nothing reads after the loop, so that lanes which have left it need not keep them.
    pub fn plain_loop(&mut self, serial: &Loop, own: &[VarId]) -> Attempt<()> {
        let span = self.span;
        self.statements(&serial.init, 0)?;
        let outer_region = self.region().id;
        self.open_target(TargetKind::Loop);
        let inner_region = self.region().id;
        for object in own.iter().filter_map(|variable| self.bindings.get(variable)) {
            if self.objects[*object].home == outer_region {
                self.objects[*object].home = inner_region;
            }
        }
        let weight = self.cost.weight;
        self.weigh_loop(serial);
        let size = self.cost.size;

        let mut condition = None;
        let (body, ()) = self.capture(|gang| {
            if !serial.tests_last {
                condition = gang.loop_test(serial)?;
                if !gang.code.is_empty() {
                    gang.break_unless(condition.take());
                }
            }
            let departures = gang.region().departures;
            gang.within(TargetKind::Trip, &serial.body)?;
            gang.span = span;
            if gang.region().departures != departures {
                let goes_on = gang.any_active();
                gang.break_unless(Some(goes_on));
            }
            if let Some(update) = &serial.update {
                gang.effect(update)?;
            }
            if serial.tests_last {
                let goes_on = gang.loop_test(serial)?;
                gang.break_unless(goes_on);
            }
            Ok(())
        })?;
        self.cost.weight = weight;

        // Written out, a loop lets private arrays live in registers. Without any, it must not be long to compile.
        let is_short = (self.cost.size - size) * self.parts() as f64 <= MAX_UNROLLED_SIZE * weight.copies;
        let unroll = serial.unroll.filter(|_| condition.is_some() && (is_short || self.cost.private_bytes > 0));
        let vector_loop = Loop { unroll, ..Loop::new(Vec::new(), condition, None, body) };
        self.close_target(vec![vector_loop.into_stmt(span)]);
        Ok(())
    }

    fn weigh_loop(&mut self, serial: &Loop) {
        let known_trips = LoopHeader::of(self.program, serial).and_then(|header| header.trips(self.program));
        let trips = known_trips.map_or(USUAL_TRIPS, |trips| trips as f64);
        let copies = if let Some(Unroll::Trips(trips)) = serial.unroll { trips as f64 } else { 1.0 };
        let diverges = self.target_diverges();
        self.cost.scale(trips, if diverges { DIVERGENCE * trips } else { trips }, copies);
        if copies == 1.0 {
            self.cost.charge_uniform(1.0);
            self.cost.is_intricate = true;
        }
        self.needs_active_lane = true;
        self.cost.has_long_loop |= known_trips.is_none_or(|trips| trips as f64 > USUAL_TRIPS) && !diverges;
        self.cost.hides_masks |= diverges;
        self.cost.has_rare_loop |= self.region().is_patchy;
        self.cost.has_loop = true;
        self.cost.has_divergent_loop |= diverges;

        // The compiler keeps a place in memory in a register too, if it is the same in each trip.
        let own = serial.init.declarations().into_iter().chain(serial.body.declarations()).collect::<FxHashSet<_>>();
        let mut objects = FxHashSet::default();
        let mut places = 0;
        serial.body.walk_exprs(&mut |expr| {
            let Some(place) = expr.written_place() else { return };
            let moves = place.any(&mut |part| part.variable().is_some_and(|variable| own.contains(&variable)));
            match place
                .whole_variable()
                .filter(|variable| !own.contains(variable))
                .and_then(|it| self.bindings.get(&it))
            {
                Some(&object) => objects.extend([object]),
                None => places += usize::from(!moves),
            }
        });
        let in_locals: usize = objects.into_iter().map(|object| self.vectors_in(object)).sum();
        self.cost.carried = self.cost.carried.max(in_locals + places);
    }

    /// Takes the lanes that fail a loop's condition out of its mask. Gives the condition for the gang to go on.
    fn loop_test(&mut self, serial: &Loop) -> Attempt<Option<Expr>> {
        let Some(condition) = &serial.condition else { return Ok(None) };
        let holds = match self.number(condition)? {
            Number::Uniform(holds) => return Ok(Some(holds)),
            holds => self.vectors(holds),
        };
        if !self.require_own_region(self.targets.len() - 1) {
            return Ok(None);
        }
        self.cost.charge(1.0, 1.0);
        for (mask, holds) in self.region().mask.clone().into_iter().zip(holds.parts) {
            self.emit(mask.clone().assign(vector_binary(BinaryOp::BitAnd, mask, holds)));
        }
        Ok(Some(self.any_active()))
    }

    fn break_unless(&mut self, goes_on: Option<Expr>) {
        if let Some(goes_on) = goes_on {
            let stop = Stmt::new(StmtKind::Break, self.span);
            self.code.push(Stmt::when(goes_on.unary(UnaryOp::Not), vec![stop], self.span));
        }
    }
}
