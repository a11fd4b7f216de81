//! Assumed roles.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sdk_sts::types::{PolicyDescriptorType, Tag};
use jiff::{SignedDuration, Timestamp};

use super::Aws;
use super::chain::Found;
use super::sdk::{Sdk, Variables};
use crate::{Arguments, Failure, Invalid, wait};

#[derive(Default)]
pub(super) struct Role {
    arn: String,
    session: String,
    external_id: Option<String>,
    source_identity: Option<String>,
    seconds: Option<i32>,
    policy: Option<String>,
    policy_arns: Vec<String>,
    tags: BTreeMap<String, String>,
    transitive_tag_keys: Vec<String>,
}

pub(super) enum WebToken {
    Given(String),
    /// Read each time, since it is renewed in place.
    File(String),
}

/// Each argument inside `assume_role`, and the older one that stands for it.
const OLD_NAMES: [(&str, &str); 8] = [
    ("role_arn", "role_arn"),
    ("session_name", "session_name"),
    ("external_id", "external_id"),
    ("duration", "assume_role_duration_seconds"),
    ("policy", "assume_role_policy"),
    ("policy_arns", "assume_role_policy_arns"),
    ("tags", "assume_role_tags"),
    ("transitive_tag_keys", "assume_role_transitive_tag_keys"),
];

impl Role {
    pub(super) fn new(arn: String, session: Option<String>) -> Self {
        let session = session.unwrap_or_else(|| format!("tempeh-{}", Timestamp::now().as_millisecond()));
        Self { arn, session, ..Self::default() }
    }

    /// `None` if its duration is no number.
    pub(super) fn of_profile<'a>(arn: &str, get: impl Fn(&'static str) -> Option<&'a str>) -> Option<Self> {
        Some(Self {
            external_id: get("external_id").map(String::from),
            seconds: get("duration_seconds").map(str::parse).transpose().ok()?,
            ..Self::new(arn.into(), get("role_session_name").map(String::from))
        })
    }

    pub(super) fn of_arguments(arguments: &Arguments) -> Result<Option<Self>, Invalid> {
        OLD_NAMES.iter().try_for_each(|(_, old)| arguments.exclusive(old, "assume_role"))?;
        if arguments.has("assume_role") {
            return Self::read(arguments, |name| format!("assume_role/{name}"), [&[], &[]]).map(Some);
        }
        let old_name = |name: &str| OLD_NAMES.iter().find(|(new, _)| *new == name).map_or("", |(_, old)| old).into();
        arguments.has("role_arn").then(|| Self::read(arguments, old_name, [&[], &[]])).transpose()
    }

    pub(super) fn of_web_identity(arguments: &Arguments) -> Result<Option<(Self, WebToken)>, Invalid> {
        if !arguments.has("assume_role_with_web_identity") {
            return Ok(None);
        }
        let name = |name: &str| format!("assume_role_with_web_identity/{name}");
        let (inline, file) = (name("web_identity_token"), name("web_identity_token_file"));
        arguments.exclusive(&inline, &file)?;
        let token = match arguments.text(&inline, &["AWS_WEB_IDENTITY_TOKEN"]).filter(|_| !arguments.has(&file)) {
            Some(token) => WebToken::Given(token),
            None => WebToken::File(arguments.required(&file, &["AWS_WEB_IDENTITY_TOKEN_FILE"])?),
        };
        Ok(Some((Self::read(arguments, name, [&["AWS_ROLE_ARN"], &["AWS_ROLE_SESSION_NAME"]])?, token)))
    }

    /// The variables stand in for the role's and the session's name.
    fn read(arguments: &Arguments, name: impl Fn(&str) -> String, variables: [&[&str]; 2]) -> Result<Self, Invalid> {
        let arn = arguments.required(&name("role_arn"), variables[0])?;
        let no_time = || arguments.invalid(&name("duration"), "must be a time such as \"1h30m\"");
        let duration = arguments.text(&name("duration"), &[]);
        Ok(Self {
            external_id: arguments.text(&name("external_id"), &[]),
            source_identity: arguments.text(&name("source_identity"), &[]),
            seconds: duration.map(|text| seconds(&text).ok_or_else(no_time)).transpose()?,
            policy: arguments.text(&name("policy"), &[]).map(|policy| policy.trim().into()),
            policy_arns: arguments.list(&name("policy_arns")),
            tags: arguments.map(&name("tags")),
            transitive_tag_keys: arguments.list(&name("transitive_tag_keys")),
            ..Self::new(arn, arguments.text(&name("session_name"), variables[1]))
        })
    }

    pub(super) fn assume(&self, aws: &Aws, who: Credentials) -> Found {
        let (sdk, sts) = aws.sts(Some(who))?;
        let tags = self.tags.iter().filter_map(|(key, value)| Tag::builder().key(key).value(value).build().ok());
        let request = (sts.assume_role().role_arn(&self.arn).role_session_name(&self.session))
            .set_external_id(self.external_id.clone())
            .set_source_identity(self.source_identity.clone())
            .set_duration_seconds(self.seconds)
            .set_policy(self.policy.clone())
            .set_policy_arns(self.policies())
            .set_tags(unless_empty(tags.collect()))
            .set_transitive_tag_keys(unless_empty(self.transitive_tag_keys.clone()));
        credentials(wait(request.send())?.map_err(|error| sdk.explain(&error))?.credentials)
    }

    pub(super) fn assume_with(&self, aws: &Aws, token: &WebToken) -> Found {
        let token = match token {
            WebToken::Given(token) => token.clone(),
            WebToken::File(path) => aws.arguments.read_text(path)?,
        };
        let (sdk, sts) = aws.sts(None)?;
        let request = (sts.assume_role_with_web_identity().role_arn(&self.arn).role_session_name(&self.session))
            .web_identity_token(token)
            .set_duration_seconds(self.seconds)
            .set_policy(self.policy.clone())
            .set_policy_arns(self.policies());
        credentials(wait(request.send())?.map_err(|error| sdk.explain(&error))?.credentials)
    }

    fn policies(&self) -> Option<Vec<PolicyDescriptorType>> {
        unless_empty(self.policy_arns.iter().map(|arn| PolicyDescriptorType::builder().arn(arn).build()).collect())
    }
}

