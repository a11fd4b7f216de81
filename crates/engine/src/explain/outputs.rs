//! Why a root module's output changes, and where a chain of causes passes on to another root's.

use tempeh_addr::Name;
use tempeh_config::ModuleId;
use tempeh_plan::{Action, Crossing, ForecastRead, LinkId, LinkKind, OutputChange};

use super::frame::Frame;
use super::path::{Path, PathStep, is_unknown_at, split_first};
use super::{Cause, Explainer, Weight};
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
        let text = format!("output.{} {verb}", change.name);
        let reason = match block {
            Some(block) if change.action != Action::Delete => {
                let frame = Frame::of_module(self.evaluator.scope(ModuleId::ROOT, Ordinal::FIRST));
                let is_changed = change.action != Action::NoOp;
                let causes = if is_changed { self.trace_expression(frame, &block.expr, &[]) } else { Vec::new() };
                return self.add_link_to_best(LinkKind::Change, text, block.span, &causes);
            }
            Some(_) => "this is a plan to destroy",
            None => "its block is no longer in the configuration",
        };
        let reason = self.add_fact(LinkKind::Setting, reason);
        self.add_link(LinkKind::Change, text, block.map(|it| it.span), vec![reason])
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
