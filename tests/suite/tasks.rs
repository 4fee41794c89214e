//! Tasks, in each of the styles that they are written in.

use crate::world::*;

fn tasks(client: &dyn Client, arguments: Value) -> Value {
    client.call("kb_list_tasks", arguments)["tasks"].take()
}

/// The arguments that name a listed task, with some more.
fn pinned(task: &Value, mut more: Value) -> Value {
    ["path", "line", "raw"].into_iter().for_each(|name| more[name] = task[name].clone());
    more
}

#[test]
fn a_toggle_changes_one_byte_of_the_task_that_was_meant() {
    let text = "- [ ] oil\r\n  - [?] wax\r\n- [ ] oil\r\n\r\n~~~\r\n- [ ] no\r\n~~~\r\n";
    with_all_tools(&[("k.md", text)], |world| {
        let (listed, revision) = (tasks(&**world, json!({})), world.read("k")["revision"].take());
        assert_eq!(
            [column(&listed, "line"), column(&listed, "checked")],
            [json!([1, 2, 3]), json!([false, true, false])]
        );
        assert_eq!((&listed[1]["status"], &listed[1]["parentLine"]), (&json!("?"), &json!(1)));
        let error = world.refused(
            "InvalidArgs",
            "kb_toggle_task",
            json!({"path": "k", "text": "oil", "checked": true}),
        );
        assert_mentions(&error, &["ambiguous"]);
        world.call("kb_toggle_task", pinned(&listed[2], json!({"checked": true})));
        assert_eq!(world.on_disk("k.md"), text.replace("wax\r\n- [ ]", "wax\r\n- [x]"));
        world.refused("Conflict", "kb_toggle_task", pinned(&listed[2], json!({"checked": false})));
        world.refused(
            "Conflict",
            "kb_toggle_task",
            json!({"path": "k", "line": 1, "expected_revision": revision, "checked": true}),
        );
        assert_eq!(column(&tasks(&**world, json!({"checked": false})), "line"), json!([1]));
    });
}

#[test]
fn a_field_is_read_and_set_in_the_style_of_its_line() {
    let text = "> 1. [ ] emoji ⏫ 📅 2031-05-01 ^keep\n\n* [/] view [due:: 2031-05-02] [odd:: 1]\n\n- [ ] detail\n  - due: 2031-05-03\n  - unknown: line\n";
    with_all_tools(&[("t.md", text)], |world| {
        let listed = tasks(&**world, json!({}));
        assert_eq!(texts(&listed, "due"), ["2031-05-01", "2031-05-02", "2031-05-03"]);
        assert_eq!((&listed[0]["text"], &listed[0]["priority"]), (&json!("emoji"), &json!("high")));
        assert_eq!(texts(&tasks(&**world, json!({"due_before": "2031-05-02"})), "due").len(), 2);
        let set = |index: usize, key, value| {
            let task = &tasks(&**world, json!({}))[index];
            world.try_call("kb_set_task_field", pinned(task, json!({"key": key, "value": value})))
        };
        for index in 0..3 {
            set(index, "due", "2032-01-09").unwrap();
            set(index, "priority", "low").unwrap();
        }
        let expected = "> 1. [ ] emoji 🔽 📅 2032-01-09 ^keep\n\n* [/] view [due:: 2032-01-09] [odd:: 1] [priority:: low]\n\n- [ ] detail\n  - due: 2032-01-09\n  - priority: low\n  - unknown: line\n";
        assert_eq!(world.on_disk("t.md"), expected);
        assert!(set(0, "due", "soon").is_err() && set(2, "assignee", "a\n- [ ] b").is_err());
        assert_eq!(world.on_disk("t.md"), expected);
    });
}

