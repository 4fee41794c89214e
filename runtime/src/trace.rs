//! W3C trace context.

use std::fmt;

#[derive(Clone, Copy, Debug)]
pub struct Trace {
    pub id: u128,
    parent: u64,
    flags: u8,
}

impl Trace {
    /// Continues the trace of a valid `traceparent`, and otherwise starts one.
    pub fn continuing(traceparent: Option<&str>) -> Self {
        traceparent.and_then(Self::parse).unwrap_or_else(|| {
            let id = u128::from_le_bytes(mdhive_proto::random());
            Self { id, parent: (id as u64).max(1), flags: 0 }
        })
    }

    fn parse(traceparent: &str) -> Option<Self> {
        let mut parts = traceparent.strip_prefix("00-")?.split('-');
        let mut hex =
            |digits| u128::from_str_radix(parts.next().filter(|part| part.len() == digits)?, 16).ok();
        let trace = Self { id: hex(32)?, parent: hex(16)? as u64, flags: hex(2)? as u8 };
        (trace.id != 0 && trace.parent != 0).then_some(trace)
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "00-{:032x}-{:016x}-{:02x}", self.id, self.parent, self.flags)
    }
}
