//! The log on standard error: text for people, or a JSON object to a line, with the call's trace id.

use std::fmt;

use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;

use super::Trace;

/// Logs at the levels that `RUST_LOG` names, by default mdhive's own from `default` up.
pub fn init_logging(default: Level, json: bool) {
    let asked = std::env::var("RUST_LOG").ok().filter(|asked| !asked.is_empty());
    let asked = asked.and_then(|asked| asked.parse::<Targets>().ok());
    let targets =
        asked.unwrap_or_else(|| Targets::new().with_target("mdhive", default).with_default(Level::WARN));
    // At their finer levels these log whole requests, headers or terms, which hold note text and secrets.
    let talkative = ["rmcp", "h2", "hyper", "hyper_util", "axum", "tonic", "tokio_postgres", "notify"]
        .map(|name| (name, LevelFilter::OFF));
    let targets = targets.with_targets(talkative).with_target("tantivy", Level::ERROR);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).event_format(Lines { json });
    tracing_subscriber::registry().with(lines).with(targets).init();
}

struct Lines {
    json: bool,
}

struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().to_owned(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().to_owned(), value.into());
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N>
    for Lines
{
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut time = String::new();
        SystemTime.format_time(&mut Writer::new(&mut time))?;
        let lead =
            [("time", time), ("level", event.metadata().level().to_string()), ("message", String::new())];
        let mut fields =
            Fields(lead.map(|(name, value)| (name.to_owned(), value.into())).into_iter().collect());
        event.record(&mut fields);
        fields.0.extend(Trace::current().map(|trace| ("trace_id".to_owned(), trace.hex().into())));
        if self.json {
            return writeln!(out, "{}", Value::Object(fields.0));
        }
        let word = |(index, (name, value)): (usize, (&String, &Value))| match value.as_str() {
            Some(text) if index < 3 => text.replace(char::is_control, " "),
            _ => format!("{name}={value}"),
        };
        writeln!(out, "{}", fields.0.iter().enumerate().map(word).collect::<Vec<_>>().join(" "))
    }
}
