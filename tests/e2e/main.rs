//! End-to-end tests: the built binary, real tshark and real sockets.

mod agreement;
mod analysis;
mod captures;
mod craft;
mod decode;
mod evidence;
mod forgeries;
mod layers;
mod limits;
mod manual;
mod node;
mod openmv;
mod opennngp;
mod pasted;
mod probe;
mod report;
mod rotated;
mod send;
mod simulate;
mod support;
mod verify;
mod wireshark;
mod wireshark_analysis;
mod wireshark_damage;
mod wireshark_install;
