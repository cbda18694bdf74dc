//! End-to-end tests: the built binary, real tshark and real sockets.

mod captures;
mod craft;
mod decode;
mod node;
mod probe;
mod send;
mod simulate;
mod support;
mod verify;
mod wireshark;
