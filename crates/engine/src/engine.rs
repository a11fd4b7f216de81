//! What every operation starts from.

use std::sync::Arc;

use tempeh_config::testing::Fakes;
use tempeh_config::{Config, Environment, Inputs};
use tempeh_plan::{DeferralReason, EventSink, Plan, PlanMode};
use tempeh_state::State;
use tempeh_syntax::{Diagnostics, SourceMap};

use crate::graph::{Graph, GraphInputs, GraphOptions, Selector};
use crate::{Forecasts, Parallelism, Profile, ProviderPool, Stop};

/// A configuration and all that it takes to run it.
///
/// Its operations block. Call them outside any async runtime, on a thread with a worker's stack. Each adds
/// what it has to say to `diagnostics`, and has failed if that includes an error.
#[derive(Clone)]
pub struct Engine<'a> {
    pub config: &'a Config,
    pub sources: &'a SourceMap,
    pub environment: &'a Environment,
    pub inputs: &'a Inputs,
    pub providers: &'a ProviderPool,
    pub stop: &'a Stop,
    pub events: Arc<dyn EventSink>,
    pub parallelism: Parallelism,
    pub profile: Option<&'a Profile>,
    /// Whether a provisioner's output is passed on even if its arguments are sensitive.
    pub shows_sensitive: bool,
    /// Set while several root modules are planned together.
    pub forecasts: Option<&'a dyn Forecasts>,
    /// Set while a module's test runs.
    pub fakes: Option<&'a Fakes>,
    #[cfg(feature = "simulation")]
    pub simulation: Option<Simulation>,
}

/// Makes an engine run on one thread, in an order that a seed chooses. A release does not have this.
#[cfg(feature = "simulation")]
#[derive(Clone, Copy, Debug)]
pub struct Simulation {
    pub seed: u64,
    /// A rule to leave out of every schedule, to show that the simulation notices.
    pub without_rule: Option<crate::Rule>,
}

impl<'a> Engine<'a> {
    /// An engine with the usual parallelism, whose events go nowhere.
    pub fn new(
        config: &'a Config,
        sources: &'a SourceMap,
        environment: &'a Environment,
        inputs: &'a Inputs,
        providers: &'a ProviderPool,
        stop: &'a Stop,
    ) -> Self {
        Self {
            config,
            sources,
            environment,
            inputs,
            providers,
            stop,
            events: Arc::new(()),
            parallelism: Parallelism::default(),
            profile: None,
            shows_sensitive: false,
            forecasts: None,
            fakes: None,
            #[cfg(feature = "simulation")]
            simulation: None,
        }
    }

    pub(crate) fn graph(
        &self,
        state: &'a State,
        options: GraphOptions<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Option<Graph<'a>> {
        let schemas = self.providers.schemas();
        let inputs = GraphInputs { config: self.config, state, fakes: self.fakes, schemas, sources: self.sources };
        Graph::build(inputs, options, diagnostics)
    }

    /// The graph that a finished plan is applied, drawn or explained over, with the warnings from building it.
    pub(crate) fn graph_of_plan(&self, plan: &'a Plan) -> Result<(Graph<'a>, Diagnostics), Diagnostics> {
        let selector = Selector::new(&plan.selection);
        let left_unplanned = plan.deferred.iter().filter(|deferred| deferred.reason != DeferralReason::StillInUse);
        let deferred: Vec<_> = left_unplanned.map(|deferred| &deferred.block).collect();
        let mut options =
            GraphOptions { deferred: &deferred, invocations: &plan.invocations, ..GraphOptions::default() };
        // A destroy selects by what the state says, and its changes already tell the result.
        if plan.mode != PlanMode::Destroy {
            options.selector = Some(&selector);
        }
        let mut diagnostics = Diagnostics::new();
        match self.graph(&plan.prior_state, options, &mut diagnostics) {
            Some(graph) if !diagnostics.has_errors() => Ok((graph, diagnostics)),
            _ => Err(diagnostics),
        }
    }
}
