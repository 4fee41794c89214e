//! Passwords: set through an invitation, kept as Argon2id, and tried only so often.

use argon2::Argon2;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use mdhive_proto::{Error, Kind, Result, now, pb};
use mdhive_runtime::{blocking, hash_token};
use mdhive_sql::{Tx, params};
use unicode_normalization::UnicodeNormalization;

use crate::secrets::{self, DAY, MINUTE};
use crate::service::Auth;
use crate::{tokens, users};

const INVITATION_LASTS: i64 = 7 * DAY;
const LENGTH: std::ops::RangeInclusive<usize> = 8..=256;
const FREE_ATTEMPTS: i64 = 5;
/// It doubles with each further attempt.
const FIRST_WAIT: i64 = MINUTE / 2;
const LONGEST_WAIT: i64 = 15 * MINUTE;

/// The same password may come from another keyboard in another form.
fn typed(password: &str) -> String {
    password.nfkc().collect()
}

fn hash(password: &str) -> Result<String> {
    Ok(blocking(|| Argon2::default().hash_password(typed(password).as_bytes()))
        .map_err(Error::internal)?
        .to_string())
}

/// Any earlier invitation ends.
pub fn invite(tx: &Tx, tenant: &str, name: &str) -> Result<pb::Invitation> {
    users::get(tx, tenant, name)?;
    secrets::delete_of_user(tx, tenant, name)?;
    let expires = now() + INVITATION_LASTS;
    let code = secrets::issue(tx, secrets::Kind::Invitation, tenant, name, &Default::default(), expires)?;
    Ok(pb::Invitation { tenant: tenant.to_owned(), code, password: None, expires })
}

pub fn anyone_has_one(tx: &Tx, tenant: &str) -> Result<bool> {
    Ok(tx
        .value::<String>(
            "SELECT name FROM logins WHERE tenant = ?1 AND password IS NOT NULL LIMIT 1",
            params![tenant],
        )?
        .is_some())
}

/// Names that do not exist are counted alike, so that a wait shows nothing.
fn attempts_key(tenant: &str, name: &str) -> [u8; 32] {
    hash_token(&format!("{tenant}/{}", name.to_lowercase()))
}

/// Before the password is looked at, so that attempts made at once are all counted.
fn count_attempt(tx: &Tx, key: &[u8]) -> Result<()> {
    tx.execute("DELETE FROM attempts WHERE last < ?1", params![now() - 4 * LONGEST_WAIT])?;
    let sql = "SELECT count, last FROM attempts WHERE hash = ?1";
    let (count, last): (i64, i64) =
        tx.first(sql, params![key], |row| Ok((row.get(0)?, row.get(1)?)))?.unwrap_or_default();
    let wait = last + (FIRST_WAIT << (count - FREE_ATTEMPTS).clamp(0, 8)).min(LONGEST_WAIT) - now();
    if count >= FREE_ATTEMPTS && wait > 0 {
        let seconds = wait / 1000 + 1;
        return Err(Error::new(Kind::RateLimited, "there have been too many attempts for this name")
            .retry_after(seconds as u32)
            .hint(format!("Try again in {seconds} seconds.")));
    }
    let sql = "INSERT INTO attempts (hash, count, last) VALUES (?1, ?2, ?3) ON CONFLICT (hash) DO UPDATE SET count = ?2, last = ?3";
    tx.execute(sql, params![key, count + 1, now()]).map(drop)
}

fn forget_attempts(tx: &Tx, tenant: &str, name: &str) -> Result<()> {
    tx.execute("DELETE FROM attempts WHERE hash = ?1", params![&attempts_key(tenant, name)[..]]).map(drop)
}

fn wrong() -> Error {
    Error::new(Kind::Unauthorized, "the name or the password is wrong")
        .hint("Try again, or ask for a new invitation.")
}

/// Someone who has shown who they are.
pub struct Proven {
    /// As it is really spelt.
    pub name: String,
    /// Its stored hash, unless they came from the provider.
    pub password: Option<String>,
}

impl Proven {
    /// For the transaction that signs them in: the password may have been replaced while it was being checked.
    pub fn confirm(self, tx: &Tx, tenant: &str) -> Result<String> {
        if self.password.is_some() {
            let sql = "SELECT password FROM logins WHERE tenant = ?1 AND name = ?2 AND password IS NOT NULL";
            (tx.value::<String>(sql, params![tenant, &self.name])? == self.password).ok_or_else(wrong)?;
            forget_attempts(tx, tenant, &self.name)?;
        }
        Ok(self.name)
    }
}

impl Auth {
    /// A new password signs the user out of every client.
    pub async fn accept_invitation(
        &self,
        pb::Invitation { tenant, code, password, .. }: pb::Invitation,
    ) -> Result<pb::User> {
        let invited = |tx: &Tx| {
            let gone = || {
                Error::not_found("this invitation has been used, replaced or has expired")
                    .hint("Ask for a new one.")
            };
            users::get(
                tx,
                &tenant,
                &secrets::find(tx, secrets::Kind::Invitation, &tenant, &code)?.ok_or_else(gone)?.owner,
            )
        };
        let user = self.db.read(invited)?;
        let Some(password) = password else { return Ok(user) };
        if !LENGTH.contains(&password.chars().count()) {
            return Err(Error::invalid("a password has 8 to 256 characters").hint("Choose another."));
        }
        let _turn = self.hashing.acquire().await;
        let hash = hash(&password)?;
        self.write(|tx| {
            let user = invited(tx)?;
            let sql = "INSERT INTO logins (tenant, name, password) VALUES (?1, ?2, ?3) ON CONFLICT (tenant, name) DO UPDATE SET password = ?3";
            tx.execute(sql, params![&tenant, &user.name, &hash])?;
            secrets::delete_of_user(tx, &tenant, &user.name)?;
            tokens::revoke_all(tx, &tenant, |token| token.user == user.name && !token.client.is_empty())?;
            forget_attempts(tx, &tenant, &user.name).map(|()| user)
        })
    }

    pub async fn check_password(&self, tenant: &str, given: &pb::Password) -> Result<Proven> {
        let name = given.user.trim().replace('\0', "");
        let _turn = self.hashing.acquire().await;
        self.write(|tx| count_attempt(tx, &attempts_key(tenant, &name)))?;
        // A phone's keyboard starts a name with a capital.
        let sql = "SELECT name, password FROM logins WHERE tenant = ?1 AND name IN (?2, ?3) AND password IS NOT NULL ORDER BY name = ?2 DESC LIMIT 1";
        let login: Option<(String, String)> = self.db.read(|tx| {
            tx.first(sql, params![tenant, &name, &name.to_lowercase()], |row| Ok((row.get(0)?, row.get(1)?)))
        })?;
        let verified = match login {
            Some((name, hash)) => blocking(|| {
                Argon2::default().verify_password(typed(&given.password).as_bytes(), hash.as_str())
            })
            .ok()
            .map(|()| Proven { name, password: Some(hash) }),
            // An unknown name takes as long.
            None => hash(&given.password).map(|_| None)?,
        };
        verified.ok_or_else(wrong)
    }
}
