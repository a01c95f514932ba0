//! One pass through one launch.

mod accesses;
mod aliases;
mod barriers;
mod findings;
mod interface;
mod memory;
mod objects;
mod progress;
mod races;
mod shadow;
mod taints;

use okl_ir::source::Span;
use rustc_hash::FxHashSet;

use self::accesses::PendingWrite;
use self::barriers::Arrivals;
pub use self::findings::{Finding, InvalidAccess, Occurrence};
use self::interface::Interface;
use self::objects::Objects;
pub use self::objects::{Object, Pointee};
use self::progress::{Progress, State};
use self::races::Clock;
pub use self::races::Relation;
use self::taints::StructTaints;
use crate::debug_info::SubKernel;
use crate::{DebugInfo, Launch};

/// Each kind of fault that has been found, with the place that it was found at.
pub type Reported = FxHashSet<(&'static str, Span)>;

#[repr(C)]
pub struct Run<'a> {
    /// This comes first, since the instrumented code knows the run by its address.
    interface: Interface,
    debug_info: &'a DebugInfo,
    objects: Objects,
    clock: Clock,
    /// Numbers the accesses, so that a replay can tell which is which.
    access_count: u64,
    /// The scope of the running iteration.
    scope: usize,
    /// The latest value of each iterator.
    iterators: Vec<i64>,
    is_in_critical_section: bool,
    pending_write: PendingWrite,
    struct_taints: StructTaints,
    arrivals: Arrivals,
    state: State,
    /// Whether any iteration has had an access suppressed.
    has_suppressed_access: bool,
    progress: Progress,
    pub reported: Reported,
    pub findings: Vec<Finding>,
    /// In a replay, the findings of the first pass. They get the earlier accesses that they lack.
    pub findings_to_complete: Vec<Finding>,
}

impl<'a> Run<'a> {
    /// Runs the launch to its end. It is a replay if there are `findings_to_complete`.
    ///
    /// # Safety
    ///
    /// As [`Sanitizer::launch`](crate::Sanitizer::launch), for as long as the result lives.
    pub unsafe fn execute(
        launch: &Launch<'a>,
        sub_kernel: &SubKernel,
        reported: Reported,
        findings_to_complete: Vec<Finding>,
    ) -> Self {
        // SAFETY: the caller's promise.
        let objects = unsafe { Objects::for_launch(launch, sub_kernel) };
        let mut run = Self {
            interface: Interface::new(!reported.is_empty(), !findings_to_complete.is_empty()),
            debug_info: launch.debug_info,
            objects,
            clock: Clock::default(),
            access_count: 0,
            scope: 0,
            iterators: vec![0; launch.debug_info.iterators.len()],
            is_in_critical_section: false,
            pending_write: PendingWrite::default(),
            struct_taints: StructTaints::default(),
            arrivals: Arrivals::default(),
            state: State::Valid,
            has_suppressed_access: false,
            progress: Progress::new(),
            reported,
            findings: Vec::new(),
            findings_to_complete,
        };
        // SAFETY: the caller's promise, and the objects were made for this launch.
        unsafe { run.call_entry(launch) };
        run
    }

    /// Puts global memory back as it was before the launch.
    pub fn undo(mut self) {
        self.objects.undo();
    }

    /// Whether the launch had to be cut short.
    pub fn was_stopped(&self) -> bool {
        self.state == State::LaunchStopped
    }

    #[inline]
    fn is_replay(&self) -> bool {
        !self.findings_to_complete.is_empty()
    }
}
