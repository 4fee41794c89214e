//! The write gate.

use crate::world::*;

#[test]
fn a_capture_is_removed_without_a_trace() {
    let world = World::start(Wiring::Stdio, &[("a.md", "a\r\nb"), ("b.md", "b\n")], &["--toolsets", "all"]);
    let before = world.tree();
    for path in ["a.md", "b.md"] {
        let captured = world.call("kb_capture", json!({"text": "one\ntwo", "path": path}));
        assert_mentions(&world.on_disk(path), &["one", "two"]);
        let id = captured["note_id"].as_str().unwrap();
        world.refused("NotFound", "kb_remove_capture", json!({"note_id": id.replace(path, "c.md")}));
        world.call("kb_remove_capture", json!({"note_id": id}));
    }
    assert_eq!(world.tree(), before);
}

#[test]
fn an_inbox_only_token_reaches_a_named_note_only_when_the_person_confirms() {
    let world = World::start(Wiring::Http, &[("a.md", "a\n")], &["--toolsets", "all"]);
    let client = world.client("--inbox-only");
    let captured = client.call("kb_capture", json!({"text": "idea", "path": "a.md"}));
    let inbox = captured["path"].as_str().unwrap();
    assert!(inbox.starts_with("Inbox/") && captured["intended_path"] == "a.md");
    assert_mentions(&world.on_disk(inbox), &["idea", "a.md"]);

    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}});
    let capture = |text: &str, answer: Option<(&str, &Value)>| {
        let mut params =
            json!({"name": "kb_capture", "arguments": {"text": text, "path": "a.md"}, "_meta": meta});
        if let Some((action, state)) = answer {
            (params["inputResponses"], params["requestState"]) =
                (json!({"confirm": {"action": action}}), state.clone());
        }
        let headers = [
            ("mcp-protocol-version", "2026-07-28"),
            ("mcp-method", "tools/call"),
            ("mcp-name", "kb_capture"),
        ];
        client.send("POST", "/mcp", &headers, &request("tools/call", params)).json()["result"].clone()
    };
    let question = capture("asked", None);
    assert_eq!(question["inputRequests"]["confirm"]["method"], "elicitation/create");
    let state = &question["requestState"];
    for (text, answer) in
        [("asked", ("decline", state)), ("other", ("accept", state)), ("asked", ("accept", &json!("9.x")))]
    {
        assert_eq!(capture(text, Some(answer))["structuredContent"]["path"], inbox);
    }
    assert_eq!(world.on_disk("a.md"), "a\n");
    capture("asked", Some(("accept", state)));
    assert_mentions(&world.on_disk("a.md"), &["asked"]);
}
