//! Which files are indexed, and their text. Builds and updates share these rules.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use regex::Regex;
use xxhash_rust::xxh3::xxh3_64;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Longer lines than this, on average, are minified code or data.
const MAX_MEAN_LINE_BYTES: usize = 400;
/// A generated file says so within this many bytes.
const HEADER_BYTES: usize = 600;
const FOREIGN_FOLDERS: [&str; 9] =
    [".git", ".hg", ".svn", ".jj", "node_modules", ".venv", "__pycache__", ".ssh", ".aws"];

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("valid pattern")
}

static SKIPPED_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let secret = r"^\.env(rc|\..*)?$|\.env$|\.(pem|key|p12|pfx|jks|keystore|kdbx|ppk|tfvars|tfstate)$|^id_(rsa|dsa|ecdsa|ed25519)|^\.(npmrc|netrc|pypirc|pgpass|htpasswd|git-credentials)$|^\.?(secrets?|credentials)(\.(json|ya?ml|toml|ini|xml|txt))?$";
    let generated = r"\.lock$|-lock\.(json|yaml)$|^go\.sum$|\.min\.(js|css)$|\.(map|snap|svg)$|_pb2(_grpc)?\.pyi?$|\.pb\.(go|cc|h)$";
    let binary = r"\.(png|jpe?g|gif|webp|ico|pdf|zip|gz|zst|xz|jar|woff2?|ttf|so|a|o|rlib|dylib|dll|exe|class|pyc|wasm|mp[34]|db)$";
    pattern(&format!("(?i){secret}|{generated}|{binary}"))
});

/// A file that may be worth indexing.
pub struct Listed {
    /// From the root.
    pub path: String,
    /// Changes whenever the file may have.
    pub stamp: u64,
}

pub struct Contents {
    pub bytes: Vec<u8>,
    pub hash: u64,
}

fn stamp(file: &Metadata) -> u64 {
    let facts = [file.ino(), file.len(), file.ctime() as u64, file.ctime_nsec() as u64];
    xxh3_64(facts.map(u64::to_le_bytes).as_flattened())
}

/// Follows git's ignore rules, and no links.
fn walk(
    root: &Path,
    enters: impl Fn(&Path) -> bool + Send + Sync + 'static,
) -> impl Iterator<Item = ignore::DirEntry> {
    let in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
    ignore::WalkBuilder::new(root)
        .hidden(false)
        // Outside a repository, the ignore files of the folders above are no business of ours.
        .require_git(in_repository)
        .parents(in_repository)
        .filter_entry(move |entry| {
            let is_foreign = FOREIGN_FOLDERS.iter().any(|name| entry.file_name() == *name);
            !is_foreign && enters(entry.path())
        })
        .build()
        .flatten()
}

/// Whether the ignore rules still let a file through.
pub fn is_listed(root: &Path, path: &str) -> bool {
    let wanted = root.join(path);
    let destination = wanted.clone();
    let leads_there = move |step: &Path| destination.starts_with(step);
    walk(root, leads_there).any(|entry| entry.path() == wanted)
}

/// `home` is Bursar's own folder.
pub fn list(root: &Path, home: &Path) -> Vec<Listed> {
    let home = home.canonicalize().unwrap_or_default();
    walk(root, move |path| path != home).filter_map(|entry| listed(root, &entry)).collect()
}

fn listed(root: &Path, entry: &ignore::DirEntry) -> Option<Listed> {
    if SKIPPED_NAME.is_match(entry.file_name().to_str()?) {
        return None;
    }
    let metadata = entry.metadata().ok()?;
    if !metadata.is_file() || !(1..=MAX_FILE_BYTES).contains(&metadata.len()) {
        return None;
    }
    let path = entry.path().strip_prefix(root).ok()?.to_str()?;
    Some(Listed { path: path.to_owned(), stamp: stamp(&metadata) })
}

/// `None` if the file has become a link or something else since it was listed.
pub fn read(root: &Path, path: &str) -> Option<Contents> {
    let full = root.join(path);
    let is_linked = full.canonicalize().ok()? != full;
    if is_linked {
        return None;
    }
    let metadata = full.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return None;
    }
    let bytes = std::fs::read(full).ok()?;
    let hash = xxh3_64(&bytes);
    Some(Contents { bytes, hash })
}

/// `None` for binary data.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let encoding = match encoding_rs::Encoding::for_bom(bytes) {
        Some((marked, _)) => marked,
        None if bytes.contains(&0) => return None,
        None if std::str::from_utf8(bytes).is_ok() => encoding_rs::UTF_8,
        None => {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(bytes, true);
            detector.guess(None, Utf8Detection::Deny)
        }
    };
    let (text, _, _) = encoding.decode(bytes);
    Some(text.into_owned())
}

/// The file's text, unless it is binary, blank, minified or generated, or holds a private key.
pub fn indexable_text(bytes: &[u8]) -> Option<String> {
    let text = decode(bytes)?;
    let is_skipped = text.trim().is_empty()
        || is_minified(&text)
        || is_generated(&text)
        || holds_private_key(&text);
    if is_skipped { None } else { Some(text) }
}

fn is_minified(text: &str) -> bool {
    let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count() + 1;
    text.len() / lines > MAX_MEAN_LINE_BYTES
}

fn is_generated(text: &str) -> bool {
    static GENERATED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"@generated|DO NOT EDIT|(?i:<auto-generated|this file (is|was) (auto-?|automatically )generated)",
        )
    });
    GENERATED.is_match(&text[..text.floor_char_boundary(HEADER_BYTES)])
}

fn holds_private_key(text: &str) -> bool {
    static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\n)+[A-Za-z0-9+/:-]{8}")
    });
    PRIVATE_KEY.is_match(text)
}
