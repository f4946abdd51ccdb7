//! Shell scripts in the agents' places.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

use crate::support::*;

/// Posts to `$ANTHROPIC_BASE_URL`, and prints the status line.
pub const CALL: &str = r#"url=${ANTHROPIC_BASE_URL#http://127.0.0.1:}; body='{"model":"claude-sonnet-4-6","max_tokens":9,"messages":[{"role":"user","content":"hi"}]}'
exec 3<>/dev/tcp/127.0.0.1/${url%%/*}
printf 'POST /%s/v1/messages HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: %s\r\n\r\n%s' "${url#*/}" ${#body} "$body" >&3; sed -n 1p <&3"#;

/// A home whose proxy is not running, on a port that is free.
pub fn home(mock: &Mock) -> (Bursar, u16) {
    let port = free_port();
    (Bursar::stopped(&format!("port = {port}\n[upstreams]\nanthropic = \"{}\"", mock.url())), port)
}

pub fn agent(bursar: &Bursar, name: &str, script: &str) -> String {
    let path = bursar.write(&format!("bin/{name}"), &format!("#!/bin/bash\n{script}"));
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    // A file that any process still has open for writing cannot be run.
    eventually("the script can run", || {
        std::process::Command::new(&path)
            .env("PROBE", "1")
            .stdin(Stdio::null())
            .spawn()
            .map(Stopper)
            .ok()
    });
    path.display().to_string()
}

pub fn line(child: &mut Child) -> String {
    let mut line = String::new();
    BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    line
}

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
