//! The C interface between `occa-runtime` and the C++ of libocca. `cpp/runtime.h` declares it, and states its rules.
//!
//! Nothing unwinds out of these functions: a failure or a panic comes back as a message.

mod argument;
mod boundary;
mod device;
mod kernel;
mod launch;
mod logging;
mod memory;
mod stream;
