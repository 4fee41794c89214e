//! Search: syntax, scripts, ranking and freshness.

use crate::world::*;

#[test]
fn punctuation_and_operators_mean_what_people_expect() {
    let files = [
        ("a.md", "ZX-81b v7.3.1 o'clock in/out max_len 10:45\n"),
        ("b.md", "ZX only\n"),
        ("k/c.md", "---\nStatus: In progress\ntags: [tea]\n---\ncopper kettle, running\n"),
        ("k/d.md", "kettle of copper #tea/green Crème\n"),
    ];
    let (a, b, c, d) = ("a.md", "b.md", "k/c.md", "k/d.md");
    let cases: [(&str, &[&str]); 25] = [
        ("ZX -only", &[a]),
        ("ZX NOT only", &[a]),
        ("\"only", &[b]),
        ("only OR", &[b]),
        ("(", &[]),
        ("*", &[]),
        ("copper kettle zeppelin", &[c, d]),
        ("copper +zeppelin", &[]),
        ("\"copper kettle\"", &[c]),
        ("kettles AND runs", &[c]),
        ("\"copper kettle\" OR \"zx only\"", &[b, c]),
        ("(only OR creme) AND zx", &[b]),
        ("CRÈME", &[d]),
        ("kett*", &[c, d]),
        ("runnin*", &[c]),
        ("tag:tea", &[c, d]),
        ("tag:#TEA/green", &[d]),
        ("tag:tea running", &[c]),
        ("kettle -tag:tea/green", &[c]),
        ("path:K/ -running", &[d]),
        ("zx path:b", &[b]),
        ("[status:progress]", &[c]),
        ("[status:done]", &[]),
        ("-kettle", &[a, b]),
        ("ZX -\"zx only\"", &[a]),
    ];
    everywhere(&files, |world| {
        for word in files[0].1.split_whitespace() {
            assert_eq!([world.search(word), world.search(&format!("\"{word}\""))], [[a], [a]], "{word}");
        }
        cases.iter().for_each(|(query, paths)| assert_eq!(world.matches(query), *paths, "{query}"));
        assert_mentions(
            &world.refused("InvalidArgs", "kb_search", json!({"query": "x".repeat(2049)})),
            &["2048"],
        );
    });
}

#[test]
fn scripts_without_spaces_are_searchable() {
    let files = [
        ("j.md", "明日は図書館で勉強する\n"),
        ("k.md", "도서관에서 만나요\n"),
        ("t.md", "ฉันไปห้องสมุดทุกวัน"),
        ("r.md", "Библиотека"),
        ("z.md", "用Obsidian写笔记"),
    ];
    everywhere(&files, |world| {
        let cases = [
            ("図書館", "j"),
            ("勉強", "j"),
            ("館", "j"),
            ("\"図書館で\"", "j"),
            ("도서관", "k"),
            ("ห้องสมุด", "t"),
            ("БИБЛИОТЕКА", "r"),
            ("obsidian笔记", "z"),
        ];
        cases
            .iter()
            .for_each(|(query, name)| assert_eq!(world.search(query), [format!("{name}.md")], "{query}"));
        assert!(world.search("\"図館\"").is_empty());
    });
}

#[test]
fn a_hit_shows_the_best_passage_as_a_true_substring() {
    let awkward = format!("{} heron {}", "İ".repeat(300), "🪿".repeat(300));
    let long = format!(
        "---\nk: v\n---\n# Top\nan otter\n\n{}## Banks\n\nno\nthe otter holt\n",
        "filler words here\n\n".repeat(200)
    );
    everywhere(&[("u.md", &awkward), ("long.md", &long)], |world| {
        let snippet =
            texts(&world.call("kb_search", json!({"query": "HERON"}))["results"], "snippet").remove(0);
        assert!(snippet.contains("heron") && awkward.contains(&snippet), "{snippet}");
        let found = world.call("kb_search", json!({"query": "otter holt", "per_note": 5, "full": true}));
        assert_eq!(
            (column(&found["results"], "line"), column(&found["results"], "heading")),
            (json!([410, 5]), json!(["Banks", "Top"]))
        );
        assert_eq!(
            (&found["total"], &found["results"][0]["content"]),
            (&json!(1), &json!("## Banks\n\nno\nthe otter holt"))
        );
        assert_ne!(found["results"][0]["handle"], found["results"][1]["handle"]);
    });
}

#[test]
fn names_headings_and_having_every_word_rank_higher() {
    let files = [
        ("body.md", "text about the tide table here"),
        ("heading.md", "# Tide table\ntext about the here"),
        ("one.md", "tide tide tide tide"),
        ("Tide table.md", "nothing of the kind"),
        ("alias.md", "---\naliases: [Tide table]\n---\nnothing"),
        ("other.md", "a table"),
    ];
    everywhere(&files, |world| {
        assert_eq!(
            world.search("tide table")[..5],
            ["Tide table.md", "alias.md", "heading.md", "body.md", "one.md"]
        )
    });
}

