//! The modules and functions of the CPU and SYCL: shared objects, loaded from bytes with no file on any disk.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol};

use super::{Kind, Raw};
use crate::toolchain::search::{describe, library_holding};
use crate::{Binary, Error, Result};

/// Compiled code, which the loader opens when an address in it is first needed.
pub(super) struct SharedObject {
    pub binary: Binary,
    library: Mutex<Option<Library>>,
}

pub(super) struct Function {
    pub object: Arc<SharedObject>,
    pub name: String,
    address: Cell<Option<Raw>>,
}

impl SharedObject {
    pub fn new(binary: &Binary) -> Arc<Self> {
        Arc::new(Self { binary: binary.clone(), library: Mutex::default() })
    }

    /// One that is loaded at most once and never unloaded, since a SYCL runtime keeps pointers into it.
    pub fn for_good(binary: &Binary) -> Arc<Self> {
        static KEPT: Mutex<BTreeMap<[u8; 32], Arc<SharedObject>>> = Mutex::new(BTreeMap::new());
        let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        kept.entry(blake3::hash(binary.code()).into()).or_insert_with(|| Self::new(binary)).clone()
    }

    /// A native source's static initialisers can do anything, so they wait for its first launch, which is `unsafe`.
    ///
    /// # Safety
    ///
    /// The binary is a toolchain's output for this machine.
    pub unsafe fn into_module(self: Arc<Self>) -> Result<Raw> {
        if self.binary.plans().is_some() {
            // SAFETY: the caller's promise, and OKL has no initialisers that run code.
            unsafe { self.with_library(|_| ()) }?;
        }
        Ok(Box::into_raw(Box::new(self)).cast())
    }

    /// # Safety
    ///
    /// The object's initialisers are sound to run.
    pub unsafe fn address(&self, name: &str) -> Result<Raw> {
        // SAFETY: the caller's promise.
        let address = unsafe { self.with_library(|library| symbol(library, name)) }?;
        address.ok_or_else(|| Error::driver("dlsym", format!("there is no `{name}`")))
    }

    unsafe fn with_library<R>(&self, work: impl FnOnce(&Library) -> R) -> Result<R> {
        match &mut *self.library.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(library) => Ok(work(library)),
            // SAFETY: the caller's promise.
            closed => Ok(work(closed.insert(unsafe { open(self.binary.code()) }?))),
        }
    }

    /// Unlike the loader, this does not also search the libraries that it links to.
    fn defines(&self, name: &str) -> bool {
        let file = ElfFile64::<Endianness>::parse(self.binary.code());
        file.is_ok_and(|file| file.dynamic_symbols().any(|symbol| symbol.is_definition() && symbol.name() == Ok(name)))
    }
}

/// # Safety
///
/// `module` is a live result of [`SharedObject::into_module`].
pub(super) unsafe fn function(module: Raw, name: &CStr) -> Option<Raw> {
    // SAFETY: the caller's promise.
    let object = unsafe { &*module.cast::<Arc<SharedObject>>() }.clone();
    let name = name.to_str().ok().filter(|name| object.defines(name))?.into();
    Some(Box::into_raw(Box::new(Function { object, name, address: Cell::new(None) })).cast())
}

/// # Safety
///
/// `function` is a live result of [`function`], whose object's initialisers are sound to run.
#[inline]
pub(super) unsafe fn entry_point(function: Raw) -> Result<Raw> {
    // SAFETY: the caller's promise.
    let Function { object, name, address } = unsafe { &*function.cast() };
    // SAFETY: the caller's promise.
    address.get().map_or_else(|| unsafe { object.address(name) }.inspect(|found| address.set(Some(*found))), Ok)
}

/// Releases a module or a function.
///
/// # Safety
///
/// It is live, and is not used again.
pub(super) unsafe fn release(kind: Kind, raw: Raw) {
    // SAFETY: each is the box that was made above.
    unsafe {
        match kind {
            Kind::Module => drop(Box::from_raw(raw.cast::<Arc<SharedObject>>())),
            Kind::Function => drop(Box::from_raw(raw.cast::<Function>())),
            _ => unreachable!("a {kind:?} is not part of a shared object"),
        }
    }
}

/// # Safety
///
/// `code` is a shared object whose initialisers are sound to run.
unsafe fn open(code: &[u8]) -> Result<Library> {
    // SAFETY: the caller's promise.
    if let Some(library) = unsafe { open_where_perf_finds_it(code) } {
        keep_openmp_loaded(&library);
        return Ok(library);
    }
    let file = memory_file(code).map_err(|error| Error::driver("memfd_create", error))?;
    // By number, since a debugger would take `self` to mean itself.
    let folder = fs::canonicalize("/proc/self/fd").map_err(Error::io("/proc/self/fd"))?;
    let path = format!("{}{}/{}", folder.display(), unique_detour(), file.as_raw_fd());
    // SAFETY: the caller's promise.
    let library = unsafe { Library::open(Some(path.as_str()), RTLD_NOW | RTLD_LOCAL) };
    let library = library.map_err(|error| Error::driver("dlopen", describe(&error).replace(&path, "the kernel")))?;
    keep_openmp_loaded(&library);
    Ok(library)
}

/// `perf` reads a library's symbols from its file, after the process has ended. So under `perf`, which sets this
/// variable for the programs that it starts, the code is loaded from a temporary file that is left behind.
///
/// # Safety
///
/// As [`open`].
unsafe fn open_where_perf_finds_it(code: &[u8]) -> Option<Library> {
    std::env::var_os("PERF_BUILDID_DIR")?;
    let mut file = tempfile::Builder::new().prefix("okl-kernel-").suffix(".so").tempfile().ok()?;
    file.write_all(code).ok()?;
    // SAFETY: the caller's promise.
    let library = unsafe { Library::open(Some(file.path()), RTLD_NOW | RTLD_LOCAL) }.ok()?;
    file.disable_cleanup(true);
    Some(library)
}

fn symbol(library: &Library, name: &str) -> Option<Raw> {
    // SAFETY: only the symbol's address is taken.
    unsafe { library.get::<Raw>(name) }.ok().map(|symbol| symbol.into_raw())
}

/// A file that is on no disk.
pub(crate) fn memory_file(contents: &[u8]) -> io::Result<File> {
    // SAFETY: the name ends in a NUL.
    let descriptor = unsafe { libc::memfd_create(c"okl-kernel".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(contents)?;
    Ok(file)
}

/// A run of `/` and `/.` that leads nowhere and is never the same twice. The loader knows a library by its path, and
/// descriptor numbers are reused: without this it would hand back an earlier kernel.
fn unique_detour() -> String {
    static LOADS: AtomicU64 = AtomicU64::new(0);
    format!("{:b}", LOADS.fetch_add(1, Ordering::Relaxed)).replace('0', "/").replace('1', "/.")
}

/// Unloading an OpenMP runtime with its last kernel would crash its idle threads.
fn keep_openmp_loaded(library: &Library) {
    if let Some(runtime) = symbol(library, "omp_get_max_threads").and_then(library_holding) {
        // SAFETY: the library is already loaded, so no initialiser runs.
        let _ = unsafe { Library::open(Some(&runtime), RTLD_NOW | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) };
    }
}
