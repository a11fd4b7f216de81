//! The states that a configuration reads through `terraform_remote_state`.

use tempeh_addr::{BlockAddr, Mode};
use tempeh_config::module::Resource;
use tempeh_config::{Config, Early};
use tempeh_value::Value;
use tempeh_workdir::Workdir;
use tempeh_workdir::backend::remote_state_location;

use super::is_local;
use super::loose::Loose;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StateRead {
    /// The block's.
    pub address: String,
    /// `file:line`, from the root's folder.
    pub place: String,
    /// Absent if it cannot be told before planning.
    pub location: Option<String>,
    /// Whether its arguments hold a secret, which the location may repeat.
    pub is_secret: bool,
    /// Whether the block is in the repository, and so is seen without `init`.
    pub is_local: bool,
}

/// One for each block and each state that its instances name.
pub(super) fn all(workdir: &Workdir, config: &Config, early: &Early<'_>) -> Vec<StateRead> {
    let mut reads = Vec::new();
    let mut is_used = Vec::new();
    for id in config.ids() {
        is_used.push(config.call(id).is_none_or(|(caller, call)| {
            is_used[caller.index()] && !Loose::new(&early.scope(caller)).instances(&call.repetition).is_empty()
        }));
        if !is_used[id.index()] {
            continue;
        }
        let module_scope = early.scope(id);
        for block in config[id].module.resources.values().filter(|block| is_remote_state(block)) {
            for scope in Loose::new(&module_scope).instances(&block.repetition) {
                let argument = |name| block.body.attribute(name).map_or(Value::NULL, |it| scope.value(&it.expr));
                let arguments = Value::object(["backend", "config", "workspace"].map(|name| (name, argument(name))));
                reads.push(StateRead {
                    address: BlockAddr { module: config[id].path.clone(), name: block.name.clone() }.to_string(),
                    place: workdir.sources.locate(block.span).unwrap_or_default(),
                    location: locate(workdir, &arguments.unmark_deep().0),
                    is_secret: !arguments.deep_marks().is_empty(),
                    is_local: is_local(config, id),
                });
            }
        }
    }
    reads.sort();
    reads.dedup();
    reads
}

fn is_remote_state(block: &Resource) -> bool {
    block.name.mode == Mode::Data && block.name.ty == "terraform_remote_state"
}

/// A backend's argument may be unknown if the location does not depend on it, as it does not on a credential.
fn locate(workdir: &Workdir, arguments: &Value) -> Option<String> {
    if arguments.is_wholly_known() {
        return remote_state_location(workdir, arguments);
    }
    let config = arguments.attr("config")?.entries()?;
    let with_stand_in = |stand_in: &str| {
        let settle = |value: &Value| match value {
            _ if value.is_wholly_known() => value.clone(),
            _ if value.is_unknown() => Value::string(stand_in),
            // Such as `assume_role`, which tells how to reach a state and not which.
            _ => Value::NULL,
        };
        let config = Value::object(config.iter().map(|(name, value)| (name.clone(), settle(value))));
        let arguments = Some(arguments.with_attr("config", config)).filter(Value::is_wholly_known)?;
        remote_state_location(workdir, &arguments)
    };
    with_stand_in("one").filter(|location| with_stand_in("two").as_ref() == Some(location))
}
