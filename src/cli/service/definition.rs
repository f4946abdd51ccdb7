//! The service as a systemd unit and as a launchd agent.
//!
//! Both stop only the supervisor. Its proxy then ends by itself, once its calls have.

use std::collections::BTreeMap;
use std::path::PathBuf;

pub const MARK: &str = "Written by `bursar service install`";
pub const LABEL: &str = "local.bursar";

pub struct Definition {
    pub command: Vec<String>,
    pub environment: BTreeMap<String, String>,
    /// For launchd, which keeps none.
    pub log: PathBuf,
}

impl Definition {
    pub fn for_systemd(&self) -> String {
        let command = Vec::from_iter(self.command.iter().map(|word| unit_word(word))).join(" ");
        let assignment =
            |(name, value)| format!("Environment={}\n", unit_word(&format!("{name}={value}")));
        let environment: String = self.environment.iter().map(assignment).collect();
        format!(
            "# {MARK}
[Unit]
Description=Bursar

[Service]
ExecStart={command}
ExecReload=/bin/sh -c 'kill -HUP $MAINPID'
{environment}KillMode=process
Restart=always
RestartSec=2

[Install]
WantedBy=default.target
"
        )
    }

    pub fn for_launchd(&self) -> String {
        let string = |text: &str| format!("<string>{}</string>", xml_text(text));
        let command: String = self.command.iter().map(|word| string(word)).collect();
        let entry =
            |(name, value): (&String, &String)| format!("\n    <key>{name}</key>{}", string(value));
        let environment: String = self.environment.iter().map(entry).collect();
        let log = string(&self.log.to_string_lossy());
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!-- {MARK} -->
<plist version="1.0"><dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key><array>{command}</array>
  <key>EnvironmentVariables</key><dict>{environment}
  </dict>
  <key>StandardErrorPath</key>{log}
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>AbandonProcessGroup</key><true/>
</dict></plist>
"#
        )
    }
}

fn unit_word(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
    format!("\"{}\"", escaped.replace('%', "%%"))
}

fn xml_text(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
