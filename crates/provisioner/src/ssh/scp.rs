//! Uploading through the host's `scp`, which answers each record with a zero byte or an error.

use std::path::Path;

use russh::client::Msg;
use russh::{Channel, ChannelMsg};
use tokio::fs::{self, File};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::{Result, Session, quote};

impl Session<'_> {
    pub(crate) async fn upload(&mut self, content: &[u8], destination: &str) -> Result<()> {
        let (folder, name) = split(destination);
        let mut sink = self.sink("-t", folder).await?;
        sink.file(name, content.len() as u64, content).await?;
        sink.finish().await
    }

    /// A folder whose path ends in a slash stands for what is in it. Links are followed.
    pub(crate) async fn upload_path(&mut self, base: &Path, source: &str, destination: &str) -> Result<()> {
        let path = &base.join(source);
        if !fs::metadata(path).await?.is_dir() {
            let (folder, name) = split(destination);
            let mut sink = self.sink("-t", folder).await?;
            sink.entry(path, name).await?;
            return sink.finish().await;
        }
        let mut sink = self.sink("-rt", destination).await?;
        match source.rsplit('/').next() {
            None | Some("" | ".") => sink.contents(path).await?,
            Some(name) => sink.entry(path, name).await?,
        }
        sink.finish().await
    }

    async fn sink(&mut self, flags: &str, folder: &str) -> Result<Sink> {
        let quoted = if self.settings.windows { quote::windows_path(folder) } else { quote::unix_path(folder) };
        let channel = self.channel().await?;
        channel.exec(true, format!("scp {flags} {quoted}")).await?;
        let mut sink = Sink { channel };
        sink.acknowledgement().await?;
        Ok(sink)
    }
}

/// A destination's folder and name. As in OpenTofu, `a/b/` means `a/b/b`.
fn split(destination: &str) -> (&str, &str) {
    let folder = destination.rfind('/').map_or(".", |slash| &destination[..slash.max(1)]);
    (folder, destination.trim_end_matches('/').rsplit('/').next().unwrap_or_default())
}

struct Sink {
    channel: Channel<Msg>,
}

impl Sink {
    async fn entry(&mut self, path: &Path, name: &str) -> Result<()> {
        let unreadable = |error| format!("{} cannot be read: {error}", path.display());
        let metadata = fs::metadata(path).await.map_err(unreadable)?;
        if metadata.is_dir() {
            self.record(&format!("D0755 0 {name}")).await?;
            Box::pin(self.contents(path)).await?;
            self.record("E").await
        } else if metadata.is_file() {
            self.file(name, metadata.len(), File::open(path).await.map_err(unreadable)?).await
        } else {
            // A pipe does not know its length.
            let content = fs::read(path).await.map_err(unreadable)?;
            self.file(name, content.len() as u64, &content[..]).await
        }
    }

    async fn contents(&mut self, folder: &Path) -> Result<()> {
        let mut entries = fs::read_dir(folder).await?;
        while let Some(entry) = entries.next_entry().await? {
            self.entry(&entry.path(), &entry.file_name().to_string_lossy()).await?;
        }
        Ok(())
    }

    async fn file(&mut self, name: &str, size: u64, content: impl AsyncRead + Unpin) -> Result<()> {
        self.record(&format!("C0644 {size} {name}")).await?;
        let mut content = content.take(size);
        self.channel.data(&mut content).await?;
        if content.limit() > 0 {
            return Err(format!("{name} shrank while it was being read").into());
        }
        self.channel.data(&[0][..]).await?;
        self.acknowledgement().await
    }

    async fn record(&mut self, record: &str) -> Result<()> {
        if record.contains('\n') {
            return Err("scp cannot carry a name with a line break".into());
        }
        self.channel.data(format!("{record}\n").as_bytes()).await?;
        self.acknowledgement().await
    }

    async fn acknowledgement(&mut self) -> Result<()> {
        let mut complaint = Vec::new();
        while let Some(message) = self.channel.wait().await {
            match message {
                ChannelMsg::Data { data } if data.first() == Some(&0) => return Ok(()),
                ChannelMsg::Data { data } => {
                    return Err(String::from_utf8_lossy(&data).trim_matches(char::is_control).into());
                }
                ChannelMsg::ExtendedData { data, .. } => complaint = data.to_vec(),
                ChannelMsg::ExitStatus { exit_status: 127 } => return Err("the host has no scp program".into()),
                ChannelMsg::Failure => return Err("the host refused to run scp".into()),
                _ => {}
            }
        }
        Err(format!("scp ended early. {}", String::from_utf8_lossy(&complaint)).trim_end().into())
    }

    async fn finish(mut self) -> Result<()> {
        self.channel.eof().await?;
        while let Some(message) = self.channel.wait().await {
            if let ChannelMsg::ExitStatus { exit_status: status @ 1.. } = message {
                return Err(format!("scp exited with status {status}").into());
            }
        }
        Ok(())
    }
}
