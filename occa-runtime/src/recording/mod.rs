//! Records work once, to replay it many times.

mod fusion;
mod tape;

use std::cell::OnceCell;
use std::fmt;
use std::ops::Range;
use std::rc::Rc;

pub(crate) use tape::Tape;

use self::tape::Graph;
use crate::context::Context;
use crate::kernel::RecordedLaunch;
use crate::stream::Queue;
use crate::{Arg, Error, Result, Stream};

/// A sequence of launches, fills, copies, reductions, scans and sorts. It keeps its memory and kernels alive.
///
/// CUDA and HIP replay it as one graph, at a fraction of the cost of its launches, and fuse neighbouring elementwise
/// launches. Other back ends run it step by step, as all do if one of its kernels has an `assert`.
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
    /// They are made again at the first replay after a launch has been changed for the first time.
    parts: OnceCell<Vec<Part>>,
    tape: Tape,
    context: Rc<Context>,
}

/// What is replayed in one go.
enum Part {
    /// Steps as they were recorded, with their graph if there is one.
    Steps(Range<usize>, Option<Graph>),
    /// The launch at this position among the tape's, which is made anew from its arguments.
    Launch(usize),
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
        let recording = Self { parts: OnceCell::new(), tape, context: context.clone() };
        recording.parts()?;
        Ok(recording)
    }

    /// Gives a new value to the parameter of this name, in every recorded launch that has one. It must be a number or a
    /// struct by value. Host code and launch sizes follow it. Replays that are queued already are not affected.
    ///
    /// From then on those launches cost what ordinary ones do, and CUDA and HIP replay the work between them as graphs.
    ///
    /// ```
    /// # use occa_runtime::{Device, Options, Source};
    /// # let device = Device::best()?;
    /// let source = Source::text("add.okl", "@kernel void add(int n, int amount, int *x) {
    ///     for (int i = 0; i < n; ++i; @tile(64, @outer, @inner)) x[i] += amount;
    /// }");
    /// let add = device.build_kernel(source, "add", &Options::new())?;
    /// let x = device.zeros::<i32>(2)?;
    /// // SAFETY: `x` holds `n` elements.
    /// let mut step = device.record(|| unsafe { add.launch((2, 0, &x)) })?;
    /// for amount in [1, 10] {
    ///     step.set_argument("amount", amount)?;
    ///     // SAFETY: the kernel's indices depend neither on the data nor on `amount`.
    ///     unsafe { step.replay()? };
    /// }
    /// assert_eq!(x.to_vec()?, [11, 11]);
    /// # Ok::<(), occa_runtime::Error>(())
    /// ```
    pub fn set_argument<'a>(&mut self, parameter: &str, value: impl Into<Arg<'a>>) -> Result<()> {
        self.change(0..self.tape.launches.len(), parameter, value.into())
    }

    /// As [`set_argument`](Self::set_argument), for one launch. They are counted from 0, without the library's own.
    pub fn set_argument_of<'a>(&mut self, launch: usize, parameter: &str, value: impl Into<Arg<'a>>) -> Result<()> {
        let count = self.tape.launches.len();
        if launch >= count {
            return Err(Error::Invalid(format!(
                "the recording has no launch {launch}: it has {count}, counted from 0"
            )));
        }
        self.change(launch..launch + 1, parameter, value.into())
    }

    /// Changes all of `launches` that have the parameter, or none.
    fn change(&mut self, launches: Range<usize>, parameter: &str, value: Arg<'_>) -> Result<()> {
        let mut affected = self.tape.launches[launches.clone()].iter().filter(|launch| launch.takes(parameter));
        if affected.clone().next().is_none() {
            return Err(Error::Invalid(format!("no such recorded launch has a parameter `{parameter}`")));
        }
        affected.clone().try_for_each(|launch| launch.check(parameter, &value))?;
        if affected.any(|launch| !launch.is_changed()) {
            self.parts.take();
        }
        for launch in &mut self.tape.launches[launches] {
            launch.set(parameter, &value);
        }
        Ok(())
    }

    fn parts(&self) -> Result<&[Part]> {
        if let Some(parts) = self.parts.get() {
            return Ok(parts);
        }
        let parts = self.parts_around(RecordedLaunch::is_changed)?;
        Ok(self.parts.get_or_init(|| parts))
    }

    /// Cuts the tape at the launches that are to be made anew. Nothing becomes a graph while another recording is made.
    fn parts_around(&self, is_made_anew: fn(&RecordedLaunch) -> bool) -> Result<Vec<Part>> {
        let as_recorded = |steps: Range<usize>| -> Result<Option<Part>> {
            if steps.is_empty() {
                return Ok(None);
            }
            let graph =
                if self.context.is_recording() { None } else { self.tape.graph(&self.context, steps.clone())? };
            Ok(Some(Part::Steps(steps, graph)))
        };
        let mut parts = Vec::new();
        let mut next_step = 0;
        for (position, launch) in self.tape.launches.iter().enumerate() {
            if is_made_anew(launch) {
                parts.extend(as_recorded(next_step..launch.steps.start)?);
                parts.push(Part::Launch(position));
                next_step = launch.steps.end;
            }
        }
        parts.extend(as_recorded(next_step..self.tape.len())?);
        Ok(parts)
    }

    /// Queues the work on the current stream.
    ///
    /// # Safety
    ///
    /// The kernels must stay in bounds with their present arguments, on the data that the memory holds now.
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
        // A recording that takes this one in gets its launches as launches, so that their arguments can be changed.
        let parts = if context.is_recording() { &self.parts_around(|_| true)? } else { self.parts()? };
        self.tape.claim(context, queue)?;
        let replayed = parts.iter().try_for_each(|part| {
            // SAFETY: the commands were valid when they were recorded, all that they use has been claimed since the
            // queue last waited, and the caller vouches for the kernels.
            unsafe {
                match part {
                    Part::Steps(_, Some(graph)) => graph.submit(context, queue),
                    Part::Steps(steps, None) => self.tape.submit_steps(context, queue, steps.clone()),
                    Part::Launch(position) => self.tape.launches[*position].launch(queue),
                }
            }
        });
        replayed.and(context.backend.take_findings())
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recording({} steps on {})", self.tape.len(), self.context.info)
    }
}
