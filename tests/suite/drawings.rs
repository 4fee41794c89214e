//! Excalidraw drawings.

use std::path::Path;

use crate::clients::{node, succeed};
use crate::world::*;

const PATH: &str = "flow.excalidraw.md";

fn diagram() -> Value {
    let nodes = json!([
        {"id": "in", "text": "A request arrives", "shape": "ellipse"},
        {"id": "ok", "text": "Token valid?", "shape": "diamond", "backgroundColor": "#ffec99"},
        {"id": "run", "text": "Run the tool, and write what it did to the audit log"},
        {"id": "no", "text": "拒绝 401"},
        {"id": "alone", "text": "%% ^odd"},
    ]);
    let edges = json!([{"from": "in", "to": "ok"}, {"from": "ok", "to": "run", "text": "yes"}, {"from": "ok", "to": "no", "text": "no"},
        {"from": "no", "to": "in", "dashed": true, "text": "retry"}, {"from": "run", "to": "run"}]);
    json!({"path": "flow", "nodes": nodes, "edges": edges})
}

fn scene(file: &Path, flags: &[&str]) -> Value {
    serde_json::from_str(&succeed(node("drawing.mjs").arg(file).args(flags))).unwrap()
}

fn assert_apart(nodes: &[Value]) {
    let span = |node: &Value, at: &str, size: &str| {
        (node[at].as_f64().unwrap(), node[at].as_f64().unwrap() + node[size].as_f64().unwrap())
    };
    for (index, one) in nodes.iter().enumerate() {
        for other in &nodes[..index] {
            let overlaps = |(at, size)| {
                span(one, at, size).0 < span(other, at, size).1
                    && span(other, at, size).0 < span(one, at, size).1
            };
            assert!(![("x", "width"), ("y", "height")].into_iter().all(overlaps), "{one} {other}");
        }
    }
}

#[test]
fn a_diagram_is_drawn_read_and_edited() {
    with_all_tools(&[("plain.excalidraw.md", "words")], |world| {
        let drawn = world.call("kb_draw_excalidraw", diagram());
        let id = |name: &str| drawn["nodes"][name].clone();
        let read = || world.call("kb_read_excalidraw", json!({"path": PATH}));
        assert_eq!(texts(&read()["nodes"], "text"), texts(&diagram()["nodes"], "text"));
        assert_eq!([&read()["edges"][1]["from"], &read()["edges"][1]["to"]], [&id("ok"), &id("run")]);
        assert_eq!(world.search("arrives"), [PATH]);

        let more = json!({"path": PATH, "mode": "append", "nodes": [{"id": "x"}], "edges": [{"from": id("run"), "to": "x"}]});
        world.call("kb_draw_excalidraw", more);
        assert_apart(read()["nodes"].as_array().unwrap());
        world.call(
            "kb_edit_excalidraw_node",
            json!({"path": PATH, "id": id("in"), "text": "A call", "x": -900}),
        );
        world
            .call("kb_edit_excalidraw_edge", json!({"path": PATH, "id": drawn["edges"][3], "text": "again"}));
        world.call("kb_delete_excalidraw_element", json!({"path": PATH, "id": id("ok")}));
        let after = read();
        assert_eq!(
            json!([
                after["nodeCount"],
                after["edgeCount"],
                after["nodes"][0]["text"],
                after["edges"][0]["text"]
            ]),
            json!([5, 3, "A call", "again"])
        );
        assert!(!world.on_disk(PATH).contains("Token valid? ^"));

        let before = world.tree();
        let stray = json!({"path": PATH, "nodes": [{"id": "a"}], "edges": [{"from": "a", "to": "ghost"}]});
        assert_mentions(&world.refused("InvalidArgs", "kb_draw_excalidraw", stray), &["ghost"]);
        world.refused("InvalidArgs", "kb_draw_excalidraw", json!({"path": "plain", "nodes": [{"id": "a"}]}));
        world.refused("Conflict", "kb_create_excalidraw", json!({"path": "flow"}));
        assert!(world.tree() == before);
    });
}

