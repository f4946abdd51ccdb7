"""Writes made-up first inputs for each target into the given folder, and the words worth trying."""

import json
import re
import sys
from pathlib import Path
from typing import Any

LOG = "".join(f"step {n} is done\n" for n in range(40)) + "\x1b[31merror\x1b[0m: 10%\rno\n  at a.rs:1\n"
CODE = "".join(f"fn name_number_{n}() {{ call(); }}\n" for n in range(30))
STEPS = [("Read", {"file_path": "a.rs"}, CODE), ("Read", {"file_path": "a.rs"}, CODE), ("Bash", {"command": "make"}, LOG)]
MARKER = {"type": "ephemeral"}
USAGE = {"input_tokens": 900, "cache_read_input_tokens": 5, "output_tokens": 7}


def requests() -> list[dict[str, Any]]:
    """One conversation in each dialect."""
    anthropic: list[Any] = [{"role": "user", "content": "Go."}]
    chat, responses = anthropic.copy(), anthropic.copy()
    gemini: list[Any] = [{"role": "user", "parts": [{"text": "Go."}]}]
    for number, (name, arguments, output) in enumerate(STEPS):
        key, text = f"c{number}", json.dumps(arguments)
        call = {"type": "tool_use", "id": key, "name": name, "input": arguments}
        anthropic += [
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "", "signature": key}, call]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": key, "content": output}]},
        ]
        chat += [
            {"role": "assistant", "tool_calls": [{"id": key, "function": {"name": name, "arguments": text}}]},
            {"role": "tool", "tool_call_id": key, "content": output},
        ]
        responses += [
            {"type": "function_call", "call_id": key, "name": name, "arguments": text},
            {"type": "function_call_output", "call_id": key, "output": output},
        ]
        gemini += [
            {"role": "model", "parts": [{"functionCall": {"name": name, "args": arguments}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": name, "response": {"output": output}}}]},
        ]
    system = [{"type": "text", "text": "Be brief.", "cache_control": MARKER}]
    return [
        {"system": system, "tools": [{"name": "Bash"}], "context_management": {"edits": []}, "messages": anthropic},
        {"stream": True, "messages": chat},
        {"instructions": "Be brief.", "stream_options": {}, "input": responses},
        {"generationConfig": {}, "contents": gemini},
    ]


def replies() -> list[bytes]:
    iterations = {**USAGE, "iterations": [{"type": "message", **USAGE}], "cache_creation": {"ephemeral_1h_input_tokens": 3}}
    events: list[list[Any]] = [
        [{"type": "message_start", "message": {"usage": USAGE}}, {"type": "message_delta", "usage": iterations}],
        [{"choices": [{"delta": {"content": "hi"}}]}, {"choices": [], "usage": {"prompt_tokens": 9, "cost": 0.1}}],
        [{"type": "response.completed", "response": {"output": [{"type": "web_search_call"}], "usage": USAGE}}],
        [{"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 9}}],
    ]
    streams = ["".join(f"data: {json.dumps(event)}\r\n\r\n" for event in stream) for stream in events]
    payload = b'{"usage":{"inputTokens":9}}'
    frame = (16 + len(payload)).to_bytes(4) + bytes(8) + payload + bytes(4)
    return [text.encode() for text in streams + [json.dumps(stream) for stream in events]] + [frame]


def logs() -> list[str]:
    anthropic, _, responses, _ = requests()
    when = {"timestamp": "2026-12-01T10:00:00Z"}
    claude = [
        {"type": message["role"], "message": {"id": str(at), "usage": USAGE, **message}, **when}
        for at, message in enumerate(anthropic["messages"])
    ]
    codex = [{"type": "response_item", "payload": item, **when} for item in responses["input"]]
    codex.insert(2, {"type": "token_usage_record", "payload": {"usage": USAGE}})
    calls = [{"at": 900 * at, "usage": {"input": 2000 * at, "output": 5}} for at in range(3)]
    return ["\n".join(map(json.dumps, lines)) for lines in (claude, codex, [{**anthropic, "calls": calls}])]


def main(folder: Path) -> None:
    bodies = [json.dumps(request).encode() for request in requests()]
    texts = [LOG, CODE, json.dumps(requests()[0], indent=4), 'a=$(cat "b") && bash -c "rg x | head" <<E\nKEY=a1b2c3d4']
    inputs = {
        "scanner": bodies,
        "requests": [bytes([choice]) + bodies[choice % 4] for choice in range(64)],
        "replies": [bytes([choice]) + reply for reply in replies() for choice in range(128, 133)],
        "trimmers": [bytes([choice]) + text.encode() for text in texts for choice in range(126, 132)],
        "logs": [bytes([choice]) + log.encode() for log in logs() for choice in (0, 1, 34, 35)],
    }
    for target, seeds in inputs.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / target / f"seed-{number}").write_bytes(seed)
    source = Path(__file__).parent.parent / "src"
    files = [file for module in ("dialect", "replay", "transcript") for file in (source / module).rglob("*.rs")]
    words = {word for file in files for word in re.findall(r'"([\w.]{2,40})"', file.read_text(), re.ASCII)}
    (folder / "words").write_text("".join(f'"\\"{word}\\""\n' for word in sorted(words)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
