//! End-to-end tests: the built binary, real tshark and real sockets.

mod captures;
mod decode;
mod support;
mod verify;
mod wireshark;
