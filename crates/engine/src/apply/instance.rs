//! Creating, updating, reading or checking one instance.

use std::sync::Arc;

use tempeh_addr::{InstanceKey, Mode, ResourceAddr};
use tempeh_config::module::When;
use tempeh_plan::{Action, Change, Event};
use tempeh_state::{Dependencies, DeposedKey, Object, ObjectAddr, Operation, Record, Status, Stored};
use tempeh_value::{Marks, Value, ValueError};

use super::{Applier, provision};
use crate::client::{AppliedObject, Client, Proposal, ProviderData};
use crate::evaluator::{InstanceScope, fail_check_data, postconditions, preconditions, stored_value};
use crate::executor::Turn;
use crate::forecasts::check_fulfilled;
use crate::graph::merge_dependencies;
use crate::ids::{ChangeId, StepId};
use crate::log::{Failure, Failures, Fallible, internal_error};
use crate::object::check_compatible;
use crate::schedule::GroupId;

impl Applier<'_> {
    pub(super) async fn apply_instance(&self, step: StepId, group: GroupId, id: ChangeId, turn: Turn<'_>) -> Fallible {
        let change = self.schedule.change(id);
        let resource = self.context.graph.bound(self.schedule.groups[group].node)?;
        let (module_scope, member) = self.find_instance(group, &change.addr.instance)?;
        let scope = module_scope.with_member(&member);
        preconditions(resource.id, &scope)?;

        let mut client = Client::for_declared(self.context, resource, &change.addr, &scope, turn).await?;
        if !resource.node.provisioners.is_empty() {
            client.take_permit().await?;
        }
        let config = require_known(&client, client.config(&scope)?)?;
        let value = if resource.node.mode() == Mode::Managed {
            let depose_current = self.deposed_keys.get(&id);
            let making = Making { applier: self, client: &client, step, change, config, depose_current };
            let (plan, addr) = (self.schedule.plan, &change.addr.instance);
            self.due.before_change(plan, addr, &self.ledger);
            making.apply(&scope).await.inspect_err(|_| self.due.after_failed_change(plan, addr, &self.ledger))?
        } else {
            self.read_data(&client, &scope, change, &config).await?
        };
        drop(client);

        postconditions(resource.id, &scope, &value)?;
        self.resources.finish(&change.addr.instance, Some(value));
        Ok(())
    }

    pub(super) fn check_instance(&self, group: GroupId, key: &InstanceKey) -> Fallible {
        let resource = self.context.graph.bound(self.schedule.groups[group].node)?;
        let module = self.schedule.groups[group].module.clone();
        let addr =
            ObjectAddr::from(ResourceAddr { module, name: resource.node.addr.name.clone() }.instance(key.clone()));
        let (module_scope, member) = self.find_instance(group, &addr.instance)?;
        let scope = module_scope.with_member(&member);
        preconditions(resource.id, &scope)?;
        postconditions(resource.id, &scope, &stored_value(self.prior_object(&addr)?, &resource.binding.schema))?;
        self.resources.finish(&addr.instance, None);
        Ok(())
    }

    async fn read_data(
        &self,
        client: &Client<'_>,
        scope: &InstanceScope<'_>,
        change: &Change,
        config: &Value,
    ) -> Fallible<Value> {
        let value = match (client.read_data(config).await, client.node().check) {
            (Err(Failure::Errors(errors)), Some(check)) => {
                fail_check_data(check, scope, errors);
                return Ok(change.after.unknown_as_null());
            }
            (result, _) => result?,
        };
        if let Some(read) = self.schedule.plan.forecast_read(&change.addr.instance) {
            check_fulfilled(client, read, change, &value)?;
        }
        self.ledger.note_object(client, client.new_object(value.clone(), ProviderData::default()).object);
        Ok(client.schema().mark_sensitive(&value))
    }

    /// An object that the plan has a change for, other than creating it.
    pub(super) fn prior_object(&self, addr: &ObjectAddr) -> Fallible<&Object> {
        let object = self.schedule.plan.prior_state.object(addr);
        Ok(object.ok_or_else(|| internal_error(format!("The plan changes {addr}, which its state lacks")))?)
    }
}

pub(super) fn require_known(client: &Client<'_>, config: Value) -> Fallible<Value> {
    if config.is_wholly_known() {
        return Ok(config);
    }
    let detail =
        format!("{} uses something that still has no value. Was that left out by -target or -exclude?", client.addr);
    Err(client.error("Configuration contains unknown value", detail).into())
}

/// The creation or update of one managed object. The creation may be half of a replacement.
struct Making<'m, 'a> {
    applier: &'m Applier<'a>,
    client: &'m Client<'m>,
    step: StepId,
    change: &'m Change,
    /// Marked and wholly known.
    config: Value,
    /// Where the old object goes, in a create-before-destroy replacement.
    depose_current: Option<&'m DeposedKey>,
}

impl Making<'_, '_> {
    /// Returns the object's new value.
    async fn apply(&self, scope: &InstanceScope<'_>) -> Fallible<Value> {
        let client = self.client;
        if self.change.action != Action::Update {
            let null = client.null();
            let proposal = self.plan_again(&null, &ProviderData::default()).await?;
            return client.announce(Action::Create, &null, self.create(&proposal, scope)).await;
        }
        let old = self.applier.prior_object(client.addr)?;
        let before = &self.change.before;
        let proposal = self.plan_again(before, &client.data_of(old)).await?;
        if !proposal.is_unchanged {
            return client.announce(Action::Update, before, self.update(old, &proposal)).await;
        }
        // What was unknown in the plan has turned out not to differ.
        if proposal.value.paths_with(Marks::SENSITIVE) == before.paths_with(Marks::SENSITIVE) {
            return Ok(before.clone());
        }
        // Only what is sensitive has changed, which is no concern of the provider's.
        let mut new = client.same_object(old, proposal.value, client.data_of(old));
        self.add_settings(&mut new.object);
        self.applier.ledger.note_object(client, new.object);
        client.announce(Action::Update, before, async { Ok(new.value) }).await
    }

