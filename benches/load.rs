//! Times the proxy's start, large requests and events, and weighs it under load, on Linux:
//! `cargo bench --bench load [-- start|sizes|trim|stall|events|streams|memory]`.

#[allow(dead_code, unused_imports)]
#[path = "../tests/bursar/support/mod.rs"]
mod support;

use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use bursar::planner::TrimPolicy;
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use support::*;

fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent / 100).min(values.len() - 1)]
}

/// `VmRSS` is the resident memory now, and `VmHWM` its peak.
fn megabytes(bursar: &Bursar, field: &str) -> f64 {
    let status = format!("/proc/{}/status", bursar.child.as_ref().unwrap().id());
    let status = std::fs::read_to_string(status).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

fn start() {
    let time = |bursar: &mut Bursar| {
        bursar.kill();
        let begun = Instant::now();
        bursar.start();
        assert_eq!(bursar.request("GET /_bursar/health", &[], b"").status, 200);
        millis(begun.elapsed())
    };
    let (first, later): (Vec<f64>, Vec<f64>) = (0..41)
        .map(|_| {
            let mut bursar = Bursar::stopped("");
            (time(&mut bursar), time(&mut bursar))
        })
        .unzip();
    for (home, times) in [("an empty home", first), ("a used home", later)] {
        let (median, slowest) = (percentile(times.clone(), 50), percentile(times, 100));
        println!("ready in {home}: median {median:.1} ms, slowest {slowest:.1} ms");
    }
}

/// Adds about so many bytes to a conversation, under a name that makes them new.
type Shape = fn(&mut Talk, &str, usize);

const SHAPES: [(&str, Shape); 5] = [
    ("file reads", |talk, name, bytes| {
        for file in (0..bytes / 4100).map(|file| format!("{name}_{file:05}")) {
            talk.read(&file, &source(&file, 75)[..3800]);
        }
    }),
    ("short turns", |talk, name, bytes| {
        for turn in 0..bytes / 700 {
            talk.chat(&format!("{name} {turn:06} {}", "word ".repeat(100)), &"more ".repeat(13));
        }
    }),
    ("parallel calls", |talk, name, bytes| {
        let output = "word ".repeat(160);
        let call =
            |file: usize| ("Read", json!({"file_path": format!("{name}{file:06}")}), &*output);
        talk.tools(&(0..bytes / 1000).map(call).collect::<Vec<_>>());
    }),
    ("one new log", |talk, name, bytes| _ = talk.shell("make", &log(name, bytes / 76))),
    ("one prompt", |talk, name, bytes| _ = talk.chat("Done.", &log(name, bytes / 76))),
];

fn sizes() {
    let arrived = Arc::new(Mutex::new(Instant::now()));
    let clock = arrived.clone();
    let mock = Mock::new(move |request, answer| {
        if !request.body.starts_with(br#"{"model":"claude-haiku"#) {
            *clock.lock() = request.arrived;
        }
        let usage = json!({"input_tokens": request.body.len() / 4, "output_tokens": 9});
        answer.json(200, &message(SONNET, usage));
    });
    let bursar = Bursar::before(&mock, "[compaction]\nsummary_model = \"claude-haiku-4-5\"");
    println!("ms for each MB until the upstream has the request, at first sight / sent again");
    for (shape, (name, grow)) in SHAPES.into_iter().enumerate() {
        print!("{name:15}");
        for size in [1, 2, 4, 8, 16, 32] {
            let run = |run: usize| {
                let mut talk = Talk::caching(SONNET);
                grow(&mut talk, &format!("n{shape}{size:02}{run}"), size << 20);
                let (line, body) = (format!("POST {MESSAGES}"), talk.body().to_string());
                let session = [("x-session-id", talk.session.as_deref().unwrap())];
                [(); 2].map(|()| {
                    let sent = Instant::now();
                    assert_eq!(bursar.request(&line, &session, body.as_bytes()).status, 200);
                    let time = millis(*arrived.lock() - sent);
                    bursar.tick();
                    mock.forget();
                    time / (body.len() as f64 / f64::from(1 << 20))
                })
            };
            let runs = [0, 1, 2].map(run);
            let [first, again] = [0, 1].map(|at| percentile(runs.map(|run| run[at]).into(), 50));
            print!("  {size} MB: {first:4.1} /{again:4.1}");
        }
        println!();
    }
}

type Line = fn(usize) -> String;

/// Outputs that strain trimming in different ways, by the line with each number.
const OUTPUTS: [(&str, Line); 4] = [
    ("numbers", |line| format!("{line}\n")),
    ("a log", |line| format!("step {line} is done in {} ms\n", line % 97)),
    ("a table", |line| format!("web-{line}   up   {}\n", if line % 3 == 0 { line } else { 0 })),
    ("no routine", |line| {
        format!("{}\n", (line * 7919).to_string().replace(['1', '5'], " x").replace('7', "y"))
    }),
];

/// The time for each line of one result, and the memory that stays taken after the longest.
fn trim() {
    let mock = Mock::new(|_, answer| {
        answer.json(200, &message(SONNET, json!({"input_tokens": 9, "output_tokens": 9})));
    });
    for (name, line) in OUTPUTS {
        let bursar = Bursar::before(&mock, "");
        print!("{name:11}");
        for lines in [10_000, 100_000, 1_000_000] {
            let output: String = (0..lines).map(line).collect();
            let mut talk = Talk::caching(SONNET);
            let body = talk.shell(&format!("./job {lines}"), &output).body().to_string();
            let sent = Instant::now();
            assert_eq!(
                bursar.request(&format!("POST {MESSAGES}"), &[], body.as_bytes()).status,
                200
            );
            print!(
                "  {lines} lines: {:.2} µs each",
                millis(sent.elapsed()) * 1000.0 / lines as f64
            );
            let was_trimmed = mock.last_turn().body.len() < body.len();
            let is_huge = output.len() > TrimPolicy::default().huge_bytes;
            assert!(was_trimmed || !is_huge, "{name} is huge, and was not trimmed");
            mock.forget();
        }
        std::thread::sleep(Duration::from_secs(8));
        let (peak, after) = (megabytes(&bursar, "VmHWM"), megabytes(&bursar, "VmRSS"));
        println!("  peak {peak:.0} MB, then {after:.0} MB");
    }
}

/// How long small calls wait while a large request is planned. Run it under `taskset -c 0` too.
fn stall() {
    let mock = Mock::new(|_, answer| {
        answer.json(200, &message(SONNET, json!({"input_tokens": 9, "output_tokens": 9})));
    });
    let bursar = Bursar::before(&mock, "");
    for size in [1, 8, 30] {
        let mut talk = Talk::caching(SONNET);
        talk.shell("make", &log(&format!("n{size}"), (size << 20) / 76));
        let (line, body) = (format!("POST {MESSAGES}"), talk.body().to_string());
        let begun = Instant::now();
        let mut waits = Vec::new();
        std::thread::scope(|scope| {
            let large = scope.spawn(|| bursar.request(&line, &[], body.as_bytes()));
            while !large.is_finished() {
                std::thread::sleep(Duration::from_millis(5));
                let sent = Instant::now();
                assert_eq!(bursar.post(MESSAGES, &hello(SONNET)).status, 200);
                waits.push(millis(sent.elapsed()));
            }
            assert_eq!(large.join().unwrap().status, 200);
        });
        let (whole, calls) = (millis(begun.elapsed()), waits.len());
        let (median, slowest) = (percentile(waits.clone(), 50), percentile(waits, 100));
        println!(
            "{size} MB take {whole:.0} ms; {calls} small calls meanwhile: median {median:.1} ms, slowest {slowest:.1} ms"
        );
        mock.forget();
    }
}

fn events_delay() {
    let sent = Arc::new(Mutex::new(Instant::now()));
    let (clock, has_read) = (sent.clone(), Arc::new(Barrier::new(2)));
    let next = has_read.clone();
    let mock = Mock::new(move |_, answer| {
        answer.begin_events();
        for _ in 0..2000 {
            next.wait();
            std::thread::sleep(Duration::from_millis(1));
            *clock.lock() = Instant::now();
            answer.chunk(&events("a few words")[1]);
        }
    });
    let bursar = Bursar::before(&mock, "");
    for (way, port) in [("directly", mock.port), ("through Bursar", bursar.port)] {
        let body = hello(SONNET).to_string();
        let line = format!("POST {MESSAGES}");
        let mut reply = send(port, &line, &[], body.as_bytes()).unwrap().head().unwrap();
        let delay = |_| {
            has_read.wait();
            assert!(reply.next_chunk());
            millis(sent.lock().elapsed())
        };
        let delays: Vec<f64> = (0..2000).map(delay).collect();
        let (median, high) = (percentile(delays.clone(), 50), percentile(delays, 99));
        println!("an event arrives {way} in {median:.2} ms, and at p99 in {high:.2} ms");
    }
}

fn streams() {
    const STREAMS: usize = 1000;
    let (all_open, words) = (Barrier::new(STREAMS), events("a few words"));
    let expected = [&*words[0], &words[1].repeat(100), &words[2], &words[3]].concat();
    let mock = Mock::new(move |_, answer| {
        answer.begin_events();
        answer.chunk(&words[0]);
        all_open.wait();
        for _ in 0..100 {
            answer.chunk(&words[1]);
            std::thread::sleep(Duration::from_millis(50));
        }
        answer.chunk(words[2..].concat());
        answer.end();
    });
    let bursar = Bursar::before(&mock, "");
    bursar.run(&["budget", "set", "--all", "1000"]);
    let stream = |number: usize| {
        let mut talk = Talk::caching(SONNET);
        let reply = talk.shell("make", &log(&number.to_string(), 300)).try_send(&bursar);
        reply.complete && reply.body == expected.as_bytes()
    };
    let whole = std::thread::scope(|scope| {
        let open: Vec<_> = (0..STREAMS).map(|number| scope.spawn(move || stream(number))).collect();
        open.into_iter().filter_map(|stream| stream.join().ok()).filter(|whole| *whole).count()
    });
    let booked = bursar.column("cost_usd").iter().filter(|cost| **cost == 0.006).count();
    let (warnings, peak) = (bursar.log().matches("WARN").count(), megabytes(&bursar, "VmHWM"));
    println!(
        "{STREAMS} streams at once: {whole} whole, {booked} booked, {warnings} warnings, {peak:.0} MB at the peak"
    );
}

fn memory() {
    let mock = Mock::new(|request, answer| {
        let usage = json!({"input_tokens": 5, "cache_creation_input_tokens": request.body.len() / 4, "output_tokens": 9});
        answer.json(200, &message(SONNET, usage));
    });
    let bursar = Bursar::before(&mock, "");
    let session = |name: String| {
        let mut talk = Talk { prefix: "/p/shop".into(), ..Talk::caching(SONNET) };
        for step in (0..10).map(|step| format!("{name}_{step}")) {
            talk.read(&step, &source(&step, 20));
            if step.ends_with('5') {
                talk.shell(&format!("make {step}"), &log(&step, 100));
            }
            assert_eq!(talk.try_send(&bursar).status, 200);
        }
        mock.forget();
    };
    for round in 1..=10 {
        std::thread::scope(|scope| {
            for agent in 0..4 {
                scope.spawn(move || {
                    (0..250).for_each(|at| session(format!("s{round}_{agent}_{at}")))
                });
            }
        });
        let (total, resident) = (bursar.total(), megabytes(&bursar, "VmRSS"));
        println!("{} calls in {} sessions: {resident:.1} MB", total["requests"], round * 1000);
    }
}

fn main() {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let all: [(&str, fn()); 7] = [
        ("start", start),
        ("sizes", sizes),
        ("trim", trim),
        ("stall", stall),
        ("events", events_delay),
        ("streams", streams),
        ("memory", memory),
    ];
    for (name, run) in all {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            run();
        }
    }
}
