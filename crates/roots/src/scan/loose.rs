//! Evaluating before planning, with an unknown for whatever has no value yet.

use tempeh_config::EarlyScope;
use tempeh_config::module::Repetition;
use tempeh_lang::{FunctionContext, ProviderFunction, Scope, eval};
use tempeh_syntax::{Diagnostics, Expr, Traversal};
use tempeh_value::{Kind, Number, Type, Value};

/// More instances than this are taken as an unknown number.
const MOST_INSTANCES: i64 = 10_000;

#[derive(Clone)]
pub(super) struct Loose<'a> {
    module: &'a EarlyScope<'a>,
    /// The value of `each` or `count`.
    instance: Option<Value>,
}

impl<'a> Loose<'a> {
    pub(super) fn new(module: &'a EarlyScope<'a>) -> Self {
        Self { module, instance: None }
    }

    /// Keeps the marks.
    pub(super) fn value(&self, expr: &Expr) -> Value {
        eval(expr, self).unwrap_or_else(|_| unknown())
    }

    /// A scope for each instance of a block. If those are unknown, one scope stands for them all.
    pub(super) fn instances(&self, repetition: &Repetition) -> Vec<Self> {
        let Some(expr) = repetition.expr() else { return vec![self.clone()] };
        let value = self.value(expr).unmark_deep().0;
        let each = |key: Value, value: &Value| Value::object([("key", key), ("value", value.clone())]);
        let count = value.as_number().and_then(Number::as_i64).filter(|count| *count <= MOST_INSTANCES);
        let instances: Vec<Value> = match (repetition, value.kind(), count) {
            (Repetition::Enabled(_), ..) if value.as_bool() == Some(false) => Vec::new(),
            (Repetition::Count(_), _, Some(count)) => {
                (0..count).map(|index| Value::object([("index", Value::from(index))])).collect()
            }
            (Repetition::ForEach(_), Kind::Set(items), _) => {
                items.iter().map(|item| each(item.clone(), item)).collect()
            }
            (Repetition::ForEach(_), Kind::Map(entries) | Kind::Object(entries), _) => {
                entries.iter().map(|(key, value)| each(Value::string(key.clone()), value)).collect()
            }
            _ => return vec![self.clone()],
        };
        instances.into_iter().map(|instance| Self { module: self.module, instance: Some(instance) }).collect()
    }
}

impl Scope for Loose<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostics> {
        Ok(match &self.instance {
            Some(instance) if matches!(traversal.root.as_str(), "each" | "count") => (instance.clone(), 0),
            _ => self.module.resolve(traversal).unwrap_or_else(|_| (unknown(), 0)),
        })
    }

    fn functions(&self) -> &FunctionContext {
        self.module.functions()
    }

    fn call_provider(&self, _: &ProviderFunction, _: Vec<Value>) -> Result<Value, Diagnostics> {
        Ok(unknown())
    }
}

fn unknown() -> Value {
    Value::unknown(Type::Dynamic)
}
