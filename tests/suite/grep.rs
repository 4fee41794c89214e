//! `kb_grep`.

use std::process::Command;

use unicode_normalization::UnicodeNormalization;

use crate::real_vaults::SMALL;
use crate::world::*;

fn places(client: &impl Client, arguments: Value) -> Vec<String> {
    let place = |hit: &Value| format!("{}:{}:{}", hit["path"].as_str().unwrap(), hit["line"], hit["column"]);
    client.all_pages("kb_grep", arguments, "hits").iter().map(place).collect()
}

#[test]
fn lines_are_found_by_literal_or_regex_in_any_kind_of_text() {
    let files = [
        ("a.md", "\u{feff}Straße a.b\r\n庭の axb a.b\r\nend\r\n"),
        ("sub/b.canvas", r#"{"nodes":[{"id":"a.b","text":"x"}]}"#),
        ("sub/c.base", "filters: A.B"),
    ];
    everywhere(&files, |world| {
        let find = |arguments| places(&**world, arguments).join(" ");
        assert_eq!(
            find(json!({"pattern": "a.b", "limit": 1})),
            "a.md:1:8 a.md:2:8 sub/b.canvas:1:18 sub/c.base:1:10"
        );
        assert_eq!(
            find(json!({"pattern": "a.b", "case_sensitive": true, "folder": "sub"})),
            "sub/b.canvas:1:18"
        );
        assert_eq!(
            find(json!({"pattern": r"^STRAẞE|a[x]b|\Aend$", "regex": true})),
            "a.md:1:1 a.md:2:4 a.md:3:1"
        );
        assert_eq!(find(json!({"pattern": r"b\s+end", "regex": true})), "");
        world.write("a.md", "new");
        assert_eq!(
            (find(json!({"pattern": "straße"})), find(json!({"pattern": "new"}))),
            (String::new(), "a.md:1:1".to_owned())
        );
        assert!(world.search("path:sub").iter().all(|path| !path.ends_with(".base")));
        for (pattern, cause) in [
            ("(a", "unclosed group"),
            ("(?<=a)b", "look-around"),
            (r"\w{999}{999}", "10 MiB"),
            ("a\nb", "line"),
        ] {
            assert_mentions(
                &world.refused("InvalidArgs", "kb_grep", json!({"pattern": pattern, "regex": true}))["message"],
                &[cause],
            );
        }
        world.write("long.md", &"a".repeat(500_000));
        assert_eq!(find(json!({"pattern": "^(a+)+[^a]$", "regex": true})), "");
    });
}

/// A piece of a note, which is cut anywhere, as a literal or within a regex.
fn pattern(random: &mut fastrand::Rng, text: &str) -> Option<(String, bool)> {
    let lines: Vec<&str> = text.lines().collect();
    let line: Vec<char> = random.choice(lines)?.trim_start_matches('\u{feff}').chars().collect();
    let start = random.choice(0..line.len())?;
    let piece: String = line[start..].iter().take(random.usize(3..14)).collect();
    let escaped: String = piece
        .chars()
        .flat_map(|c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]))
        .collect();
    let forms = [
        "^.{0,20}@",
        r"@\s*$",
        r"\b@",
        r"(@|zq\d+)\w?",
        r"[^a-z]@",
        "(?:@)+",
        r"x?@.*\S",
        r"@|^#{6} \p{Han}",
    ];
    (piece.trim().len() > 3).then(|| {
        if random.bool() {
            (piece, false)
        } else {
            (forms[random.usize(..forms.len())].replace('@', &escaped), true)
        }
    })
}

#[test]
#[cfg_attr(not(all(test_data, test_tools)), ignore = "needs MDHIVE_TEST_DATA and ripgrep: use tests/run")]
fn it_agrees_with_ripgrep_on_the_real_vaults() {
    let (mut random, mut lines) = (fastrand::Rng::with_seed(6), 0);
    for name in SMALL {
        let (_parent, root, vault) = serve_real(name);
        let files: Vec<String> = read_tree(&root)
            .into_iter()
            .filter(|(path, _)| !path.starts_with('.'))
            .filter_map(|(_, body)| String::from_utf8(body).ok())
            .collect();
        for _ in 0..25 {
            let (pattern, regex) = std::iter::repeat_with(|| {
                let text = &files[random.usize(..files.len())];
                pattern(&mut random, text)
            })
            .flatten()
            .next()
            .unwrap();
            let case_sensitive = random.bool();
            let mut ripgrep = Command::new("rg");
            ripgrep.args([
                "--no-config",
                "--no-ignore",
                "--json",
                "--crlf",
                "--iglob",
                "*.{md,markdown,txt,canvas,base}",
                "--glob",
                "!.*",
            ]);
            ripgrep
                .args((!regex).then_some("--fixed-strings"))
                .args((!case_sensitive).then_some("--ignore-case"));
            let output = ripgrep.args(["--regexp", &pattern, "."]).current_dir(&root).output().unwrap();
            assert!(output.stderr.is_empty(), "{pattern}");
            let place = |line: &str| {
                let found = &serde_json::from_str::<Value>(line).unwrap()["data"];
                let before =
                    &found["lines"]["text"].as_str()?[..found["submatches"][0]["start"].as_u64()? as usize];
                Some(format!(
                    "{}:{}:{}",
                    found["path"]["text"].as_str()?[2..].nfc(),
                    found["line_number"],
                    before.chars().count() + 1
                ))
            };
            let mut expected: Vec<String> =
                str::from_utf8(&output.stdout).unwrap().lines().filter_map(place).collect();
            let mut found = places(
                &vault,
                json!({"pattern": pattern, "regex": regex, "case_sensitive": case_sensitive, "limit": 1000}),
            );
            expected.sort();
            found.sort();
            assert_eq!(found, expected, "{name}: {pattern:?}");
            lines += found.len();
        }
    }
    assert!(lines > 2000, "{lines}");
}
