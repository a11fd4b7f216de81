//! As much of HCP Terraform's API as keeps states, written from its documentation. Both peers use it in the interop
//! tests, which is the evidence that it is faithful.
//!
//! | name | what it stands for |
//! | --- | --- |
//! | the tokens `alice`, `bob`, `guest` | an administrator, a writer, and one who may see workspaces but no state |
//! | the organization `acme` | new workspaces run locally |
//! | the organization `runs` | new workspaces run on the server. Its workspace `hosted` does, with the version 1.5.7 |
//! | a workspace with `busy` in its name | the server asks for an hour between two snapshots |
//! | a workspace with `lazy` in its name | a state that is written under a lock becomes current when that is released |

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use md5::{Digest, Md5};
use serde_json::{Value as Json, json};
use tempeh_http::url::unescape;

use crate::backends::web::{Answer, Asked, answer, serve};

/// Small, so that lists have several pages.
const PAGE_SIZE: usize = 2;

#[derive(Default)]
struct Server {
    /// An ID is `ws-` and the key.
    workspaces: BTreeMap<usize, Workspace>,
    /// An ID is `sv-` and the position.
    versions: Vec<Version>,
    /// An ID is `prj-` and the name.
    projects: Vec<String>,
    last_id: usize,
}

#[derive(Default)]
struct Workspace {
    organization: String,
    name: String,
    mode: String,
    version: String,
    project: Option<String>,
    /// A plain tag has no value.
    tags: BTreeMap<String, String>,
    /// The user, and the reason.
    lock: Option<(String, Json)>,
    current: Option<usize>,
    /// It may be intermediate, or not uploaded yet.
    latest: Option<usize>,
}

struct Version {
    workspace: usize,
    attributes: Json,
    state: Option<Vec<u8>>,
}

struct Call<'a> {
    user: &'a str,
    origin: String,
    query: BTreeMap<String, String>,
    body: Json,
}

/// Returns its URL.
pub(super) fn start(mut log: File) -> String {
    let mut server = Server::default();
    let (organization, name) = ("runs".into(), "hosted".into());
    let hosted =
        Workspace { organization, name, mode: "remote".into(), version: "1.5.7".into(), ..Workspace::default() };
    server.workspaces.insert(0, hosted);
    serve(move |asked| {
        let answer = server.answer(&asked);
        let body: String = String::from_utf8_lossy(&asked.body).chars().filter(|c| *c != '\n').take(4000).collect();
        writeln!(log, "{} {} {}?{} {body}", answer.status, asked.method, asked.path, unescape(&asked.query)).unwrap();
        answer
    })
}

fn document(status: u16, document: &Json) -> Answer {
    let headers = [("Content-Type", "application/vnd.api+json"), ("TFP-API-Version", "2.6")];
    let body = if status == 204 { String::new() } else { document.to_string() };
    Answer { headers: headers.map(|(name, value)| (name.into(), value.into())).into(), ..answer(status, body) }
}

fn data(status: u16, data: Json) -> Answer {
    document(status, &Json::from_iter([("data", data)]))
}

fn error(status: u16, detail: &str) -> Answer {
    document(status, &json!({ "errors": [{ "status": status.to_string(), "title": "error", "detail": detail }] }))
}

fn pairs(text: &str) -> BTreeMap<String, String> {
    let decode = |text: &str| unescape(&text.replace('+', " "));
    text.split('&').filter_map(|pair| pair.split_once('=')).map(|(name, value)| (decode(name), decode(value))).collect()
}

fn text(value: &Json) -> String {
    value.as_str().unwrap_or_default().into()
}

fn md5(bytes: &[u8]) -> String {
    format!("{:x}", Md5::digest(bytes))
}

