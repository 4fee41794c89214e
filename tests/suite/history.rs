//! History, undo, and forgetting.

use crate::world::*;

fn history(client: &dyn Client, path: &str) -> Value {
    client.call("kb_history", json!({"path": path}))["changes"].clone()
}

#[test]
fn a_note_is_restored_after_its_deletion_and_across_moves() {
    everywhere(&[], |world| {
        let first = world.write("Tide.md", "low\n")["revision"].clone();
        world.write("Tide.md", "high\n");
        assert_mentions(&world.call("kb_diff", json!({"path": "Tide"}))["diff"], &["-low", "+high"]);
        world.call("kb_delete_page", json!({"path": "Tide.md"}));
        world.call("kb_restore", json!({"path": "Tide.md", "revision": first}));
        assert_eq!(
            texts(&history(&**world, "Tide"), "tool"),
            ["kb_restore", "kb_delete_page", "kb_write_page", "kb_write_page"]
        );
        world.call("kb_move", json!({"from": "Tide", "to": "Sea"}));
        world.write("Sea.md", "slack\n");
        assert_eq!(history(&**world, "Sea").as_array().unwrap().len(), 6);
        world.call("kb_restore", json!({"path": "Sea.md", "revision": first}));
        assert_eq!(world.on_disk("Sea.md"), "low\n");
    });
}

#[test]
fn undo_keeps_later_edits_or_refuses_and_covers_outside_edits() {
    in_a_folder(&[("a.md", "1\n2\n3\n4\n5\n")], |world| {
        let edit = |old, new| {
            world.call("kb_edit_page", json!({"path": "a.md", "old_string": old, "new_string": new}))["change"].clone()
        };
        let (first, second) = (edit("1", "one"), edit("5", "five"));
        edit("five", "V");
        world.call("kb_restore", json!({"changes": [first]}));
        world.refused("Conflict", "kb_restore", json!({"changes": [second]}));
        world.refused("InvalidArgs", "kb_restore", json!({"changes": [1], "dry_run": true}));
        // Empty, so that it cannot be seen half written.
        world.put("found.md", "");
        world.call("kb_restore", json!({"changes": [history(&**world, "found.md")[0]["change"]]}));
        assert_eq!(world.files(), ["a.md"]);
        world.put("a.md", "wiped");
        let outside = history(&**world, "a.md")[0].clone();
        assert_eq!(outside["outside"], true);
        world.call("kb_restore", json!({"changes": [outside["change"]]}));
        assert_eq!(world.on_disk("a.md"), "1\n2\n3\n4\nV\n");
    });
}

#[test]
fn history_shows_no_version_from_a_folder_that_the_caller_may_not_read() {
    let world = World::start(Wiring::Http, &[("own/a.md", "secret")], &[]);
    let hidden = world.read("own/a.md")["revision"].clone();
    world.write("own/a.md", "fit to show");
    let moved = world.call("kb_move", json!({"from": "own/a.md", "to": "pub/a.md"}));
    let client = world.client("--write pub");
    for (tool, call) in [
        ("kb_history", json!({"path": "pub/a.md"})),
        ("kb_history", json!({})),
        ("kb_diff", json!({"path": "pub/a.md"})),
        ("kb_diff", json!({"change": moved["change"]})),
        ("kb_diff", json!({"path": "pub/a.md", "from": hidden})),
        ("kb_get_page", json!({"path": "pub/a.md", "revision": hidden})),
        ("kb_restore", json!({"path": "pub/a.md", "revision": hidden})),
        ("kb_restore", json!({"changes": [moved["change"]]})),
    ] {
        let reply = client.exchange(&tool_call(tool, call.clone()));
        assert!(!reply.contains("secret") && !reply.contains("own/"), "{tool} {call}: {reply}");
    }
    // Undoing only the half of a move that it can see would delete the note.
    assert_eq!(world.on_disk("pub/a.md"), "fit to show");
}