impl Aws {
    pub(super) fn check_account(&self, who: &Credentials) -> Result<(), Failure> {
        let allowed = self.arguments.list("allowed_account_ids");
        let forbidden = self.arguments.list("forbidden_account_ids");
        if allowed.is_empty() && forbidden.is_empty() {
            return Ok(());
        }
        let (sdk, sts) = self.sts(Some(who.clone()))?;
        let account = wait(sts.get_caller_identity().send())?.map_err(|error| sdk.explain(&error))?.account;
        let account = account.ok_or_else(|| Failure::other("the answer of STS names no account"))?;
        if forbidden.contains(&account) || !allowed.is_empty() && !allowed.contains(&account) {
            return Err(Failure::Other(format!("those found are of the account {account}, which is not allowed")));
        }
        Ok(())
    }

    fn sts(&self, who: Option<Credentials>) -> Result<(Sdk, aws_sdk_sts::Client), Failure> {
        let region = self.arguments.text("sts_region", &[]).unwrap_or_else(|| self.region.clone());
        let sdk = Sdk::new(Arc::clone(&self.transport));
        let loader = sdk.loader(&region, Variables::new(), "");
        let loader = match self.custom_endpoint("sts") {
            Some(url) => loader.endpoint_url(url),
            None => loader.use_fips(self.endpoints.uses_fips).use_dual_stack(self.endpoints.uses_dual_stack),
        };
        let loader = match who {
            Some(who) => loader.credentials_provider(who),
            None => loader.no_credentials(),
        };
        Ok((sdk, aws_sdk_sts::Client::new(&wait(loader.load())?)))
    }
}

fn seconds(text: &str) -> Option<i32> {
    text.parse().ok().or_else(|| text.parse::<SignedDuration>().ok()?.as_secs().try_into().ok())
}

fn unless_empty<T>(list: Vec<T>) -> Option<Vec<T>> {
    Some(list).filter(|list| !list.is_empty())
}

fn credentials(answer: Option<aws_sdk_sts::types::Credentials>) -> Found {
    let given = answer.filter(|given| !given.access_key_id.is_empty());
    let given = given.ok_or_else(|| Failure::other("the answer of STS has no credentials"))?;
    let until = SystemTime::try_from(given.expiration).ok();
    Ok(Credentials::new(given.access_key_id, given.secret_access_key, Some(given.session_token), until, "tempeh"))
}
