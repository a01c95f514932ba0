//! What the tuner of schedules needs of a kernel.

use std::rc::Rc;

use super::{Kernel, Loaded};
use crate::stream::Queue;
use crate::{Error, Result};

impl Kernel {
    /// The schedule of each of its blocks on a GPU, as [`Options::schedule`](crate::Options::schedule) takes it. The
    /// list is empty for a native kernel and on the CPU.
    pub fn schedules(&self) -> Vec<String> {
        let plan = self.plan().filter(|_| !self.context.info.mode.is_host());
        plan.iter().flat_map(|plan| &plan.blocks).map(|block| block.schedule.to_string()).collect()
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
