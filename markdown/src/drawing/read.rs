//! A drawing's elements, as far as an assistant needs them.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::element::{ENDS, is_edge, number, shape};
use super::geometry::Frame;
use super::{Drawing, id};

#[derive(Serialize)]
#[serde(untagged)]
pub enum Shown {
    Node(ShownNode),
    Edge(ShownEdge),
    /// Free text, an image, a frame or a stroke.
    Other(ShownNode),
}

#[derive(Serialize, JsonSchema)]
pub struct ShownNode {
    id: String,
    shape: String,
    #[schemars(with = "f64")]
    x: Value,
    #[schemars(with = "f64")]
    y: Value,
    #[schemars(with = "f64")]
    width: Value,
    #[schemars(with = "f64")]
    height: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct ShownEdge {
    id: String,
    from: Option<String>,
    to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

impl Drawing<'_> {
    pub fn background(&self) -> &str {
        self.scene["appState"]["viewBackgroundColor"].as_str().unwrap_or("#ffffff")
    }

    /// A label is shown as its container's text.
    pub fn shown(&self) -> Vec<Shown> {
        let ids: std::collections::HashSet<&str> = self.live().map(|(_, element)| id(element)).collect();
        let container = |element: &Value| {
            element["containerId"].as_str().and_then(|container| ids.get(container)).copied()
        };
        let labels: HashMap<&str, &Value> =
            self.live().filter_map(|(_, element)| Some((container(element)?, element))).collect();
        let show = |(_, element): (usize, &Value)| {
            let text = self.text_of(labels.get(id(element)).copied().unwrap_or(element)).map(str::to_owned);
            if is_edge(element) {
                let [from, to] = ENDS.map(|end| element[end]["elementId"].as_str().map(str::to_owned));
                return Shown::Edge(ShownEdge { id: id(element).to_owned(), from, to, text });
            }
            let Frame { x, y, width, height } = Frame::of(element);
            let [x, y, width, height] = [x, y, width, height].map(number);
            let node = ShownNode {
                id: id(element).to_owned(),
                shape: shape(element).to_owned(),
                x,
                y,
                width,
                height,
                text,
            };
            if ["rectangle", "ellipse", "diamond"].contains(&&*node.shape) {
                Shown::Node(node)
            } else {
                Shown::Other(node)
            }
        };
        self.live().filter(|(_, element)| container(element).is_none()).map(show).collect()
    }
}
