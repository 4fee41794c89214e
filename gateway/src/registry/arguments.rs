//! Checks arguments against a flat schema, and reads those that were sent as text as they were meant.

use mdhive_proto::{Error, Result};
use serde_json::Value;

use super::Arguments;

const MAX_FAULTS: usize = 3;

pub fn check(schema: &Arguments, arguments: &mut Arguments) -> Result<()> {
    let mut faults = Vec::new();
    check_object(schema, arguments, "", &mut faults);
    if faults.is_empty() {
        return Ok(());
    }
    faults.truncate(MAX_FAULTS);
    let names: Vec<&str> = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(|known| known.keys())
        .map(String::as_str)
        .collect();
    Err(Error::invalid(faults.join("; ")).hint(format!("The arguments are {}.", names.join(", "))))
}

fn check_object(schema: &Arguments, object: &mut Arguments, prefix: &str, faults: &mut Vec<String>) {
    let Some(known) = schema.get("properties").and_then(Value::as_object) else { return };
    object.retain(|name, value| !(value.is_null() && known.contains_key(name)));
    for (name, value) in object.iter_mut() {
        match known.get(name).and_then(Value::as_object) {
            Some(schema) => check_value(schema, value, prefix, name, faults),
            None if faults.len() < MAX_FAULTS => {
                let name = &name[..name.floor_char_boundary(80)];
                let near = known.keys().find(|known| strsim::osa_distance(known, name) <= 2);
                let near = near.map(|near| format!(" (did you mean `{near}`?)")).unwrap_or_default();
                faults.push(format!("unknown argument `{prefix}{name}`{near}"));
            }
            None => {}
        }
    }
    let required =
        schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    faults.extend(
        required
            .filter(|name| !object.contains_key(*name))
            .map(|name| format!("`{prefix}{name}` is required")),
    );
}

fn check_value(schema: &Arguments, value: &mut Value, prefix: &str, name: &str, faults: &mut Vec<String>) {
    let Some(kind) = schema.get("type").and_then(Value::as_str) else { return };
    if let Some(meant) =
        value.as_str().filter(|_| kind != "string").and_then(|text| serde_json::from_str(text).ok())
    {
        *value = meant;
    }
    let bound = |keyword| schema.get(keyword).and_then(Value::as_f64);
    let fault = match (kind, &mut *value) {
        ("string", Value::String(text)) => match schema.get("enum").and_then(Value::as_array) {
            Some(choices) if !choices.iter().any(|choice| choice == text) => {
                Some(format!("one of {}", Value::from(choices.clone())))
            }
            _ => {
                (text.is_empty() && bound("minLength").is_some()).then(|| "at least one character".to_owned())
            }
        },
        ("integer" | "number", Value::Number(number)) => {
            let (real, least, most) = (number.as_f64().unwrap_or(0.0), bound("minimum"), bound("maximum"));
            let whole = kind == "number" || real.fract() == 0.0;
            if kind == "integer" && whole && number.is_f64() {
                *number = (real as i64).into();
            }
            match (least, most) {
                _ if !whole => Some("a whole number".to_owned()),
                (Some(least), Some(most)) if real < least || real > most => {
                    Some(format!("from {least} to {most}"))
                }
                (Some(least), None) if real < least => Some(format!("{least} or more")),
                _ => None,
            }
        }
        ("boolean", Value::Bool(_)) => None,
        ("array", Value::Array(items)) => {
            if let Some(schema) = schema.get("items").and_then(Value::as_object) {
                let numbered = items.iter_mut().enumerate();
                numbered.for_each(|(index, item)| {
                    check_value(schema, item, prefix, &format!("{name}[{index}]"), faults)
                });
            }
            None
        }
        ("object", Value::Object(object)) => {
            return check_object(schema, object, &format!("{prefix}{name}."), faults);
        }
        _ => Some(format!("{} {kind}", if kind.starts_with(['a', 'i', 'o']) { "an" } else { "a" })),
    };
    faults.extend(fault.map(|wanted| format!("`{prefix}{name}` must be {wanted}")));
}
