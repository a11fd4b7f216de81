//! Carrying out a plan.

mod destroy;
mod instance;
mod ledger;
mod provision;

use std::sync::OnceLock;

use ledger::Ledger;
use tempeh_config::module::Repetition;
use tempeh_plan::{Action, Event, Plan, PlanMode, Selection};
use tempeh_state::{Journal, State};
use tempeh_syntax::{Diagnostic, Diagnostics};

use crate::Engine;
use crate::dag::Dag;
use crate::engine::Given;
use crate::eval::{InstanceScope, MAX_INSTANCES, Member, Outcome, Phase, Steps, Walk, store_output};
use crate::graph::Graph;
use crate::schedule::{Schedule, Step, changed_since_plan, is_unplanned_output};

struct Applier<'a> {
    walk: Walk<'a>,
    plan: &'a Plan,
    schedule: &'a Schedule,
    ledger: Ledger<'a>,
    /// By group: its module instance's ordinal, and its instances if it has `for_each`.
    expansions: Vec<OnceLock<(usize, Vec<Member>)>>,
}

impl Engine<'_> {
    /// Returns the state to save, whatever went wrong. The journal's records follow the plan's prior state.
    pub fn apply(&self, plan: &Plan, journal: &dyn Journal, diagnostics: &mut Diagnostics) -> State {
        self.try_apply(plan, journal, diagnostics).unwrap_or_else(|| plan.prior_state.clone())
    }

    fn try_apply(&self, plan: &Plan, journal: &dyn Journal, diagnostics: &mut Diagnostics) -> Option<State> {
        if plan.errored {
            diagnostics
                .push(Diagnostic::error("Cannot apply incomplete plan", "Planning failed before it had finished."));
            return None;
        }
        let given = diagnostics.ok(self.variables_for(plan))?;
        let graph = Graph::for_plan(self, plan, diagnostics)?;
        let schedule = diagnostics.ok(Schedule::new(&graph, plan))?;
        let mut walk = Walk::new(self, &graph, Phase::Apply, &given, &plan.prior_state).planned_at(plan.timestamp);
        walk.checks.expect_planned(&graph, &plan.checks);
        walk.stored.hide_removals(plan);
        for (change, id) in plan.changes.iter().filter_map(|change| Some((change, change.import_id.as_ref()?))) {
            self.events.event(Event::Imported { addr: &change.addr.instance, id });
        }
        let (ledger, expansions) =
            (Ledger::new(plan.prior_state.clone(), journal), vec![OnceLock::new(); schedule.groups.len()]);
        let applier = Applier { walk, plan, schedule: &schedule, ledger, expansions };
        applier.walk.run(&applier, |step| applier.run(step), diagnostics);
        if plan.selection != Selection::Everything {
            let detail = "The plan was made with -target or -exclude. Plan without them to see what is left.";
            diagnostics.push(Diagnostic::warning("Applied changes may be incomplete", detail));
        }
        Some(applier.finish())
    }

    /// The planned values, and the ephemeral ones as they are given now.
    fn variables_for(&self, plan: &Plan) -> Outcome<Given> {
        let mut given = plan.variables.clone();
        for (name, variable) in self.config.root().variables.iter().filter(|(_, variable)| variable.ephemeral) {
            given.insert(name.clone(), self.inputs.value(variable, self.sources)?);
        }
        Ok(given)
    }
}

impl Applier<'_> {
    async fn run(&self, step: usize) -> Outcome {
        match self.schedule.steps[step] {
            Step::Barrier => Ok(()),
            // It may read a resource that was left out, and has never been applied. Then it stays as it is.
            Step::Evaluate(id) if is_unplanned_output(&self.walk.graph[id], self.plan) => {
                self.walk.visit(id).await.or(Ok(()))
            }
            Step::Evaluate(id) => self.walk.visit(id).await,
            Step::Expand(group) => self.expand(group),
            Step::Apply { group, change } => Box::pin(self.apply_instance(step, group, change)).await,
            Step::Destroy { node, change } => Box::pin(self.destroy_object(step, node, change)).await,
        }
    }

    fn expand(&self, group: usize) -> Outcome {
        let (id, module) = &self.schedule.groups[group];
        let (module, ordinal) = self.walk.locate(module).ok_or_else(|| changed_since_plan(module))?;
        let members = match self.walk.graph[*id].resource_config().map(|it| &it.repetition) {
            Some(for_each @ Repetition::ForEach(_)) => {
                self.walk.members(for_each, &InstanceScope::new(&self.walk, module, ordinal), MAX_INSTANCES)?
            }
            _ => Vec::new(),
        };
        self.expansions[group].get_or_init(|| (ordinal, members));
        Ok(())
    }

    fn finish(self) -> State {
        let mut state = self.ledger.into_state();
        for (id, name, output) in self.walk.root_outputs() {
            // One that was known keeps the value that the plan showed.
            let planned = self.plan.outputs.binary_search_by(|change| change.name.cmp(name));
            let was_known = planned.is_ok_and(|at| self.plan.outputs[at].after.is_wholly_known());
            // One that targeting left out may read an object that does not exist, and then stays as it is.
            let is_unreachable = output.value.is_unknown() && is_unplanned_output(&self.walk.graph[id], self.plan);
            if !(was_known || is_unreachable) {
                store_output(&mut state, name, output);
            }
        }
        for change in self.plan.outputs.iter().filter(|change| change.action == Action::Delete) {
            state.outputs.remove(&change.name);
        }
        state.checks = match self.plan.mode {
            PlanMode::RefreshOnly => self.plan.checks.clone(),
            PlanMode::Normal | PlanMode::Destroy => self.walk.checks.results(self.walk.graph),
        };
        state
    }
}

impl Steps for Applier<'_> {
    fn dag(&self) -> &Dag {
        &self.schedule.dag
    }

    fn is_operation(&self, step: usize) -> bool {
        matches!(self.schedule.steps[step], Step::Apply { .. } | Step::Destroy { .. })
    }

    fn name(&self, step: usize) -> Option<String> {
        self.schedule.name(step, self.walk.graph, self.plan)
    }
}
