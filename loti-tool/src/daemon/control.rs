//! The control socket's two ends: one line in, one reply out, for each connection.

use std::fmt::{self, Display};
use std::fs;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use crossbeam_channel::{RecvTimeoutError, Sender, bounded};
use loti_core::internal::limits;
use socket2::{Domain, SockAddr, Socket, Type};

/// How long a client may take to send its line, or to take its reply.
const CLIENT_PATIENCE: Duration = Duration::from_secs(10);

/// How often a waiting client is looked after, and a failed `accept` tried again.
const PAUSE: Duration = Duration::from_millis(50);

pub const USUAL_TIMEOUT: Duration = Duration::from_secs(120);

pub type Fields = Vec<(String, String)>;

/// The codes of an error reply, which the clients exit with.
pub const USAGE: u8 = 2;
pub const NOT_FOUND: u8 = 4;
pub const ABORTED: u8 = 6;

#[derive(Debug)]
pub struct Refusal {
    pub code: u8,
    pub message: String,
}

pub type ControlReply = Result<Fields, Refusal>;

impl Refusal {
    pub fn new(code: u8, message: impl Display) -> Self {
        Self { code, message: message.to_string() }
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

/// A request, and where its reply goes.
pub struct Call {
    pub line: Vec<u8>,
    pub reply: Sender<ControlReply>,
}

/// The socket file, which goes away with it.
pub struct Server {
    path: PathBuf,
    /// Each connection holds a clone.
    connections: Arc<()>,
}

impl Server {
    pub fn start(path: &Path, deliver: impl Fn(Call) + Clone + Send + 'static) -> Result<Self> {
        let listener =
            listen(path).with_context(|| format!("cannot listen on {}", path.display()))?;
        let connections = Arc::new(());
        let counter = Arc::downgrade(&connections);
        thread::spawn(move || {
            for stream in listener.incoming() {
                // Out of file descriptors, it fails at once until one is closed.
                let Ok(mut stream) = stream else {
                    thread::sleep(PAUSE);
                    continue;
                };
                let Some(ticket) = counter.upgrade() else { return };
                if Arc::strong_count(&ticket) > limits::CONTROL_CLIENTS.most + 1 {
                    write_reply(&mut stream, &Err(Refusal::new(ABORTED, limits::CONTROL_CLIENTS)));
                    continue;
                }
                let deliver = deliver.clone();
                // With no thread to spare, the connection just closes.
                let _ = thread::Builder::new().spawn(move || {
                    serve(stream, deliver);
                    drop(ticket);
                });
            }
        });
        Ok(Self { path: path.into(), connections })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        // The last replies, that to `quit` among them, are still on their way out.
        let deadline = Instant::now() + Duration::from_secs(1);
        while Arc::strong_count(&self.connections) > 1 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(2));
        }
    }
}

fn listen(path: &Path) -> Result<UnixListener> {
    SockAddr::unix(path).context("the path is too long for a socket")?;
    if let Ok(existing) = path.symlink_metadata() {
        ensure!(existing.file_type().is_socket(), "a file that is not a socket is there");
        ensure!(UnixStream::connect(path).is_err(), "another node is listening there");
    }
    // Clients connect as soon as the name exists, so it appears only once it is private and listening.
    let hidden = path.with_file_name(format!(".{:x}", std::process::id()));
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.bind(&SockAddr::unix(&hidden)?)?;
    fs::set_permissions(&hidden, fs::Permissions::from_mode(0o600))?;
    socket.listen(128)?;
    fs::rename(&hidden, path)?;
    Ok(std::os::fd::OwnedFd::from(socket).into())
}

