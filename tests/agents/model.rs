//! A scripted model in all four dialects. It prints a long log, edits a file, searches if it can, and ends.

use crate::support::{Mock, Value, event, json};

const COMMANDS: [&str; 2] =
    ["seq -f line-%06g-abcdefghij 1 1200", "sed -i s/hello/goodbye/ hello.py"];
/// The answer, with the same edit in aider's form.
const DONE: &str = "hello.py\n```\n<<<<<<< SEARCH\nprint('hello')\n=======\nprint('goodbye')\n>>>>>>> REPLACE\n```\nALL_DONE";

pub enum Move {
    Say,
    Call(String, Value),
}

/// Goes by how many of its own calls the request holds.
fn next_move(request: &str) -> (String, Move) {
    let step = (0..3).take_while(|step| request.contains(&format!("step_{step}"))).count();
    let has = |tool: &&str| request.contains(&format!("\"name\":\"{tool}\""));
    let chosen = match (
        ["Bash", "bash", "run_shell_command", "exec", "get_time"].into_iter().find(has),
        COMMANDS.get(step),
    ) {
        (Some("get_time"), _) if step == 0 => Move::Call("get_time".into(), json!({"zone": "UTC"})),
        (Some("exec"), Some(command)) => Move::Call(
            "exec".into(),
            json!(format!("text((await tools.exec_command({})).output)", json!({"cmd": command}))),
        ),
        (Some(shell), Some(command)) if shell != "get_time" => {
            Move::Call(shell.into(), json!({"command": command, "description": "A step"}))
        }
        _ => ["mcp__bursar__search", "mcp_bursar_search", "bursar_search"]
            .into_iter()
            .find(|tool| step == 2 && request.contains(tool))
            .map_or(Move::Say, |tool| Move::Call(tool.into(), json!({"query": "refund"}))),
    };
    (format!("step_{step}"), chosen)
}

pub fn scripted() -> Mock {
    playing(next_move)
}

/// `next_move` gives the call's id and the move for a request. Each call is billed 1,000 tokens in and 200 out.
pub fn playing(next_move: fn(&str) -> (String, Move)) -> Mock {
    Mock::new(move |request, answer| {
        let (model, (id, chosen)) =
            (request.json()["model"].take(), next_move(&request.json().to_string()));
        let data = |chunk: Value| format!("data: {chunk}\n\n");
        match &request.line {
            _ if request.text().contains("FAIL_NOW") => answer.json(404, &json!({"error": {"code": 404, "type": "not_found_error", "message": "no such model"}})),
            line if line.contains("count_tokens") => answer.json(200, &json!({"input_tokens": 9})),
            line if line.contains("/messages") => answer.events(&messages(&model, &id, chosen).map(|data| event(&data))),
            line if line.contains("/responses") => answer.events(&responses(&model, &id, chosen).map(|data| event(&data))),
            line if line.contains("/chat/completions") => answer.events(&[data(chat(&model, &id, chosen)), data(json!({"choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": 200}})), "data: [DONE]\n\n".into()]),
            line if line.contains(":streamGenerateContent") => answer.events(&[data(gemini(&id, chosen))]),
            _ => answer.whole(404, &[], b""),
        }
    })
}

/// For Responses alone. It reasons, bills a token for four bytes, and answers a trigger with a compaction.
pub fn playing_sized(next_move: fn(&str) -> (String, Move)) -> Mock {
    Mock::new(move |request, answer| {
        if !request.line.starts_with("POST") {
            return answer.whole(404, &[], b"");
        }
        let (id, chosen) = next_move(&request.text());
        let [created, mut done, mut completed] = responses(&request.json()["model"], &id, chosen);
        let size = request.body.len() / 4;
        let response = &mut completed["response"];
        response["usage"] =
            json!({"input_tokens": size, "output_tokens": 200, "total_tokens": size + 200});
        let reasoning = json!({"type": "reasoning", "summary": [], "encrypted_content": format!("thought-{size}")});
        let mut items = vec![json!({"type": "response.output_item.done", "item": reasoning})];
        if request.asks_for_summary() {
            items.clear();
            done["item"] =
                json!({"type": "compaction", "encrypted_content": format!("sealed-{size}")});
            response["output"] = json!([done["item"]]);
        }
        if request.json()["stream"] == false {
            return answer.json(200, response);
        }
        let events = [vec![created], items, vec![done, completed]].concat();
        answer.events(&Vec::from_iter(events.iter().map(event)));
    })
}

pub fn messages(model: &Value, id: &str, chosen: Move) -> [Value; 6] {
    let (block, delta, stop) = match chosen {
        Move::Say => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": DONE}),
            "end_turn",
        ),
        Move::Call(name, input) => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
    };
    [
        json!({"type": "message_start", "message": {"id": format!("msg_{}", fastrand::u64(..)), "type": "message", "role": "assistant", "model": model, "content": [], "usage": {"input_tokens": 1000, "output_tokens": 1}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 200}}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(model: &Value, id: &str, chosen: Move) -> [Value; 3] {
    let item = match chosen {
        Move::Say => {
            json!({"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": DONE}]})
        }
        Move::Call(name, input) if input.is_string() => {
            json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input})
        }
        Move::Call(name, input) => {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()})
        }
    };
    let usage = json!({"input_tokens": 1000, "output_tokens": 200, "total_tokens": 1200});
    [
        json!({"type": "response.created", "response": {"id": "resp_1"}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": "resp_1", "model": model, "status": "completed", "output": [item], "usage": usage}}),
    ]
}

fn chat(model: &Value, id: &str, chosen: Move) -> Value {
    let (delta, stop) = match chosen {
        Move::Say => (json!({"content": DONE}), "stop"),
        Move::Call(name, input) => (
            json!({"tool_calls": [{"index": 0, "id": id, "type": "function", "function": {"name": name, "arguments": input.to_string()}}]}),
            "tool_calls",
        ),
    };
    json!({"model": model, "choices": [{"index": 0, "delta": delta, "finish_reason": stop}]})
}

fn gemini(id: &str, chosen: Move) -> Value {
    let part = match chosen {
        Move::Say => json!({"text": DONE}),
        Move::Call(name, args) => json!({"functionCall": {"id": id, "name": name, "args": args}}),
    };
    json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 200}})
}
