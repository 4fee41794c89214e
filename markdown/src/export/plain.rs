//! Plain text.

use pulldown_cmark::{Event, Tag, TagEnd};

use super::{Document, is_web, words_of};

#[derive(Default)]
struct Writer {
    out: String,
    /// What each open quote and list item puts before a line.
    prefixes: Vec<String>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    urls: Vec<(String, usize)>,
    html: String,
    /// Nothing has followed a list item's marker or a footnote's name yet.
    is_after_marker: bool,
}

impl Writer {
    fn push(&mut self, text: &str) {
        for line in text.split_inclusive('\n') {
            if self.out.is_empty() || self.out.ends_with('\n') {
                self.out.extend(self.prefixes.iter().map(String::as_str));
            }
            self.out += line;
            self.is_after_marker = false;
        }
    }

    fn end_line(&mut self) {
        if !self.out.is_empty() && !self.out.ends_with('\n') {
            self.out.push('\n');
        }
    }

    fn start_block(&mut self) {
        if !self.is_after_marker {
            self.end_line();
            self.out += if self.out.is_empty() || self.out.ends_with("\n\n") { "" } else { "\n" };
        }
    }

    fn open(&mut self, marker: String) {
        self.push(&marker);
        self.prefixes.push(" ".repeat(marker.len().min(8)));
        self.is_after_marker = true;
    }

    fn see(&mut self, event: Event) {
        match event {
            Event::Start(Tag::Paragraph | Tag::Heading { .. } | Tag::CodeBlock(_) | Tag::Table(_)) => {
                self.start_block()
            }
            Event::Start(Tag::BlockQuote(_)) => self.prefixes.push("    ".to_owned()),
            Event::Start(Tag::List(first)) => {
                if self.lists.is_empty() {
                    self.start_block()
                } else {
                    self.end_line()
                }
                self.lists.push(first);
            }
            Event::Start(Tag::Item) => {
                self.end_line();
                let number = self
                    .lists
                    .last_mut()
                    .and_then(Option::as_mut)
                    .map(|next| std::mem::replace(next, *next + 1));
                self.open(number.map_or("- ".to_owned(), |number| format!("{number}. ")));
            }
            Event::Start(Tag::FootnoteDefinition(name)) => {
                self.start_block();
                self.open(format!("[{name}] "));
            }
            Event::End(TagEnd::BlockQuote(_) | TagEnd::Item | TagEnd::FootnoteDefinition) => {
                drop(self.prefixes.pop())
            }
            Event::End(TagEnd::List(_)) => drop(self.lists.pop()),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                self.urls.push((dest_url.into_string(), self.out.len()))
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                if let Some((url, _)) =
                    self.urls.pop().filter(|(url, start)| is_web(url) && !self.out[*start..].ends_with(url))
                {
                    self.push(&format!(" ({url})"));
                }
            }
            Event::End(TagEnd::TableCell) => self.push("\t"),
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                self.out.pop();
                self.end_line();
            }
            Event::Html(html) => self.html += &html,
            Event::End(TagEnd::HtmlBlock)
                if let words = words_of(&std::mem::take(&mut self.html))
                    && !words.trim().is_empty() =>
            {
                self.start_block();
                self.push(words.trim());
            }
            Event::Text(text) | Event::Code(text) | Event::InlineMath(text) | Event::DisplayMath(text) => {
                self.push(&text)
            }
            Event::FootnoteReference(name) => self.push(&format!("[{name}]")),
            Event::TaskListMarker(checked) => {
                self.push(if checked { "[x] " } else { "[ ] " });
                self.is_after_marker = true;
            }
            Event::InlineHtml(tag) if tag.starts_with("<br") => self.push("\n"),
            Event::SoftBreak | Event::HardBreak => self.push("\n"),
            Event::Rule => {
                self.start_block();
                self.push("* * *");
            }
            _ => {}
        }
    }
}

impl Document {
    pub fn to_text(&self) -> String {
        let mut writer = Writer::default();
        self.events().for_each(|event| writer.see(event));
        writer.end_line();
        writer.out
    }
}