#[test]
fn tags_are_found_nested_and_in_any_case() {
    let files = [
        ("a.md", "x\n\n#Farm/hens #farm/pigs\n"),
        ("b.md", "---\ntags:\n  - farm\n---\n"),
        ("c.md", "#farmer #old/farm #畑\n"),
    ];
    everywhere(&files, |world| {
        let tagged = |tag| {
            texts(
                &world.all_pages("kb_search_by_tag", json!({"tag": tag, "limit": 1}), "results").into(),
                "page_path",
            )
        };
        assert_eq!(
            [tagged("farm"), tagged("#FARM/hens"), tagged("畑")],
            [&["a.md", "b.md"][..], &["a.md"], &["c.md"]]
        );
        assert_eq!(world.call("kb_search_by_tag", json!({"tag": "farm"}))["results"][0]["line"], 3);
    });
}

#[test]
fn a_search_sees_every_write_before_it() {
    everywhere(&[], |world| {
        world.write("a.md", "newt [[b]]\n");
        assert_eq!(world.search("newt"), ["a.md"]);
        world.write("a.md", "toad [[b]]\n");
        assert_eq!((world.search("newt").len(), world.search("toad").len()), (0, 1));
        world.call("kb_delete_page", json!({"path": "a.md"}));
        assert!(world.search("toad").is_empty());
        assert_eq!(world.call("kb_backlinks", json!({"path": "b"}))["backlinks"], json!([]));
    });
}

#[test]
fn results_page_completely_and_default_lists_stay_small() {
    let text = format!("pebble #stone [[hub]] {}", "padding words ".repeat(60));
    let paths: Vec<String> =
        (0..500).map(|number| format!("a rather long folder name/note number {number:03}.md")).collect();
    let files: Vec<_> =
        paths.iter().map(|path| (path.as_str(), text.as_str())).chain([("hub.md", "")]).collect();
    everywhere(&files, |world| {
        assert_eq!(
            texts(&world.all_pages("kb_search", json!({"query": "pebble"}), "results").into(), "page_path"),
            paths
        );
        assert_eq!(
            world
                .all_pages("kb_search", json!({"query": "pebble", "limit": 1000, "full": true}), "results")
                .len(),
            500
        );
        assert_eq!(world.all_pages("kb_graph", json!({"path": "hub"}), "edges").len(), 500);
        assert!(
            world.exchange(&tool_call("kb_search", json!({"query": "pebble", "limit": 10}))).len() <= 9000
        );
        let lists = [
            ("kb_list_pages", json!({})),
            ("kb_graph", json!({})),
            ("kb_query", json!({"select": ["file.links"]})),
            ("kb_grep", json!({"pattern": "pebble"})),
            ("kb_search", json!({"query": "pebble"})),
            ("kb_backlinks", json!({"path": "hub"})),
            ("kb_search_by_tag", json!({"tag": "stone"})),
        ];
        for (tool, arguments) in lists {
            assert!(world.exchange(&tool_call(tool, arguments)).len() < 100_000, "{tool}");
        }
    });
}

/// Enough edits to fill segments, merge them and replace notes in them.
#[test]
fn an_index_kept_up_by_edits_answers_like_one_built_afresh() {
    let words = [
        "otter",
        "running",
        "runs",
        "holt",
        "#tag",
        "図書館",
        "[[n3]]",
        "[[n7|x]]",
        "\n# Head\n",
        "n5",
        "\n\n",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    let mut world = World::start(Wiring::Stdio, &[], &[]);
    for step in 0..2400 {
        let path = format!("n{}.md", random.usize(..900));
        let text: Vec<&str> = (0..random.usize(1..30)).map(|_| words[random.usize(..words.len())]).collect();
        match random.u8(..8) {
            0 => drop(world.try_call("kb_delete_page", json!({"path": path}))),
            _ => {
                world.write(&path, &format!("{} step{step}", text.join(" ")));
                assert_eq!(world.search(&format!("step{step}")), [path]);
            }
        }
    }
    let answers = |world: &World| {
        let queries = ["otter holt", "\"running holt\"", "runn*", "tag:tag -otter", "図書 head"];
        let searches = queries.map(|query| ("kb_search", json!({"query": query, "limit": 300})));
        let others = [
            ("kb_backlinks", json!({"path": "n5", "limit": 500})),
            ("kb_graph", json!({"path": "n3", "limit": 500})),
            ("kb_list_pages", json!({})),
        ];
        searches
            .into_iter()
            .chain(others)
            .map(|(tool, arguments)| world.try_call(tool, arguments))
            .collect::<Vec<_>>()
    };
    let kept_up = answers(&world);
    assert!(kept_up[0].as_ref().unwrap()["total"].as_u64() > Some(300));
    world.restart();
    assert!(answers(&world) == kept_up, "after a restart");
    world.call("kb_reindex", json!({"mode": "rebuild"}));
    assert!(answers(&world) == kept_up, "after a rebuild");
}
