//! An upstream with full control of its bytes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Value, json};

#[derive(Clone)]
pub struct Request {
    /// The method and the target.
    pub line: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    #[allow(dead_code, reason = "for the benchmarks")]
    pub arrived: Instant,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn asks_for_summary(&self) -> bool {
        ["Summarise it so that", r#""type":"summarize""#, "compaction_trigger"]
            .iter()
            .any(|words| memchr::memmem::find(&self.body, words.as_bytes()).is_some())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

/// The first line and the headers of a request or a response.
pub fn read_head(reader: &mut impl BufRead) -> Option<(String, Vec<(String, String)>)> {
    let mut lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let header = |line: String| {
        line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
    };
    Some((first, lines.filter_map(header).collect()))
}

pub struct Answer(TcpStream);

impl Answer {
    fn head(&mut self, status: u16, headers: &[(&str, &str)], framing: &str) {
        let headers: String =
            headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        drop(self.0.write_all(
            format!("HTTP/1.1 {status} Status\r\n{headers}{framing}\r\n\r\n").as_bytes(),
        ));
    }

    pub fn whole(&mut self, status: u16, headers: &[(&str, &str)], body: &[u8]) {
        self.head(status, headers, &format!("content-length: {}", body.len()));
        drop(self.0.write_all(body));
    }

    pub fn json(&mut self, status: u16, body: &Value) {
        self.whole(status, &[("content-type", "application/json")], body.to_string().as_bytes());
    }

    pub fn begin(&mut self, status: u16, headers: &[(&str, &str)]) {
        self.head(status, headers, "transfer-encoding: chunked");
    }

    pub fn begin_events(&mut self) {
        self.begin(200, &[("content-type", "text/event-stream")]);
    }

    /// Returns whether the proxy still listens.
    pub fn chunk(&mut self, bytes: impl AsRef<[u8]>) -> bool {
        let bytes = bytes.as_ref();
        self.0
            .write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat())
            .is_ok()
    }

    pub fn end(&mut self) {
        self.chunk("");
    }

    pub fn events(&mut self, events: &[String]) {
        self.begin_events();
        events.iter().for_each(|event| _ = self.chunk(event));
        self.end();
    }

    pub fn hang_up(&mut self) {
        drop(self.0.shutdown(Shutdown::Both));
    }

    /// Ends the connection with a TCP reset, once the handler returns.
    pub fn reset(&mut self) {
        rustix::net::sockopt::set_socket_linger(&self.0, Some(Duration::ZERO)).unwrap();
        drop(self.0.shutdown(Shutdown::Read));
    }

    /// Blocks until the proxy closes the connection.
    pub fn wait_for_close(&mut self) {
        drop(self.0.read(&mut [0]));
    }
}

pub struct Mock {
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    pub fn new(handler: impl Fn(&Request, &mut Answer) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        rustix::net::listen(&listener, 4096).unwrap();
        let mock = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let (handler, requests) = (Arc::new(handler), mock.requests.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (handler, requests) = (handler.clone(), requests.clone());
                std::thread::spawn(move || {
                    stream.set_nodelay(true).unwrap();
                    let (mut reader, mut answer) =
                        (BufReader::new(stream.try_clone().unwrap()), Answer(stream));
                    while let Some(request) = read_request(&mut reader) {
                        requests.lock().push(request.clone());
                        handler(&request, &mut answer);
                    }
                });
            }
        });
        mock
    }

    /// Answers every dialect with 1,000 tokens in and 200 out.
    pub fn plain() -> Self {
        Self::new(|request, answer| {
            let model = &request.json()["model"];
            let body = match () {
                () if request.line.contains("/chat/completions") => {
                    json!({"model": model, "choices": [{"message": {"content": "hi"}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 1000, "completion_tokens": 200}})
                }
                () if request.line.contains("/responses") => {
                    json!({"object": "response", "model": model, "status": "completed", "output": [], "usage": {"input_tokens": 1000, "output_tokens": 200}})
                }
                () if request.line.contains("enerateContent") => {
                    json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 200}})
                }
                () if request.line.contains("/messages") => super::message(
                    model.as_str().unwrap_or(super::SONNET),
                    json!({"input_tokens": 1000, "output_tokens": 200}),
                ),
                () => json!({"ok": true}),
            };
            answer.json(200, &body);
        })
    }

    /// Answers with what the request holds under `answer`.
    pub fn echo() -> Self {
        Self::new(|request, answer| answer.json(200, &request.json()["answer"]))
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }

    pub fn count(&self) -> usize {
        self.requests.lock().len()
    }

    pub fn last(&self) -> Request {
        self.requests.lock().last().expect("no request arrived").clone()
    }

    /// The last request that is not one for a summary.
    pub fn last_turn(&self) -> Request {
        self.requests
            .lock()
            .iter()
            .rfind(|request| !request.asks_for_summary())
            .expect("no request arrived")
            .clone()
    }

    pub fn forget(&self) {
        self.requests.lock().clear();
    }
}

fn read_request(reader: &mut impl BufRead) -> Option<Request> {
    let (line, headers) = read_head(reader)?;
    let length = headers.iter().find(|(name, _)| name == "content-length");
    let mut body = vec![0; length.map_or(0, |(_, length)| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    let line = line.trim_end_matches(" HTTP/1.1").to_owned();
    Some(Request { line, headers, body, arrived: Instant::now() })
}
