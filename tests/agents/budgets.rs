//! Claude Code's parallel sub-agents under a budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::model::{Move, messages};
use crate::support::*;
use crate::{empty_home, in_shop};

const SUBAGENTS: usize = 6;
const STEPS: usize = 3;
const ANSWER_TIME: Duration = Duration::from_secs(3);

/// The main agent starts all sub-agents in one turn, and each of those runs a few commands.
fn answer_to(request: &Request) -> Vec<Value> {
    let (model, text) = (request.json()["model"].take(), request.text());
    if request.header("x-claude-code-agent-id").is_some() {
        let step = (0..STEPS).take_while(|step| text.contains(&format!("step_{step}"))).count();
        let run = Move::Call("Bash".into(), json!({"command": "echo done"}));
        let id = format!("step_{step}_{}", fastrand::u32(..));
        return messages(&model, &id, if step < STEPS { run } else { Move::Say }).into();
    }
    if text.contains("task_0") {
        return messages(&model, "", Move::Say).into();
    }
    let mut events = Vec::new();
    for task in 0..SUBAGENTS {
        let input = json!({"description": "A part", "prompt": format!("Do part {task}.")});
        let mut one = messages(&model, &format!("task_{task}"), Move::Call("Agent".into(), input));
        one[1..4].iter_mut().for_each(|event| event["index"] = json!(task));
        let from = usize::from(task > 0);
        let to = if task + 1 < SUBAGENTS { 4 } else { one.len() };
        events.extend_from_slice(&one[from..to]);
    }
    events
}

/// How long the run took, and how many sub-agents' first calls were under way at once.
fn fan_out(budget: &[&str]) -> (Duration, usize) {
    let (running, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let peak = most.clone();
    let mock = Mock::new(move |request, answer| {
        if !request.line.contains("/messages?") {
            return answer.whole(404, &[], b"");
        }
        let is_subagent = request.header("x-claude-code-agent-id").is_some();
        let counted = usize::from(is_subagent && !request.text().contains("step_0"));
        peak.fetch_max(running.fetch_add(counted, SeqCst) + counted, SeqCst);
        let mut events = answer_to(request);
        events[0]["message"]["usage"]["input_tokens"] = json!(request.body.len() / 3);
        answer.begin_events();
        answer.chunk(event(&events[0]));
        std::thread::sleep(ANSWER_TIME);
        running.fetch_sub(counted, SeqCst);
        answer.chunk(events[1..].iter().map(event).collect::<String>());
        answer.end();
    });
    let bursar = empty_home(&mock);
    bursar.write("shop/hello.py", "");
    if !budget.is_empty() {
        bursar.run(&[&["budget", "set", "shop"], budget].concat());
    }
    let began = Instant::now();
    let words = ["claude", "-p", "Split the task.", "--allowedTools", "Bash,Agent"];
    let output = in_shop(&bursar, &words).output().unwrap();
    let took = began.elapsed();
    assert!(output.status.success(), "{}", said(&output));
    assert_eq!(bursar.json(&["report"])["refusals"], json!([]));
    let (calls, spent) = (bursar.total()["requests"].take(), bursar.total()["cost_usd"].take());
    println!("{budget:?}: {took:.1?}, {calls} calls, ${spent}, {most:?} sub-agents at once");
    eventually("the proxy ends", || std::net::TcpStream::connect("127.0.0.1:2877").err());
    (took, most.load(SeqCst))
}

#[test]
fn six_subagents_of_claude_code_run_at_once_under_five_dollars() {
    let (free, _) = fan_out(&[]);
    let (budgeted, at_once) = fan_out(&["5"]);
    println!("{:.2} times as long", budgeted.as_secs_f64() / free.as_secs_f64());
    assert_eq!(at_once, SUBAGENTS);
    assert!(fan_out(&["5", "--strict"]).1 < SUBAGENTS);
}
