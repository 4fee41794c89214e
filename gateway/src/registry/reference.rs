//! The tool reference, `docs/tools.md`.

use serde_json::Value;

use super::{Arguments, schema};
use crate::edit::{Committed, Guards};
use crate::tools;

const INTRODUCTION: &str = "# Tools

`mdhive tools` prints this page from the tools' declarations. A name with `?` is optional.
[How tools behave](behaviour.md) has the rules that they share: paths, errors, limits and search syntax.
Every tool also takes `vault?`, the name of the vault to use.
";

pub fn reference() -> String {
    let (guards, committed) = (schema::of_input::<Guards>(), schema::of_output::<Committed>());
    let mut page = format!("{INTRODUCTION}\n## Every write\n");
    table(&mut page, "Argument", &guards, &[]);
    table(&mut page, "Result", &committed, &[]);
    for tool in tools::ALL.iter() {
        let about = &tool.about;
        let facts = format!(
            "Toolset `{}`, scope `{}`.",
            about.toolset.name(),
            if tool.any_scope { "of each step" } else { about.needs.name() }
        );
        page += &format!("\n## {}\n\n{}\n\n{facts}\n", about.name, tool.description);
        let shared =
            guards["properties"].as_object().into_iter().flat_map(|shared| shared.keys()).map(String::as_str);
        table(&mut page, "Argument", &tool.input, &shared.chain(["vault"]).collect::<Vec<_>>());
        table(&mut page, "Result", &(tool.output)(), &[]);
    }
    page
}

fn table(page: &mut String, heading: &str, schema: &Arguments, left_out: &[&str]) {
    let mut lines = String::new();
    rows(&mut lines, &schema.clone().into(), "", left_out);
    if !lines.is_empty() {
        *page += &format!("\n| {heading} | Type | |\n|---|---|---|\n{lines}");
    }
}

fn rows(lines: &mut String, schema: &Value, prefix: &str, left_out: &[&str]) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        if left_out.contains(&name.as_str()) {
            continue;
        }
        let required =
            schema["required"].as_array().is_some_and(|required| required.iter().any(|own| own == name));
        let mark = if required { "" } else { "?" };
        let description = property["description"].as_str().unwrap_or_default();
        *lines += &format!("| `{prefix}{name}{mark}` | {} | {description} |\n", kind(property, required));
        rows(lines, property, &format!("{prefix}{name}."), &[]);
        rows(lines, &property["items"], &format!("{prefix}{name}[]."), &[]);
    }
}

fn kind(property: &Value, required: bool) -> String {
    let words = |list: &Vec<Value>, form: fn(&str) -> String| {
        list.iter().filter_map(Value::as_str).map(form).collect::<Vec<_>>()
    };
    let mut kind = match (&property["enum"], &property["type"]) {
        (Value::Array(choices), _) => words(choices, |choice| format!("`{choice}`")).join(", "),
        (_, Value::Array(kinds)) if required => words(kinds, str::to_owned).join(" or "),
        (_, Value::Array(kinds)) => kinds[0].as_str().unwrap_or_default().to_owned(),
        (_, kind) => kind.as_str().unwrap_or("any").to_owned(),
    };
    if let (Some(least), Some(most)) = (property["minimum"].as_u64(), property["maximum"].as_u64()) {
        kind += &format!(", {least} to {most}");
    }
    if !property["default"].is_null() {
        kind += &format!("; {} unless given", property["default"]);
    }
    kind
}
