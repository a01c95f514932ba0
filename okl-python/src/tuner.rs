//! Searches for a kernel's fastest variant.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use occa_runtime::Arg;
use occa_runtime::tune::{self, Outcome, Space};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::arguments::with_args;
use crate::kernel::Kernel;
use crate::{interrupt, recording, report};

type Defines = Vec<(String, String)>;

/// An `okl._tuner.Rules`.
#[derive(FromPyObject)]
struct Rules {
    choices: Vec<(String, Vec<String>)>,
    conditions: Vec<String>,
    tolerance: Option<f64>,
    ignored: Vec<String>,
    size_key: Option<String>,
    fresh: bool,
}

#[pyclass(frozen, module = "okl._native")]
pub struct Tuner {
    kernel: Py<Kernel>,
    tuner: tune::Tuner,
}

#[pymethods]
impl Tuner {
    #[new]
    fn new(kernel: Py<Kernel>, rules: Rules) -> Self {
        let mut space = Space::new();
        for (name, values) in rules.choices {
            space = space.vary(name, values);
        }
        for condition in rules.conditions {
            space = space.require(condition);
        }

        let Kernel { source, options, parameters, .. } = kernel.get();
        let signature = &parameters.signature;
        let mut tuner = tune::Tuner::new(source, signature.name(), options, space).fresh(rules.fresh);
        // The arrays are checked against this signature alone.
        tuner = tuner.require_signature(signature.clone());
        if let Some(tolerance) = rules.tolerance {
            tuner = tuner.tolerance(tolerance);
        }
        for name in rules.ignored {
            tuner = tuner.ignore(name);
        }
        if let Some(key) = rules.size_key {
            tuner = tuner.size_key(key);
        }
        Self { kernel, tuner }
    }

    fn winner(&self, args: &Bound<'_, PyTuple>, kwargs: &Bound<'_, PyDict>) -> PyResult<Defines> {
        // SAFETY: as for a launch.
        let winner = self.run(args, kwargs, |tuner, device, args| unsafe { tuner.winner(device, args) })?;
        Ok(winner.defines().to_vec())
    }

    /// Gives each variant's defines, status, time and reason.
    #[expect(clippy::type_complexity, reason = "Python names the parts")]
    fn search(
        &self,
        args: &Bound<'_, PyTuple>,
        kwargs: &Bound<'_, PyDict>,
    ) -> PyResult<Vec<(Defines, &'static str, Option<f64>, Option<String>)>> {
        // SAFETY: as for a launch.
        let ranking = self.run(args, kwargs, |tuner, device, args| unsafe { tuner.search(device, args, |_| {}) })?;
        let mut trials = Vec::new();
        for trial in ranking.trials() {
            let (status, reason) = match &trial.outcome {
                Outcome::Differs(reason) => ("differs", Some(reason.clone())),
                Outcome::Skipped(reason) => ("skipped", Some(reason.clone())),
                _ => ("timed", None),
            };
            let seconds = trial.time().map(|time| time.as_secs_f64());
            trials.push((trial.variant.defines().to_vec(), status, seconds, reason));
        }
        Ok(trials)
    }
}

impl Tuner {
    fn run<R: Send>(
        &self,
        args: &Bound<'_, PyTuple>,
        kwargs: &Bound<'_, PyDict>,
        work: impl FnOnce(&tune::Tuner, &occa_runtime::Device, &[Arg<'_>]) -> occa_runtime::Result<R> + Send,
    ) -> PyResult<R> {
        let py = args.py();
        let Kernel { kernel, parameters, .. } = self.kernel.get();
        let device = kernel.device();
        recording::refuse(device, "tune")?;
        let mut values = parameters.bind(&parameters.in_order(args, Some(kwargs))?)?;

        let stop = Arc::new(AtomicBool::new(false));
        let tuner = self.tuner.clone().stop_when(stop.clone());
        let values = &mut values;
        let result = interrupt::stopping(py, &stop, move || {
            device.with_state(|state| {
                state.submit(values, |state, values| with_args(state, values, |args| work(&tuner, &state.device, args)))
            })
        })?;
        report::outcome(py, result)
    }
}
