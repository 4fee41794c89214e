//! A tool is declared once. Its listing, schema, scope check, dispatch and reference derive from that.

pub mod arguments;
mod offered;
mod reference;
pub mod schema;
mod toolsets;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mdhive_proto::{Error, Kind, Result, Scope, pb};
use mdhive_runtime::Call;
use mdhive_runtime::telemetry::{KeyValue, metrics};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

pub use self::offered::{find_tool, native};
pub use self::reference::reference;
pub use self::toolsets::{Offer, Toolset, Toolsets};
use crate::context::{Consent, Context, find_vault};
use crate::edit::Draft;
use crate::identity::Identity;
use crate::profiles::Profile;
use crate::{Gateway, failure, reply};

pub type Arguments = Map<String, Value>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// Changes the server's caches, and no note.
    Refreshes,
    Adds,
    /// May replace or remove text.
    Replaces,
}

/// What every tool says of itself. Its description and arguments are its type's doc comment and fields.
pub struct About {
    pub name: &'static str,
    pub title: &'static str,
    pub toolset: Toolset,
    pub needs: Scope,
    pub effect: Effect,
}

pub trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const ABOUT: About;
    const NEEDS_VAULT: bool = true;
    /// Whether it adds a file to its reply.
    const ATTACHES: bool = false;
    const TIMEOUT: Duration = Call::TIMEOUT;
    type Output: Serialize + JsonSchema;

    fn run(self, cx: &Context) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// Takes checked arguments, and gives the result as JSON.
pub type Run = for<'a> fn(&'a Context<'a>, Arguments) -> BoxFuture<'a, Result<String>>;

/// Adds a writing tool's edit to a draft, and gives its outcome.
pub type Plan = for<'a, 'b> fn(&'a mut Draft<'b>, Arguments) -> BoxFuture<'a, Result<Value>>;

pub struct Answer {
    pub json: String,
    pub attached: Option<Value>,
}

impl Answer {
    /// With an attached file as `content`.
    pub fn whole(self) -> String {
        match (self.attached, self.json.strip_suffix('}')) {
            (Some(content), Some(open)) => format!(r#"{open},"content":{content}}}"#),
            _ => self.json,
        }
    }
}

pub struct Declared {
    pub about: About,
    pub description: String,
    pub input: Arc<Arguments>,
    /// Only the reference page needs it.
    pub output: fn() -> Arguments,
    /// `None` for a tool that cannot write as a step of a batch.
    pub plan: Option<Plan>,
    pub attaches: bool,
    /// Whether it checks scopes itself.
    any_scope: bool,
    pub needs_vault: bool,
    timeout: Duration,
    run: Run,
}

pub fn parse<T: DeserializeOwned>(arguments: Arguments) -> Result<T> {
    serde_json::from_value(arguments.into())
        .map_err(|error| Error::invalid(format!("the arguments cannot be read: {error}")))
}

impl Declared {
    pub fn new(about: About, mut input: Arguments, output: fn() -> Arguments, run: Run) -> Self {
        let description = input
            .shift_remove("description")
            .and_then(|text| text.as_str().map(str::to_owned))
            .unwrap_or_default();
        input["properties"]["vault"] = json!({"type": "string", "description": "If there are several."});
        Self {
            about,
            description,
            input: Arc::new(input),
            output,
            plan: None,
            attaches: false,
            any_scope: false,
            needs_vault: true,
            timeout: Call::TIMEOUT,
            run,
        }
    }

    pub fn tool<T: Tool>() -> Self {
        let run: Run = |cx, arguments| {
            async move { serde_json::to_string(&parse::<T>(arguments)?.run(cx).await?).map_err(Error::internal) }.boxed()
        };
        let declared = Self::new(T::ABOUT, schema::of_input::<T>(), schema::of_output::<T::Output>, run);
        Self { needs_vault: T::NEEDS_VAULT, timeout: T::TIMEOUT, attaches: T::ATTACHES, ..declared }
    }

    pub fn with_plan(self, plan: Plan) -> Self {
        Self { plan: Some(plan), ..self }
    }

    pub fn only_alone(self) -> Self {
        Self { plan: None, ..self }
    }

    pub fn for_any_scope(self, run: Run) -> Self {
        Self { any_scope: true, run, ..self.only_alone() }
    }

    pub fn run<'a>(&self, cx: &'a Context<'a>, arguments: Arguments) -> BoxFuture<'a, Result<String>> {
        (self.run)(cx, arguments)
    }

