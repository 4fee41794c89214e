//! A Word document. Every id is counted here, so that the same note always gives the same bytes.

use std::collections::HashMap;

use docx_rs::{
    AbstractNumbering, AlignmentType, BreakType, Docx, Footnote, Hyperlink, HyperlinkData, HyperlinkType,
    IndentLevel, Level, LevelJc, LevelText, LineSpacing, NumberFormat, Numbering, NumberingId, Paragraph,
    Pic, Run, RunFonts, Shading, SpecialIndentType, Start, Style, StyleType, Table, TableCell, TableRow,
    WidthType,
};
use pulldown_cmark::{Alignment, Event, Tag, TagEnd};

use super::{Document, is_web, words_of};

/// In twentieths of a point.
const INDENT: i32 = 420;
const TEXT_WIDTH: usize = 8400;
const WIDEST_IMAGE_PIXELS: f64 = 560.0;
const EMU_TO_A_PIXEL: f64 = 9525.0;
/// In half points.
const HEADING_SIZES: [usize; 6] = [36, 30, 26, 24, 22, 22];
const GREY: &str = "F0F0F0";

/// How many of each kind of span are open.
#[derive(Default)]
struct Spans {
    bold: i32,
    italic: i32,
    struck: i32,
    marked: i32,
    /// Within an image, whose description is not shown beside it.
    muted: bool,
    url: Option<String>,
}

#[derive(Default)]
struct Writer<'a> {
    footnotes: HashMap<String, Vec<Event<'a>>>,
    docx: Docx,
    last_id: usize,
    paragraph: Option<Paragraph>,
    style: Option<String>,
    spans: Spans,
    quotes: i32,
    /// The numbering of each open list, and whether an item's marker is still to come.
    lists: Vec<usize>,
    needs_marker: bool,
    alignments: Vec<Alignment>,
    rows: Vec<Vec<TableCell>>,
    html: String,
}

