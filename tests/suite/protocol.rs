//! MCP on the wire.

use std::io::Write;

use crate::world::*;

fn assert_flat(schema: &Value) {
    assert!(
        schema["type"].is_string() && (schema["type"] != "array" || schema["items"].is_object()),
        "{schema}"
    );
    for keyword in ["$schema", "$ref", "$defs", "oneOf", "anyOf", "allOf", "format"] {
        assert!(schema.get(keyword).is_none(), "{schema}");
    }
    schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(|properties| properties.values())
        .chain(schema.get("items"))
        .for_each(assert_flat);
}

#[test]
fn the_tool_list_is_small_flat_and_the_same_in_every_revision() {
    let world = World::start(Wiring::Stdio, &[], &[]);
    let tools = world.rpc("tools/list", json!({}))["result"]["tools"].clone();
    assert!(tools.as_array().unwrap().len() == DEFAULT_TOOLS && tools.to_string().len() < 24_000);
    for tool in tools.as_array().unwrap() {
        assert_flat(&tool["inputSchema"]);
        assert_eq!(
            tool["annotations"]["readOnlyHint"] == false,
            tool["inputSchema"]["properties"]["dry_run"].is_object() || tool["name"] == "kb_reindex"
        );
    }
    let latest = &world.rpc("tools/list", json!({"_meta": standalone_meta()}))["result"];
    assert!(latest["tools"] == tools && latest["ttlMs"].is_number() && latest["cacheScope"] == "private");
    for version in ["2025-03-26", "2025-06-18", "2025-11-25"] {
        everywhere(&[], |world| {
            let hello = json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
            assert_eq!(world.rpc("initialize", hello)["result"]["protocolVersion"], version);
            assert_eq!(world.rpc("tools/list", json!({}))["result"]["tools"], tools);
        });
    }
}

#[test]
fn a_call_answered_directly_equals_one_answered_by_rmcp() {
    let world = World::start(Wiring::Stdio, &[("a.md", "\"lantern\"\n")], &[]);
    for (path, meta) in [("a.md", json!({})), ("none.md", json!({})), ("a.md", standalone_meta())] {
        let mut params = json!({"name": "kb_get_page", "arguments": {"path": path}, "_meta": meta});
        params["_meta"]["traceparent"] = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01".into();
        let direct = world.rpc("tools/call", params.clone());
        params["unusual"] = true.into();
        assert_eq!(direct, world.rpc("tools/call", params));
    }
}

#[test]
fn arguments_are_read_as_meant_or_refused_by_name() {
    everywhere(&[("a.md", ""), ("b.md", "")], |world| {
        assert_eq!(
            world.call("kb_list_pages", json!({"limit": "1", "folder": null}))["pages"]
                .as_array()
                .unwrap()
                .len(),
            1
        );
        world.call("kb_write_page", json!({"path": "c.md", "content": "{\"k\":1}", "dry_run": "false"}));
        assert_eq!(world.on_disk("c.md"), "{\"k\":1}");
        let wrong = [
            ("kb_list_pages", json!({"limit": "many"}), "limit"),
            ("kb_list_pages", json!({"limit": 1001}), "1000"),
            ("kb_list_pages", json!({"sort": "size"}), "modified"),
            ("kb_search", json!({"query": "a", "offset": 1e30}), "offset"),
            ("kb_search", json!({"query": ""}), "query"),
            ("kb_get_page", json!({"path": 5}), "path"),
            ("kb_write_page", json!({"path": "d.md"}), "content"),
            ("kb_write_page", json!({"path": "d.md", "content": "", "dry_runn": true}), "dry_runn"),
        ];
        wrong.into_iter().for_each(|(tool, arguments, name)| {
            assert_mentions(&world.refused("InvalidArgs", tool, arguments)["message"], &[name])
        });
        assert_eq!(world.files(), ["a.md", "b.md", "c.md"]);
        assert_mentions(&world.refused("NotFound", "kb_list_pages", json!({"vault": "other"})), &["庭"]);
    });
}

