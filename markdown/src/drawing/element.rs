//! Elements and their bindings. Each binding is written at both of its ends.

use serde_json::{Value, json};

use super::file::own_text;
use super::geometry::{self, Frame, GAP, LINE_HEIGHT, Point};
use super::{Drawing, id, refused};
use crate::edit::EditError;

/// The plugin knows a text only by an id of this length.
const TEXT_ID: usize = 8;
const OTHER_ID: usize = 21;
pub(super) const EDGE_LABEL: [f64; 2] = [16.0, 160.0];
pub(super) const NODE_FONT: f64 = 20.0;
pub(super) const ENDS: [&str; 2] = ["startBinding", "endBinding"];

pub(super) fn is_edge(element: &Value) -> bool {
    element["type"] == "arrow" || element["type"] == "line"
}

pub(super) fn shape(element: &Value) -> &str {
    element["type"].as_str().unwrap_or_default()
}

/// Whole numbers are written as such.
pub(super) fn number(value: f64) -> Value {
    let value = (value * 100.0).round() / 100.0;
    if value.fract() == 0.0 { json!(value as i64) } else { json!(value) }
}

impl Drawing<'_> {
    pub(super) fn live(&self) -> impl Iterator<Item = (usize, &Value)> + Clone {
        self.elements.iter().enumerate().filter(|(_, element)| element["isDeleted"] != true)
    }

    pub(super) fn position(&self, wanted: &str) -> Option<usize> {
        self.live().find(|(_, element)| id(element) == wanted).map(|(index, _)| index)
    }

    pub(super) fn find(&self, wanted: &str) -> Result<usize, EditError> {
        self.position(wanted).ok_or_else(|| {
            refused(format!("it has no element {wanted:?}"), "kb_read_excalidraw lists their ids.")
        })
    }

    pub(super) fn label_of(&self, container: usize) -> Option<usize> {
        self.live()
            .find(|(_, element)| {
                element["containerId"] == self.elements[container]["id"] && element["type"] == "text"
            })
            .map(|(index, _)| index)
    }

    pub(super) fn add(&mut self, kind: &str, own: Value) -> usize {
        let id: String = (0..if kind == "text" { TEXT_ID } else { OTHER_ID })
            .map(|_| self.random.alphanumeric())
            .collect();
        self.elements.push(json!({
            "id": id, "type": kind, "x": 0, "y": 0, "width": 0, "height": 0, "angle": 0,
            "strokeColor": "#1e1e1e", "backgroundColor": "transparent", "fillStyle": "solid",
            "strokeWidth": 2, "strokeStyle": "solid", "roughness": 1, "opacity": 100,
            "groupIds": [], "frameId": null, "roundness": null, "seed": self.random.u32(1..1 << 31),
            "version": 0, "versionNonce": 0, "isDeleted": false, "boundElements": null,
            "updated": 0, "link": null, "locked": false,
        }));
        self.change(self.elements.len() - 1, own);
        self.elements.len() - 1
    }

    /// Sets fields, and marks the element as newer if any differs.
    pub(super) fn change(&mut self, index: usize, fields: Value) {
        let (element, Value::Object(fields)) = (&mut self.elements[index], fields) else { return };
        if fields.iter().all(|(name, value)| element.get(name) == Some(value)) && element["version"] != 0 {
            return;
        }
        fields.into_iter().for_each(|(name, value)| element[name] = value);
        element["version"] = json!(element["version"].as_u64().unwrap_or(0).saturating_add(1));
        (element["versionNonce"], element["updated"]) = (self.random.u32(1..1 << 31).into(), self.now.into());
    }

    pub(super) fn bind(&mut self, owner: usize, bound: usize) {
        let mut list = self.elements[owner]["boundElements"].as_array().cloned().unwrap_or_default();
        let entry = json!({"id": self.elements[bound]["id"], "type": self.elements[bound]["type"]});
        list.extend((!list.contains(&entry)).then_some(entry));
        self.change(owner, json!({"boundElements": list}));
    }

    /// Removes these, their labels, and every mention of them.
    pub(super) fn remove(&mut self, mut ids: Vec<String>) {
        let is_in = |ids: &[String], value: &Value| ids.iter().any(|id| value == id);
        ids.extend(
            self.elements
                .iter()
                .filter(|element| is_in(&ids, &element["containerId"]))
                .map(|label| id(label).to_owned())
                .collect::<Vec<_>>(),
        );
        self.elements.retain(|element| !is_in(&ids, &element["id"]));
        ids.iter().for_each(|id| self.forget_listed_text(id));
        for index in 0..self.elements.len() {
            if let Some(mut list) = self.elements[index]["boundElements"].as_array().cloned() {
                list.retain(|bound| !is_in(&ids, &bound["id"]));
                self.change(index, json!({"boundElements": list}));
            }
            if is_in(&ids, &self.elements[index]["frameId"]) {
                self.change(index, json!({"frameId": null}));
            }
        }
    }

    /// Sets a text's own words, or those of a container's label. Empty text takes a label away.
    pub(super) fn set_text(&mut self, index: usize, text: &str) {
        let (text, own) = (text.replace("\r\n", "\n"), &self.elements[index]);
        let target = match (own["type"] == "text").then_some(index).or_else(|| self.label_of(index)) {
            Some(label) if text.trim().is_empty() => {
                return self.remove(vec![id(&self.elements[label]).to_owned()]);
            }
            None if text.trim().is_empty() => return,
            Some(label) => label,
            None => {
                let size = if is_edge(own) { EDGE_LABEL[0] } else { NODE_FONT };
                let fields = json!({
                    "containerId": own["id"], "fontSize": number(size), "fontFamily": 1, "textAlign": "center",
                    "verticalAlign": "middle", "lineHeight": LINE_HEIGHT, "autoResize": true,
                });
                let label = self.add("text", fields);
                self.bind(index, label);
                label
            }
        };
        let own_id = id(&self.elements[target]).to_owned();
        self.forget_listed_text(&own_id);
        self.change(target, json!({"text": text, "originalText": text, "rawText": text}));
        if target == index {
            let (_, [width, height]) = geometry::wrap(
                &text,
                self.elements[index]["fontSize"].as_f64().unwrap_or(NODE_FONT),
                f64::INFINITY,
            );
            self.change(index, json!({"width": number(width), "height": number(height)}));
        }
    }

    /// Wraps and centres a container's label.
    pub(super) fn fit_label(&mut self, container: usize) {
        let Some(label) = self.label_of(container) else { return };
        let (own, size) =
            (&self.elements[container], self.elements[label]["fontSize"].as_f64().unwrap_or(NODE_FONT));
        let (room, centre) = match is_edge(own) {
            true => (EDGE_LABEL[1], geometry::middle(&geometry::points(own))),
            false => (Frame::of(own).width / geometry::roominess(shape(own)), Frame::of(own).centre()),
        };
        let words = self.elements[label]["originalText"]
            .as_str()
            .or(own_text(&self.elements[label]))
            .unwrap_or_default();
        let (text, [width, height]) = geometry::wrap(words, size, room);
        let [x, y] = [centre[0] - width / 2.0, centre[1] - height / 2.0].map(number);
        self.change(
            label,
            json!({"text": text, "x": x, "y": y, "width": number(width), "height": number(height)}),
        );
    }

    /// Runs an arrow between its shapes by way of `bends`. An end that is not bound stays.
    pub(super) fn route(&mut self, arrow: usize, mut bends: Vec<Point>) {
        let old = geometry::points(&self.elements[arrow]);
        let bound = ENDS.map(|end| {
            Some(&self.elements[self.position(self.elements[arrow][end]["elementId"].as_str()?)?])
        });
        let loose = [old.first(), old.last()].map(|point| point.copied().unwrap_or_default());
        let centres = [0, 1].map(|end| bound[end].map_or(loose[end], |shape| Frame::of(shape).centre()));
        if let Some(own) = bound[0].filter(|_| centres[0] == centres[1] && bends.len() < 2) {
            let (right, [_, y]) = (Frame::of(own).x + Frame::of(own).width + 12.0 * GAP, centres[0]);
            bends = vec![[right, y - 30.0], [right, y + 30.0]];
        }
        let toward = [bends.first().unwrap_or(&centres[1]), bends.last().unwrap_or(&centres[0])];
        let [start, end] = [0, 1]
            .map(|end| bound[end].map_or(loose[end], |own| Frame::of(own).exit(shape(own), *toward[end])));
        let all: Vec<Point> = [start].into_iter().chain(bends).chain([end]).collect();
        let extent = |axis: usize| {
            all.iter().map(|point| point[axis]).fold(f64::MIN, f64::max)
                - all.iter().map(|point| point[axis]).fold(f64::MAX, f64::min)
        };
        let points: Vec<_> =
            all.iter().map(|point| [0, 1].map(|axis| number(point[axis] - start[axis]))).collect();
        self.change(arrow, json!({"x": number(start[0]), "y": number(start[1]), "width": number(extent(0)), "height": number(extent(1)), "points": points}));
        self.fit_label(arrow);
    }
}
