//! The admin API as OpenAPI 3.1.

use serde_json::{Map, Value, json};

use super::{ALL, Declared};

fn operation(command: &Declared) -> Value {
    let content = |schema: Value| json!({"application/json": {"schema": schema}});
    json!({"post": {
        "operationId": command.name.replace(' ', "_"),
        "summary": command.input.get("description"),
        "requestBody": {"required": true, "content": content(command.input.clone().into())},
        "responses": {
            "200": {"description": "Done", "content": content((command.output)().into())},
            "default": {"description": "Refused or failed", "content": content(json!({"$ref": "#/components/schemas/Failure"}))},
        },
    }})
}

pub fn openapi() -> Value {
    let paths: Map<String, Value> = ALL
        .iter()
        .map(|command| (format!("/admin/{}", command.name.replace(' ', "/")), operation(command)))
        .collect();
    let text = json!({"type": "string"});
    let data =
        json!({"type": "object", "required": ["kind", "hint"], "properties": {"kind": text, "hint": text}});
    let error = json!({"type": "object", "required": ["code", "message", "data"], "properties": {"code": {"type": "integer"}, "message": text, "data": data}});
    json!({
        "openapi": "3.1.0",
        "info": {"title": "mdhive admin API", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": "The operator's token, or a tenant's with kb:admin"}},
            "schemas": {"Failure": {"type": "object", "required": ["error"], "properties": {"error": error}}},
        },
    })
}
