//! Spending that could slip past a budget.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{SHOP, refusal};
use crate::support::*;

/// The row of one call to that path, which is answered with those events.
fn booked(path: &str, events: &[Value]) -> Value {
    let events: Vec<String> = events.iter().map(event).collect();
    let mock = Mock::new(move |_, answer| answer.events(&events));
    let bursar = Bursar::before(&mock, "");
    let mut body = hello(SONNET);
    body["messages"][0]["content"] = " word".repeat(500).into();
    bursar.post(path, &body);
    bursar.calls().remove(0)
}

#[test]
fn zeros_for_a_real_answer_are_estimated_and_overwrite_no_real_count() {
    let text = " word".repeat(300);
    let anthropic = |start: [u64; 2], end: [u64; 2]| {
        let usage =
            |[input, output]: [u64; 2]| json!({"input_tokens": input, "output_tokens": output});
        let events = [
            json!({"type": "message_start", "message": {"usage": usage(start)}}),
            json!({"type": "content_block_delta", "delta": {"text": text}}),
            json!({"type": "message_delta", "delta": {}, "usage": usage(end)}),
            json!({"type": "message_stop"}),
        ];
        booked(MESSAGES, &events)
    };
    let chat = |first: [u64; 2], last: [u64; 2]| {
        let usage = |[input, output]: [u64; 2]| json!({"prompt_tokens": input, "completion_tokens": output, "cost": if input > 0 { 0.5 } else { 0.0 }});
        let choice = json!({"delta": {"content": text}, "finish_reason": "stop"});
        let events =
            [json!({"choices": [choice], "usage": usage(first)}), json!({"usage": usage(last)})];
        booked("/openrouter/v1/chat/completions", &events)
    };
    let gemini = json!({
        "candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 0, "candidatesTokenCount": 0},
    });
    let responses = json!({"type": "response.completed", "response": {
        "output": [{"type": "message", "content": [{"text": text}]}],
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }});
    let converse = json!({
        "output": {"message": {"content": [{"text": text}]}},
        "usage": {"inputTokens": 0, "outputTokens": 0},
    });
    let rows = [
        (anthropic([0, 0], [0, 0]), None, None),
        (anthropic([777, 1], [0, 0]), Some(777), None),
        (anthropic([777, 1], [0, 222]), Some(777), Some(222)),
        (anthropic([0, 0], [777, 222]), Some(777), Some(222)),
        (anthropic([0, 0], [0, 222]), None, Some(222)),
        (chat([0, 0], [0, 0]), None, None),
        (chat([777, 222], [0, 0]), Some(777), Some(222)),
        (chat([0, 0], [777, 0]), Some(777), None),
        (booked("/gemini/v1beta/models/m:streamGenerateContent", &[gemini]), None, None),
        (booked("/openai/v1/responses", &[responses]), None, None),
        (booked("/anthropic/model/m/converse", &[converse]), None, None),
    ];
    for (row, input, output) in rows {
        assert_eq!(row["estimated"], u8::from(input.is_none() || output.is_none()), "{row}");
        assert!(row["cost_usd"].as_f64() > Some(0.003), "{row}");
        assert!(input.is_none_or(|tokens: u64| row["input_tokens"] == tokens), "{row}");
        let written = row["output_tokens"].as_u64().unwrap();
        assert!(output.map_or((300..500).contains(&written), |tokens| written == tokens), "{row}");
    }
}

#[test]
fn a_call_that_is_not_streamed_and_given_up_is_booked_with_an_output() {
    let mock = Mock::new(|_, answer| answer.wait_for_close());
    let bursar = Bursar::before(&mock, "");
    let requests = [(500, false), (20_000, false), (128_000, false), (20_000, true)];
    for (number, (max_tokens, stream)) in requests.into_iter().enumerate() {
        let mut body = hello(SONNET);
        body["max_tokens"] = json!(max_tokens);
        body["stream"] = json!(stream);
        let sent = bursar.begin(SHOP, &[], &body);
        eventually("the call arrives", || (mock.count() > number).then_some(()));
        drop(sent);
        eventually("it is booked", || (bursar.calls().len() > number).then_some(()));
    }
    assert_eq!(bursar.column("output_tokens"), [500, 20_000, 32_000, 0]);
    assert_eq!(bursar.column("estimated"), [1; 4]);
}

