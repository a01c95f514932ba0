//! Watches the boundary with each back end: what is made, what is released, and what a failure leaves behind.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Backend, Command, Kind, Raw};
use crate::context::Context;
use crate::options::DeviceSpec;
use crate::toolchain::Toolchain;
use crate::{Binary, Device, DeviceInfo, Error, Mode, Options, Resources, Result, Source};

#[path = "../../tests/runtime/support/workout.rs"]
mod workout;

/// Passes each call on to a real back end, but for the one that is to fail.
struct Spy {
    real: Rc<dyn Backend>,
    calls: Cell<usize>,
    fail_at: Option<usize>,
    alive: RefCell<Vec<(Kind, Raw)>>,
    unloads: Cell<usize>,
    /// How often a stream or the host was made to wait.
    waits: Cell<usize>,
}

impl Spy {
    fn new(real: &Rc<dyn Backend>, fail_at: Option<usize>) -> Rc<Self> {
        Rc::new(Self {
            real: real.clone(),
            calls: Cell::new(0),
            fail_at,
            alive: RefCell::default(),
            unloads: Cell::new(0),
            waits: Cell::new(0),
        })
    }

    fn device(self: &Rc<Self>) -> Result<Device> {
        Ok(Device { context: Context::new(self.clone(), Options::new())? })
    }

    fn pass(&self) -> Result<&dyn Backend> {
        let call = self.calls.replace(self.calls.get() + 1);
        if self.fail_at == Some(call) { Err(Error::driver("a call", "injected")) } else { Ok(&*self.real) }
    }

    fn made(&self, kind: Kind, raw: Raw) -> Raw {
        self.alive.borrow_mut().push((kind, raw));
        raw
    }

    fn position(&self, kind: Kind, raw: Raw) -> usize {
        self.alive.borrow().iter().position(|&live| live == (kind, raw)).expect("a handle is used after its release")
    }
}

/// Methods that make no handle.
macro_rules! pass_on {
    ($($name:ident($($parameter:ident: $type:ty),*) -> $result:ty;)*) => {$(
        unsafe fn $name(&self, $($parameter: $type),*) -> Result<$result> {
            // SAFETY: the caller's promise, passed on.
            unsafe { self.pass()?.$name($($parameter),*) }
        }
    )*};
}

#[expect(clippy::undocumented_unsafe_blocks, reason = "each passes its caller's promise on")]
impl Backend for Spy {
    pass_on! {
        submit(stream: Raw, command: &Command<'_>) -> ();
        has_happened(event: Raw) -> bool;
        elapsed(start: Raw, end: Raw) -> Duration;
        resources(function: Raw) -> Resources;
    }

    fn info(&self) -> &DeviceInfo {
        self.real.info()
    }

    fn toolchain(&self) -> Result<Arc<dyn Toolchain>> {
        self.pass()?.toolchain()
    }

    fn context(&self) -> Raw {
        self.real.context()
    }

    fn allocate(&self, bytes: usize) -> Result<Raw> {
        Ok(self.made(Kind::Buffer, self.pass()?.allocate(bytes)?))
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<(Raw, *mut u8)> {
        self.pass()?.allocate_pinned(bytes).map(|(raw, address)| (self.made(Kind::Pinned, raw), address))
    }

    fn create_stream(&self) -> Result<Raw> {
        Ok(self.made(Kind::Stream, self.pass()?.create_stream()?))
    }

    unsafe fn wait_in_stream(&self, stream: Raw, event: Raw) -> Result<()> {
        self.waits.update(|waits| waits + 1);
        unsafe { self.pass()?.wait_in_stream(stream, event) }
    }

    unsafe fn wait_on_host(&self, event: Raw) -> Result<()> {
        self.waits.update(|waits| waits + 1);
        unsafe { self.pass()?.wait_on_host(event) }
    }

    unsafe fn finish(&self, stream: Raw) -> Result<()> {
        self.waits.update(|waits| waits + 1);
        self.position(Kind::Stream, stream);
        unsafe { self.real.finish(stream) }.and(self.pass().map(drop))
    }

    unsafe fn record_event(&self, stream: Raw) -> Result<Raw> {
        Ok(self.made(Kind::Event, unsafe { self.pass()?.record_event(stream) }?))
    }

    unsafe fn load(&self, binary: &Binary) -> Result<Raw> {
        Ok(self.made(Kind::Module, unsafe { self.pass()?.load(binary) }?))
    }

    unsafe fn function(&self, module: Raw, name: &CStr) -> Result<Option<Raw>> {
        self.position(Kind::Module, module);
        Ok(unsafe { self.pass()?.function(module, name) }?.map(|raw| self.made(Kind::Function, raw)))
    }

    unsafe fn build_graph(&self, commands: &mut dyn Iterator<Item = Command<'_>>) -> Result<Option<Raw>> {
        Ok(unsafe { self.pass()?.build_graph(commands) }?.map(|raw| self.made(Kind::Graph, raw)))
    }

    unsafe fn release(&self, kind: Kind, raw: Raw) -> Result<()> {
        let position = self.position(kind, raw);
        self.alive.borrow_mut().swap_remove(position);
        self.unloads.set(self.unloads.get() + usize::from(kind == Kind::Module));
        unsafe { self.real.release(kind, raw) }.and(self.pass().map(drop))
    }
}

/// Makes a test for each back end out of each named `fn(&Rc<dyn Backend>) -> Result<()>`.
macro_rules! on_every_back_end {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            on_every_back_end!(@ $test: serial Serial, openmp OpenMp, cuda Cuda, hip Hip, opencl OpenCl, sycl Sycl);
        }
    )*};
    (@ $test:ident: $($name:ident $mode:ident),*) => {$(
        #[test]
        fn $name() -> crate::Result<()> {
            super::run_on(crate::Mode::$mode, super::$test)
        }
    )*};
}

