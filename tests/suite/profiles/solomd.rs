use std::process::Command;

use super::*;
use crate::clients::succeed;

const PLAN: &str =
    "---\ntags: [sea]\n---\n# Plan\nSail to [[Oslo#Port|town]].\n- [x] pack #kit\n\n1.2 Stores\n";
const FILES: [(&str, &str); 4] = [
    ("trips/Rome 1.md", PLAN),
    ("Oslo.md", "one\n"),
    (
        ".solomd/sync.json",
        r#"{"remote_url": "https://me:zqsecret@github.com/org/garden.git", "encrypted": false, "extra": 1}"#,
    ),
    (".solomd/agent-runs/run-1/trace.jsonl", "{\"seq\":1}\n\nbroken\n{\"seq\":2}\n"),
];

#[test]
fn solomd_s_16_tools_keep_their_contract() {
    let world = World::start(Wiring::Stdio, &FILES, &["--profile", "solomd", "--allow-write"]);
    let (trial, root) = (Trial::new(&*world), world.root().canonicalize().unwrap());
    let (plan, oslo) = (root.join("trips/Rome 1.md"), root.join("Oslo.md"));
    let git = |line: &str| {
        succeed(
            Command::new("git")
                .args(["-c", "user.name=writer", "-c", "user.email=writer@notes.test"])
                .args(line.split(' '))
                .current_dir(&root),
        )
    };
    let code = |tool, arguments| trial.reply(tool, arguments)["error"]["code"].as_i64().unwrap();
    let (heading, around) = (
        json!([{"level": 1, "text": "Plan", "line": 4}]),
        json!(["# Plan", "Sail to [[Oslo#Port|town]].", "- [x] pack #kit"]),
    );

    trial.check("list_notes", json!({"folder": "trips", "workspace": root}), json!({"count": 1, "notes": [{"path": plan, "name": "Rome 1.md", "title": "Plan", "mtime": "<number>", "size": PLAN.len(), "summary": around[1]}]}));
    let link = json!({"target": "Oslo", "heading": "Port", "alias": "town", "line": 5});
    trial.check("read_note", json!({"path": plan, "workspace": "庭"}), json!({"path": plan, "content": PLAN, "frontmatter": {"tags": ["sea"]}, "headings": heading, "tags": ["kit", "sea"], "wikilinks": [link], "mtime": "<number>"}));
    trial.check(
        "search",
        json!({"query": "t[o] ", "mode": "regex", "limit": 5000}),
        json!({"count": 1, "hits": [{"path": plan, "line": 5, "column": 6, "snippet": around}]}),
    );
    trial.check("get_backlinks", json!({"note_name": " oslo "}), json!({"count": 1, "backlinks": [{"from_path": plan, "from_name": "Rome 1.md", "line": 5, "context": around}]}));
    trial.check(
        "list_tags",
        json!({}),
        json!({"count": 2, "tags": [{"tag": "kit", "count": 1, "files": [plan]}, {"tag": "sea"}]}),
    );
    trial.check("get_outline", json!({"path": "trips/Rome 1.md"}), json!({"outline": heading}));
    trial.check(
        "list_tasks",
        json!({"done": true}),
        json!({"count": 1, "tasks": [{"file": plan, "line": 6, "done": true, "text": "pack #kit"}]}),
    );
    trial.check(
        "sync_status",
        json!({}),
        json!({"linked": true, "remote_url": "https://github.com/org/garden.git", "extra": 1}),
    );
    trial.check("share_url", json!({"path": plan}), json!({"url": "https://solomd.app/share/?repo=org/garden&path=trips/Rome%201.md&branch=main", "repo": "org/garden", "branch": "main", "path": "trips/Rome 1.md", "warning": "<string>"}));
    trial.check(
        "read_agent_trace",
        json!({"run_id": "run-1"}),
        json!({"steps": [{"seq": 1}, {"seq": 2}], "count": 2}),
    );

    // First on our own history, then on a repository.
    for has_git in [false, true] {
        let commit = |message: &str| {
            has_git.then(|| ["init -q", "add Oslo.md", &format!("commit -qm {message}")].map(git))
        };
        trial.check(
            "write_note",
            json!({"path": "Oslo.md", "content": "first", "allow_overwrite": true}),
            json!({"ok": true, "bytes_written": 5, "path": oslo}),
        );
        commit("one");
        trial.check(
            "append_to_note",
            json!({"path": oslo, "content": "more\n"}),
            json!({"ok": true, "bytes_written": 11}),
        );
        commit("two");
        let shape = json!({"sha": "<string>", "short_sha": "<string>", "author": "<string>", "time": "<number>", "summary": if has_git { "two" } else { "kb_append" }});
        let log = trial.check(
            "autogit_log",
            json!({"path": "Oslo.md", "limit": 2}),
            json!({"count": 2, "commits": [shape, {}]}),
        )["commits"]
            .take();
        let diff = trial.check(
            "autogit_diff",
            json!({"path": oslo}),
            json!({"sha": log[0]["sha"], "base": log[1]["sha"], "path": "Oslo.md"}),
        );
        assert_mentions(&diff["diff"], &["diff --git a/Oslo.md", "+more"]);
        trial.check(
            "autogit_rollback",
            json!({"path": oslo, "sha": log[1]["short_sha"]}),
            json!({"ok": true, "bytes_written": 5}),
        );
        assert_eq!(
            (world.on_disk("Oslo.md"), code("autogit_rollback", json!({"path": oslo, "sha": "--all"}))),
            ("first".into(), -32603)
        );
        world.put("Oslo.md", "reset");
    }
    trial.check(
        "export_note",
        json!({"path": plan, "format": "HTML", "number_headings": true}),
        json!({"output_path": root.join("trips/Rome 1.html"), "format": "html"}),
    );
    assert_mentions(&world.on_disk("trips/Rome 1.html"), &["1.2 Stores</h2>"]);
    let outside = world.parent.path().join("out.txt");
    trial.check(
        "export_note",
        json!({"path": oslo, "format": "txt", "output_path": outside}),
        json!({"output_path": outside}),
    );
    let failures = [
        ("export_note", json!({"path": plan}), -32600),
        ("export_note", json!({"path": oslo, "format": "txt", "output_path": outside}), -32600),
        ("export_note", json!({"path": oslo, "format": "md", "overwrite": true}), -32602),
        ("write_note", json!({"path": oslo, "content": ""}), -32600),
        ("write_note", json!({"path": "a.sh", "content": ""}), -32602),
        ("read_note", json!({"path": outside}), -32602),
        ("read_note", json!({"path": root.join("../out.txt")}), -32602),
        ("list_tags", json!({"workspace": "none"}), -32602),
        ("search", json!({"query": "(", "mode": "regex"}), -32603),
        ("read_agent_trace", json!({"run_id": "../x"}), -32602),
    ];
    failures.into_iter().for_each(|(tool, arguments, expected)| {
        assert_eq!(code(tool, arguments.clone()), expected, "{tool} {arguments}")
    });
    trial.assert_called_all(16);
}

