"""Anthropic's SDK streams from each cloud, and AWS's own streams and converses."""

import json
import sys

import anthropic
import boto3

TOKEN = sys.argv[1]
MODEL = "claude-sonnet-4-6"
REQUEST = {"max_tokens": 500, "messages": [{"role": "user", "content": "Hello."}]}

for client, model in [
    (anthropic.AnthropicBedrock(aws_region="eu-west-1"), f"eu.anthropic.{MODEL}-v1:0"),
    (anthropic.AnthropicBedrockMantle(aws_region="us-east-1"), f"anthropic.{MODEL}"),
    (anthropic.AnthropicVertex(region="us-east5", project_id="p", access_token=TOKEN), MODEL),
    (anthropic.AnthropicFoundry(api_key=TOKEN), MODEL),
]:
    with client.messages.stream(model=model, **REQUEST) as stream:
        assert "ALL_DONE" in stream.get_final_text()

bedrock = boto3.client("bedrock-runtime", region_name="us-west-2")
model = f"global.anthropic.{MODEL}-v1:0"
body = json.dumps({"anthropic_version": "bedrock-2023-05-31", **REQUEST})
events = bedrock.invoke_model_with_response_stream(modelId=model, body=body)["body"]
assert "ALL_DONE" in repr(list(events))
turns = [{"role": "user", "content": [{"text": "Hello."}]}]
assert "ALL_DONE" in repr(bedrock.converse(modelId=model, messages=turns))
