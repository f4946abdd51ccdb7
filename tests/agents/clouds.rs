//! Claude Code, Codex and the official SDKs on the three clouds, against a mock that checks signatures.

use crate::routing::{CLAUDE, alone};
use crate::support::cloud::{KEY_ID, SECRET, TOKEN, in_front_of};
use crate::support::*;
use crate::{empty_home, in_shop, model, sdk_python};

fn home(cloud: &Mock) -> Bursar {
    let mut bursar = empty_home(cloud);
    let settings = std::fs::read_to_string(bursar.home().join("config.toml")).unwrap();
    let clouds =
        ["bedrock", "mantle", "vertex"].map(|name| format!("{name} = '{}'\n", cloud.url()));
    bursar.configure(&(settings + &clouds.concat()));
    bursar.write(
        ".aws/credentials",
        &format!("[work]\naws_access_key_id={KEY_ID}\naws_secret_access_key={SECRET}"),
    );
    bursar.write("shop/hello.py", "print('hello')\n");
    bursar.environment.retain(|(name, _)| !name.ends_with("_API_KEY"));
    bursar
}

#[track_caller]
fn assert_worked(bursar: &Bursar, inner: &Mock, output: &std::process::Output) {
    assert_has(&said(output), "ALL_DONE");
    assert!(inner.requests().iter().any(|request| request.text().contains("lines left out")));
    assert!(bursar.column("status").iter().all(|status| status != 403), "{}", said(output));
    assert_eq!(bursar.total()["unpriced_requests"], 0);
}

#[test]
fn claude_code_works_on_each_cloud_and_its_output_is_trimmed() {
    let inner = model::scripted();
    let cloud = in_front_of(&inner);
    let bearer = format!("Authorization: Bearer {TOKEN}");
    for variables in [
        json!({"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_PROFILE": "work", "AWS_REGION": "eu-west-1"}),
        json!({"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_PROFILE": "work", "AWS_ACCESS_KEY_ID": "AKIDSTRAY", "AWS_SECRET_ACCESS_KEY": SECRET}),
        json!({"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_BEARER_TOKEN_BEDROCK": TOKEN, "AWS_REGION": "us-east-1"}),
        json!({"CLAUDE_CODE_USE_MANTLE": "1", "AWS_PROFILE": "work", "AWS_REGION": "us-east-1"}),
        json!({"CLAUDE_CODE_USE_VERTEX": "1", "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1", "ANTHROPIC_CUSTOM_HEADERS": bearer, "CLOUD_ML_REGION": "us-east5", "ANTHROPIC_VERTEX_PROJECT_ID": "p"}),
        json!({"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_API_KEY": TOKEN, "ANTHROPIC_FOUNDRY_BASE_URL": format!("{}/anthropic", cloud.url())}),
    ] {
        let bursar = home(&cloud);
        bursar.write(".claude/settings.json", &json!({"env": variables}).to_string());
        inner.forget();
        let output = in_shop(&bursar, &Vec::from_iter(CLAUDE.replace(SONNET, "opus").split(' ')))
            .output()
            .unwrap();
        assert_worked(&bursar, &inner, &output);
    }
}

#[test]
fn the_mock_takes_claude_codes_own_signature_and_no_wrong_one() {
    let cloud = in_front_of(&model::scripted());
    let bursar = home(&cloud);
    for (secret, works) in [(SECRET, true), ("wrong", false)] {
        let mut claude = alone(&bursar, &Vec::from_iter(CLAUDE.split(' ')));
        claude.envs([
            ("CLAUDE_CODE_USE_BEDROCK", "1"),
            ("CLAUDE_CODE_MAX_RETRIES", "0"),
            ("ANTHROPIC_BEDROCK_BASE_URL", &cloud.url()),
        ]);
        claude.envs([("AWS_ACCESS_KEY_ID", KEY_ID), ("AWS_SECRET_ACCESS_KEY", secret)]);
        assert_eq!(claude.output().unwrap().status.success(), works);
    }
}

#[test]
fn codex_is_signed_for_with_the_profile_in_its_settings() {
    let inner = model::scripted();
    let bursar = home(&in_front_of(&inner));
    bursar.write(".codex/config.toml", "model_provider = 'amazon-bedrock'\n[model_providers.amazon-bedrock.aws]\nprofile = 'work'\nregion = 'us-east-2'");
    let output = in_shop(
        &bursar,
        &["codex", "exec", "--skip-git-repo-check", "-s", "danger-full-access", "Go"],
    )
    .output()
    .unwrap();
    assert_has(&said(&output), "ALL_DONE");
    assert_eq!(inner.last().line, "POST /openai/v1/responses");
}

#[test]
fn the_official_sdks_work_on_each_cloud() {
    let cloud = in_front_of(&model::scripted());
    let bursar = home(&cloud);
    let mut run = in_shop(
        &bursar,
        &[&sdk_python(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/cloud_sdks.py"), TOKEN],
    );
    run.envs([
        ("AWS_PROFILE", "work"),
        ("ANTHROPIC_FOUNDRY_BASE_URL", &format!("{}/anthropic", cloud.url())),
    ]);
    let output = run.output().unwrap();
    assert!(output.status.success(), "{}", said(&output));
    assert_eq!(bursar.column("ending"), ["complete"; 6]);
    assert_eq!(bursar.column("cost_usd"), [0.0066, 0.0066, 0.0066, 0.006, 0.006, 0.006]);
}
