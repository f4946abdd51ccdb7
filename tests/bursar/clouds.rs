//! Bedrock and Vertex, against a mock that checks signatures and each cloud's own rules.

use crate::compaction::{NO_PAUSE_LEVERS, step};
use crate::scripts::{CALL, free_port};
use crate::support::cloud::{KEY_ID, SECRET, TOKEN, in_front_of, signed_as};
use crate::support::*;

const BOTH: [Cloud; 2] = [Cloud::Bedrock, Cloud::Vertex];

fn before(cloud: &Mock, settings: &str) -> Bursar {
    let mut bursar = Bursar::stopped(settings);
    bursar.arguments = ["bedrock", "mantle", "vertex"]
        .map(|name| format!("--upstream={name}={}", cloud.url()))
        .into();
    bursar.write(
        ".aws/credentials",
        &format!("[default]\naws_access_key_id={KEY_ID}\naws_secret_access_key={SECRET}"),
    );
    bursar.start();
    bursar
}

fn begin(cloud: Cloud, settings: &str) -> (Provider, Bursar, Talk) {
    let provider = Provider::new();
    let bursar = before(&in_front_of(&provider.mock), settings);
    let talk = Talk { cloud: Some(cloud), ..Talk::caching(OPUS) };
    talk.send(&bursar, &provider.mock);
    (provider, bursar, talk)
}

#[track_caller]
fn assert_none_refused(bursar: &Bursar) {
    assert!(bursar.column("status").iter().all(|status| status == 200), "{}", bursar.run(&["why"]));
}

#[test]
fn output_is_trimmed_and_the_cache_renewed_on_each_cloud() {
    for cloud in BOTH {
        let (provider, bursar, mut talk) = begin(cloud, "");
        let result = talk
            .read("a.rs", &source("a", 3000))
            .shell("make", &log("a", 900))
            .newest_result(&bursar, &provider.mock);
        assert_has(&result, "lines left out");
        provider.pause(&bursar, 420);
        assert_eq!(bursar.column("purpose"), ["agent", "agent", "renewal"], "{cloud:?}");
        assert_none_refused(&bursar);
    }
}

#[test]
fn each_cloud_is_asked_to_clear_and_to_summarise_in_its_own_way() {
    for cloud in BOTH {
        let (provider, bursar, mut talk) = begin(cloud, NO_PAUSE_LEVERS);
        (0..30).for_each(|_| _ = step(&mut talk, &bursar, &provider));
        provider.sleep(&bursar, 600);
        talk.chat("Done.", "Go on.").send(&bursar, &provider.mock);
        assert!(provider.state.lock().cleared > 10, "{cloud:?}");
        assert_none_refused(&bursar);

        let (provider, bursar, mut talk) =
            begin(cloud, "[compaction]\nceiling_tokens = 30000\nclearing = false");
        for _ in 0..30 {
            step(&mut talk, &bursar, &provider);
            bursar.tick();
        }
        assert_eq!(
            step(&mut talk, &bursar, &provider)[0],
            Piece::Thought("by-the-provider".into())
        );
        assert_none_refused(&bursar);
    }
}

#[test]
fn an_arn_is_signed_as_it_is_spelled_and_no_secret_is_stored() {
    let cloud = in_front_of(&Mock::plain());
    let bursar = before(&cloud, "");
    let (_, body) =
        Cloud::Bedrock.spell(Talk::caching(SONNET).shell("make", &log("a", 900)).body());
    let path = "/bedrock/model/arn%3Aaws%3Abedrock%3Aeu-west-1%3A1%3Aapplication-inference-profile%2Fabc/invoke";
    let stale = [
        ("authorization", &*signed_as(KEY_ID)),
        ("x-amz-content-sha256", "0"),
        ("x-amz-date", "0"),
    ];
    assert_eq!(bursar.post_with(path, &stale, &body).status, 200);
    assert_has(&cloud.last().text(), "lines left out");
    assert_has(cloud.last().header("authorization").unwrap(), "/eu-west-1/bedrock/");

    bursar.tick();
    for path in files(bursar.home()).iter().filter(|path| !path.ends_with("credentials")) {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(SECRET)
        );
    }
}

