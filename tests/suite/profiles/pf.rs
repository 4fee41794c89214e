use super::*;

#[test]
fn pf_s_13_tools_keep_their_contract() {
    let files = [
        (
            "Clients/Harbour.md",
            "---\naliases: [The Port]\n---\nA ferry line.\n\n## Renewal\nDue in May.\n\n| Plan | Cost |\n|---|---|\n| gold | 9 |\n",
        ),
        ("vendors/Harbour.md", "---\ntype: provider\n---\nSells rope.\n"),
        ("Strategy/Pricing.md", "# Pricing\nOpen each renewal early.\n"),
        ("Wholesale/call.md", "Rang The Port about the renewal.\n"),
    ];
    for wiring in and_replicated([Wiring::Stdio, Wiring::Cluster]) {
        let world = World::start(wiring, &files, &["--profile", "pf"]);
        let (trial, client) = (Trial::new(&*world), files[0].0);
        let hit = |path: &str| json!({"handle": "<string>", "path": path, "title": "<string>", "heading_path": "<list>", "start_line": "<number>", "end_line": "<number>", "snippet": "<string>", "score": "<number>"});
        let found = trial.check(
            "vault_search",
            json!({"query": "due May", "max_results": 1, "max_tokens": 1000}),
            json!({"results": [hit(client)], "epoch": "<number>", "tokens_used": "<number>"}),
        );
        let handle = &found["results"][0]["handle"];
        trial.check("strategy_search", json!({"query": "renewal"}), json!({"results": [hit(files[2].0)]}));
        assert_mentions(
            &trial.call("search_tables", json!({"query": "gold"}))["results"][0]["snippet"],
            &["| Plan | Cost |"],
        );
        trial.check(
            "find_note",
            json!({"query": "the port", "max_results": 1}),
            json!({"notes": [{"path": client, "title": "<string>", "score": "<number>"}]}),
        );
        trial.check("get_note_summary", json!({"path": client}), json!({"path": client, "summary": "A ferry line.", "outline": [{"level": 2, "text": "Renewal", "line": 6, "handle": "<string>"}]}));
        let about =
            texts(&trial.call("get_entity_context", json!({"entity": "The Port"}))["results"], "path");
        assert!(about[0] == client && about.contains(&"Wholesale/call.md".to_owned()), "{about:?}");
        let section = json!({"path": client, "heading_path": ["Renewal"], "start_line": 6, "end_line": 11, "text": "<string>", "truncated": false});
        trial.check(
            "expand_context",
            json!({"handles": [handle]}),
            json!({"sections": [section], "omitted": []}),
        );
        trial.check("get_full_profile", json!({"name": "Harbour", "entity_type": "client"}), json!({"path": client, "entity_type": "client", "frontmatter": {"aliases": ["The Port"]}, "sections": [{}, section]}));
        assert_mentions(
            &world.refused("InvalidArgs", "get_full_profile", json!({"name": "Harbour"})),
            &["ambiguous", "vendors/Harbour.md"],
        );
        trial.check(
            "advisory_context",
            json!({"query": "renewal", "entity": "The Port"}),
            json!({"profile": [{}, section], "strategy": [hit(files[2].0)]}),
        );
        trial.check("vault_stats", json!({}), json!({"vault_id": "庭", "epoch": found["epoch"], "built_at": "<string>", "notes": 4, "sections": "<number>"}));
        for budget in [100, 150, 250] {
            let used =
                trial.call("vault_search", json!({"query": "renewal", "max_tokens": budget}))["tokens_used"]
                    .as_u64();
            assert!(used <= Some(budget));
        }

        trial.check(
            "append_human_note",
            json!({"text": "Hm.", "path": client}),
            json!({"routed_to_inbox": true}),
        );
        let directed =
            json!({"text": "Signed.", "path": client, "human_directed": true, "idempotency_key": "k"});
        let entry = trial.check(
            "append_human_note",
            directed.clone(),
            json!({"path": client, "routed_to_inbox": false, "duplicate": false}),
        );
        trial.check("append_human_note", directed, json!({"note_id": entry["note_id"], "duplicate": true}));
        trial.check("read_section", json!({"handle": handle}), json!({"stale": true, "end_line": 11}));
        trial.check(
            "remove_note",
            json!({"note_id": entry["note_id"]}),
            json!({"path": client, "removed": true}),
        );
        assert_eq!(world.on_disk(client), files[0].1);
        trial.assert_called_all(13);
    }
    let world = World::start(
        Wiring::Stdio,
        &[
            files[2],
            ("x.md", "renewal #plan"),
            (".obsidian/mdhive.json", r#"{"strategy": {"tags": ["plan"]}}"#),
        ],
        &["--profile", "pf"],
    );
    assert_eq!(
        texts(&world.call("strategy_search", json!({"query": "renewal"}))["results"], "path"),
        ["x.md"]
    );
}
