//! Kernels, and what can be asked of them.

mod argument;
mod assertions;
mod binding;
mod foreign_numbers;
mod launch;
mod layout;
mod module;
mod recorded;
mod signature;
mod tuning;

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

pub use argument::{Arg, Arguments};
pub(crate) use assertions::Assertions;
pub(crate) use launch::{Scratch, Span};
pub use layout::{DerivedLayout, HasLayout};
pub(crate) use module::Code;
pub use module::Module;
use okl_codegen::{Evaluator, Plan};
pub(crate) use recorded::RecordedLaunch;
pub use signature::{Parameter, Signature};

use crate::backend::Raw;
use crate::context::Context;
use crate::memory::{Buffer, View};
use crate::stream::Tracked;
use crate::tune::schedules::OnlineTuner;
use crate::{Binary, Device, Error, Result, Stream};

/// A kernel that is ready to launch. Clones are cheap, and share the loaded code.
///
/// ```
/// # use occa_runtime::{Device, Options, Source};
/// let source = Source::text("iota.okl", "@kernel void iota(int n, int *out) {
///     for (int i = 0; i < n; ++i; @tile(64, @outer, @inner)) out[i] = i;
/// }");
/// let device = Device::best()?;
/// let iota = device.build_kernel(source, "iota", &Options::new())?;
/// let out = device.zeros::<i32>(3)?;
/// // SAFETY: `out` holds `n` elements.
/// unsafe { iota.launch((out.len(), &out))? };
/// assert_eq!(out.to_vec()?, [0, 1, 2]);
///
/// // SAFETY: it is refused before it runs.
/// let error = unsafe { iota.launch((2.5, &out)) }.unwrap_err();
/// assert_eq!(error.to_string(), "argument `n` of `iota`: expected `int`, but was given the float 2.5");
/// # Ok::<(), occa_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel {
    loaded: Rc<Loaded>,
    /// A native kernel's grid and block.
    size: Option<([u64; 3], [u64; 3])>,
    partial_results: Option<View>,
    context: Rc<Context>,
}

/// A kernel apart from its device, which the device itself can hold.
pub(crate) struct Loaded {
    name: String,
    code: Rc<Tracked<Code>>,
    binary: Binary,
    /// Where the groups of a `@reduction` leave their results. It follows the kernel's own arguments.
    partial_results: Option<Rc<Buffer>>,
    /// Its position among the binary's plans. A native kernel has none.
    plan: Option<(usize, Signature)>,
    evaluator: RefCell<Evaluator>,
    /// One for each block.
    entries: Vec<Entry>,
    /// Makes its launches, if `OKL_TUNE` asks for that.
    tuner: Option<Box<OnlineTuner>>,
}

struct Entry {
    function: Raw,
    /// A faster form for the launches whose memory is all coarse-grained.
    coarse_grained_function: Option<Raw>,
    dynamic_shared_bytes: u64,
    starts_early: bool,
    /// Those of its module, if it has any of its own.
    assertions: Option<Rc<Assertions>>,
    resources: Resources,
    /// A block size that is known to be within the limits.
    checked_lanes: Cell<[u64; 3]>,
}

/// What one block of a kernel uses. A figure is `None` where the driver does not give it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// Registers for each `@inner` iteration.
    pub registers: Option<u64>,
    /// Bytes of shared memory.
    pub shared_bytes: Option<u64>,
    /// Bytes of private memory for each `@inner` iteration, spilled registers included.
    pub private_bytes: Option<u64>,
    /// The most `@inner` iterations that it can run with.
    pub max_block_size: Option<u64>,
}

/// The time that one top-level `@outer` loop took during a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlockTime {
    /// The line of the loop; zero for a native kernel.
    pub line: u32,
    /// How often host code ran it.
    pub launches: u64,
    /// Their total, by the device's clock.
    pub duration: Duration,
}

impl Kernel {
    pub(crate) fn new(context: &Rc<Context>, loaded: Rc<Loaded>) -> Self {
        let buffer = loaded.partial_results.as_ref();
        let partial_results = buffer.map(|buffer| View::internal(context, buffer.clone(), buffer.bytes));
        Self { loaded, size: None, partial_results, context: context.clone() }
    }

