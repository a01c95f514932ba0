//! Finds the bytes that are written, and are reached both through a `@restrict` parameter and through another.
//!
//! As in C, it is no fault for such arguments to overlap where they are only read, or where one of them is not used.

use super::Run;
use super::accesses::ValidAccess;
use super::findings::Finding;
use super::objects::Objects;
use super::shadow::Shadow;
use crate::debug_info::{Parameter, SubKernel};

/// A shadow word has this bit, and one for each parameter that has reached its bytes.
const IS_WRITTEN: u64 = 1 << 63;

/// The record of one memory that several parameters lead into, one of which is `@restrict`.
pub struct Aliases {
    parameters: Vec<Parameter>,
    /// Each pointer's variable, with the position of the parameter that it comes from.
    pointers: Vec<(usize, usize)>,
    shadow: Shadow,
}

impl Aliases {
    /// It is `None` unless the memory at this position needs one.
    pub fn of(objects: &Objects, memory: usize, sub_kernel: &SubKernel) -> Option<Self> {
        let mut parameters = Vec::new();
        let mut pointers = Vec::new();
        for pointer in sub_kernel.pointers.iter().filter(|pointer| objects.memory_of(pointer.variable) == Some(memory))
        {
            let Some(parameter) = &pointer.parameter else { continue };
            let position = parameters.iter().position(|known| known == parameter).unwrap_or(parameters.len());
            if position == IS_WRITTEN.ilog2() as usize {
                continue;
            }
            if position == parameters.len() {
                parameters.push(parameter.clone());
            }
            pointers.push((pointer.variable, position));
        }
        let is_needed = parameters.len() > 1 && parameters.iter().any(|parameter| parameter.is_restrict);
        is_needed.then(|| Self { parameters, pointers, shadow: Shadow::new(objects.memories[memory].bytes) })
    }

    /// Notes an access through `variable`. If that breaks a promise, gives its parameter and the one that it has met.
    fn record(&mut self, variable: usize, access: &ValidAccess, writes: bool) -> Option<[&Parameter; 2]> {
        let &(_, own) = self.pointers.iter().find(|&&(known, _)| known == variable)?;
        let mut others = 0;
        for cell in self.shadow.cells(access.range.clone()) {
            *cell |= 1 << own | if writes { IS_WRITTEN } else { 0 };
            if *cell & IS_WRITTEN != 0 {
                others |= *cell & !(1 << own);
            }
        }
        let own = &self.parameters[own];
        let mut met = self.parameters.iter().enumerate().filter(|(position, _)| others & 1 << position != 0);
        let (_, other) = met.find(|(_, other)| own.is_restrict || other.is_restrict)?;
        Some([own, other])
    }
}

impl Run<'_> {
    #[inline(never)]
    pub(super) fn look_for_alias(&mut self, access: &ValidAccess, writes: bool) {
        let Some(variable) = self.objects.pointee(access.pointer).and_then(|pointee| pointee.object.variable) else {
            return;
        };
        let Some(aliases) = &mut self.objects.memories[access.memory].aliases else { return };
        let Some(parameters) = aliases.record(variable, access, writes) else { return };
        let parameters = parameters.map(Parameter::clone);
        // One wrong argument is one finding, however many accesses show it.
        self.objects.memories[access.memory].aliases = None;
        if self.is_first_report("restrict", access.site) {
            let occurrence = self.occurrence(access.site, Some(access.pointer));
            self.findings.push(Finding::Alias(occurrence, parameters));
        }
    }
}
