//! A scope that stands in for the conformance suite's `prelude` module.

use std::path::{Path, PathBuf};

use tempeh_lang::{FunctionContext, MapScope, Scope, TypeConstraint, eval};
use tempeh_syntax::{Diagnostic, Diagnostics, Expr, Source, Traversal, parse_expression, parse_native};
use tempeh_value::{Marks, Type, Value};

pub(crate) fn suite() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/conformance/expressions")
}

pub(crate) fn expr(text: &str) -> Expr {
    parse_expression(&Source::detached(text)).expect("a valid expression")
}

/// Its variables are named by a root and one attribute, as in `var.secret`.
pub(crate) struct Prelude(MapScope);

impl Prelude {
    pub(crate) fn load() -> Self {
        let directory = suite().join("prelude").canonicalize().expect("a prelude");
        let mut prelude =
            Self(MapScope::new(FunctionContext::new(&directory)).with("terraform_data.pending", Value::DYNAMIC));
        for file in ["main.tf", "ephemeral.tf"] {
            let text = std::fs::read_to_string(directory.join(file)).expect("a readable prelude");
            for block in parse_native(&Source::detached(text)).0.blocks {
                match block.kind.as_str() {
                    "variable" => prelude.set(&format!("var.{}", block.labels[0].name), variable(&block.body)),
                    "locals" => block.body.attributes.iter().for_each(|local| {
                        prelude
                            .set(&format!("local.{}", local.name), eval(&local.expr, &prelude).expect("a valid local"));
                    }),
                    _ => {}
                }
            }
        }
        prelude.set("path.module", Value::string("."));
        prelude.set("path.root", Value::string("."));
        prelude.set("path.cwd", Value::string(directory.to_string_lossy()));
        prelude.set("terraform.workspace", Value::string("default"));
        prelude
    }

    fn set(&mut self, name: &str, value: Value) {
        self.0.variables.insert(name.into(), value);
    }
}

fn variable(body: &tempeh_syntax::Body) -> Value {
    let default = tempeh_lang::eval_constant(&body.attribute("default").expect("a default").expr).expect("a constant");
    let constraint = body.attribute("type").map_or(Ok(Type::Dynamic.into()), |ty| TypeConstraint::parse(&ty.expr));
    let flags = [("sensitive", Marks::SENSITIVE), ("ephemeral", Marks::EPHEMERAL)];
    let marks = flags.into_iter().filter_map(|(flag, marks)| body.attribute(flag).map(|_| marks)).collect();
    constraint.expect("a valid type").convert(&default).expect("a fitting default").with_marks(marks)
}

impl Scope for Prelude {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostics> {
        let value = traversal.attr(0).and_then(|name| self.0.variables.get(&*format!("{}.{name}", traversal.root)));
        Ok((value.ok_or_else(|| Diagnostic::error("Undeclared", traversal.to_string()).at(traversal.span))?.clone(), 1))
    }

    fn functions(&self) -> &FunctionContext {
        &self.0.functions
    }
}
