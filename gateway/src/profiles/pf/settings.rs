//! Which notes are strategy material, and which are entities, by `.obsidian/mdhive.json`.

use std::collections::BTreeMap;

use mdhive_markdown::{fold, tag_and_parents};
use mdhive_proto::{Error, OWN_SETTINGS, Result};
use serde::Deserialize;

use crate::context::Context;
use crate::paths;
use crate::tools::document::Document;

/// A note belongs if any of these holds.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Group {
    folders: Vec<String>,
    tags: Vec<String>,
    /// Each property with the values that count.
    properties: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub strategy: Group,
    pub entities: BTreeMap<String, Group>,
}

impl Default for Settings {
    fn default() -> Self {
        let group = |words: &[&str]| {
            let words: Vec<String> =
                words.iter().flat_map(|word| [word.to_string(), format!("{word}s")]).collect();
            Group {
                folders: words.clone(),
                tags: words.clone(),
                properties: [("type".to_owned(), words)].into(),
            }
        };
        Self {
            strategy: group(&[
                "strategy",
                "advisory",
                "sale",
                "renewal",
                "operating system",
                "operating-system",
            ]),
            entities: ["client", "provider", "carrier"].map(|kind| (kind.to_owned(), group(&[kind]))).into(),
        }
    }
}

impl Settings {
    pub async fn of(cx: &Context<'_>) -> Result<Self> {
        match cx.setting(OWN_SETTINGS).await?.trim_start_matches('\u{feff}') {
            "" => Ok(Self::default()),
            json => serde_json::from_str(json).map_err(|error| {
                Error::invalid(format!("{OWN_SETTINGS} cannot be read: {error}"))
                    .hint("Mend it, or delete it.")
            }),
        }
    }
}

impl Group {
    pub async fn has(&self, cx: &Context<'_>, path: &str) -> Result<bool> {
        if self.folders.iter().any(|folder| {
            fold(&format!("/{path}")).contains(&fold(&format!("/{}/", folder.trim_matches('/'))))
        }) {
            return Ok(true);
        }
        let file = paths::read_exactly(cx, path, 0).await?;
        let note = Document::new(&file).note;
        let is_among = |wanted: &[String], own: &str| {
            wanted.iter().any(|one| fold(one.trim_start_matches('#')) == fold(own))
        };
        let mut values = note.frontmatter.iter().flat_map(|own| own.values());
        let is_wanted = |(name, own): (&str, Vec<&str>)| {
            self.properties
                .iter()
                .any(|(key, wanted)| fold(key) == fold(name) && own.iter().any(|own| is_among(wanted, own)))
        };
        Ok(values.any(is_wanted)
            || note.tags.iter().any(|tag| tag_and_parents(&tag.name).any(|own| is_among(&self.tags, own))))
    }

    /// `query`, narrowed to the group's notes and those that only resemble them.
    pub fn narrowing(&self, query: &str) -> String {
        let plain = |text: &str| text.replace(['"', '[', ']', '(', ')'], " ");
        let folders = self
            .folders
            .iter()
            .map(|folder| format!("path:\"{}/\"", folder.trim_matches('/').replace('"', "")));
        let tags =
            self.tags.iter().filter(|tag| mdhive_markdown::is_tag(tag)).map(|tag| format!("tag:{tag}"));
        let properties = self.properties.iter().flat_map(|(name, values)| {
            values.iter().map(move |value| format!("[{}:{}]", plain(name), plain(value)))
        });
        format!("+({}) +({query})", folders.chain(tags).chain(properties).collect::<Vec<_>>().join(" OR "))
    }
}
