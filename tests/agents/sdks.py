"""Each official SDK streams a text, streams a tool call, and raises its own error."""

import anthropic
import openai
from google import genai

SCHEMA = {"type": "object", "properties": {"zone": {"type": "string"}}}


def messages(prompt, tools):
    tools = [{"name": name, "input_schema": SCHEMA} for name in tools]
    turns = [{"role": "user", "content": prompt}]
    with anthropic.Anthropic().messages.stream(
        model="claude-sonnet-4-6", max_tokens=500, messages=turns, tools=tools
    ) as stream:
        return stream.get_final_message().content


def chat(prompt, tools):
    tools = [{"type": "function", "function": {"name": name}} for name in tools]
    turns = [{"role": "user", "content": prompt}]
    stream = openai.OpenAI().chat.completions.create(
        model="gpt-5.5", messages=turns, tools=tools, stream=True
    )
    # This fails on a usage chunk that was not asked for.
    return [chunk.choices[0].delta for chunk in stream]


def responses(prompt, tools):
    tools = [{"type": "function", "name": name} for name in tools]
    stream = openai.OpenAI().responses.create(
        model="gpt-5.5", input=prompt, tools=tools, stream=True
    )
    return list(stream)[-1].response.output


def gemini(prompt, tools):
    tools = [{"function_declarations": [{"name": name}]} for name in tools]
    with genai.Client() as client:
        stream = client.models.generate_content_stream(
            model="gemini-3.1-pro-preview", contents=prompt, config={"tools": tools}
        )
        return [chunk.candidates[0].content.parts for chunk in stream]


for ask, error in [
    (messages, anthropic.NotFoundError),
    (chat, openai.NotFoundError),
    (responses, openai.NotFoundError),
    (gemini, genai.errors.ClientError),
]:
    assert "ALL_DONE" in repr(ask("Hello.", []))
    assert "UTC" in repr(ask("What time is it?", ["get_time"]))
    try:
        ask("FAIL_NOW", [])
    except error as raised:
        assert "no such model" in str(raised)
    else:
        raise AssertionError(f"{ask.__name__} raised nothing")
