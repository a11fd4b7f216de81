//! The checksums of packages, and a cache that spares reading a gigabyte for each command.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use tempeh_platform::files::stamp;

use crate::files;

/// Smaller files are hashed as quickly as they are looked up.
const MIN_CACHED_SIZE: u64 = 1 << 16;
/// A file changed this recently could change again without its times moving, on a coarse clock.
const SETTLING_SECONDS: u64 = 2;

pub(crate) struct Checksums {
    cache: Option<PathBuf>,
}

impl Checksums {
    pub(crate) fn new(cache_dir: Option<PathBuf>) -> Self {
        Self { cache: cache_dir.map(|folder| folder.join("checksums")) }
    }

    /// The `h1:` checksum: a hash of the sorted list of every file's hash and name.
    pub(crate) fn of_folder(&self, folder: &Path) -> io::Result<String> {
        let mut names = Vec::new();
        list_files(folder, "", &mut names)?;
        names.sort();
        let mut listing = Sha256::new();
        for name in names {
            listing.update(format!("{}  {name}\n", self.of_file(&folder.join(&name))?));
        }
        Ok(format!("h1:{}", BASE64_STANDARD.encode(listing.finalize())))
    }

    /// The `zh:` checksum.
    pub(crate) fn of_zip(&self, path: &Path) -> io::Result<String> {
        Ok(format!("zh:{}", self.of_file(path)?))
    }

    fn of_file(&self, path: &Path) -> io::Result<String> {
        let file = File::open(path)?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let metadata = file.metadata()?;
        let cache = self.cache.as_ref().filter(|_| metadata.len() >= MIN_CACHED_SIZE);
        let entry = cache.zip(stamp(&metadata)).map(|(cache, stamp)| (cache.join(&stamp.file), stamp));
        if let Some(hash) = entry.as_ref().and_then(|(entry, stamp)| remembered(entry, &stamp.version)) {
            return Ok(hash);
        }
        let mut hasher = Sha256::new();
        io::copy(&mut BufReader::with_capacity(1 << 18, &file), &mut hasher)?;
        let hash = format!("{:x}", hasher.finalize());
        if let Some((entry, before)) = entry
            && before.changed + SETTLING_SECONDS < now
            && stamp(&file.metadata()?).is_some_and(|after| after.version == before.version)
        {
            // The cache only saves time.
            let _ = files::replace(&entry, entry_text(&before.version, &hash).as_bytes());
        }
        Ok(hash)
    }
}

/// The `checksum` parameter of an archive's address: a hash in hexadecimal, perhaps after its algorithm and a colon.
pub(crate) struct Pin {
    hash: String,
    algorithm: HashFile,
}

type HashFile = fn(&Path) -> io::Result<String>;

impl Pin {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase();
        let (name, hash) = text.split_once(':').unwrap_or(("", &text));
        let algorithm: HashFile = match (name, hash.len()) {
            ("" | "md5", 32) => hash_file::<Md5>,
            ("" | "sha1", 40) => hash_file::<Sha1>,
            ("" | "sha256", 64) => hash_file::<Sha256>,
            ("" | "sha512", 128) => hash_file::<Sha512>,
            _ => return Err("A checksum must be md5, sha1, sha256 or sha512, in hexadecimal".into()),
        };
        Ok(Self { hash: hash.into(), algorithm })
    }

    pub(crate) fn matches(&self, file: &Path) -> io::Result<bool> {
        Ok((self.algorithm)(file)? == self.hash)
    }
}

fn hash_file<Hasher: Digest + io::Write>(path: &Path) -> io::Result<String>
where
    sha2::digest::Output<Hasher>: std::fmt::LowerHex,
{
    let mut hasher = Hasher::new();
    io::copy(&mut File::open(path)?, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

/// The hash, and a seal that ties it to the stamp and shows damage.
fn entry_text(stamp: &str, hash: &str) -> String {
    format!("{hash} {:x}\n", Sha256::digest(format!("{stamp} {hash}")))
}

fn remembered(entry: &Path, stamp: &str) -> Option<String> {
    let text = fs::read_to_string(entry).ok()?;
    let (hash, _) = text.split_once(' ')?;
    (text == entry_text(stamp, hash)).then(|| hash.to_owned())
}

fn list_files(folder: &Path, prefix: &str, names: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().into_string().ok().filter(|name| !name.contains('\n'));
        let name = name.ok_or_else(|| io::Error::other("a file's name is not one line of UTF-8"))?;
        if entry.file_type()?.is_dir() {
            list_files(&entry.path(), &format!("{prefix}{name}/"), names)?;
        } else {
            names.push(format!("{prefix}{name}"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_counts_only_while_whole_and_current() {
        let folder = tempfile::tempdir().unwrap();
        let checksums = Checksums::new(Some(folder.path().into()));
        let path = folder.path().join("big");
        fs::write(&path, vec![1; 1 << 16]).unwrap();
        let real = checksums.of_file(&path).unwrap();
        let stamp = stamp(&fs::metadata(&path).unwrap()).unwrap();
        let entry = folder.path().join("checksums").join(stamp.file);
        let planted = entry_text(&stamp.version, "abc");

        files::replace(&entry, planted.as_bytes()).unwrap();
        assert_eq!(checksums.of_file(&path).unwrap(), "abc");
        fs::write(&entry, planted.replacen("abc", "abd", 1)).unwrap();
        assert_eq!(checksums.of_file(&path).unwrap(), real);
        fs::write(&entry, planted).unwrap();
        File::open(&path).unwrap().set_modified(UNIX_EPOCH).unwrap();
        assert_eq!(checksums.of_file(&path).unwrap(), real);
    }
}
