//! Addresses and plain UDP sockets.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::thread;

use anyhow::Context;
use socket2::SockRef;

/// What is asked of the kernel for each direction. It grants at most its own limit.
pub const BUFFER_BYTES: usize = 1 << 20;

/// An IPv4 address as itself, not as a dual-stack socket shows it.
pub fn canonical(address: SocketAddr) -> SocketAddr {
    match address.ip().to_canonical() {
        IpAddr::V4(ip) => (ip, address.port()).into(),
        IpAddr::V6(_) => address,
    }
}

/// Any address and port of the family of `peer`.
pub fn wildcard_for(peer: SocketAddr) -> SocketAddr {
    if peer.is_ipv4() {
        (Ipv4Addr::UNSPECIFIED, 0).into()
    } else {
        (Ipv6Addr::UNSPECIFIED, 0).into()
    }
}

/// An address of `from`'s family, or else an IPv4 address, since more nodes listen there. `flags` name
/// the two addresses in an error.
pub fn resolve(
    name: &str,
    from: Option<SocketAddr>,
    flags: [&str; 2],
) -> anyhow::Result<SocketAddr> {
    let [flag, from_flag] = flags;
    let addresses =
        name.to_socket_addrs().with_context(|| format!("{flag} {name}: expected HOST:PORT"))?;
    let usable =
        addresses.filter(|address| from.is_none_or(|from| from.is_ipv4() == address.is_ipv4()));
    usable
        .min_by_key(SocketAddr::is_ipv6)
        .with_context(|| format!("{flag} and {from_flag} must both be IPv4, or both IPv6"))
}

/// The address from which this host would send to `peer`. Nothing is sent to find it.
pub fn source_toward(peer: SocketAddr) -> io::Result<IpAddr> {
    let socket = UdpSocket::bind(wildcard_for(peer))?;
    socket.connect(peer)?;
    Ok(socket.local_addr()?.ip())
}

/// A socket with room for a burst.
pub fn bind(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(address)?;
    SockRef::from(&socket).set_recv_buffer_size(BUFFER_BYTES)?;
    SockRef::from(&socket).set_send_buffer_size(BUFFER_BYTES)?;
    Ok(socket)
}

/// Hands each datagram and its source to `deliver`, on a thread of its own, until that returns false.
pub fn receive_each(
    socket: &UdpSocket,
    deliver: impl Fn(SocketAddr, &[u8]) -> bool + Send + 'static,
) -> io::Result<()> {
    let socket = socket.try_clone()?;
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        // An error is the echo of an earlier send, and says nothing about the next datagram.
        while socket
            .recv_from(&mut buffer)
            .ok()
            .is_none_or(|(length, from)| deliver(canonical(from), &buffer[..length]))
        {}
    });
    Ok(())
}
