//! Choosing how to sign in: the first way that has all that it needs.
//!
//! One configuration then serves both a pipeline and a laptop. A way that is complete and fails is an error, since going
//! on would act as somebody else.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::setting;
use crate::{Arguments, Failure, Invalid};

pub(super) enum Method {
    Application(Application, Proof),
    Machine {
        client_id: Option<String>,
    },
    CommandLine {
        /// What each way lacks that was asked for.
        passed_over: Vec<String>,
    },
}

pub(super) struct Application {
    pub(super) tenant: String,
    pub(super) id: String,
}

/// How an application shows who it is.
pub(super) enum Proof {
    /// In PKCS #12.
    Certificate(Vec<u8>),
    Secret(String),
    /// Azure DevOps gives out a token for a service connection.
    Pipeline {
        issuer: Issuer,
        connection: String,
    },
    Token(String),
    /// A CI system gives out a token.
    IssuedToken(Issuer),
}

pub(super) struct Issuer {
    pub(super) url: String,
    pub(super) bearer: String,
}

/// Why a way is not taken.
enum Gap {
    NotAskedFor,
    Lacks(String),
    Broken(Failure),
}

type Way = fn(&Arguments) -> Result<Method, Gap>;

const SWITCHES: [&str; 4] = ["use_oidc", "use_msi", "use_aks_workload_identity", "use_cli"];
const WAYS: [(&str, Way); 6] = [
    ("the client certificate", certificate),
    ("the client secret", secret),
    ("the service connection", pipeline),
    ("use_oidc", oidc),
    ("use_msi", machine),
    ("use_aks_workload_identity", kubernetes),
];

impl Method {
    pub(super) fn check_switches(arguments: &Arguments) -> Result<(), Invalid> {
        SWITCHES.iter().try_for_each(|name| flag(arguments, name).map(drop))
    }

    /// Reads its files each time, since tokens are renewed in place.
    pub(super) fn choose(arguments: &Arguments) -> Result<Self, Failure> {
        let mut passed_over = Vec::new();
        for (name, way) in WAYS {
            match way(arguments) {
                Ok(method) => return Ok(method),
                Err(Gap::NotAskedFor) => {}
                Err(Gap::Lacks(what)) => passed_over.push(format!("{name} lacks {what}")),
                Err(Gap::Broken(failure)) => return Err(failure),
            }
        }
        if matches!(flag(arguments, "use_cli"), Ok(Some(false))) {
            passed_over.insert(0, "use_cli is false, and no other way to sign in is complete".into());
            return Err(Failure::Other(passed_over.join("; ")));
        }
        Ok(Self::CommandLine { passed_over })
    }
}

fn certificate(arguments: &Arguments) -> Result<Method, Gap> {
    let decode = |text: String| BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
    let given = setting(arguments, "client_certificate").map(decode).transpose();
    let given = given.map_err(|_| Gap::Broken(Failure::other("client_certificate is not in base64")))?;
    let path = setting(arguments, "client_certificate_path");
    let bundle = given_or_read(arguments, "client_certificate", given, path, Arguments::read)?;
    let proof = Proof::Certificate(bundle.ok_or(Gap::NotAskedFor)?);
    Ok(Method::Application(application(arguments)?, proof))
}

fn secret(arguments: &Arguments) -> Result<Method, Gap> {
    let proof = Proof::Secret(text_or_file(arguments, "client_secret")?.ok_or(Gap::NotAskedFor)?);
    Ok(Method::Application(application(arguments)?, proof))
}

fn pipeline(arguments: &Arguments) -> Result<Method, Gap> {
    expect_on(arguments, "use_oidc")?;
    let variables = [
        "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
        "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
        "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID",
    ];
    let connection = arguments.text("ado_pipeline_service_connection_id", &variables).ok_or(Gap::NotAskedFor)?;
    let issuer = issuer(arguments, "SYSTEM_OIDCREQUESTURI", "SYSTEM_ACCESSTOKEN");
    let issuer = issuer.ok_or_else(|| Gap::Lacks("SYSTEM_OIDCREQUESTURI or SYSTEM_ACCESSTOKEN".into()))?;
    Ok(Method::Application(application(arguments)?, Proof::Pipeline { issuer, connection }))
}

