use std::process::Command;

use super::*;
use crate::clients::succeed;

#[test]
fn stratum_s_15_tools_keep_their_contract() {
    let world =
        World::start(Wiring::Stdio, &[("sea-wall.md", "- otter [[b]] #tide\n")], &["--toolsets", "core"]);
    let trial = Trial::new(&*world);
    let note = json!({"path": "b.md", "slug": "b", "title": "b", "content": "<string>", "frontmatter": {}, "links": [], "tags": "<list>", "block_count": "<number>", "modified_at": "<string>"});
    let status = json!({"index_fresh": true, "indexed_pages": 2, "total_pages": 2, "indexed_blocks": "<number>", "last_indexed_at": "<string>"});
    let found = json!({"results": [{"page_path": "sea-wall.md", "block_id": "<string>", "content": "<string>", "snippet": "<string>", "score": "<number>"}], "total": 1});
    let tagged =
        |action| json!({"path": "b.md", "success": true, "tag": "x", "action": action, "applied": 1});
    trial.check(
        "kb_write_page",
        json!({"path": "b", "content": "b", "expected_modified": null}),
        note.clone(),
    );
    trial.check("kb_get_page", json!({"path": "b"}), note);
    trial.check("kb_list_pages", json!({"limit": 1}), json!({"pages": [{"path": "b.md", "slug": "b", "title": "b", "block_count": 1, "modified_at": "<string>"}], "next_cursor": "<string>"}));
    trial.check("kb_reindex", json!({"mode": "rebuild"}), status.clone());
    trial.check("kb_index_status", json!({}), status);
    trial.check("kb_vault_info", json!({}), json!({"vault_path": "<string>", "page_count": 2, "block_count": "<number>", "index_fresh": true, "last_indexed_at": "<string>"}));
    trial.check("kb_backlinks", json!({"path": "b"}), json!({"backlinks": [{"source_id": "<string>", "source_page": "sea-wall.md", "context": "<string>", "is_linked": true}]}));
    trial.check("kb_graph", json!({"path": null}), json!({"nodes": "<list>", "edges": [{"source": "sea-wall", "target": "b", "label": null}], "node_count": 2, "edge_count": 1, "vault_path": "<string>"}));
    trial.check("kb_resolve_link", json!({"target": "Sea Wall"}), json!({"resolved": {"path": "sea-wall.md", "slug": "sea-wall", "title": "sea wall"}, "unresolved": false}));
    trial.check("kb_search", json!({"query": "otter", "full": true}), found.clone());
    trial.check("kb_search_by_tag", json!({"tag": "tide"}), found);
    trial.check(
        "kb_autocomplete",
        json!({"query": "sea"}),
        json!({"items": [{"text": "sea wall", "kind": "page", "detail": "sea-wall.md"}]}),
    );
    trial.check("kb_add_tag", json!({"path": "b", "tag": "x"}), tagged("add"));
    trial.check("kb_remove_tag", json!({"path": "b", "tag": "x"}), tagged("remove"));
    trial.check("kb_delete_page", json!({"path": "b"}), json!({}));
    trial.assert_called_all(15);
}

#[test]
fn curl_shakes_hands_and_then_calls_with_the_session_id() {
    let world = World::start(Wiring::Http, &[("a.md", "otter")], &[]);
    let curl = |header: &str, body: &str| {
        let headers = [
            &format!("Authorization: Stratum-MCP {}", Deployment::TOKEN),
            "Content-Type: application/json",
            "Accept: application/json, text/event-stream",
            header,
        ];
        succeed(
            Command::new("curl")
                .args(["-si", "--noproxy", "*", "-d", body, &format!("{}/mcp", world.http().base)])
                .args(headers.iter().flat_map(|header| ["-H", header])),
        )
    };
    let hello = curl(
        "X: 1",
        &request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "curl", "version": "1"}}),
        ),
    );
    let session = hello.lines().find(|line| line.starts_with("mcp-session-id")).unwrap();
    assert_mentions(&curl(session, &tool_call("kb_get_page", json!({"path": "a"}))), &["200 OK", "otter"]);
}

#[test]
fn on_stdio_a_known_token_narrows_what_the_client_may_do() {
    let mut world = World::start(Wiring::Stdio, &[("pub/a.md", "a"), ("b.md", "b")], &[]);
    let token = world.admin("token create --read pub");
    world.stop();
    world.set_env("MDHIVE_TOKEN", &token["token"].as_str().unwrap()[1..]);
    (*world).start();
    assert_mentions(&world.try_call("kb_list_pages", json!({})).unwrap_err(), &["not valid"]);
    world.stop();
    world.set_env("MDHIVE_TOKEN", token["token"].as_str().unwrap());
    (*world).start();
    assert_eq!(world.listed(), ["pub/a.md"]);
    world.refused("ScopesDenied", "kb_write_page", json!({"path": "pub/a.md", "content": ""}));
    world.admin(&format!("token revoke {}", token["id"].as_str().unwrap()));
    eventually("the token to be refused", || world.try_call("kb_list_pages", json!({})).err());
}