on_every_back_end!(
    one_module_freed_once,
    a_failure_at_any_call_leaks_nothing_and_frees_nothing_twice,
    a_copy_waits_only_for_kernels_on_its_own_slice,
);

fn run_on(mode: Mode, test: fn(&Rc<dyn Backend>) -> Result<()>) -> Result<()> {
    // PoCL before 6.0 can abort when two threads run the same kernel.
    static OPENCL: Mutex<()> = Mutex::new(());
    let _turn = (mode == Mode::OpenCl).then(|| OPENCL.lock());
    let open = || {
        let real = super::open(&DeviceSpec::parse(mode.name())?)?;
        Spy::new(&real, None).device()?.compiler().tool()?;
        Ok(real)
    };
    match open() {
        Err(reason @ Error::Unavailable { .. }) => okl_testing::skip(mode.name(), reason),
        real => test(&real?),
    }
}

fn kernels() -> Source {
    Source::text("kernels.okl", include_str!("../../tests/runtime/kernels.okl"))
}

/// OCCA #624: each sub-kernel of a kernel unloaded the module that they shared.
fn one_module_freed_once(real: &Rc<dyn Backend>) -> Result<()> {
    for mut order in 0..5 * 4 * 3 * 2 {
        let spy = Spy::new(real, None);
        let device = spy.device()?;
        let module = device.build_module(kernels(), &Options::new())?;
        let kernel = module.kernel("doubleThenAdd")?;
        let sibling = module.kernel("axpy")?;
        // SAFETY: the memory holds one element.
        unsafe { kernel.launch((1, 1, &device.zeros::<i32>(1)?)) }?;

        let mut handles: Vec<Box<dyn Any>> =
            vec![Box::new(kernel.clone()), Box::new(kernel), Box::new(sibling), Box::new(module), Box::new(device)];
        for left in (1..=handles.len()).rev() {
            assert!(spy.unloads.get() == 0 || handles.iter().all(|handle| handle.is::<Device>()));
            drop(handles.remove(order % left));
            order /= left;
        }
        assert_eq!(spy.unloads.get(), 1);
        assert_eq!(spy.alive.take(), []);
    }
    Ok(())
}

fn a_failure_at_any_call_leaks_nothing_and_frees_nothing_twice(real: &Rc<dyn Backend>) -> Result<()> {
    let whole = Spy::new(real, None);
    assert_eq!(workout::run(&whole.device()?, &Options::new())?, [15, 15]);
    for call in 0..whole.calls.get() {
        let spy = Spy::new(real, Some(call));
        match spy.device().and_then(|device| workout::run(&device, &Options::new())) {
            Ok(result) => assert_eq!(result, [15, 15], "call {call}"),
            Err(error) => assert_eq!(error.to_string(), "a call failed: injected"),
        }
        assert_eq!(spy.alive.take(), [], "call {call}");
    }
    Ok(())
}

/// The driver is free to overlap a copy with a kernel if nothing is made to wait between them.
fn a_copy_waits_only_for_kernels_on_its_own_slice(real: &Rc<dyn Backend>) -> Result<()> {
    let spy = Spy::new(real, None);
    let device = spy.device()?;
    let kernel = device.build_module(kernels(), &Options::new())?.kernel("slowIota")?;
    let memory = device.zeros::<i32>(128)?;
    let interior = memory.slice(..64)?;
    let halo = memory.slice(64..)?;
    let copies = device.create_stream()?;
    let [first_buffer, second_buffer] = [device.pinned(64)?, device.pinned(64)?];
    device.finish()?;
    spy.waits.set(0);

    // SAFETY: the slice holds 64 elements.
    unsafe { kernel.launch((64, 0, &interior)) }?;
    let _beside_the_kernel = copies.write(&halo, first_buffer)?;
    assert_eq!(spy.waits.get(), 0);

    // On the CPU, the kernel has finished by the time that its launch returns.
    let _after_the_kernel = copies.write(&interior, second_buffer)?;
    assert_eq!(spy.waits.get(), usize::from(!device.mode().is_host()));
    Ok(())
}
