use super::*;

const MARKER: &str = "<!-- mdnest:00000000-0000-4000-8000-000000000000 -->\n";

fn notes(trial: &Trial, world: &World) {
    let status = |status| json!({"status": status});
    let failure = |tool, arguments| {
        trial.reply(tool, arguments)["result"]["content"][0]["text"].as_str().unwrap()[..20].to_owned()
    };
    trial.check("list_namespaces", json!({}), json!(["庭"]));
    trial.check("read_note", json!({"namespace": "庭", "path": "old.md"}), json!("old\n"));
    // The start of the SHA-256 of `abc`.
    let etag = "\"ba7816bf8f01cfea414140de5dae2223\"";
    trial.check(
        "write_note",
        json!({"path": "old.md", "content": "abc\n"}),
        json!({"status": "ok", "etag": etag}),
    );
    assert_eq!(world.on_disk("old.md"), format!("abc\n{MARKER}"));
    trial.check(
        "edit_note",
        json!({"path": "old.md", "old_string": "c", "new_string": "c nest"}),
        json!({"replacements": 1}),
    );
    trial.check(
        "edit_note",
        json!({"path": "old.md", "old_string": "nest", "new_string": "x"}),
        json!({"replacements": 1}),
    );
    trial.call("append_note", json!({"path": "old.md", "content": "y"}));
    assert_eq!(world.on_disk("old.md"), format!("abc x\ny\n{MARKER}"));
    trial.check("create_note", json!({"path": "d/new", "content": "axc"}), status("created"));
    trial.check(
        "edit_note",
        json!({"path": "d/new.md", "old_string": "x", "new_string": "b"}),
        json!({"status": "ok", "etag": etag, "replacements": 1}),
    );
    trial.check("append_note", json!({"path": "d/new.md", "content": "end"}), status("ok"));
    trial.check("prepend_note", json!({"path": "d/new.md", "content": "ABC"}), status("ok"));
    trial.check(
        "search_notes",
        json!({"query": "abc"}),
        json!([{"path": "d/new.md", "line": 1, "snippet": "ABC"}, {"path": "old.md"}]),
    );
    trial.check("search_notes", json!({"query": "mdnest"}), json!("No matches found."));
    trial.check("create_folder", json!({"path": "Z"}), status("created"));
    trial.check("move_item", json!({"from": "d/new.md", "to": "Z/new.md"}), status("moved"));
    trial.check("read_note", json!({"path": "Z/new.md"}), json!("ABC\nabc\nend"));
    trial.check("create_note", json!({"path": "d/other"}), status("created"));
    trial.call("create_note", json!({"path": "d"}));
    trial.call("move_item", json!({"from": "d", "to": "e"}));
    ["d.md", "e"]
        .iter()
        .for_each(|path| drop(trial.check("delete_item", json!({"path": path}), status("deleted"))));
    trial.check("list_tree", json!({}), json!({"name": "庭", "type": "folder", "children": [{"name": "Z", "type": "folder", "children": [{"name": "new.md", "type": "file", "path": "Z/new.md"}]}, {"name": "old.md"}]}));
    let failures = [
        ("write_note", json!({"path": "none.md", "content": "x"}), 404),
        ("write_note", json!({"path": "old.md", "content": ""}), 409),
        ("create_note", json!({"path": "old"}), 409),
        ("read_note", json!({"path": "../x"}), 400),
    ];
    failures.into_iter().for_each(|(tool, arguments, code)| {
        assert_eq!(failure(tool, arguments), format!("Error {code}: {{\"error\":\"")[..20])
    });
}

fn tasks(trial: &Trial) {
    trial.check("list_tasks", json!({}), json!({"board": {"version": 1, "columns": [{"id": "todo", "title": "To Do"}, {"id": "doing"}, {"id": "done", "done": true}]}, "tasks": null}));
    let shape = json!({"id": "<string>", "ref": "<string>", "path": "t.md", "line": 1, "raw": "- [ ] Paint", "text": "Paint", "checked": false, "column": "todo", "tags": ["diy"]});
    trial.check("create_task", json!({"note": "t.md", "title": "Paint", "tags": ["diy"]}), shape.clone());
    let pinned = |mut more: Value| {
        (more["path"], more["line"], more["raw"]) = ("t.md".into(), 1.into(), "- [ ] Paint".into());
        more
    };
    trial.check("edit_task", pinned(json!({"title": "Paint", "tags": ["diy"], "priority": "high"})), shape);
    trial.check(
        "set_task_field",
        pinned(json!({"key": "due", "value": "2031-05-01"})),
        json!({"due": "2031-05-01", "priority": "high"}),
    );
    trial.check(
        "move_task",
        pinned(json!({"column": "doing"})),
        json!({"column": "doing", "status": "doing"}),
    );
    assert_mentions(&trial.reply("move_task", pinned(json!({"column": "none"}))), &["Error 422"]);
    trial.call("append_note", json!({"path": "t.md", "content": "  - [ ] Sand\n"}));
    let step = trial.check(
        "search_tasks",
        json!({"global": true}),
        json!([{"namespace": "庭", "steps": [{"text": "Sand", "checked": false}]}]),
    )[0]["steps"][0]
        .take();
    trial.check(
        "toggle_task",
        json!({"path": "t.md", "line": step["line"], "raw": step["raw"], "checked": true}),
        json!({"checked": true, "step": true}),
    );
    trial.check("delete_task", pinned(json!({})), json!("<string>"));
    trial.check("search_tasks", json!({}), json!("No matching tasks."));
}

