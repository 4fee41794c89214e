//! One line, as far as lists, quotes and fences go.

#[derive(Default)]
pub(super) struct Line<'a> {
    /// The columns before each `>`, and last those before its own marker or text.
    pub indents: Vec<usize>,
    /// Up to its list marker, if it has one.
    pub prefix: Option<&'a str>,
    pub marker: usize,
    pub content: &'a str,
}

impl<'a> Line<'a> {
    pub fn read(&mut self, line: &'a str) {
        self.indents.clear();
        let (mut rest, mut columns) = (line, 0);
        self.prefix = None;
        loop {
            let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
            let marker = match rest.as_bytes() {
                [b'-' | b'*' | b'+', b' ' | b'\t', ..] => 1,
                bytes
                    if (1..10).contains(&digits)
                        && matches!(&bytes[digits..], [b'.' | b')', b' ' | b'\t', ..]) =>
                {
                    digits + 1
                }
                _ => 0,
            };
            match rest.bytes().next() {
                Some(b' ' | b'\t') if self.prefix.is_some() => {}
                Some(b' ') => columns += 1,
                Some(b'\t') => columns += 4 - columns % 4,
                Some(b'>') => {
                    self.indents.push(std::mem::take(&mut columns));
                    self.prefix = None;
                }
                _ if marker > 0 => {
                    (self.prefix, self.marker) = (Some(&line[..line.len() - rest.len()]), marker)
                }
                _ => break,
            }
            rest = &rest[marker.max(1)..];
        }
        self.indents.push(columns);
        self.content = rest;
    }

    /// Whether it is under an item that has these `indents`.
    pub fn is_under(&self, indents: &[usize]) -> bool {
        let depth = indents.len() - 1;
        self.indents.get(depth).is_some_and(|&own| {
            let is_item = self.prefix.is_some() && self.indents.len() == indents.len();
            own > indents[depth] + usize::from(!is_item)
                || (self.is_blank() && self.indents.len() == indents.len())
        })
    }

    pub fn is_blank(&self) -> bool {
        self.content.is_empty() && self.prefix.is_none()
    }

    pub fn checkbox(&self) -> Option<(char, &'a str)> {
        let mut chars = self.content.strip_prefix('[').filter(|_| self.prefix.is_some())?.chars();
        let (symbol, rest) = (chars.next()?, chars.as_str().strip_prefix(']')?);
        (rest.is_empty() || rest.starts_with([' ', '\t'])).then(|| (symbol, rest.trim_start()))
    }

    /// A fence's character and length.
    pub fn fence(&self) -> Option<(char, usize)> {
        let sign = self.content.chars().next().filter(|sign| "`~".contains(*sign))?;
        let rest = self.content.trim_start_matches(sign);
        Some((sign, self.content.len() - rest.len()))
            .filter(|&(_, length)| length >= 3 && !(sign == '`' && rest.contains('`')))
    }
}
