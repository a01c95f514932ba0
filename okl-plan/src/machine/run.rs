//! The interpreter.

use std::ops::Range;

use super::{Code, FRAMES, Op, REGION_SHIFT, TABLES, argument_at};
use crate::Scalar;
use crate::constant::{Constant, Undefined};
use crate::math::Shape;

const MAX_CALL_DEPTH: usize = 10_000;
const MAX_FRAME_BYTES: usize = 64 << 20;
const DAMAGED: Undefined = "the launch plan is damaged";
const STRAY: Undefined = "host code reads or writes outside its own variables";

/// What the code is run for.
pub trait Host {
    type Error;

    /// The bytes of a struct that the kernel was given by value; none for any other argument.
    fn struct_argument(&self, index: usize) -> &[u8];

    /// `position` is that of the operation, as in [`Fault`].
    fn launch(&mut self, block: usize, values: &[u64], position: usize) -> Result<(), Self::Error>;

    fn fault(&self, fault: Fault) -> Self::Error;
}

#[derive(Debug)]
pub struct Fault {
    /// Of the operation that failed.
    pub position: usize,
    pub message: String,
}

/// Keeps its buffers from run to run, so that a launch allocates nothing.
#[derive(Debug, Default)]
pub struct Machine {
    values: Vec<u64>,
    frames: Vec<u8>,
    /// Each caller's next operation and frame.
    callers: Vec<(usize, usize)>,
    next: usize,
    frame: usize,
}

enum Step {
    Next,
    Jumped,
    Launch(usize, usize),
    Failed(usize),
    Done,
}

impl Machine {
    /// Runs `code` to its end, or to its last allowed jump, and gives what it returns.
    pub fn run<H: Host>(
        &mut self,
        code: &Code,
        arguments: impl IntoIterator<Item = u64>,
        host: &mut H,
        mut jumps_left: u64,
    ) -> Result<u64, H::Error> {
        self.values.clear();
        self.values.extend(arguments);
        self.frames.clear();
        self.callers.clear();
        (self.next, self.frame) = (0, 0);
        loop {
            let position = self.next;
            let message = match self.step(code, host) {
                Ok(Step::Next) => continue,
                Ok(Step::Jumped) if jumps_left > 0 => {
                    jumps_left -= 1;
                    continue;
                }
                Ok(Step::Launch(block, first)) => {
                    host.launch(block, &self.values[first..], position)?;
                    self.values.truncate(first);
                    continue;
                }
                Ok(Step::Done) => return Ok(self.values.pop().unwrap_or(0)),
                Ok(Step::Jumped) => "it runs for too long",
                Ok(Step::Failed(message)) => code.messages.get(message).map_or(DAMAGED, String::as_str),
                Err(message) => message,
            };
            return Err(host.fault(Fault { position, message: message.to_owned() }));
        }
    }

    #[inline(always)]
    fn step(&mut self, code: &Code, host: &impl Host) -> Result<Step, Undefined> {
        let op = *code.ops.get(self.next).ok_or(DAMAGED)?;
        self.next += 1;
        let result = match op {
            Op::Push(bits) => bits,
            Op::Pick(depth) => *self.values.iter().rev().nth(depth as usize).ok_or(DAMAGED)?,
            Op::Swap => {
                let top = self.pop()?;
                let below = self.pop()?;
                self.values.push(top);
                below
            }
            Op::Local(offset) => self.local(offset),
            Op::LoadLocal(offset, scalar) => self.load(code, host, self.local(offset), scalar)?,
            Op::Load(scalar) => {
                let address = self.pop()?;
                self.load(code, host, address, scalar)?
            }
            Op::Store(scalar) => {
                let value = self.pop()?;
                let address = self.pop()?;
                self.store(address, scalar, value)?;
                value
            }
            Op::Convert(from, to) => self.pop_as(from)?.convert(to)?.bits,
            Op::Unary(op, scalar) => self.pop_as(scalar)?.unary(op)?.bits,
            Op::Binary(op, scalar) => {
                let right = self.pop_as(scalar)?;
                self.pop_as(scalar)?.binary(op, right)?.bits
            }
            Op::Math(math, scalar) => {
                let mut arguments = [Constant::from(false); 3];
                for position in (0..math.arity()).rev() {
                    let is_exponent = position == 1 && matches!(math.shape(), Shape::Scaled(_));
                    arguments[position] = self.pop_as(if is_exponent { Scalar::I32 } else { scalar })?;
                }
                math.evaluate(&arguments[..math.arity()])?.bits
            }
            _ => return self.step_without_result(op, code, host),
        };
        self.values.push(result);
        Ok(Step::Next)
    }