#[test]
fn the_users_credentials_are_lent_to_no_other_key_and_no_other_service() {
    let cloud = in_front_of(&Mock::plain());
    let bursar = before(&cloud, "");
    let (path, body) = Cloud::Bedrock.spell(hello(SONNET));
    for theirs in [signed_as("AKIDOTHER"), signed_as(KEY_ID).replace("bedrock", "s3")] {
        assert_eq!(bursar.post_with(&path, &[("authorization", &theirs)], &body).status, 403);
        assert_eq!(cloud.last().header("authorization"), Some(&*theirs));
    }
    assert_has(&bursar.log(), "another key than the agent's");
}

#[test]
fn each_run_signs_with_its_own_profile_whichever_proxy_is_running() {
    let cloud = in_front_of(&Mock::plain());
    let bursar = before(&cloud, "");
    let keys = json!({"Version": 1, "AccessKeyId": "ASIAWORK", "SecretAccessKey": SECRET, "SessionToken": "session"});
    let keys = bursar.write("keys.json", &keys.to_string());
    bursar.write(
        ".aws/config",
        &format!("[profile work]\ncredential_process = cat {}", keys.display()),
    );
    let signed = format!(
        r"authorization: {}\r\nx-amz-security-token: its-own\r\nhost:",
        signed_as("ASIAAGENT")
    );
    let script = CALL
        .replace("ANTHROPIC_BASE_URL", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL")
        .replace("host:", &signed)
        .replace("sed -n 1p", "cat");
    let run = |profile: &str| {
        let mut command = bursar.command();
        command.args(["run", "--port", &bursar.port.to_string(), "--", "bash", "-c", &script]);
        said(&command.env("AWS_PROFILE", profile).output().unwrap())
    };
    assert_has(&run("work"), "HTTP/1.1 200");
    assert_has(cloud.last().header("authorization").unwrap(), "Credential=ASIAWORK/");
    assert_eq!(cloud.last().header("x-amz-security-token"), Some("session"));
    assert_has(&run("missing"), "has no credentials");
    assert_eq!(cloud.count(), 1);
}

#[test]
fn a_role_is_assumed_through_the_companys_proxy() {
    let cloud = in_front_of(&Mock::plain());
    let company = Mock::new(|_, answer| {
        let keys = format!(
            "<AccessKeyId>ASIAROLE</AccessKeyId><SecretAccessKey>{SECRET}</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>"
        );
        let body = format!(
            "<AssumeRoleResponse><AssumeRoleResult><Credentials>{keys}</Credentials></AssumeRoleResult></AssumeRoleResponse>"
        );
        answer.whole(200, &[], body.as_bytes());
    });
    let mut bursar = before(&cloud, &format!("port = {}", free_port()));
    bursar.write(
        ".aws/config",
        "[profile role]\nrole_arn = arn:aws:iam::1:role/r\nsource_profile = default",
    );
    bursar.environment = vec![
        ("AWS_PROFILE", "role".into()),
        ("AWS_ENDPOINT_URL_STS", "http://sts.test".into()),
        ("HTTP_PROXY", company.url()),
    ];
    bursar.restart();
    let (path, body) = Cloud::Bedrock.spell(hello(SONNET));
    for _ in 0..2 {
        assert_eq!(
            bursar.post_with(&path, &[("authorization", &signed_as("ASIAROLE"))], &body).status,
            200
        );
    }
    assert_eq!((company.count(), &*company.last().line), (1, "POST http://sts.test/"));
}

#[test]
fn tokens_pass_regional_endpoints_cost_more_and_aws_sdks_can_read_a_refusal() {
    let bursar = before(&in_front_of(&Mock::plain()), "");
    let bearer = format!("Bearer {TOKEN}");
    let post =
        |path: &str, body: &Value| bursar.post_with(path, &[("authorization", &bearer)], body);
    let (vertex, body) = Cloud::Vertex.spell(hello(SONNET));
    post(&vertex, &body);
    post(&vertex.replace("/global/", "/us-east5/"), &body);
    post("/mantle/anthropic/v1/messages", &hello("anthropic.claude-sonnet-4-6"));
    let (bedrock, body) = Cloud::Bedrock.spell(hello(SONNET));
    post(&bedrock, &body);
    for (cost, expected) in bursar.column("cost_usd").iter().zip([0.006, 0.0066, 0.0066, 0.006]) {
        assert_usd(cost, expected);
    }
    assert_eq!(bursar.column("status"), [200; 4]);

    bursar.run(&["budget", "set", "--all", "0"]);
    assert_has(
        post(&bedrock, &body).json()["message"].as_str().unwrap(),
        "Bursar stopped this call",
    );
}