fn slides_and_drawings(trial: &Trial) {
    let confirm =
        |tool, arguments| assert_mentions(&trial.check(tool, arguments, json!("<string>")), &[".md"]);
    confirm("create_marp", json!({"path": "s", "slides": ["a", "b"]}));
    confirm("add_marp_slide", json!({"path": "s.md", "content": "c"}));
    confirm("edit_marp_slide", json!({"path": "s.md", "index": 1, "content": "A"}));
    confirm("move_marp_slide", json!({"path": "s.md", "from": 1, "to": 3}));
    confirm("delete_marp_slide", json!({"path": "s.md", "index": 1}));
    trial.check("read_marp_slide", json!({"path": "s.md", "index": 2}), json!("A"));
    trial.check("list_marp_slides", json!({"path": "s.md"}), json!({"frontmatter": "<string>", "count": 2, "slides": [{"index": 1, "firstLine": "c", "chars": 1}, {}]}));

    let path = "e.excalidraw.md";
    confirm("create_excalidraw", json!({"path": "e", "background": "#eeeeee"}));
    confirm(
        "draw_excalidraw",
        json!({"path": "e", "nodes": [{"id": "a"}, {"id": "b"}, {"id": "c"}], "edges": [{"from": "a", "to": "b"}]}),
    );
    let drawn = trial.call("read_excalidraw", json!({"path": path}));
    let id = |list: &str, index: usize| &drawn[list][index]["id"];
    confirm("edit_excalidraw_node", json!({"path": path, "id": id("nodes", 0), "text": "Oven", "x": 5}));
    confirm("edit_excalidraw_edge", json!({"path": path, "id": id("edges", 0), "text": "heats"}));
    confirm("delete_excalidraw_element", json!({"path": path, "id": id("nodes", 2)}));
    let (node, edge) = (
        json!({"shape": "rectangle", "x": 5, "y": "<number>", "width": 160, "height": 80, "text": "Oven"}),
        json!({"from": id("nodes", 0), "to": id("nodes", 1), "text": "heats"}),
    );
    trial.check("read_excalidraw", json!({"path": path}), json!({"background": "#eeeeee", "nodeCount": 2, "edgeCount": 1, "nodes": [node, {}], "edges": [edge]}));
}

#[test]
fn mdnest_s_33_tools_keep_their_contract() {
    for wiring in and_replicated([Wiring::Stdio, Wiring::Cluster]) {
        let world = World::start(wiring, &[("old.md", &format!("old\n{MARKER}"))], &["--profile", "mdnest"]);
        let trial = Trial::new(&*world);
        notes(&trial, &world);
        tasks(&trial);
        slides_and_drawings(&trial);
        trial.assert_called_all(33);
    }
}

#[test]
fn mdnest_s_variables_set_up_the_server() {
    let (world, port, token) = (
        World::prepare(Wiring::Http, &[], &[]),
        free_port().to_string(),
        format!("mdnest_{}", "a".repeat(64)),
    );
    let variables = [
        ("MCP_TRANSPORT", "streamable-http"),
        ("MCP_HTTP_PORT", &port),
        ("MCP_HTTP_PATH", "/notes"),
        ("MDNEST_TOKEN", &token),
        ("ENABLE_MARP", "false"),
        ("MCP_ALLOWED_REDIRECT_ORIGINS", "https://a.test"),
    ];
    let mut server = Process::start(
        world.command().args(["--profile", "mdnest", "--vault"]).arg(world.root()).envs(variables),
    );
    assert_eq!(server.address(), format!("127.0.0.1:{port}"));
    let client = Http::new(&server.address(), Some(&token));
    assert_eq!(client.send("GET", "/healthz", &[], "").body, "ok");
    assert_eq!(
        texts(
            &client.send("POST", "/notes", &[], &request("tools/list", json!({}))).json()["result"]["tools"],
            "name"
        )
        .len(),
        26
    );
    assert_mentions(&world.admin("audit"), &["client allow"]);
}

#[test]
fn a_tree_too_large_for_a_reply_is_cut() {
    let names: Vec<String> = (0..3000).map(|number| format!("{number}{}.md", "n".repeat(200))).collect();
    let files: Vec<(&str, &str)> = names.iter().map(|name| (&**name, "")).collect();
    let world = World::start(Wiring::Stdio, &files, &["--profile", "mdnest"]);
    let tree = Trial::new(&*world).check("list_tree", json!({}), json!({"truncated": true}));
    assert!(tree["children"].as_array().unwrap().len() > 1500);
}