#[test]
fn the_nodes_of_any_graph_do_not_overlap() {
    let (world, mut random) =
        (World::start(Wiring::Stdio, &[], &["--toolsets", "all"]), fastrand::Rng::with_seed(8));
    for count in 1..25 {
        let nodes: Vec<Value> = (0..count)
            .map(|id| json!({"id": id.to_string(), "text": "word ".repeat(random.usize(..30))}))
            .collect();
        let edges: Vec<Value> = (0..random.usize(..count * 2)).map(|_| json!({"from": random.usize(..count).to_string(), "to": random.usize(..count).to_string()})).collect();
        world.call("kb_draw_excalidraw", json!({"path": PATH, "nodes": nodes, "edges": edges}));
        let nodes = world.all_pages("kb_read_excalidraw", json!({"path": PATH}), "nodes");
        assert_eq!(nodes.len(), count);
        assert_apart(&nodes);
    }
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs Chromium and Excalidraw: use tests/run")]
fn excalidraw_restores_every_element_with_its_bindings() {
    let world = World::start(Wiring::Stdio, &[], &["--toolsets", "all"]);
    world.call("kb_draw_excalidraw", diagram());
    let [own, restored] =
        [&[][..], &["--restore"]].map(|flags| scene(&world.root().join(PATH), flags)["elements"].take());
    assert_eq!(own.as_array().unwrap().len(), 18);
    for field in ["id", "isDeleted", "x", "y", "text", "containerId", "points"] {
        assert_eq!(column(&own, field), column(&restored, field), "{field}");
    }
    for arrow in restored.as_array().unwrap().iter().filter(|element| element["type"] == "arrow") {
        for end in ["startBinding", "endBinding"] {
            let node = restored
                .as_array()
                .unwrap()
                .iter()
                .find(|node| node["id"] == arrow[end]["elementId"])
                .unwrap();
            assert!(node["boundElements"].as_array().unwrap().iter().any(|bound| bound["id"] == arrow["id"]));
        }
    }
}

#[test]
#[cfg_attr(not(all(test_tools, test_data)), ignore = "needs Node and MDHIVE_TEST_DATA: use tests/run")]
fn real_drawings_read_and_keep_all_else_through_an_edit() {
    let (_parent, root, server) = serve_real("special");
    let drawings: Vec<String> =
        server.listed().into_iter().filter(|path| path.starts_with("excalidraw/")).collect();
    assert!(drawings.len() >= 10);
    let around_scene = |file: &Path| {
        let text = std::fs::read_to_string(file).unwrap();
        let (before, rest) = text.rsplit_once("# Drawing").unwrap();
        [before, rest.trim_start().lines().next().unwrap(), rest.rsplit("```").next().unwrap()]
            .map(str::to_owned)
    };
    for path in drawings {
        let (file, read) =
            (root.join(&path), |list| server.all_pages("kb_read_excalidraw", json!({"path": path}), list));
        let (before, text) = (scene(&file, &[]), around_scene(&file));
        let shown = ["nodes", "others", "edges"].map(read);
        let drawn = server.call(
            "kb_draw_excalidraw",
            json!({"path": path, "mode": "append", "nodes": [{"id": "new", "text": "zqnew"}]}),
        );
        let mut after = scene(&file, &[]);
        let added =
            after["elements"].as_array_mut().unwrap().split_off(before["elements"].as_array().unwrap().len());
        assert!(added.len() == 2 && after == before, "{path}");
        let entry = format!("zqnew ^{}", added[1]["id"].as_str().unwrap());
        assert_eq!(around_scene(&file)[0].contains(&entry), text[0].contains("# Text Elements"), "{path}");
        server.call("kb_delete_excalidraw_element", json!({"path": path, "id": drawn["nodes"]["new"]}));
        assert_eq!((around_scene(&file), ["nodes", "others", "edges"].map(read)), (text, shown), "{path}");
    }
}