#[test]
fn a_task_is_created_found_moved_rewritten_and_deleted() {
    with_all_tools(&[("p.md", "# Plan\r\n")], |world| {
        let spec = json!({"note": "p", "title": "Paint", "tags": ["boat"], "assignee": "crew", "dependsOn": ["HUL-1"], "notes": "two\ncoats", "steps": [{"text": "sand"}]});
        let created = world.call("kb_create_task", spec);
        assert_eq!(
            [&created["column"], &created["notes"], &created["steps"][0]["text"]],
            ["todo", "two\ncoats", "sand"]
        );
        assert!(!world.on_disk("p.md").replace("\r\n", "").contains('\n'));
        for (query, count) in [
            (json!({"relatesTo": "HUL-1", "tags": ["boat"], "global": true}), 1),
            (json!({"text": created["ref"]}), 1),
            (json!({"assignee": "other"}), 0),
        ] {
            assert_eq!(texts(&world.call("kb_search_tasks", query)["tasks"], "text").len(), count);
        }
        let named = |mut more: Value| {
            (more["path"], more["text"]) = ("p".into(), created["ref"].clone());
            more
        };
        assert_eq!(world.call("kb_move_task", named(json!({"column": "doing"})))["column"], "doing");
        assert_mentions(
            &world.refused("InvalidArgs", "kb_move_task", named(json!({"column": "done"}))),
            &["open steps"],
        );
        world.refused("InvalidArgs", "kb_move_task", named(json!({"column": "nowhere"})));
        world.call("kb_toggle_task", json!({"path": "p", "text": "sand", "checked": true}));
        assert_eq!(world.call("kb_move_task", named(json!({"column": "done"})))["checked"], true);
        let edited = world.call("kb_edit_task", named(json!({"title": "Varnish"})));
        assert_eq!(
            [&edited["text"], &edited["ref"], &edited["assignee"]],
            [&json!("Varnish"), &created["ref"], &Value::Null]
        );
        world.call("kb_delete_task", named(json!({})));
        assert_eq!(world.on_disk("p.md"), "# Plan\r\n");
    });
}

#[test]
fn completing_a_recurring_task_adds_the_next() {
    let world = World::start(Wiring::Stdio, &[], &["--toolsets", "all"]);
    let complete = json!({"path": "r", "text": "water", "checked": true});
    let rules = [
        ("every day", "2031-02-01"),
        ("every 2 weeks", "2031-02-14"),
        ("every weekday", "2031-02-03"),
        ("every week on Tuesday, Thursday", "2031-02-04"),
        ("every month", "2031-02-28"),
        ("every month on the 2nd Wednesday", "2031-02-12"),
        ("every 3 months on the last", "2031-04-30"),
        ("every year", "2032-01-31"),
    ];
    for (rule, next) in rules {
        world.write("r.md", &format!("- [ ] water 🔁 {rule} 📅 2031-01-31 ^id\n"));
        world.call("kb_toggle_task", complete.clone());
        let expected = format!("- [ ] water 🔁 {rule} 📅 {next}\n- [x] water 🔁 {rule} 📅 2031-01-31 ✅ 2");
        assert!(world.on_disk("r.md").starts_with(&expected), "{}", world.on_disk("r.md"));
    }
    world.write("r.md", "- [ ] water 🔁 every blue moon\n");
    assert_mentions(&world.refused("InvalidArgs", "kb_toggle_task", complete), &["blue moon"]);
}

#[test]
fn a_kanban_card_moves_between_lanes() {
    let board = |soon: &str, done: &str| {
        format!(
            "---\nkanban-plugin: basic\n---\n\n## Soon\n\n{soon}- [ ] stay\n\n## Done\n\n**Complete**\n{done}\n%% kanban:settings\n```\n{{}}\n```\n%%"
        )
    };
    with_all_tools(&[("k.md", &board("- [ ] go\n  more\n", ""))], |world| {
        assert_eq!(
            texts(&world.call("kb_list_tasks", json!({"note": "k"}))["board"]["columns"], "id"),
            ["Soon", "Done"]
        );
        world.call("kb_move_task", json!({"path": "k", "text": "go", "column": "done"}));
        assert_eq!(world.on_disk("k.md"), board("", "- [x] go\n  more\n"));
    });
}

