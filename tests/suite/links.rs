//! Links, backlinks and the graph.

use crate::world::*;

fn targets(world: &World, path: &str) -> Value {
    column(&world.read(path)["links"], "path")
}

fn backlinks(world: &World, path: &str) -> Vec<(String, u64, bool)> {
    let found = world.all_pages("kb_backlinks", json!({"path": path, "limit": 2}), "backlinks");
    let read = |link: Value| {
        serde_json::from_value(json!([link["source_page"], link["line"], link["is_linked"]])).unwrap()
    };
    found.into_iter().map(read).collect()
}

#[test]
fn a_shared_name_resolves_as_in_obsidian_and_follows_new_files() {
    let files = [
        ("sea/Chart.md", ""),
        ("inland/Chart.md", ""),
        ("inland/a.md", "[[Chart]]\n"),
        ("misc/b.md", "[[Chart]]\n"),
    ];
    everywhere(&files, |world| {
        assert_eq!(
            [targets(world, "inland/a.md"), targets(world, "misc/b.md")],
            [json!(["inland/Chart.md"]), json!(["sea/Chart.md"])]
        );
        let resolved = world.call("kb_resolve_link", json!({"target": "Chart", "from": "inland/a.md"}));
        assert_eq!(resolved["candidates"], json!(["inland/Chart.md", "sea/Chart.md"]));
        let linkers = |path| {
            texts(
                &world.call("kb_backlinks", json!({"path": path, "include_unlinked": false}))["backlinks"],
                "source_page",
            )
        };
        assert_eq!(linkers("sea/Chart"), ["misc/b.md"]);
        world.write("Chart.md", "");
        assert_eq!(linkers("Chart.md"), ["inland/a.md", "misc/b.md"]);
        assert!(linkers("sea/Chart.md").is_empty());
        world.call("kb_delete_page", json!({"path": "Chart.md"}));
        assert_eq!(linkers("inland/Chart.md"), ["inland/a.md"]);
    });
}

#[test]
fn every_form_of_link_is_understood() {
    let canvas = r#"{"nodes": [{"type": "file", "file": "lib/Red Ink.md"}, {"type": "text", "text": "see\n[[Flour]]"}]}"#;
    let files = [
        ("Rig v2.5.md", "---\naliases: [Mast]\n---\n"),
        ("0815.md", "---\ntitle: 3.10\n---\n"),
        ("rope.png", ""),
        ("Flour.md", ""),
        ("Movies.base", ""),
        ("lib/Red Ink.md", ""),
        ("Mo\u{308}we.md", "gull\n"),
        ("board.canvas", canvas),
    ];
    let cases = [
        (
            "[[Rig v2.5]] [[rig V2.5.md]] ![[rope.png|80]] [[rope]] [[Mast]]",
            json!(["Rig v2.5.md", "Rig v2.5.md", "rope.png", null, null]),
        ),
        (
            "[[0815]] [[3.10]] ![[Movies.base#Last seen]] [[M\u{f6}we]]",
            json!(["0815.md", null, "Movies.base", "M\u{f6}we.md"]),
        ),
        ("| x |\n|---|\n| [[Flour\\|rye]] |\n", json!(["Flour.md"])),
        (
            "[a](Red%20Ink.md) [b](lib/Red%20Ink.md) [c](../lib/Red%20Ink.md) [d](https://example.org/Red%20Ink.md)",
            json!(vec!["lib/Red Ink.md"; 3]),
        ),
        (
            "`[[Flour]]` <!-- [[Flour]] --> $[[Flour]]$\n\n````\n```\n[[Flour]]\n```\n````\n\n%% [[0815]] %%",
            json!(["0815.md"]),
        ),
        (
            "---\nnear: \"[[Flour]]\"\n---\n## See [[0815|this]]\nup:: [[#See this]]\n",
            json!(["Flour.md", "0815.md", "x/s.md"]),
        ),
    ];
    everywhere(&files, |world| {
        for (text, paths) in &cases {
            world.write("x/s.md", text);
            assert_eq!(&targets(world, "x/s.md"), paths, "{text}");
        }
        assert_eq!(targets(world, "board.canvas"), json!(["lib/Red Ink.md", "Flour.md"]));
        assert_eq!(backlinks(world, "Flour"), [("board.canvas".into(), 1, true), ("x/s.md".into(), 2, true)]);

        let by_alias = world.call("kb_resolve_link", json!({"target": "[[mast]]"}));
        assert_eq!(
            (&by_alias["resolved"]["path"], &by_alias["matched_by"]),
            (&json!("Rig v2.5.md"), &json!("alias"))
        );
        assert_mentions(
            &world.write("x/s.md", "[[Mast]] ![[rope.png]]")["links"][0]["hint"],
            &["alias", "Rig v2.5.md"],
        );
        assert_eq!(backlinks(world, "rope.png"), [("x/s.md".into(), 1, true)]);
        assert_eq!(world.call("kb_resolve_link", json!({"target": "Nowhere"}))["unresolved"], true);
    });
}