    /// Plans once more now that everything is known, and holds the result to what the user approved.
    async fn plan_again(&self, prior: &Value, data: &ProviderData) -> Fallible<Proposal> {
        let client = self.client;
        client.validate(&self.config.unmark_deep().0).await?;
        let proposal = client.plan(prior, &self.config, data).await?;
        let approved = self.change.after.unmark_deep().0;
        let comparison = match proposal.replace_paths.first() {
            Some(path) => Err(ValueError { path: path.clone(), message: "it now forces a replacement".into() }),
            None => check_compatible(client.schema(), &approved, &proposal.value.unmark_deep().0),
        };
        let Err(ValueError { path, message }) = comparison else { return Ok(proposal) };
        let detail = format!(
            "{}{path} no longer comes out as planned: {message}. Either something that the configuration reads has \
             changed since, or {} is at fault. Nothing was done to the object.",
            client.addr, client.resource.binding.addr
        );
        Err(client.error("Provider produced inconsistent final plan", detail).into())
    }

    /// Calls the provider, once the journal says that it will be.
    async fn call_provider(&self, operation: Operation, prior: &Value, proposal: &Proposal) -> Fallible<AppliedObject> {
        let Applier { ledger, owed, .. } = self.applier;
        let addr = &self.client.addr.instance;
        self.client.turn.go_on()?;
        owed.before_change(addr, ledger);
        if let Err(failure) = ledger.intend(self.client, operation).await {
            owed.after_change_came_to_nothing(addr);
            return Err(failure);
        }
        let applied = self.client.apply(prior, &proposal.value, &self.config, &proposal.data).await;
        let is_as_before = applied.value.is_null() || applied.value.unmark_deep().0 == prior.unmark_deep().0;
        if applied.errors.has_errors() && is_as_before && !applied.is_outcome_unknown {
            owed.after_change_came_to_nothing(addr);
        }
        Ok(applied)
    }

    async fn create(&self, proposal: &Proposal, scope: &InstanceScope<'_>) -> Fallible<Value> {
        let client = self.client;
        let ledger = &self.applier.ledger;
        let applied = self.call_provider(Operation::Create, &client.null(), proposal).await?;
        if applied.value.is_null() {
            // If the object may exist all the same, its intent stays open, and so it is reported as interrupted.
            if !applied.is_outcome_unknown {
                ledger.note(&Record::Abandoned(client.addr.clone()));
            }
            return Err(applied.errors.into());
        }

        let mut new = client.new_object(applied.value, applied.data);
        self.add_settings(&mut new.object);
        // It is tainted until its provisioners have run, so that a crash cannot leave it looking complete.
        let must_provision = client.node().has_provisioner(When::Create);
        if must_provision || applied.errors.has_errors() {
            new.object.status = Status::Tainted;
        }
        let stored = Stored { depose_current: self.depose_current.cloned(), ..client.stored(new.object.clone()) };
        let mut failures = Failures::default();
        failures.check(ledger.commit(client, &Record::Stored(stored)).await);
        if self.change.action == Action::ForgetThenCreate {
            client.emit(Event::Forgotten { addr: client.addr });
        }
        failures.check(applied.errors.into_result(()));
        failures.into_result(())?;

        if must_provision {
            provision::run(client, &scope.with_self(client.resource.id, &new.value), When::Create).await?;
            new.object.status = Status::Ready;
            ledger.commit(client, &Record::Stored(client.stored(new.object))).await?;
        }
        Ok(new.value)
    }

    async fn update(&self, old: &Object, proposal: &Proposal) -> Fallible<Value> {
        let client = self.client;
        let ledger = &self.applier.ledger;
        let applied = self.call_provider(Operation::Update, &self.change.before, proposal).await?;
        let mut new = old.clone();
        if !applied.value.is_null() {
            new = client.same_object(old, applied.value.clone(), applied.data).object;
            self.add_settings(&mut new);
        }
        if !applied.errors.has_errors() {
            ledger.commit(client, &Record::Stored(client.stored(new))).await?;
            return Ok(applied.value);
        }

        // After a failed update, the object may be using what it used before, or what it was meant to.
        new.dependencies = merge_dependencies(self.configured_dependencies(), &old.dependencies);
        let mut failures = Failures::default();
        failures.push(applied.errors.into());
        failures.check(ledger.commit_failure(client, new, Operation::Update, applied.is_outcome_unknown).await);
        failures.into_result(Value::NULL)
    }

    fn configured_dependencies(&self) -> &Dependencies {
        let schedule = self.applier.schedule;
        schedule.upstream.of(&schedule.graph, self.client.resource.id)
    }

    /// Stores with an object what will order its destruction, even after its block is gone.
    fn add_settings(&self, object: &mut Object) {
        object.dependencies = Arc::clone(self.configured_dependencies());
        object.skip_destroy = self.client.node().skips_destroy();
        object.create_before_destroy = self.applier.schedule.stores_create_before_destroy(self.step);
    }
}
