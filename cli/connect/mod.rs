//! `mdhive connect`: each line of standard input becomes a request to a remote gateway.

mod sign_in;

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use clap::Args;
use serde_json::{Value, json};

use self::sign_in::SignIn;
use crate::flags::Storage;
use crate::{print, remote};

const WORKERS: usize = 8;

#[derive(Args)]
pub struct Connect {
    /// Such as https://notes.example.org/t/TENANT/mcp [default: PF_INDEX_URL]
    #[arg(env = "MDHIVE_URL")]
    url: Option<String>,
    /// A file that holds the token. With no token here, in MDHIVE_TOKEN or in PF_INDEX_TOKEN, you sign in by browser
    #[arg(long, env = "MDHIVE_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Where a sign-in is kept [default: your data directory]
    #[arg(long, env = "MDHIVE_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

struct Bridge {
    agent: ureq::Agent,
    url: String,
    token: Result<String, SignIn>,
    /// The headers that an `initialize` has settled.
    session: Mutex<Vec<(&'static str, String)>>,
    cancelled: Mutex<HashSet<String>>,
}

fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

impl Bridge {
    /// From 2026-07-28 on, headers repeat what a request says of itself.
    fn headers(&self, message: &Value) -> Vec<(&'static str, String)> {
        let params = &message["params"];
        let Some(version) = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str() else {
            return locked(&self.session).clone();
        };
        let encoded = |text: &str| {
            if text.bytes().all(|byte| byte.is_ascii_graphic()) {
                text.to_owned()
            } else {
                format!("=?base64?{}?=", STANDARD.encode(text))
            }
        };
        let named = [
            ("mcp-protocol-version", Some(version)),
            ("mcp-method", message["method"].as_str()),
            ("mcp-name", params["name"].as_str().or(params["uri"].as_str())),
        ];
        named.into_iter().filter_map(|(name, value)| Some((name, encoded(value?)))).collect()
    }

    fn post(&self, line: &str, message: &Value, token: &str) -> Result<ureq::http::Response<ureq::Body>> {
        let mut headers = self.headers(message);
        headers.extend((!token.is_empty()).then(|| ("authorization", format!("Bearer {token}"))));
        let request = self
            .agent
            .post(&self.url)
            .content_type("application/json")
            .header("accept", "application/json, text/event-stream");
        headers
            .into_iter()
            .fold(request, |request, (name, value)| request.header(name, value))
            .send(line)
            .with_context(|| format!("cannot reach {}", self.url))
    }

    fn forward(&self, line: &str, message: &Value) -> Result<()> {
        let token = self.token.as_ref().map_or_else(SignIn::token, String::clone);
        let mut response = self.post(line, message, &token)?;
        if let (401, Err(sign_in)) = (response.status().as_u16(), &self.token) {
            let challenge = response
                .headers()
                .get("www-authenticate")
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default();
            response = self.post(line, message, &sign_in.renew(&token, challenge)?)?;
        }
        let header =
            |name| response.headers().get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
        let (status, session, kind) =
            (response.status(), header("mcp-session-id"), header("content-type").unwrap_or_default());
        if kind.starts_with("text/event-stream") {
            for line in BufReader::new(response.into_body().into_reader()).lines() {
                if locked(&self.cancelled).remove(&message["id"].to_string()) {
                    break;
                }
                line?
                    .strip_prefix("data:")
                    .map(str::trim)
                    .filter(|data| !data.is_empty())
                    .into_iter()
                    .for_each(print::out);
            }
            return Ok(());
        }
        let body = response.body_mut().with_config().limit(128 << 20).read_to_string()?;
        if status == 202 || (message.is_object() && message["id"].is_null()) {
            return Ok(());
        }
        if status == 200 && kind.starts_with("application/json") && message["method"] != "initialize" {
            print::out(body.trim());
            return Ok(());
        }
        let mut reply =
            serde_json::from_str::<Value>(&body).ok().filter(|reply| reply["jsonrpc"].is_string());
        let Some(reply) = &mut reply else {
            bail!("{} answered {status}, and not as an MCP server", self.url)
        };
        // A refusal comes before the server has read the id.
        reply["id"] = message["id"].clone();
        if let Some(version) = reply["result"]["protocolVersion"].as_str() {
            *locked(&self.session) = [("mcp-protocol-version", version.to_owned())]
                .into_iter()
                .chain(session.map(|id| ("mcp-session-id", id)))
                .collect();
        }
        print::out(&reply.to_string());
        Ok(())
    }

    /// A request is never sent twice after a failure, since it may have been a write that went through.
    fn answer(&self, line: &str, message: &Value) {
        if let Err(error) = self.forward(line, message) {
            eprintln!("mdhive: {error:#}");
            if !message["id"].is_null() {
                let error = json!({"code": -32000, "message": format!("{error:#}"), "data": {"kind": "External", "hint": "Check the URL and the network, and try again."}});
                print::out(&json!({"jsonrpc": "2.0", "id": message["id"], "error": error}).to_string());
            }
        }
    }
}

pub fn run(flags: Connect) -> Result<()> {
    let given = flags.url.or(std::env::var("PF_INDEX_URL").ok()).context("give the server's URL")?;
    let (agent, given) = (remote::agent(&given)?, given.trim_end_matches('/'));
    let url = if given.ends_with("/mcp") { given.to_owned() } else { format!("{given}/mcp") };
    let token = match remote::token(flags.token_file.as_deref())?.or(std::env::var("PF_INDEX_TOKEN").ok()) {
        Some(token) => Ok(token),
        None => Err(SignIn::new(&agent, &url, &Storage { data_dir: flags.data_dir, database: None }.dir()?)),
    };
    let bridge = &*Box::leak(Box::new(Bridge {
        agent,
        url,
        token,
        session: Mutex::default(),
        cancelled: Mutex::default(),
    }));
    let (sender, receiver) = mpsc::sync_channel::<(String, Value)>(0);
    let receiver = &Mutex::new(receiver);
    std::thread::scope(move |scope| {
        for _ in 0..WORKERS {
            scope.spawn(move || {
                std::iter::from_fn(|| locked(receiver).recv().ok())
                    .for_each(|(line, message)| bridge.answer(&line, &message))
            });
        }
        for line in std::io::stdin().lock().split(b'\n') {
            let line = String::from_utf8(line?).context("a message is not UTF-8")?;
            let message: Value = serde_json::from_str(&line).unwrap_or_default();
            match message["method"].as_str() {
                _ if line.trim().is_empty() => {}
                Some("notifications/cancelled") => {
                    locked(&bridge.cancelled).extend([message["params"]["requestId"].to_string()])
                }
                Some("initialize") => bridge.answer(&line, &message),
                // It lasts, so the end of the input does not wait for it.
                Some("subscriptions/listen") => {
                    drop(std::thread::spawn(move || bridge.answer(&line, &message)))
                }
                _ => sender.send((line, message))?,
            }
        }
        drop(sender);
        Ok(())
    })
}
