//! Sizes of text, and where an arrow meets a shape.

use serde_json::Value;

pub(super) type Point = [f64; 2];

pub(super) const LINE_HEIGHT: f64 = 1.25;
/// Between an arrow's end and its shape.
pub(super) const GAP: f64 = 4.0;
/// Excalidraw's own, between a label and its container.
const PADDING: f64 = 5.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Frame {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Frame {
    pub fn of(element: &Value) -> Self {
        let [x, y, width, height] =
            ["x", "y", "width", "height"].map(|field| element[field].as_f64().unwrap_or(0.0));
        Self { x, y, width, height }
    }

    pub fn centre(self) -> Point {
        [self.x + self.width / 2.0, self.y + self.height / 2.0]
    }

    /// Just outside the outline, on the way from the centre to `toward`.
    pub fn exit(self, shape: &str, toward: Point) -> Point {
        let centre = self.centre();
        let (dx, dy) = (toward[0] - centre[0], toward[1] - centre[1]);
        let (across, down) =
            (dx.abs() / (self.width / 2.0).max(1.0), dy.abs() / (self.height / 2.0).max(1.0));
        let reach = match shape {
            "ellipse" => across.hypot(down),
            "diamond" => across + down,
            _ => across.max(down),
        };
        let share = if reach == 0.0 { 0.0 } else { 1.0 / reach + GAP / dx.hypot(dy) };
        [centre[0] + dx * share, centre[1] + dy * share]
    }
}

/// The points of a line or arrow, on the canvas.
pub(super) fn points(element: &Value) -> Vec<Point> {
    let (Frame { x, y, .. }, own) = (Frame::of(element), element["points"].as_array());
    own.into_iter()
        .flatten()
        .map(|point| [x + point[0].as_f64().unwrap_or(0.0), y + point[1].as_f64().unwrap_or(0.0)])
        .collect()
}

/// Where Excalidraw puts an arrow's label.
pub(super) fn middle(points: &[Point]) -> Point {
    let [one, other] = [points.len().saturating_sub(1) / 2, points.len() / 2]
        .map(|index| points.get(index).copied().unwrap_or_default());
    [(one[0] + other[0]) / 2.0, (one[1] + other[1]) / 2.0]
}

/// How much larger than its label a shape has to be.
pub(super) fn roominess(shape: &str) -> f64 {
    match shape {
        "ellipse" => std::f64::consts::SQRT_2,
        "diamond" => 2.0,
        _ => 1.0,
    }
}

/// There is no font here, so this errs on the wide side. Excalidraw measures again when the text is edited.
fn width(text: &str, size: f64) -> f64 {
    text.chars()
        .map(|c| {
            if c > '\u{2e7f}' {
                1.0
            } else if c.is_uppercase() || "mw@".contains(c) {
                0.72
            } else {
                0.54
            }
        })
        .sum::<f64>()
        * size
}

/// The text in lines that fit a width, with its own width and height.
pub(super) fn wrap(text: &str, size: f64, room: f64) -> (String, Point) {
    let (room, mut lines) = (room - 2.0 * PADDING, Vec::<String>::new());
    for paragraph in text.split('\n') {
        let (mut line, mut used) = (String::new(), 0.0);
        for word in paragraph.split_inclusive(' ') {
            // A word that is wider than a line, as in a script without spaces, breaks anywhere.
            let is_whole = width(word.trim_end(), size) <= room;
            for piece in word.split_inclusive(|_| !is_whole) {
                if used + width(piece.trim_end(), size) > room && !line.is_empty() {
                    lines.push(std::mem::take(&mut line));
                    used = 0.0;
                }
                (line, used) = (line + piece, used + width(piece, size));
            }
        }
        lines.push(line);
    }
    let lines: Vec<&str> = lines.iter().map(|line| line.trim_end()).collect();
    let widest = lines.iter().map(|line| width(line, size)).fold(0.0, f64::max);
    (lines.join("\n"), [widest.ceil(), lines.len() as f64 * size * LINE_HEIGHT])
}

/// The size of a shape that holds a label of this size.
pub(super) fn around(label: Point, shape: &str) -> Point {
    label.map(|length| ((length + 4.0 * PADDING) * roominess(shape)).ceil())
}