#[test]
fn a_pdf_is_held_by_its_pages_in_every_dialect() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "[[budgets]]\nscope = 'each'\ntokens = '100k'");
    let status = |pages: usize| {
        let padding = "x".repeat(500_000);
        let data = STANDARD.encode(format!("%PDF-1.4 {padding}{}", "<</Type/Page>>".repeat(pages)));
        let url = format!("data:application/pdf;base64,{data}");
        let user = |part: Value| json!([{"role": "user", "content": [part]}]);
        let requests = [
            (
                MESSAGES,
                json!({"messages": user(json!({"type": "document", "source": {"data": data}}))}),
            ),
            (
                "/openai/v1/chat/completions",
                json!({"messages": user(json!({"type": "file", "file": {"filename": "a,b", "file_data": url}}))}),
            ),
            (
                "/openai/v1/responses",
                json!({"input": user(json!({"type": "input_file", "file_data": url}))}),
            ),
            (
                "/gemini/v1beta/models/m:generateContent",
                json!({"contents": [{"parts": [{"inlineData": {"data": data}}]}]}),
            ),
            (
                "/anthropic/model/m/converse",
                json!({"messages": user(json!({"document": {"source": {"bytes": data}}}))}),
            ),
        ];
        requests.map(|(path, mut body)| {
            body["model"] = json!(SONNET);
            bursar.post(&format!("/p/shop{path}"), &body).status
        })
    };
    assert_eq!([status(10), status(200)], [[200; 5], [400; 5]]);
}

#[test]
fn an_undercounted_call_raises_only_the_holds_of_its_like_and_only_for_a_while() {
    let mock = Mock::new(|request, answer| {
        let input = if request.text().contains("file_id") { 250_000 } else { 10 };
        answer.json(200, &message(SONNET, json!({"input_tokens": input, "output_tokens": 10})));
    });
    let bursar = Bursar::before(&mock, "[[budgets]]\nscope = 'each'\nusd = 1\nper = 'total'");
    let mut named = hello(SONNET);
    named["messages"][0]["content"] = json!([{"type": "document", "source": {"file_id": "f"}}]);
    assert_eq!(bursar.post(SHOP, &named).status, 200);
    bursar.tick();
    assert_has(&refusal(&bursar.post(SHOP, &named)), "a recent prompt was larger than counted");
    assert_eq!(bursar.post(SHOP, &hello(SONNET)).status, 200);
    bursar.run(&["budget", "set", "blog", "0.1"]);
    assert_eq!(bursar.post(&format!("/p/blog{MESSAGES}"), &named).status, 200);
    bursar.set_clock(3700);
    assert_eq!(bursar.post(SHOP, &named).status, 200);
}

#[test]
fn a_regional_bedrock_id_keeps_its_rates_when_the_plain_name_answers() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "[[budgets]]\nscope = 'all'\nusd = 5");
    let arn = "arn:aws:bedrock:eu-west-1:1:inference-profile%2Feu.anthropic.claude-sonnet-4-6-v1:0";
    let body = json!({"max_tokens": 9, "messages": [{"role": "user", "content": "hi"}]});
    assert_eq!(bursar.post(&format!("/anthropic/model/{arn}/messages"), &body).status, 200);
    assert_usd(&bursar.total()["cost_usd"], 0.0066);
    assert_has(&bursar.run(&["prices", "reprice"]), "Repriced 0 calls");
}

#[test]
fn an_updated_price_starts_on_its_day_and_leaves_earlier_calls_as_they_were() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let update_to = |input: f64| {
        let entry = json!({"litellm_provider": "anthropic", "mode": "chat", "input_cost_per_token": input / 1e6, "output_cost_per_token": 0});
        bursar.write("list.json", &json!({SONNET: entry}).to_string());
        bursar.run(&["prices", "update", "--from", "list.json"]);
    };
    bursar.post(SHOP, &hello(SONNET));
    for (day, input) in [(2, 9.0), (2, 1.0), (4, 1.0), (6, 2.0)] {
        bursar.set_clock(day * 86_400);
        update_to(input);
        bursar.post(SHOP, &hello(SONNET));
    }
    bursar.run(&["prices", "reprice"]);
    assert_eq!(bursar.column("cost_usd"), [0.006, 0.001, 0.001, 0.001, 0.002]);
}

#[test]
fn the_views_give_null_for_money_that_is_unknown() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    bursar.post(&format!("/p/unknown{MESSAGES}"), &hello("mystery"));
    bursar.post(&format!("/p/known{MESSAGES}"), &hello(SONNET));
    bursar.tick();
    let columns = [
        ("v_calls", "cost_usd"),
        ("v_calls", "fees_usd"),
        ("v_calls", "net_saved_usd"),
        ("v_sessions", "cost_usd"),
        ("v_sources", "cost_usd"),
    ];
    for (view, column) in columns {
        let sql =
            format!("SELECT group_concat(DISTINCT project) FROM {view} WHERE {column} IS NOT NULL");
        let projects = bursar.database().query_row(&sql, [], |row| row.get(0));
        assert_eq!(projects, Ok("known".to_owned()), "{view}.{column}");
    }
}
