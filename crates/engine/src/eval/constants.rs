//! Locals and outputs that depend on no input, which validating computes once for the plan and all module instances.

use tempeh_syntax::Expr;
use tempeh_value::Value;

use super::{InstanceScope, Outcome, Phase, Walk};
use crate::graph::{Edge, Kind, NodeId, Why};

impl Walk<'_> {
    /// Evaluates the expression of a local or an output.
    pub(super) fn eval_once(&self, id: NodeId, expr: &Expr, scope: &InstanceScope<'_>) -> Outcome<Value> {
        // An apply computes everything again, since it may have written the files that functions read.
        if let (Phase::Plan(_), Some(value)) = (self.phase, self.graph[id].constant.get()) {
            return Ok(value.clone());
        }
        tempeh_lang::eval(expr, scope).inspect(|value| self.keep_if_constant(id, value))
    }

    /// A module's entry counts too: its files may be written by a data source that it waits for.
    pub(super) fn keep_if_constant(&self, id: NodeId, value: &Value) {
        if self.phase == Phase::Validate && self.is_constant(id) {
            self.graph[id].constant.get_or_init(|| value.clone());
        }
    }

    /// A known result is not enough: the type or marks of an unknown that went into it may yet change it.
    fn is_constant(&self, id: NodeId) -> bool {
        let node = &self.graph[id];
        let is_settled = |edge: &Edge| {
            let used = &self.graph[edge.to];
            (edge.why == Why::Inside || matches!(used.kind, Kind::Local(_))) && used.constant.get().is_some()
        };
        // A template can make these calls without an edge to show for it.
        let may_have_called_out =
            self.functions.has_missed_plan_timestamp() || !self.graph.module(node.module).function_providers.is_empty();
        !may_have_called_out && node.edges.iter().all(is_settled)
    }
}