    /// Queues the kernel on the current stream. Anything that it uses may be dropped at once.
    ///
    /// The number of arguments, their types and their device are checked, and the error names the parameter.
    ///
    /// # Safety
    ///
    /// The kernel is C, and can index out of bounds: with these arguments it must not. A native kernel has no
    /// signature to check, so its arguments must also be exactly of its parameters' types.
    #[inline]
    pub unsafe fn launch<'a>(&self, arguments: impl Arguments<'a>) -> Result<()> {
        // SAFETY: the caller's promise.
        arguments.with(|arguments| unsafe { self.run_or_record(&self.context.queue(), arguments) })
    }

    /// Queues the kernel on `stream`.
    ///
    /// # Safety
    ///
    /// As [`launch`](Self::launch).
    #[inline]
    pub unsafe fn launch_on<'a>(&self, stream: &Stream, arguments: impl Arguments<'a>) -> Result<()> {
        self.context.owns(&stream.context, "stream")?;
        // SAFETY: the caller's promise.
        arguments.with(|arguments| unsafe { self.run_or_record(&stream.queue, arguments) })
    }

    /// Runs the kernel once, waits for it, and gives the time of each of its blocks.
    ///
    /// # Safety
    ///
    /// As [`launch`](Self::launch).
    pub unsafe fn time_blocks<'a>(&self, arguments: impl Arguments<'a>) -> Result<Vec<BlockTime>> {
        self.context.not_recording("time a kernel")?;
        let queue = &self.context.queue();
        let mut spans = Vec::new();
        // SAFETY: the caller's promise.
        arguments.with(|arguments| unsafe { self.run(queue, arguments, Some(&mut spans)) })?;
        queue.finish()?;
        self.block_times(&spans)
    }

    /// Waits for the launches of `spans`, and adds up their times.
    pub(crate) fn block_times(&self, spans: &[Span]) -> Result<Vec<BlockTime>> {
        let line = |block: usize| self.plan().map_or(0, |plan| plan.blocks[block].line);
        let blocks = 0..self.loaded.entries.len();
        let mut times: Vec<_> = blocks.map(|block| BlockTime { line: line(block), ..BlockTime::default() }).collect();
        for &Span { block, ref start, ref end } in spans {
            end.wait()?;
            times[block].launches += 1;
            // SAFETY: both events are live, and have happened.
            times[block].duration += unsafe { self.context.backend.elapsed(start.event.raw(), end.event.raw()) }?;
        }
        Ok(times)
    }

    /// A native kernel with its launch size: the blocks along each axis, and the threads in a block. C++ kernels on
    /// the CPU need none. An OKL kernel's loops give its size, so for one this is an error.
    pub fn with_size(&self, grid: [u64; 3], block: [u64; 3]) -> Result<Self> {
        if self.plan().is_some() {
            return Err(Error::Invalid(format!("`{}` is OKL: its loops give its launch size", self.name())));
        }
        Ok(Self { size: Some((grid, block)), ..self.clone() })
    }

    /// Loads a native C++ kernel's shared object now, and not at its first launch, so that a missing symbol is
    /// reported here. Other kernels are loaded already.
    ///
    /// # Safety
    ///
    /// The source's static initialisers are sound to run.
    #[doc(hidden)]
    pub unsafe fn link(&self) -> Result<()> {
        for entry in &self.loaded.entries {
            // SAFETY: the function is live, and the caller vouches for the initialisers.
            unsafe { self.context.backend.link(entry.function) }?;
        }
        Ok(())
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.loaded.name
    }

    /// Its parameters, unless it is native.
    pub fn signature(&self) -> Option<&Signature> {
        self.loaded.plan.as_ref().map(|(_, signature)| signature)
    }

    /// What each of its blocks uses.
    pub fn resources(&self) -> Vec<Resources> {
        let mut all = Vec::new();
        for (block, entry) in self.loaded.entries.iter().enumerate() {
            let declared_bytes = self.plan().map(|plan| plan.blocks[block].shared_bytes);
            let shared_bytes = entry.resources.shared_bytes.or(declared_bytes);
            all.push(Resources { shared_bytes, ..entry.resources });
        }
        all
    }

    /// What it was loaded from: its warnings, and its bytes for export.
    pub fn binary(&self) -> &Binary {
        &self.loaded.binary
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        Device { context: self.context.clone() }
    }

    #[inline]
    pub(crate) fn plan(&self) -> Option<&Plan> {
        let (position, _) = self.loaded.plan.as_ref()?;
        Some(&self.loaded.binary.plans()?[*position])
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} on {})", self.name(), self.context.info)
    }
}
