//! The structure of the `encryption` block, before anything is evaluated.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tempeh_lang::{EmptyScope, eval_as};
use tempeh_syntax::{Block, Body, Diagnostic, Diagnostics, Expr, Name, Span, Traversal};
use tempeh_value::Type;

use crate::method::is_unencrypted;

/// By their two labels.
pub(crate) type Blocks = BTreeMap<(Name, Name), Block>;

#[derive(Default)]
pub(crate) struct Declared {
    pub(crate) key_providers: Blocks,
    pub(crate) methods: Blocks,
    pub(crate) state: Option<Target>,
    pub(crate) plan: Option<Target>,
    pub(crate) remote_default: Option<Target>,
    pub(crate) remote: BTreeMap<Name, Target>,
}

pub(crate) struct Target {
    method: Option<Expr>,
    fallback: Option<Box<Target>>,
    is_enforced: bool,
    span: Span,
}

impl Declared {
    /// What `body` declares overrides what is here.
    pub(crate) fn add(&mut self, body: &Body, diagnostics: &mut Diagnostics) {
        let mut reader = body.reader();
        merge_blocks(&mut self.key_providers, reader.blocks("key_provider", 2), body, diagnostics);
        merge_blocks(&mut self.methods, reader.blocks("method", 2), body, diagnostics);
        for (kind, slot) in [("state", &mut self.state), ("plan", &mut self.plan)] {
            if let Some(block) = reader.block(kind) {
                *slot = Some(Target::read(&block, diagnostics).over(slot.take()));
            }
        }
        if let Some(block) = reader.block("remote_state_data_sources") {
            let mut reader = block.body.reader();
            if let Some(block) = reader.block("default") {
                self.remote_default = Some(Target::read(&block, diagnostics).over(self.remote_default.take()));
            }
            let mut seen = BTreeSet::new();
            for block in reader.blocks("remote_state_data_source", 1) {
                let name = &block.labels[0].name;
                diagnostics.extend((!seen.insert(name.clone())).then(|| duplicate(&block, body)));
                let target = Target::read(&block, diagnostics).over(self.remote.remove(name));
                self.remote.insert(name.clone(), target);
            }
            reader.finish(diagnostics);
        }
        reader.finish(diagnostics);
    }
}

fn merge_blocks(known: &mut Blocks, blocks: Vec<Block>, within: &Body, diagnostics: &mut Diagnostics) {
    let mut seen = BTreeSet::new();
    for mut block in blocks {
        let id = (block.labels[0].name.clone(), block.labels[1].name.clone());
        if !seen.insert(id.clone()) {
            diagnostics.push(duplicate(&block, within));
        }
        if let Some(base) = known.get(&id) {
            block.body = Arc::new(base.body.overridden_by(&block.body));
        }
        known.insert(id, block);
    }
}

/// As in OpenTofu, it is placed on the enclosing block.
fn duplicate(block: &Block, within: &Body) -> Diagnostic {
    Diagnostic::error(format!("Duplicate {}", block.kind), format!("{block} is declared twice here."))
        .at(within.span.at_start())
}

/// The block that a traversal such as `method.aes_gcm.main` starts with.
pub(crate) fn find<'a>(blocks: &'a Blocks, kind: &str, traversal: &Traversal) -> Result<&'a Block, Diagnostic> {
    let labels = traversal.attr(0).cloned().zip(traversal.attr(1).cloned()).filter(|_| traversal.root == kind);
    labels.and_then(|labels| blocks.get(&labels)).ok_or_else(|| {
        let detail = format!("{traversal} is not declared. Write {kind}.TYPE.NAME, with the labels of a {kind} block.");
        Diagnostic::error(format!("Reference to undeclared {kind}"), detail).at(traversal.span)
    })
}

impl Target {
    fn read(block: &Block, diagnostics: &mut Diagnostics) -> Self {
        let mut reader = block.body.reader();
        let method = reader.attribute("method").map(|method| method.expr.clone());
        let fallback = reader.block("fallback").map(|block| Box::new(Self::read(&block, diagnostics)));
        let enforced = matches!(block.kind.as_str(), "state" | "plan").then(|| reader.attribute("enforced")).flatten();
        let enforced = enforced.and_then(|it| diagnostics.ok(eval_as(&it.expr, &EmptyScope, &Type::Bool)));
        reader.finish(diagnostics);
        let is_enforced = enforced.and_then(|value| value.as_bool()) == Some(true);
        Self { method, fallback, is_enforced, span: block.header_span }
    }

    fn over(self, base: Option<Self>) -> Self {
        let Some(base) = base else { return self };
        let is_enforced = self.is_enforced || base.is_enforced;
        Self { method: self.method.or(base.method), fallback: self.fallback.or(base.fallback), is_enforced, ..self }
    }

    /// The method, and then its fallbacks.
    pub(crate) fn resolve(&self, methods: &Blocks) -> Result<Vec<Block>, Diagnostic> {
        let resolve = |target: &Self| {
            let detail = "Set method here or in TF_ENCRYPTION, as in method = method.aes_gcm.main.";
            let missing = || Diagnostic::error("Missing encryption method", detail).at(target.span);
            let traversal = target.method.as_ref().ok_or_else(missing)?.as_traversal()?;
            match find(methods, "method", &traversal)? {
                _ if traversal.steps.len() > 2 => Err(missing().at(traversal.span)),
                method if self.is_enforced && is_unencrypted(method) => {
                    let detail = "With enforced = true, neither the method nor a fallback may be unencrypted.";
                    Err(Diagnostic::error("Unencrypted method is forbidden", detail).at(traversal.span))
                }
                method => Ok(method.clone()),
            }
        };
        std::iter::successors(Some(self), |target| target.fallback.as_deref()).map(resolve).collect()
    }
}
