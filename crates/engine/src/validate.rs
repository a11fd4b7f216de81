//! Checking a configuration by itself, for any inputs and any state.

use tempeh_config::addr::InstanceKey;
use tempeh_platform::bulky::Bulky;
use tempeh_state::State;
use tempeh_syntax::Diagnostics;
use tempeh_value::Value;

use crate::Engine;
use crate::client::Client;
use crate::engine::Given;
use crate::eval::{Each, InstanceScope, MAX_INSTANCES, Member, Outcome, Phase, Placement, Walk, all};
use crate::graph::{Graph, NodeId, PreparedProvisioner, Purpose, Selector};

impl Engine<'_> {
    pub fn validate(&self, diagnostics: &mut Diagnostics) {
        let state = State::default();
        if let Some(graph) =
            Graph::build(self, &state, &Selector::default(), Purpose::Plan { generate: true }, diagnostics)
        {
            self.validate_graph(&Bulky::from(graph), diagnostics);
        }
    }

    /// Returns whether the graph is fit to be planned.
    pub(crate) fn validate_graph(&self, graph: &Graph<'_>, diagnostics: &mut Diagnostics) -> bool {
        let (given, state) = (Given::new(), State::default());
        let walk = &Walk::new(self, graph, Phase::Validate, &given, &state);
        let visit = |step| async move {
            let (id, node) = (NodeId(step), &graph[NodeId(step)]);
            match node.resource() {
                _ if node.is_broken => Err(Diagnostics::new()),
                Some(_) => resource(walk, id).await,
                None => walk.visit(id).await,
            }
        };
        walk.run(graph, visit, diagnostics) && !diagnostics.has_errors()
    }
}

async fn resource(walk: &Walk<'_>, id: NodeId) -> Outcome {
    let Some(config) = walk.graph[id].resource_config() else { return Ok(()) };
    let scope = InstanceScope::new(walk, walk.graph[id].module, 0);
    let members = walk.members(&config.repetition, &scope, MAX_INSTANCES);
    // Its other mistakes are worth finding even if that failed.
    let member = Member { key: InstanceKey::None, each: Each::Unknown };
    let scope = scope.with_member(&member);
    let addr = scope.resource_addr(&config.name).instance(InstanceKey::None).into();
    let client = Client::declared(id, &addr, &scope)?;
    let arguments = async {
        let arguments = client.config(&scope)?.unmark_deep().0;
        let _permit = client.permit().await?;
        client.validate(&arguments).await
    };
    let itself = Value::unknown(client.block().ty().clone());
    let provisioners =
        client.node.provisioners.iter().map(|it| provisioner(it, &client, &scope.with_self(id, &itself)));
    let checks =
        [members.map(drop), arguments.await, client.preconditions(&scope), client.postconditions(&scope, &itself)];
    all(checks.into_iter().chain(provisioners)).map(drop)
}

fn provisioner(provisioner: &PreparedProvisioner<'_>, client: &Client<'_>, scope: &InstanceScope<'_>) -> Outcome {
    let config = provisioner.decoder.eval(scope)?.unmark_deep().0;
    provisioner.connection.as_ref().map(|connection| connection.eval(scope)).transpose()?;
    let place =
        Placement { span: Some(provisioner.config.span), decoder: Some(&provisioner.decoder), subject: client.addr };
    client.walk.accept(provisioner.runner.validate(&config), &place)
}
