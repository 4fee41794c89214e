//! Paths: awkward names work, and nothing outside the vault is reached.

use std::os::unix::fs::symlink;

use crate::world::*;

#[test]
fn every_path_returned_works_as_an_input() {
    let names = [
        "ice box.md",
        "ice_box.md",
        "ice-box.md",
        "ice%20box.md",
        "9% tax.md",
        "F# scale.md",
        "wait...md",
        "🪁.md",
        "a.b.c.md",
        " lead.md",
        "Q: why.md",
        "UP.MD",
    ];
    everywhere(&names.map(|name| (name, "quartz\n")), |world| {
        let found = world.matches("quartz");
        assert_eq!((found.len(), &found), (names.len(), &world.listed()));
        found.iter().for_each(|path| assert_eq!(&world.read(path)["path"], path.as_str()));
        assert_eq!(
            [&world.read("a.b.c")["path"], &world.read(" 9% tax.md ")["path"]],
            ["a.b.c.md", "9% tax.md"]
        );
    });
}

#[test]
fn a_decomposed_name_is_the_same_note() {
    in_a_folder(&[("Vo\u{308}gel/Mo\u{308}we.md", "gull\n")], |world| {
        assert_eq!(world.listed(), ["Vögel/Möwe.md"]);
        assert_eq!(world.read("Vo\u{308}gel/Mo\u{308}we.md"), world.read("Vögel/Möwe.md"));
        world.refused(
            "Conflict",
            "kb_write_page",
            json!({"path": "Vögel/Möwe.md", "content": "", "create_only": true}),
        );
        world.write("Vögel/Möwe.md", "tern\n");
        world.write("Vögel/new.md", "");
        assert_eq!(world.files(), ["Vo\u{308}gel/Mo\u{308}we.md", "Vo\u{308}gel/new.md"]);
        world.call("kb_reindex", json!({}));
        assert_eq!(world.listed(), ["Vögel/Möwe.md", "Vögel/new.md"]);
        std::fs::rename(world.root().join("Vo\u{308}gel"), world.root().join("Vögel")).unwrap();
        assert_eq!(world.read("Vögel/Möwe.md")["content"], "tern\n");
    });
}

#[test]
fn no_path_leaves_the_vault_or_enters_a_dot_folder() {
    in_a_folder(&[(".obsidian/data.md", "secret"), ("real/a.md", "inside")], |world| {
        let (root, outside) = (world.root(), world.parent.path().join("outside"));
        put(&outside, "s.md", "secret");
        let links = [
            (outside.clone(), "out"),
            (outside.join("s.md"), "s.md"),
            (outside.join("none.md"), "dangling.md"),
            (root.join(".obsidian"), "hidden"),
            (root.join("real"), "alias"),
        ];
        links.into_iter().for_each(|(target, name)| symlink(target, root.join(name)).unwrap());
        let before = read_tree(world.parent.path());
        let absolute = outside.join("s.md").to_str().unwrap().to_owned();
        let long = "x".repeat(300);
        let paths = [
            "../outside/s.md",
            "real/../../outside/s.md",
            &absolute,
            "C:/a.md",
            "real\\a.md",
            "file:///a.md",
            "a\0.md",
            "a\n.md",
            "",
            " ",
            "a//b.md",
        ];
        for path in paths.into_iter().chain([
            ".obsidian/data.md",
            ".git/config",
            "out/s.md",
            "out/new.md",
            "s.md",
            "dangling.md",
            "hidden/data.md",
            &long,
        ]) {
            for (tool, more) in [
                ("kb_get_page", json!({})),
                ("kb_write_page", json!({"content": "x"})),
                ("kb_delete_page", json!({})),
                ("kb_add_tag", json!({"tag": "x"})),
            ] {
                let mut arguments = more;
                arguments["path"] = path.into();
                let error = world.refused("InvalidArgs", tool, arguments).to_string();
                assert!(
                    path == absolute || !error.contains(root.parent().unwrap().to_str().unwrap()),
                    "{error}"
                );
            }
        }
        for path in ["run.sh", "pic.png", "real/app.JS"] {
            world.refused("InvalidArgs", "kb_write_page", json!({"path": path, "content": "x"}));
        }
        world.refused("InvalidArgs", "kb_delete_page", json!({"path": "alias/a.md"}));
        world.call("kb_reindex", json!({}));
        assert!(world.search("secret").is_empty());
        assert_eq!((world.listed(), read_tree(world.parent.path())), (vec!["real/a.md".to_owned()], before));
        assert_eq!(world.write("alias/a.md", "through")["path"], "real/a.md");
        assert_eq!(world.on_disk("real/a.md"), "through");
    });
}
