//! The pages of signing in, consent and invitations.

use axum::response::Response;
use http::StatusCode;
use maud::{Html, html};
use mdhive_proto::{CONSOLE, Caller, Error, Kind, Scope, pb};
use url::Url;

use crate::failure;
use crate::http::page::{alert, card};

pub fn credentials(user: &str) -> Html {
    html! {
        label { "Name" input type="text" name="user" value=(user) autocomplete="username" autocapitalize="none" spellcheck="false" required; }
        label { "Password" input type="password" name="password" autocomplete="current-password" required; }
        button type="submit" { "Sign in" }
    }
}

pub fn ways_in(action: &str, step: &pb::Step, proof: &str, user: &str) -> Html {
    html! {
        @if !step.provider.is_empty() {
            form method="post" action=(action) {
                input type="hidden" name="proof" value=(proof);
                button name="with" value="provider" { "Continue with " (step.provider) }
            }
        }
        @if step.takes_password {
            @if !step.provider.is_empty() { p.or { "or" } }
            form method="post" action=(action) {
                input type="hidden" name="proof" value=(proof);
                (credentials(user))
            }
            p.note { "No password yet? Ask your administrator for an invitation." }
        }
    }
}

pub fn sign_in(site: &pb::Site, step: &pb::Step, query: &str, proof: &str, user: &str) -> Response {
    let (action, client) =
        (format!("{}/oauth/authorize?{query}", site.issuer), step.client.clone().unwrap_or_default());
    let status = match step.refusal.as_ref().map(pb::Failure::kind) {
        None => StatusCode::OK,
        Some(Kind::RateLimited) => StatusCode::TOO_MANY_REQUESTS,
        Some(_) => StatusCode::FORBIDDEN,
    };
    let content = html! {
        h1 { "Sign in to " (site.tenant) }
        @if client.id != CONSOLE {
            p { "to connect " strong { bdi { (client.name) } } " to your notes. You choose what it may do next." }
        }
        @if let Some(refusal) = &step.refusal { (alert(refusal)) }
        (ways_in(&action, step, proof, user))
    };
    card(status, "Sign in", content)
}

/// A client chooses its own name, so where the code goes is what tells an impostor.
fn destination(step: &pb::Step, client: &pb::Client) -> Html {
    let url = Url::parse(&step.redirect_uri).ok();
    let (scheme, host) = url.as_ref().map_or(("", ""), |url| (url.scheme(), url.authority()));
    let is_local = url
        .as_ref()
        .and_then(Url::host_str)
        .is_some_and(|host| ["localhost", "127.0.0.1", "[::1]"].contains(&host));
    html! {
        div.destination {
            p {
                "Access goes to "
                @if !matches!(scheme, "http" | "https") { "the app on this device that opens " strong { (step.redirect_uri) } "." }
                @else if is_local { "a program on this computer, at " strong { (host) } "." }
                @else { strong { (host) } "." }
            }
            p.note {
                @if let Ok(document) = Url::parse(&client.id) { "The client is described by " (document.authority()) ". " }
                @else if client.is_dynamic { "The client chose its own name, which nobody has checked. " }
                @else { "Your administrator added this client. " }
                "Go on only if you started this yourself."
            }
        }
    }
}

fn reach(caller: &Caller, vault: i64) -> String {
    let grants = || caller.grants.iter().filter(|grant| grant.vault == 0 || grant.vault == vault);
    let mut folders: Vec<&str> =
        grants().flat_map(|grant| grant.read.iter().chain(&grant.write)).map(String::as_str).collect();
    folders.sort_unstable();
    folders.dedup();
    let place = if folders.contains(&"") {
        "all folders".to_owned()
    } else {
        format!("only {}/", folders.join("/, "))
    };
    format!("{place}{}", if grants().all(|grant| grant.write.is_empty()) { ", read-only" } else { "" })
}

pub fn consent(
    site: &pb::Site,
    step: &pb::Step,
    caller: &Caller,
    vaults: &[pb::Vault],
    proof: &str,
) -> Response {
    let client = step.client.clone().unwrap_or_default();
    let order = [Scope::Read, Scope::Search, Scope::Link, Scope::Write, Scope::Organize, Scope::Index];
    let can_allow = !vaults.is_empty() && caller.scopes != 0;
    let content = html! {
        h1 { "Let " bdi { (client.name) } " use your notes?" }
        p { "You are signed in to " (site.tenant) " as " strong { bdi { (caller.subject) } } "." }
        (destination(step, &client))
        form method="post" action={ (site.issuer) "/oauth/consent" } {
            input type="hidden" name="proof" value=(proof);
            input type="hidden" name="ticket" value=(step.ticket);
            @if can_allow {
                fieldset {
                    legend { "In these vaults" }
                    @for vault in vaults {
                        label.choice { input type="checkbox" name="vault" value=(vault.id) checked; bdi { (vault.name) } small { (reach(caller, vault.id)) } }
                    }
                }
                fieldset {
                    legend { "It may" }
                    @for scope in order.into_iter().filter(|scope| caller.has(*scope)) {
                        label.choice { input type="checkbox" name="scope" value=(scope.name()) checked; (scope.meaning()) small { (scope.name()) } }
                    }
                }
            } @else {
                p.alert role="alert" { "You have not been granted what this client asks for. Ask your administrator for a vault." }
            }
            div.buttons {
                button.quiet name="decision" value="deny" { "Deny" }
                @if can_allow { button name="decision" value="allow" { "Allow" } }
            }
        }
    };
    card(StatusCode::OK, "Allow access", content)
}

pub fn invitation(site: &pb::Site, user: &str, proof: &str, refusal: Option<&Error>) -> Response {
    let content = html! {
        h1 { "Choose a password" }
        p { "for " strong { bdi { (user) } } " in " (site.tenant) "." }
        @if let Some(refusal) = refusal { (alert(refusal)) }
        form method="post" {
            input type="hidden" name="proof" value=(proof);
            input type="text" value=(user) autocomplete="username" hidden;
            label { "Password, of 8 characters or more" input type="password" name="password" autocomplete="new-password" minlength="8" required autofocus; }
            label { "The same again" input type="password" name="again" autocomplete="new-password" required; }
            button type="submit" { "Set password" }
        }
    };
    card(refusal.map_or(StatusCode::OK, failure::status), "Choose a password", content)
}

pub fn welcome(site: &pb::Site, user: &str) -> Response {
    let content = html! {
        h1 { "Your password is set" }
        p { "Add this URL to your assistant, and sign in as " strong { bdi { (user) } } " when it asks." }
        div.destination { code { (site.issuer) "/mcp" } }
        p { "Or " a href=(site.issuer) { "open the console" } ", to read your notes and see what has changed." }
    };
    card(StatusCode::OK, "Password set", content)
}
