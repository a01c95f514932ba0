//! NVRTC and hipRTC: two libraries with one interface, which compile within the process.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use libloading::os::unix::Library;

use super::nvcc_flags::{self, Mapped};
use super::vendor::Toolkit;
use super::{Output, Recipe, Toolchain, Unit, search};
use crate::options::Settings;
use crate::{Error, Mode, Result};

const INTEGER_TYPES: &CStr = c"#pragma once
typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long long int64_t;
typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t;
typedef unsigned long long uint64_t; typedef long intptr_t; typedef unsigned long uintptr_t;
";

/// Headers that sources include out of habit, and whose contents these compilers have built in.
const BUILT_IN_HEADERS: &[&CStr] = &[
    c"hip/hip_runtime.h",
    c"cuda_runtime.h",
    c"cuda.h",
    c"math.h",
    c"cmath",
    c"stdio.h",
    c"cstdio",
    c"stdlib.h",
    c"cstdlib",
    c"stddef.h",
    c"cstddef",
    c"assert.h",
    c"cassert",
];

/// Text that may need what NVRTC's `--minimal` leaves out.
const BEYOND_MINIMAL: &[&str] =
    &["#include", "cuda", "tex1D", "tex2D", "tex3D", "texCube", "surf1D", "surf2D", "surf3D"];

pub(super) struct Rtc {
    toolkit: &'static Toolkit,
    architecture: String,
    /// The library's file, and its identity.
    found: OnceLock<(PathBuf, String)>,
    loaded: OnceLock<Arc<Api>>,
}

type Program = *mut c_void;
type Texts = *const *const c_char;

struct Api {
    path: PathBuf,
    version: (c_int, c_int),
    create: unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Texts) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    describe: unsafe extern "C" fn(c_int) -> *const c_char,
    log: Getter,
    code: Getter,
}

struct Getter {
    size: unsafe extern "C" fn(Program, *mut usize) -> c_int,
    bytes: unsafe extern "C" fn(Program, *mut u8) -> c_int,
}

impl Rtc {
    pub fn new(toolkit: &'static Toolkit, architecture: &str) -> Self {
        Self { toolkit, architecture: architecture.into(), found: OnceLock::new(), loaded: OnceLock::new() }
    }

    fn library(&self) -> Result<&(PathBuf, String)> {
        if let Some(found) = self.found.get() {
            return Ok(found);
        }
        let path = self.toolkit.library(self.toolkit.prefix, &format!("{}Version", self.toolkit.prefix));
        let path = path.map_err(|reason| self.toolkit.mode.unavailable(reason))?;
        self.toolkit.check_support(&path, &self.architecture)?;
        let identity = search::identity(&path)?;
        Ok(self.found.get_or_init(|| (path, identity)))
    }

    /// Loads the library for good: neither survives being unloaded.
    fn api(&self) -> Result<&Api> {
        static LOADED: Mutex<Vec<Arc<Api>>> = Mutex::new(Vec::new());
        if let Some(api) = self.loaded.get() {
            return Ok(api);
        }
        let (path, _) = self.library()?;
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        let api = match loaded.iter().find(|api| api.path == *path) {
            Some(api) => api.clone(),
            None => {
                let unusable = |error| self.toolkit.mode.unavailable(search::describe(&error));
                let api = Arc::new(Api::load(self.toolkit, path).map_err(unusable)?);
                loaded.push(api.clone());
                api
            }
        };
        Ok(self.loaded.get_or_init(|| api))
    }

    fn user_flags(&self, settings: &Settings) -> Mapped {
        match self.toolkit.mode {
            Mode::Cuda => nvcc_flags::for_nvrtc(&settings.flags, &self.architecture),
            _ => nvcc_flags::for_hiprtc(&settings.flags),
        }
    }

    /// The flags that depend on the text or on the library's version.
    fn extra_flags(&self, api: &Api, unit: &Unit<'_>) -> Vec<String> {
        let mut flags: Vec<_> = unit.include_flags().collect();
        if unit.text.contains("include") || unit.settings.flags.iter().any(|flag| flag.contains("include")) {
            flags.extend(self.toolkit.header_folders(&api.path).iter().map(|folder| format!("-I{}", folder.display())));
        }
        if self.toolkit.mode == Mode::Cuda {
            let plain = !unit.settings.native && !BEYOND_MINIMAL.iter().any(|word| unit.text.contains(word));
            flags.extend((plain && flags.is_empty() && api.version >= (12, 4)).then(|| "--minimal".into()));
            // Its own cache starts the driver, and repeats ours.
            flags.extend((api.version >= (12, 9)).then(|| "--no-cache".into()));
            // nvcc's users leave host functions in their headers, which NVRTC would refuse.
            flags.extend(unit.settings.native.then(|| "-default-device".into()));
        }
        flags
    }
}