    #[inline(always)]
    fn step_without_result(&mut self, op: Op, code: &Code, host: &impl Host) -> Result<Step, Undefined> {
        match op {
            Op::Pop => _ = self.pop()?,
            Op::StoreLocal(offset, scalar) => {
                let value = self.pop()?;
                self.store(self.local(offset), scalar, value)?;
            }
            Op::Copy(size) => {
                let from = self.pop()?;
                let to = *self.values.last().ok_or(DAMAGED)?;
                self.copy(code, host, from, to, size as usize)?;
            }
            Op::Zero(offset, size) => {
                let bytes = self.frame_bytes(self.local(offset), size as usize)?;
                self.frames[bytes].fill(0);
            }
            Op::Jump(target) => return Ok(self.jump(target)),
            Op::JumpUnless(target) if self.pop()? == 0 => return Ok(self.jump(target)),
            Op::Call(_) if self.callers.len() == MAX_CALL_DEPTH => return Err("a helper recurses too deeply"),
            Op::Call(target) => {
                self.callers.push((self.next, self.frame));
                return Ok(self.jump(target));
            }
            Op::Enter(size) if self.frames.len() + size as usize > MAX_FRAME_BYTES => {
                return Err("host code needs too much memory");
            }
            Op::Enter(size) => {
                self.frame = self.frames.len();
                self.frames.resize(self.frame + size as usize, 0);
            }
            Op::Return => {
                let Some((next, frame)) = self.callers.pop() else { return Ok(Step::Done) };
                self.frames.truncate(self.frame);
                (self.next, self.frame) = (next, frame);
            }
            Op::Launch(block, count) => {
                let first = self.values.len().checked_sub(count as usize).ok_or(DAMAGED)?;
                return Ok(Step::Launch(block as usize, first));
            }
            Op::Require(message) if self.pop()? == 0 => return Ok(Step::Failed(message as usize)),
            _ => {}
        }
        Ok(Step::Next)
    }

    fn jump(&mut self, target: u32) -> Step {
        self.next = target as usize;
        Step::Jumped
    }

    fn pop(&mut self) -> Result<u64, Undefined> {
        self.values.pop().ok_or(DAMAGED)
    }

    fn pop_as(&mut self, scalar: Scalar) -> Result<Constant, Undefined> {
        Ok(Constant { scalar, bits: self.pop()? })
    }

    fn local(&self, offset: u32) -> u64 {
        FRAMES << REGION_SHIFT | (self.frame as u64 + u64::from(offset))
    }

    fn frame_bytes(&self, address: u64, size: usize) -> Result<Range<usize>, Undefined> {
        let start = address.wrapping_sub(FRAMES << REGION_SHIFT) as usize;
        start.checked_add(size).filter(|&end| end <= self.frames.len()).map(|end| start..end).ok_or(STRAY)
    }

    fn load(&self, code: &Code, host: &impl Host, address: u64, scalar: Scalar) -> Result<u64, Undefined> {
        let bytes = match self.frame_bytes(address, scalar.size()) {
            Ok(bytes) => &self.frames[bytes],
            Err(_) => read_only_bytes(code, host, address, scalar.size()).ok_or(STRAY)?,
        };
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        Ok(Constant::from_bits(scalar, bits).bits)
    }

    fn store(&mut self, address: u64, scalar: Scalar, value: u64) -> Result<(), Undefined> {
        let bytes = self.frame_bytes(address, scalar.size())?;
        self.frames[bytes].iter_mut().zip(value.to_le_bytes()).for_each(|(to, from)| *to = from);
        Ok(())
    }

    fn copy(&mut self, code: &Code, host: &impl Host, from: u64, to: u64, size: usize) -> Result<(), Undefined> {
        let to = self.frame_bytes(to, size)?;
        match self.frame_bytes(from, size) {
            Ok(from) => self.frames.copy_within(from, to.start),
            Err(_) => self.frames[to].copy_from_slice(read_only_bytes(code, host, from, size).ok_or(STRAY)?),
        }
        Ok(())
    }
}

fn read_only_bytes<'a>(code: &'a Code, host: &'a impl Host, address: u64, size: usize) -> Option<&'a [u8]> {
    let (memory, start) = match argument_at(address) {
        Some((index, offset)) => (host.struct_argument(index), usize::try_from(offset).ok()?),
        None => (&code.tables[..], address.checked_sub(TABLES << REGION_SHIFT)? as usize),
    };
    memory.get(start..)?.get(..size)
}