#[test]
fn a_vault_is_rolled_back_and_a_file_is_purged() {
    hosted(&[], |deployment| {
        host(deployment, "one", "notes", &[("a.md", "first")]);
        let client = deployment.client("--tenant one");
        let kept = client.write("b.md", "zqmarker")["change"].clone();
        client.write("a.md", "second");
        client.call("kb_move", json!({"from": "b", "to": "c"}));
        deployment.admin(&format!("vault rollback --tenant one notes --to {kept}"));
        assert_eq!(
            (client.listed(), &client.read("a.md")["content"]),
            (vec!["a.md".to_owned(), "b.md".into()], &json!("first"))
        );
        assert_eq!(client.search("zqmarker"), ["b.md"]);

        for path in ["b.md", "c.md"] {
            deployment.run(&["vault", "purge", "--tenant", "one", "notes", path]);
            client.refused("NotFound", "kb_history", json!({"path": path}));
        }
        assert!(client.search("zqmarker").is_empty() && client.listed() == ["a.md"]);
        eventually("every cache to forget it", || {
            files_holding(deployment.home(), "zqmarker").is_empty().then_some(())
        });
    });
}

#[test]
fn versions_past_their_retention_are_forgotten() {
    let mut world = World::start(Wiring::Stdio, &[], &["--history-days", "0.000000001"]);
    let old = json!({"path": "a.md", "revision": world.write("a.md", "old")["revision"]});
    world.write("a.md", "new");
    world.restart();
    eventually("the old version to go", || world.try_call("kb_get_page", old.clone()).err());
    assert_eq!(
        (&world.read("a.md")["content"], world.search("new")),
        (&json!("new"), vec!["a.md".to_owned()])
    );
}

#[test]
fn a_folder_is_rolled_back_through_its_server_and_purged_once_the_file_is_gone() {
    let world = World::start(Wiring::Http, &[("a.md", "a")], &[]);
    let kept = world.write("b.md", "b")["change"].clone();
    world.write("a.md", "zqmarker");
    let operator = world.http().with_token(Deployment::OPERATOR);
    assert_eq!(operator.admin("vault/rollback", json!({"name": "庭", "to": kept.to_string()})).status, 200);
    assert_eq!(world.on_disk("a.md"), "a");
    let purge = || operator.admin("vault/purge", json!({"name": "庭", "path": "a.md"}));
    assert_mentions(&purge().body, &["Delete it first"]);
    world.call("kb_delete_page", json!({"path": "a.md"}));
    assert_eq!((purge().status, world.listed()), (200, vec!["b.md".to_owned()]));
    eventually("every cache to forget it", || {
        files_holding(world.home(), "zqmarker").is_empty().then_some(())
    });
}

#[test]
fn a_purge_erases_earlier_names_and_receipts_also_after_an_outside_rename() {
    let world = World::start(Wiring::Http, &[("keep.md", "")], &[]);
    world.call("kb_write_page", json!({"path": "zqname.md", "content": "zqmarker", "idempotency_key": "k"}));
    std::fs::rename(world.root().join("zqname.md"), world.root().join("b.md")).unwrap();
    eventually("the rename", || (world.listed() == ["b.md", "keep.md"]).then_some(()));
    assert_eq!(history(&*world, "b.md")[1]["files"][0]["path"], "zqname.md");
    world.call("kb_delete_page", json!({"path": "b.md"}));
    let operator = world.http().with_token(Deployment::OPERATOR);
    assert_eq!(operator.admin("vault/purge", json!({"name": "庭", "path": "b.md"})).status, 200);
    world.refused("NotFound", "kb_history", json!({"path": "zqname.md"}));
    eventually("every copy to go", || files_holding(world.home(), "zqmarker").is_empty().then_some(()));
    world.call("kb_write_page", json!({"path": "c.md", "content": "", "idempotency_key": "k"}));
}

