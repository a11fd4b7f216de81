//! Connection strings, as URLs or as `name=value` pairs, over the `PG*` variables.

use std::collections::BTreeMap;

use tempeh_http::url::{ParseError, Url, unescape};

use crate::remote::arguments::Arguments;

/// Each supported setting, and the variable that stands in for it.
const SETTINGS: [(&str, &str); 19] = [
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("fallback_application_name", ""),
    ("search_path", ""),
    ("statement_timeout", ""),
];

/// The settings that take one of a few values.
const CHOICES: [(&str, &[&str]); 4] = [
    ("sslmode", &["disable", "allow", "prefer", "require", "verify-ca", "verify-full"]),
    ("sslsni", &["0", "1"]),
    ("sslnegotiation", &["postgres", "direct"]),
    ("channel_binding", &["disable", "prefer", "require"]),
];

pub(super) struct Settings {
    values: BTreeMap<String, String>,
    /// For finding the files that the values name.
    pub(super) arguments: Arguments,
}

impl Settings {
    /// An error completes a sentence about the string, and quotes none of its values.
    pub(super) fn parse(text: &str, arguments: &Arguments) -> Result<Self, String> {
        let is_url = text.starts_with("postgres://") || text.starts_with("postgresql://");
        let given = if is_url { parts_of(text) } else { pairs(text) };
        let given = given.ok_or("must be a postgres:// URL, or name=value pairs")?;
        if let Some((name, _)) = given.iter().find(|(name, _)| !SETTINGS.iter().any(|(known, _)| known == name)) {
            return Err(format!("sets {name:?}, which is not supported"));
        }
        let user = tempeh_platform::process::user_name();
        let usual =
            [("host", "localhost"), ("port", "5432"), ("sslmode", "require"), ("user", &user.unwrap_or_default())];
        let mut all = BTreeMap::from(usual.map(|(name, value)| (name.to_owned(), value.to_owned())));
        all.extend(SETTINGS.iter().filter_map(|(name, other)| Some(((*name).into(), arguments.variable(other)?))));
        all.extend(given.into_iter().filter(|(_, value)| !value.is_empty()));
        let settings = Self { values: all, arguments: arguments.clone() };
        for (name, choices) in CHOICES {
            if settings.get(name).is_some_and(|value| !choices.contains(&value)) {
                return Err(format!("sets {name} to something other than {}", choices.join(", ")));
            }
        }
        Ok(settings)
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    pub(super) fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    /// Whether TLS starts at once, without asking the server first.
    pub(super) fn is_direct_tls(&self) -> bool {
        self.text("sslnegotiation") == "direct"
    }

    pub(super) fn database(&self) -> &str {
        self.get("dbname").unwrap_or(self.text("user"))
    }

    pub(super) fn server(&self) -> String {
        format!("postgres://{}:{}/{}", self.text("host"), self.text("port"), self.database())
    }

    pub(super) fn password(&self) -> Option<String> {
        self.get("password").map(String::from).or_else(|| {
            let wanted = [self.text("host"), self.text("port"), self.database(), self.text("user")];
            self.arguments.read_text(self.get("passfile").unwrap_or("~/.pgpass")).ok()?.lines().find_map(|line| {
                let fields: Vec<_> = line.splitn(5, ':').collect();
                let applies = wanted.iter().zip(&fields).all(|(wanted, field)| field == wanted || *field == "*");
                fields.get(4).filter(|_| applies).map(|password| password.replace("\\:", ":").replace("\\\\", "\\"))
            })
        })
    }
}

fn parts_of(text: &str) -> Option<Vec<(String, String)>> {
    // There are no fragments here, so a `#` belongs to the password or name that holds it.
    let mut text = text.replace('#', "%23");
    // `postgres://me@/db?host=/socket` is usual, but a URL with a user or a port needs a host.
    let lacks_host = Url::parse(&text) == Err(ParseError::EmptyHost);
    if lacks_host {
        let (before, _) = ["@/", "@:", "@?", "/:"].iter().find_map(|gap| text.split_once(gap))?;
        text.insert_str(before.len() + 1, "absent");
    }
    let url = Url::parse(&text).ok()?;
    let host = if lacks_host { "" } else { url.host_str().unwrap_or_default().trim_matches(['[', ']']) };
    let parts = [
        ("user", unescape(url.username())),
        ("password", unescape(url.password().unwrap_or_default())),
        ("host", unescape(host)),
        ("port", url.port().map(|port| port.to_string()).unwrap_or_default()),
        ("dbname", unescape(url.path().strip_prefix('/').unwrap_or_default())),
    ];
    Some(parts.into_iter().map(|(name, value)| (name.into(), value)).chain(url.query_pairs().into_owned()).collect())
}

fn pairs(text: &str) -> Option<Vec<(String, String)>> {
    let (mut pairs, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let (name, tail) = rest.split_once('=')?;
        let name = Some(name.trim()).filter(|name| name.chars().all(|c| c.is_ascii_lowercase() || c == '_'))?;
        let quoted = tail.trim_start().strip_prefix('\'');
        let (mut characters, mut value) = (quoted.unwrap_or(tail.trim_start()).chars(), String::new());
        loop {
            match (characters.next(), quoted) {
                (Some('\\'), _) => value.push(characters.next()?),
                (Some('\''), Some(_)) | (None, None) => break,
                (Some(character), None) if character.is_whitespace() => break,
                (character, _) => value.push(character?),
            }
        }
        pairs.push((name.into(), value));
        rest = characters.as_str().trim_start();
    }
    Some(pairs)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_url_gives_its_parts_unescaped() {
        for (url, expected) in [
            ("postgres://me:p%40s#s@[::1]:5/d%20b", "user=me password=p@s#s host=::1 port=5 dbname=d b"),
            ("postgres://me:a@b@/db?host=/run/pg", "user=me password=a@b dbname=db host=/run/pg"),
            ("postgresql://%2Frun%2Fpg/db?options=-c+a", "host=/run/pg dbname=db options=-c a"),
            ("postgres://:5/db", "port=5 dbname=db"),
            ("postgres://", ""),
        ] {
            let parts = super::parts_of(url).unwrap().into_iter().filter(|(_, value)| !value.is_empty());
            assert_eq!(parts.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
