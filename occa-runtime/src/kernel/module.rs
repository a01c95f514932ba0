//! Loaded code.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::CString;
use std::fmt;
use std::rc::Rc;

use okl_codegen::Block;

use super::{Assertions, Entry, Kernel, Loaded, Signature};
use crate::backend::{Handle, Kind, Raw};
use crate::build::check_limits;
use crate::context::Context;
use crate::memory::Buffer;
use crate::stream::{Queue, Tracked};
use crate::toolchain::processor;
use crate::tune::schedules::OnlineTuner;
use crate::{Binary, Error, Result};

/// The kernels of one file, loaded on a device. It is unloaded once, when it, its kernels and their work are all gone.
#[derive(Clone)]
pub struct Module {
    code: Rc<Tracked<Code>>,
    binary: Binary,
    context: Rc<Context>,
}

/// The driver's module, and the functions that have been looked up in it, which are released first.
pub(crate) struct Code {
    functions: RefCell<HashMap<String, Handle>>,
    assertions: Option<Rc<Assertions>>,
    module: Handle,
    /// A driver may go on reading the bytes that it loaded.
    binary: Binary,
}

impl Code {
    /// Keeps the code loaded for the commands that follow on `queue`.
    #[inline]
    pub fn hold(code: &Rc<Tracked<Self>>, context: &Context, queue: &Rc<Queue>) -> Result<()> {
        match &mut *context.tape.borrow_mut() {
            Some(tape) => tape.hold(code),
            None => code.hold(queue)?,
        }
        Ok(())
    }

    /// The block that `function` is the entry point of, with its binary, if it has been looked up here.
    pub fn block_of(&self, function: Raw) -> Option<(&Binary, &Block)> {
        let functions = self.functions.borrow();
        let mut blocks = self.binary.plans()?.iter().flat_map(|plan| &plan.blocks);
        let block = blocks.find(|block| functions.get(&block.entry).is_some_and(|known| known.raw() == function))?;
        Some((&self.binary, block))
    }

    fn function(&self, name: &str) -> Result<Option<Raw>> {
        let backend = self.module.backend();
        let mut functions = self.functions.borrow_mut();
        if !functions.contains_key(name) {
            let Ok(symbol) = CString::new(name) else { return Ok(None) };
            // SAFETY: the module is live.
            let Some(raw) = unsafe { backend.function(self.module.raw(), &symbol) }? else { return Ok(None) };
            functions.insert(name.into(), Handle::own(backend, Kind::Function, raw));
        }
        Ok(Some(functions[name].raw()))
    }

    /// An entry point of which only the driver knows anything.
    fn entry(&self, function: Raw) -> Result<Entry> {
        Ok(Entry {
            function,
            coarse_grained_function: None,
            dynamic_shared_bytes: 0,
            starts_early: false,
            assertions: None,
            // SAFETY: the function is live.
            resources: unsafe { self.module.backend().resources(function) }?,
            checked_lanes: [0; 3].into(),
        })
    }

    /// The entry point of an OKL kernel's sub-kernel.
    fn planned_entry(&self, planned: &Block) -> Result<Entry> {
        let find = |symbol: &str| {
            let lost = || Error::driver("loading a kernel", format!("the driver finds no `{symbol}` in it"));
            self.function(symbol)?.ok_or_else(lost)
        };
        let mut entry = self.entry(find(&planned.entry)?)?;
        entry.starts_early = planned.starts_early;
        if let Some(symbol) = &planned.coarse_grained_entry {
            entry.coarse_grained_function = Some(find(symbol)?);
        }
        if planned.dynamic_shared_bytes > 0 {
            // SAFETY: the function is live.
            unsafe { self.module.backend().allow_dynamic_shared(entry.function, planned.dynamic_shared_bytes) }?;
            entry.dynamic_shared_bytes = planned.dynamic_shared_bytes;
            entry.resources.shared_bytes = Some(entry.resources.shared_bytes.unwrap_or(0) + entry.dynamic_shared_bytes);
        }
        if !planned.assertions.is_empty() {
            entry.assertions.clone_from(&self.assertions);
        }
        Ok(entry)
    }
}