    pub fn writes(&self) -> bool {
        matches!(self.about.effect, Effect::Adds | Effect::Replaces)
    }
}

impl Gateway {
    /// For whoever started the process, with no deadline to speak of.
    pub(crate) async fn local_call(&self) -> Result<(Arc<Identity>, Call)> {
        let identity = self.identities.local(Scope::EVERY).await?;
        let call = identity.call("mdhive call").with_timeout(Duration::from_secs(24 * 3600));
        Ok((identity, call))
    }

    pub async fn call_locally(&self, name: &str, arguments: Arguments) -> Result<Value> {
        let (identity, call) = self.local_call().await?;
        let answer = self
            .call_tool(&identity, call, find_tool(&identity.caller, name)?, arguments, Consent::Unavailable)
            .await?;
        serde_json::from_str(&answer.whole()).map_err(Error::internal)
    }

    pub(crate) async fn call_tool(
        &self,
        identity: &Identity,
        call: Call,
        tool: &Declared,
        arguments: Arguments,
        consent: Consent,
    ) -> Result<Answer> {
        let call = if tool.timeout > Call::TIMEOUT { call.with_timeout(tool.timeout) } else { call };
        let text = |name| arguments.get(name).and_then(Value::as_str).unwrap_or_default().to_owned();
        let (path, vault) = (text("path"), text(Profile::of(&call.caller).vault_argument()));
        let work = std::panic::AssertUnwindSafe(self.run_tool(identity, &call, tool, arguments, consent))
            .catch_unwind();
        let began = Instant::now();
        let result = work.await.unwrap_or_else(|_| Err(Error::internal("a tool panicked")));
        self.observe(&call, tool, began.elapsed(), result.as_ref().err());
        result.inspect_err(|error| {
            if error.kind() == Kind::NotFound {
                // The vault may have been deleted, and another given its name.
                identity.vaults.lock().clear();
            }
            if (tool.writes() || error.kind() == Kind::ScopesDenied) && error.asking.is_empty() {
                let only_vault = || identity.vaults.lock().get(&None).map(|only| only.name.clone());
                let vault = if vault.is_empty() { only_vault().unwrap_or_default() } else { vault };
                self.audit.record_soon(pb::AuditEvent {
                    path,
                    vault,
                    ..call.audit_event(tool.about.name, failure::kind_name(error))
                });
            }
        })
    }

    fn observe(&self, call: &Call, tool: &Declared, took: Duration, error: Option<&Error>) {
        let (name, outcome) = (tool.about.name, error.map(failure::kind_name));
        outcome.inspect(|kind| call.trace.fail(kind));
        metrics::record(|metrics| {
            let labels = [("mcp.method.name", "tools/call"), ("gen_ai.tool.name", name)]
                .into_iter()
                .chain(outcome.map(|kind| ("error.type", kind)));
            metrics.tool_calls.record(
                took.as_secs_f64(),
                &labels.map(|(key, value)| KeyValue::new(key, value)).collect::<Vec<_>>(),
            );
        });
        if took >= self.slow_call {
            let (tenant, outcome) = (call.caller.tenant.as_str(), outcome.unwrap_or("ok"));
            tracing::warn!(tool = name, tenant, outcome, milliseconds = took.as_millis() as u64, "slow call");
        }
    }

    async fn run_tool(
        &self,
        identity: &Identity,
        call: &Call,
        tool: &Declared,
        mut arguments: Arguments,
        consent: Consent,
    ) -> Result<Answer> {
        self.authorize(&call.caller, tool)?;
        arguments::check(&tool.input, &mut arguments)?;
        let name = arguments
            .shift_remove(Profile::of(&call.caller).vault_argument())
            .or_else(|| arguments.shift_remove("vault"))
            .and_then(|name| {
                name.as_str().filter(|name| !name.is_empty()).map(|name| self.vault_named(&call.caller, name))
            });
        let optional = !tool.needs_vault && name.is_none();
        let vault = match find_vault(&self.services, identity, call, name).await {
            Err(error) if optional && matches!(error.kind(), Kind::NotFound | Kind::InvalidArgs) => {
                Arc::default()
            }
            vault => vault?,
        };
        let call = &Call { vault: vault.id, ..call.clone() };
        let cx = Context { tool: tool.about.name, ..Context::new(self, call, vault, consent) };
        let result = tool.run(&cx, arguments).await?;
        let unsent = if Profile::of(&call.caller).answers_in_text() { result.len() } else { 0 };
        if result.len() * 3 > reply::LARGEST
            && reply::cost_of_json(result.as_bytes()) - unsent > mdhive_proto::limits::REPLY - 1024
        {
            return Err(Error::invalid("the reply would pass the limit of 1 MiB")
                .hint("Ask for less, with a lower `limit`."));
        }
        Ok(Answer { json: result, attached: cx.attached.into_inner() })
    }
}
