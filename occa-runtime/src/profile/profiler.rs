//! Times the commands of one device, without waiting for them.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{Profile, Subject, is_running, lock, report_at_exit};
use crate::backend::{Backend, Command, Kind, Raw};
use crate::{Binary, Mode, Result};

/// The driver is asked about a command only once this many follow it, by when it has most likely finished.
const FEWEST_PENDING: usize = 32;
/// With more than this many, the host waits for the oldest. That bounds memory, and leaves the device plenty to do.
const MOST_PENDING: usize = 4096;
/// CUDA and HIP give the time between two events as a `float`, which is precise only if they are this close.
const ANCHOR_INTERVAL: Duration = Duration::from_secs(1);

/// The timelines of the open devices, for the exit handler: a program need never drop its devices.
static OPEN: Mutex<Vec<Arc<Mutex<Timeline>>>> = Mutex::new(Vec::new());

/// The part of an open device that times its commands.
pub(crate) struct Profiler {
    backend: Rc<dyn Backend>,
    profile: &'static Mutex<Profile>,
    /// The device's heading in the table.
    device: String,
    /// The row of each kind of work that the device has been given, or has loaded.
    rows: RefCell<HashMap<Work, usize>>,
    timeline: Arc<Mutex<Timeline>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Work {
    /// A launch of the driver's function.
    Launch(Raw),
    Named(&'static str),
}

/// The commands of one device whose times have not been read yet, oldest first.
struct Timeline {
    /// It is live for as long as there are events here, since the profiler releases them before it lets go of it.
    backend: *const dyn Backend,
    profile: &'static Mutex<Profile>,
    pending: VecDeque<Pending>,
    /// An event whose time is known by the host's clock too. Only a trace needs one.
    anchor: Option<(Raw, Instant)>,
}

// SAFETY: it calls only the back end's methods for events. Those touch none of the back end's own state, and every
// driver allows them on any thread.
unsafe impl Send for Timeline {}

struct Pending {
    row: usize,
    stream: Raw,
    bytes: usize,
    start: Raw,
    end: Raw,
}

impl Profiler {
    /// `None` if profiling is off.
    pub fn if_asked_for(backend: &Rc<dyn Backend>, stream: Raw) -> Result<Option<Self>> {
        let Some(profile) = super::profile()? else { return Ok(None) };
        if !is_running() {
            return Ok(None);
        }
        let info = backend.info();
        report_before_driver_exits(info.mode);
        let mut timeline = Timeline { backend: Rc::as_ptr(backend), profile, pending: VecDeque::new(), anchor: None };
        if lock(profile).trace.is_some() {
            // SAFETY: the stream and the event are live. The timeline releases the event.
            let anchor = unsafe {
                let event = backend.record_event(stream)?;
                // A failure here shows again as times that cannot be read.
                let _ = backend.wait_on_host(event);
                event
            };
            timeline.anchor = Some((anchor, Instant::now()));
        }

        let timeline = Arc::new(Mutex::new(timeline));
        lock(&OPEN).push(timeline.clone());
        let device = if info.is_gpu { format!("{info} (device {})", info.device_id) } else { info.to_string() };
        Ok(Some(Self { backend: backend.clone(), profile, device, rows: RefCell::default(), timeline }))
    }

    /// Says what the launches of a driver's function are to be called.
    pub fn name_function(&self, function: Raw, name: String, binary: &Binary) {
        let subject = Subject { device: self.device.clone(), name, binary: Some(binary.key()) };
        let row = lock(self.profile).row(subject);
        self.rows.borrow_mut().insert(Work::Launch(function), row);
    }

    /// Submits a command between two events.
    ///
    /// # Safety
    ///
    /// As [`Backend::submit`].
    #[cold]
    pub unsafe fn submit(&self, stream: Raw, command: &Command<'_>) -> Result<()> {
        let backend = &*self.backend;
        if !is_running() {
            // SAFETY: the caller's promise.
            return unsafe { backend.submit(stream, command) };
        }
        let (row, bytes) = self.describe(command);
        // SAFETY: the caller's promise. Each event is either released here or handed to the timeline.
        unsafe {
            let start = backend.record_event(stream)?;
            if let Err(error) = backend.submit(stream, command) {
                release(backend, start);
                return Err(error);
            }
            // The command is under way, so a failure to time it must not be taken for its own.
            match backend.record_event(stream) {
                Ok(end) => lock(&self.timeline).push(Pending { row, stream, bytes, start, end }),
                Err(_) => release(backend, start),
            }
        }
        let row = &mut lock(self.profile).rows[row];
        row.calls += 1;
        row.bytes += bytes as u64;
        Ok(())
    }

    /// The command's row, and the bytes that it copies or fills.
    fn describe(&self, command: &Command<'_>) -> (usize, usize) {
        let (work, bytes) = match *command {
            Command::Launch(call, _) => (Work::Launch(call.function), 0),
            Command::Write { to, .. } => (Work::Named("copy to device"), to.bytes),
            Command::Read { from, .. } => (Work::Named("copy to host"), from.bytes),
            Command::Copy { to, .. } => (Work::Named("copy within device"), to.bytes),
            Command::FillBytes { to, .. } | Command::FillWords { to, .. } => (Work::Named("fill memory"), to.bytes),
            Command::Graph(_) => (Work::Named("replay a recording"), 0),
        };
        let row = *self.rows.borrow_mut().entry(work).or_insert_with(|| {
            let name = if let Work::Named(name) = work { name } else { "unnamed kernel" };
            lock(self.profile).row(Subject { device: self.device.clone(), name: name.into(), binary: None })
        });
        (row, bytes)
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        let mut timeline = lock(&self.timeline);
        if is_running() {
            while !timeline.pending.is_empty() {
                timeline.collect_oldest();
            }
            if let Some((event, _)) = timeline.anchor {
                // SAFETY: the timeline owns it, and forgets it below.
                unsafe { release(&*self.backend, event) };
            }
        }
        timeline.pending.clear();
        timeline.anchor = None;
        drop(timeline);
        lock(&OPEN).retain(|open| !Arc::ptr_eq(open, &self.timeline));
    }
}

impl Timeline {
    fn backend(&self) -> &dyn Backend {
        // SAFETY: it is called only while the timeline holds events.
        unsafe { &*self.backend }
    }

    fn push(&mut self, command: Pending) {
        self.pending.push_back(command);
        while self.pending.len() > MOST_PENDING
            || (self.pending.len() > FEWEST_PENDING && self.has_finished(&self.pending[0]))
        {
            self.collect_oldest();
        }
    }

    fn has_finished(&self, command: &Pending) -> bool {
        // SAFETY: the event is live.
        unsafe { self.backend().has_happened(command.end) }.unwrap_or(false)
    }

    /// Waits for the oldest command, adds its time to the profile, and releases its events.
    fn collect_oldest(&mut self) {
        let Some(command) = self.pending.pop_front() else { return };
        let mut spent = command.start;
        // SAFETY: both events are live, and the start happens before the end.
        let time = unsafe {
            self.backend().wait_on_host(command.end).and_then(|()| self.backend().elapsed(command.start, command.end))
        };
        if let Ok(time) = time {
            let started = self.host_time_of(command.start);
            lock(self.profile).add_time(&command, started, time);
            if let (Some((anchor, anchored)), Some(started)) = (self.anchor, started)
                && started > anchored + ANCHOR_INTERVAL
            {
                self.anchor = Some((command.start, started));
                spent = anchor;
            }
        }
        // SAFETY: the timeline owned both, and holds neither now.
        unsafe {
            release(self.backend(), spent);
            release(self.backend(), command.end);
        }
    }

    /// When an event happened, which it has. On another stream, that may have been before the anchor.
    fn host_time_of(&self, event: Raw) -> Option<Instant> {
        let (anchor, anchored) = self.anchor?;
        // SAFETY: both events are live, and have happened.
        let between = |start, end| unsafe { self.backend().elapsed(start, end) }.ok();
        match between(anchor, event)? {
            Duration::ZERO => anchored.checked_sub(between(event, anchor)?),
            later => anchored.checked_add(later),
        }
    }
}

impl Profile {
    fn add_time(&mut self, command: &Pending, started: Option<Instant>, time: Duration) {
        let row = &mut self.rows[command.row];
        row.timed_calls += 1;
        row.time += time;
        if let (Some(trace), Some(started)) = (&mut self.trace, started) {
            let start = started.saturating_duration_since(self.started);
            trace.command(&row.subject, command.stream.addr(), command.bytes, start, time);
        }
    }
}

/// Reads the times of the commands that have finished. The process is ending, and waiting for the others could hang it.
pub(super) fn collect_from_open_devices() {
    for timeline in lock(&OPEN).iter() {
        let mut timeline = lock(timeline);
        while let Some(oldest) = timeline.pending.front() {
            if timeline.has_finished(oldest) {
                timeline.collect_oldest();
            } else {
                timeline.pending.pop_front();
            }
        }
    }
}

fn report_before_driver_exits(mode: Mode) {
    static STARTED: Mutex<Vec<Mode>> = Mutex::new(Vec::new());
    let mut started = lock(&STARTED);
    if !started.contains(&mode) {
        started.push(mode);
        report_at_exit();
    }
}

/// # Safety
///
/// The event is live, and is not used again.
unsafe fn release(backend: &dyn Backend, event: Raw) {
    // SAFETY: the caller's promise.
    if let Err(error) = unsafe { backend.release(Kind::Event, event) } {
        log::warn!("releasing an event of the profile: {error}");
    }
}
