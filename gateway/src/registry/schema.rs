//! JSON schemas in the flat form that every client accepts.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::Arguments;

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Arguments {
    let settings =
        settings.with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    let mut schema =
        settings.with_transform(RecursiveTransform(tidy)).into_generator().into_root_schema_for::<T>();
    let mut schema = std::mem::take(schema.ensure_object());
    schema.entry("properties").or_insert(json!({}));
    schema
}

pub fn of_input<T: JsonSchema>() -> Arguments {
    let mut schema =
        generate::<T>(SchemaSettings::draft07().with_transform(RecursiveTransform(without_null)));
    schema.insert("additionalProperties".to_owned(), false.into());
    schema
}

/// Clients want a type on every property. One that takes any JSON is listed as text, which is read as meant.
pub fn for_listing(schema: &Arguments) -> Arguments {
    let mut schema = Schema::from(schema.clone());
    let typed = |schema: &mut Schema| {
        if let Some(schema) = schema.as_object_mut() {
            schema.entry("type").or_insert("string".into());
        }
    };
    RecursiveTransform(typed).transform(&mut schema);
    std::mem::take(schema.ensure_object())
}

pub fn of_output<T: JsonSchema>() -> Arguments {
    generate::<T>(SchemaSettings::draft07().for_serialize())
}

/// Adds the properties of `more` to `schema`.
pub fn merge(mut schema: Arguments, more: Arguments) -> Arguments {
    for (name, property) in more["properties"].as_object().into_iter().flatten() {
        schema["properties"][name] = property.clone();
    }
    if let Some(Value::Array(more)) = more.get("required")
        && let Value::Array(required) = schema.entry("required").or_insert(json!([]))
    {
        required.extend(more.iter().cloned());
    }
    schema
}

fn tidy(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|keyword, value| {
        !(keyword == "title"
            || keyword == "format"
            || (keyword == "additionalProperties" && value == true)
            || (keyword == "default" && (value.is_null() || value == false || *value == json!([]))))
    });
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

/// An optional argument is simply not required.
fn without_null(schema: &mut Schema) {
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(kind) = schema.get_mut("type").filter(|kind| kind.is_array()) {
        *kind = kind[0].take();
    }
}