#[test]
fn fragments_and_late_targets_resolve_and_mentions_are_whole_words() {
    let files = [
        ("s.md", "# Up\n[[#Up]] [[Attic#^b-2]]\nthe attic stairs\nattics, `my_attic`\n_The loft_ too\n"),
        ("Week.md", "# Mon\n## Log\na\n# Tue\n## Log\nb\n"),
        ("zh.md", "我的Attic很小\n"),
    ];
    everywhere(&files, |world| {
        let line = |target, from| {
            world.call("kb_resolve_link", json!({"target": target, "from": from}))["line"].clone()
        };
        assert_eq!([line("Week#Tue#Log", "s"), line("Week#Log", "s"), line("#Up", "s")], [5, 2, 1]);
        assert_eq!(targets(world, "s.md"), json!(["s.md", null]));
        assert_eq!(backlinks(world, "Attic")[0], ("s.md".into(), 2, true));
        world.write("Attic.md", "---\naliases: the loft\n---\ntrunk ^b-2\n\nattic\n");
        assert_eq!(line("Attic#^b-2", "s"), 4);
        let expected = [("s.md", 2, true), ("s.md", 3, false), ("s.md", 5, false), ("zh.md", 1, false)];
        assert_eq!(
            backlinks(world, "Attic.md"),
            expected.map(|(path, line, linked)| (path.to_owned(), line, linked))
        );
        assert_eq!(
            world.call("kb_backlinks", json!({"path": "Attic"}))["backlinks"][1]["context"],
            "the attic stairs"
        );
    });
}

#[test]
fn the_graph_is_nearest_first_and_pages_without_loss() {
    let files = [
        ("a.md", "[[b]] [[b]] [[gone]] #t"),
        ("b.md", "[[c]] [[a]]"),
        ("c.md", "[[d]]"),
        ("d.md", ""),
        ("in.md", "[[a]]"),
        ("lone.md", ""),
    ];
    everywhere(&files, |world| {
        let ids = |arguments| texts(&world.call("kb_graph", arguments)["nodes"], "id");
        assert_eq!(ids(json!({"path": "a"})), ["a", "b", "in", "c"]);
        assert_eq!(ids(json!({"path": "a.md", "direction": "out", "depth": 5})), ["a", "b", "c", "d"]);
        assert_eq!(ids(json!({"path": "c", "direction": "in", "depth": 1})), ["c", "b"]);
        let whole = world.call("kb_graph", json!({}));
        assert_eq!(
            (&whole["node_count"], &whole["edge_count"], &whole["vault_path"]),
            (&json!(6), &json!(5), &json!("庭"))
        );
        assert_eq!((&whole["nodes"][0]["tags"], &whole["nodes"][0]["degree"]), (&json!(["t"]), &json!(1)));
        assert_eq!(Value::from(world.all_pages("kb_graph", json!({"limit": 2}), "edges")), whole["edges"]);
        world.refused("NotFound", "kb_graph", json!({"path": "gone"}));
    });
}

