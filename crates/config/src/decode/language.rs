//! The `language` block, which says what a module is written for.

use tempeh_syntax::Block;

use super::Decoder;
use crate::version::LooseConstraints;

const EDITION: &str = "tofu2024";

impl Decoder<'_> {
    pub(super) fn language(&mut self, block: &Block) {
        let mut reader = block.body.reader();
        if let Some(edition) = reader.attribute("edition")
            && edition.expr.as_keyword().is_none_or(|keyword| keyword != EDITION)
        {
            let detail = format!("The only edition is {EDITION}, written without quotes.");
            self.error(edition.expr.span, "Unsupported language edition", detail);
        }
        for experiment in self.list(reader.attribute("experiments")) {
            self.error(experiment.span, "Unknown experiment keyword", "There are no language experiments to opt into.");
        }
        let mut has_constraint = false;
        for compatible in reader.blocks("compatible_with", 0) {
            // Its other arguments are for other programs.
            let Some(required) = compatible.body.attribute("opentofu") else { continue };
            if std::mem::replace(&mut has_constraint, true) {
                let detail = "A language block constrains OpenTofu's version only once.";
                self.error(compatible.header_span, "Duplicate compatible_with block", detail);
            }
            let constraints: LooseConstraints = self.constraints(&required.expr);
            if !self.module.dialect.meets_as_opentofu(&constraints) {
                let detail = format!(
                    "This module asks for OpenTofu {constraints}, and this engine behaves as no such release. Such a \
                     constraint usually has a reason: find it out before changing it."
                );
                self.error(required.span(), "Unsupported core version", detail);
            } else if !constraints.is_empty() && constraints.allows(&[1, 11, 0].into()) {
                let detail = "It allows releases before 1.12, which cannot read a language block. Add \">= 1.12\".";
                self.warning(required.span(), "Ineffective version constraint", detail);
            }
        }
        reader.finish(&mut self.diagnostics);
    }
}