#[test]
fn undo_follows_moves_and_takes_newer_links_back() {
    everywhere(&[("a.md", "- w"), ("old.md", "[[a]]\n"), ("dot.png", "dot")], |world| {
        let change = |tool, arguments| world.call(tool, arguments)["change"].clone();
        let undo = |change: &Value| world.call("kb_restore", json!({"changes": [change]}));
        let appended = change("kb_append", json!({"path": "a", "content": "- x"}));
        let moved = change("kb_move", json!({"from": "a", "to": "b"}));
        let diff = world.call("kb_diff", json!({"change": moved}))["diff"].to_string();
        assert!(
            diff.contains("rename to b.md") && diff.contains("+[[b]]") && !diff.contains("- w"),
            "{diff}"
        );
        world.call("kb_append", json!({"path": "b", "content": "- y"}));
        world.write("new.md", "[[b|it]]");
        undo(&appended);
        assert_eq!(world.on_disk("b.md"), "- w\n- y");
        undo(&moved);
        assert_eq!(
            ["a.md", "old.md", "new.md"].map(|path| world.on_disk(path)),
            ["- w\n- y", "[[a]]\n", "[[a|it]]"]
        );
        assert_eq!(world.listed().len(), 3);

        let dry = world.call("kb_move", json!({"from": "dot.png", "to": "spot.png", "dry_run": true}));
        assert_eq!(dry["diff"], "rename from dot.png\nrename to spot.png\n");
        world.call("kb_move", json!({"from": "dot.png", "to": "spot.png"}));
        let revision = history(&**world, "spot.png")[0]["files"][0]["revision"].clone();
        world.call("kb_restore", json!({"path": "spot.png", "revision": revision}));
        assert_eq!(world.on_disk("spot.png"), "dot");

        let moved = change("kb_move", json!({"from": "old", "to": "mid"}));
        world.call("kb_move", json!({"from": "mid", "to": "far"}));
        world.write("mid.md", "unrelated");
        undo(&moved);
        assert_eq!(["old.md", "mid.md"].map(|path| world.on_disk(path)), ["[[a]]\n", "unrelated"]);

        world.write("p.md", "---\na: 1\nb: 2\nc: 3\n---\n");
        let removed = change("kb_set_properties", json!({"path": "p", "remove": ["a"]}));
        world.call("kb_set_properties", json!({"path": "p", "set": {"a": 5}}));
        world.refused("Conflict", "kb_restore", json!({"changes": [removed]}));
    });
}

#[test]
fn undoing_a_move_leaves_the_links_that_were_broken_before_it() {
    let files = [
        ("a.md", "a\n"),
        ("planned.md", "[[b]]\n"),
        ("added.md", "[[b]]\n"),
        ("both.md", "[[a]] [[b]]"),
        ("roving.md", "[[b]]\n"),
    ];
    everywhere(&files, |world| {
        let moved = world.call("kb_move", json!({"from": "a", "to": "b"}))["change"].clone();
        world.call("kb_append", json!({"path": "added", "content": "see [[b]]\n"}));
        world.call("kb_append", json!({"path": "both", "content": "later\n"}));
        world.call("kb_move", json!({"from": "roving", "to": "far/roving"}));
        world.call("kb_restore", json!({"changes": [moved]}));
        assert_eq!(
            ["planned.md", "added.md", "both.md", "far/roving.md"].map(|path| world.on_disk(path)),
            ["[[b]]\n", "[[b]]\nsee [[a]]\n", "[[a]] [[b]]\nlater\n", "[[b]]\n"]
        );
    });
}

#[test]
fn a_date_in_the_history_is_a_whole_day_in_the_vault_s_zone() {
    for zone in ["Pacific/Kiritimati", "Pacific/Pago_Pago"] {
        let world = World::start(Wiring::Stdio, &[], &["--time-zone", zone]);
        let path = world.call("kb_append", json!({"path": "@today", "content": "x"}))["path"].take();
        let day = &path.as_str().unwrap()[..10];
        assert_eq!(
            texts(&world.call("kb_history", json!({"since": day, "until": day}))["changes"], "tool"),
            ["kb_append"]
        );
    }
}
