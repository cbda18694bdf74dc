//! The node's UDP socket, for IPv4 and IPv6 at once where it can be.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, AsRawFd};
use std::thread;

use nix::errno::Errno;
use nix::libc::{in_addr, in_pktinfo, in6_addr, in6_pktinfo};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, SockaddrStorage, recvmsg, sendmsg, setsockopt,
    sockopt,
};
use socket2::{Domain, Socket, Type};

use crate::udp::{BUFFER_BYTES, canonical, source_toward, wildcard_for};

pub struct Udp {
    socket: UdpSocket,
    pub address: SocketAddr,
    /// The address of this host at which each neighbor reaches the socket.
    sources: BTreeMap<SocketAddr, IpAddr>,
}

/// Hands each datagram to `deliver`, on a thread of its own, until that returns false. With the socket
/// of a [`Udp`], that also gets the address to which the datagram was sent.
pub fn receive_each(
    socket: &UdpSocket,
    deliver: impl Fn(SocketAddr, Option<IpAddr>, Vec<u8>) -> bool + Send + 'static,
) -> io::Result<()> {
    let socket = socket.try_clone()?;
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        // An error is the echo of an earlier send, and says nothing about the next datagram.
        while receive(&socket, &mut buffer).is_none_or(|(length, from, to)| {
            deliver(canonical(from), to, buffer[..length].to_vec())
        }) {}
    });
    Ok(())
}

fn receive(socket: &UdpSocket, buffer: &mut [u8]) -> Option<(usize, SocketAddr, Option<IpAddr>)> {
    let (parts, mut space) = (&mut [IoSliceMut::new(buffer)], nix::cmsg_space!(in6_pktinfo));
    let message =
        recvmsg::<SockaddrStorage>(socket.as_raw_fd(), parts, Some(&mut space), MsgFlags::empty())
            .ok()?;
    let from = message.address?;
    let from = (from.as_sockaddr_in().map(|it| SocketAddr::from(*it)))
        .or(from.as_sockaddr_in6().map(|it| SocketAddr::from(*it)))?;
    let to = message.cmsgs().ok()?.find_map(|told| match told {
        ControlMessageOwned::Ipv4PacketInfo(it) => {
            Some(IpAddr::from(it.ipi_addr.s_addr.to_ne_bytes()))
        }
        ControlMessageOwned::Ipv6PacketInfo(it) => {
            Some(IpAddr::from(it.ipi6_addr.s6_addr).to_canonical())
        }
        _ => None,
    });
    Some((message.bytes, from, to))
}

fn as_ipv6(ip: IpAddr) -> Ipv6Addr {
    match ip {
        IpAddr::V4(ip) => ip.to_ipv6_mapped(),
        IpAddr::V6(ip) => ip,
    }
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
            setsockopt(&socket, sockopt::Ipv6RecvPacketInfo, &true)?;
        } else {
            setsockopt(&socket, sockopt::Ipv4PacketInfo, &true)?;
        }
        socket.set_recv_buffer_size(BUFFER_BYTES)?;
        socket.set_send_buffer_size(BUFFER_BYTES)?;
        socket.bind(&SocketAddr::new(ip, port).into())?;
        let socket = UdpSocket::from(socket);
        Ok(Self { address: socket.local_addr()?, socket, sources: BTreeMap::new() })
    }

    pub fn socket(&self) -> &UdpSocket {
        &self.socket
    }

    pub fn can_reach(&self, peer: SocketAddr) -> bool {
        self.address.is_ipv4() == peer.is_ipv4() || self.address.ip() == Ipv6Addr::UNSPECIFIED
    }

    /// From now on, datagrams to `peer` come from this address of the host.
    pub fn set_source(&mut self, peer: SocketAddr, source: IpAddr) {
        if peer.is_ipv4() == source.is_ipv4() {
            self.sources.insert(peer, source);
        }
    }

    /// Whether half of the send buffer is free.
    pub fn has_room(&self) -> bool {
        let mut asked = [PollFd::new(self.socket.as_fd(), PollFlags::POLLOUT)];
        poll(&mut asked, PollTimeout::ZERO) != Ok(0)
    }

    /// Never waits: with the buffer full, the error is `WouldBlock`.
    pub fn send(&mut self, to: SocketAddr, payload: &[u8]) -> io::Result<()> {
        let source = self.sources.get(&to).copied();
        match self.send_from(source, to, payload) {
            Err(error) if source.is_some() && error != Errno::EAGAIN => {
                // The host may have lost that address.
                self.sources.remove(&to);
                Ok(self.send_from(None, to, payload)?)
            }
            outcome => Ok(outcome?),
        }
    }

    fn send_from(&self, source: Option<IpAddr>, to: SocketAddr, payload: &[u8]) -> nix::Result<()> {
        let to = match (self.address, to) {
            (SocketAddr::V6(_), SocketAddr::V4(to)) => (to.ip().to_ipv6_mapped(), to.port()).into(),
            _ => to,
        };
        let (four, six);
        let source = match source {
            Some(IpAddr::V4(ip)) if self.address.is_ipv4() => {
                let ipi_spec_dst = in_addr { s_addr: u32::from_ne_bytes(ip.octets()) };
                four = in_pktinfo { ipi_ifindex: 0, ipi_spec_dst, ipi_addr: in_addr { s_addr: 0 } };
                Some(ControlMessage::Ipv4PacketInfo(&four))
            }
            Some(ip) => {
                six = in6_pktinfo {
                    ipi6_addr: in6_addr { s6_addr: as_ipv6(ip).octets() },
                    ipi6_ifindex: 0,
                };
                Some(ControlMessage::Ipv6PacketInfo(&six))
            }
            None => None,
        };
        let (parts, to) = (&[IoSlice::new(payload)], SockaddrStorage::from(to));
        sendmsg(
            self.socket.as_raw_fd(),
            parts,
            source.as_slice(),
            MsgFlags::MSG_DONTWAIT,
            Some(&to),
        )
        .map(drop)
    }

    /// This socket's address, as `peer` sees it.
    pub fn address_toward(&self, peer: SocketAddr) -> SocketAddr {
        if !self.address.ip().is_unspecified() {
            return canonical(self.address);
        }
        let source = self.sources.get(&peer).copied().or_else(|| source_toward(peer).ok());
        (source.unwrap_or(wildcard_for(peer).ip()), self.address.port()).into()
    }
}
