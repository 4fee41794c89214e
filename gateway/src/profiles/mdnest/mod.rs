//! mdnest's MCP server. A namespace is a vault.

mod notes;
mod prefixed;

use std::sync::LazyLock;

use super::Profile::Mdnest;
use super::adapter::run;
use crate::registry::Declared;

pub static ALL: LazyLock<Vec<Declared>> = LazyLock::new(|| {
    let notes = [
        Mdnest.tool(
            "list_namespaces",
            "kb_vault_info",
            "",
            "List the namespaces that you may use.",
            run!(notes::namespaces),
        ),
        Mdnest.tool("list_tree", "kb_tree", "", "A namespace's folders and files.", run!(notes::tree)),
        Mdnest.tool("read_note", "kb_get_page", "path", "A note's text.", run!(notes::read)),
        Mdnest.tool(
            "write_note",
            "kb_write_page",
            "path content",
            "Replace the text of a note that exists.",
            run!(notes::write),
        ),
        Mdnest.tool(
            "edit_note",
            "kb_edit_page",
            "path old_string new_string replace_all?:boolean",
            "Replace exact text in a note.",
            run!(notes::edit),
        ),
        Mdnest.tool("create_note", "kb_append", "path content?", "Create a note.", run!(notes::create)),
        Mdnest.tool(
            "append_note",
            "kb_append",
            "path content",
            "Add text to the end of a note, creating it if need be.",
            run!(notes::add),
        ),
        Mdnest.tool(
            "prepend_note",
            "kb_append",
            "path content",
            "Add text to the start of a note, below its frontmatter.",
            run!(notes::add),
        ),
        Mdnest.tool(
            "create_folder",
            "kb_create_folder",
            "path",
            "Create a folder.",
            run!(notes::create_folder),
        ),
        Mdnest.tool(
            "delete_item",
            "kb_delete_page",
            "path",
            "Delete a note, or a folder with all that is in it.",
            run!(notes::delete),
        ),
        Mdnest.tool(
            "move_item",
            "kb_move",
            "from to",
            "Move a file or folder, and update the links to it.",
            run!(notes::rename),
        ),
        Mdnest.tool(
            "search_notes",
            "kb_grep",
            "query",
            "The first line with this text in each of up to 20 notes.",
            run!(notes::search),
        ),
    ];
    notes.into_iter().chain(prefixed::tools()).collect()
});
