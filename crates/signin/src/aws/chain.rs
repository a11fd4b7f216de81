//! Where credentials come from, in the order that the peers look. The SDK's own order differs, and would sign in as
//! somebody else, so it is asked for one source at a time.

use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::profile::Profile;
use aws_credential_types::Credentials;
use serde_json::Value as Json;
use tempeh_http::Request;

use super::Aws;
use super::profiles::Profiles;
use super::roles::{Role, WebToken};
use super::sdk::{Sdk, Variables};
use super::transport::Transport;
use crate::answers::{field, json_answer, json_output, success};
use crate::context::nearby_client;
use crate::{Arguments, Failure, Invalid};

const LONGEST_CHAIN: usize = 16;
/// Short, since most machines that get this far are no instance.
const INSTANCE_PATIENCE: Duration = Duration::from_secs(2);
const NONE: &str = "none are in the arguments, the environment or an AWS profile";
const CONTAINER_URLS: [&str; 2] = ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];

pub(super) type Found = Result<Credentials, Failure>;

/// What the arguments say of credentials.
pub(super) struct Chain {
    given: Option<Credentials>,
    web_identity: Option<(Role, WebToken)>,
    role: Option<Role>,
    /// `None` when the machine's own role is not to be asked for.
    metadata_service: Option<String>,
}

impl Chain {
    pub(super) fn new(arguments: &Arguments, profiles: &Profiles) -> Result<Self, Invalid> {
        let given = match (arguments.text("access_key", &[]), arguments.text("secret_key", &[])) {
            (Some(id), Some(secret)) => Some(keys(id, secret, arguments.text("token", &[]))),
            (None, None) => None,
            _ => return Err(arguments.invalid("access_key", "and \"secret_key\" go together")),
        };
        let mode = "ec2_metadata_service_endpoint_mode";
        let given_mode = arguments.text(mode, &["AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"]).or(profiles.setting(mode));
        let usual = match given_mode.map(|mode| mode.to_ascii_lowercase()).as_deref() {
            None | Some("ipv4") => "http://169.254.169.254",
            Some("ipv6") => "http://[fd00:ec2::254]",
            Some(_) => return Err(arguments.invalid(mode, "must be \"IPv4\" or \"IPv6\"")),
        };
        let service = arguments.text("ec2_metadata_service_endpoint", &["AWS_EC2_METADATA_SERVICE_ENDPOINT"]);
        let service = service.or(profiles.setting("ec2_metadata_service_endpoint"));
        let is_skipped = arguments.is_on("skip_metadata_api_check", &["AWS_EC2_METADATA_DISABLED"])?;
        Ok(Self {
            given,
            web_identity: Role::of_web_identity(arguments)?,
            role: Role::of_arguments(arguments)?,
            metadata_service: (!is_skipped).then(|| service.unwrap_or_else(|| usual.into())),
        })
    }
}

impl Aws {
    pub(super) fn find_credentials(&self) -> Found {
        let mut found = self.first_credentials()?;
        if let Some(role) = &self.chain.role {
            found = role.assume(self, found)?;
        }
        self.check_account(&found)?;
        Ok(found)
    }

    fn first_credentials(&self) -> Found {
        if let Some((role, token)) = &self.chain.web_identity {
            return role.assume_with(self, token);
        }
        if let Some(given) = &self.chain.given {
            return Ok(given.clone());
        }
        if !self.arguments.has("profile") {
            if let Some(credentials) = of_environment(&self.arguments) {
                return Ok(credentials);
            }
            if let Some(path) = self.arguments.variable("AWS_WEB_IDENTITY_TOKEN_FILE") {
                let arn = self.arguments.variable("AWS_ROLE_ARN");
                let arn = arn.ok_or_else(|| Failure::other("AWS_ROLE_ARN is not set"))?;
                let role = Role::new(arn, self.arguments.variable("AWS_ROLE_SESSION_NAME"));
                return role.assume_with(self, &WebToken::File(path));
            }
        }
        match &self.profiles.selected {
            None if self.profiles.get("default").is_none() => self.of_machine(),
            name => self.of_profile(name.as_deref().unwrap_or("default"), 0),
        }
    }

    fn of_profile(&self, name: &str, depth: usize) -> Found {
        let unusable = |problem: &str| Failure::Other(format!("the AWS profile {name:?} {problem}"));
        let profile = self.profiles.get(name).ok_or_else(|| unusable("does not exist"))?;
        let get = |name| setting(profile, name);
        // A profile that serves as another's source lends its keys, whatever else it says.
        let lends_keys = depth > 0 && get("aws_access_key_id").is_some();
        let Some(arn) = get("role_arn").filter(|_| !lends_keys) else { return self.without_role(name, profile) };
        if get("mfa_serial").is_some() {
            return Err(unusable("sets mfa_serial, which is not supported"));
        }
        let role = Role::of_profile(arn, get).ok_or_else(|| unusable("has a duration_seconds that is no number"))?;
        let source = match (get("source_profile"), get("credential_source"), get("web_identity_token_file")) {
            _ if depth == LONGEST_CHAIN => Err(unusable("is its own source")),
            (Some(source), ..) if source != name => self.of_profile(source, depth + 1),
            (_, Some("Environment"), _) => {
                of_environment(&self.arguments).ok_or_else(|| unusable("needs keys in the environment"))
            }
            (_, Some("Ec2InstanceMetadata"), _) => self.of_instance(),
            (_, Some("EcsContainer"), _) if self.is_in_container() => self.of_container(),
            (_, Some("EcsContainer"), _) => Err(unusable("needs a container's credentials")),
            (_, Some(_), _) => Err(unusable("has an unknown credential_source")),
            (.., Some(path)) => return role.assume_with(self, &WebToken::File(path.into())),
            _ => self.without_role(name, profile),
        };
        role.assume(self, source?)
    }

