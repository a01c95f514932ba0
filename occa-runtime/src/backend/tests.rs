//! Watches the boundary with each back end: what is made, what is released, and what a failure leaves behind.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::{Backend, Command, Kind, Raw};
use crate::context::Context;
use crate::options::DeviceSpec;
use crate::toolchain::Toolchain;
use crate::{Binary, Device, DeviceInfo, Error, Mode, Options, Resources, Result, Source};

#[path = "../../tests/runtime/support/skipping.rs"]
mod skipping;
#[path = "../../tests/runtime/support/workout.rs"]
mod workout;

/// Passes each call on to a real back end, but for the one that is to fail.
struct Spy {
    real: Rc<dyn Backend>,
    calls: Cell<usize>,
    fail_at: Option<usize>,
    alive: RefCell<Vec<(Kind, Raw)>>,
    unloads: Cell<usize>,
}

impl Spy {
    fn new(real: &Rc<dyn Backend>, fail_at: Option<usize>) -> Rc<Self> {
        let (calls, alive, unloads) = Default::default();
        Rc::new(Self { real: real.clone(), calls, fail_at, alive, unloads })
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
        wait_in_stream(stream: Raw, event: Raw) -> ();
        wait_on_host(event: Raw) -> ();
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

    unsafe fn finish(&self, stream: Raw) -> Result<()> {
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

fn back_ends() -> impl Iterator<Item = Rc<dyn Backend>> {
    Mode::ALL.iter().filter_map(|mode| {
        let real = DeviceSpec::parse(mode.name()).and_then(|spec| super::open(&spec));
        let usable = |real| Spy::new(&real, None).device()?.compiler().tool().map(|_| real);
        skipping::skip(mode.name(), real.and_then(usable))
    })
}

/// OCCA #624: each sub-kernel of a kernel with several blocks unloaded the module that they shared.
#[test]
fn one_module_freed_once() -> Result<()> {
    let source = Source::text("kernels.okl", include_str!("../../tests/runtime/kernels.okl"));
    for real in back_ends() {
        for mut order in 0..5 * 4 * 3 * 2 {
            let spy = Spy::new(&real, None);
            let device = spy.device()?;
            let module = device.build_module(&source, &Options::new())?;
            let (kernel, sibling) = (module.kernel("doubleThenAdd")?, module.kernel("axpy")?);
            // SAFETY: the memory holds one element.
            unsafe { kernel.launch((1, 1, &device.zeros::<i32>(1)?)) }?;

            let mut handles: Vec<Box<dyn Any>> =
                vec![Box::new(kernel.clone()), Box::new(kernel), Box::new(sibling), Box::new(module), Box::new(device)];
            for left in (1..=handles.len()).rev() {
                assert!(spy.unloads.get() == 0 || handles.iter().all(|handle| handle.is::<Device>()));
                drop(handles.remove(order % left));
                order /= left;
            }
            assert_eq!((spy.unloads.get(), spy.alive.take()), (1, vec![]), "on {}", real.info());
        }
    }
    Ok(())
}

#[test]
fn a_failure_at_any_call_leaks_nothing_and_frees_nothing_twice() -> Result<()> {
    for real in back_ends() {
        let whole = Spy::new(&real, None);
        assert_eq!(workout::run(&whole.device()?, &Options::new())?, [15, 15]);
        for call in 0..whole.calls.get() {
            let spy = Spy::new(&real, Some(call));
            match spy.device().and_then(|device| workout::run(&device, &Options::new())) {
                Ok(result) => assert_eq!(result, [15, 15], "call {call} on {}", real.info()),
                Err(error) => assert_eq!(error.to_string(), "a call failed: injected"),
            }
            assert_eq!(spy.alive.take(), [], "call {call} on {}", real.info());
        }
    }
    Ok(())
}
