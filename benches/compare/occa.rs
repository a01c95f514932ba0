//! An installed OCCA, reached through `occa_bridge.cpp`, which is compiled against it when the benchmark starts.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::{fs, ptr};

use anyhow::{Context, Result, bail, ensure};
use occa_runtime::DeviceInfo;

use crate::arguments::{Argument, Type};
use crate::case::Build;

type Object = *mut c_void;
type Text = *const c_char;
type Free = unsafe extern "C" fn(Object);

pub struct Library {
    open_device: unsafe extern "C" fn(Text, *mut Object) -> Text,
    mode_of: unsafe extern "C" fn(Object) -> Text,
    build_kernel: unsafe extern "C" fn(Object, Text, Text, Text, *mut Object) -> Text,
    upload: unsafe extern "C" fn(Object, *const u8, usize, *mut Object) -> Text,
    download: unsafe extern "C" fn(Object, *mut u8) -> Text,
    launch_and_finish: unsafe extern "C" fn(Object, Object, *const RawArgument, usize, u32) -> Text,
    free_device: Free,
    free_kernel: Free,
    free_memory: Free,
}

#[repr(C)]
struct RawArgument {
    kind: Type,
    number: f64,
    memory: Object,
}

/// An object of the bridge's, with the function that deletes it.
struct Owned(Object, Free);

pub struct Device<'a> {
    library: &'a Library,
    device: Owned,
}

pub struct Kernel<'a> {
    device: &'a Device<'a>,
    kernel: Owned,
}

/// A kernel with its arguments on the device.
pub struct Call<'a> {
    kernel: Kernel<'a>,
    arguments: Vec<RawArgument>,
    /// The arrays by their positions among the arguments, each with its size in bytes.
    arrays: HashMap<usize, (Owned, usize)>,
}

impl Library {
    pub fn load(installation: &Path, scratch: &Path) -> Result<Self> {
        let source = scratch.join("occa_bridge.cpp");
        let bridge = scratch.join("occa_bridge.so");
        fs::write(&source, include_str!("occa_bridge.cpp"))?;
        let lib = std::path::absolute(installation.join("lib"))?;
        let mut compiler = Command::new("c++");
        compiler.args(["-std=c++17", "-O2", "-fPIC", "-shared", "-I"]).arg(installation.join("include"));
        compiler.arg(&source).arg("-L").arg(&lib).args(["-locca", "-Xlinker", "-rpath", "-Xlinker"]).arg(&lib);
        let status = compiler.arg("-o").arg(&bridge).status().context("cannot run c++")?;
        ensure!(status.success(), "cannot compile against the OCCA in {}", installation.display());

        // SAFETY: the fields have the types that the bridge declares. It is never unloaded, which OpenMP's threads
        // would not survive.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(&bridge)?));
            Ok(Self {
                open_device: *library.get("open_device")?,
                mode_of: *library.get("mode_of")?,
                build_kernel: *library.get("build_kernel")?,
                upload: *library.get("upload")?,
                download: *library.get("download")?,
                launch_and_finish: *library.get("launch_and_finish")?,
                free_device: *library.get("free_device")?,
                free_kernel: *library.get("free_kernel")?,
                free_memory: *library.get("free_memory")?,
            })
        }
    }

    pub fn open(&self, info: &DeviceInfo) -> Result<Device<'_>> {
        let properties = CString::new(info.properties())?;
        // SAFETY: the string outlives the call.
        let device = Owned::make(self.free_device, |out| unsafe { (self.open_device)(properties.as_ptr(), out) })?;
        // SAFETY: the device is live, and owns the name.
        let mode = unsafe { CStr::from_ptr((self.mode_of)(device.0)) };
        // Asked for a mode that it lacks, OCCA opens Serial.
        ensure!(mode.to_bytes() == info.mode.name().as_bytes(), "this OCCA was built without {}", info.mode);
        Ok(Device { library: self, device })
    }
}

impl Device<'_> {
    pub fn build(&self, build: &Build) -> Result<Kernel<'_>> {
        let file = CString::new(std::path::absolute(&build.file)?.as_os_str().as_bytes())?;
        let name = CString::new(&*build.kernel)?;
        let properties = CString::new(&*build.properties)?;
        // SAFETY: the device is live, and the strings outlive the call.
        let kernel = Owned::make(self.library.free_kernel, |out| unsafe {
            (self.library.build_kernel)(self.device.0, file.as_ptr(), name.as_ptr(), properties.as_ptr(), out)
        })?;
        Ok(Kernel { device: self, kernel })
    }
}

impl<'a> Kernel<'a> {
    pub fn bind(self, arguments: &[Argument]) -> Result<Call<'a>> {
        let Device { library, device } = self.device;
        let mut call = Call { kernel: self, arguments: Vec::new(), arrays: HashMap::new() };
        for (position, argument) in arguments.iter().enumerate() {
            call.arguments.push(match argument {
                &Argument::Number(kind, number) => RawArgument { kind, number, memory: ptr::null_mut() },
                Argument::Array(array) => {
                    // SAFETY: the device is live, and the copy has finished with the bytes when it returns.
                    let upload =
                        |out| unsafe { (library.upload)(device.0, array.bytes.as_ptr(), array.bytes.len(), out) };
                    let owned = Owned::make(library.free_memory, upload)?;
                    let memory = owned.0;
                    call.arrays.insert(position, (owned, array.bytes.len()));
                    RawArgument { kind: Type::Int, number: 0.0, memory }
                }
            });
        }
        Ok(call)
    }
}

impl Call<'_> {
    pub fn run(&self, launches: u32) -> Result<()> {
        let Kernel { device: Device { library, device }, kernel } = &self.kernel;
        let arguments = self.arguments.as_ptr();
        let count = self.arguments.len();
        // SAFETY: every object is live. The suite's author promises that the kernel stays within its arguments.
        check(unsafe { (library.launch_and_finish)(device.0, kernel.0, arguments, count, launches) })
    }

    /// The argument at this position, which must be an array.
    pub fn read(&self, position: usize) -> Result<Vec<u8>> {
        let (memory, bytes) = &self.arrays[&position];
        let mut host = vec![0; *bytes];
        // SAFETY: the memory is live, and `host` is of its size.
        check(unsafe { (self.kernel.device.library.download)(memory.0, host.as_mut_ptr()) })?;
        Ok(host)
    }
}

impl Owned {
    fn make(free: Free, make: impl FnOnce(*mut Object) -> Text) -> Result<Self> {
        let mut object = ptr::null_mut();
        check(make(&raw mut object))?;
        Ok(Self(object, free))
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the function is the one for this object, which nothing uses after this.
        unsafe { (self.1)(self.0) }
    }
}

fn check(error: Text) -> Result<()> {
    if !error.is_null() {
        // SAFETY: the bridge returns null or a C string that lasts until its next call.
        bail!("OCCA: {}", unsafe { CStr::from_ptr(error) }.to_string_lossy());
    }
    Ok(())
}
