//! From source text to a [`Binary`]: translate, compile and cache, with no device needed.

mod binary;
mod compiler;
mod files;
mod limits;
mod list;
mod native;
mod parallel;
mod paths;
mod source;
mod specification;
mod translation;

pub use binary::Binary;
pub(crate) use binary::Metadata;
pub use compiler::Compiler;
pub(crate) use files::Probe;
pub(crate) use limits::check_limits;
pub use list::ListedBuild;
pub use parallel::BuildProgress;
pub(crate) use parallel::{STACK_BYTES, compile_until};
pub(crate) use paths::Libraries;
pub use source::Source;
pub(crate) use translation::user_code;
pub use translation::{Translation, translate, translate_until};

use crate::Options;

/// One thing to build or translate: a source, its options, and perhaps one of its kernels.
#[derive(Clone, Debug)]
pub struct Job {
    pub(crate) source: Source,
    pub(crate) options: Options,
    kernel: Option<String>,
}

impl Job {
    /// All kernels of `source`.
    pub fn new(source: impl Into<Source>, options: &Options) -> Self {
        let mut source = source.into();
        source.libraries.clone_from(&options.libraries);
        Self { source, options: options.clone(), kernel: None }
    }

    /// Only the kernel of this name, so that an error in another does no harm.
    #[must_use]
    pub fn kernel(self, name: impl Into<String>) -> Self {
        Self { kernel: Some(name.into()), ..self }
    }

    /// The same job, with `later` after its own options.
    pub(crate) fn with_options(self, later: &Options) -> Self {
        Self { options: self.options.merge(later), ..self }
    }

    /// What it builds.
    pub fn source(&self) -> &Source {
        &self.source
    }
}