#[test]
fn a_bad_message_gets_an_error_and_the_session_goes_on() {
    everywhere(&[], |world| {
        let deep = format!(r#"{{"id":1,"params":{}}}"#, "[".repeat(100_000));
        let cases = [
            ("{not json", -32700),
            (&deep, -32700),
            ("42", -32600),
            ("[]", -32600),
            (r#"{"jsonrpc":"2.0","id":1}"#, -32600),
            (r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#, -32600),
            (&request("resources/read", json!({})), -32602),
            (&request("prompts/get", json!({"name": "a"})), -32602),
            (&request("tools/list", json!({"cursor": "a"})), -32602),
            (&request("no/such", json!({})), -32601),
            (&tool_call("kb_nothing", json!({})), -32602),
            (&tool_call("kb_search", json!([1])), -32602),
        ];
        for (message, code) in cases {
            let reply: Value = serde_json::from_str(&world.exchange(message)).unwrap();
            assert_eq!(reply["error"]["code"], code, "{reply}");
        }
        let batch = format!(
            r#"[{},{{"jsonrpc":"2.0","method":"notifications/initialized"}},{{"jsonrpc":"2.0","id":"p","method":"ping"}}]"#,
            tool_call("kb_vault_info", json!({}))
        );
        assert_eq!(column(&serde_json::from_str(&world.exchange(&batch)).unwrap(), "id"), json!([1, "p"]));
    });
}

#[test]
fn calls_under_way_are_answered_when_the_input_ends() {
    let world = World::prepare(Wiring::Stdio, &[], &[]);
    let mut process = Process::start(world.command().arg("--vault").arg(world.root()));
    let mut input = process.child.stdin.take().unwrap();
    for id in 0..50 {
        let params =
            json!({"name": "kb_write_page", "arguments": {"path": format!("{id}.md"), "content": "x"}});
        write!(
            input,
            "{}\r\n\n",
            json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
        )
        .unwrap();
    }
    drop(input);
    let output = std::io::read_to_string(process.child.stdout.take().unwrap()).unwrap();
    assert!(process.wait().success());
    assert_eq!(
        (output.matches(r#""isError":false"#).count(), output.lines().count(), world.files().len()),
        (50, 50, 50)
    );
}

#[test]
fn a_read_only_server_offers_and_takes_no_write() {
    let world = World::start(Wiring::Stdio, &[("a.md", "a")], &["--read-only"]);
    assert_eq!(world.rpc("tools/list", json!({}))["result"]["tools"].as_array().unwrap().len(), 21);
    assert_mentions(
        &world.refused("ScopesDenied", "kb_delete_page", json!({"path": "a.md"})),
        &["read-only"],
    );
    assert_eq!(world.files(), ["a.md"]);
}

#[test]
fn notes_are_resources_within_the_caller_s_grant() {
    let world = World::start(Wiring::Http, &[("pub/9% a#b.md", "lantern"), ("own/b.md", "")], &[]);
    let client = world.client("--read pub");
    let uris = texts(&client.rpc("resources/list", json!({}))["result"]["resources"], "uri");
    assert_eq!(uris, ["mdhive://%E5%BA%AD/pub/9%25%20a%23b.md"]);
    let read = |client: &Http, uri: &str| client.rpc("resources/read", json!({"uri": uri}));
    assert_eq!(read(&client, &uris[0])["result"]["contents"][0]["text"], "lantern");
    assert_eq!(read(&client, "mdhive://庭/own/b.md")["error"]["code"], -32002);
    let refused =
        world.client("--scopes kb:search").post(&request("resources/read", json!({"uri": uris[0]})));
    assert_eq!((refused.status, &refused.json()["error"]["code"]), (403, &json!(-32005)));
    assert_mentions(&refused.header("www-authenticate").unwrap(), &["insufficient_scope", "kb:read"]);
}

#[test]
fn the_agreed_revision_holds_and_a_batch_is_refused_for_its_headers() {
    let world = World::start(Wiring::Stdio, &[], &[]);
    let hello = json!({"protocolVersion": "2099-01-01", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    assert_eq!(world.rpc("initialize", hello)["result"]["protocolVersion"], "2025-11-25");
    let (ping, response) = (request("ping", json!({})), r#"{"jsonrpc":"2.0","id":7,"result":{}}"#);
    world.stdio().send(response);
    assert_eq!(world.rpc("ping", json!({}))["result"], json!({}));
    assert_eq!(
        world.rpc("resources/subscribe", json!({"uri": "mdhive://none/a.md"}))["error"]["code"],
        -32002
    );

    let world = World::start(Wiring::Http, &[], &[]);
    let status = |headers, body: &str| world.http().send("POST", "/mcp", headers, body).status;
    assert_eq!(status(&[("mcp-protocol-version", "1999-01-01")], &format!("[{ping}]")), 400);
    assert_eq!(status(&[], response), 202);
}