fn serve(mut stream: UnixStream, deliver: impl Fn(Call)) {
    let mut line = Vec::new();
    let most = limits::CONTROL_LINE.most;
    let ready = stream
        .set_read_timeout(Some(CLIENT_PATIENCE))
        .and(stream.set_write_timeout(Some(CLIENT_PATIENCE)));
    if ready
        .and_then(|()| BufReader::new(&stream).take(most as u64 + 1).read_until(b'\n', &mut line))
        .is_err()
    {
        return;
    }
    if line.len() > most {
        return write_reply(&mut stream, &Err(Refusal::new(USAGE, limits::CONTROL_LINE)));
    }
    if !line.ends_with(b"\n") {
        let cut = Refusal::new(USAGE, "the request ended before its newline, and was discarded");
        return write_reply(&mut stream, &Err(cut));
    }
    let (reply, replied) = bounded(1);
    deliver(Call { line, reply });
    let reply = loop {
        match replied.recv_timeout(PAUSE) {
            Ok(reply) => break reply,
            Err(RecvTimeoutError::Disconnected) => {
                break Err(Refusal::new(ABORTED, "the node is stopping"));
            }
            // An empty write fails only if the client has gone, not if it has merely stopped sending.
            Err(RecvTimeoutError::Timeout) if stream.write(&[]).is_err() => return,
            Err(RecvTimeoutError::Timeout) => {}
        }
    };
    write_reply(&mut stream, &reply);
}

fn write_reply(stream: &mut UnixStream, reply: &ControlReply) {
    let one_line = |text: &str| text.replace(char::is_control, " ");
    let text = match reply {
        Ok(fields) => fields.iter().fold("LOTI/1 OK 0\n".to_string(), |text, (key, value)| {
            text + key + "\t" + &one_line(value) + "\n"
        }),
        Err(refusal) => format!("LOTI/1 ERR {} {}\n", refusal.code, one_line(&refusal.message)),
    };
    // A client that has left wants no reply.
    let _ = stream.write_all((text + "\n").as_bytes());
}

/// Asks the node behind `path`. Its refusal comes as an error that is a [`Refusal`].
pub fn call(path: &Path, line: &str) -> Result<Fields> {
    call_within(path, line, USUAL_TIMEOUT)
}

pub fn call_within(path: &Path, line: &str, timeout: Duration) -> Result<Fields> {
    let mut stream = UnixStream::connect(path)
        .with_context(|| format!("no node answers at {}", path.display()))?;
    stream.set_read_timeout(Some(timeout)).and(stream.set_write_timeout(Some(timeout)))?;
    // A node that hangs up early may have said why, so the reply decides.
    let _ = stream.write_all(format!("{line}\n").as_bytes());
    let mut lines = BufReader::new(stream).lines();
    let status = lines.next().unwrap_or(Err(ErrorKind::UnexpectedEof.into()));
    let status = status.map_err(|error| {
        let what = match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                format!("the node gave no reply in {timeout:?}")
            }
            _ => "the node closed the connection without a reply".into(),
        };
        let risk =
            ". The event may have been published: look with `event-find` before you try again";
        anyhow!("{what}{}", if line.starts_with("publish") { risk } else { "" })
    })?;
    if let Some(refusal) = status.strip_prefix("LOTI/1 ERR ") {
        let (code, message) = refusal.split_once(' ').unwrap_or((refusal, ""));
        return Err(Refusal::new(
            code.parse().ok().filter(|code| *code != 0).unwrap_or(ABORTED),
            message,
        )
        .into());
    }
    ensure!(
        status.starts_with("LOTI/1 OK"),
        "{} does not speak LOTI's control protocol",
        path.display()
    );
    let mut fields = Vec::new();
    for line in lines {
        match line?.split_once('\t') {
            Some((key, value)) => fields.push((key.into(), value.into())),
            None => return Ok(fields),
        }
    }
    Err(anyhow!("the node's reply was cut short"))
}

/// The first value of a key.
pub fn value<'a>(fields: &'a Fields, key: &str) -> Result<&'a str> {
    let found = fields.iter().find(|(other, _)| other == key);
    found.map(|(_, value)| &value[..]).with_context(|| format!("the node's reply has no \"{key}\""))
}

/// The keys and values of a reply.
macro_rules! fields {
    ($($key:literal: $value:expr),* $(,)?) => { vec![$(($key.to_string(), $value.to_string())),*] };
}

pub(crate) use fields;