#[test]
fn suggestions_are_ranked_and_forgive_a_typo() {
    let files = [
        ("Harbour.md", "#boats/sail #boats"),
        ("x/Old harbour maps.md", "#boats"),
        ("Harbours of Norway.md", ""),
        ("k.md", "---\ntitle: Kayak log\naliases: [Paddling]\n---\n"),
    ];
    everywhere(&files, |world| {
        let suggest = |query, kind, field| {
            texts(&world.call("kb_autocomplete", json!({"query": query, "kind": kind}))["items"], field)
        };
        assert_eq!(
            suggest("harbour", "page", "detail"),
            ["Harbour.md", "Harbours of Norway.md", "x/Old harbour maps.md"]
        );
        assert_eq!(suggest("habrour", "page", "detail")[0], "Harbour.md");
        assert_eq!(
            [suggest("padd", "page", "text"), suggest("kayak", "backlink", "text")],
            [["Kayak log"], ["k"]]
        );
        assert_eq!(suggest("#Boa", "tag", "text"), ["boats", "boats/sail"]);
        assert!(suggest("zeppelin", "page", "text").is_empty());
    });
}

#[test]
fn a_backlink_s_context_is_the_same_from_anywhere_in_a_long_note() {
    let line = |number: usize| format!("{}[[t]]{}\n", "庭".repeat(number % 90), "é".repeat(number % 70));
    let (long, utf16) = ((0..300).map(line).collect::<String>(), "\u{feff}");
    let short: Vec<(String, String)> =
        (0..300).map(|number| (format!("s/{number:03}.md"), line(number))).collect();
    let files: Vec<(&str, &str)> =
        short.iter().map(|(path, text)| (&**path, &**text)).chain([("long.md", &*long)]).collect();
    everywhere(&files, |world| {
        world.put(
            "wide.md",
            (utf16.to_owned() + &long).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
        );
        let contexts = eventually("every backlink", || {
            let found = world.all_pages("kb_backlinks", json!({"path": "t", "limit": 7}), "backlinks");
            Some(texts(&found.into(), "context")).filter(|contexts| contexts.len() == 900)
        });
        assert_eq!(contexts[..300], contexts[300..600]);
        assert_eq!(contexts[..300], contexts[600..]);
        assert_eq!(world.read("long.md")["content"], long);
    });
}

#[test]
fn a_write_s_reply_is_what_a_read_then_gives() {
    everywhere(&[("b.md", "")], |world| {
        for text in
            ["[[b]] [[My-Note]] [[none]]", "---\naliases: [Foo]\n---\n[[Foo]]", "[[Foo]]", "[[My Note]]"]
        {
            let written = world.write("My-Note.md", text);
            let read = world.read("My-Note.md");
            read.as_object()
                .unwrap()
                .iter()
                .for_each(|(name, value)| assert_eq!(written[name], *value, "{text}"));
        }
    });
}

#[test]
fn in_a_large_vault_the_best_suggestions_come_from_every_part_of_it() {
    let mut world = World::prepare(Wiring::Stdio, &[], &[]);
    let wanted = ["z/heron.md", "a/herons.md", "m/grey heron.md", "n/herno.md"];
    let others =
        (b'a'..=b'z').flat_map(|folder| (0..100).map(move |note| format!("{}/{note}.md", folder as char)));
    others.chain(wanted.map(str::to_owned)).for_each(|path| put(&world.root(), &path, ""));
    world.start();
    for limit in [2, 10] {
        let found = world.call("kb_autocomplete", json!({"query": "heron", "kind": "page", "limit": limit}));
        assert_eq!(texts(&found["items"], "detail"), wanted[..limit.min(4)]);
    }
}
