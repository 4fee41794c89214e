//! Marp decks.

use crate::clients::{node, succeed};
use crate::world::*;

#[test]
fn slides_are_added_changed_moved_and_deleted_and_the_others_keep_their_bytes() {
    let deck = "---\r\nmarp: true\r\n---\r\n\r\nSetext\r\n---\r\n\r\n***\r\n\r\n```\r\n---\r\n```\r\n\r\n---\r\n# Last  \r\n";
    with_all_tools(&[("d.md", deck)], |world| {
        let first_lines =
            |path| texts(&world.call("kb_list_marp_slides", json!({"path": path}))["slides"], "firstLine");
        assert_eq!(first_lines("d"), ["Setext", "```", "# Last"]);
        world.call("kb_add_marp_slide", json!({"path": "d", "index": 2, "content": "New\ntext"}));
        assert_eq!(
            world.call("kb_read_marp_slide", json!({"path": "d", "index": 2}))["content"],
            "New\r\ntext"
        );
        world.call("kb_delete_marp_slide", json!({"path": "d", "index": 2}));
        assert_eq!(first_lines("d"), ["Setext", "```", "# Last"]);
        let before = world.on_disk("d.md");
        world.call("kb_edit_marp_slide", json!({"path": "d", "index": 1, "content": "One"}));
        assert_eq!(world.on_disk("d.md"), before.replace("Setext\r\n---", "One"));
        world.call("kb_move_marp_slide", json!({"path": "d", "from": 1, "to": 3}));
        assert_eq!(first_lines("d"), ["```", "# Last", "One"]);
        for content in ["```\nopen", "two\n\n---\n\nslides"] {
            world.refused(
                "InvalidArgs",
                "kb_edit_marp_slide",
                json!({"path": "d", "index": 1, "content": content}),
            );
        }
        world.refused("InvalidArgs", "kb_delete_marp_slide", json!({"path": "d", "index": 4}));

        world.refused("Conflict", "kb_create_marp", json!({"path": "d"}));
        world.call("kb_create_marp", json!({"path": "e", "theme": "a: b\nc", "slides": ["x", "y"]}));
        assert_eq!(first_lines("e"), ["x", "y"]);
        assert_eq!(
            world.read("e")["frontmatter"],
            json!({"marp": true, "theme": "a: b\nc", "paginate": true})
        );
    });
}

#[test]
#[cfg_attr(not(all(test_tools, test_data)), ignore = "needs Marp and MDHIVE_TEST_DATA: use tests/run")]
fn real_decks_have_as_many_slides_as_marp_finds_before_and_after_a_move() {
    let (_parent, root, server) = serve_real("special");
    let decks: Vec<String> = server.listed().into_iter().filter(|path| path.starts_with("marp/")).collect();
    assert!(decks.len() >= 6);
    let by_marp = || succeed(node("slides.mjs").args(&decks).current_dir(&root));
    let own: Vec<Value> = decks
        .iter()
        .map(|path| server.call("kb_list_marp_slides", json!({"path": path}))["count"].take())
        .collect();
    assert_eq!(by_marp().trim(), json!(own).to_string());
    for (path, count) in decks.iter().zip(&own) {
        server.call("kb_move_marp_slide", json!({"path": path, "from": count, "to": 1}));
    }
    assert_eq!(by_marp().trim(), json!(own).to_string());
}
