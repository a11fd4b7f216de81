//! Why an argument of a resource instance changes, or is unknown.

use tempeh_plan::{Change, LinkId, LinkKind};
use tempeh_syntax::StepKind;

use super::frame::Frame;
use super::path::{Path, PathStep, differs_at, is_unknown_at, spell};
use super::{Cause, Explainer, Weight};
use crate::ids::ChangeId;
use crate::with_stack;

impl Explainer<'_> {
    pub(super) fn explain_changed_arguments(&mut self, id: ChangeId) -> Vec<LinkId> {
        self.explain_arguments_where(id, differs_at)
    }

    pub(super) fn explain_unknown_arguments(&mut self, id: ChangeId) -> Vec<LinkId> {
        self.explain_arguments_where(id, |change, path| is_unknown_at(&change.after, path))
    }

    fn explain_arguments_where(&mut self, id: ChangeId, is_wanted: fn(&Change, &Path) -> bool) -> Vec<LinkId> {
        let change = self.change(id);
        let mut links = Vec::new();
        for (name, _) in change.schema.block.members() {
            let path = [PathStep::To(StepKind::Attr(name.clone()))];
            if is_wanted(change, &path)
                && let Some(cause) = self.explain_argument(id, &path)
            {
                links.push(cause.link);
            }
        }
        links
    }

    /// Why a part of an object has the value that is planned for it. It is `None` if the provider decides that.
    pub(super) fn explain_argument(&mut self, id: ChangeId, path: &Path) -> Option<Cause> {
        let key = (id, path.to_vec());
        if let Some(&cause) = self.memo.arguments.get(&key) {
            return cause;
        }
        let cause = with_stack(|| self.trace_argument(id, path));
        self.memo.arguments.insert(key, cause);
        cause
    }

    fn trace_argument(&mut self, id: ChangeId, path: &Path) -> Option<Cause> {
        let change = self.change(id);
        let declaration = self.declaration_of(change)?;
        let (first, path_in_argument) = path.split_first()?;
        let name = first.name()?;
        let member = self.member_of(declaration, change)?;
        let config = declaration.config;
        let decoder = &declaration.node.body.as_ref()?.decoder;
        let frame = Frame::of_instance(declaration.scope?.with_member(&member), &config.repetition);

        let attribute = config.body.attribute(name);
        let is_configured = attribute.is_some() || decoder.uses_of(name).is_some();
        let is_unknown = is_unknown_at(&change.after, path);
        let mut causes = Vec::new();
        if is_configured {
            causes = self.trace_setting(frame, &config.body, name, path_in_argument);
        } else if is_unknown || change.before.is_null() || !differs_at(change, path) {
            return None;
        }

        // Only an unknown explains an unknown, and it explains nothing else.
        let lesser: Vec<Cause> = causes.extract_if(.., |cause| cause.is_unknown() != is_unknown).collect();
        if is_unknown && causes.is_empty() {
            return None;
        }
        let shown = argument_name(path);
        if !is_unknown && let Some(drift) = self.drift(&change.addr.instance) {
            causes.extend(self.drift_of_own_part(drift, path));
        }

        let text = if is_unknown {
            format!("{shown} is known only after apply")
        } else if !is_configured {
            format!("{shown} is not set in the configuration")
        } else if change.before.is_null() {
            format!("{shown} is set in the configuration")
        } else {
            format!("the configured {shown} differs from the current one")
        };
        let span = match attribute {
            Some(attribute) => Some(attribute.name_span),
            None => decoder.span_of(&tempeh_value::Path::new().attr(name.clone())),
        };
        let weight = if is_unknown { Weight::Unknown } else { Weight::Changes };
        let link = self.add_link_to_best(LinkKind::Argument, text, span, &causes);
        self.add_lesser(link, lesser.iter().filter(|cause| !cause.is_unknown()).map(|cause| cause.link));
        Some(Cause { weight, link: self.about(&change.addr, link) })
    }
}

/// A path into an object, as in `tags["Name"]`.
pub(super) fn argument_name(path: &Path) -> String {
    spell(path).trim_start_matches('.').to_owned()
}
