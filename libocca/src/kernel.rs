//! Building and loading kernels.

use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::{fs, slice};

use occa_runtime::{Binary, Cache, Device, Error, Kernel, Options, Result, Source};

use crate::boundary::{Borrowed, Made, Text, attempt, make, release};
use crate::logging;

#[repr(C)]
struct Build {
    path: Borrowed,
    /// The source itself, or null to read it from `path`.
    text: *const u8,
    text_bytes: usize,
    kernel: Borrowed,
    properties: Borrowed,
    cache: Borrowed,
    libraries: *const Library,
    library_count: usize,
}

#[repr(C)]
struct Library {
    name: Borrowed,
    folder: Borrowed,
}

impl Build {
    fn source(&self) -> Source {
        if self.text.is_null() {
            return Source::file(self.path.as_path());
        }
        // SAFETY: C++ passes the bytes of a string that outlives the call.
        let text = unsafe { slice::from_raw_parts(self.text, self.text_bytes) };
        Source::text(self.path.as_path(), text)
    }

    fn options(&self) -> Result<Options> {
        let mut options = Options::parse(self.properties.as_str()?)?;
        let cache = self.cache.as_path();
        if !cache.as_os_str().is_empty() {
            options = options.cache(Cache::inside(cache));
        }
        for index in 0..self.library_count {
            // SAFETY: C++ passes a vector of that length.
            let library = unsafe { &*self.libraries.add(index) };
            options = options.library(library.name.as_str()?, library.folder.as_path());
        }
        Ok(options)
    }
}

#[repr(C)]
struct KernelFacts {
    key: Text,
    binary_path: Text,
    max_block_size: u64,
    is_native: bool,
}

#[unsafe(no_mangle)]
extern "C" fn okl_kernel_build(device: &Device, build: &Build, made: Made<'_, Kernel>) -> Text {
    make(made, || {
        let source = build.source();
        let options = build.options()?;
        let name = build.kernel.as_str()?;

        // Applications take several kernels from one file, so it is compiled once for all of them.
        let whole_file = device.build_module(&source, &options).and_then(|module| module.kernel(name));
        let kernel = match whole_file {
            // The fault may lie in a kernel that is not wanted.
            Err(error) if error.is_refusal() => device.build_kernel(&source, name, &options)?,
            built => built?,
        };

        // A warning is shown by the run that compiles, and not again by every rank of every later run.
        if !kernel.binary().was_cached() {
            for warning in kernel.binary().warnings() {
                logging::print(warning);
            }
        }
        linked(kernel)
    })
}

#[unsafe(no_mangle)]
extern "C" fn okl_kernel_load(device: &Device, path: Borrowed, name: Borrowed, made: Made<'_, Kernel>) -> Text {
    make(made, || {
        let path = path.as_path();
        let bytes = fs::read(path).map_err(|cause| Error::Invalid(format!("{}: {cause}", path.display())))?;
        // SAFETY: the application trusts the binary that it names, as it would a shared library.
        let binary = unsafe { Binary::from_bytes(&bytes) }?;
        linked(device.load(&binary)?.kernel(name.as_str()?)?)
    })
}

/// Applications probe for features by whether a build throws, so a missing symbol must be reported by the build.
fn linked(kernel: Kernel) -> Result<Kernel> {
    // SAFETY: the application trusts the native sources that it builds.
    unsafe { kernel.link() }?;
    Ok(kernel)
}

#[unsafe(no_mangle)]
extern "C" fn okl_kernel_describe(kernel: &Kernel, facts: &mut MaybeUninit<KernelFacts>) -> Text {
    attempt(|| {
        let binary = kernel.binary();
        let path = binary.path().map(|path| path.as_os_str().as_bytes());
        let compiled_limit = kernel.resources().iter().filter_map(|used| used.max_block_size).min();
        facts.write(KernelFacts {
            key: Text::new(binary.key()),
            binary_path: Text::new(path.unwrap_or_default()),
            max_block_size: compiled_limit.unwrap_or(kernel.device().info().max_block_size),
            is_native: kernel.signature().is_none(),
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn okl_kernel_free(kernel: Box<Kernel>) {
    release(kernel);
}
