//! Exports a note. Its embeds are read as the caller, so it holds nothing that they may not read.

use std::collections::HashMap;
use std::io::{ErrorKind, Write};
use std::ops::Range;
use std::path::Path;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mdhive_markdown::export::{Document, Embed, Image, flatten, number_headings};
use mdhive_markdown::{FileKind, Link, Note, decode, slug, stem};
use mdhive_proto::{Error, Kind, Result, Scope};
use mdhive_runtime::blocking;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::attachments::{Attached, PART, Place, attach, mime_type, read_part};
use crate::context::{Consent, Context, find_vault};
use crate::edit::parse_note;
use crate::registry::{About, Effect, Tool, Toolset};
use crate::{Gateway, paths, reply};

const MAX_DEPTH: usize = 4;
const MAX_EMBEDS: usize = 500;
/// Of all that is embedded, counting each time that it is.
const MAX_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Html,
    Txt,
    Docx,
    Md,
}

impl Format {
    pub fn extension(self) -> &'static str {
        ["html", "txt", "docx", "md"][self as usize]
    }
}

/// Export a note as a file that stands alone, with its images and embedded notes, and without its comments.
#[derive(Deserialize, JsonSchema)]
pub struct Export {
    path: String,
    /// `html` unless given. `md` is the note's own text.
    format: Option<Format>,
    /// Put 1, 1.1 and so on before the headings.
    #[serde(default)]
    number_headings: bool,
    /// The `next_cursor` of the last part.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Exported {
    #[serde(flatten)]
    file: Attached,
    /// Embeds that are shown by their names: missing, of another kind, or past 4 levels, 500 embeds or 32 MiB.
    not_embedded: Vec<String>,
}

pub struct Rendered {
    /// A name for it.
    pub path: String,
    pub bytes: Vec<u8>,
    pub not_embedded: Vec<String>,
}

impl Rendered {
    pub fn save(&self, file: &Path, overwrite: bool) -> Result<()> {
        let opened = std::fs::File::options()
            .write(true)
            .create_new(!overwrite)
            .create(true)
            .truncate(true)
            .open(file);
        opened.and_then(|mut out| out.write_all(&self.bytes)).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => Error::conflict(format!("{} already exists", file.display()))
                .hint("Pass --overwrite to replace it, or choose another file."),
            _ => Error::invalid(format!("cannot write {}: {error}", file.display())),
        })
    }
}

struct Gatherer<'a> {
    cx: &'a Context<'a>,
    wants_images: bool,
    images: Vec<Image>,
    known_images: HashMap<String, usize>,
    /// The parts being embedded, outermost first.
    open: Vec<(String, Range<usize>)>,
    embeds: usize,
    bytes: usize,
    not_embedded: Vec<String>,
}

impl Gatherer<'_> {
    fn flatten<'b>(
        &'b mut self,
        path: &'b str,
        text: &'b str,
        note: &'b Note,
        part: Range<usize>,
    ) -> BoxFuture<'b, Result<String>> {
        async move {
            let number = self.embeds;
            self.open.push((path.to_owned(), part.clone()));
            let mut embeds = Vec::new();
            for link in note.embeds(text, &part) {
                match self.embed(path, link).await {
                    Ok(Some(embed)) => embeds.push((link.range.start, embed)),
                    Err(error) if !matches!(error.kind(), Kind::NotFound | Kind::InvalidArgs) => {
                        return Err(error);
                    }
                    _ => self.not_embedded.push(link.target.clone()),
                }
            }
            self.open.pop();
            Ok(blocking(|| flatten(text, note, part, &embeds, number)))
        }
        .boxed()
    }

    async fn embed(&mut self, from: &str, link: &Link) -> Result<Option<Embed>> {
        let cx = self.cx;
        self.embeds += 1;
        if self.embeds > MAX_EMBEDS || self.bytes > MAX_BYTES {
            return Ok(None);
        }
        let found = super::names::linked(cx, &link.target, from).await?;
        let Some(path) = found.first().map(String::as_str).or(link.target.is_empty().then_some(from)) else {
            return Ok(None);
        };
        if mime_type(path).starts_with("image/") && self.wants_images {
            if !self.known_images.contains_key(path) {
                let (file, size) = read_part(cx, path, 0, MAX_BYTES - self.bytes).await?;
                if size > file.body.len() as u64 {
                    return Ok(None);
                }
                self.known_images.insert(path.to_owned(), self.images.len());
                self.images.push(Image { mime_type: mime_type(path), bytes: file.body.into() });
            }
            self.bytes += self.images[self.known_images[path]].bytes.len();
            return Ok(Some(Embed::Image(self.known_images[path])));
        }
        if FileKind::of(path) != FileKind::Markdown || self.open.len() > MAX_DEPTH {
            return Ok(None);
        }
        let file = paths::read(cx, path, 0, false).await?;
        let text = decode(&file.body).text;
        let note = parse_note(FileKind::Markdown, &text);
        self.bytes += text.len();
        let is_drawing = note
            .frontmatter
            .as_ref()
            .is_some_and(|frontmatter| frontmatter.text("excalidraw-plugin").is_some());
        match note
            .embedded_part(&text, link)
            .filter(|part| !is_drawing && !self.open.contains(&(file.path.clone(), part.clone())))
        {
            Some(part) => Ok(Some(Embed::Text(self.flatten(&file.path, &text, &note, part).await?))),
            None => Ok(None),
        }
    }
}

