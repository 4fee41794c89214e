//! One HTML file that loads nothing and runs nothing.

use std::borrow::Cow;
use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pulldown_cmark::{Event, LinkType, Tag, TagEnd};

use super::{Document, is_web};

const STYLE: &str = include_str!("html.css");
const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

fn sanitised(html: &str) -> String {
    fn allowed<'a>(element: &str, attribute: &str, value: &'a str) -> Option<Cow<'a, str>> {
        match (element, attribute) {
            ("img", "src") => value.starts_with("data:image/").then_some(value.into()),
            // Ids get a prefix, so that a note's cannot stand for anything else.
            (_, "href") if let Some(id) = value.strip_prefix('#') => Some(format!("#note-{id}").into()),
            (_, "href" | "cite") => is_web(value).then_some(value.into()),
            _ => Some(value.into()),
        }
    }
    ammonia::Builder::default()
        .add_tags(["input"])
        .add_tag_attributes("input", ["checked"])
        .set_tag_attribute_value("input", "type", "checkbox")
        .set_tag_attribute_value("input", "disabled", "")
        .add_generic_attributes(["class", "id", "style"])
        .filter_style_properties(HashSet::from(["text-align"]))
        .id_prefix(Some("note-"))
        .add_url_schemes(["data"])
        .attribute_filter(allowed)
        .clean(html)
        .to_string()
}

impl Document {
    pub fn to_html(&self) -> String {
        // For each open link or image, how it ends.
        let mut ends: Vec<Option<Event>> = Vec::new();
        let events = self.events().filter_map(|event| match event {
            Event::Start(Tag::Image { link_type, dest_url, title, id }) => match self.image(&dest_url) {
                Some(image) => {
                    let width = title
                        .parse::<u16>()
                        .ok()
                        .filter(|width| *width > 0)
                        .map_or(String::new(), |width| format!(" width=\"{width}\""));
                    ends.push(Some(Event::InlineHtml("\">".into())));
                    Some(Event::InlineHtml(
                        format!(
                            "<img{width} src=\"data:{};base64,{}\" alt=\"",
                            image.mime_type,
                            STANDARD.encode(&image.bytes)
                        )
                        .into(),
                    ))
                }
                // Loading it would tell its server who reads the file.
                None => {
                    ends.push(is_web(&dest_url).then_some(Event::End(TagEnd::Link)));
                    is_web(&dest_url).then_some(Event::Start(Tag::Link { link_type, dest_url, title, id }))
                }
            },
            Event::Start(Tag::Link { link_type, ref dest_url, .. }) => {
                let leads_out = is_web(dest_url) || link_type == LinkType::Email;
                ends.push(leads_out.then_some(Event::End(TagEnd::Link)));
                leads_out.then_some(event)
            }
            Event::End(TagEnd::Image | TagEnd::Link) => ends.pop().flatten(),
            Event::Text(alt) if matches!(ends.last(), Some(Some(Event::InlineHtml(_)))) => {
                Some(Event::InlineHtml(ammonia::clean_text(&alt).into()))
            }
            // As Obsidian shows it.
            Event::SoftBreak => Some(Event::HardBreak),
            other => Some(other),
        });
        let mut body = String::new();
        pulldown_cmark::html::push_html(&mut body, events);
        let title = self.title.replace('&', "&amp;").replace('<', "&lt;");
        format!(
            "<!DOCTYPE html>\n<html>\n<head>\n<meta charset=\"utf-8\">\n<meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>{title}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n{}</body>\n</html>\n",
            sanitised(&body)
        )
    }
}
