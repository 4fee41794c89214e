//! Property queries, tags and link health.

use crate::world::*;

/// Each condition is `property op JSON`. Gives the names found.
#[track_caller]
fn names(client: &impl Client, conditions: &[&str], mut arguments: Value) -> String {
    let condition = |text: &&str| {
        let parts: Vec<&str> = text.splitn(3, ' ').collect();
        json!({"property": parts[0], "op": parts[1], "value": parts.get(2).map(|json| serde_json::from_str::<Value>(json).unwrap())})
    };
    arguments["where"] = conditions.iter().map(condition).collect();
    let paths = texts(&client.all_pages("kb_query", arguments, "pages").into(), "path");
    paths
        .iter()
        .map(|path| path.rsplit('/').next().unwrap().trim_end_matches(".md"))
        .collect::<Vec<_>>()
        .join(",")
}

const FILES: [(&str, &str); 6] = [
    (
        "a.md",
        "---\nRating: 10\nseen: 2031-05-01T23:30:00-02:00\nby: \"[[Ada|her]]\"\ngenre: [Noir, Comedy]\ntags: [film/old]\nv: \"3.10\"\nat: {city: Oslo}\n---\n![[pic.jpg]] [[b]]",
    ),
    (
        "b.md",
        "\u{feff}---\r\nrating: \"9\"\r\nseen: 2031-05-01\r\nby: [\"[[people/Ada]]\", \"[[Bob]]\"]\r\ngenre: Film noir\r\ndone: true\r\nblank:\r\n---\r\n[[Ada]]",
    ),
    (
        "c.md",
        "rating:: 2.5\n- **by**:: [[Bob]], [[other/Ada]]\nSaw it [seen:: [[2031-04-30]]] #Film\n`done:: true`\nIStream::Read\n",
    ),
    ("people/Ada.md", "---\nrating: [oops\n---\n"),
    ("far/other/Ada.md", ""),
    ("pic.jpg", ""),
];

