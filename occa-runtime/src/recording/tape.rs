//! The commands of a recording.

use std::ops::Range;
use std::rc::Rc;

use super::fusion::{Candidate, Fused};
use crate::Result;
use crate::backend::{Call, Command, Handle, Kind, Operand};
use crate::context::Context;
use crate::kernel::{Assertions, Code, RecordedLaunch};
use crate::memory::View;
use crate::stream::{Queue, Tracked};

/// Commands, and all that they use.
#[derive(Default)]
pub(crate) struct Tape {
    steps: Vec<Step>,
    /// Each with whether it is written.
    memory: Vec<(View, bool)>,
    code: Vec<Rc<Tracked<Code>>>,
    /// The bytes that struct operands point at.
    structs: Vec<Vec<u8>>,
    /// The user's launches, in order.
    pub launches: Vec<RecordedLaunch>,
}

enum Step {
    Launch(Call, Vec<Operand>),
    Other(Command<'static>),
    /// Waits for the launch before it, which may have failed an assertion.
    CheckAssertions(Rc<Assertions>),
}

/// Steps that the driver replays by itself.
pub(super) struct Graph {
    handle: Tracked<Handle>,
    fused_code: Vec<Rc<Tracked<Code>>>,
}

impl Graph {
    /// # Safety
    ///
    /// All that its steps use has been claimed for the queue.
    pub unsafe fn submit(&self, context: &Context, queue: &Rc<Queue>) -> Result<()> {
        self.handle.hold(queue)?;
        self.fused_code.iter().try_for_each(|code| code.hold(queue))?;
        // SAFETY: the caller's promise.
        unsafe { context.submit(queue, &Command::Graph(self.handle.raw())) }
    }
}

impl Tape {
    pub fn access(&mut self, view: &View, writes: bool) {
        match self.memory.iter_mut().find(|(known, _)| known.is_same(view)) {
            Some((_, written)) => *written |= writes,
            None => self.memory.push((view.clone(), writes)),
        }
    }

    pub fn hold(&mut self, code: &Rc<Tracked<Code>>) {
        if !self.code.iter().any(|known| Rc::ptr_eq(known, code)) {
            self.code.push(code.clone());
        }
    }

    pub fn check_assertions(&mut self, assertions: &Rc<Assertions>) {
        self.steps.push(Step::CheckAssertions(assertions.clone()));
    }

    /// # Safety
    ///
    /// Each struct operand points at live bytes.
    pub unsafe fn push(&mut self, command: &Command<'_>) {
        let mut own = |operand: &Operand| {
            let Operand::Struct(bytes) = *operand else { return *operand };
            // SAFETY: the caller's promise.
            self.structs.push(unsafe { &*bytes }.to_vec());
            Operand::Struct(self.structs[self.structs.len() - 1].as_slice())
        };
        let step = match *command {
            Command::Launch(call, operands) => Step::Launch(call, operands.iter().map(&mut own).collect()),
            Command::Copy { to, from } => Step::Other(Command::Copy { to, from }),
            Command::FillBytes { to, byte } => Step::Other(Command::FillBytes { to, byte }),
            Command::FillWords { to, word } => Step::Other(Command::FillWords { to, word }),
            Command::Write { .. } | Command::Read { .. } | Command::Graph(_) => unreachable!("refused while recording"),
        };
        self.steps.push(step);
    }

    /// How many steps it has.
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// A graph of some of the steps, if the back end has graphs.
    pub(super) fn graph(&self, context: &Rc<Context>, steps: Range<usize>) -> Result<Option<Graph>> {
        // A graph cannot stop half way, as it would have to at a failed assertion.
        if self.steps[steps.clone()].iter().any(|step| step.command().is_none()) {
            return Ok(None);
        }
        let runs = self.fusable_runs(steps);
        let mut fused = Vec::new();
        for (_, candidates) in &runs {
            fused.push(Fused::of(context, candidates)?);
        }
        let mut commands = Vec::new();
        for ((steps, _), fused) in runs.iter().zip(&fused) {
            match fused {
                Some(fused) => commands.push(Command::Launch(fused.call, &fused.operands)),
                None => commands.extend(self.steps[steps.clone()].iter().filter_map(Step::command)),
            }
        }
        // SAFETY: each command was valid when it was recorded, the tape holds what it uses, and a fused launch does
        // what its parts did.
        let Some(raw) = (unsafe { context.backend.build_graph(&mut commands.into_iter()) })? else { return Ok(None) };
        let handle = Tracked::new(Handle::own(&context.backend, Kind::Graph, raw));
        Ok(Some(Graph { handle, fused_code: fused.into_iter().flatten().map(|fused| fused.code).collect() }))
    }

    /// Cuts `steps` into runs of launches that can be fused. Any other step is a run of its own, with no candidate.
    fn fusable_runs(&self, steps: Range<usize>) -> Vec<(Range<usize>, Vec<Candidate<'_>>)> {
        let mut runs: Vec<(Range<usize>, Vec<Candidate<'_>>)> = Vec::new();
        for position in steps {
            let candidate = match &self.steps[position] {
                Step::Launch(call, operands) => Candidate::new(*call, operands, &self.code),
                Step::Other(_) | Step::CheckAssertions(_) => None,
            };
            match (runs.last_mut(), candidate) {
                (Some((steps, run)), Some(candidate)) if !run.is_empty() && candidate.can_join(run) => {
                    steps.end += 1;
                    run.push(candidate);
                }
                (_, candidate) => runs.push((position..position + 1, Vec::from_iter(candidate))),
            }
        }
        runs
    }

    /// Orders the commands that follow on `queue` after the work that the steps conflict with.
    pub(super) fn claim(&self, context: &Context, queue: &Rc<Queue>) -> Result<()> {
        self.memory.iter().try_for_each(|(view, writes)| context.access(queue, view, *writes))?;
        self.code.iter().try_for_each(|code| Code::hold(code, context, queue))
    }

    /// # Safety
    ///
    /// All that the steps use has been claimed for the queue.
    pub(super) unsafe fn submit_steps(&self, context: &Context, queue: &Queue, steps: Range<usize>) -> Result<()> {
        for step in &self.steps[steps] {
            if let Step::CheckAssertions(assertions) = step {
                assertions.check(context, queue)?;
            } else if let Some(command) = step.command() {
                // SAFETY: the caller's promise, and the command was valid when it was recorded.
                unsafe { context.submit(queue, &command) }?;
            }
        }
        Ok(())
    }
}

impl Step {
    fn command(&self) -> Option<Command<'_>> {
        match self {
            Self::Launch(call, operands) => Some(Command::Launch(*call, operands)),
            Self::Other(command) => Some(*command),
            Self::CheckAssertions(_) => None,
        }
    }
}
