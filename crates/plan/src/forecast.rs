//! The outputs that one root module will have, for planning another that reads them.

use std::collections::BTreeMap;

use tempeh_addr::{InstanceAddr, Name};
use tempeh_value::{Marks, Value};

use crate::{Action, Plan};

/// What a root's outputs will be once its plan is applied.
#[derive(Clone, Debug)]
pub struct Forecast {
    pub root: String,
    /// They may hold unknowns. The sensitive ones are concealed, as those of a stored state are for its readers.
    pub outputs: BTreeMap<Name, Value>,
    /// The outputs that are added, changed or removed, in name order.
    pub changed: Vec<Name>,
    /// Whether nothing of the root exists yet.
    pub is_new: bool,
    /// Whether its plan destroys any object.
    pub destroys: bool,
}

/// A `terraform_remote_state` that was planned with a [`Forecast`]. The apply reads it again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForecastRead {
    pub addr: InstanceAddr,
    pub root: String,
    /// As in the forecast.
    pub changed: Vec<Name>,
}

impl Forecast {
    /// There is none if the root's stored state already has the planned outputs. `is_new` says that it has no state.
    pub fn of(root: &str, plan: &Plan, is_new: bool) -> Option<Self> {
        let differing = plan.outputs.iter().filter(|output| output.action != Action::NoOp);
        let changed: Vec<Name> = differing.map(|output| output.name.clone()).collect();
        if changed.is_empty() && !is_new {
            return None;
        }
        let mut outputs = BTreeMap::new();
        // A state holds no null output.
        for output in plan.outputs.iter().filter(|output| !output.after.is_null()) {
            let marks = if output.sensitive { Marks::CONCEALED } else { Marks::NONE };
            outputs.insert(output.name.clone(), output.after.clone().with_marks(marks));
        }
        Some(Self { root: root.into(), outputs, changed, is_new, destroys: plan.counts().destroy > 0 })
    }

    pub fn is_wholly_known(&self) -> bool {
        self.outputs.values().all(Value::is_wholly_known)
    }
}

impl Plan {
    pub fn forecast_read(&self, addr: &InstanceAddr) -> Option<&ForecastRead> {
        let position = self.forecast_reads.binary_search_by(|read| read.addr.cmp(addr)).ok()?;
        Some(&self.forecast_reads[position])
    }
}