/// By lines alone: a box after a list marker, outside a fence, a comment and the frontmatter.
fn boxes(text: &str) -> Vec<u64> {
    let (mut fence, mut lines) = (text.starts_with("---").then_some("---"), Vec::new());
    for (line, number) in text.lines().zip(1..).skip(usize::from(fence.is_some())) {
        let line = line.trim_start_matches([' ', '\t', '>']);
        let own = ["````", "```", "~~~"].into_iter().find(|fence| line.starts_with(fence));
        let own = own.or([("<!--", "-->"), ("%%", "%%")]
            .into_iter()
            .find(|(open, _)| line == *open)
            .map(|(_, close)| close));
        let item = line
            .strip_prefix(['-', '*', '+'])
            .or(line.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix(['.', ')']));
        let start: Vec<char> =
            item.filter(|item| item.starts_with(' ')).unwrap_or("").trim_start().chars().take(4).collect();
        match fence {
            Some(open) => fence = fence.filter(|_| !line.starts_with(open)),
            None if matches!(start[..], ['[', _, ']'] | ['[', _, ']', ' ']) => lines.push(number),
            None => fence = own,
        }
    }
    lines
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs MDHIVE_TEST_DATA")]
fn every_task_of_a_real_vault_is_listed_and_toggles_back_to_its_bytes() {
    let (_parent, root, server) = serve_real("tasks-demo");
    let (before, listed) = (read_tree(&root), server.all_pages("kb_list_tasks", json!({}), "tasks"));
    assert!(listed.len() > 500);
    let mut differing = Vec::new();
    for (path, body) in before.iter().filter(|(path, _)| path.ends_with(".md") && !path.starts_with('.')) {
        let own: Vec<u64> = listed
            .iter()
            .filter(|task| task["path"] == **path)
            .filter_map(|task| task["line"].as_u64())
            .collect();
        let expected = boxes(&String::from_utf8_lossy(body));
        differing.extend((own != expected).then(|| format!("{path}: {own:?} for {expected:?}")));
    }
    assert!(differing.is_empty(), "{differing:#?}");
    for task in listed.iter().filter(|task| {
        task["repeat"].is_null() && task["status"].is_null() && !task["raw"].as_str().unwrap().contains("[X]")
    }) {
        let there = server.call("kb_toggle_task", pinned(task, json!({"checked": task["checked"] == false})));
        assert_ne!(there["checked"], task["checked"]);
        server.call("kb_toggle_task", pinned(&there, json!({"checked": task["checked"]})));
    }
    assert!(read_tree(&root) == before);
}

#[test]
fn an_edit_spares_what_only_looks_like_part_of_the_task() {
    let world = World::start(Wiring::Stdio, &[], &["--toolsets", "all"]);
    let (due, doing) = (json!({"key": "due", "value": "2032-02-02"}), json!({"column": "doing"}));
    let cases = [
        ("- [ ] A\n\n > quote\n", "kb_delete_task", json!({}), Some("\n > quote\n")),
        ("- - [ ] A\n  - [ ] B\n", "kb_delete_task", json!({}), None),
        ("- [ ] A %% old\nsecret %%\n", "kb_delete_task", json!({}), None),
        (
            "- [/] `a #todo b` #todo\n",
            "kb_move_task",
            doing.clone(),
            Some("- [/] `a #todo b`\n  - status: doing\n"),
        ),
        (
            "- [ ] [[P 📅 2031-01-01]]\n  wraps\n",
            "kb_set_task_field",
            due,
            Some("- [ ] [[P 📅 2031-01-01]]\n  wraps\n  - due: 2032-02-02\n"),
        ),
        ("- [ ] A\n  - tags:\n    - x\n", "kb_set_task_field", json!({"key": "tags", "value": "z"}), None),
        (
            "---\nkanban-plugin: b\n---\n## To\n  - [ ] A\n## Doing\n- [ ] B\n",
            "kb_move_task",
            doing,
            Some("---\nkanban-plugin: b\n---\n## To\n## Doing\n- [ ] B\n- [ ] A\n"),
        ),
    ];
    for (text, tool, more, expected) in cases {
        world.write("t.md", text);
        let result = world.try_call(tool, pinned(&tasks(&*world, json!({}))[0], more));
        assert_eq!((result.is_ok(), &*world.on_disk("t.md")), (expected.is_some(), expected.unwrap_or(text)));
    }
}
