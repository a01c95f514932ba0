//! Runs a plan's host code.

use crate::machine::{Fault, Host, Machine, argument_address, argument_at};

use crate::repeat::LastRun;
use crate::{LAUNCH_SIZES, Launch, Plan, Slot, Value};

/// Host code did something that C leaves undefined, such as a division by zero, or broke a promise of its kernel.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{place}: {message}")]
pub struct PlanError {
    place: String,
    message: String,
}

/// Runs one plan, again and again. It keeps its buffers, so that only its first run allocates.
#[derive(Debug, Default)]
pub struct Evaluator {
    machine: Machine,
    arguments: Vec<Value>,
    last: LastRun,
}

impl Evaluator {
    /// Runs the host code of `plan` on one value for each parameter, and hands each launch to `launch`.
    /// `structs` gives the bytes of the by-value struct argument at a position.
    #[inline]
    pub fn run<'s, E: From<PlanError>>(
        &mut self,
        plan: &Plan,
        arguments: &[Value],
        structs: &dyn Fn(usize) -> &'s [u8],
        mut launch: impl FnMut(Launch<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.last.holds_for(plan, arguments) {
            return self.last.repeat(plan, arguments, launch);
        }
        self.interpret(plan, arguments, structs, &mut launch)
    }

    #[inline(never)]
    fn interpret<'s, E: From<PlanError>>(
        &mut self,
        plan: &Plan,
        arguments: &[Value],
        structs: &dyn Fn(usize) -> &'s [u8],
        launch: &mut dyn FnMut(Launch<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.last.start(plan, arguments);
        let launch = |next: Launch<'_>| {
            self.last.note(plan, next);
            launch(next)
        };
        let words = arguments.iter().map(|value| match *value {
            Value::Bits(bits) => bits,
            Value::Argument { index, offset } => argument_address(index as usize).wrapping_add_signed(offset),
            Value::Null => 0,
        });
        let mut host = Launcher { plan, structs, launch, arguments: &mut self.arguments };
        self.machine.run(&plan.code, words, &mut host, u64::MAX)?;
        self.last.finish(plan);
        Ok(())
    }
}

struct Launcher<'a, 's, F> {
    plan: &'a Plan,
    structs: &'a dyn Fn(usize) -> &'s [u8],
    launch: F,
    arguments: &'a mut Vec<Value>,
}

impl<E: From<PlanError>, F: FnMut(Launch<'_>) -> Result<(), E>> Host for Launcher<'_, '_, F> {
    type Error = E;

    fn struct_argument(&self, index: usize) -> &[u8] {
        if index < self.plan.parameters.len() { (self.structs)(index) } else { &[] }
    }

    fn launch(&mut self, block: usize, values: &[u64], position: usize) -> Result<(), E> {
        let (Some(planned), Some((sizes, words))) =
            (self.plan.blocks.get(block), values.split_first_chunk::<LAUNCH_SIZES>())
        else {
            return Err(self.fault(Fault { position, message: "the launch plan is damaged".into() }));
        };
        if sizes.iter().any(|&size| size as i64 <= 0) {
            return Ok(());
        }
        let groups = [sizes[0], sizes[1], sizes[2]];
        let lanes = [sizes[3], sizes[4], sizes[5]];
        self.arguments.clear();
        self.arguments.extend(planned.slots.iter().zip(words).map(|(slot, &word)| match slot {
            Slot::Scalar(_) => Value::Bits(word),
            _ => {
                argument_at(word).map_or(Value::Null, |(index, offset)| Value::Argument { index: index as u32, offset })
            }
        }));
        if planned.split_axes.is_empty() {
            return (self.launch)(Launch { block, grid: groups, lanes, arguments: self.arguments });
        }
        let limits = self.plan.limits;
        let most = [0, 1, 2].map(|axis| match planned.split_axes.contains(&axis) {
            true => limits.groups[axis].min(limits.lanes / lanes[axis]).max(1),
            false => groups[axis],
        });
        let starts = |axis: usize| (0..groups[axis]).step_by(most[axis] as usize);
        for first in starts(2).flat_map(|z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z]))) {
            self.arguments.truncate(words.len());
            self.arguments
                .extend(planned.split_axes.iter().filter_map(|&axis| first.get(axis).copied().map(Value::Bits)));
            let grid = [0, 1, 2].map(|axis| most[axis].min(groups[axis] - first[axis]));
            (self.launch)(Launch { block, grid, lanes, arguments: self.arguments })?;
        }
        Ok(())
    }

    #[cold]
    fn fault(&self, fault: Fault) -> E {
        let statement = self.plan.places.iter().rfind(|(first, _)| *first <= fault.position);
        let place = statement.map_or(&self.plan.name, |(_, place)| place).clone();
        PlanError { place, message: fault.message }.into()
    }
}