    fn without_role(&self, name: &str, profile: &Profile) -> Found {
        let get = |name| setting(profile, name);
        if let Some((id, secret)) = get("aws_access_key_id").zip(get("aws_secret_access_key")) {
            Ok(keys(id.into(), secret.into(), get("aws_session_token").map(String::from)))
        } else if get("sso_session").or(get("sso_start_url")).is_some() {
            self.of_sso(profile)
        } else if let Some(command) = get("credential_process") {
            let [shell, flag] = tempeh_platform::process::SHELL;
            of_program(self.arguments.command(shell).arg(flag).arg(command), "the profile's credential_process")
        } else if get("login_session").is_some() {
            self.of_login(name)
        } else {
            self.of_machine()
        }
    }

    /// The program that ran `aws login` keeps that session, and renews it.
    fn of_login(&self, name: &str) -> Found {
        let mut command = self.arguments.command("aws");
        command.envs(self.profiles.login_file.as_ref().map(|path| ("AWS_CONFIG_FILE", path)));
        command.args(["configure", "export-credentials", "--format=process", &format!("--profile={name}")]);
        of_program(&mut command, "the AWS CLI, which keeps the session of \"aws login\",")
    }

    fn of_machine(&self) -> Found {
        if self.is_in_container() { self.of_container() } else { self.of_instance() }
    }

    fn is_in_container(&self) -> bool {
        CONTAINER_URLS.iter().any(|name| self.arguments.variable(name).is_some())
    }

    /// The SDK sends the token in plain HTTP only to loopback, or to the agents of ECS and EKS.
    fn of_container(&self) -> Found {
        const TOKEN: &str = "AWS_CONTAINER_AUTHORIZATION_TOKEN";
        let variable = |name: &str| self.arguments.variable(name);
        let mut variables: Variables =
            CONTAINER_URLS.iter().filter_map(|&name| Some((name.into(), variable(name)?))).collect();
        let in_file = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE").map(|path| self.arguments.read_text(&path));
        variables.extend(in_file.transpose()?.or_else(|| variable(TOKEN)).map(|token| (TOKEN.into(), token)));
        variables.insert("AWS_EC2_METADATA_DISABLED".into(), "true".into());
        let sdk = Sdk::new(Arc::new(Transport::nearby(Duration::from_secs(10))));
        sdk.credentials(sdk.loader(&self.region, variables, ""))
    }

    /// By `IMDSv2`, unless the user has allowed the older way in so many words.
    fn of_instance(&self) -> Found {
        const V1_SWITCH: &str = "AWS_EC2_METADATA_V1_DISABLED";
        let service = self.chain.metadata_service.as_ref().ok_or_else(|| Failure::other(NONE))?.trim_end_matches('/');
        let variables = [("AWS_EC2_METADATA_SERVICE_ENDPOINT".into(), service.into())];
        let sdk = Sdk::new(Arc::new(Transport::nearby(INSTANCE_PATIENCE)));
        sdk.credentials(sdk.loader(&self.region, variables.into(), "")).or_else(|failure| {
            if self.arguments.variable(V1_SWITCH).is_some_and(|value| value.eq_ignore_ascii_case("false")) {
                return of_instance_without_session(service);
            }
            Err(Failure::Other(format!(
                "{NONE}, and no EC2 instance gives any by IMDSv2 ({failure}). In a container on EC2, raise the \
                 instance's hop limit for metadata to 2, or allow IMDSv1 with {V1_SWITCH}=false"
            )))
        })
    }
}

/// `IMDSv1`, which the SDK does not speak.
fn of_instance_without_session(service: &str) -> Found {
    let client = nearby_client(INSTANCE_PATIENCE, 1);
    let get =
        |role: &str| client.send(&Request::get(format!("{service}/latest/meta-data/iam/security-credentials/{role}")));
    let roles = success(get("")?)?.body;
    of_json(&json_answer(get(String::from_utf8_lossy(&roles).lines().next().unwrap_or_default())?)?, "/Token")
}

pub(super) fn of_environment(arguments: &Arguments) -> Option<Credentials> {
    let either = |name, old| arguments.variable(name).or_else(|| arguments.variable(old));
    let id = either("AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY")?;
    let secret = either("AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY")?;
    Some(keys(id, secret, arguments.variable("AWS_SESSION_TOKEN")))
}

pub(super) fn setting<'a>(profile: &'a Profile, name: &str) -> Option<&'a str> {
    profile.get(name).filter(|value| !value.is_empty())
}

fn keys(id: String, secret: String, token: Option<String>) -> Credentials {
    Credentials::new(id, secret, token, None, "tempeh")
}

/// The SDK would run it with the process's variables and folder, not the session's.
fn of_program(command: &mut Command, name: &str) -> Found {
    of_json(&json_output(command, name)?, "/SessionToken")
}

pub(super) fn of_json(json: &Json, token_pointer: &str) -> Found {
    let token = field(json, token_pointer).ok().filter(|token| !token.is_empty());
    let until = json["Expiration"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok());
    let (id, secret) = (field(json, "/AccessKeyId")?, field(json, "/SecretAccessKey")?);
    Ok(Credentials::new(id, secret, token, until.map(SystemTime::from), "tempeh"))
}
