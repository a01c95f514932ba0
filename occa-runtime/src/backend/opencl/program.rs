//! The driver as a compiler.

use std::ffi::{CStr, CString};
use std::{mem, ptr};

use okl_codegen::UNSAFE_ON_POCL;
use opencl3::device::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
use opencl3::program::{self as cl, CL_PROGRAM_BINARIES, CL_PROGRAM_BUILD_LOG};

use super::device::Context;
use super::failed;
use crate::backend::Raw;
use crate::options::Settings;
use crate::toolchain::{Output, Recipe, Toolchain, Unit};
use crate::{Error, Result};

/// Releases a program unless it is handed on.
struct Program(Raw);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: this is the program's only reference.
        let _ = unsafe { cl::release_program(self.0) };
    }
}

impl Context {
    /// # Safety
    ///
    /// `code` is a binary that this kind of device and driver made.
    pub unsafe fn load(&self, code: &[u8]) -> Result<Raw> {
        // SAFETY: the caller's promise.
        let program = unsafe { cl::create_program_with_binary(self.raw, &[self.device.id()], &[code]) };
        let program = Program(program.map_err(failed("clCreateProgramWithBinary"))?);
        self.build(&program, c"")?;
        Ok(mem::ManuallyDrop::new(program).0)
    }

    /// Returns the log.
    fn build(&self, program: &Program, options: &CStr) -> Result<String> {
        let built = cl::build_program(program.0, &[self.device.id()], options, None, ptr::null_mut());
        let log = cl::get_program_build_info(program.0, self.device.id(), CL_PROGRAM_BUILD_LOG).map(String::from);
        let log = log.unwrap_or_default().trim_matches(['\0', '\n', ' ']).to_owned();
        match built {
            Ok(()) => Ok(log),
            Err(code) if log.is_empty() => Err(failed("clBuildProgram")(code)),
            Err(_) => Err(Error::Compiler { compiler: format!("OpenCL's compiler for {}", self.info.name), log }),
        }
    }
}

impl Toolchain for Context {
    fn prepare(&self, settings: &Settings) -> Result<Recipe> {
        let given =
            |starts: &[&str]| settings.flags.iter().any(|flag| starts.iter().any(|start| flag.starts_with(start)));
        let mut flags = Vec::new();
        flags.extend((!given(&["-cl-std="])).then(|| "-cl-std=CL1.2".into()));
        // Every other back end rounds these correctly.
        let can_round = self.device.single_fp_config().is_ok_and(|has| has & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0);
        if can_round && !given(&["-cl-fast-relaxed-math", "-cl-unsafe-math"]) {
            flags.push("-cl-fp32-correctly-rounded-divide-sqrt".into());
        }
        // Some drivers print their warnings, which in generated code are of no use to anyone.
        flags.extend((!settings.native).then(|| "-w".into()));
        flags.extend_from_slice(&settings.flags);
        let identity = self.device.version().unwrap_or_default();
        Ok(Recipe { tool: "the driver".into(), identity, flags, ..Recipe::default() })
    }

    /// Many drivers state the standard's minimum of 1,024 bytes and take more. Those for CPUs have no real limit.
    fn max_parameter_bytes(&self) -> Option<u64> {
        let stated = self.device.max_parameter_size().ok()? as u64;
        self.info.is_gpu.then_some(stated.max(4096))
    }

    fn compile(&self, recipe: &Recipe, unit: &Unit<'_>) -> Result<Output> {
        let quoted = |flag: String| match flag.strip_prefix("-I") {
            _ if !flag.contains(char::is_whitespace) => flag,
            Some(folder) => format!("-I \"{folder}\""),
            None => format!("\"{flag}\""),
        };
        let mut flags: Vec<_> = recipe.flags.iter().cloned().chain(unit.include_flags()).map(quoted).collect();
        let is_pocl = recipe.identity.to_ascii_lowercase().contains("pocl");
        flags.extend((is_pocl && unit.text.contains(UNSAFE_ON_POCL)).then(|| "-cl-opt-disable".into()));
        unit.announce(recipe, &flags);
        let options =
            CString::new(flags.join(" ")).map_err(|_| Error::Invalid("a compiler flag holds a NUL".into()))?;
        // Some drivers' own caches do not notice an edited header.
        let text = format!("{}\n\n// {}\n", unit.text, unit.fingerprint);
        let program = cl::create_program_with_source(self.raw, &[&text]).map_err(failed("clCreateProgramWithSource"));
        let program = Program(program?);
        let log = self.build(&program, &options)?;
        // In a context of several devices, ours is the only one that has a binary.
        let binaries = cl::get_program_info(program.0, CL_PROGRAM_BINARIES).map_err(failed("clGetProgramInfo"))?;
        let code = binaries.to_vec_vec_uchar().into_iter().find(|code| !code.is_empty());
        let code = code.ok_or_else(|| Error::driver("clGetProgramInfo", "the program has no binary"))?;
        Ok(Output { code, log, ..Output::default() })
    }
}
