//! The node's UDP socket, for IPv4 and IPv6 at once where it can be.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::thread;

use socket2::{Domain, Socket, Type};

pub struct Udp {
    socket: UdpSocket,
    pub address: SocketAddr,
}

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

/// The address from which this host would send to `peer`. Nothing is sent to find it.
pub fn source_toward(peer: SocketAddr) -> io::Result<IpAddr> {
    let socket = UdpSocket::bind(wildcard_for(peer))?;
    socket.connect(peer)?;
    Ok(socket.local_addr()?.ip())
}

/// Hands each datagram to `deliver`, on a thread of its own, until that returns false.
pub fn receive_each(
    socket: &UdpSocket,
    deliver: impl Fn(SocketAddr, Vec<u8>) -> bool + Send + 'static,
) -> io::Result<()> {
    let socket = socket.try_clone()?;
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        // An error is the echo of an earlier send, and says nothing about the next datagram.
        while socket
            .recv_from(&mut buffer)
            .map_or(true, |(length, from)| deliver(canonical(from), buffer[..length].to_vec()))
        {
        }
    });
    Ok(())
}

impl Udp {
    pub fn bind(ip: Option<IpAddr>, port: u16) -> io::Result<Self> {
        let open = |ip: IpAddr| {
            Socket::new(Domain::for_address((ip, port).into()), Type::DGRAM, None)
                .map(|socket| (socket, ip))
        };
        let (socket, ip) = match ip {
            Some(ip) => open(ip)?,
            None => open(Ipv6Addr::UNSPECIFIED.into())
                .or_else(|_| open(Ipv4Addr::UNSPECIFIED.into()))?,
        };
        if ip.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        socket.bind(&SocketAddr::new(ip, port).into())?;
        let socket = UdpSocket::from(socket);
        Ok(Self { address: socket.local_addr()?, socket })
    }

    pub fn socket(&self) -> &UdpSocket {
        &self.socket
    }

    pub fn can_reach(&self, peer: SocketAddr) -> bool {
        self.address.is_ipv4() == peer.is_ipv4() || self.address.ip() == Ipv6Addr::UNSPECIFIED
    }

    pub fn send(&self, to: SocketAddr, payload: &[u8]) -> io::Result<()> {
        let to = match (self.address, to) {
            (SocketAddr::V6(_), SocketAddr::V4(to)) => (to.ip().to_ipv6_mapped(), to.port()).into(),
            _ => to,
        };
        self.socket.send_to(payload, to).map(drop)
    }

    /// This socket's address, as `peer` sees it.
    pub fn address_toward(&self, peer: SocketAddr) -> SocketAddr {
        match self.address.ip().is_unspecified() {
            true => {
                (source_toward(peer).unwrap_or(wildcard_for(peer).ip()), self.address.port()).into()
            }
            false => canonical(self.address),
        }
    }
}
