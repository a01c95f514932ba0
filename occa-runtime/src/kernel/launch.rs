//! The path of a launch: check the arguments, run the plan, submit each block. It allocates nothing.

use std::rc::Rc;

use okl_codegen::{ParameterKind, Plan, Slot, Value};

use super::argument::{Arg, ArgValue};
use super::binding::{bind, mismatch, native_operand};
use super::{Code, Entry, Kernel};
use crate::backend::{Call, Command, MAX_ARGUMENTS, Operand, Region};
use crate::error::{LaunchError, within_limit};
use crate::stream::{Marker, Queue};
use crate::{Error, Result};

/// The buffers that a device's launches share.
pub(crate) struct Scratch {
    values: Vec<Value>,
    operands: Vec<Operand>,
}

impl Scratch {
    pub fn new() -> Self {
        let values = Vec::with_capacity(MAX_ARGUMENTS);
        let operands = Vec::with_capacity(2 * MAX_ARGUMENTS);
        Self { values, operands }
    }
}

/// The events around one timed launch of a block.
pub(crate) struct Span {
    pub block: usize,
    pub start: Marker,
    pub end: Marker,
}

impl Span {
    #[cold]
    fn around(queue: &Rc<Queue>, block: usize, launch: impl FnOnce() -> Result<()>) -> Result<Self> {
        let start = queue.mark()?;
        launch()?;
        Ok(Self { block, start, end: queue.mark()? })
    }
}

impl Kernel {
    /// # Safety
    ///
    /// As [`Kernel::launch`]. The queue is of the kernel's device.
    #[inline]
    pub(super) unsafe fn run(
        &self,
        queue: &Rc<Queue>,
        arguments: &[Arg<'_>],
        spans: Option<&mut Vec<Span>>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.loaded.tuner {
                None => self.run_as_built(queue, arguments, spans),
                Some(tuner) => tuner.launch(self, queue, arguments, spans),
            }
        }
    }

    /// # Safety
    ///
    /// As [`Kernel::launch`]. The queue is of the kernel's device.
    pub(crate) unsafe fn run_as_built(
        &self,
        queue: &Rc<Queue>,
        arguments: &[Arg<'_>],
        spans: Option<&mut Vec<Span>>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.submit_all(queue, arguments, spans) }?;
        for (index, argument) in arguments.iter().enumerate() {
            if let ArgValue::Memory(view, _) = argument.0
                && view.is_mirrored()
                && self.may_write(index)
            {
                // SAFETY: the launch claimed it for writing.
                unsafe { view.write_mirror_back(queue) }?;
            }
        }
        Ok(())
    }

    /// Whether the kernel may write through the argument at `index`. Nothing is known of a native kernel's.
    #[inline]
    fn may_write(&self, index: usize) -> bool {
        let Some(plan) = self.plan() else { return true };
        matches!(plan.parameters[index].kind, ParameterKind::Pointer { writable: true, .. })
    }

