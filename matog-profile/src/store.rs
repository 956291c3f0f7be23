//! Keeps measurements in SQLite. Each is committed as it is made, so a run that is killed loses none.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::measurement::Measurement;

/// "MTOG".
const APPLICATION: i32 = 0x4d54_4f47;
const VERSION: i32 = 1;

const TABLES: &str = "
    CREATE TABLE sites (id INTEGER PRIMARY KEY, device TEXT NOT NULL, key TEXT NOT NULL, kernel TEXT NOT NULL,
                        UNIQUE (device, key));
    CREATE TABLE measurements (site INTEGER NOT NULL, variant TEXT NOT NULL, value TEXT NOT NULL,
                               PRIMARY KEY (site, variant));
    CREATE TABLE facts (device TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (device, key));";

/// One kind of launch on one device.
pub(crate) struct StoredSite {
    pub id: i64,
    pub device: String,
    pub kernel: String,
}

pub(crate) struct Store(Connection);

impl Store {
    pub const FILE: &str = "profile.sqlite";

    pub fn open(directory: &Path) -> Result<Self> {
        let path = directory.join(Self::FILE);
        let open = || {
            let mut connection = Connection::open(&path)?;
            let transaction = connection.transaction()?;
            let pragma = |name| transaction.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
            if pragma("schema_version")? == 0 {
                transaction.execute_batch(TABLES)?;
                transaction.pragma_update(None, "application_id", APPLICATION)?;
                transaction.pragma_update(None, "user_version", VERSION)?;
            }
            ensure!(pragma("application_id")? == APPLICATION, "not a matog profile store");
            let version = pragma("user_version")?;
            ensure!(
                version == VERSION,
                "the store has format version {version}, and this matog reads version {VERSION}; upgrade matog"
            );
            transaction.commit()?;
            Ok(Self(connection))
        };
        open().with_context(|| path.display().to_string())
    }

    fn write(&self, statement: &str, parameters: impl rusqlite::Params) -> Result<()> {
        self.0
            .execute(statement, parameters)
            .context("cannot save a measurement; the earlier ones are kept")?;
        Ok(())
    }

    /// The number of a site, which is added if it is new.
    pub fn site(&self, device: &str, key: &str, kernel: &str) -> Result<i64> {
        self.write(
            "INSERT OR IGNORE INTO sites (device, key, kernel) VALUES (?1, ?2, ?3)",
            (device, key, kernel),
        )?;
        Ok(self.0.query_row("SELECT id FROM sites WHERE device = ?1 AND key = ?2", (device, key), |row| {
            row.get(0)
        })?)
    }

    /// The sites that have measurements, by kernel and then oldest first.
    pub fn sites(&self) -> Result<Vec<StoredSite>> {
        let mut query = self.0.prepare("SELECT id, device, kernel FROM sites WHERE id IN (SELECT site FROM measurements) ORDER BY kernel, id")?;
        let rows = query.query_map((), |row| {
            Ok(StoredSite { id: row.get(0)?, device: row.get(1)?, kernel: row.get(2)? })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// In the order in which they were first made.
    pub fn measurements(&self, site: i64) -> Result<Vec<Measurement>> {
        let mut query = self.0.prepare("SELECT value FROM measurements WHERE site = ?1 ORDER BY rowid")?;
        query
            .query_map([site], |row| row.get::<_, String>(0))?
            .map(|value| Ok(serde_json::from_str(&value?)?))
            .collect()
    }

    pub fn record(&self, site: i64, measurement: &Measurement) -> Result<()> {
        let (variant, value) =
            (serde_json::to_string(&measurement.variant)?, serde_json::to_string(measurement)?);
        self.write(
            "INSERT INTO measurements VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = ?3",
            (site, variant, value),
        )
    }

    /// Anything else that was found out on a device.
    pub fn fact<T: DeserializeOwned>(&self, device: &str, key: &str) -> Result<Option<T>> {
        let query = "SELECT value FROM facts WHERE device = ?1 AND key = ?2";
        let value: Option<String> = self.0.query_row(query, (device, key), |row| row.get(0)).optional()?;
        Ok(value.as_deref().map(serde_json::from_str).transpose()?)
    }

    pub fn set_fact(&self, device: &str, key: &str, value: &impl Serialize) -> Result<()> {
        self.write(
            "INSERT OR REPLACE INTO facts VALUES (?1, ?2, ?3)",
            (device, key, serde_json::to_string(value)?),
        )
    }
}
