//! Reading notes as people really save them.

use crate::world::*;

#[test]
fn properties_read_as_they_were_meant() {
    let cases = [
        ("", json!({})),
        ("---\nk: 1\n---", json!({"k": 1})),
        ("---\r\nstage: raw\r\n---\r\nup\r\n", json!({"stage": "raw"})),
        ("\u{feff}---\nn: 1\n---\n# Top\n", json!({"n": 1})),
        (
            "---\n# shelf\nmade: 2031-02-03\nlot: 0042\nlid: tin # swap\n---\n",
            json!({"made": "2031-02-03", "lot": "0042", "lid": "tin"}),
        ),
        ("---\nday: \"{{date}}\"\nwho: <% ask() %>\n---\n", json!({"day": "{{date}}", "who": "<% ask() %>"})),
        ("---\nday: {{date}}\nkind: log\n---\n", json!({"day": "{{date}}", "kind": "log"})),
        ("---\ntitle: 3.10\n---\n", json!({"title": "3.10"})),
        ("---\n{\"tags\": [\"reef\"], \"depth\": 9}\n---\n", json!({"tags": ["reef"], "depth": 9})),
        ("---\njust prose\n", json!({})),
    ];
    everywhere(&[], |world| {
        for (text, properties) in &cases {
            world.put("a.md", text);
            let note = world.read("a.md");
            assert_eq!(
                (&note["content"], &note["frontmatter"], &note["warnings"]),
                (&json!(text), properties, &json!([]))
            );
        }
    });
}

#[test]
fn broken_yaml_is_read_and_searched_but_not_edited() {
    let bomb = (1..30).fold("---\na0: &a0 [x, x]\n".to_owned(), |text, n| {
        text + &format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)
    }) + "---\nwalrus\n";
    let files = [
        ("Bad.md", "---\nsizes: [1, 2\nhue: teal\n---\nwalrus\n"),
        ("Twice.md", "---\nhue: red\nhue: blue\n---\nwalrus\n"),
        ("At.md", "---\nwho:\n- @name\n---\nwalrus\n"),
        ("Bomb.md", &bomb),
    ];
    everywhere(&files, |world| {
        assert_eq!(world.search("walrus").len(), 4);
        assert_mentions(&world.read("Twice.md")["warnings"], &["hue"]);
        for (path, text) in files {
            let note = world.read(path);
            assert_eq!((&note["content"], &note["frontmatter"]), (&json!(text), &json!({})));
            assert_mentions(&note["warnings"], &["YAML"]);
            assert_mentions(
                &world.refused("InvalidArgs", "kb_add_tag", json!({"path": path, "tag": "x"})),
                &["YAML"],
            );
            assert_eq!(world.on_disk(path), text);
        }
    });
}

#[test]
fn other_encodings_are_read_with_a_warning_and_never_damaged() {
    everywhere(&[], |world| {
        let wide: Vec<u8> = "\u{feff}# Möwe\ngull\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        world.put("Latin.md", b"n\xe9 gull\n");
        world.put("Wide.md", &wide);
        let (latin, before) = (world.read("Latin.md"), world.tree());
        assert_mentions(&latin["warnings"], &["UTF-8"]);
        assert_eq!(world.read("Wide.md")["content"], "# Möwe\ngull\n");
        assert_mentions(&world.write("Mac.md", "---\rk: 1\r---\r")["warnings"], &["CR alone"]);
        world.call("kb_delete_page", json!({"path": "Mac.md"}));
        assert_eq!(world.matches("gull"), ["Latin.md", "Wide.md"]);
        for path in ["Latin.md", "Wide.md"] {
            world.refused("InvalidArgs", "kb_add_tag", json!({"path": path, "tag": "x"}));
        }
        world.refused(
            "InvalidArgs",
            "kb_write_page",
            json!({"path": "Latin.md", "content": latin["content"]}),
        );
        assert_eq!(world.tree(), before);
    });
}

