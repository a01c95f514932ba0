//! Launches that a recording keeps whole, so that it can make them again with other arguments.

use std::ops::Range;
use std::rc::Rc;

use okl_codegen::ParameterKind;

use super::Kernel;
use super::argument::{Arg, ArgValue, ElementType};
use super::binding::{bind, mismatch};
use super::layout::RustType;
use crate::Result;
use crate::memory::View;
use crate::recording::Tape;
use crate::stream::Queue;

pub(crate) struct RecordedLaunch {
    kernel: Kernel,
    arguments: Vec<OwnedArgument>,
    /// The steps of the tape that it made when it was recorded.
    pub steps: Range<usize>,
    is_changed: bool,
}

enum OwnedArgument {
    /// A number or a null pointer, which borrows nothing.
    Plain(ArgValue<'static>),
    Struct(Vec<u8>, Option<&'static RustType>),
    Memory(View, ElementType),
}

impl OwnedArgument {
    fn new(argument: &Arg<'_>) -> Self {
        match argument.0 {
            ArgValue::Integer(value, scalar) => Self::Plain(ArgValue::Integer(value, scalar)),
            ArgValue::Float(value, scalar) => Self::Plain(ArgValue::Float(value, scalar)),
            ArgValue::Null => Self::Plain(ArgValue::Null),
            ArgValue::Struct(bytes, rust) => Self::Struct(bytes.into(), rust),
            ArgValue::Memory(view, element) => Self::Memory(view.clone(), element),
        }
    }

    fn borrowed(&self) -> Arg<'_> {
        Arg(match self {
            Self::Plain(given) => *given,
            Self::Struct(bytes, rust) => ArgValue::Struct(bytes, *rust),
            Self::Memory(view, element) => ArgValue::Memory(view, *element),
        })
    }
}

impl Kernel {
    /// Launches it, or adds the launch to the recording that is being made.
    ///
    /// # Safety
    ///
    /// As [`Kernel::launch`]. The queue is of the kernel's device.
    #[inline]
    pub(super) unsafe fn run_or_record(&self, queue: &Rc<Queue>, arguments: &[Arg<'_>]) -> Result<()> {
        let first_step = self.context.tape.borrow().as_ref().map(Tape::len);
        // SAFETY: the caller's promise.
        unsafe { self.run(queue, arguments, None) }?;
        if let Some(first_step) = first_step {
            self.note_on_tape(first_step, arguments);
        }
        Ok(())
    }

    #[cold]
    fn note_on_tape(&self, first_step: usize, arguments: &[Arg<'_>]) {
        if let Some(tape) = &mut *self.context.tape.borrow_mut()
            && !self.context.helpers.includes(&self.loaded)
        {
            let arguments = arguments.iter().map(OwnedArgument::new).collect();
            let steps = first_step..tape.len();
            tape.launches.push(RecordedLaunch { kernel: self.clone(), arguments, steps, is_changed: false });
        }
    }
}

impl RecordedLaunch {
    /// The position and the kind of the parameter of this name. A native kernel has none.
    fn find(&self, name: &str) -> Option<(usize, &ParameterKind)> {
        let mut parameters = self.kernel.plan()?.parameters.iter().enumerate();
        parameters.find(|(_, parameter)| parameter.name == name).map(|(index, parameter)| (index, &parameter.kind))
    }

    pub fn takes(&self, parameter: &str) -> bool {
        self.find(parameter).is_some()
    }

    /// Whether its steps are out of date.
    pub fn is_changed(&self) -> bool {
        self.is_changed
    }

    /// Fails if it has the parameter, and that cannot be set to `value`.
    pub fn check(&self, parameter: &str, value: &Arg<'_>) -> Result<()> {
        let Some((index, kind)) = self.find(parameter) else { return Ok(()) };
        let problem = match kind {
            ParameterKind::Pointer { .. } => "a recording keeps its memory; only values can be changed".into(),
            ParameterKind::Value(_) if bind(kind, value, index).is_none() => mismatch(kind, value),
            ParameterKind::Value(_) => return Ok(()),
        };
        Err(self.kernel.bad_argument(index, problem))
    }

    /// Does nothing unless it has the parameter.
    pub fn set(&mut self, parameter: &str, value: &Arg<'_>) {
        if let Some((index, _)) = self.find(parameter) {
            self.arguments[index] = OwnedArgument::new(value);
            self.is_changed = true;
        }
    }

    /// # Safety
    ///
    /// As [`Kernel::launch`]. The queue is of the kernel's device.
    pub unsafe fn launch(&self, queue: &Rc<Queue>) -> Result<()> {
        let arguments: Vec<_> = self.arguments.iter().map(OwnedArgument::borrowed).collect();
        // SAFETY: the caller's promise.
        unsafe { self.kernel.run_or_record(queue, &arguments) }
    }
}
