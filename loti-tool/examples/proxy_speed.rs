//! Measures the delay that `loti-tool proxy` adds, and its rate. Takes the tool's path, and then rules.

use std::io::{BufRead, BufReader};
use std::net::UdpSocket;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// As large as a notification.
const DATAGRAM: [u8; 97] = [0; 97];
/// How many datagrams are under way at once. A socket's buffer holds that many, so none is lost.
const WINDOW: u32 = 64;
const COUNT: u32 = 200_000;

/// The median time of one datagram, and datagrams a second.
fn measure(from: &UdpSocket, to: &UdpSocket) -> Result<(Duration, f64)> {
    let (mut buffer, mut times) = ([0; 128], Vec::new());
    for _ in 0..10_000 {
        let began = Instant::now();
        from.send(&DATAGRAM).and_then(|_| to.recv(&mut buffer))?;
        times.push(began.elapsed());
    }
    times.sort();
    let began = Instant::now();
    for sent in 0..COUNT + WINDOW {
        if sent < COUNT {
            from.send(&DATAGRAM)?;
        }
        if sent >= WINDOW {
            to.recv(&mut buffer)?;
        }
    }
    Ok((times[times.len() / 2], f64::from(COUNT) / began.elapsed().as_secs_f64()))
}

fn main() -> Result<()> {
    let mut words = std::env::args().skip(1);
    let (a, b) = (UdpSocket::bind("127.0.0.1:0")?, UdpSocket::bind("127.0.0.1:0")?);
    b.set_read_timeout(Some(Duration::from_secs(5)))?;
    a.connect(b.local_addr()?)?;
    let direct = measure(&a, &b)?;
    let mut proxy = Command::new(words.next().context("give the path of loti-tool")?)
        .args(["proxy", "--as-a", "127.0.0.1:0", "--as-b", "127.0.0.1:0"])
        .args(["--a", &a.local_addr()?.to_string(), "--b", &b.local_addr()?.to_string()])
        .args(words.flat_map(|rule| ["--rule".into(), rule]))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut line = String::new();
    BufReader::new(proxy.stdout.take().context("no output")?).read_line(&mut line)?;
    a.connect(line.trim().split_once("ID_OF_B:").context("the proxy did not start")?.1)?;
    let proxied = measure(&a, &b);
    proxy.kill().and_then(|()| proxy.wait())?;
    let (delay, rate) = proxied?;
    let added = delay.saturating_sub(direct.0);
    println!(
        "{:<48} {:6.2}   ({rate:.0} a second; {added:.0?} more for each)",
        "rate through the proxy / direct",
        rate / direct.1
    );
    Ok(())
}
