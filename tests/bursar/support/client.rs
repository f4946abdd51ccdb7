//! A client that shows exactly what came, and when.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use super::Value;
use super::mock::read_head;

/// A request that has been sent. Dropping it hangs up.
pub struct Sent(BufReader<TcpStream>);

pub struct Reply {
    pub status: u16,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// The body ended as HTTP says it should.
    pub complete: bool,
    reader: BufReader<TcpStream>,
}

pub fn send(port: u16, line: &str, headers: &[(&str, &str)], body: &[u8]) -> Option<Sent> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).ok()?;
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    let (host, length) = (format!("127.0.0.1:{port}"), body.len().to_string());
    let defaults =
        [("host", host.as_str()), ("content-length", &length), ("x-api-key", "made-up-key")];
    let defaults =
        defaults.iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
    let headers: String = headers
        .iter()
        .chain(defaults)
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    drop(
        stream.write_all(&[format!("{line} HTTP/1.1\r\n{headers}\r\n").as_bytes(), body].concat()),
    );
    Some(Sent(BufReader::new(stream)))
}

impl Sent {
    /// Reads up to the start of the body.
    pub fn head(mut self) -> Option<Reply> {
        let (line, headers) = read_head(&mut self.0)?;
        Some(Reply {
            status: line[9..12].parse().ok()?,
            headers,
            body: Vec::new(),
            complete: false,
            reader: self.0,
        })
    }

    pub fn reply(self) -> Option<Reply> {
        self.head().map(Reply::finish)
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Reads one chunk of a chunked body. Returns false at its end.
    pub fn next_chunk(&mut self) -> bool {
        let mut line = String::new();
        let Some(size) =
            self.reader.read_line(&mut line).ok().and(usize::from_str_radix(line.trim(), 16).ok())
        else {
            return false;
        };
        let mut chunk = vec![0; size + 2];
        let is_whole = self.reader.read_exact(&mut chunk).is_ok();
        self.body.extend_from_slice(&chunk[..if is_whole { size } else { 0 }]);
        self.complete = size == 0;
        is_whole && size > 0
    }

    pub fn finish(mut self) -> Self {
        match self.header("content-length").map(|length| length.parse().unwrap()) {
            Some(length) => {
                self.complete = (&mut self.reader)
                    .take(length)
                    .read_to_end(&mut self.body)
                    .is_ok_and(|read| read as u64 == length)
            }
            None => while !self.complete && self.next_chunk() {},
        }
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.text()))
    }
}
