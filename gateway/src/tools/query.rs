//! Finds notes by their properties.

use mdhive_proto::{Error, Result, Scope, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::surveys::{listing, next_cursor};
use crate::context::Context;
use crate::registry::{About, Effect, Tool, Toolset};
use crate::reply;

const MAX_PARTS: usize = 64;
/// Of one value in a result.
const MAX_VALUE: usize = 4096;

/// Find notes by properties, `key:: value` fields, or file.name, .path, .ext, .mtime, .links, .backlinks.
#[derive(Deserialize, JsonSchema)]
pub struct Query {
    /// All must hold.
    #[serde(default, rename = "where")]
    all: Vec<Condition>,
    /// One must hold.
    #[serde(default)]
    any: Vec<Condition>,
    #[serde(default)]
    tags: Vec<String>,
    folder: Option<String>,
    /// Such as `-rating,year`; `-` descends.
    sort: Option<String>,
    /// Properties to return.
    select: Option<Vec<String>>,
    /// 50 unless given.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<u32>,
    cursor: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Condition {
    property: String,
    op: Op,
    /// Text, number, date, `[[link]]`, or a list for any of them.
    #[serde(default)]
    value: Value,
    #[schemars(range(min = 1, max = 64))]
    at_least: Option<u32>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Op {
    Eq = pb::Op::Eq as isize,
    Ne = pb::Op::Ne as isize,
    Lt = pb::Op::Lt as isize,
    Lte = pb::Op::Lte as isize,
    Gt = pb::Op::Gt as isize,
    Gte = pb::Op::Gte as isize,
    Contains = pb::Op::Contains as isize,
    NotContains = pb::Op::NotContains as isize,
    Exists = pb::Op::Exists as isize,
    Empty = pb::Op::Empty as isize,
}

#[derive(Serialize, JsonSchema)]
pub struct Pages {
    /// By `sort`, then by path.
    pages: Vec<Page>,
    total: u64,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Page {
    path: String,
    title: String,
    /// Those of `select`, or else those that the conditions and `sort` name. One that it lacks is null.
    properties: Map<String, Value>,
}

impl Condition {
    fn to_wire(&self) -> Result<pb::Condition> {
        // A client that follows the schema sends a list as text. `[[1]]` is a link.
        let listed = self.value.as_str().and_then(|text| serde_json::from_str::<Vec<Value>>(text).ok());
        let value =
            listed.filter(|items| !items.iter().any(Value::is_array)).map_or(self.value.clone(), Value::from);
        let (count, value) = (value.as_array().map_or(1, Vec::len), value.to_string());
        if count > 4 * MAX_PARTS || value.len() > 4 * MAX_VALUE {
            return Err(Error::invalid("a `value` holds at most 256 items and 16 KiB"));
        }
        Ok(pb::Condition {
            property: self.property.clone(),
            op: self.op as i32,
            value,
            at_least: self.at_least.unwrap_or(1),
        })
    }
}

impl Tool for Query {
    const ABOUT: About = About {
        name: "kb_query",
        title: "Query properties",
        toolset: Toolset::Context,
        needs: Scope::Search,
        effect: Effect::Reads,
    };
    type Output = Pages;

    async fn run(mut self, cx: &Context<'_>) -> Result<Pages> {
        let sort =
            self.sort.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty());
        let sort: Vec<String> = sort.map(str::to_owned).collect();
        let select = self.select.take().unwrap_or_else(|| {
            let compared = self.all.iter().chain(&self.any).map(|condition| condition.property.as_str());
            let named = compared
                .filter(|name| !name.starts_with("file."))
                .chain(sort.iter().map(|name| name.trim_start_matches('-')));
            named.map(str::to_owned).collect()
        });
        let tagged = |tag: String| Condition {
            property: "file.tags".to_owned(),
            op: Op::Contains,
            value: tag.into(),
            at_least: None,
        };
        self.all.extend(self.tags.into_iter().map(tagged));
        if self.all.len() + self.any.len() > MAX_PARTS
            || sort.len() > MAX_PARTS / 8
            || select.len() > 2 * MAX_PARTS
        {
            return Err(Error::invalid(
                "a query has at most 64 conditions, sorts by 8 properties and selects 128",
            ));
        }
        let listing = listing(cx, self.folder, self.limit.unwrap_or(50), self.cursor)?;
        let request = pb::QueryRequest {
            listing: Some(listing.clone()),
            all: self.all.iter().map(Condition::to_wire).collect::<Result<_>>()?,
            any: self.any.iter().map(Condition::to_wire).collect::<Result<_>>()?,
            sort,
            select: select.clone(),
            time_zone: cx.gateway.time_zone.iana_name().unwrap_or_default().to_owned(),
        };
        let pb::QueryReply { pages, total } =
            cx.services.graph().query(cx.request(request)).await?.into_inner();
        let value = |json: String| match json.len() > MAX_VALUE {
            true => "… truncated; read the note".into(),
            false => serde_json::from_str(&json).unwrap_or_default(),
        };
        let show = |pb::Selected { page, values }| {
            let pb::Page { path, title, .. } = page.unwrap_or_default();
            Page {
                path,
                title,
                properties: select.iter().cloned().zip(values.into_iter().map(value)).collect(),
            }
        };
        let mut pages: Vec<Page> = pages.into_iter().map(show).collect();
        reply::fit(&mut pages, usize::MAX, reply::budget(self.limit));
        let next_cursor = next_cursor(&listing, pages.len(), total);
        Ok(Pages { pages, total, truncated: next_cursor.is_some(), next_cursor })
    }
}
