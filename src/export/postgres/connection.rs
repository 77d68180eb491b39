//! Connects as `psql` would: by the URL, and by the environment for what that leaves out.

use std::time::Duration;

use anyhow::{Context, anyhow};
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};

use super::password_file::password_for;
use super::tls::{self, Verify};
use super::{Database, take_parameter};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

struct Route {
    config: Config,
    verify: Verify,
    root_certificates: Option<String>,
}

impl Database {
    pub(super) fn validate(&self) -> Result<(), String> {
        self.route().map(drop)
    }

    pub(super) async fn connect(&self) -> anyhow::Result<Client> {
        let Route { config, verify, root_certificates } = self.route().map_err(|why| anyhow!(why))?;
        let connecting = config.connect(tls::connector(verify, root_certificates.as_deref())?);
        // The client's own timeout covers only the socket, and not a server that says nothing.
        let limit = config.get_connect_timeout().map_or(CONNECT_TIMEOUT, |limit| CONNECT_TIMEOUT.max(*limit));
        let connected = async { anyhow::Ok(tokio::time::timeout(limit, connecting).await.context("no answer")??) };
        let hint = if config.get_password().is_none() { " (PGPASSWORD or ~/.pgpass can give a password)" } else { "" };
        let (client, connection) = connected.await.with_context(|| format!("can't connect to {self}{hint}"))?;
        // Its errors reach the client's calls too.
        tokio::spawn(connection);
        Ok(client)
    }

    fn route(&self) -> Result<Route, String> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let mut url = self.url.clone();
        let mode = take_parameter(&mut url, "sslmode").or_else(|| variable("PGSSLMODE"));
        let root_certificates = take_parameter(&mut url, "sslrootcert").or_else(|| variable("PGSSLROOTCERT"));
        let (mode, verify) = match (mode.as_deref(), root_certificates.as_deref()) {
            (Some("verify-full"), _) | (None, Some(tls::SYSTEM)) => (SslMode::Require, Verify::ChainAndName),
            (Some("verify-ca"), _) | (Some("require"), Some(_)) => (SslMode::Require, Verify::Chain),
            (Some("require"), None) => (SslMode::Require, Verify::Nothing),
            (None | Some("prefer" | "allow"), _) => (SslMode::Prefer, Verify::Nothing),
            (Some("disable"), _) => (SslMode::Disable, Verify::Nothing),
            _ => return Err("sslmode is one of disable, allow, prefer, require, verify-ca and verify-full.".into()),
        };
        // The parser's error could quote a part of the password.
        let mut config: Config = url.parse().map_err(
            |_| "The database's URL can't be read. Check its port and parameters, and percent-encode its password.",
        )?;
        config.ssl_mode(mode);
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            let folder = SOCKET_FOLDERS.into_iter().find(|folder| std::path::Path::new(folder).is_dir());
            config.host(variable("PGHOST").as_deref().or(folder).unwrap_or("localhost"));
        }
        if let ([], Some(port)) = (config.get_ports(), variable("PGPORT")) {
            config.port(port.parse().map_err(|_| format!("PGPORT is a port's number, not {port:?}."))?);
        }
        if let (None, Some(name)) = (config.get_dbname(), variable("PGDATABASE")) {
            config.dbname(name);
        }
        if let (None, Some(user)) = (config.get_user(), variable("PGUSER")) {
            config.user(user);
        }
        if let (None, Some(password)) =
            (config.get_password(), variable("PGPASSWORD").or_else(|| password_for(&config)))
        {
            config.password(password);
        }
        Ok(Route { config, verify, root_certificates })
    }
}
