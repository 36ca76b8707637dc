//! A router on a loopback socket.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::serve::{Listener, ListenerExt};
use rustls::pki_types::PrivateKeyDer;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::credentials::Authority;

/// Stops listening when it is dropped.
pub struct Server {
    pub url: String,
    /// Empty without TLS.
    pub ca: String,
    task: JoinHandle<()>,
}

impl Server {
    pub async fn plain(router: Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let listener = listener.tap_io(|stream| {
            stream.set_nodelay(true).ok();
        });
        Self {
            url,
            ca: String::new(),
            task: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }),
        }
    }

    pub async fn tls(router: Router) -> Self {
        Self::tls_under(router, &Authority::default()).await
    }

    /// Under an authority that others share.
    pub async fn tls_under(router: Router, authority: &Authority) -> Self {
        Self::tls_with(router, tls_config(authority), authority.pem()).await
    }

    pub async fn tls_with(router: Router, config: rustls::ServerConfig, ca: String) -> Self {
        let acceptor = Arc::new(config).into();
        let tcp = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", tcp.local_addr().unwrap());
        let listener = Tls {
            tcp,
            acceptor,
            handshakes: JoinSet::new(),
        };
        Self {
            url,
            ca,
            task: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }),
        }
    }

    /// An address that was free a moment ago, for a program that binds its own.
    pub fn free_address() -> SocketAddr {
        std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
    }
}

/// Serves 127.0.0.1 under this authority.
pub(crate) fn tls_config(authority: &Authority) -> rustls::ServerConfig {
    tls_config_for(authority, "127.0.0.1")
}

pub(crate) fn tls_config_for(authority: &Authority, name: &str) -> rustls::ServerConfig {
    let (certificate, key) = authority.issue_for(name);
    let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ));
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    config
        .with_single_cert(vec![certificate.der().clone()], key)
        .unwrap()
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Tls {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            tokio::select! {
                Ok((stream, peer)) = self.tcp.accept() => {
                    stream.set_nodelay(true).ok();
                    let handshake = self.acceptor.accept(stream);
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?, peer)) });
                }
                Some(done) = self.handshakes.join_next() => if let Ok(Some(accepted)) = done {
                    return accepted;
                },
                else => {}
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
