//! Streams and events.

use std::ffi::c_void;

use occa_runtime::{Device, Event, Stream};

use crate::boundary::{Made, Text, attempt, make, release};

/// The stream that C++ named, or else the device's current one.
pub fn or_current(stream: Option<&Stream>, device: &Device) -> Stream {
    stream.cloned().unwrap_or_else(|| device.stream())
}

#[unsafe(no_mangle)]
extern "C" fn okl_stream_create(device: &Device, blocking: bool, made: Made<'_, Stream>) -> Text {
    make(made, || if blocking { device.create_blocking_stream() } else { device.create_stream() })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn okl_stream_wrap(device: &Device, raw: *mut c_void, made: Made<'_, Stream>) -> Text {
    // SAFETY: the application vouches for the stream that it gives.
    make(made, || Ok(unsafe { device.wrap_stream(raw) }))
}

#[unsafe(no_mangle)]
extern "C" fn okl_stream_make_current(device: &Device, stream: &Stream) -> Text {
    attempt(|| device.set_stream(stream))
}

#[unsafe(no_mangle)]
extern "C" fn okl_stream_finish(device: &Device, stream: Option<&Stream>) -> Text {
    attempt(|| or_current(stream, device).finish())
}

#[unsafe(no_mangle)]
extern "C" fn okl_stream_raw(stream: &Stream) -> *mut c_void {
    stream.as_raw()
}

#[unsafe(no_mangle)]
extern "C" fn okl_stream_free(stream: Box<Stream>) {
    release(stream);
}

#[unsafe(no_mangle)]
extern "C" fn okl_event_record(device: &Device, made: Made<'_, Event>) -> Text {
    make(made, || device.stream().event())
}

#[unsafe(no_mangle)]
extern "C" fn okl_event_wait(event: &Event) -> Text {
    attempt(|| event.wait())
}

#[unsafe(no_mangle)]
extern "C" fn okl_event_seconds(start: &Event, end: &Event, seconds: &mut f64) -> Text {
    attempt(|| {
        *seconds = end.duration_since(start)?.as_secs_f64();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn okl_event_raw(event: &Event) -> *mut c_void {
    event.as_raw()
}

#[unsafe(no_mangle)]
extern "C" fn okl_event_free(event: Box<Event>) {
    release(event);
}
