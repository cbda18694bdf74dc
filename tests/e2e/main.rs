//! End-to-end tests: the built binary, real tshark and real sockets.

mod captures;
mod craft;
mod decode;
mod send;
mod support;
mod verify;
mod wireshark;