/// The code is the challenge itself, so only whoever has the verifier gets a token.
fn grant(form: &BTreeMap<String, String>) -> Answer {
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, form["code_verifier"].as_bytes());
    if form["code"] != BASE64_URL_SAFE_NO_PAD.encode(digest) || form["client_id"] != "cli" {
        return answer(400, "");
    }
    let headers = vec![("Content-Type".into(), "application/json".into())];
    Answer { headers, ..answer(200, r#"{"access_token":"bob","token_type":"bearer"}"#) }
}

impl Server {
    fn answer(&mut self, asked: &Asked) -> Answer {
        let call = Call {
            user: asked.headers.get("authorization").and_then(|it| it.strip_prefix("Bearer ")).unwrap_or_default(),
            origin: format!("http://{}", asked.headers["host"]),
            query: pairs(&asked.query),
            body: serde_json::from_slice(&asked.body).unwrap_or_default(),
        };
        let path: Vec<_> = asked.path.trim_start_matches("/api/v2").split('/').skip(1).collect();
        match (asked.method.as_str(), &path[..]) {
            ("GET", ["ping"]) => document(204, &Json::Null),
            ("POST", ["oauth", "token"]) => grant(&pairs(&String::from_utf8_lossy(&asked.body))),
            ("PUT", ["upload", "json"]) => answer(200, ""),
            ("PUT", ["upload", number]) => self.finalize(number.parse().unwrap(), asked.body.clone()),
            _ if !["alice", "bob", "guest"].contains(&call.user) => error(401, "unauthorized"),
            ("GET", ["modules", .., "versions"]) => answer(200, r#"{"modules":[{"versions":[{"version":"1.0.0"}]}]}"#),
            ("GET", ["account", "details"]) => {
                data(200, json!({ "id": "user-1", "type": "users", "attributes": { "username": call.user } }))
            }
            ("GET", ["download", number]) => {
                answer(200, self.versions[number.parse::<usize>().unwrap()].state.clone().unwrap())
            }
            ("GET", ["state-versions", id]) => data(200, self.version(id[3..].parse().unwrap(), &call)),
            (method, ["organizations", organization @ ("acme" | "runs"), rest @ ..]) => {
                self.in_organization(method, organization, rest, &call)
            }
            (method, ["workspaces", id, rest @ ..]) => match id[3..].parse() {
                Ok(id) if self.workspaces.contains_key(&id) => self.in_workspace(method, id, rest, &call),
                _ => error(404, "not found"),
            },
            _ => error(404, "not found"),
        }
    }

    fn in_organization(&mut self, method: &str, organization: &str, path: &[&str], call: &Call<'_>) -> Answer {
        let project =
            |name: &String| json!({ "id": format!("prj-{name}"), "type": "projects", "attributes": { "name": name } });
        match (method, path) {
            ("GET", ["entitlement-set"]) => {
                data(200, json!({ "id": "org-1", "type": "entitlement-sets", "attributes": { "operations": true } }))
            }
            ("GET", ["projects"]) => page(&self.projects.iter().map(project).collect::<Vec<_>>(), call),
            ("POST", ["projects"]) => {
                let name = text(&call.body["data"]["attributes"]["name"]);
                self.projects.push(name.clone());
                data(201, project(&name))
            }
            ("GET", ["workspaces"]) => {
                let listed =
                    self.workspaces.iter().filter(|(_, it)| it.organization == organization && it.matches(call));
                page(&listed.map(|(id, workspace)| workspace.describe(*id)).collect::<Vec<_>>(), call)
            }
            ("POST", ["workspaces"]) => self.create(organization, &call.body["data"]),
            (_, ["workspaces", name, rest @ ..]) => match self.named(organization, name) {
                Some(id) => self.in_workspace(method, id, rest, call),
                None => error(404, "not found"),
            },
            _ => error(404, "not found"),
        }
    }

    fn named(&self, organization: &str, name: &str) -> Option<usize> {
        self.workspaces.iter().find(|(_, it)| it.organization == organization && it.name == name).map(|(id, _)| *id)
    }

    fn create(&mut self, organization: &str, given: &Json) -> Answer {
        let (attributes, relationships) = (&given["attributes"], &given["relationships"]);
        if self.named(organization, &text(&attributes["name"])).is_some() {
            return error(422, "Name has already been taken");
        }
        let usual_mode = if organization == "runs" { "remote" } else { "local" };
        let mut workspace = Workspace {
            organization: organization.into(),
            name: text(&attributes["name"]),
            mode: attributes["execution-mode"].as_str().unwrap_or(usual_mode).into(),
            version: attributes["terraform-version"].as_str().unwrap_or("1.14.0").into(),
            project: relationships["project"]["data"]["id"].as_str().map(String::from),
            ..Workspace::default()
        };
        workspace.tag(&relationships["tags"]);
        workspace.tag(&relationships["tag-bindings"]);
        self.last_id += 1;
        data(201, self.workspaces.entry(self.last_id).or_insert(workspace).describe(self.last_id))
    }

    fn in_workspace(&mut self, method: &str, id: usize, path: &[&str], call: &Call<'_>) -> Answer {
        let workspace = self.workspaces.get_mut(&id).unwrap();
        let current = workspace.current;
        match (method, path) {
            ("GET", []) => {
                let mut answer = data(200, workspace.describe(id));
                if workspace.name.contains("busy") {
                    answer.headers.push(("X-Terraform-Snapshot-Interval".into(), "3600".into()));
                }
                answer
            }
            ("GET", ["tag-bindings" | "effective-tag-bindings"]) => {
                let binding =
                    |(key, value)| json!({ "id": key, "type": path[0], "attributes": { "key": key, "value": value } });
                data(200, workspace.tags.iter().map(binding).collect())
            }
            _ if call.user == "guest" => error(404, "not found"),
            ("PATCH", []) => {
                workspace.version = text(&call.body["data"]["attributes"]["terraform-version"]);
                data(200, workspace.describe(id))
            }
            ("POST", ["relationships", "tags"]) => {
                workspace.tag(&call.body);
                document(204, &Json::Null)
            }
            ("PATCH", ["tag-bindings"]) => {
                workspace.tag(&call.body);
                data(200, json!([]))
            }
            ("POST", ["actions", "safe-delete"]) if workspace.lock.is_some() => {
                error(409, "Workspace is currently locked")
            }
            ("POST", ["actions", "safe-delete"]) if current.is_some_and(|it| self.versions[it].has_resources()) => {
                error(409, "Workspace is managing resources")
            }
            ("POST", ["actions", "safe-delete"]) | ("DELETE", []) => {
                self.workspaces.remove(&id);
                document(204, &Json::Null)
            }
            ("POST", ["actions", action]) => self.change_lock(id, action, call),
            ("POST", ["state-versions"]) => self.add_version(id, call),
            ("GET", ["current-state-version"]) if current.is_some() => data(200, self.version(current.unwrap(), call)),
            ("GET", ["current-state-version-outputs"]) if current.is_some() => {
                data(200, self.versions[current.unwrap()].outputs())
            }
            _ => error(404, "not found"),
        }
    }

    fn change_lock(&mut self, id: usize, action: &str, call: &Call<'_>) -> Answer {
        let workspace = self.workspaces.get_mut(&id).unwrap();
        let is_pending = workspace.latest.is_some_and(|it| self.versions[it].state.is_none());
        match (action, &workspace.lock) {
            ("lock", Some(_)) => return error(409, "The workspace is already locked"),
            ("lock", None) => {
                let reason = call.body.get("reason").unwrap_or(&call.body["data"]["attributes"]["reason"]);
                workspace.lock = Some((call.user.into(), reason.clone()));
            }
            ("force-unlock", _) if call.user != "alice" => return error(404, "not found"),
            (_, None) => return error(409, "The workspace is already unlocked"),
            ("unlock", Some((user, _))) if user != call.user => return error(409, "The workspace is locked by User"),
            ("unlock", _) if is_pending => return error(400, "The latest state version is still pending"),
            _ => {
                workspace.lock = None;
                workspace.current = workspace.latest.filter(|_| !is_pending).or(workspace.current);
            }
        }
        data(200, workspace.describe(id))
    }

    fn add_version(&mut self, id: usize, call: &Call<'_>) -> Answer {
        let (workspace, given) = (&self.workspaces[&id], &call.body["data"]["attributes"]);
        if workspace.lock.as_ref().is_none_or(|(user, _)| user != call.user) {
            return error(409, "The workspace must be locked by the user who creates a state version");
        }
        if let Some(last) = workspace.latest.map(|it| &self.versions[it].attributes).filter(|_| given["force"] != true)
        {
            if given["lineage"] != last["lineage"] {
                return error(409, "The lineage provided does not match");
            }
            if given["serial"].as_u64() < last["serial"].as_u64() {
                return error(412, "The serial provided is not greater than the serial currently known");
            }
            if given["serial"] == last["serial"] && given["md5"] != last["md5"] {
                return error(409, "The MD5 hash does not match what is known for the same serial");
            }
        }
        let number = self.versions.len();
        self.versions.push(Version { workspace: id, attributes: given.clone(), state: None });
        if let Some(state) = given["state"].as_str() {
            let finalized = self.finalize(number, BASE64_STANDARD.decode(state).unwrap());
            if finalized.status != 200 {
                return finalized;
            }
        }
        self.workspaces.get_mut(&id).unwrap().latest = Some(number);
        data(201, self.version(number, call))
    }

    fn finalize(&mut self, number: usize, state: Vec<u8>) -> Answer {
        let version = &mut self.versions[number];
        let file: Json = serde_json::from_slice(&state).unwrap();
        let is_as_told = |name: &str| version.attributes[name] == file[name];
        if version.attributes["md5"] != md5(&state) || !is_as_told("serial") || !is_as_told("lineage") {
            return error(412, "The state is not the one that was announced");
        }
        version.state = Some(state);
        let workspace = self.workspaces.get_mut(&version.workspace).unwrap();
        if !workspace.name.contains("lazy") {
            workspace.current = Some(number);
        }
        answer(200, "")
    }

    fn version(&self, number: usize, Call { origin, .. }: &Call<'_>) -> Json {
        let attributes = json!({
            "serial": self.versions[number].attributes["serial"],
            "hosted-state-download-url": format!("{origin}/download/{number}"),
            "hosted-state-upload-url": format!("{origin}/upload/{number}"),
            "hosted-json-state-upload-url": format!("{origin}/upload/json"),
        });
        json!({ "id": format!("sv-{number}"), "type": "state-versions", "attributes": attributes })
    }
}

fn page(all: &[Json], call: &Call<'_>) -> Answer {
    let number = call.query.get("page[number]").map_or(1, |it| it.parse().unwrap());
    let pages = all.len().div_ceil(PAGE_SIZE).max(1);
    let next = if number < pages { Some(number + 1) } else { None };
    let listed = all.chunks(PAGE_SIZE).nth(number - 1).unwrap_or_default();
    let pagination = json!({ "current-page": number, "next-page": next, "total-pages": pages });
    document(200, &json!({ "data": listed, "meta": { "pagination": pagination } }))
}

impl Workspace {
    fn describe(&self, id: usize) -> Json {
        let plain_tags: Vec<_> = self.tags.iter().filter(|(_, value)| value.is_empty()).map(|(name, _)| name).collect();
        let attributes = json!({
            "name": self.name,
            "execution-mode": self.mode,
            "terraform-version": self.version,
            "tag-names": plain_tags,
            "locked": self.lock.is_some(),
            "locked-reason": self.lock.as_ref().map(|(_, reason)| reason),
            "permissions": { "can-force-delete": true },
        });
        let current = self.current.map(|it| json!({ "id": format!("sv-{it}"), "type": "state-versions" }));
        let mut relationships = json!({ "current-state-version": { "data": current } });
        if let Some((user, _)) = &self.lock {
            relationships["locked-by"] = json!({ "data": { "id": format!("user-{user}"), "type": "users" } });
        }
        json!({ "id": format!("ws-{id}"), "type": "workspaces", "attributes": attributes, "relationships": relationships })
    }

    fn tag(&mut self, tags: &Json) {
        for tag in tags["data"].as_array().into_iter().flatten().map(|tag| &tag["attributes"]) {
            self.tags.insert(text(tag.get("key").unwrap_or(&tag["name"])), text(&tag["value"]));
        }
    }

    fn matches(&self, Call { query, .. }: &Call<'_>) -> bool {
        query.iter().all(|(name, wanted)| match name.as_str() {
            "search[name]" => self.name.contains(wanted),
            "search[tags]" => wanted.split(',').all(|tag| self.tags.contains_key(tag)),
            "filter[project][id]" => self.project.as_ref() == Some(wanted),
            _ => name.strip_suffix("[key]").is_none_or(|pair| {
                let value = query.get(&format!("{pair}[value]")).filter(|value| !value.is_empty());
                self.tags.get(wanted).is_some_and(|ours| value.is_none_or(|value| value == ours))
            }),
        })
    }
}

impl Version {
    fn has_resources(&self) -> bool {
        let file: Json = serde_json::from_slice(self.state.as_ref().unwrap()).unwrap();
        file["resources"].as_array().is_some_and(|all| !all.is_empty())
    }

    /// From what came with the state, and not from the state itself.
    fn outputs(&self) -> Json {
        let outputs = BASE64_STANDARD.decode(text(&self.attributes["json-state-outputs"])).unwrap();
        let outputs: Option<BTreeMap<String, Json>> = serde_json::from_slice(&outputs).unwrap();
        let describe = |(name, output): (String, Json)| {
            let attributes = json!({
                "name": name,
                "value": output["value"],
                "sensitive": output["sensitive"],
                "detailed-type": output["type"],
            });
            json!({ "id": format!("wsout-{name}"), "type": "state-version-outputs", "attributes": attributes })
        };
        outputs.into_iter().flatten().map(describe).collect()
    }
}
