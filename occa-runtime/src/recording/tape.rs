//! The commands of a recording.

use std::ops::Range;
use std::rc::Rc;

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
    pub(super) fn graph(&self, context: &Context, steps: Range<usize>) -> Result<Option<Tracked<Handle>>> {
        let steps = &self.steps[steps];
        // A graph cannot stop half way, as it would have to at a failed assertion.
        if steps.iter().any(|step| step.command().is_none()) {
            return Ok(None);
        }
        // SAFETY: each command was valid when it was recorded, and the tape holds what it uses.
        let graph = unsafe { context.backend.build_graph(&mut steps.iter().filter_map(Step::command)) }?;
        Ok(graph.map(|raw| Tracked::new(Handle::own(&context.backend, Kind::Graph, raw))))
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
