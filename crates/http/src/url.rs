//! What the other crates ask of URLs, which they keep as text.
//!
//! Parsing normalises a URL, and a signed one must keep its bytes. So these functions answer questions about the
//! parsed URL, and change the text only where it could not be sent as it is.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
pub use url::{ParseError, Url};

/// All but the unreserved characters of RFC 3986.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// In lower case.
pub fn scheme(url: &str) -> Option<String> {
    Some(Url::parse(url).ok()?.scheme().into())
}

pub fn is_https(url: &str) -> bool {
    scheme(url).is_some_and(|scheme| scheme == "https")
}

/// The scheme, host and port, as in `https://example.com:8443`. Empty for what is not a URL.
pub fn origin(url: &str) -> String {
    Url::parse(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
}

/// The last part of the path, unescaped.
pub fn file_name(url: &str) -> String {
    let name = |url: Url| url.path_segments()?.next_back().map(unescape);
    Url::parse(url).ok().and_then(name).unwrap_or_default()
}

/// The host of a URL or of a bare `HOST[:PORT]`: in lower-case ASCII, with any port but the scheme's own.
pub fn host(url: &str) -> String {
    let parsed = if url.contains("://") { Url::parse(url) } else { Url::parse(&format!("https://{url}")) };
    match parsed {
        Ok(parsed) => parsed[url::Position::BeforeHost..url::Position::AfterPort].into(),
        Err(_) => redact(url).to_lowercase(),
    }
}

/// The user and the password, unescaped.
pub fn login(url: &str) -> Option<(String, String)> {
    let url = Url::parse(url).ok().filter(has_login)?;
    Some((unescape(url.username()), unescape(url.password().unwrap_or_default())))
}

fn has_login(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// Where a link on the page at `base` leads. A whole URL stays as it is written.
pub fn resolve(base: &str, link: &str) -> String {
    if Url::parse(link).is_ok() {
        return link.into();
    }
    Url::parse(base).and_then(|base| base.join(link)).map_or_else(|_| link.into(), String::from)
}

/// What is sent for a URL: never its login, and with spaces and the like escaped. An error is a clause.
pub(crate) fn request_target(text: &str) -> Result<http::Uri, String> {
    let mut url = Url::parse(text).map_err(|error| format!("this is not a URL: {error}"))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err("this is not an http or https URL".into());
    }
    // An object's key may hold `/./`, which normalising would remove.
    if text.is_ascii()
        && !has_login(&url)
        && let Ok(as_written) = text.parse::<http::Uri>()
        && as_written.host().is_some_and(|host| url.host_str() == Some(&host.to_ascii_lowercase()))
    {
        return Ok(as_written);
    }
    // These fail only for a URL without a host.
    let _ = url.set_username("");
    let _ = url.set_password(None);
    url.as_str().parse().map_err(|error| format!("this is not a URL: {error}"))
}

/// Removes a parameter from the query, and returns its value. The others keep their bytes, as they may be signed.
pub fn take_parameter(url: &mut String, name: &str) -> Option<String> {
    let (base, query) = url.split_once('?')?;
    let (taken, kept): (Vec<_>, Vec<_>) = query.split('&').partition(|pair| pair.split('=').next() == Some(name));
    let value = unescape(taken.first()?.split_once('=').unwrap_or_default().1);
    *url = if kept.is_empty() { base.into() } else { format!("{base}?{}", kept.join("&")) };
    Some(value).filter(|value| !value.is_empty())
}

/// An address without the parts that may hold credentials: its user and its query.
///
/// It need not be a URL, since messages show malformed addresses too, and ones such as `git::https://…`.
pub fn redact(address: &str) -> String {
    let without_query = |text: &str| text.split(['?', '#']).next().unwrap_or_default().to_owned();
    let Some((scheme, rest)) = address.split_once("://").filter(|(scheme, _)| !scheme.contains(['?', '#'])) else {
        return without_query(address);
    };
    // A password with an unescaped `/`, `?` or `#` makes the URL malformed, and then any `@` may be its end.
    let is_well_formed = Url::parse(&format!("any://{rest}")).is_ok();
    let authority = if is_well_formed { rest.split(['/', '?', '#']).next().unwrap_or_default() } else { rest };
    let host_start = authority.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", without_query(&rest[host_start..]))
}

/// Percent-encodes all but the unreserved characters of RFC 3986.
pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

pub fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// A query string or the body of a form.
pub fn form<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let pairs = pairs.into_iter().map(|(name, value)| format!("{}={}", escape(name), escape(value)));
    pairs.collect::<Vec<_>>().join("&")
}

#[cfg(test)]
mod tests {
    use super::*;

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
            assert_eq!(resolve("https://h:1/a/b/c?q=/", link), expected);
        }
    }

    #[test]
    fn a_url_is_sent_as_written_if_it_can_be() {
        for (written, sent) in [
            ("https://h/a/./b/../%2e?x='", "https://h/a/./b/../%2e?x='"),
            ("https://me:secret@h/a", "https://h/a"),
            ("https://h/a b?c d", "https://h/a%20b?c%20d"),
            ("https://bücher.test/é", "https://xn--bcher-kva.test/%C3%A9"),
        ] {
            assert_eq!(request_target(written).unwrap(), sent);
        }
        assert!(request_target("ftp://h/a").is_err());
    }

    #[test]
    fn a_host_has_one_spelling() {
        for (written, normal) in [
            ("Example.com:443", "example.com"),
            ("example.com:8443", "example.com:8443"),
            ("https://me:secret@[::1]:81/a@b", "[::1]:81"),
            ("Bücher.test", "xn--bcher-kva.test"),
        ] {
            assert_eq!(host(written), normal);
        }
    }
}
