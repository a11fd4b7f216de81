//! The SSH connection that `file` and `remote-exec` work over.

mod login;
pub(crate) mod quote;
mod scp;
mod settings;

use std::time::Duration;

use russh::client::{Handle, Msg};
use russh::{Channel, ChannelMsg, Pty};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use self::login::{Client, log_in};
pub(crate) use self::settings::Settings;
use crate::RunRequest;
use tempeh_provider::Reply;

/// The error is a clause about the provisioner: "it needs …".
pub(crate) type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
pub(crate) type Output<'a> = &'a (dyn Fn(&str) + Send + Sync);

const MAX_PAUSE: Duration = Duration::from_secs(20);
/// A machine that is starting may accept a connection and then say nothing.
const ATTEMPT_TIMEOUT: Duration = Duration::from_mins(1);
/// Longer lines are passed on in pieces.
const MAX_LINE: usize = 1 << 20;

/// Does a provisioner's work, unless it is cancelled first.
pub(crate) async fn provision(
    name: &str,
    request: RunRequest<'_>,
    work: impl Future<Output = Result<()>>,
) -> Reply<()> {
    let outcome = tokio::select! {
        outcome = work => outcome,
        () = request.cancelled => Err("it was stopped".into()),
    };
    let detail = match outcome {
        Ok(()) => return Reply::ok(()),
        Err(error) if request.secret && error.is::<Revealing>() => {
            "The provisioner failed. The reason is hidden, because it uses sensitive values.".to_owned()
        }
        Err(error) => format!("The provisioner failed: {}.", error.to_string().trim_end_matches('.')),
    };
    Reply::error(format!("{name} provisioner error"), detail)
}

/// An error that may quote the provisioner's arguments.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Revealing(pub(crate) String);

pub(crate) struct Session<'a> {
    settings: &'a Settings,
    target: Handle<Client>,
    /// The target is reached through it for as long as it is kept.
    _bastion: Option<Handle<Client>>,
}

impl<'a> Session<'a> {
    /// Tries until the timeout, whatever goes wrong: a new machine gets its users and keys some time after its port.
    pub(crate) async fn connect(settings: &'a Settings, output: Output<'_>) -> Result<Self> {
        let mut problem = "it did not answer".to_owned();
        let attempts = async {
            let mut pause = Duration::from_secs(1);
            loop {
                let through = settings.bastion.as_ref().map(|host| format!(", through {host}")).unwrap_or_default();
                output(&format!("Connecting over SSH to {}{through}...", settings.target));
                match timeout(ATTEMPT_TIMEOUT, Self::attempt(settings)).await {
                    Ok(Ok(session)) => return session,
                    Ok(Err(error)) => problem = error.to_string(),
                    Err(_) => continue,
                }
                sleep(pause).await;
                pause = MAX_PAUSE.min(pause * 2);
            }
        };
        let outcome = timeout(settings.timeout, attempts).await;
        let session = outcome
            .map_err(|_| format!("no connection to {} within {:?}: {problem}", settings.target, settings.timeout))?;
        output("Connected!");
        Ok(session)
    }

    async fn attempt(settings: &'a Settings) -> Result<Self> {
        let (target, first) = (&settings.target, settings.bastion.as_ref().unwrap_or(&settings.target));
        let stream = TcpStream::connect((first.name.as_str(), first.port)).await?;
        stream.set_nodelay(true)?;
        let first = log_in(stream, first, settings, settings.bastion.is_none()).await?;
        if settings.bastion.is_none() {
            return Ok(Self { settings, target: first, _bastion: None });
        }
        let tunnel = first.channel_open_direct_tcpip(&target.name, target.port.into(), "0.0.0.0", 0).await?;
        let target = log_in(tunnel.into_stream(), target, settings, true).await?;
        Ok(Self { settings, target, _bastion: Some(first) })
    }

    /// Connects once more if the last command took the connection down, as restarting `sshd` does.
    async fn channel(&mut self) -> Result<Channel<Msg>> {
        if let Ok(channel) = self.target.channel_open_session().await {
            return Ok(channel);
        }
        *self = timeout(ATTEMPT_TIMEOUT, Self::attempt(self.settings)).await??;
        Ok(self.target.channel_open_session().await?)
    }

    /// Runs a command line in the user's shell, on a terminal where there is one, and fails unless it succeeds.
    pub(crate) async fn run(&mut self, command: &str, output: Output<'_>) -> Result<()> {
        let mut channel = self.channel().await?;
        if self.settings.agent.is_some() {
            channel.agent_forward(false).await?;
        }
        if !self.settings.windows {
            channel.request_pty(false, "xterm", 80, 40, 0, 0, &[(Pty::ECHO, 0)]).await?;
        }
        channel.exec(true, command).await?;
        let mut ending = Err("was cut off before it gave an exit status".to_owned());
        let mut line = Vec::new();
        let flush = |line: &mut Vec<u8>| {
            output(String::from_utf8_lossy(line).trim_end_matches(['\r', '\n']));
            line.clear();
        };
        while let Some(message) = channel.wait().await {
            match message {
                ChannelMsg::Data { data } | ChannelMsg::ExtendedData { data, .. } => {
                    for piece in data.split_inclusive(|&byte| byte == b'\n') {
                        line.extend(piece);
                        if piece.ends_with(b"\n") || line.len() >= MAX_LINE {
                            flush(&mut line);
                        }
                    }
                }
                ChannelMsg::ExitStatus { exit_status: 0 } => ending = Ok(()),
                ChannelMsg::ExitStatus { exit_status } => ending = Err(format!("exited with status {exit_status}")),
                ChannelMsg::ExitSignal { signal_name, .. } => ending = Err(format!("was killed by {signal_name:?}")),
                ChannelMsg::Failure => return Err("the host refused to run a command".into()),
                _ => {}
            }
        }
        if !line.is_empty() {
            flush(&mut line);
        }
        Ok(ending.map_err(|how| format!("{command:?} {how}"))?)
    }
}
