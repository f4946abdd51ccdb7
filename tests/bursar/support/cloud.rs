//! Bedrock, Vertex and Foundry in front of a mock of the Messages API. It checks what they check, and
//! works SigV4 out by itself from AWS's description.

use base64::Engine;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use ring::{digest, hmac};

use super::mock::Answer;
use super::{Mock, Request, Value, json, send};

pub const KEY_ID: &str = "AKIDMADEUP";
pub const SECRET: &str = "made-up-aws-secret";
pub const TOKEN: &str = "made-up-cloud-token";
const ENCODED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'/');

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cloud {
    Bedrock,
    Vertex,
}

impl Cloud {
    /// The path and the body of a Messages request that streams there.
    pub fn spell(self, mut body: Value) -> (String, Value) {
        let model = body.as_object_mut().unwrap().shift_remove("model").unwrap();
        let model = model.as_str().unwrap();
        if self == Self::Bedrock {
            body["anthropic_version"] = "bedrock-2023-05-31".into();
            return (
                format!("/bedrock/model/global.anthropic.{model}/invoke-with-response-stream"),
                body,
            );
        }
        body["anthropic_version"] = "vertex-2023-10-16".into();
        let models = "/vertex/v1/projects/p/locations/global/publishers/anthropic/models";
        (format!("{models}/{model}:streamRawPredict"), body)
    }

    /// An agent's signature is of no use upstream, so it need not be right.
    pub fn authorization(self) -> String {
        match self {
            Self::Bedrock => signed_as(KEY_ID),
            Self::Vertex => format!("Bearer {TOKEN}"),
        }
    }
}

pub fn signed_as(key_id: &str) -> String {
    format!(
        "AWS4-HMAC-SHA256 Credential={key_id}/20260101/eu-west-1/bedrock/aws4_request, SignedHeaders=host, Signature=0"
    )
}

/// Every key has the secret `SECRET`.
pub fn in_front_of(inner: &Mock) -> Mock {
    let port = inner.port;
    Mock::new(move |request, answer| {
        if !is_authorised(request) {
            return answer.json(403, &json!({"message": "The signature does not match"}));
        }
        let path = request.line.split([' ', '?']).nth(1).unwrap();
        if path.ends_with("/inference-profiles") {
            return answer.json(200, &json!({"inferenceProfileSummaries": []}));
        }
        if path.ends_with("/converse") {
            let output =
                json!({"message": {"role": "assistant", "content": [{"text": "ALL_DONE"}]}});
            return answer.json(
                200,
                &json!({"output": output, "usage": {"inputTokens": 1000, "outputTokens": 200}}),
            );
        }
        match as_messages(request, path) {
            Ok((line, body)) => relay(port, &line, &body, path, answer),
            Err(why) => answer.json(400, &json!({"message": why})),
        }
    })
}

fn as_messages(request: &Request, path: &str) -> Result<(String, Value), &'static str> {
    let mut body = request.json();
    let on_bedrock = path.split_once("/model/").map(|(_, rest)| rest.split('/').next().unwrap());
    let on_vertex =
        path.split_once("/anthropic/models/").map(|(_, rest)| rest.split(':').next().unwrap());
    let Some(id) = on_bedrock.or(on_vertex) else { return Ok((request.line.clone(), body)) };
    if !body["model"].is_null() || (on_bedrock.is_some() && !body["stream"].is_null()) {
        return Err("Extra inputs are not permitted");
    }
    let streams = path.ends_with("-stream") || path.ends_with(":streamRawPredict");
    if streams && (body["max_tokens"] == 0 || body["compaction"].is_object()) {
        return Err("this cannot be streamed");
    }
    let in_header = request.header("anthropic-beta").unwrap_or_default().to_owned();
    let betas = if on_bedrock.is_some() { body["anthropic_beta"].to_string() } else { in_header };
    for (field, beta) in [("context_management", "context-management"), ("compaction", "compact-")]
    {
        if body[field].is_object() && !betas.contains(beta) {
            return Err("a beta is missing");
        }
    }
    let id = percent_decode_str(id).decode_utf8().unwrap();
    body["model"] = id.rsplit("anthropic.").next().into();
    body["stream"] = streams.into();
    Ok(("POST /v1/messages".into(), body))
}

