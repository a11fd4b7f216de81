//! Connecting and signing in.

use std::io;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tempeh_http::Retry;
use tempeh_platform::process::connect_socket;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation};
use tokio_postgres::tls::TlsConnect;
use tokio_postgres::{Client, Config, NoTls};

use super::settings::Settings;
use super::tls::Connector;
use crate::remote::{Fault, ServiceResult};

pub(super) async fn connect(settings: &Settings) -> ServiceResult<Client> {
    let seconds = settings.text("connect_timeout").parse().ok().filter(|seconds| *seconds > 0).unwrap_or(60);
    let outcome = tokio::time::timeout(Duration::from_secs(seconds), negotiate(settings)).await;
    outcome.map_err(|_| Fault::Unavailable(format!("the server did not answer in {seconds} s")))?
}

async fn negotiate(settings: &Settings) -> ServiceResult<Client> {
    let host = settings.text("host");
    let port: u16 = settings.text("port").parse().map_err(|_| Fault::other("the port is not a number"))?;
    if host.starts_with('/') {
        let socket = connect_socket(format!("{host}/.s.PGSQL.{port}")).await.map_err(Fault::unavailable)?;
        return sign_in(settings, socket, SslMode::Disable, NoTls).await;
    }
    let stream = dial(host, port).await.map_err(Fault::unavailable)?;
    match settings.text("sslmode") {
        "disable" => sign_in(settings, stream, SslMode::Disable, NoTls).await,
        "allow" | "prefer" => sign_in(settings, stream, SslMode::Prefer, Connector::new(settings)?).await,
        _ => sign_in(settings, stream, SslMode::Require, Connector::new(settings)?).await,
    }
}

async fn dial(host: &str, port: u16) -> io::Result<TcpStream> {
    let (retry, mut outcome) = (Retry::default(), TcpStream::connect((host, port)).await);
    for attempt in 0..retry.times {
        if outcome.is_err() {
            tokio::time::sleep(retry.pause(attempt)).await;
            outcome = TcpStream::connect((host, port)).await;
        }
    }
    let stream = outcome?;
    stream.set_nodelay(true)?;
    // The lock lasts only as long as the connection, which idles while a slow resource is made.
    SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(15)))?;
    Ok(stream)
}

async fn sign_in<Stream, Tls>(settings: &Settings, stream: Stream, mode: SslMode, tls: Tls) -> ServiceResult<Client>
where
    Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    Tls: TlsConnect<Stream, Stream: Send + 'static>,
{
    let mut config = Config::new();
    config.ssl_mode(mode).user(settings.text("user")).dbname(settings.database());
    if settings.is_direct_tls() {
        config.ssl_negotiation(SslNegotiation::Direct);
    }
    config.channel_binding(match settings.text("channel_binding") {
        "require" => ChannelBinding::Require,
        "prefer" => ChannelBinding::Prefer,
        _ => ChannelBinding::Disable,
    });
    let name = settings.get("application_name").or(settings.get("fallback_application_name"));
    config.application_name(name.unwrap_or("tempeh"));
    if let Some(password) = settings.password() {
        config.password(password);
    }
    let option = |name| Some(format!("-c {name}={}", settings.get(name)?.replace(' ', "\\ ")));
    let options = [settings.get("options").map(String::from), option("search_path"), option("statement_timeout")];
    if options.iter().any(Option::is_some) {
        config.options(options.into_iter().flatten().collect::<Vec<_>>().join(" "));
    }
    let (client, connection) = config.connect_raw(stream, tls).await.map_err(explain)?;
    tokio::spawn(connection);
    Ok(client)
}

/// Tells the failures that another attempt cannot mend from those of the network. The client gives them no types.
fn explain(error: tokio_postgres::Error) -> Fault {
    let Some(cause) = std::error::Error::source(&error).filter(|_| error.as_db_error().is_none()) else {
        return error.into();
    };
    // A refused certificate is invalid data.
    if cause.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() != io::ErrorKind::InvalidData) {
        return error.into();
    }
    match cause.to_string().as_str() {
        "server does not support TLS" => Fault::other("the server does not offer TLS (sslmode=disable goes without)"),
        cause => Fault::Other(format!("{error}: {cause}")),
    }
}
