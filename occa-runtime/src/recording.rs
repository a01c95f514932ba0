//! Records work once, to replay it many times.

use std::fmt;
use std::rc::Rc;

use crate::backend::{Call, Command, Handle, Kind, Operand};
use crate::context::Context;
use crate::kernel::{Assertions, Code};
use crate::memory::View;
use crate::stream::{Queue, Tracked};
use crate::{Result, Stream};

/// A sequence of launches, fills and copies, with their arguments fixed. It keeps its memory and kernels alive.
///
/// CUDA and HIP replay it as one graph, at a fraction of the cost of its launches. Other back ends run it step by step,
/// as all do if one of its kernels has an `assert`.
///
/// ```
/// # use occa_runtime::{Device, Options, Source};
/// # let device = Device::best()?;
/// let source = Source::text("twice.okl", "@kernel void twice(int n, int *x) {
///     for (int i = 0; i < n; ++i; @tile(64, @outer, @inner)) x[i] *= 2;
/// }");
/// let twice = device.build_kernel(source, "twice", &Options::new())?;
/// let x = device.upload(&[1, 3])?;
/// // SAFETY: `x` holds `n` elements.
/// let five_times = device.record(|| (0..5).try_for_each(|_| unsafe { twice.launch((2, &x)) }))?;
/// // SAFETY: the kernel's indices do not depend on the data.
/// unsafe { five_times.replay()? };
/// assert_eq!(x.to_vec()?, [32, 96]);
/// # Ok::<(), occa_runtime::Error>(())
/// ```
pub struct Recording {
    graph: Option<Tracked<Handle>>,
    tape: Tape,
    context: Rc<Context>,
}

/// Commands, and all that they use.
#[derive(Default)]
pub(crate) struct Tape {
    steps: Vec<Step>,
    /// Each with whether it is written.
    memory: Vec<(View, bool)>,
    code: Vec<Rc<Tracked<Code>>>,
    /// The bytes that struct operands point at.
    structs: Vec<Vec<u8>>,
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

    /// A graph cannot stop half way, as it would have to at a failed assertion.
    fn can_be_a_graph(&self) -> bool {
        !self.steps.is_empty() && self.steps.iter().all(|step| step.command().is_some())
    }

    fn commands(&self) -> impl Iterator<Item = Command<'_>> {
        self.steps.iter().filter_map(Step::command)
    }

    /// # Safety
    ///
    /// All that the steps use has been claimed for the queue.
    unsafe fn submit_steps(&self, context: &Context, queue: &Queue) -> Result<()> {
        for step in &self.steps {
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

/// Ends the recording even if the user's closure panics.
struct Stop<'a>(&'a Context);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.tape.take();
    }
}

impl Recording {
    pub(crate) fn make(context: &Rc<Context>, work: impl FnOnce() -> Result<()>) -> Result<Self> {
        context.not_recording("start another recording")?;
        context.tape.replace(Some(Tape::default()));
        let _stop = Stop(context);
        work()?;
        let tape = context.tape.take().unwrap_or_default();
        let backend = &context.backend;
        // SAFETY: each command was valid when it was recorded, and the tape holds what it uses.
        let graph = if tape.can_be_a_graph() { unsafe { backend.build_graph(&mut tape.commands()) }? } else { None };
        let graph = graph.map(|raw| Tracked::new(Handle::own(backend, Kind::Graph, raw)));
        Ok(Self { graph, tape, context: context.clone() })
    }

    /// Queues the work on the current stream.
    ///
    /// # Safety
    ///
    /// The kernels must stay in bounds on the data that the memory holds now.
    pub unsafe fn replay(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.run(&self.context.queue()) }
    }

    /// Queues the work on `stream`.
    ///
    /// # Safety
    ///
    /// As [`replay`](Self::replay).
    pub unsafe fn replay_on(&self, stream: &Stream) -> Result<()> {
        self.context.owns(&stream.context, "stream")?;
        // SAFETY: the caller's promise.
        unsafe { self.run(&stream.queue) }
    }

    unsafe fn run(&self, queue: &Rc<Queue>) -> Result<()> {
        let context = &self.context;
        self.tape.memory.iter().try_for_each(|(view, writes)| context.access(queue, view, *writes))?;
        self.tape.code.iter().try_for_each(|code| Code::hold(code, context, queue))?;
        // SAFETY: the commands were valid when they were recorded, and all that they use has just been claimed.
        let submit = |command: Command<'_>| unsafe { context.submit(queue, &command) };
        match &self.graph {
            Some(graph) if !context.is_recording() => {
                graph.hold(queue).and_then(|()| submit(Command::Graph(graph.raw())))
            }
            // SAFETY: as above.
            _ => unsafe { self.tape.submit_steps(context, queue) }.and(context.backend.take_findings()),
        }
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recording({} steps on {})", self.tape.steps.len(), self.context.info)
    }
}
