//! `ignore_changes`, which puts prior values into the configuration before it is planned.

use tempeh_value::schema::Block;
use tempeh_value::{Kind, Path, Step, Type, Value};

/// The configuration that would give `prior`: its attributes, less those that nobody can set.
pub(crate) fn ignore_all(schema: &Block, prior: &Value) -> Value {
    let members = schema.members().zip(prior.children()).map(|((_, kind), value)| match kind.nested() {
        _ if kind.as_attribute().is_some_and(|it| it.computed && !it.optional) => Value::null(value.ty().clone()),
        Some((block, nesting)) if nesting.is_single() => ignore_all(block, value),
        Some((block, _)) => value.map_values(|element| ignore_all(block, element)),
        None => value.clone(),
    });
    prior.with_children(members.collect())
}

pub(crate) fn ignore_paths(paths: &[Path], prior: &Value, config: &Value) -> Value {
    paths.iter().fold(config.clone(), |config, path| restore(path, prior, &config).unwrap_or(config))
}

/// `config` with the prior value at `path`, or nothing if the path does not lead through both.
fn restore(path: &[Step], prior: &Value, config: &Value) -> Option<Value> {
    match path {
        [] => Some(prior.clone()),
        [Step::Index(key)] if key.as_str().is_some() => restore_key(key.as_str()?, prior, config),
        [step, rest @ ..] => {
            // Unlike expressions, these paths tell `.name` from `["name"]`.
            let suits = |value: &Value| matches!(value.kind(), Kind::Object(_)) == matches!(step, Step::Attr(_));
            let position = step.position_in(config).filter(|_| suits(config) && suits(prior))?;
            let mut children = config.children().to_vec();
            children[position] = restore(rest, step.get(prior)?, &children[position])?;
            let is_uniform = !config.ty().is_collection() || Value::have_one_type(&children);
            is_uniform.then(|| config.with_children(children))
        }
    }
}

/// A map's key is restored or removed by itself. A key into anything else ignores the whole of that.
fn restore_key(key: &str, prior: &Value, config: &Value) -> Option<Value> {
    let Type::Map(element) = config.ty() else { return Some(prior.clone()) };
    match prior.attr(key) {
        Some(kept) if kept.ty() != &**element => None,
        Some(kept) if config.is_null() => {
            Some(Value::map_of(config.ty(), [(key, kept.clone())]).with_marks(config.marks()))
        }
        Some(kept) => Some(config.with_attr(key, kept.clone())),
        None => Some(config.without_attr(key)),
    }
}
