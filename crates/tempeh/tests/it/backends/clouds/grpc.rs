//! Google Cloud KMS as OpenTofu calls it. It wraps keys as the mock does.

use std::sync::Arc;

use http::{HeaderMap, Request, Response};
use prost::Message;
use prost::bytes::Bytes;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::mock::flip;

type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// Each request, and each answer, has its bytes in one of these fields.
#[derive(Message)]
struct Fields {
    #[prost(bytes, tag = "1")]
    first: Vec<u8>,
    #[prost(bytes, tag = "2")]
    second: Vec<u8>,
}

/// Returns its port.
pub(super) fn start(mut tls: ServerConfig) -> u16 {
    tls.alpn_protocols = vec![b"h2".into()];
    let acceptor = TlsAcceptor::from(Arc::new(tls));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        runtime.block_on(async {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(talk(acceptor.clone(), stream));
            }
        });
    });
    port
}

async fn talk(acceptor: TlsAcceptor, stream: TcpStream) -> Outcome {
    let mut connection = h2::server::handshake(acceptor.accept(stream).await?).await?;
    while let Some((request, reply)) = connection.accept().await.transpose()? {
        tokio::spawn(respond(request, reply));
    }
    Ok(())
}

async fn respond(mut request: Request<h2::RecvStream>, mut reply: h2::server::SendResponse<Bytes>) -> Outcome {
    let mut body = Vec::new();
    while let Some(chunk) = request.body_mut().data().await {
        body.extend(chunk?);
    }
    let bytes = flip(&Fields::decode(&body[5..])?.second);
    let mut fields = Fields::default();
    *if request.uri().path().ends_with("/Encrypt") { &mut fields.second } else { &mut fields.first } = bytes;
    let message = fields.encode_to_vec();

    let head = Response::builder().header("content-type", "application/grpc").body(())?;
    let mut stream = reply.send_response(head, false)?;
    stream.send_data([&[0][..], &u32::try_from(message.len())?.to_be_bytes(), &message].concat().into(), false)?;
    Ok(stream.send_trailers(HeaderMap::from_iter([("grpc-status".parse()?, 0.into())]))?)
}
