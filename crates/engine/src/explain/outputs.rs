//! Why a root module's output changes, and where a chain of causes passes on to another root's.

use tempeh_addr::Name;
use tempeh_config::ModuleId;
use tempeh_plan::{Action, Crossing, ForecastRead, LinkId, LinkKind, OutputChange};

use super::frame::Frame;
use super::path::{Path, PathStep, is_unknown_at, split_first};
use super::{Cause, Explainer, Weight, best_links};
use crate::ids::{ChangeId, Ordinal};

impl Explainer<'_> {
    pub(super) fn explain_output(&mut self, change: &OutputChange) -> LinkId {
        let verb = match change.action {
            Action::NoOp => "does not change",
            Action::Create => "will be added",
            Action::Delete => "will be removed",
            _ => "will change",
        };
        let block = self.evaluator.graph.config.root().outputs.get(&change.name);
        let causes = match block {
            _ if change.action == Action::NoOp => Vec::new(),
            Some(block) if change.action != Action::Delete => {
                let scope = self.evaluator.scope(ModuleId::ROOT, Ordinal::FIRST);
                best_links(&self.trace_expression(Frame::of_module(scope), &block.expr, &[]))
            }
            Some(_) => vec![self.add_fact(LinkKind::Setting, "this is a plan to destroy")],
            None => vec![self.add_fact(LinkKind::Setting, "its block is no longer in the configuration")],
        };
        self.add_link(LinkKind::Change, format!("output.{} {verb}", change.name), block.map(|it| it.span), causes)
    }

    /// What changes a part of a `terraform_remote_state` that was planned with another root's planned outputs.
    pub(super) fn trace_forecast(&mut self, id: ChangeId, read: &ForecastRead, path: &Path) -> Vec<Cause> {
        let (to_attribute, path_in_outputs) = split_first(path);
        if to_attribute.name().is_some_and(|name| name != "outputs") {
            return Vec::new();
        }
        let (to_output, path_in_output) = split_first(path_in_outputs);
        let outputs: &[Name] = match to_output.name() {
            Some(name) => read.changed.binary_search(name).map_or(&[], |found| &read.changed[found..=found]),
            None => &read.changed,
        };
        let mut causes = Vec::new();
        for output in outputs {
            let part = PathStep::key(&"outputs".into()).followed_by(&PathStep::key(output).followed_by(path_in_output));
            let weight = if is_unknown_at(&self.change(id).after, &part) { Weight::Unknown } else { Weight::Changes };
            causes.push(Cause { weight, link: self.cross_to(read, output) });
        }
        self.abridge(causes)
    }

    fn cross_to(&mut self, read: &ForecastRead, output: &Name) -> LinkId {
        let key = (read.root.clone(), output.clone());
        if let Some(&link) = self.memo.crossings.get(&key) {
            return link;
        }
        let text = format!("the plan of the root {} changes its output {output}", read.root);
        let link = self.add_fact(LinkKind::Reference, text);
        self.memo.crossings.insert(key, link);
        self.crossings.push(Crossing { link, root: read.root.clone(), output: output.clone() });
        link
    }
}
