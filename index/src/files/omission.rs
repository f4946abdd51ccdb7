//! Why a file is left out of the index.

use std::sync::LazyLock;

use regex::bytes::{RegexSet, RegexSetBuilder};
use serde::{Deserialize, Serialize};

pub const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    Ignored,
    Worktree,
    Dependencies,
    TooLarge,
    Secret,
    Generated,
    Minified,
    Binary,
    Link,
    Unreadable,
}

static NAMES: LazyLock<RegexSet> = LazyLock::new(|| {
    let secret = r"^\.env(rc|\..*)?$|\.env$|\.(pem|key|p12|pfx|jks|keystore|kdbx|ppk|tfvars|tfstate)$|^id_(rsa|dsa|ecdsa|ed25519)|^\.(npmrc|netrc|pypirc|pgpass|htpasswd|git-credentials)$|^\.?(secrets?|credentials)(\.(json|ya?ml|toml|ini|xml|txt))?$";
    let generated = r"\.lock$|-lock\.(json|yaml)$|^go\.sum$|\.min\.(js|css)$|\.(map|snap|svg)$|_pb2(_grpc)?\.pyi?$|\.pb\.(go|cc|h)$";
    let binary = r"\.(png|jpe?g|gif|webp|ico|pdf|zip|gz|zst|xz|jar|woff2?|ttf|so|a|o|rlib|dylib|dll|exe|class|pyc|wasm|mp[34]|db)$";
    let mut names = RegexSetBuilder::new([secret, generated, binary]);
    names.case_insensitive(true).unicode(false).build().expect("valid patterns")
});

impl Omission {
    pub fn by_name(file_name: &str) -> Option<Self> {
        let first = NAMES.matches(file_name.as_bytes()).into_iter().next()?;
        Some([Self::Secret, Self::Generated, Self::Binary][first])
    }

    pub fn of_folder(name: &str) -> Option<Self> {
        match name {
            "node_modules" | ".venv" | "__pycache__" => Some(Self::Dependencies),
            ".ssh" | ".aws" => Some(Self::Secret),
            _ => None,
        }
    }

    /// As `bursar index` says it.
    pub fn words(self) -> &'static str {
        match self {
            Self::Ignored => "ignored by git",
            Self::Worktree => "worktrees, which are searched as themselves",
            Self::Dependencies => "dependencies and caches",
            Self::TooLarge => "over 1 MB",
            Self::Secret => "keys and credentials",
            Self::Generated => "generated",
            Self::Minified => "minified, or data",
            Self::Binary => "binary",
            Self::Link => "links",
            Self::Unreadable => "unreadable",
        }
    }
}
