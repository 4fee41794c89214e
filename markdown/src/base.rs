//! The links in a `.base` file: wikilinks, and names given to `link`, `hasLink` and `file`.

use crate::inline;
use crate::link::{Link, LinkStyle};

pub(crate) fn links(text: &str) -> Vec<Link> {
    let mut links = inline::wikilinks(text, 0, &[]);
    for call in ["link(", "hasLink(", "file("] {
        for (at, _) in
            text.match_indices(call).filter(|(at, _)| !text[..*at].ends_with(char::is_alphanumeric))
        {
            let rest = &text[at + call.len()..];
            let Some(quote) = ["\"", "'", "\\\""].into_iter().find(|quote| rest.starts_with(quote)) else {
                continue;
            };
            let (start, rest) = (at + call.len() + quote.len(), &rest[quote.len()..]);
            let name = rest[..rest.floor_char_boundary(4096)].split_once(quote).map_or("", |(name, _)| name);
            if !name.contains(['\n', '[', '#']) && !name.contains("://") {
                links.extend(Link::new(start..start + name.len(), LinkStyle::Formula, [name, "", ""], false));
            }
        }
    }
    links.sort_by_key(|link| link.range.start);
    links
}
