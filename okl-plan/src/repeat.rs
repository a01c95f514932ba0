//! A solver launches a kernel again and again at one size. Host code is pure, so with the same steering arguments it
//! would make the same launches, and need not run.

use crate::{Element, Launch, ParameterKind, Plan, Value};

/// The launches that a plan last made.
#[derive(Debug, Default)]
pub(super) struct LastRun {
    is_repeatable: bool,
    arguments: Vec<Value>,
    /// At most one for each block, so that a long loop on the host costs no memory.
    launches: Vec<Noted>,
    has_more_launches: bool,
    /// The arguments of all the launches.
    values: Vec<Value>,
}

#[derive(Debug)]
struct Noted {
    block: usize,
    grid: [u64; 3],
    lanes: [u64; 3],
    values: std::ops::Range<usize>,
}

impl LastRun {
    #[inline]
    pub fn holds_for(&self, plan: &Plan, arguments: &[Value]) -> bool {
        self.is_repeatable && plan.steering.iter().all(|&at| arguments.get(at) == self.arguments.get(at))
    }

    #[inline]
    pub fn repeat<E>(
        &mut self,
        plan: &Plan,
        arguments: &[Value],
        mut launch: impl FnMut(Launch<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        for &Noted { block, grid, lanes, ref values } in &self.launches {
            let values = &mut self.values[values.clone()];
            for &(slot, parameter) in &plan.blocks[block].forwarded {
                if let (Some(value), Some(argument)) = (values.get_mut(slot), arguments.get(parameter)) {
                    *value = *argument;
                }
            }
            launch(Launch { block, grid, lanes, arguments: values })?;
        }
        Ok(())
    }

    pub fn start(&mut self, plan: &Plan, arguments: &[Value]) {
        (self.is_repeatable, self.has_more_launches) = (false, false);
        arguments.clone_into(&mut self.arguments);
        self.launches.clear();
        self.launches.reserve(plan.blocks.len());
        self.values.clear();
        self.values.reserve(plan.blocks.iter().map(|block| block.slots.len()).sum());
    }

    pub fn note(&mut self, plan: &Plan, Launch { block, grid, lanes, arguments }: Launch<'_>) {
        let values = self.values.len()..self.values.len() + arguments.len();
        self.has_more_launches |= self.launches.len() == plan.blocks.len() || values.end > self.values.capacity();
        if !self.has_more_launches {
            self.values.extend_from_slice(arguments);
            self.launches.push(Noted { block, grid, lanes, values });
        }
    }

    pub fn finish(&mut self, plan: &Plan) {
        // A struct's value does not show its bytes.
        let is_struct = |kind: &_| matches!(kind, ParameterKind::Value(Element::Aggregate { .. }));
        let mut steering = plan.steering.iter().filter_map(|&at| plan.parameters.get(at));
        self.is_repeatable = !self.has_more_launches && !steering.any(|parameter| is_struct(&parameter.kind));
    }
}