/// XML has no way to write most control characters.
fn for_xml(text: &str) -> String {
    text.replace(
        |c: char| (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{fffe}' | '\u{ffff}'),
        "",
    )
}

fn with_text(run: Run, text: &str) -> Run {
    for_xml(text).split_inclusive(['\n', '\t']).fold(run, |run, piece| {
        let run = run.add_text(piece.trim_end_matches(['\n', '\t']));
        match piece.chars().next_back() {
            Some('\n') => run.add_break(BreakType::TextWrapping),
            Some('\t') => run.add_tab(),
            _ => run,
        }
    })
}

fn monospace() -> RunFonts {
    RunFonts::new().ascii("Courier New").hi_ansi("Courier New")
}

impl Writer<'_> {
    fn id(&mut self) -> usize {
        self.last_id += 1;
        self.last_id
    }

    fn take_paragraph(&mut self) -> Paragraph {
        if let Some(open) = self.paragraph.take() {
            return open;
        }
        let mut paragraph = Paragraph::new().id(format!("{:08X}", self.id()));
        if let Some(style) = self.style.as_deref().or((self.quotes > 0).then_some("Quote")) {
            paragraph = paragraph.style(style);
        }
        let depth = self.quotes + self.lists.len() as i32;
        match self.lists.last().filter(|_| std::mem::take(&mut self.needs_marker)) {
            Some(&list) => paragraph.numbering(NumberingId::new(list), IndentLevel::new(0)),
            None if depth > 0 && self.rows.is_empty() => {
                paragraph.indent(Some(INDENT * depth), None, None, None)
            }
            None => paragraph,
        }
    }

    fn end_paragraph(&mut self) {
        if let Some(paragraph) = self.paragraph.take() {
            self.docx = std::mem::take(&mut self.docx).add_paragraph(paragraph);
        }
    }

    fn add(&mut self, mut run: Run) {
        let Spans { bold, italic, struck, marked, .. } = self.spans;
        let looks = [
            (bold, Run::bold as fn(Run) -> Run),
            (italic, Run::italic),
            (struck, Run::strike),
            (marked, |run| run.highlight("yellow")),
        ];
        run = looks.into_iter().filter(|(open, _)| *open > 0).fold(run, |run, (_, look)| look(run));
        let paragraph = self.take_paragraph();
        self.paragraph = Some(match self.spans.url.as_deref().map(for_xml) {
            None => paragraph.add_run(run),
            Some(url) => {
                let mut link = Hyperlink::new(url, HyperlinkType::External)
                    .add_run(run.color("1155CC").underline("single"));
                if let HyperlinkData::External { rid, .. } = &mut link.link {
                    *rid = format!("rIdLink{}", self.id());
                }
                paragraph.add_hyperlink(link)
            }
        });
    }

    /// Each list has a numbering of its own, so that it starts afresh.
    fn start_list(&mut self, first: Option<u64>) {
        self.end_paragraph();
        let (id, (format, text)) =
            (self.id() + 1, if first.is_some() { ("decimal", "%1.") } else { ("bullet", "•") });
        self.lists.push(id);
        let level = Level::new(
            0,
            Start::new(first.unwrap_or(1) as usize),
            NumberFormat::new(format),
            LevelText::new(text),
            LevelJc::new("left"),
        );
        let level = level.indent(
            Some(INDENT * (self.quotes + self.lists.len() as i32)),
            Some(SpecialIndentType::Hanging(300)),
            None,
            None,
        );
        self.docx = std::mem::take(&mut self.docx)
            .add_abstract_numbering(AbstractNumbering::new(id).add_level(level))
            .add_numbering(Numbering::new(id, id));
    }

    fn end_cell(&mut self) {
        let (is_head, column) = (self.rows.len() == 1, self.rows.last().map_or(0, Vec::len));
        let paragraph = self.take_paragraph().align(match self.alignments.get(column) {
            Some(Alignment::Center) => AlignmentType::Center,
            Some(Alignment::Right) => AlignmentType::Right,
            _ => AlignmentType::Left,
        });
        let cell = TableCell::new()
            .add_paragraph(paragraph)
            .width(TEXT_WIDTH / self.alignments.len().max(1), WidthType::Dxa);
        self.rows.last_mut().into_iter().for_each(|row| {
            row.push(if is_head { cell.clone().shading(Shading::new().fill(GREY)) } else { cell.clone() })
        });
    }

    fn image(&mut self, document: &Document, url: &str, width: &str) -> Option<()> {
        let image = document.image(url)?;
        let size =
            imagesize::blob_size(&image.bytes).ok().filter(|size| size.width > 0 && size.height > 0)?;
        let width = width
            .parse()
            .ok()
            .filter(|width| *width > 0.0)
            .unwrap_or(size.width as f64)
            .min(WIDEST_IMAGE_PIXELS);
        let [across, down] = [width, width * size.height as f64 / size.width as f64]
            .map(|pixels| (pixels * EMU_TO_A_PIXEL) as u32);
        let picture = Pic::new_with_dimensions(image.bytes.clone(), 1, 1)
            .id(format!("rIdImage{}", self.id()))
            .size(across, down);
        self.add(Run::new().add_image(picture));
        Some(())
    }

    fn footnote(&mut self, name: &str) {
        let words = self.footnotes.get(name).into_iter().flatten().map(|event| match event {
            Event::Text(text) | Event::Code(text) | Event::InlineMath(text) => text.to_string(),
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Paragraph | TagEnd::Item) => {
                " ".to_owned()
            }
            Event::Start(Tag::Link { dest_url, link_type: pulldown_cmark::LinkType::Inline, .. })
                if is_web(dest_url) =>
            {
                format!("({dest_url}) ")
            }
            _ => String::new(),
        });
        let run = with_text(Run::new().size(18), &format!(" {}", words.collect::<String>().trim()));
        let footnote = Footnote {
            id: self.id() + 1,
            content: vec![Paragraph::new().id(format!("{:08X}", self.id())).add_run(run)],
        };
        self.add(Run::new().add_footnote_reference(footnote));
    }

    fn see(&mut self, document: &Document, event: Event) {
        let step = if matches!(event, Event::End(_)) { -1 } else { 1 };
        match event {
            Event::Start(Tag::Heading { level, .. }) => {
                self.end_paragraph();
                self.style = Some(format!("Heading{}", level as u8));
            }
            Event::Start(Tag::CodeBlock(_)) => {
                self.end_paragraph();
                self.style = Some("Code".to_owned());
            }
            Event::End(TagEnd::Heading(_) | TagEnd::CodeBlock | TagEnd::Paragraph | TagEnd::Item) => {
                self.end_paragraph();
                self.style = None;
            }
            Event::Start(Tag::BlockQuote(_)) | Event::End(TagEnd::BlockQuote(_)) => {
                self.end_paragraph();
                self.quotes += step;
            }
            Event::Start(Tag::List(first)) => self.start_list(first),
            Event::End(TagEnd::List(_)) => drop(self.lists.pop()),
            Event::Start(Tag::Item) => self.needs_marker = true,
            Event::Start(Tag::Table(alignments)) => {
                self.end_paragraph();
                self.alignments = alignments;
            }
            Event::Start(Tag::TableHead) => {
                self.rows.push(Vec::new());
                self.spans.bold += 1;
            }
            Event::Start(Tag::TableRow) => self.rows.push(Vec::new()),
            Event::End(TagEnd::TableCell) => self.end_cell(),
            Event::End(TagEnd::Table) => {
                let columns = self.alignments.len().max(1);
                let table = Table::new(self.rows.drain(..).map(TableRow::new).collect())
                    .set_grid(vec![TEXT_WIDTH / columns; columns]);
                self.docx = std::mem::take(&mut self.docx).add_table(table);
                self.paragraph = Some(self.take_paragraph());
                self.end_paragraph();
            }
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong | TagEnd::TableHead) => {
                self.spans.bold += step
            }
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => self.spans.italic += step,
            Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough) => self.spans.struck += step,
            Event::Start(Tag::Image { dest_url, title, .. })
                if self.image(document, &dest_url, &title).is_some() =>
            {
                self.spans.muted = true
            }
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                self.spans.url = is_web(&dest_url).then(|| dest_url.into_string())
            }
            Event::End(TagEnd::Link | TagEnd::Image) => (self.spans.url, self.spans.muted) = (None, false),
            Event::InlineHtml(tag) => {
                match tag.trim_matches(['<', '>']).split([' ', '>']).next().unwrap_or_default() {
                    name @ ("strong" | "b" | "/strong" | "/b") => {
                        self.spans.bold += if name.starts_with('/') { -1 } else { 1 }
                    }
                    name @ ("mark" | "/mark") => {
                        self.spans.marked += if name.starts_with('/') { -1 } else { 1 }
                    }
                    "br" | "br/" => self.add(with_text(Run::new(), "\n")),
                    _ => {}
                }
            }
            Event::Html(html) => self.html += &html,
            Event::End(TagEnd::HtmlBlock)
                if let words = words_of(&std::mem::take(&mut self.html))
                    && !words.trim().is_empty() =>
            {
                self.add(with_text(Run::new(), words.trim()));
                self.end_paragraph();
            }
            Event::Text(text) if !self.spans.muted => self.add(with_text(Run::new(), &text)),
            Event::Code(code) | Event::InlineMath(code) | Event::DisplayMath(code) => {
                self.add(with_text(Run::new().fonts(monospace()), &code))
            }
            Event::SoftBreak | Event::HardBreak => self.add(with_text(Run::new(), "\n")),
            Event::TaskListMarker(checked) => {
                self.add(Run::new().add_text(if checked { "☑ " } else { "☐ " }))
            }
            Event::FootnoteReference(name) => self.footnote(&name),
            Event::Rule => {
                self.end_paragraph();
                self.add(Run::new().add_text("⁂"));
                self.end_paragraph();
            }
            _ => {}
        }
    }
}

