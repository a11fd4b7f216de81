//! The TLS that `sslmode` asks for, in the form that the PostgreSQL client takes.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use rustls::pki_types::ServerName;
use tempeh_http::{NameCheck, Tls, end_point_hash};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};
use tokio_rustls::TlsConnector;

use super::settings::Settings;
use crate::remote::{Fault, ServiceResult};

pub(super) struct Connector {
    tls: TlsConnector,
    name: ServerName<'static>,
}

pub(super) struct Stream(tokio_rustls::client::TlsStream<TcpStream>);

impl Connector {
    pub(super) fn new(settings: &Settings) -> ServiceResult<Self> {
        let read = |path| settings.arguments.read_text(path);
        let file = |name, usual: &'static str| {
            settings.get(name).or_else(|| settings.arguments.path(usual).exists().then_some(usual))
        };
        let mode = settings.text("sslmode");
        let root_file = settings.get("sslrootcert");
        let identity = match file("sslcert", "~/.postgresql/postgresql.crt") {
            Some(chain) => file("sslkey", "~/.postgresql/postgresql.key").map(|key| (chain, key)),
            None => None,
        };
        let tls = Tls {
            roots: root_file.filter(|path| *path != "system").map(read).transpose()?,
            identity: match identity {
                Some((chain, key)) => Some((read(chain)?, read(key)?)),
                None => None,
            },
            // Naming roots turns a weaker mode into `verify-ca`.
            skip_verification: !mode.starts_with("verify-") && root_file.is_none(),
        };
        // Anybody can get a certificate from the system's roots, so with those only its name proves anything.
        let checks_name = mode == "verify-full" || root_file.is_none_or(|path| path == "system");
        let name_check = if checks_name { NameCheck::Required } else { NameCheck::Skipped };
        let mut config = tls.config(name_check).map_err(Fault::Other)?;
        config.enable_sni = settings.text("sslsni") != "0";
        if settings.is_direct_tls() {
            config.alpn_protocols = vec![b"postgresql".to_vec()];
        }
        let name = ServerName::try_from(settings.text("host").to_owned()).map_err(Fault::other)?;
        Ok(Self { tls: TlsConnector::from(Arc::new(config)), name })
    }
}

impl TlsConnect<TcpStream> for Connector {
    type Stream = Stream;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Stream>> + Send>>;

    fn connect(self, stream: TcpStream) -> Self::Future {
        Box::pin(async move { self.tls.connect(self.name, stream).await.map(Stream) })
    }
}

impl TlsStream for Stream {
    fn channel_binding(&self) -> ChannelBinding {
        let (_, connection) = self.0.get_ref();
        let certificate = connection.peer_certificates().and_then(<[_]>::first);
        match certificate.and_then(|certificate| end_point_hash(certificate)) {
            Some(hash) => ChannelBinding::tls_server_end_point(hash),
            None => ChannelBinding::none(),
        }
    }
}

impl AsyncRead for Stream {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