fn oidc(arguments: &Arguments) -> Result<Method, Gap> {
    expect_on(arguments, "use_oidc")?;
    let issuer = issuer(arguments, "ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN");
    let proof = match (text_or_file(arguments, "oidc_token")?, issuer) {
        (Some(token), _) => Proof::Token(token),
        (None, Some(issuer)) => Proof::IssuedToken(issuer),
        (None, None) => Proof::Token(token_of_pod(arguments)?.ok_or_else(|| Gap::Lacks("a token".into()))?),
    };
    Ok(Method::Application(application(arguments)?, proof))
}

fn machine(arguments: &Arguments) -> Result<Method, Gap> {
    expect_on(arguments, "use_msi")?;
    Ok(Method::Machine { client_id: text_or_file(arguments, "client_id")? })
}

fn kubernetes(arguments: &Arguments) -> Result<Method, Gap> {
    expect_on(arguments, "use_aks_workload_identity")?;
    let or_variable =
        |given: Option<String>, name: &str| given.or(arguments.variable(name)).ok_or_else(|| Gap::Lacks(name.into()));
    let token = token_of_pod(arguments)?.ok_or_else(|| Gap::Lacks("AZURE_FEDERATED_TOKEN_FILE".into()))?;
    let tenant = or_variable(setting(arguments, "tenant_id"), "AZURE_TENANT_ID")?;
    let id = or_variable(text_or_file(arguments, "client_id")?, "AZURE_CLIENT_ID")?;
    Ok(Method::Application(Application { tenant, id }, Proof::Token(token)))
}

fn application(arguments: &Arguments) -> Result<Application, Gap> {
    Ok(Application {
        tenant: setting(arguments, "tenant_id").ok_or_else(|| Gap::Lacks("tenant_id".into()))?,
        id: text_or_file(arguments, "client_id")?.ok_or_else(|| Gap::Lacks("client_id".into()))?,
    })
}

fn issuer(arguments: &Arguments, url_variable: &str, bearer_variable: &str) -> Option<Issuer> {
    Some(Issuer {
        url: setting(arguments, "oidc_request_url").or_else(|| arguments.variable(url_variable))?,
        bearer: setting(arguments, "oidc_request_token").or_else(|| arguments.variable(bearer_variable))?,
    })
}

fn token_of_pod(arguments: &Arguments) -> Result<Option<String>, Gap> {
    let path = arguments.variable("AZURE_FEDERATED_TOKEN_FILE");
    given_or_read(arguments, "the token", None, path, Arguments::read_text)
}

fn text_or_file(arguments: &Arguments, name: &str) -> Result<Option<String>, Gap> {
    let path = setting(arguments, &format!("{name}_file_path"));
    given_or_read(arguments, name, setting(arguments, name), path, Arguments::read_text)
}

fn given_or_read<T: PartialEq>(
    arguments: &Arguments,
    name: &str,
    given: Option<T>,
    path: Option<String>,
    read: fn(&Arguments, &str) -> Result<T, Failure>,
) -> Result<Option<T>, Gap> {
    let Some(path) = path else { return Ok(given) };
    if !arguments.path(&path).exists() {
        return Err(Gap::Lacks(format!("the file {path}")));
    }
    let read = read(arguments, &path).map_err(Gap::Broken)?;
    if given.is_some_and(|given| given != read) {
        return Err(Gap::Broken(Failure::Other(format!("{name} differs from its file"))));
    }
    Ok(Some(read))
}

fn flag(arguments: &Arguments, name: &str) -> Result<Option<bool>, Invalid> {
    arguments.flag(name, &[&format!("ARM_{}", name.to_ascii_uppercase())])
}

fn expect_on(arguments: &Arguments, name: &str) -> Result<(), Gap> {
    if matches!(flag(arguments, name), Ok(Some(true))) { Ok(()) } else { Err(Gap::NotAskedFor) }
}
