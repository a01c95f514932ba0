//! What tuning and `okl bench` need of a kernel.

use std::rc::Rc;

use super::{Entry, Kernel, Loaded};
use crate::stream::Queue;
use crate::{Error, Result};

impl Kernel {
    /// The schedule of each of its blocks on a GPU, as [`Options::schedule`](crate::Options::schedule) takes it. The
    /// list is empty for a native kernel and on the CPU.
    #[doc(hidden)]
    pub fn schedules(&self) -> Vec<String> {
        let plan = self.plan().filter(|_| !self.context.info.mode.is_host());
        plan.iter().flat_map(|plan| &plan.blocks).map(|block| block.schedule.to_string()).collect()
    }

    /// For each block, the share of a multiprocessor's threads that its last launch could fill, if the driver tells.
    #[doc(hidden)]
    pub fn occupancies(&self) -> Vec<Option<f64>> {
        let occupancy = |entry: &Entry| {
            let threads = Some(entry.checked_lanes.get().iter().product()).filter(|&threads| threads > 0)?;
            // SAFETY: the function is live.
            unsafe { self.context.backend.occupancy(entry.function, threads, entry.dynamic_shared_bytes) }
        };
        self.loaded.entries.iter().map(occupancy).collect()
    }

    /// The `double` literals that meet `float`s, each with its place, if it was built to count its work.
    #[doc(hidden)]
    pub fn promoting_literals(&self) -> Vec<String> {
        self.plan().iter().flat_map(|plan| &plan.blocks).flat_map(|block| block.promoting_literals.clone()).collect()
    }

    /// Another build of this kernel, on the same device.
    pub(crate) fn with_code(&self, loaded: Rc<Loaded>) -> Self {
        Self::new(&self.context, loaded)
    }

    /// Whether a launch on `queue` would run now, and not go into a graph.
    pub(crate) fn can_time_on(&self, queue: &Queue) -> bool {
        // SAFETY: the stream is live.
        !self.context.is_recording() && !unsafe { self.context.backend.is_capturing(queue.raw()) }
    }

    /// Fails unless this build can make every launch that `original` can. A launch that failed half way would leave
    /// the application's arrays neither as they were nor as they should be.
    pub(crate) fn check_can_replace(&self, original: &Self) -> Result<()> {
        // The files are read again for each build.
        let is_same_source = self.binary().metadata().source_digest == original.binary().metadata().source_digest;
        let (Some(plan), true) = (self.plan(), is_same_source) else {
            return Err(Error::Invalid("its source has changed since it was built".into()));
        };
        for (number, block) in plan.blocks.iter().enumerate() {
            let Some(space) = &block.schedule_space else { continue };
            let most_lanes = |kernel: &Self| kernel.loaded.entries[number].resources.max_block_size;
            match space.lanes {
                Some(lanes) => self.check_block_size(number, block.schedule.threads(lanes))?,
                None if most_lanes(self) < most_lanes(original) => {
                    return Err(Error::Invalid("it allows fewer lanes".into()));
                }
                None if block.lane_private_bytes > 0 && self.context.backend.max_private_bytes() < u64::MAX => {
                    return Err(Error::Invalid("it may need too much private memory".into()));
                }
                None => {}
            }
        }
        Ok(())
    }
}
