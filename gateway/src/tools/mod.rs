//! The tools, in the order that clients list them.

mod backlinks;
pub mod document;
mod get_page;
mod graph;
mod list_pages;
mod names;
mod search;
mod status;
mod tags;
mod write;

use std::sync::LazyLock;

use crate::edit::declare;
use crate::registry::Declared;

pub static ALL: LazyLock<Vec<Declared>> = LazyLock::new(|| {
    vec![
        Declared::tool::<get_page::GetPage>(),
        Declared::tool::<list_pages::ListPages>(),
        Declared::tool::<status::IndexStatus>(),
        Declared::tool::<status::VaultInfo>(),
        Declared::tool::<backlinks::Backlinks>(),
        Declared::tool::<graph::Graph>(),
        Declared::tool::<names::ResolveLink>(),
        declare::<write::WritePage>(),
        declare::<write::DeletePage>(),
        Declared::tool::<status::Reindex>(),
        Declared::tool::<search::Search>(),
        Declared::tool::<search::SearchByTag>(),
        Declared::tool::<names::Autocomplete>(),
        declare::<tags::AddTag>(),
        declare::<tags::RemoveTag>(),
    ]
});
