//! Writes a snapshot with many events to standard output, for `scripts/bench`.
//!
//! `cargo run --release --example snapshot KEY_FILE COUNT > FILE`

use std::error::Error;
use std::io::{BufWriter, Write};
use std::time::SystemTime;

use loti_core::identity::Identity;
use loti_core::node::{Config, History, Node};
use loti_core::random::Random;
use loti_core::wire::Timestamp;

/// Ten events a second.
const PAUSE: i64 = Timestamp::SECOND / 10;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [key, count] = &arguments[..] else { return Err("expected KEY_FILE COUNT".into()) };
    let identity = Identity::signed(std::fs::read(key)?[..].try_into()?);
    let (history, random) = (History::default(), Random::from_seed(1));
    let mut node = Node::new(identity, Config::DEFAULT, history, random, Default::default());
    let now = Timestamp(SystemTime::UNIX_EPOCH.elapsed()?.as_nanos().try_into()?);
    for left in (1..=count.parse()?).rev() {
        node.publish(now.plus(-left * PAUSE), format!("{left:064}").into())?;
        while node.poll().is_some() {}
    }
    let mut out = BufWriter::new(std::io::stdout().lock());
    for piece in node.backup().pieces() {
        out.write_all(&piece?)?;
    }
    Ok(out.flush()?)
}
