//! Exact text and regular expressions.

use mdhive_proto::{Result, Scope, VaultPath, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::registry::{About, Effect, Tool, Toolset};
use crate::reply;

/// Find every line with this exact text or regex, by path.
#[derive(Deserialize, JsonSchema)]
pub struct Grep {
    #[schemars(length(min = 1))]
    pattern: String,
    /// In ripgrep's syntax.
    #[serde(default)]
    regex: bool,
    #[serde(default)]
    case_sensitive: bool,
    folder: Option<String>,
    /// 50 unless given.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<u32>,
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Hits {
    /// One for each line.
    hits: Vec<Hit>,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Hit {
    path: String,
    line: u32,
    /// Of the line's first match, in characters from 1.
    column: u32,
    /// Up to 200 bytes of the line.
    context: String,
}

impl Tool for Grep {
    const ABOUT: About = About {
        name: "kb_grep",
        title: "Find exact text",
        toolset: Toolset::Context,
        needs: Scope::Search,
        effect: Effect::Reads,
    };
    type Output = Hits;

    async fn run(self, cx: &Context<'_>) -> Result<Hits> {
        let (after_path, after_line) = reply::read_cursor(self.cursor.as_deref())?.unwrap_or_default();
        let limit = self.limit.unwrap_or(50);
        let request = pb::GrepRequest {
            vault: cx.vault.id,
            pattern: self.pattern,
            is_regex: self.regex,
            case_sensitive: self.case_sensitive,
            folder: VaultPath::folder(self.folder.as_deref().unwrap_or(""))?,
            after_path,
            after_line,
            limit: limit + 1,
        };
        let found = cx.services.search().grep(cx.request(request)).await?.into_inner().mentions;
        let mut hits: Vec<Hit> = found
            .into_iter()
            .map(|pb::Mention { path, line, column, context }| Hit { path, line, column, context })
            .collect();
        let truncated = reply::fit(&mut hits, limit as usize, reply::budget(self.limit));
        let next_cursor =
            hits.last().filter(|_| truncated).map(|last| reply::write_cursor(&(&last.path, last.line)));
        Ok(Hits { hits, truncated, next_cursor })
    }
}
