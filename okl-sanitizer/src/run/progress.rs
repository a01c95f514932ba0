//! Follows a run from iteration to iteration, and ends one that a fault keeps from ending.

use std::mem;

use super::Run;
use super::findings::Finding;
use crate::debug_info::Event;

/// How many passes the loops of one group may make once there is a finding.
const PASSES_AFTER_A_FAULT: u64 = 1 << 24;
/// How much stack a recursion may take once there is a finding.
const STACK_AFTER_A_FAULT: usize = 256 << 10;

/// How far the running iteration can be trusted. Each state is worse than the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Valid,
    /// One of its accesses was suppressed, so its values may be wrong.
    AccessSuppressed,
    /// It has failed a check or branched on an uninitialised value, so all that it does may be wrong.
    Derailed,
    /// The whole launch is to end.
    LaunchStopped,
}

pub struct Progress {
    /// This changes between one run of an outermost inner loop and the next.
    pub loop_number: u64,
    /// Counts the stores that changed what other iterations can see.
    pub visible_changes: u64,
    /// That count when a spin loop last reported.
    changes_at_last_spin: u64,
    /// Counts the passes of loops that this group has made since there was a finding.
    passes: u64,
    stack_start: usize,
}

impl Progress {
    pub fn new() -> Self {
        Self { loop_number: 0, visible_changes: 0, changes_at_last_spin: 0, passes: 0, stack_start: stack_position() }
    }
}

#[inline(never)]
fn stack_position() -> usize {
    let local = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

impl Run<'_> {
    /// The arguments are the size of the group along each axis.
    pub(super) fn start_group(&mut self, x: u64, y: u64, z: u64) {
        self.clock.start_group([x, y, z]);
        self.objects.start_group();
        self.interface.lane = 0;
        self.progress.passes = 0;
    }

    /// The last three arguments are the counters of the inner loops along each axis.
    #[inline]
    pub(super) fn start_iteration(&mut self, scope: usize, x: u64, y: u64, z: u64) {
        let described = &self.debug_info.scopes[scope];
        self.clock.start_iteration([x, y, z], described.is_uniform);
        self.progress.loop_number += u64::from(described.is_outer);
        self.scope = scope;
        self.arrivals.counters = [z, y, x];
        if self.state != State::LaunchStopped {
            self.state = State::Valid;
        }
    }

    pub(super) fn barrier(&mut self, is_warp: u64) {
        self.clock.barrier(is_warp != 0);
    }

    /// Makes the state at least as bad as `state`.
    pub(super) fn degrade(&mut self, state: State) {
        self.interface.has_fault = 1;
        self.state = self.state.max(state);
    }

    /// Once there is a finding, the code asks this at each pass of a loop and at each call. Zero ends the launch.
    pub(super) fn may_continue(&mut self) -> u64 {
        self.progress.passes += 1;
        let stack_bytes = self.progress.stack_start.abs_diff(stack_position());
        if self.progress.passes > PASSES_AFTER_A_FAULT || stack_bytes > STACK_AFTER_A_FAULT {
            self.state = State::LaunchStopped;
        }
        (self.state != State::LaunchStopped).into()
    }

    /// A check that the code makes by itself has failed.
    pub(super) fn fault(&mut self, site: usize, first: u64, second: u64) {
        // Most of these may well follow from another fault, such as a suppressed read that gave zero.
        let is_only_fault = self.reported.is_empty();
        let (code, is_own_fault, new_state) = match self.debug_info.sites[site].event {
            Event::Dimension(_) => ("out-of-bounds", self.state != State::Derailed, Some(State::Derailed)),
            Event::SpinLoop if self.may_yet_stop_spinning(first) => return,
            Event::SpinLoop => ("race", is_only_fault, Some(State::LaunchStopped)),
            Event::Division | Event::Assertion => ("value", is_only_fault, Some(State::Derailed)),
            _ => ("value", is_only_fault, None),
        };
        if is_own_fault && self.is_first_report(code, site) {
            self.findings.push(Finding::Fault(self.occurrence(site, None), [first, second]));
        }
        if let Some(state) = new_state {
            self.degrade(state);
        }
    }

    /// A spin loop reports after every million passes. It is stuck if memory has not changed since its last report.
    fn may_yet_stop_spinning(&mut self, reports: u64) -> bool {
        let changes = self.progress.visible_changes;
        let earlier_changes = mem::replace(&mut self.progress.changes_at_last_spin, changes);
        reports == 1 || changes != earlier_changes
    }
}