#[test]
fn values_compare_as_what_they_are() {
    everywhere(&FILES, |world| {
        let cases = [
            ("rating gt 9", "a"),
            (r#"rating lte "9""#, "b,c"),
            ("note.rating eq 10.0", "a"),
            ("rating exists", "a,b,c"),
            (r#"seen eq "2031-05-02""#, "a"),
            (r#"seen lt "2031-05-01T12:00Z""#, "c"),
            (r#"seen contains "2031-05""#, "a,b"),
            (r#"by eq "[[people/Ada.md]]""#, "a,b"),
            (r#"by contains "Bob""#, "b,c"),
            (r#"by contains "[[other/Ada]]""#, "c"),
            (r#"genre contains "noir""#, "a,b"),
            (r#"genre eq "noir""#, "a"),
            (r#"genre contains "com""#, ""),
            (r#"genre eq ["x", "comedy"]"#, "a"),
            (r#"genre eq "[\"x\", \"comedy\"]""#, "a"),
            ("done eq true", "b"),
            (r#"done eq "true""#, "b"),
            (r#"v eq "3.1""#, ""),
            (r#"at.city eq "oslo""#, "a"),
            ("blank exists", "b"),
            ("blank empty false", ""),
            ("genre empty", "c,Ada,Ada"),
            (r#"genre not_contains "noir""#, "c,Ada,Ada"),
            ("IStream exists", ""),
            (r##"tags contains "#film""##, "a"),
            (r#"file.tags contains "film""#, "a,c"),
            (r#"file.name ne "ada""#, "a,b,c"),
            (r#"file.links contains "[[b]]""#, "a"),
            (r#"file.embeds contains [".png", ".JPG"]"#, "a"),
            (r#"file.backlinks contains "a""#, "b,Ada"),
            (r#"file.ext ne "md""#, "pic.jpg"),
            (r#"file.mtime lt "2001-01-01""#, ""),
            (r#"file.path contains "far/""#, "Ada"),
        ];
        for (condition, expected) in cases {
            assert_eq!(names(&**world, &[condition], json!({})), expected, "{condition}");
        }
        assert_eq!(names(&**world, &[], json!({"sort": "-rating", "limit": 2})), "a,b,c,Ada,Ada");
        assert_eq!(names(&**world, &["seen exists"], json!({"sort": "seen", "tags": ["#FILM"]})), "c,a");
        let any = json!([{"property": "done", "op": "exists"}, {"property": "by", "op": "contains", "value": ["Bob", "other/Ada"], "at_least": 2}]);
        assert_eq!(names(&**world, &[], json!({"any": any})), "b,c");
        let found = world.call("kb_query", json!({"select": ["genre", "file.links", "none"], "limit": 1}));
        let properties = json!({"genre": ["Noir", "Comedy"], "file.links": ["b.md", "people/Ada.md", "pic.jpg"], "none": null});
        assert_eq!((&found["total"], &found["pages"][0]["properties"]), (&json!(5), &properties));
        for (condition, cause) in [
            (json!({"property": "a", "op": "gt"}), "value"),
            (json!({"property": "file.size", "op": "exists"}), "file.mtime"),
            (json!({"property": "a", "op": "is"}), "not_contains"),
        ] {
            assert_mentions(
                &world.refused("InvalidArgs", "kb_query", json!({"where": [condition]})),
                &[cause],
            );
        }
    });
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs MDHIVE_TEST_DATA")]
fn the_filters_of_real_bases_can_be_asked() {
    let (_parent, _, vault) = serve_real("kepano");
    let (movies, real) = (r#"categories contains "[[Movies]]""#, r#"file.name not_contains "Template""#);
    let cases: [(&[&str], &str); 6] = [
        (&[movies], "Blade Runner,Movie Template"),
        (&[movies, real, "note.rating gt 6", "last empty false", r#"last gt "2023-07-16""#], "Blade Runner"),
        (&[movies, real, "last empty", "rating empty"], ""),
        (&[r#"cast contains "[[Harrison Ford]]""#], "Blade Runner"),
        (
            &[r#"file.links contains "References/Kyoto.md""#, r#"categories contains "[[Trips]]""#],
            "2023 Japan Trip",
        ),
        (&[r#"file.backlinks contains "2023 Japan Trip""#, r#"categories contains "[[Places]]""#], "Kyoto"),
    ];
    cases.iter().for_each(|(conditions, expected)| {
        assert_eq!(names(&vault, conditions, json!({})), *expected, "{conditions:?}")
    });
}

#[test]
fn tags_are_counted_by_note_in_any_case() {
    everywhere(
        &[
            ("a.md", "#Farm #farm #farm/hens"),
            ("x/b.md", "---\ntags: [Farm]\n---\n"),
            ("x/c.md", "#FARM `#code`"),
        ],
        |world| {
            let tags = world.all_pages("kb_list_tags", json!({"limit": 1}), "tags");
            assert_eq!(json!(tags), json!([{"tag": "Farm", "count": 3}, {"tag": "farm/hens", "count": 1}]));
            assert_eq!(
                column(&world.call("kb_list_tags", json!({"folder": "x"}))["tags"], "count"),
                json!([2])
            );
        },
    );
}

#[test]
fn the_link_report_finds_broken_and_ambiguous_links_orphans_and_hubs() {
    let files = [
        ("a.md", "[[Chart]] [[sea/Chart]]\n[[Lost]] ![[no.png]] [[#Up]]"),
        ("b.md", "[[sea/Chart]] [[a]]"),
        ("sea/Chart.md", ""),
        ("inland/Chart.md", ""),
        ("self.md", "[[self]]"),
    ];
    with_all_tools(&files, |world| {
        let report = world.call("kb_link_report", json!({}));
        assert_eq!(
            report["broken"],
            json!([{"path": "a.md", "line": 2, "target": "Lost"}, {"path": "a.md", "line": 2, "target": "no.png"}])
        );
        assert_eq!(
            report["ambiguous"],
            json!([{"path": "a.md", "line": 1, "target": "Chart", "candidates": ["sea/Chart.md", "inland/Chart.md"]}])
        );
        assert_eq!(report["orphans"], json!(["inland/Chart.md", "self.md"]));
        assert_eq!(
            report["hubs"],
            json!([{"path": "sea/Chart.md", "backlinks": 2}, {"path": "a.md", "backlinks": 1}])
        );
        assert_eq!(json!(world.all_pages("kb_link_report", json!({"limit": 1}), "broken")), report["broken"]);
        world.write("Lost.md", "");
        assert_eq!(world.call("kb_link_report", json!({}))["broken_count"], 1);
    });
}
