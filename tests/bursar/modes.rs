//! Which mode a call is in.

use crate::support::*;

#[test]
fn a_run_decides_then_the_project_and_a_flag_or_a_repository_only_makes_that_gentler() {
    let mock = Mock::plain();
    let shop_in = |mode: &str| format!("mode = 'observe'\n[modes]\nshop = '{mode}'");
    for (settings, flag, repository, prefix, is_cut) in [
        ("[modes]\nshop = 'lossless'".into(), None, "", "/p/shop", false),
        ("[modes]\nshop = 'lossless'".into(), None, "", "/p/blog", true),
        ("[modes]\nshop = 'lossless'".into(), Some("full"), "", "/p/shop", false),
        (shop_in("full"), None, "", "", true),
        (shop_in("full"), Some("lossless"), "", "", false),
        (shop_in("full"), None, "mode = 'lossless'", "", false),
        (shop_in("lossless"), None, "mode = 'full'", "", false),
        (shop_in("observe"), Some("observe"), "mode = 'observe'", "/s/7/_mode/full", true),
        (shop_in("full"), None, "", "/_mode/observe", false),
    ] {
        let mut bursar = Bursar::before(&mock, &settings);
        bursar.environment.extend(flag.map(|mode| ("BURSAR_MODE", mode.to_owned())));
        bursar.restart();
        let file = bursar.write("shop/.bursar.toml", repository);
        let mut talk = Talk::caching(SONNET);
        talk.system += &format!("\nWorking directory: {}\n", file.parent().unwrap().display());
        talk.prefix = prefix.into();
        let sent = talk.shell("make", &log("a", 300)).newest_result(&bursar, &mock);
        assert_eq!(sent != log("a", 300), is_cut, "{settings} {flag:?} {repository} {prefix}");
    }
}

#[test]
fn a_project_that_only_observes_gets_no_renewals() {
    for (settings, renews) in [
        ("mode = 'observe'\n[modes]\nshop = 'lossless'", true),
        ("[modes]\nshop = 'observe'", false),
    ] {
        let provider = Provider::new();
        let bursar = Bursar::before(&provider.mock, settings);
        let mut talk = Talk::caching(OPUS);
        talk.prefix = "/p/shop".into();
        talk.send(&bursar, &provider.mock);
        for _ in 0..12 {
            crate::compaction::step(&mut talk, &bursar, &provider);
        }
        provider.sleep(&bursar, 280);
        assert_eq!(bursar.column("purpose").contains(&json!("renewal")), renews, "{settings}");
    }
}
