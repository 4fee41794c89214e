//! The official MCP clients and conformance scenarios, which `tests/run` installs in `MDHIVE_TEST_TOOLS`.

use std::path::PathBuf;
use std::process::Command;

use crate::world::*;

pub const REVISIONS: [&str; 2] = ["2025-06-18", "2026-07-28"];

pub fn tools() -> PathBuf {
    std::env::var_os("MDHIVE_TEST_TOOLS").unwrap().into()
}

pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?}\n{printed}\n{}", String::from_utf8_lossy(&output.stderr));
    printed
}

pub fn node(script: &str) -> Command {
    let mut command = Command::new("node");
    command.arg(tools().join("node").join(script));
    command
}

pub fn typescript() -> Command {
    node("client.mjs")
}

pub fn python() -> Command {
    let mut command = Command::new(tools().join("python/bin/python"));
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/client.py"));
    command
}

/// Each script connects, lists, writes, searches and fails one call, then prints what it saw.
#[track_caller]
pub fn assert_works(script: &mut Command, revision: &str, tools: usize) {
    let seen: Value = serde_json::from_str(&succeed(script)).unwrap();
    assert_eq!(seen, json!({"revision": revision, "tools": tools, "found": "Oslo.md", "error": "NotFound"}));
}

fn drive(client: fn() -> Command) {
    for (revision, wiring) in REVISIONS
        .into_iter()
        .flat_map(|revision| [Wiring::Stdio, Wiring::Http, Wiring::Cluster].map(|wiring| (revision, wiring)))
    {
        let mut world = World::prepare(wiring, &[], &[]);
        let mut command = client();
        command.arg(revision);
        if wiring == Wiring::Stdio {
            command.args([BINARY, "--vault"]).arg(world.root()).arg("--data-dir").arg(world.data_dir());
        } else {
            world.start();
            command.args([&format!("{}/mcp", world.http().base), Deployment::TOKEN]);
        }
        assert_works(&mut command, revision, DEFAULT_TOOLS);
        assert_eq!(world.on_disk("Oslo.md"), "Book the ferry");
    }
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs Node and the MCP packages: use tests/run")]
fn the_typescript_client_lists_and_calls_tools() {
    drive(typescript);
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs Python's MCP package: use tests/run")]
fn the_python_client_lists_and_calls_tools() {
    drive(python);
}

/// The other scenarios need tools, prompts or resources with the names of the suite's own fixtures.
#[test]
#[cfg_attr(not(test_tools), ignore = "needs Node and the MCP packages: use tests/run")]
fn the_conformance_scenarios_for_any_server_pass() {
    let everywhere = [
        "tools-list",
        "resources-list",
        "prompts-list",
        "dns-rebinding-protection",
        "server-sse-multiple-streams",
    ];
    let revisions: [(&str, &[&str]); 2] = [
        ("2025-11-25", &["server-initialize", "ping", "completion-complete"]),
        (
            "2026-07-28",
            &["server-stateless", "caching", "http-header-validation", "sep-2164-resource-not-found"],
        ),
    ];
    for wiring in [Wiring::Http, Wiring::Cluster] {
        let world = World::start(wiring, &[("a.md", "lantern")], &["--no-auth"]);
        for (revision, scenario) in revisions.iter().flat_map(|(revision, own)| {
            own.iter().chain(&everywhere).map(move |scenario| (revision, scenario))
        }) {
            let mut command = Command::new(tools().join("node/node_modules/.bin/conformance"));
            command.args([
                "server",
                "--url",
                &format!("{}/mcp", world.http().base),
                "--spec-version",
                revision,
                "--scenario",
                scenario,
            ]);
            if *scenario == "server-stateless" {
                command.args([
                    "--expected-failures",
                    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/needs-fixtures.yml"),
                ]);
            }
            assert_mentions(&succeed(command.current_dir(world.home())), &["Passed: "]);
        }
    }
}
