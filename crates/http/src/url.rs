//! The little that is needed of URLs.

use std::fmt::Write;

pub fn scheme(url: &str) -> Option<&str> {
    let (scheme, _) = url.split_once(':')?;
    let is_part = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    (scheme.starts_with(|c: char| c.is_ascii_alphabetic()) && scheme.chars().all(is_part)).then_some(scheme)
}

/// The part before the path, and the path.
pub fn split_origin(url: &str) -> (&str, &str) {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let start = url.find("://").map_or(0, |at| at + "://".len());
    url.split_at(url[start..].find('/').map_or(url.len(), |slash| start + slash))
}

/// In lower case, with any port but HTTPS's own.
pub fn host(url: &str) -> String {
    let host = split_origin(url).0.rsplit(['/', '@']).next().unwrap_or_default();
    host.strip_suffix(":443").unwrap_or(host).to_lowercase()
}

/// Where a link on the page at `base` leads.
pub fn resolve(base: &str, link: &str) -> String {
    if scheme(link).is_some() {
        return link.into();
    }
    if link.starts_with("//") {
        return format!("{}:{link}", scheme(base).unwrap_or_default());
    }
    let (origin, base_path) = split_origin(base);
    let (path, query) = link.split_at(link.find('?').unwrap_or(link.len()));
    if path.is_empty() {
        return format!("{origin}{base_path}{query}");
    }
    let mut parts: Vec<&str> = if path.starts_with('/') { Vec::new() } else { base_path.split('/').skip(1).collect() };
    parts.pop();
    for part in path.strip_prefix('/').unwrap_or(path).split('/') {
        match part {
            "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("{origin}/{}{query}", parts.join("/"))
}

pub fn unescape(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        let escaped =
            part.split_at_checked(2).and_then(|(code, rest)| Some((u8::from_str_radix(code, 16).ok()?, rest)));
        let (byte, rest) = escaped.unwrap_or((b'%', part));
        bytes.push(byte);
        bytes.extend(rest.bytes());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Removes a parameter from the query, and returns its value. The others keep their bytes, as they may be signed.
pub fn take_parameter(url: &mut String, name: &str) -> Option<String> {
    let (base, query) = url.split_once('?')?;
    let (taken, kept): (Vec<_>, Vec<_>) = query.split('&').partition(|pair| pair.split('=').next() == Some(name));
    let value = unescape(taken.first()?.split_once('=').unwrap_or_default().1);
    *url = if kept.is_empty() { base.into() } else { format!("{base}?{}", kept.join("&")) };
    Some(value).filter(|value| !value.is_empty())
}

/// A URL without the parts that may hold credentials: its user and its query.
pub fn redact(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let Some((scheme, rest)) = url.split_once("://") else { return url.into() };
    let authority = rest.split('/').next().unwrap_or_default();
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

/// Percent-encodes all but the unreserved characters of RFC 3986.
pub fn escape(text: &str) -> String {
    text.bytes().fold(String::new(), |mut out, byte| {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            out.push(byte.into());
        } else {
            let _ = write!(out, "%{byte:02X}");
        }
        out
    })
}

/// A query string or the body of a form.
pub fn form<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let pairs = pairs.into_iter().map(|(name, value)| format!("{}={}", escape(name), escape(value)));
    pairs.collect::<Vec<_>>().join("&")
}

#[cfg(test)]
mod tests {
    #[test]
    fn links_resolve() {
        for (link, expected) in [
            ("x.zip?a=/..", "https://h:1/a/b/x.zip?a=/.."),
            ("../../../x/", "https://h:1/x/"),
            ("/x.tgz//sub", "https://h:1/x.tgz//sub"),
            ("?page=2", "https://h:1/a/b/c?page=2"),
            ("//other/x", "https://other/x"),
            ("git::https://other/x", "git::https://other/x"),
        ] {
            assert_eq!(super::resolve("https://h:1/a/b/c?q=/", link), expected);
        }
    }
}