#[test]
fn a_section_is_found_by_heading_or_chain() {
    let files = [
        ("Trip.md", "# Trip\n## Żagle\nmain\n\n## Food\nrice\n"),
        ("Week.md", "# Mon\n## Log\na\n# Tue\n## Log\nb\n"),
        ("Run.md", "## Prep\n~~~\n## fake\n~~~\n### Sub\ns\n## End\ne\n"),
        ("Old.md", "---\nk: v\n---\nBirds\n=====\n\nWrens\n-----\n- nest\n---\n"),
    ];
    everywhere(&files, |world| {
        let section = |path, name| json!({"path": path, "section": name});
        let text = |path, name| world.call("kb_get_page", section(path, name))["content"].clone();
        for name in ["Żagle", "## Żagle", "Trip#Żagle", "żAGLE"] {
            assert_eq!(text("Trip.md", name), "## Żagle\nmain\n\n");
        }
        assert_eq!(text("Week.md", "Tue#Log"), "## Log\nb\n");
        assert_eq!(text("Run.md", "Prep"), "## Prep\n~~~\n## fake\n~~~\n### Sub\ns\n");
        assert_mentions(
            &world.refused("InvalidArgs", "kb_get_page", section("Week.md", "Log")),
            &["line 2", "line 5"],
        );
        let headings = |path| {
            world.refused("NotFound", "kb_get_page", section(path, "Fuel"))["data"]["candidates"].clone()
        };
        assert_eq!(headings("Run.md"), json!(["Prep", "Sub", "End"]));
        assert_eq!(headings("Old.md"), json!(["Birds", "Wrens"]));
        assert_eq!(
            world.call("kb_get_page", json!({"path": "Old.md", "lines": "4-5"}))["content"],
            "Birds\n=====\n"
        );
        for lines in ["0-2", "5-4", "99", "ten"] {
            world.refused("InvalidArgs", "kb_get_page", json!({"path": "Old.md", "lines": lines}));
        }
    });
}

#[test]
fn tags_are_what_obsidian_takes_for_tags() {
    let cases = [
        ("---\ntags: [fern, 77]\n---\n", json!(["fern"])),
        ("---\ntags: clay, slip\n---\n", json!(["clay", "slip"])),
        ("---\ntag: clay\nnote: \"#slip\"\n---\n", json!([])),
        ("---\ntags:\n  -\n  - a\n---\n#0🌲 #畑\n", json!(["a", "0🌲", "畑"])),
        (
            "#204060 `#c0ffee` <b style=\"color: #abc\">x</b> https://example.org/p#part [t](#spot) [[N#Head]] F#m \\#esc #b2b, #bada55\n",
            json!(["b2b", "bada55"]),
        ),
        (
            "`#ta`\n\n~~~\n#tb\n~~~\n\n$[[C]] #tc$\n\n$$\n#td\n$$\n\n%% #te %%\n\nPay $4 for [[F]] or $5. #tf\n",
            json!(["te", "tf"]),
        ),
    ];
    everywhere(&[], |world| {
        cases.iter().for_each(|(text, tags)| assert_eq!(&world.write("a.md", text)["tags"], tags, "{text}"))
    });
}

#[test]
fn a_long_note_comes_in_parts_that_join_to_its_bytes() {
    let lines = format!("# All\n{}zenith\n", "filler \"text\" [[link]]\n".repeat(60_000));
    let one_line = "é\u{1}\"".repeat(200_000);
    everywhere(&[("Big.md", &lines), ("Line.md", &one_line)], |world| {
        let first = world.read("Big.md");
        assert_eq!(first["truncated"], true);
        world.refused(
            "InvalidArgs",
            "kb_write_page",
            json!({"path": "Big.md", "content": "x", "expected_revision": first["revision"]}),
        );
        assert!(world.whole_text(json!({"path": "Big.md", "section": "All"})) == lines);
        assert!(world.whole_text(json!({"path": "Line.md"})) == one_line);
        assert_eq!(world.call("kb_search", json!({"query": "zenith"}))["results"][0]["line"], 60_002);
        assert_eq!(world.call("kb_add_tag", json!({"path": "Big.md", "tag": "x"}))["truncated"], true);
    });
}

