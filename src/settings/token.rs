//! The token that a proxy demands of its callers beyond loopback.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use subtle::ConstantTimeEq;

use crate::agents::variable;
use crate::home::{Home, private_folder};

const VARIABLE: &str = "BURSAR_TOKEN";
const LEAST_CHARS: usize = 16;
const RANDOM_BYTES: usize = 24;

/// It has no `Debug`.
#[derive(Clone)]
pub struct Token {
    pub secret: String,
    /// The variable or the file that holds it.
    pub origin: String,
}

impl Token {
    /// The one in the environment, or else the home's.
    pub fn load(home: &Home) -> Result<Self> {
        match variable(VARIABLE) {
            Some(text) => Self::checked(&text, VARIABLE),
            None => Self::of_home(home),
        }
    }

    /// It is made when first needed.
    pub fn of_home(home: &Home) -> Result<Self> {
        let path = home.token();
        let origin = path.display().to_string();
        if !path.exists() {
            create(home).with_context(|| format!("cannot write {origin}"))?;
        }
        let bytes = std::fs::read(&path).with_context(|| format!("cannot read {origin}"))?;
        Self::checked(&crate::text::decode(bytes).unwrap_or_default(), &origin)
    }

    fn checked(text: &str, origin: &str) -> Result<Self> {
        let secret = text.trim();
        let fits_url = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        ensure!(
            secret.len() >= LEAST_CHARS && secret.bytes().all(fits_url),
            "the token in {origin} must be {LEAST_CHARS} or more letters, digits, dashes and underscores; `openssl rand -hex 24` makes one"
        );
        Ok(Self { secret: secret.to_owned(), origin: origin.to_owned() })
    }

    pub fn is(&self, offered: &[u8]) -> bool {
        self.secret.as_bytes().ct_eq(offered).into()
    }
}

/// In hexadecimal digits.
pub fn random_secret() -> Result<String> {
    let mut random = [0; RANDOM_BYTES];
    getrandom::fill(&mut random)?;
    Ok(random.iter().map(|byte| format!("{byte:02x}")).collect())
}

fn create(home: &Home) -> Result<()> {
    let digits = random_secret()?;
    private_folder(&home.data)?;
    let mut staged = tempfile::NamedTempFile::new_in(&home.data)?;
    writeln!(staged, "{digits}")?;
    // If another process has been quicker, its token holds.
    drop(staged.persist_noclobber(home.token()));
    Ok(())
}
