//! What a path says about a file.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Markdown,
    PlainText,
    Canvas,
    Base,
    Attachment,
}

impl FileKind {
    pub fn of(path: &str) -> Self {
        let extension = file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension);
        let known = [
            ("md", Self::Markdown),
            ("markdown", Self::Markdown),
            ("txt", Self::PlainText),
            ("canvas", Self::Canvas),
            ("base", Self::Base),
        ];
        let found = known.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(extension));
        found.map_or(Self::Attachment, |(_, kind)| kind)
    }

    /// Whether tools read and write it as text.
    pub fn is_text(self) -> bool {
        self != Self::Attachment
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The folder that holds `path`; empty at the vault's root.
pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The path without `.md`.
pub fn slug(path: &str) -> &str {
    match path.rsplit_once('.') {
        Some((slug, extension)) if extension.eq_ignore_ascii_case("md") => slug,
        _ => path,
    }
}

/// The name that people know a file by: no folder, and no extension if it is text.
pub fn stem(path: &str) -> &str {
    let name = file_name(path);
    match name.rsplit_once('.') {
        Some((stem, _)) if FileKind::of(name).is_text() => stem,
        _ => name,
    }
}

/// The `title` property, else the slug with spaces for hyphens.
pub fn title(path: &str, property: Option<&str>) -> String {
    property.map_or_else(|| slug(path).replace('-', " "), str::to_owned)
}
