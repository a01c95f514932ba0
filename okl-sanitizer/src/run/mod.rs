//! Runs instrumented code and judges what it does.
//!
//! A run keeps just enough to notice a fault. If it notices one that involves an earlier access, the launch is undone
//! and run again, this time looking out for that access. So correct kernels pay nothing for detailed findings.

mod accesses;
mod barriers;
mod clock;
mod findings;
mod memory;
mod objects;
mod port;
mod progress;
mod shadow;
mod taints;
mod wording;

use std::ffi::c_void;
use std::mem;

use okl_ir::diagnostic::LocatedDiagnostic;
use okl_ir::source::Span;
use rustc_hash::FxHashSet;

use self::accesses::OpenWrite;
use self::barriers::Attendance;
use self::clock::Clock;
use self::findings::Finding;
use self::objects::Objects;
use self::port::Port;
use self::progress::Health;
use self::taints::PartialTaints;
use super::Legend;

/// Some of the host's memory.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// Null for a null pointer.
    pub start: *mut u8,
    /// Its length.
    pub bytes: usize,
}

/// One launch of one block of a file that was translated to be watched.
pub struct WatchedLaunch<'a> {
    /// From the translation.
    pub legend: &'a Legend,
    /// The name of the block's entry point.
    pub name: &'a str,
    /// That entry point.
    pub entry: *mut c_void,
    /// The function [`Watcher::DRIVER`] of the same module.
    pub driver: *mut c_void,
    /// What the entry point takes. The pointers among the arguments are overwritten.
    pub arguments: *mut *mut c_void,
    /// For each of those pointers: its position, the memory that it was given, and its offset in that.
    pub pointers: &'a [(usize, Extent, isize)],
    /// All of the device's memory, which a pointer within a struct may lead to.
    pub allocations: &'a dyn Fn() -> Vec<Extent>,
}

/// Watches launches, and gathers what it finds until that is taken.
#[derive(Debug, Default)]
pub struct Watcher {
    findings: Vec<LocatedDiagnostic>,
    /// Each kind of fault with each place that it was found at.
    reported: Reported,
    /// Set once a launch had to be cut short, after which nothing can be expected of the data.
    has_stopped: bool,
}

type Reported = FxHashSet<(&'static str, Span)>;

impl Watcher {
    /// The symbol through which a watched module's entry points are called.
    pub const DRIVER: &str = "okl_watch";

    /// Runs a block.
    ///
    /// # Safety
    ///
    /// The launch is as its fields say, its code is loaded, and nothing else uses any of its memory meanwhile.
    pub unsafe fn launch(&mut self, launch: &WatchedLaunch<'_>) {
        let Some(block) = launch.legend.blocks.iter().find(|block| block.entry == launch.name) else { return };
        if self.has_stopped {
            return;
        }
        let allocations = if block.follows_stored_pointers { (launch.allocations)() } else { Vec::new() };
        let attempt = |questions| {
            // SAFETY: the caller's promise.
            unsafe {
                let objects = Objects::for_launch(launch, block, &allocations);
                let mut run = Run::new(launch.legend, objects, self.reported.clone(), questions);
                run.execute(launch);
                run
            }
        };
        let mut run = attempt(Vec::new());
        let mut findings = mem::take(&mut run.findings);
        if findings.iter().any(Finding::needs_replay) {
            run.objects.undo();
            drop(run);
            run = attempt(findings);
            findings = mem::take(&mut run.questions);
        }
        self.findings.extend(wording::render(launch.legend, &findings));
        (self.reported, self.has_stopped) = (run.reported, run.health == Health::Stopped);
    }

    /// What was found since the last call.
    pub fn take_findings(&mut self) -> Vec<LocatedDiagnostic> {
        mem::take(self).findings
    }
}

/// One pass through one launch.
#[repr(C)]
struct Run<'a> {
    /// First, since the code knows the run by this address.
    port: Port,
    legend: &'a Legend,
    objects: Objects,
    clock: Clock,
    /// Counts the accesses, so that a replay can tell which is which.
    tick: u64,
    scope: usize,
    iterators: Vec<i64>,
    is_in_critical: bool,
    open_write: OpenWrite,
    partial_taints: PartialTaints,
    attendance: Attendance,
    health: Health,
    /// Whether any iteration has had an access suppressed.
    has_strayed: bool,
    progress: progress::Progress,
    reported: Reported,
    findings: Vec<Finding>,
    /// In a replay, the findings of the first pass, to be completed.
    questions: Vec<Finding>,
}

impl<'a> Run<'a> {
    fn new(legend: &'a Legend, objects: Objects, reported: Reported, questions: Vec<Finding>) -> Self {
        Self {
            port: Port::new(!reported.is_empty(), !questions.is_empty()),
            legend,
            objects,
            clock: Clock::default(),
            tick: 0,
            scope: 0,
            iterators: vec![0; legend.iterators.len()],
            is_in_critical: false,
            open_write: OpenWrite::default(),
            partial_taints: PartialTaints::default(),
            attendance: Attendance::default(),
            health: Health::Sound,
            has_strayed: false,
            progress: progress::Progress::new(),
            reported,
            findings: Vec::new(),
            questions,
        }
    }
}