#[test]
fn listing_never_skips_or_repeats_an_unchanged_note() {
    let paths: Vec<String> =
        (0..45).map(|number| format!("{}/{number:02}.md", ["a", "ab", "a b"][number % 3])).collect();
    let files: Vec<_> = paths
        .iter()
        .map(|path| (path.as_str(), "x"))
        .chain([("a/pic.png", ""), (".trash/old.md", "")])
        .collect();
    everywhere(&files, |world| {
        let first = world.call("kb_list_pages", json!({"limit": 10}));
        world.write("new.md", "n");
        let rest =
            world.all_pages("kb_list_pages", json!({"limit": 7, "cursor": first["next_cursor"]}), "pages");
        let mut seen = [texts(&first["pages"], "path"), texts(&rest.into(), "path")].concat();
        seen.sort();
        assert_eq!(seen, world.listed()[..45]);
        assert_eq!(world.call("kb_list_pages", json!({}))["pages"][0]["path"], "new.md");
        for sort in ["path", "modified"] {
            assert_eq!(
                world
                    .all_pages("kb_list_pages", json!({"folder": "a/", "sort": sort, "limit": 4}), "pages")
                    .len(),
                15
            );
        }
        world.refused("InvalidArgs", "kb_list_pages", json!({"cursor": "a/00.md"}));
        assert_eq!(world.call("kb_vault_info", json!({}))["page_count"], 46);
    });
}

#[test]
fn no_file_stops_the_others_from_being_indexed() {
    let mut world = World::prepare(
        Wiring::Stdio,
        &[("good.md", "heron"), ("back\\slash.md", "heron"), ("bad.canvas", "{heron")],
        &[],
    );
    world.put("huge.md", "heron ".repeat(2 << 20));
    world.put("binary.md", (0..=255).cycle().take(100_000).collect::<Vec<u8>>());
    for (name, piece) in [
        ("brackets", "[["),
        ("quotes", "> "),
        ("lists", "- "),
        ("links", "[a]("),
        ("stars", "*a"),
        ("hashes", "#a/"),
        ("maths", "$$ "),
    ] {
        world.put(&format!("{name}.md"), piece.repeat(50_000));
    }
    world.put(
        "aliases.md",
        format!("---\naliases: {}{}\n---\n[[x]]", "y,".repeat(100_000), "x,".repeat(100_000)),
    );
    assert!(
        std::process::Command::new("mkfifo").arg(world.root().join("pipe.md")).status().unwrap().success()
    );
    world.start();
    assert_eq!(world.matches("heron"), ["bad.canvas", "good.md"]);
    let status = world.call("kb_index_status", json!({}));
    assert_eq!(texts(&status["skipped"], "path"), ["back\\slash.md", "huge.md"]);
    assert_eq!(
        (&status["index_fresh"], &status["indexed_pages"], &status["total_pages"]),
        (&json!(true), &json!(10), &json!(10))
    );
    assert_mentions(&world.refused("InvalidArgs", "kb_get_page", json!({"path": "huge.md"})), &["10 MiB"]);
    world.refused("InvalidArgs", "kb_delete_page", json!({"path": "huge.md"}));
    world.refused("NotFound", "kb_get_page", json!({"path": "pipe.md"}));
    assert_mentions(
        &world.refused(
            "InvalidArgs",
            "kb_write_page",
            json!({"path": "n.md", "content": "x".repeat((10 << 20) + 1)}),
        ),
        &["10 MiB"],
    );
    world.listed().iter().for_each(|path| drop(world.read(path)));
    assert!(!world.log().contains("panicked"));
}
