//! Which proxy a request goes through, by the rules that the peers follow.

use std::net::IpAddr;

use tempeh_platform::EnvVars;
use ureq::Proxy;
use url::Url;

#[derive(Clone, Default)]
pub struct Proxies {
    pub http: Option<String>,
    pub https: Option<String>,
    /// Domains, addresses and networks that are reached directly, separated by commas. Loopback always is.
    pub except: Option<String>,
}

impl Proxies {
    pub fn named_by(env_vars: &EnvVars) -> Self {
        let either = |name: &str| env_vars.get(name).or_else(|| env_vars.get(&name.to_ascii_lowercase()));
        Self { http: either("HTTP_PROXY"), https: either("HTTPS_PROXY"), except: either("NO_PROXY") }
    }

    pub fn for_url(&self, url: &str) -> Option<&str> {
        let url = Url::parse(url).ok()?;
        let proxy = if url.scheme() == "https" { &self.https } else { &self.http };
        let host = url.host_str()?.trim_matches(['[', ']']).to_owned();
        let port = url.port_or_known_default()?;
        let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        let mut exceptions = self.except.iter().flat_map(|list| list.split(','));
        let is_direct = is_local || exceptions.any(|entry| covers(&entry.trim().to_ascii_lowercase(), &host, port));
        proxy.as_deref().filter(|proxy| !is_direct && !proxy.is_empty())
    }

    /// An error is a clause, and holds nothing of the proxy's password.
    pub(crate) fn choose(&self, url: &str) -> Result<Option<Proxy>, String> {
        self.for_url(url).map(parse).transpose()
    }
}

fn parse(address: &str) -> Result<Proxy, String> {
    const MALFORMED: &str = "the proxy's address is not a URL. Write any /, ? or # in its password as %2F, %3F or %23";
    let address = address.trim();
    let address = if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
    let mut url = Url::parse(&address).map_err(|_| MALFORMED)?;
    match url.scheme() {
        "http" | "https" | "socks5h" => {}
        // The proxy looks the name up, as with the peers: a machine behind one often cannot.
        "socks5" => url.set_scheme("socks5h").map_err(|()| MALFORMED)?,
        other => return Err(format!("{other:?} proxies are not supported. Use http, https or socks5")),
    }
    Proxy::new(url.as_str()).map_err(|_| MALFORMED.into())
}

fn covers(entry: &str, host: &str, port: u16) -> bool {
    if let Some((network, bits)) = entry.split_once('/') {
        return is_in_network(host, network, bits).unwrap_or(false);
    }
    let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry).trim_matches(['[', ']']);
    match name.strip_prefix('*').unwrap_or(name) {
        "" => name == "*",
        suffix if suffix.starts_with('.') => host.ends_with(suffix),
        domain => entry == host || host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')),
    }
}

fn is_in_network(host: &str, network: &str, bits: &str) -> Option<bool> {
    let common = match (host.parse().ok()?, network.parse().ok()?) {
        (IpAddr::V4(host), IpAddr::V4(network)) => (host.to_bits() ^ network.to_bits()).leading_zeros(),
        (IpAddr::V6(host), IpAddr::V6(network)) => (host.to_bits() ^ network.to_bits()).leading_zeros(),
        _ => return None,
    };
    Some(common >= bits.parse().ok()?)
}
