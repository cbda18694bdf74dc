//! The daemon's end of the control socket: a line comes in and a reply goes out, for each connection.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crossbeam_channel::{RecvTimeoutError, Sender, bounded};
use loti_core::limits;
use socket2::{Domain, SockAddr, Socket, Type};

pub use crate::control::{ABORTED, ControlReply, Fields, NOT_FOUND, Refusal};

/// How long a client may take to send its line, or to take its reply.
const CLIENT_PATIENCE: Duration = Duration::from_secs(10);

/// How long a client may pause in the middle of a long transfer. Meanwhile the store's file grows.
const WORK_PATIENCE: Duration = Duration::from_secs(30);

/// How often a waiting client is looked after, and a failed `accept` tried again.
const PAUSE: Duration = Duration::from_millis(50);

/// A request, and where its reply goes.
pub struct Call {
    pub line: Vec<u8>,
    pub reply: Sender<Answer>,
}

pub enum Answer {
    Now(ControlReply),
    /// Work that takes long, and so is left to the client's own thread.
    Later(Box<dyn FnOnce(&mut Client) -> ControlReply + Send>),
}

impl Answer {
    pub fn later(work: impl FnOnce(&mut Client) -> ControlReply + Send + 'static) -> Self {
        Self::Later(Box::new(work))
    }
}

/// The listening socket. Its file is removed when this is dropped.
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
                // With no file descriptor left, `accept` fails at once until a descriptor is closed.
                let Ok(stream) = stream else {
                    thread::sleep(PAUSE);
                    continue;
                };
                let mut client = Client { stream: BufReader::new(stream), has_begun: false };
                let Some(ticket) = counter.upgrade() else { return };
                if Arc::strong_count(&ticket) > limits::CONTROL_CLIENTS.most + 1 {
                    let _ = client.reply(&Err(Refusal::new(ABORTED, limits::CONTROL_CLIENTS)));
                    continue;
                }
                let deliver = deliver.clone();
                // With no thread to spare, the connection just closes.
                let _ = thread::Builder::new().spawn(move || {
                    // A client that has left wants no reply.
                    let _ = client.serve(deliver);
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

/// One connection.
pub struct Client {
    stream: BufReader<UnixStream>,
    /// The first fields of a reply have gone out.
    has_begun: bool,
}

impl Client {
    fn serve(&mut self, deliver: impl Fn(Call)) -> io::Result<()> {
        let (mut line, most) = (Vec::new(), limits::CONTROL_LINE.most);
        self.stream.get_ref().set_read_timeout(Some(CLIENT_PATIENCE))?;
        self.stream.get_ref().set_write_timeout(Some(CLIENT_PATIENCE))?;
        self.stream.by_ref().take(most as u64 + 1).read_until(b'\n', &mut line)?;
        if line.len() > most {
            return self.reply(&Err(Refusal::usage(limits::CONTROL_LINE)));
        } else if !line.ends_with(b"\n") {
            let cut = Refusal::usage("the request ended before its newline, and was discarded");
            return self.reply(&Err(cut));
        }
        let (reply, replied) = bounded(1);
        deliver(Call { line, reply });
        let reply = loop {
            match replied.recv_timeout(PAUSE) {
                Ok(Answer::Now(reply)) => break reply,
                Ok(Answer::Later(work)) => {
                    self.stream.get_ref().set_read_timeout(Some(WORK_PATIENCE))?;
                    self.stream.get_ref().set_write_timeout(Some(WORK_PATIENCE))?;
                    break work(self);
                }
                Err(RecvTimeoutError::Disconnected) => {
                    break Err(Refusal::new(ABORTED, "the node is stopping"));
                }
                // An empty write fails only if the client has gone, not if it has merely stopped sending.
                Err(RecvTimeoutError::Timeout) => drop(self.write(&[])?),
            }
        };
        self.reply(&reply)
    }

    /// Sends some fields of a long reply. [`Self::reply`] ends it.
    pub fn send(&mut self, fields: &Fields) -> io::Result<()> {
        let text = self.text_of(fields);
        self.write_all(text.as_bytes())
    }

    fn text_of(&mut self, fields: &Fields) -> String {
        let start = if std::mem::replace(&mut self.has_begun, true) { "" } else { "LOTI/1 OK 0\n" };
        let lines = fields.iter().map(|(key, value)| format!("{key}\t{}\n", one_line(value)));
        [start.into()].into_iter().chain(lines).collect()
    }

    pub fn reply(&mut self, reply: &ControlReply) -> io::Result<()> {
        let text = match reply {
            Ok(fields) => self.text_of(fields),
            // Without its empty line, the client takes the reply as cut short.
            Err(_) if self.has_begun => return Ok(()),
            Err(Refusal { code, message }) => format!("LOTI/1 ERR {code} {}\n", one_line(message)),
        };
        self.has_begun = false;
        self.write_all((text + "\n").as_bytes())
    }

    pub fn hang_up(&mut self) {
        let _ = self.stream.get_ref().shutdown(Shutdown::Both);
    }
}

impl Read for Client {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.stream.read(bytes)
    }
}

impl Write for Client {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// The keys and values of a reply.
macro_rules! fields {
    ($($key:literal: $value:expr),* $(,)?) => { vec![$(($key.to_string(), $value.to_string())),*] };
}

pub(crate) use fields;