fn relay(port: u16, line: &str, body: &Value, path: &str, answer: &mut Answer) {
    let reply = send(port, line, &[], body.to_string().as_bytes()).unwrap().reply().unwrap();
    let kind = reply.header("content-type").unwrap_or("application/json");
    let text = reply.text();
    if !path.ends_with("-stream") || kind != "text/event-stream" {
        return answer.whole(reply.status, &[("content-type", kind)], &reply.body);
    }
    answer.begin(200, &[("content-type", "application/vnd.amazon.eventstream")]);
    for data in text.lines().filter_map(|line| line.strip_prefix("data: ")) {
        answer.chunk(aws_frame(
            &json!({"bytes": base64::engine::general_purpose::STANDARD.encode(data)}),
        ));
    }
    answer.end();
}

pub fn aws_frame(payload: &Value) -> Vec<u8> {
    let mut headers = Vec::new();
    for (name, value) in [
        (":event-type", "chunk"),
        (":content-type", "application/json"),
        (":message-type", "event"),
    ] {
        let is_string = [7, 0, value.len() as u8];
        headers
            .extend([&[name.len() as u8], name.as_bytes(), &is_string, value.as_bytes()].concat());
    }
    let payload = payload.to_string();
    let sizes = [16 + headers.len() + payload.len(), headers.len()];
    let mut frame = sizes.map(|size| (size as u32).to_be_bytes()).concat();
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend([&headers, payload.as_bytes()].concat());
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}

pub fn is_authorised(request: &Request) -> bool {
    let names = ["authorization", "x-api-key", "api-key"];
    let mut given = names.iter().filter_map(|name| request.header(name));
    given.any(|value| value.trim_start_matches("Bearer ") == TOKEN)
        || is_signed(request) == Some(true)
}

fn is_signed(request: &Request) -> Option<bool> {
    let fields = request.header("authorization")?.strip_prefix("AWS4-HMAC-SHA256 ")?;
    let field = |name: &str| fields.split(',').find_map(|field| field.trim().strip_prefix(name));
    let (_, scope) = field("Credential=")?.split_once('/')?;
    let signed = field("SignedHeaders=")?;
    let is_demanded = |name: &&String| *name == "host" || name.starts_with("x-amz-");
    let mut demanded = request.headers.iter().map(|(name, _)| name).filter(is_demanded);
    let covers_all = demanded.all(|name| signed.split(';').any(|other| other == name));

    let (method, target) = request.line.split_once(' ')?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut pairs = Vec::from_iter(query.split('&'));
    pairs.sort();
    let header = |name| Some(format!("{name}:{}\n", request.header(name)?));
    let headers: String = signed.split(';').map(header).collect::<Option<_>>()?;
    let body_hash = hash(&request.body);
    let path = utf8_percent_encode(path, ENCODED);
    let canonical =
        format!("{method}\n{path}\n{}\n{headers}\n{signed}\n{body_hash}", pairs.join("&"));
    let text = format!(
        "AWS4-HMAC-SHA256\n{}\n{scope}\n{}",
        request.header("x-amz-date")?,
        hash(canonical.as_bytes())
    );

    let mac = |key: Vec<u8>, part: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().to_vec()
    };
    let signature =
        scope.split('/').chain([&*text]).fold(format!("AWS4{SECRET}").into_bytes(), mac);
    let names_body = request.header("x-amz-content-sha256").is_none_or(|named| named == body_hash);
    Some(covers_all && names_body && hex(&signature) == field("Signature=")?)
}

fn hash(bytes: &[u8]) -> String {
    hex(digest::digest(&digest::SHA256, bytes).as_ref())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
