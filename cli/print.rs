//! Results on standard output, as JSON or for people.

use std::io::{IsTerminal, Write};

use serde_json::Value;

/// A reader that has gone, as after `| head`, is no error.
pub fn out(text: &str) {
    drop(writeln!(std::io::stdout(), "{text}"));
}

pub fn json(value: &Value) {
    out(&if std::io::stdout().is_terminal() { format!("{value:#}") } else { value.to_string() });
}

/// A list of objects becomes a table, and anything else a line for each field.
pub fn plain(result: &Value) {
    for (name, value) in result.as_object().into_iter().flatten() {
        match value.as_array() {
            Some(rows) if result.as_object().is_some_and(|fields| fields.keys().next() == Some(name)) => {
                table(name, rows)
            }
            _ => out(&format!("{name}: {}", cell(value))),
        }
    }
}

fn table(name: &str, rows: &[Value]) {
    let Some(columns) = rows.first().and_then(Value::as_object) else { return out(&format!("no {name}")) };
    let mut lines: Vec<Vec<String>> = vec![columns.keys().map(|column| column.to_uppercase()).collect()];
    lines.extend(rows.iter().map(|row| columns.keys().map(|column| cell(&row[column])).collect()));
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..columns.len()).map(width).collect();
    for line in &lines {
        let padded: Vec<String> =
            line.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        out(padded.join("  ").trim_end());
    }
}

/// Names and paths come from users, so no control character of theirs reaches the terminal.
fn cell(value: &Value) -> String {
    let is_blank = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    let text = match value {
        Value::Null => String::new(),
        Value::String(text) => text
            .chars()
            .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() })
            .collect(),
        Value::Array(items) => items
            .iter()
            .map(cell)
            .collect::<Vec<_>>()
            .join(if items.iter().any(Value::is_object) { "; " } else { "," }),
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, value)| !is_blank(value));
            set.map(|(name, value)| format!("{name}={}", cell(value))).collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    };
    if text.is_empty() { "-".to_owned() } else { text }
}
