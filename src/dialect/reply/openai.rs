//! OpenAI Chat and Responses replies, whole or as stream events.

use super::{Output, Reply, update};
use crate::json::Value;
use crate::money::Money;
use crate::pricing::Tokens;

pub fn read_chat(json: Value, reply: &mut Reply) {
    reply.name_model(json.get("model"));
    reply.name_tier(json.get("service_tier"));
    for choice in json.get("choices").items() {
        let message = choice.get("delta").or(choice.get("message"));
        reply
            .wrote(Output::Thinking, message.get("reasoning_content").or(message.get("reasoning")));
        reply.wrote(
            Output::Answer,
            message.get("content").or(message.get("refusal")).or(choice.get("text")),
        );
        let calls = message
            .get("tool_calls")
            .items()
            .map(|call| call.get("function").or(call.get("custom")));
        for call in calls.chain(Some(message.get("function_call")).filter(|call| call.exists())) {
            reply.calls_tool = true;
            reply.wrote(Output::Arguments, call.get("arguments").or(call.get("input")));
        }
        reply.complete |= choice.get("finish_reason").string().is_some();
        reply.failed |= choice.get("finish_reason").is("error");
    }
    read_usage(
        json.get("usage")
            .or(json.get("x_groq").get("usage"))
            .or(json.get("choices").first().get("usage")),
        reply,
    );
    // These models search on every call, and report no count.
    if reply.model.as_ref().is_some_and(|model| model.contains("-search-")) {
        reply.usage.web_searches = 1;
    }
}

pub fn read_responses(json: Value, reply: &mut Reply) {
    let kind = json.get("type").text();
    match kind.strip_prefix("response.").unwrap_or(&kind) {
        "output_text.delta" | "refusal.delta" => reply.wrote(Output::Answer, json.get("delta")),
        "reasoning_text.delta" | "reasoning_summary_text.delta" => {
            reply.wrote(Output::Thinking, json.get("delta"))
        }
        "function_call_arguments.delta" | "custom_tool_call_input.delta" => {
            reply.wrote(Output::Arguments, json.get("delta"))
        }
        "output_item.done" => count_item(json.get("item"), reply),
        "created" | "in_progress" => reply.name_model(json.get("response").get("model")),
        "error" => reply.failed = true,
        "completed" | "incomplete" | "failed" | "done" => {
            read_response(json.get("response"), reply);
            (reply.complete, reply.closed) = (true, true);
            reply.failed |= kind == "response.failed";
        }
        _ if !kind.contains('.') => read_response(json, reply),
        _ => {}
    }
}

fn read_response(response: Value, reply: &mut Reply) {
    reply.name_model(response.get("model"));
    reply.name_tier(response.get("service_tier"));
    // The ChatGPT backend leaves this list empty, having streamed its items.
    if response.get("output").first().exists() {
        (reply.usage.web_searches, reply.usage.file_searches) = (0, 0);
    }
    let streamed = reply.output_bytes != [0; 3];
    for item in response.get("output").items() {
        count_item(item, reply);
        if !streamed {
            let class =
                if item.get("type").is("reasoning") { Output::Thinking } else { Output::Answer };
            item.get("content").items().for_each(|part| reply.wrote(class, part.get("text")));
            reply.wrote(Output::Arguments, item.get("arguments").or(item.get("input")));
        }
    }
    read_usage(response.get("usage"), reply);
    // Not every search is charged for.
    update(
        &mut reply.usage.web_searches,
        response.get("tool_usage").get("web_search").get("num_requests"),
    );
    let mut withheld = response.get("input_transformations").items();
    reply.thinking_dropped |= withheld.any(|item| item.get("reason").is("prefix_mismatch"));
}

fn count_item(item: Value, reply: &mut Reply) {
    // Opening a page or finding text in it is not a search.
    let action = item.get("action").get("type");
    match &*item.get("type").text() {
        "web_search_call" => {
            reply.usage.web_searches += u64::from(!action.exists() || action.is("search"))
        }
        "file_search_call" => reply.usage.file_searches += 1,
        kind => reply.calls_tool |= kind.ends_with("_call"),
    }
}

fn read_usage(usage: Value, reply: &mut Reply) {
    let Some(prompt) = usage.get("prompt_tokens").or(usage.get("input_tokens")).count() else {
        return;
    };
    let count = |value: Value| value.count().unwrap_or_default();
    let details = usage.get("prompt_tokens_details").or(usage.get("input_tokens_details"));
    let output_details =
        usage.get("completion_tokens_details").or(usage.get("output_tokens_details"));
    let cache_read = count(
        details
            .get("cached_tokens")
            .or(usage.get("prompt_cache_hit_tokens"))
            .or(usage.get("cached_tokens")),
    );
    let written =
        count(details.get("cache_write_tokens").or(usage.get("cache_creation_input_tokens")));
    let cache_write_long =
        count(details.get("cache_write_tokens_details").get("ttl_12h_tokens")).min(written);
    let completion = count(usage.get("completion_tokens").or(usage.get("output_tokens")));
    // Some servers count reasoning in the total only.
    let unlisted = count(usage.get("total_tokens")).saturating_sub(prompt + completion);
    reply.usage.tokens = Tokens {
        input: prompt.saturating_sub(cache_read + written),
        cache_read,
        cache_write: written - cache_write_long,
        cache_write_long,
        output: completion + unlisted,
    };
    reply.usage.reasoning = count(output_details.get("reasoning_tokens")).max(unlisted);
    (reply.input_reported, reply.output_reported) = (true, true);

    // With the user's own provider key, OpenRouter's `cost` is its fee alone.
    let upstream = usage
        .get("cost_details")
        .get("upstream_inference_cost")
        .number()
        .filter(|_| usage.get("is_byok").is_true());
    let routed = usage.get("cost").number().map(|cost| cost + upstream.unwrap_or_default());
    let charged = routed.or(usage.get("cost_in_usd_ticks").number().map(|ticks| ticks / 1e10));
    reply.usage.charged = charged.filter(|usd| (0.0..1e6).contains(usd)).map(Money::from_usd);
}
