//! The functions of NVRTC and hipRTC, which differ only in how their names start.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use libloading::os::unix::Library;

use crate::toolchain::{Output, Toolkit, search};
use crate::{Error, Mode, Result};

/// Neither library survives being unloaded.
const FOR_GOOD: c_int = libc::RTLD_LAZY | libc::RTLD_NODELETE;

/// What a compile is given.
#[derive(Default)]
pub(super) struct Program {
    pub text: CString,
    pub header_names: Vec<CString>,
    /// The text of each named header.
    pub headers: Vec<CString>,
    pub flags: Vec<CString>,
}

type Handle = *mut c_void;
type Strings = *const *const c_char;

/// A loaded compiler.
pub(super) struct Api {
    pub path: PathBuf,
    pub version: (c_int, c_int),
    /// The compute capabilities that NVRTC compiles for. hipRTC has no such list.
    pub architectures: Vec<u32>,
    create: unsafe extern "C" fn(*mut Handle, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int,
    compile: unsafe extern "C" fn(Handle, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
    describe: unsafe extern "C" fn(c_int) -> *const c_char,
    log: Getter,
    code: Getter,
}

/// The two calls that fetch one result of a compile.
struct Getter {
    size: unsafe extern "C" fn(Handle, *mut usize) -> c_int,
    bytes: unsafe extern "C" fn(Handle, *mut u8) -> c_int,
}

impl Api {
    /// Loads the library at `path`, once for the process.
    pub fn get(toolkit: &Toolkit, path: &Path) -> Result<Arc<Self>> {
        static LOADED: Mutex<Vec<Arc<Api>>> = Mutex::new(Vec::new());
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(api) = loaded.iter().find(|api| api.path == path) {
            return Ok(api.clone());
        }
        let api = Self::load(toolkit, path).map_err(|error| Error::driver("dlopen", search::describe(&error)))?;
        let api = Arc::new(api);
        loaded.push(api.clone());
        Ok(api)
    }

    fn load(toolkit: &Toolkit, path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the vendor's library is sound to load and is never unloaded, and each type is that of its header.
        unsafe {
            let library = Library::open(Some(path), FOR_GOOD)?;
            macro_rules! function {
                ($name:expr) => {
                    *library.get(format!("{}{}", toolkit.prefix, $name))?
                };
            }
            let get_version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int = function!("Version");
            let mut major = 0;
            let mut minor = 0;
            get_version(&raw mut major, &raw mut minor);

            let mut architectures = Vec::new();
            if toolkit.mode == Mode::Cuda {
                // NVRTC asks the loader for this by name, which fails if the toolkit is not on the loader's path.
                let builtins = path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"));
                let _ = Library::open(Some(&builtins), FOR_GOOD);

                let get_count: unsafe extern "C" fn(*mut u32) -> c_int = function!("GetNumSupportedArchs");
                let get_list: unsafe extern "C" fn(*mut u32) -> c_int = function!("GetSupportedArchs");
                let mut count = 0;
                get_count(&raw mut count);
                architectures.resize(count as usize, 0);
                get_list(architectures.as_mut_ptr());
            }

            let code = if toolkit.mode == Mode::Cuda { "GetCUBIN" } else { "GetCode" };
            Ok(Self {
                path: path.into(),
                version: (major, minor),
                architectures,
                create: function!("CreateProgram"),
                compile: function!("CompileProgram"),
                destroy: function!("DestroyProgram"),
                describe: function!("GetErrorString"),
                log: Getter { size: function!("GetProgramLogSize"), bytes: function!("GetProgramLog") },
                code: Getter { size: function!(format!("{code}Size")), bytes: function!(code) },
            })
        }
    }

    /// The output, or the compiler's complaint.
    pub fn compile(&self, program: &Program) -> Result<Output, String> {
        let pointers = |strings: &[CString]| strings.iter().map(|string| string.as_ptr()).collect::<Vec<_>>();
        let names = pointers(&program.header_names);
        let headers = pointers(&program.headers);
        let flags = pointers(&program.flags);
        let text = program.text.as_ptr();

        let mut handle = ptr::null_mut();
        // SAFETY: the strings end in NULs and outlive the handle, the counts are the arrays', and the handle is
        // destroyed once, after its last use.
        unsafe {
            let count = names.len() as c_int;
            let name = c"kernel".as_ptr();
            self.check((self.create)(&raw mut handle, text, name, count, headers.as_ptr(), names.as_ptr()))?;
            let compiled = self.check((self.compile)(handle, flags.len() as c_int, flags.as_ptr()));
            let log = self.fetch(&self.log, handle).unwrap_or_default();
            let code = compiled.and_then(|()| self.fetch(&self.code, handle));
            (self.destroy)(&raw mut handle);
            outcome(code, &log)
        }
    }

    /// # Safety
    ///
    /// The handle is live.
    unsafe fn fetch(&self, getter: &Getter, handle: Handle) -> Result<Vec<u8>, String> {
        let mut size = 0;
        // SAFETY: the caller's promise.
        self.check(unsafe { (getter.size)(handle, &raw mut size) })?;
        let mut bytes = vec![0; size + 1];
        // SAFETY: the vector has that size, and room for a final NUL whether or not the size counts it.
        self.check(unsafe { (getter.bytes)(handle, bytes.as_mut_ptr()) })?;
        bytes.truncate(size);
        Ok(bytes)
    }

    fn check(&self, status: c_int) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it returns a static string for any status.
        let description = unsafe { CStr::from_ptr((self.describe)(status)) };
        Err(description.to_string_lossy().into())
    }
}

/// Joins the code, or the name of the failure, with the log.
pub(super) fn outcome(code: Result<Vec<u8>, String>, log: &[u8]) -> Result<Output, String> {
    let log = String::from_utf8_lossy(log).trim_end_matches(['\0', '\n']).to_owned();
    match code {
        Ok(code) => Ok(Output { code, log, ..Output::default() }),
        Err(failure) if log.is_empty() => Err(failure),
        Err(_) => Err(log),
    }
}
