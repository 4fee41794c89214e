//! `mdhive audit`.

use mdhive_proto::{Result, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::parse_time;
use super::{Admin, Command};
use crate::reply;

/// Show writes, refusals and admin actions, newest first
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ListAudit {
    /// Only this tenant's
    #[arg(long, env = "MDHIVE_TENANT", value_name = "T")]
    tenant: Option<String>,
    /// Only those of this user or token id
    #[arg(long, value_name = "NAME")]
    who: Option<String>,
    /// Such as 2h, 7d, a date or an RFC 3339 time
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// 1000 unless given
    #[arg(long, value_name = "N")]
    #[schemars(range(min = 1, max = 10000))]
    limit: Option<u32>,
    /// The `next_cursor` of the last page
    #[arg(long)]
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Events {
    events: Vec<Event>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Event {
    time: String,
    tenant: String,
    /// A user, a token's id, or the address of someone who was not authenticated.
    who: String,
    client: String,
    /// A tool or an admin command.
    tool: String,
    vault: String,
    /// The first file written, or whatever else was acted on.
    path: String,
    /// `ok`, or the kind of error.
    outcome: String,
    /// How many files were written, or how many refusals alike this stands for.
    count: u64,
    trace_id: String,
}

impl Command for ListAudit {
    const NAME: &str = "audit list";
    const CHANGES: bool = false;
    type Output = Events;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Events> {
        let (before, before_id) = reply::read_cursor(self.cursor.as_deref())?.unwrap_or((i64::MAX, 0));
        let limit = self.limit.unwrap_or(1000);
        let query = pb::AuditQuery {
            tenant: self.tenant.unwrap_or_else(|| admin.call.caller.tenant.clone()),
            subject: self.who.unwrap_or_default(),
            since: self.since.as_deref().map_or(Ok(0), |when| parse_time(when, |span| -span))?,
            before,
            before_id,
            limit: limit + 1,
        };
        let mut events = admin.services.store().read_audit(admin.request(query)).await?.into_inner().events;
        let more = events.len() > limit as usize;
        events.truncate(limit as usize);
        let next_cursor =
            events.last().filter(|_| more).map(|last| reply::write_cursor(&(last.time, last.id)));
        let show = |pb::AuditEvent {
                        time,
                        tenant,
                        subject,
                        client,
                        action,
                        vault,
                        path,
                        outcome,
                        trace,
                        count,
                        ..
                    }| Event {
            time: reply::time(time),
            tenant,
            who: subject,
            client,
            tool: action,
            vault,
            path,
            outcome,
            count,
            trace_id: trace,
        };
        Ok(Events { events: events.into_iter().map(show).collect(), next_cursor })
    }
}
