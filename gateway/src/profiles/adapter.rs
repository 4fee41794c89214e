//! What every adapter is made of.

use std::sync::Arc;

use mdhive_proto::{Error, Result};
use serde_json::{Value, json};

use super::Profile;
use crate::context::Context;
use crate::registry::{About, Arguments, Declared, Run, Toolset, arguments, native};

/// An `async fn(&Context, Value) -> Result<Value>` as a tool's [`Run`].
macro_rules! run {
    ($adapter:path) => {
        |cx, arguments| Box::pin(async move { Ok($adapter(cx, arguments.into()).await?.to_string()) })
    };
}
pub(super) use run;

impl Profile {
    /// A tool with the scope and effect of `like`. `arguments` are such as `path limit?:integer`; with no type, text.
    pub(super) fn tool(
        self,
        name: &'static str,
        like: &str,
        arguments: &str,
        description: &str,
        run: Run,
    ) -> Declared {
        let mut input = json!({"type": "object", "properties": {}, "required": [], "additionalProperties": false, "description": description});
        for argument in arguments.split_whitespace() {
            let (name, kind) = argument.split_once(':').unwrap_or((argument, "string"));
            input["properties"][name.trim_end_matches('?')] = match kind {
                "array" => json!({"type": kind, "items": {"type": "string"}}),
                "integer" => json!({"type": kind, "minimum": 0}),
                _ => json!({"type": kind}),
            };
            input["required"]
                .as_array_mut()
                .filter(|_| !name.ends_with('?'))
                .into_iter()
                .for_each(|required| required.push(name.into()));
        }
        self.declared(name, native(like), object(input), run)
    }

    pub(super) fn declared(
        self,
        name: &'static str,
        like: &Declared,
        input: Arguments,
        run: Run,
    ) -> Declared {
        let toolset = match like.about.toolset {
            Toolset::TaskList if self == Self::Mdnest => Toolset::Tasks,
            own => own,
        };
        let mut tool =
            Declared::new(About { name, title: name, toolset, ..like.about }, input, Arguments::new, run);
        if let Some(Value::Object(properties)) = Arc::make_mut(&mut tool.input).get_mut("properties") {
            let vault = properties.shift_remove("vault").unwrap_or_default();
            properties.insert(self.vault_argument().to_owned(), vault);
        }
        tool.needs_vault = like.needs_vault;
        tool
    }
}

pub fn object(value: Value) -> Arguments {
    if let Value::Object(fields) = value { fields } else { Arguments::new() }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Those fields, each of which may be renamed as in `new=old`.
pub fn pick(from: &Value, fields: &str) -> Value {
    fields
        .split(' ')
        .map(|field| field.split_once('=').unwrap_or((field, field)))
        .map(|(new, old)| (new, from[old].clone()))
        .collect()
}

impl Context<'_> {
    /// Calls one of our own tools. A null argument is left out.
    pub(super) async fn native(&self, name: &str, given: Value) -> Result<Value> {
        let (tool, mut given) = (native(name), object(given));
        self.gateway.permit(&self.call.caller, tool)?;
        arguments::check(&tool.input, &mut given)?;
        serde_json::from_str(&tool.run(self, given).await?).map_err(Error::internal)
    }

    /// A list from all of its pages, as far as `most` items. Also gives the last page.
    pub(super) async fn native_list(
        &self,
        name: &str,
        mut given: Value,
        list: &str,
        most: usize,
    ) -> Result<(Vec<Value>, Value)> {
        let mut all = Vec::new();
        loop {
            let mut page = self.native(name, given.clone()).await?;
            page[list].as_array_mut().into_iter().for_each(|items| all.append(items));
            given["cursor"] = page["next_cursor"].clone();
            if given["cursor"].is_null() || all.len() >= most {
                page["truncated"] = (page["truncated"] == true || all.len() > most).into();
                all.truncate(most);
                return Ok((all, page));
            }
        }
    }

    /// For a shape that cannot say it was cut: its text might be written back.
    pub(super) async fn whole_page(&self, path: &str) -> Result<Value> {
        let page = self.native("kb_get_page", json!({"path": path})).await?;
        let too_long = || {
            Error::invalid(format!("{path} is too long for a reply of 1 MiB"))
                .hint("Search it, or split it in an editor.")
        };
        if page["truncated"] == true { Err(too_long()) } else { Ok(page) }
    }
}