/// `headings` rewrites the Markdown first.
pub async fn render(
    cx: &Context<'_>,
    path: &str,
    format: Format,
    headings: Option<fn(&str) -> String>,
) -> Result<Rendered> {
    let file = paths::read(cx, path, 0, false).await?;
    if FileKind::of(&file.path) != FileKind::Markdown {
        return Err(Error::invalid(format!("{} is not Markdown", file.path))
            .at(&file.path)
            .hint("Read it with kb_get_page."));
    }
    let (path, text) = (format!("{}.{}", slug(&file.path), format.extension()), decode(&file.body).text);
    if format == Format::Md {
        let bytes =
            headings.map_or_else(|| file.body.to_vec(), |rewrite| blocking(|| rewrite(&text)).into_bytes());
        return Ok(Rendered { path, bytes, not_embedded: Vec::new() });
    }
    let (note, (images, known_images, open, not_embedded)) =
        (parse_note(FileKind::Markdown, &text), Default::default());
    let mut gatherer = Gatherer {
        cx,
        wants_images: format != Format::Txt,
        images,
        known_images,
        open,
        embeds: 0,
        bytes: 0,
        not_embedded,
    };
    // With a line before it, a rule at its start is not taken for frontmatter.
    let markdown = format!("\n{}", gatherer.flatten(&file.path, &text, &note, 0..text.len()).await?);
    let bytes = blocking(|| {
        let title = note.title_property().unwrap_or(stem(&file.path)).to_owned();
        let document = Document {
            title,
            markdown: headings.map(|rewrite| rewrite(&markdown)).unwrap_or(markdown),
            images: gatherer.images,
        };
        match format {
            Format::Html => Ok(document.to_html().into_bytes()),
            Format::Docx => document.to_docx().map_err(Error::internal),
            _ => Ok(document.to_text().into_bytes()),
        }
    })?;
    Ok(Rendered { path, bytes, not_embedded: gatherer.not_embedded })
}

impl Tool for Export {
    const ABOUT: About = About {
        name: "kb_export",
        title: "Export a note",
        toolset: Toolset::Upkeep,
        needs: Scope::Read,
        effect: Effect::Reads,
    };
    const ATTACHES: bool = true;
    type Output = Exported;

    async fn run(self, cx: &Context<'_>) -> Result<Exported> {
        let (format, place) = (self.format.unwrap_or(Format::Html), Place::of(self.cursor)?);
        let Rendered { path, bytes, mut not_embedded } =
            render(cx, &self.path, format, self.number_headings.then_some(number_headings)).await?;
        let part = &bytes[bytes.len().min(place.0 as usize)..];
        let (version, mime_type) = (xxhash_rust::xxh3::xxh3_64(&bytes) as i64, mime_type(&path));
        not_embedded.iter_mut().for_each(|name| name.truncate(name.floor_char_boundary(256)));
        reply::fit(&mut not_embedded, 50, 8 << 10);
        Ok(Exported {
            file: attach(
                cx,
                path,
                mime_type,
                place,
                version,
                bytes.len() as u64,
                &part[..part.len().min(PART)],
            )?,
            not_embedded,
        })
    }
}

impl Gateway {
    /// The whole file, for whoever started the process.
    pub async fn export_locally(&self, path: &str, format: Format, numbered: bool) -> Result<Rendered> {
        let (identity, call) = self.local_call().await?;
        let vault = find_vault(&self.services, &identity, &call, None).await?;
        render(
            &Context::new(self, &call, vault, Consent::Unavailable),
            path,
            format,
            numbered.then_some(number_headings),
        )
        .await
    }
}
