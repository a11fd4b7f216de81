//! Working with a state as it stands: evaluating expressions over it, and importing one object into it.

use tempeh_config::ModuleId;
use tempeh_config::addr::{InstanceAddr, Mode};
use tempeh_lang::Scope;
use tempeh_plan::Plan;
use tempeh_state::{ObjectAddr, Record, State};
use tempeh_syntax::{Diagnostic, Diagnostics};

use crate::client::Client;
use crate::eval::{InstanceScope, Member, Outcome, Phase, Walk};
use crate::graph::{Graph, Kind, NodeId, Purpose, Selector};
use crate::{Engine, MAX_INSTANCES};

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
        let given = self.given_variables(false, diagnostics)?;
        let graph = Graph::build(self, state, &Selector::default(), Purpose::Refresh, diagnostics)?;
        let planned_at = applied.map_or_else(jiff::Timestamp::now, |plan| plan.timestamp);
        let mut walk = Walk::new(self, &graph, Phase::Inspect, &given, state).planned_at(planned_at);
        walk.evaluate_values(diagnostics);
        if applied.is_none() {
            walk.forget_plan_time();
        }
        Some(use_scope(&InstanceScope::new(&walk, ModuleId::ROOT, 0)))
    }

    /// The same, with resources as a plan will leave them.
    pub fn inspect_plan<T>(
        &self,
        plan: &Plan,
        diagnostics: &mut Diagnostics,
        use_scope: impl FnOnce(&dyn Scope) -> T,
    ) -> Option<T> {
        let graph = self.graph_for(plan, diagnostics)?;
        let walk = Walk::over_plan(self, &graph, plan);
        Some(use_scope(&InstanceScope::new(&walk, ModuleId::ROOT, 0)))
    }

    /// Returns the state with the existing object `id` at `addr`.
    pub fn import(&self, state: &State, addr: &InstanceAddr, id: &str, diagnostics: &mut Diagnostics) -> Option<State> {
        let given = self.given_variables(true, diagnostics)?;
        let graph = Graph::build(self, state, &Selector::default(), Purpose::Refresh, diagnostics)?;
        let target = diagnostics.ok(import_target(&graph, state, addr))?;
        let needed = graph.needed_by(graph[target].edges.iter().map(|edge| edge.to));
        let walk = Walk::new(self, &graph, Phase::Inspect, &given, state);
        let imported = parking_lot::Mutex::new(state.clone());
        let visit = async |step: usize| {
            if step == target.0 {
                let record = import_object(&walk, target, &addr.clone().into(), id).await?;
                imported.lock().apply(&record);
            } else if needed[step] {
                walk.visit(NodeId(step)).await?;
            }
            Ok(())
        };
        let succeeded = !diagnostics.has_errors() && walk.run(&graph, visit, diagnostics);
        succeeded.then(|| imported.into_inner())
    }
}

impl<'a> Walk<'a> {
    /// A finished walk in which resources are as planned. What cannot be evaluated again is unknown.
    pub(crate) fn over_plan(engine: &'a Engine<'a>, graph: &'a Graph<'a>, plan: &'a Plan) -> Self {
        let mut walk =
            Self::new(engine, graph, Phase::Explain, &plan.variables, &plan.prior_state).planned_at(plan.timestamp);
        walk.stored.hide_removals(plan);
        for change in plan.changes.iter().filter(|change| !change.after.is_null()) {
            walk.stored.set(&change.addr.instance, change.after.clone());
        }
        walk.evaluate_values(&mut Diagnostics::new());
        walk
    }

    /// Evaluates every variable, local and output. No provider is configured, and nothing is opened.
    fn evaluate_values(&self, diagnostics: &mut Diagnostics) {
        let visit = async |step: usize| match self.graph[NodeId(step)].kind {
            Kind::Resource(_) | Kind::Provider(_) | Kind::Check(_) => Ok(()),
            _ => self.visit(NodeId(step)).await,
        };
        self.run(self.graph, visit, diagnostics);
    }
}

fn import_target(graph: &Graph<'_>, state: &State, addr: &InstanceAddr) -> Result<NodeId, Diagnostic> {
    if addr.mode() != Mode::Managed {
        return Err(Diagnostic::error("Invalid import address", "Only a managed resource can be imported."));
    }
    if state.instance(addr).is_some_and(|instance| instance.current.is_some()) {
        let detail = format!("{addr} already has an object. To import another, first remove that with state rm.");
        return Err(Diagnostic::error("Resource already managed", detail));
    }
    graph.find(&addr.resource.block()).ok_or_else(|| undeclared(addr))
}

fn undeclared(addr: &InstanceAddr) -> Diagnostic {
    Diagnostic::error("Configuration for import target does not exist", format!("Declare {addr} before importing it."))
}

async fn import_object(walk: &Walk<'_>, target: NodeId, addr: &ObjectAddr, id: &str) -> Outcome<Record> {
    let instance = &addr.instance;
    let (module, ordinal) = walk.locate(&instance.resource.module).ok_or_else(|| undeclared(instance))?;
    let scope = InstanceScope::new(walk, module, ordinal);
    let repetition = walk.graph[target].resource().and_then(|node| node.config).map(|config| &config.repetition);
    let members =
        repetition.map(|repetition| walk.members(repetition, &scope, MAX_INSTANCES)).transpose()?.unwrap_or_default();
    // The instance may be one whose key is not known yet.
    let member = members.into_iter().find(|member| member.key == instance.key);
    let member = member.unwrap_or_else(|| Member { key: instance.key.clone(), ..Member::default() });
    let client = Client::declared(target, addr, &scope.with_member(&member))?;
    Ok(Record::Stored(client.stored(client.import(id).await?.object)))
}
