//! PostgreSQL's password file, whose lines are `host:port:database:user:password`.

use std::path::PathBuf;
use std::{env, fs};

use tokio_postgres::Config;
use tokio_postgres::config::Host;

const DEFAULT_PORT: u16 = 5432;

/// The password that `PGPASSFILE`, or else `~/.pgpass`, has for a connection's first host.
pub(super) fn password_for(config: &Config) -> Option<String> {
    let path = env::var_os("PGPASSFILE").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".pgpass")))?;
    let text = fs::read(path).ok()?;
    let host = if let Host::Tcp(name) = config.get_hosts().first()? { name } else { "localhost" };
    let port = config.get_ports().first().unwrap_or(&DEFAULT_PORT).to_string();
    let user = config.get_user().map(String::from).or_else(|| env::var("USER").ok())?;
    find(&String::from_utf8_lossy(&text), [host, &port, config.get_dbname().unwrap_or(&user), &user])
}

fn find(text: &str, wanted: [&str; 4]) -> Option<String> {
    let matches = |fields: &Vec<String>| fields.iter().zip(wanted).all(|(field, ours)| field == "*" || field == ours);
    text.trim_start_matches('\u{FEFF}').lines().map(fields).filter(matches).find_map(|line| line.into_iter().nth(4))
}

/// Splits at each colon that has no backslash before it.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_that_matches_gives_its_password() {
        let text = "\u{FEFF}db:5432:*:me:a\\:b\\\\\r\n# db:1:*:*:no\n\ndb:1:*\n*:*:*:me:other";
        assert_eq!(find(text, ["db", "5432", "tenders", "me"]).as_deref(), Some("a:b\\"));
        assert_eq!(find(text, ["db", "1", "tenders", "me"]).as_deref(), Some("other"));
        assert_eq!(find(text, ["db", "1", "tenders", "you"]), None);
    }
}
