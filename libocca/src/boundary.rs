//! What crosses between Rust and C++: strings, failures and objects.

use std::any::Any;
use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::ptr;

use occa_runtime::{Error, Result};

/// A string that C++ owns and gives back to [`okl_text_free`]. As a function's result, null means success.
#[repr(transparent)]
pub struct Text(*mut c_char);

impl Text {
    const NONE: Self = Self(ptr::null_mut());

    pub fn new(text: impl Into<Vec<u8>>) -> Self {
        let mut bytes = text.into();
        // A message can quote a source file, which may hold any byte.
        bytes.retain(|&byte| byte != 0);
        Self(CString::new(bytes).unwrap_or_default().into_raw())
    }
}

#[unsafe(no_mangle)]
extern "C" fn okl_text_free(text: Text) {
    if !text.0.is_null() {
        // SAFETY: it came from `Text::new`, and is freed once.
        drop(unsafe { CString::from_raw(text.0) });
    }
}

/// A string that C++ lends for the length of a call. It is never null.
#[repr(transparent)]
pub struct Borrowed(*const c_char);

impl Borrowed {
    fn bytes(&self) -> &[u8] {
        // SAFETY: C++ passes the `c_str()` of a string that outlives the call.
        unsafe { CStr::from_ptr(self.0) }.to_bytes()
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.bytes()))
    }

    pub fn as_str(&self) -> Result<&str> {
        let bytes = self.bytes();
        str::from_utf8(bytes).map_err(|_| Error::Invalid(format!("`{}` is not UTF-8", bytes.escape_ascii())))
    }
}

/// Where a function puts the object that it makes. C++ starts it as null.
pub type Made<'a, T> = &'a mut Option<Box<T>>;

/// Runs `work`, and turns its failure or its panic into a message.
#[inline]
pub fn attempt(work: impl FnOnce() -> Result<()>) -> Text {
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => Text::NONE,
        Ok(Err(error)) => Text::new(error.to_string()),
        Err(payload) => Text::new(describe_panic(&*payload)),
    }
}

/// Runs `work`, and hands the object that it makes to C++.
pub fn make<T>(made: Made<'_, T>, work: impl FnOnce() -> Result<T>) -> Text {
    attempt(|| {
        *made = Some(Box::new(work()?));
        Ok(())
    })
}

/// Drops an object for a C++ destructor, which has no way to report a panic. The panic hook has printed it.
pub fn release<T>(object: Box<T>) {
    let _ = panic::catch_unwind(AssertUnwindSafe(|| drop(object)));
}

#[cold]
fn describe_panic(payload: &(dyn Any + Send)) -> String {
    let literal = payload.downcast_ref::<&str>().copied();
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    format!("this is a bug in okl: {}", literal.or(formatted).unwrap_or("it panicked"))
}
