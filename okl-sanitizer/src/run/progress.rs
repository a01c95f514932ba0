//! Follows a run from iteration to iteration, and ends one that a fault has sent astray.

use super::Run;
use super::findings::Finding;
use crate::legend::Event;

/// How many passes the loops of one group may make once there is a finding.
const PASSES_AFTER_A_FAULT: u64 = 1 << 24;
/// How much stack a recursion may take by then.
const STACK_AFTER_A_FAULT: usize = 256 << 10;

/// What has befallen the running iteration.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Health {
    Sound,
    /// An access was suppressed, so its values may be wrong.
    Strayed,
    /// It has gone by an unknown value, so all that it does may be wrong.
    Confused,
    /// The whole launch is to end.
    Stopped,
}

pub struct Progress {
    /// Counts the runs of outermost inner loops.
    pub nests: u64,
    /// Counts the stores that changed what other iterations can see.
    pub changes: u64,
    changes_at_last_wait: u64,
    passes: u64,
    stack_start: usize,
}

impl Progress {
    pub fn new() -> Self {
        Self { nests: 0, changes: 0, changes_at_last_wait: 0, passes: 0, stack_start: stack_position() }
    }
}

#[inline(never)]
fn stack_position() -> usize {
    let local = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

impl Run<'_> {
    pub(super) fn group(&mut self, x: u64, y: u64, z: u64) {
        self.clock.start_group([x, y, z]);
        self.objects.start_group();
        (self.port.lane, self.progress.passes) = (0, 0);
    }

    #[inline]
    pub(super) fn iteration(&mut self, scope: usize, x: u64, y: u64, z: u64) {
        let described = &self.legend.scopes[scope];
        self.clock.enter([x, y, z], described.is_collective);
        self.progress.nests += u64::from(described.is_outer);
        (self.scope, self.attendance.counters) = (scope, [z, y, x]);
        if self.health != Health::Stopped {
            self.health = Health::Sound;
        }
    }

    pub(super) fn barrier(&mut self, is_warp: u64) {
        self.clock.barrier(is_warp != 0);
    }

    pub(super) fn sicken(&mut self, health: Health) {
        self.port.is_troubled = 1;
        if health > self.health {
            self.health = health;
        }
    }

    /// Asked at each pass of a loop and each call, once there is a finding. Zero ends the launch.
    pub(super) fn proceed(&mut self) -> u64 {
        self.progress.passes += 1;
        let depth = self.progress.stack_start.abs_diff(stack_position());
        if self.progress.passes > PASSES_AFTER_A_FAULT || depth > STACK_AFTER_A_FAULT {
            self.health = Health::Stopped;
        }
        (self.health != Health::Stopped).into()
    }

    /// A check that the code makes by itself has failed.
    pub(super) fn fault(&mut self, site: usize, first: u64, second: u64) {
        let (event, is_first) = (&self.legend.sites[site].event, self.reported.is_empty());
        let (code, is_own_fault) = match event {
            Event::Dimension(_) => ("out-of-bounds", self.health != Health::Confused),
            Event::Wait => {
                let changes = std::mem::replace(&mut self.progress.changes_at_last_wait, self.progress.changes);
                if first == 1 || changes != self.progress.changes {
                    return;
                }
                self.sicken(Health::Stopped);
                ("race", is_first)
            }
            // These may well follow from a suppressed read, and only the first NaN is wanted.
            _ => ("value", is_first),
        };
        if is_own_fault && self.is_new(code, site) {
            self.findings.push(Finding::Fault(self.witness(site, None), first, second));
        }
        if let Event::Dimension(_) | Event::Division | Event::Assertion = event {
            self.sicken(Health::Confused);
        }
    }
}