fn styles() -> Docx {
    let style = |id: &str, name: &str| Style::new(id, StyleType::Paragraph).name(name);
    let headings = HEADING_SIZES.into_iter().enumerate().map(|(index, size)| {
        let heading = style(&format!("Heading{}", index + 1), &format!("heading {}", index + 1));
        heading.size(size).bold().outline_lvl(index).line_spacing(LineSpacing::new().before(240).after(120))
    });
    let others = [style("Quote", "Quote").color("555555"), style("Code", "Code").fonts(monospace()).size(18)];
    let docx = Docx::new()
        .default_size(22)
        .default_fonts(RunFonts::new().ascii("Calibri").hi_ansi("Calibri"))
        .default_line_spacing(LineSpacing::new().after(120));
    headings.chain(others).fold(docx, Docx::add_style)
}

impl Document {
    pub fn to_docx(&self) -> std::io::Result<Vec<u8>> {
        let (mut writer, mut body, mut footnote) =
            (Writer { docx: styles(), ..Writer::default() }, Vec::new(), None);
        for event in self.events() {
            match event {
                Event::Start(Tag::FootnoteDefinition(name)) => footnote = Some(name.into_string()),
                Event::End(TagEnd::FootnoteDefinition) => footnote = None,
                // The line end that closes a block of code would be an empty line.
                Event::End(TagEnd::CodeBlock)
                    if footnote.is_none()
                        && let Some(Event::Text(last)) = body.last_mut() =>
                {
                    *last = last.trim_end_matches(['\r', '\n']).to_owned().into();
                    body.push(event);
                }
                _ => footnote
                    .clone()
                    .map_or(&mut body, |name| writer.footnotes.entry(name).or_default())
                    .push(event),
            }
        }
        body.into_iter().for_each(|event| writer.see(self, event));
        writer.end_paragraph();
        let mut file = std::io::Cursor::new(Vec::new());
        writer.docx.pack(&mut file).map_err(std::io::Error::other)?;
        Ok(file.into_inner())
    }
}
