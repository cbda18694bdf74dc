//! Serves one page over HTTP. No client can lock another client out.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use hyper::Response;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use loti_core::limits;
use tokio::task::JoinHandle;

/// The time for a whole request and its reply.
const PATIENCE: Duration = Duration::from_secs(10);
const MOST_HEADER_BYTES: usize = 16 << 10;

/// Returns the address on which the server listens.
pub fn serve(
    address: SocketAddr,
    kind: &'static str,
    page: Arc<Mutex<String>>,
) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    let reply = move |_| {
        let mut response =
            Response::new(page.lock().unwrap_or_else(PoisonError::into_inner).clone());
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        async { Ok::<_, Infallible>(response) }
    };
    let accept = async move {
        let mut clients = VecDeque::<JoinHandle<_>>::new();
        loop {
            let accepted = listener.accept().await;
            clients.retain(|client| !client.is_finished());
            // A scrape takes only a moment, so the oldest connection is idle.
            if (accepted.is_err() || clients.len() >= limits::METRICS_CLIENTS.most)
                && let Some(oldest) = clients.pop_front()
            {
                oldest.abort();
            }
            let Ok((stream, _)) = accepted else {
                tokio::time::sleep(Duration::from_millis(10)).await;
                continue;
            };
            let mut http = http1::Builder::new();
            http.keep_alive(false).half_close(true).max_buf_size(MOST_HEADER_BYTES);
            let connection = http.serve_connection(TokioIo::new(stream), service_fn(reply.clone()));
            clients.push_back(tokio::spawn(tokio::time::timeout(PATIENCE, connection)));
            tokio::task::yield_now().await;
        }
    };
    thread::Builder::new().spawn(move || runtime.block_on(accept))?;
    Ok(address)
}
