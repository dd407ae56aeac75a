//! A `llama-server` that lives as long as the run, on loopback and behind a key of its own.

use std::ffi::OsString;
use std::io::{self, Read, Seek};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use aws_lc_rs::rand::{SystemRandom, generate};

use super::endpoint::Endpoint;
use super::{Environment, Error, ModelSpec, Provider};
use crate::{digest, hub};

pub(super) const SLOTS: u32 = 4;
/// Shared by the slots.
const CONTEXT_TOKENS: u32 = 32_768;
/// The first start may have gigabytes to download.
const START_LIMIT: Duration = Duration::from_secs(3600);

pub(super) struct Model {
    program: OsString,
    weights: Weights,
}

enum Weights {
    File(PathBuf),
    /// `owner/name[:quantisation]`, which llama-server downloads and keeps.
    Hub(String),
}

impl Model {
    pub(super) fn find(name: &str, env: Environment) -> Result<Self, Error> {
        let weights = match PathBuf::from(name) {
            path if path.is_file() => Weights::File(path),
            _ if !name.ends_with(".gguf")
                && hub::is_name(name.split(':').next().unwrap_or(name)) =>
            {
                Weights::Hub(name.to_owned())
            }
            _ => {
                return Err(Error::Settings(format!(
                    "`{name}` is neither a file nor a hub name; write local:PATH.gguf or \
                     local:OWNER/NAME"
                )));
            }
        };
        let program = env("RESTITCH_LLAMA_SERVER").unwrap_or_else(|| "llama-server".to_owned());
        Ok(Self { program: program.into(), weights })
    }

    /// Changes when the file is replaced, as by a new round of training.
    pub(super) fn identity(&self) -> String {
        match &self.weights {
            Weights::File(path) => {
                let stamp = path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
                format!("{:?} {stamp:?}", path.canonicalize().ok())
            }
            Weights::Hub(name) => name.clone(),
        }
    }

    fn command(&self, port: u16, key: &str) -> Command {
        let mut command = Command::new(&self.program);
        match &self.weights {
            Weights::File(path) => command.arg("--model").arg(path),
            Weights::Hub(name) => command.arg("--hf-repo").arg(name),
        };
        command.args(["--host", "127.0.0.1", "--port", &port.to_string()]);
        command.args(["--parallel", &SLOTS.to_string(), "--kv-unified"]);
        if std::env::var_os("LLAMA_ARG_CTX_SIZE").is_none() {
            command.args(["--ctx-size", &CONTEXT_TOKENS.to_string()]);
        }
        command.env("LLAMA_API_KEY", key).stdin(Stdio::null()).stdout(Stdio::null());
        command
    }
}

pub(super) struct Server {
    endpoint: Endpoint,
    child: Child,
    /// Keeps the thread that started the child alive.
    _tether: mpsc::Sender<()>,
}

impl Server {
    pub(super) fn start(model: &Model, timeout: Duration) -> Result<Self, Error> {
        let failed = |error: io::Error| {
            Error::LocalServer(match error.kind() {
                io::ErrorKind::NotFound => "was not found; install llama.cpp, or name the program \
                                            in RESTITCH_LLAMA_SERVER"
                    .to_owned(),
                _ => format!("could not be started: {error}"),
            })
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let port = listener.and_then(|listener| listener.local_addr()).map_err(failed)?.port();
        let key = random_key().map_err(failed)?;
        let spec = ModelSpec { provider: Provider::Local, name: String::new() };
        let url = format!("http://127.0.0.1:{port}");
        let endpoint = Endpoint::of(&spec, Some(&url), timeout, &|_| Some(key.clone()))?;

        let mut log = tempfile::tempfile().map_err(failed)?;
        let mut command = model.command(port, &key);
        command.stderr(log.try_clone().map_err(failed)?);
        let (child, _tether) = spawn_tethered(command).map_err(failed)?;
        let mut server = Self { endpoint, child, _tether };

        let started = Instant::now();
        while !server.endpoint.is_healthy() {
            if server.child.try_wait().map_err(failed)?.is_some() || started.elapsed() > START_LIMIT
            {
                return Err(Error::LocalServer(format!(
                    "did not load the model: {}",
                    tail(&mut log)
                )));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(server)
    }

    pub(super) fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // It fails only if the server has ended by itself.
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// On Linux the child also ends when we are killed. That signal follows the thread that started
/// it, which therefore waits until the sender is dropped.
fn spawn_tethered(mut command: Command) -> io::Result<(Child, mpsc::Sender<()>)> {
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call, which is safe between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(&mut command, || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
    let ((tether, released), (report, spawned)) = (mpsc::channel(), mpsc::channel());
    std::thread::spawn(move || {
        report.send(command.spawn()).ok();
        released.recv().ok();
    });
    Ok((spawned.recv().map_err(io::Error::other)??, tether))
}

fn random_key() -> io::Result<String> {
    let bytes = generate::<[u8; 32]>(&SystemRandom::new());
    let bytes = bytes.map_err(|_| io::Error::other("the system gives no random numbers"))?;
    Ok(digest(&[&format!("{:?}", bytes.expose())]))
}

fn tail(log: &mut std::fs::File) -> String {
    let mut bytes = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut bytes)).ok();
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    lines[lines.len().saturating_sub(4)..].join("; ")
}
