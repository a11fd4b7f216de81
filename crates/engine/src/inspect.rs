//! Evaluating expressions over a state or a plan as it stands. No provider is configured, and nothing is opened.

use tempeh_addr::Mode;
use tempeh_lang::Scope;
use tempeh_plan::Plan;
use tempeh_state::State;
use tempeh_syntax::Diagnostics;

use crate::Engine;
use crate::evaluator::{Evaluator, Instances, Settings, StoredResources, Uncreated, Variables};
use crate::executor::Executor;
use crate::graph::{Graph, GraphOptions, Kind};
use crate::ids::NodeId;
use crate::log::{Fallible, Log};
use crate::providers::ProviderSet;

impl Engine<'_> {
    /// Gives `use_scope` the root module's scope. What the state or the inputs lack is unknown there.
    /// `plantimestamp()` works in it only if the state comes from applying a plan.
    pub fn inspect<T>(
        &self,
        state: &State,
        applied: Option<&Plan>,
        diagnostics: &mut Diagnostics,
        use_scope: impl FnOnce(&dyn Scope) -> T,
    ) -> Option<T> {
        let given = self.given_variables(diagnostics)?;
        let graph = self.graph(state, GraphOptions::default(), diagnostics)?;
        // After an apply, a resource without objects is known to have none.
        let uncreated = if applied.is_some() { Uncreated::Absent } else { Uncreated::AbsentBesideOthers };
        let resources = StoredResources::new(state, uncreated);
        // A local that calls `plantimestamp()` must not stop the console from starting.
        let planned_at = applied.map_or_else(jiff::Timestamp::now, |plan| plan.timestamp);
        let settings =
            Settings::new(self, Variables::PartlyGiven(&given), Instances::MayBeUnknown).planned_at(planned_at);
        self.evaluate_all(&graph, &resources, settings, diagnostics, |mut evaluator| {
            if applied.is_none() {
                evaluator.forget_plan_time();
            }
            use_scope(&evaluator.root_scope())
        })
    }

    /// The same, with resources as a plan will leave them.
    pub fn inspect_plan<T>(
        &self,
        plan: &Plan,
        diagnostics: &mut Diagnostics,
        use_scope: impl FnOnce(&dyn Scope) -> T,
    ) -> Option<T> {
        self.evaluate_over_plan(plan, diagnostics, |evaluator| use_scope(&evaluator.root_scope()))
    }

    /// Gives `look` an evaluator in which resources are as planned. What cannot be evaluated again is unknown.
    pub(crate) fn evaluate_over_plan<T>(
        &self,
        plan: &Plan,
        diagnostics: &mut Diagnostics,
        look: impl FnOnce(Evaluator<'_>) -> T,
    ) -> Option<T> {
        let (graph, _warnings) = diagnostics.ok(self.graph_of_plan(plan))?;
        let resources = StoredResources::before_plan(plan, Uncreated::Absent);
        for change in plan.changes.iter().filter(|change| !change.after.is_null()) {
            resources.set(&change.addr.instance, change.after.clone());
        }
        let settings = Settings::new(self, Variables::PartlyGiven(&plan.variables), Instances::MayBeUnknown)
            .without_impure_functions()
            .planned_at(plan.timestamp);
        let mut problems = Diagnostics::new();
        let result = self.evaluate_all(&graph, &resources, settings, &mut problems, look);
        if result.is_none() {
            diagnostics.extend(problems);
        }
        result
    }

    /// Evaluates every variable, local and output, and then calls `look`, unless the walk was cut short.
    fn evaluate_all<T>(
        &self,
        graph: &Graph<'_>,
        resources: &StoredResources<'_>,
        settings: Settings<'_>,
        diagnostics: &mut Diagnostics,
        look: impl FnOnce(Evaluator<'_>) -> T,
    ) -> Option<T> {
        let log = Log::default();
        let providers = ProviderSet::new(self, graph, &log);
        let evaluator = Evaluator::new(self, graph, &providers, &log, resources, settings);
        let step = |id, _| std::future::ready(evaluate_or_leave_unknown(&evaluator, id));
        let finished = Executor::new(self, &log).run("Going through the state", graph, step);
        log.hand_over(self.sources, diagnostics);
        if finished.contains(&false) { None } else { Some(look(evaluator)) }
    }
}

/// An error is reported, and does not stop what depends on the node.
fn evaluate_or_leave_unknown(evaluator: &Evaluator<'_>, id: NodeId) -> Fallible {
    if let Some(values) = evaluator.observed(id) {
        return evaluator.publish(id, values);
    }
    match &evaluator.graph[id].kind {
        Kind::Resource(resource) if resource.mode() == Mode::Ephemeral => evaluator.publish_unknown(id),
        Kind::Resource(_) | Kind::Provider(_) | Kind::Check(_) | Kind::Triggers(_) => {}
        Kind::Entry | Kind::Exit | Kind::Variable(_) | Kind::Local(_) | Kind::Output(_) => {
            if let Err(failure) = evaluator.evaluate(id) {
                evaluator.log.report_failure(failure);
                evaluator.publish_unknown(id);
            }
        }
    }
    Ok(())
}