#[test]
fn solomd_writes_only_when_allowed_and_shows_no_place_over_http() {
    let mut world = World::prepare(Wiring::Http, &FILES, &["--profile", "solomd"]);
    world.set_env("SOLOMD_MCP_TOKEN", "any:string");
    (*world).start();
    let client = world.http().with_token("any:string");
    let trial = Trial::new(&client);
    assert_eq!(texts(&client.rpc("tools/list", json!({}))["result"]["tools"], "name").len(), 16);
    assert_mentions(
        &trial.reply("write_note", json!({"path": "n.md", "content": ""}))["error"],
        &["-32600", "--allow-write"],
    );
    trial.check("read_note", json!({"path": "Oslo.md"}), json!({"path": "Oslo.md"}));
    assert_eq!(
        trial.reply("read_note", json!({"path": world.root().join("Oslo.md")}))["error"]["code"],
        -32602
    );
    assert_eq!(
        Trial::new(&world.client("--read trips")).reply("read_agent_trace", json!({"run_id": "run-1"}))["error"]
            ["code"],
        -32600
    );

    let world = World::start(Wiring::Http, &FILES, &["--profile", "solomd", "--allow-write"]);
    let outside = world.parent.path().join("out.html");
    assert_eq!(
        Trial::new(&*world).reply("export_note", json!({"path": "Oslo.md", "output_path": outside}))["error"]
            ["code"],
        -32602
    );
    assert!(!outside.exists());
}
