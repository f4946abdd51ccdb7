//! What went wrong with the team's database, with its remedy.

use std::time::Duration;

use anyhow::anyhow;
use tokio_postgres::error::SqlState;

/// The database answers, and will not let this role in.
#[derive(Debug, thiserror::Error)]
#[error(
    "the team's database at {place} has turned this URL away ({cause}). Its password is wrong, or its member was removed; `bursar team leave` then lets this home go on alone"
)]
struct Rejection {
    place: String,
    cause: String,
}

pub fn is_rejection(error: &anyhow::Error) -> bool {
    error.is::<Rejection>()
}

pub fn rejection(place: &str, cause: &str) -> anyhow::Error {
    Rejection { place: place.into(), cause: cause.into() }.into()
}

pub fn silence(place: &str, waited: Duration) -> anyhow::Error {
    anyhow!("cannot reach the team's database at {place}: no answer within {} s", waited.as_secs())
}

pub fn explain(place: &str, error: tokio_postgres::Error) -> anyhow::Error {
    let Some(of_server) = error.as_db_error() else {
        let cause = format!("{:#}", anyhow::Error::from(error));
        return anyhow!(
            "cannot reach the team's database at {place}: {cause}{}",
            remedy_for_connection(&cause)
        );
    };
    let cause = of_server.message();
    let remedy = match *of_server.code() {
        SqlState::INVALID_PASSWORD | SqlState::INVALID_AUTHORIZATION_SPECIFICATION => {
            return rejection(place, cause);
        }
        SqlState::INVALID_CATALOG_NAME => ". Create it, as with `createdb`, or correct the URL",
        SqlState::UNDEFINED_TABLE | SqlState::INVALID_SCHEMA_NAME => {
            ". It has no team yet; its administrator runs `bursar team init`"
        }
        SqlState::TOO_MANY_CONNECTIONS => ". Raise max_connections, or put PgBouncer before it",
        _ => "",
    };
    anyhow!("the team's database at {place} says: {cause}{remedy}")
}

/// The driver tells these apart by their words alone.
fn remedy_for_connection(cause: &str) -> &'static str {
    if cause.contains("does not support TLS") {
        ". Turn on `ssl` at the server or, on a network that you trust, add ?sslmode=disable to the URL"
    } else if cause.contains("certificate") {
        ". Add ?sslrootcert=FILE to the URL, with the server's certificate or its issuer's"
    } else if cause.contains("password missing") {
        ". Put the password in the URL, or in PGPASSWORD"
    } else {
        ""
    }
}