impl Module {
    pub(crate) fn load(context: &Rc<Context>, binary: &Binary) -> Result<Self> {
        let backend = &context.backend;
        let device = &context.info;
        if binary.mode() != device.mode {
            return Err(Error::Binary(format!("it was built for {}, but the device is {device}", binary.mode())));
        }
        if !backend.can_run(binary.architecture()) {
            let built = binary.architecture();
            let has = &device.architecture;
            return Err(Error::Binary(format!("it was built for {built}, but the device is {has}")));
        }
        if let Some(missing) = processor::missing_features(&binary.metadata().features) {
            return Err(Error::Binary(missing));
        }
        check_limits(binary.plans().unwrap_or_default(), context.compiler.target())?;
        let assertions = Assertions::of(binary, backend)?;
        // SAFETY: a binary holds a toolchain's output, and this one suits the device.
        let module = Handle::own(backend, Kind::Module, unsafe { backend.load(binary) }?);
        let code = Code { functions: RefCell::default(), assertions, module, binary: binary.clone() };
        Ok(Self { code: Rc::new(Tracked::new(code)), binary: binary.clone(), context: context.clone() })
    }

    /// One of its kernels.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(Kernel::new(&self.context, self.resolve(name)?))
    }

    /// An entry point that has no plan, with the code that must outlive it.
    pub(crate) fn into_function(self, name: &str) -> Result<(Rc<Tracked<Code>>, Raw)> {
        let function = self.resolve(name)?.entries[0].function;
        Ok((self.code, function))
    }

    pub(crate) fn resolve(&self, name: &str) -> Result<Rc<Loaded>> {
        let missing = || {
            let found = self.binary.plans().unwrap_or_default().iter().map(|plan| plan.name.clone()).collect();
            Error::NoSuchKernel { wanted: name.into(), found }
        };
        let (plan, entries) = match self.binary.plans() {
            None => (None, vec![self.code.entry(self.code.function(name)?.ok_or_else(missing)?)?]),
            Some(plans) => {
                let position = plans.iter().position(|plan| plan.name == name).ok_or_else(missing)?;
                let plan = &plans[position];
                let entries = plan.blocks.iter().map(|block| self.code.planned_entry(block)).collect::<Result<_>>()?;
                (Some((position, Signature::of(plan))), entries)
            }
        };
        let partial_results = self.partial_results(name)?;
        if let Some(profiler) = &self.context.profiler {
            let sub_kernels = plan.as_ref().and_then(|(position, _)| Some(&self.binary.plans()?[*position].blocks));
            for (index, entry) in entries.iter().enumerate() {
                let label = match sub_kernels {
                    Some(several) if several.len() > 1 => format!("{name} (line {})", several[index].line),
                    _ => name.into(),
                };
                profiler.name_function(entry.function, label, &self.binary);
            }
        }
        let code = self.code.clone();
        let binary = self.binary.clone();
        let tuner = plan.as_ref().and_then(|(position, _)| OnlineTuner::new(&binary, &binary.plans()?[*position]));
        Ok(Rc::new(Loaded {
            tuner: tuner.map(Box::new),
            name: name.into(),
            code,
            binary,
            partial_results,
            plan,
            evaluator: RefCell::default(),
            entries,
        }))
    }

    /// The memory that the kernel's reductions need, if any.
    fn partial_results(&self, name: &str) -> Result<Option<Rc<Buffer>>> {
        let plans = self.binary.plans().unwrap_or_default();
        let Some(plan) = plans.iter().find(|plan| plan.name == name && plan.scratch_bytes > 0) else { return Ok(None) };
        self.context.unrecorded(|| Buffer::allocate(&self.context, plan.scratch_bytes as usize)).map(Some)
    }

    /// What was loaded: its kernels' signatures, its warnings, and its bytes for export.
    pub fn binary(&self) -> &Binary {
        &self.binary
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module").field(&self.binary).finish()
    }
}
