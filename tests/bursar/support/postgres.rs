//! A PostgreSQL server of a test's own, and the homes of a team on it.

use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use super::{Bursar, Mock, eventually, said};

/// PostgreSQL does not run as root.
const NOBODY: u32 = 65534;
pub const ADMIN_PASSWORD: &str = "admin-s3cret";

pub struct Postgres {
    folder: TempDir,
    pub port: u16,
    server: Option<Child>,
}

/// Debian keeps the server's programs off the PATH.
pub fn program(name: &str) -> PathBuf {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let found =
        versions.map(|version| version.path().join("bin").join(name)).filter(|path| path.exists());
    found.max().unwrap_or(name.into())
}

fn as_owner(name: &str) -> Command {
    let mut command = Command::new(program(name));
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir("/");
    command
}

fn hand_over(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

impl Postgres {
    pub fn new() -> Self {
        Self::with("")
    }

    /// Its administrator is no superuser, as on a hosted database.
    pub fn with(settings: &str) -> Self {
        let mut postgres = Self::stopped(settings);
        postgres.start();
        postgres.make_administrator();
        postgres
    }

    pub fn stopped(settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        hand_over(folder.path());
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let postgres = Self { folder, port, server: None };
        let flags = ["--no-sync", "-U", "postgres", "-E", "UTF8", "--locale=C"];
        let made = as_owner("initdb")
            .args(flags)
            .arg(postgres.path("data"))
            .output()
            .expect("initdb is installed");
        assert!(made.status.success(), "{}", said(&made));
        postgres.write(
            "data/pg_hba.conf",
            "local all postgres trust\nhost all all all scram-sha-256\n",
        );
        let socket = postgres.folder.path().display();
        let own = format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = '{socket}'\n"
        );
        postgres.write("data/postgresql.auto.conf", &(own + settings));
        postgres
    }

    pub fn make_administrator(&self) {
        self.as_superuser(
            "postgres",
            &format!("CREATE ROLE boss LOGIN CREATEROLE PASSWORD '{ADMIN_PASSWORD}'"),
        );
        self.as_superuser("postgres", "CREATE DATABASE books OWNER boss");
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
        std::fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o600)).unwrap();
        hand_over(&self.path(name));
    }

    /// Has it offer TLS under those names, and returns the file of its certificate's issuer.
    pub fn give_certificate(&self, names: &[&str]) -> PathBuf {
        let mut of_issuer = rcgen::CertificateParams::default();
        of_issuer.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        let issuer =
            rcgen::CertifiedIssuer::self_signed(of_issuer, rcgen::KeyPair::generate().unwrap())
                .unwrap();
        let key = rcgen::KeyPair::generate().unwrap();
        let mut of_server = rcgen::CertificateParams::new(Vec::from_iter(
            names.iter().map(|name| name.to_string()),
        ))
        .unwrap();
        of_server.distinguished_name.push(rcgen::DnType::CommonName, "database");
        self.write("data/server.crt", &of_server.signed_by(&key, &issuer).unwrap().pem());
        self.write("data/server.key", &key.serialize_pem());
        self.write("issuer.pem", &issuer.pem());
        self.path("issuer.pem")
    }

    pub fn start(&mut self) {
        let log =
            std::fs::File::options().append(true).create(true).open(self.path("log")).unwrap();
        let mut command = as_owner("postgres");
        self.server = Some(
            command
                .arg("-D")
                .arg(self.path("data"))
                .stdin(Stdio::null())
                .stderr(log)
                .spawn()
                .unwrap(),
        );
        eventually("PostgreSQL starts", || {
            assert!(self.server.as_mut().unwrap().try_wait().unwrap().is_none(), "{}", self.log());
            sql(&self.superuser_url("postgres"), "SELECT 1").ok()
        });
    }

    /// Stops it as a crash would, so that its next start must recover.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            kill_process(Pid::from_child(&server), Signal::QUIT).unwrap();
            server.wait().unwrap();
        }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path("log")).unwrap()
    }

    pub fn url(&self) -> String {
        format!("postgres://boss:{ADMIN_PASSWORD}@127.0.0.1:{}/books", self.port)
    }

    pub fn superuser_url(&self, database: &str) -> String {
        format!(
            "postgres://postgres@/{database}?host={}&port={}",
            self.folder.path().display(),
            self.port
        )
    }

    #[track_caller]
    pub fn as_superuser(&self, database: &str, statement: &str) -> String {
        sql(&self.superuser_url(database), statement).unwrap()
    }

    #[track_caller]
    pub fn query(&self, statement: &str) -> String {
        self.as_superuser("books", statement)
    }

    /// Sets the team's clock, so much ahead of the real one.
    pub fn set_clock(&self, ahead: &str) {
        self.query(&format!(
            "CREATE OR REPLACE FUNCTION bursar.clock() RETURNS timestamptz LANGUAGE sql STABLE AS $$SELECT now() + interval '{ahead}'$$"
        ));
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// What psql prints, or its error.
pub fn sql(url: &str, statement: &str) -> Result<String, String> {
    let output = Command::new(program("psql"))
        .args(["-XAtq", "-v", "ON_ERROR_STOP=1", url, "-c", statement])
        .output()
        .unwrap();
    if output.status.success() {
        Ok(String::from_utf8(output.stdout).unwrap().trim().to_owned())
    } else {
        Err(said(&output))
    }
}

impl Bursar {
    /// A running proxy whose home has founded a team, as "boss".
    pub fn founding(url: &str, mock: &Mock, settings: &str) -> Self {
        let bursar = Self::before(mock, settings);
        bursar.run(&["team", "init", url, "--name", "boss"]);
        bursar
    }

    /// Returns the URL to join with.
    pub fn invite(&self, name: &str) -> String {
        self.run(&["team", "add", name]).split_whitespace().last().unwrap().to_owned()
    }

    pub fn joining(url: &str, mock: &Mock, settings: &str) -> Self {
        let bursar = Self::before(mock, settings);
        bursar.run(&["team", "join", url]);
        bursar
    }
}