    #[inline]
    unsafe fn submit_all(
        &self,
        queue: &Rc<Queue>,
        arguments: &[Arg<'_>],
        mut spans: Option<&mut Vec<Span>>,
    ) -> Result<()> {
        let Scratch { values, operands } = &mut *self.context.scratch.borrow_mut();
        let plan = self.plan();
        let mut submit = |block: usize, grid, lanes, operands: &[Operand]| {
            let entry = &self.loaded.entries[block];
            if entry.checked_lanes.get() != lanes {
                self.check_block_size(block, lanes)?;
                entry.checked_lanes.set(lanes);
            }
            let function = match entry.coarse_grained_function {
                Some(function) if self.is_all_coarse_grained(operands) => function,
                _ => entry.function,
            };
            let &Entry { dynamic_shared_bytes, starts_early, .. } = entry;
            let call = Call { function, grid, lanes, dynamic_shared_bytes, starts_early, native: plan.is_none() };
            let command = Command::Launch(call, operands);
            // SAFETY: the operands suit the entry point, all that they use is claimed, and the caller vouches for the code.
            let launch = || unsafe {
                match &entry.assertions {
                    None => self.context.submit(queue, &command),
                    Some(assertions) => assertions.launch(&self.context, queue, &command),
                }
            };
            match &mut spans {
                None => launch(),
                Some(spans) => Span::around(queue, block, launch).map(|span| spans.push(span)),
            }
        };

        let Some(plan) = plan else {
            let (grid, lanes) = self.native_size(arguments.len())?;
            self.claim(queue, arguments)?;
            operands.clear();
            operands.extend(arguments.iter().map(native_operand));
            return if grid.contains(&0) || lanes.contains(&0) { Ok(()) } else { submit(0, grid, lanes, operands) };
        };

        self.bind_all(plan, arguments, values)?;
        self.claim(queue, arguments)?;
        let structs = |index: usize| if let ArgValue::Struct(bytes, _) = arguments[index].0 { bytes } else { &[] };
        let launched = self.loaded.evaluator.borrow_mut().run(plan, values, &structs, |launch| {
            let slots = plan.blocks[launch.block].slots.iter().zip(launch.arguments);
            operands.clear();
            for (slot, value) in slots {
                let operand = operand(*slot, *value, arguments).or_else(|| self.hidden_operand(*value, arguments));
                operands.push(operand.ok_or_else(|| self.unusable_plan())?);
            }
            if let Some(assertions) = &self.loaded.entries[launch.block].assertions {
                operands.push(assertions.operand());
            }
            submit(launch.block, launch.grid, launch.lanes, operands).map_err(LaunchError)
        });
        self.context.backend.take_findings().and(launched.map_err(|LaunchError(error)| error))
    }

    #[inline]
    fn bind_all(&self, plan: &Plan, arguments: &[Arg<'_>], values: &mut Vec<Value>) -> Result<()> {
        if arguments.len() != plan.parameters.len() {
            let signature = super::Signature::of(plan);
            let wanted = plan.parameters.len();
            let given = arguments.len();
            let plural = if wanted == 1 { "" } else { "s" };
            return Err(Error::Invalid(format!(
                "`{signature}` takes {wanted} argument{plural}, but was given {given}"
            )));
        }
        values.clear();
        for (index, (parameter, argument)) in plan.parameters.iter().zip(arguments).enumerate() {
            let Some(value) = bind(&parameter.kind, argument, index) else {
                return Err(self.bad_argument(index, mismatch(&parameter.kind, argument)));
            };
            values.push(value);
        }
        if self.partial_results.is_some() {
            values.push(Value::Argument { index: arguments.len() as u32, offset: 0 });
        }
        Ok(())
    }

    /// The memory of the kernel's reductions, if `value` points into it.
    fn hidden_operand(&self, value: Value, arguments: &[Arg<'_>]) -> Option<Operand> {
        let Value::Argument { index, offset } = value else { return None };
        let extent = self.partial_results.as_ref()?.region();
        (index as usize == arguments.len()).then_some(Operand::Pointer { extent, offset: offset as isize })
    }

    /// Orders the launch after the work that it conflicts with, and keeps its memory and code alive.
    #[inline]
    fn claim(&self, queue: &Rc<Queue>, arguments: &[Arg<'_>]) -> Result<()> {
        for (index, argument) in arguments.iter().enumerate() {
            if let ArgValue::Memory(view, _) = argument.0 {
                self.context.access(queue, view, self.may_write(index)).map_err(|error| match error {
                    Error::Mapped | Error::Invalid(_) => self.bad_argument(index, error.to_string()),
                    other => other,
                })?;
                if view.is_mirrored() {
                    // SAFETY: it has just been claimed.
                    unsafe { view.refresh_mirror(queue) }?;
                }
            }
        }
        if let Some(view) = &self.partial_results {
            self.context.access(queue, view, true)?;
        }
        Code::hold(&self.loaded.code, &self.context, queue)
    }

    #[inline(never)]
    fn native_size(&self, arguments: usize) -> Result<([u64; 3], [u64; 3])> {
        let device = &self.context.info;
        let name = self.name();
        if device.mode.runs_a_compiler() {
            within_limit(arguments as u64, MAX_ARGUMENTS as u64, || format!("the number of arguments of `{name}`"))?;
        }
        let (grid, lanes) = self.size.or(device.mode.is_host().then_some(([1; 3], [1; 3]))).ok_or_else(|| {
            Error::Invalid(format!("`{name}` is a native kernel: give its launch size with `Kernel::with_size`"))
        })?;
        for (axis, (&groups, &limit)) in grid.iter().zip(&device.max_grid).enumerate() {
            within_limit(groups, limit, || format!("the grid of `{name}` along axis {axis}"))?;
        }
        Ok((grid, lanes))
    }

    #[cold]
    pub(super) fn check_block_size(&self, block: usize, lanes: [u64; 3]) -> Result<()> {
        let device = &self.context.info;
        let what = |detail: &str| {
            let place = self.plan().map(|plan| format!(" at line {}", plan.blocks[block].line)).unwrap_or_default();
            format!("the block size of `{}`{place}{detail}", self.name())
        };
        let total = lanes[0].saturating_mul(lanes[1]).saturating_mul(lanes[2]);
        within_limit(total, device.max_block_size, || what(""))?;
        for (axis, (&count, &limit)) in lanes.iter().zip(&device.max_block_shape).enumerate() {
            within_limit(count, limit, || what(&format!(" along axis {axis}")))?;
        }
        let compiled_for = self.loaded.entries[block].resources.max_block_size.unwrap_or(u64::MAX);
        within_limit(total, compiled_for, || what(", given its registers and launch bounds,"))?;

        let Some(plan) = self.plan() else { return Ok(()) };
        let planned = &plan.blocks[block];
        let private_bytes =
            planned.lane_private_bytes.saturating_mul(total).saturating_add(planned.group_private_bytes);
        within_limit(private_bytes, self.context.backend.max_private_bytes(), || {
            format!("the private memory for a group of {total} in `{}` at line {}, in bytes,", plan.name, planned.line)
        })
    }

    fn is_all_coarse_grained(&self, operands: &[Operand]) -> bool {
        operands.iter().all(|operand| match operand {
            Operand::Pointer { extent, .. } => {
                extent.buffer.is_null() || self.context.backend.is_coarse_grained(extent.buffer)
            }
            Operand::Scalar { .. } | Operand::Struct(_) => true,
        })
    }

    #[cold]
    pub(super) fn bad_argument(&self, index: usize, problem: String) -> Error {
        let parameter = self.plan().map_or_else(|| (index + 1).to_string(), |plan| plan.parameters[index].name.clone());
        Error::Argument { kernel: self.name().into(), parameter, problem }
    }

    #[cold]
    fn unusable_plan(&self) -> LaunchError {
        let message = format!("the host code of `{}` reads outside a struct argument", self.name());
        LaunchError(Error::HostCode { message })
    }
}

#[inline]
fn operand(slot: Slot, value: Value, arguments: &[Arg<'_>]) -> Option<Operand> {
    match (slot, value) {
        (Slot::Scalar(scalar), Value::Bits(bits)) => Some(Operand::Scalar { bits, size: scalar.size() }),
        (Slot::Pointer, Value::Null) => Some(Operand::Pointer { extent: Region::NULL, offset: 0 }),
        (_, Value::Argument { index, offset }) => match (slot, arguments.get(index as usize)?.0) {
            (Slot::Pointer, ArgValue::Memory(view, _)) => {
                Some(Operand::Pointer { extent: view.region(), offset: offset as isize })
            }
            (Slot::Aggregate(size), ArgValue::Struct(bytes, _)) => {
                Some(Operand::Struct(bytes.get(usize::try_from(offset).ok()?..)?.get(..size)?))
            }
            _ => None,
        },
        _ => None,
    }
}