impl Toolchain for Rtc {
    fn prepare(&self, settings: &Settings) -> Result<Recipe> {
        let (tool, identity) = self.library()?.clone();
        let kept = self.user_flags(settings).kept;
        let mut flags = match self.toolkit.mode {
            Mode::Cuda => vec![format!("-arch={}", self.architecture), "--std=c++17".into()],
            _ => vec![format!("--offload-arch={}", self.architecture), "-std=c++17".into(), "-O3".into()],
        };
        let name = |flag: &str| flag.split('=').next().map(str::to_owned);
        flags.retain(|ours| !kept.iter().any(|theirs| name(theirs) == name(ours)));
        flags.extend(kept);
        Ok(Recipe { tool, identity, flags, ..Recipe::default() })
    }

    fn pending_load(&self) -> Option<Box<dyn FnOnce() + Send + '_>> {
        // The compile reports a failure to load.
        self.loaded.get().is_none().then(|| Box::new(|| drop(self.api())) as _)
    }

    fn compile(&self, recipe: &Recipe, unit: &Unit<'_>) -> Result<Output> {
        let (api, compiler) = (self.api()?, self.toolkit.compiler);
        let dropped = self.user_flags(unit.settings).dropped;
        if !dropped.is_empty() {
            log::warn!("{compiler} has no use for these flags, which were dropped: {}", dropped.join(", "));
        }
        let mut flags = recipe.flags.clone();
        flags.extend(self.extra_flags(api, unit).into_iter().filter(|flag| !recipe.flags.contains(flag)));
        unit.announce(recipe, &flags);
        let c_string =
            |text: &str| CString::new(text).map_err(|_| Error::Invalid(format!("{compiler} cannot read a NUL")));
        let flags = flags.iter().map(|flag| c_string(flag)).collect::<Result<Vec<_>>>()?;
        api.run(&c_string(unit.text)?, &flags).map_err(|log| Error::Compiler { compiler: compiler.into(), log })
    }
}

impl Api {
    fn load(toolkit: &Toolkit, path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the vendor's library is sound to load and is never unloaded, and each type is that of its header.
        unsafe {
            let library = Library::open(Some(path), libc::RTLD_LAZY | libc::RTLD_NODELETE)?;
            macro_rules! function {
                ($name:expr) => {
                    *library.get(format!("{}{}", toolkit.prefix, $name))?
                };
            }
            let code = if toolkit.mode == Mode::Cuda { "GetCUBIN" } else { "GetCode" };
            let get_version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int = function!("Version");
            let mut version = (0, 0);
            get_version(&raw mut version.0, &raw mut version.1);
            if toolkit.mode == Mode::Cuda {
                // NVRTC asks the loader for this by name, which fails if the toolkit is not on the loader's path.
                let builtins = path.with_file_name(format!("libnvrtc-builtins.so.{}.{}", version.0, version.1));
                let _ = Library::open(Some(&builtins), libc::RTLD_LAZY | libc::RTLD_NODELETE);
            }
            Ok(Self {
                path: path.into(),
                version,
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
    fn run(&self, text: &CStr, flags: &[CString]) -> Result<Output, String> {
        // hipRTC refuses a header that is empty.
        let headers = BUILT_IN_HEADERS.iter().map(|name| (*name, c"\n"));
        let headers = headers.chain([c"stdint.h", c"cstdint"].map(|name| (name, INTEGER_TYPES)));
        let (names, headers): (Vec<_>, Vec<_>) = headers.map(|(name, text)| (name.as_ptr(), text.as_ptr())).unzip();
        let flags: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
        let mut program = ptr::null_mut();
        // SAFETY: the strings end in NULs and outlive the program, the counts are the arrays', and the program is
        // destroyed once, after its last use.
        unsafe {
            let (text, name, count) = (text.as_ptr(), c"kernel".as_ptr(), names.len() as c_int);
            self.check((self.create)(&raw mut program, text, name, count, headers.as_ptr(), names.as_ptr()))?;
            let compiled = self.check((self.compile)(program, flags.len() as c_int, flags.as_ptr()));
            let log = self.get(&self.log, program).unwrap_or_default();
            let code = compiled.and_then(|()| self.get(&self.code, program));
            (self.destroy)(&raw mut program);
            let log = String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).to_owned();
            match code {
                Ok(code) => Ok(Output { code, log, ..Output::default() }),
                Err(status) => Err(if log.is_empty() { status } else { log }),
            }
        }
    }

    /// # Safety
    ///
    /// The program is live.
    unsafe fn get(&self, getter: &Getter, program: Program) -> Result<Vec<u8>, String> {
        let mut size = 0;
        // SAFETY: the caller's promise.
        self.check(unsafe { (getter.size)(program, &raw mut size) })?;
        let mut bytes = vec![0; size + 1];
        // SAFETY: the vector has that size, and room for a final NUL whether or not the size counts it.
        self.check(unsafe { (getter.bytes)(program, bytes.as_mut_ptr()) })?;
        bytes.truncate(size);
        Ok(bytes)
    }

    fn check(&self, status: c_int) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it returns a static string for any status.
        Err(unsafe { CStr::from_ptr((self.describe)(status)) }.to_string_lossy().into())
    }
}
