//! What one root's plan is told of the plans that will be applied before it.

use std::collections::HashMap;
use std::sync::Arc;

use tempeh_engine::Forecasts;
use tempeh_plan::Forecast;
use tempeh_syntax::Diagnostic;
use tempeh_value::Value;
use tempeh_workdir::Workdir;
use tempeh_workdir::backend::remote_state_location;

use crate::{RootId, Roots, settings};

pub struct Upstream {
    roots: Arc<Roots>,
    reader: RootId,
    workdir: Workdir,
    forecasts: HashMap<RootId, Arc<Forecast>>,
}

impl Upstream {
    /// `workdir` is the reader's. `forecast_of` is asked for each root that it follows.
    pub fn new(
        roots: Arc<Roots>,
        reader: RootId,
        workdir: Workdir,
        forecast_of: impl Fn(RootId) -> Option<Arc<Forecast>>,
    ) -> Self {
        let forecasts = roots.upstream(reader).iter().filter_map(|&id| Some((id, forecast_of(id)?))).collect();
        Self { roots, reader, workdir, forecasts }
    }

    /// Whether the reader may meet unknowns that it would not if it were planned after the others were applied.
    pub fn has_unknowns(&self) -> bool {
        self.forecasts.values().any(|forecast| forecast.is_new || !forecast.is_wholly_known())
    }
}

impl Forecasts for Upstream {
    fn of(&self, arguments: &Value) -> Option<&Forecast> {
        let keeper = self.roots.keeping(&remote_state_location(&self.workdir, arguments)?)?;
        if keeper != self.reader && self.roots.upstream(self.reader).binary_search(&keeper).is_err() {
            let name = self.roots[keeper].name();
            let detail = format!(
                "This root reads {name} and does not wait for it, so it is planned with the outputs that are stored now. \
                 To have it wait, give it after = [{name:?}] in {}.",
                settings::FILE
            );
            self.workdir.report(Diagnostic::warning("Planned with stored outputs", detail));
        }
        self.forecasts.get(&keeper).map(Arc::as_ref)
    }
}
