//! Times regions and keeps their outputs, for `matog profile`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Assignment, Declared, Scope};
use crate::Result;
use crate::capture::kind;
use crate::device::Context;
use crate::error::ensure;
use crate::file::{Digest, Format};
use crate::plan::Observed;
use crate::schema::Schema;
use crate::source::tokens::{Kind, tokenize};

/// Names the directory in which each device leaves its [`Visit`]s.
pub const VISITS_VARIABLE: &str = "MATOG_VISITS";

const VISITS: Format = Format { name: "list of regions", magic: *b"MATOGVIS", version: 1 };

const MAX_KINDS: usize = 4096;
const MAX_OUTPUT_BYTES: usize = 512 << 20;

/// A result that must not depend on the choices.
#[derive(Clone, Serialize, Deserialize)]
pub struct Output {
    /// Its name.
    pub name: String,
    /// Its element type.
    pub schema: Arc<Schema>,
    /// Its elements.
    pub records: Vec<u8>,
    /// The user's own.
    pub tolerance: Option<f64>,
}

/// The first time that a region was open on one [kind](Self::kind) of input.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Visit {
    /// Empty for the whole program.
    pub name: String,
    /// The size of its input.
    pub size: usize,
    /// The values that were declared when it opened.
    pub observed: Observed,
    /// In the order in which they were made.
    pub choices: Vec<Declared>,
    /// As the user wrote them.
    pub restrictions: Vec<String>,
    /// In the order in which they were declared.
    pub outputs: Vec<Output>,
    /// The time of all visits of its kind, without loading code or reading outputs.
    pub seconds: f64,
}

impl Visit {
    /// Reads the file that a device left.
    pub fn load(path: &Path) -> Result<Vec<Self>> {
        VISITS.load(path)
    }

    /// Its name, and its input to a power of two.
    pub fn kind(&self) -> Digest {
        Digest::of(&(&self.name, kind([self.size], &self.observed)))
    }

    /// The choices that its restrictions name.
    pub fn restricted(&self) -> impl Iterator<Item = &str> {
        let tokens = self.restrictions.iter().flat_map(|text| {
            let tokens = tokenize(text);
            let is_call = |i: usize| tokens.get(i + 1).is_some_and(|next| next.text == "(");
            Vec::from_iter(
                (0..tokens.len())
                    .filter(|&i| tokens[i].kind == Kind::Word && !is_call(i))
                    .map(|i| tokens[i].text),
            )
        });
        tokens.filter(|name| !["size", "true", "false"].contains(name))
    }

    /// The values that were chosen.
    pub fn assignment(&self) -> Assignment {
        self.choices
            .iter()
            .map(|choice| (choice.name.clone(), choice.values[choice.chosen].clone()))
            .collect()
    }
}

#[derive(Default)]
struct Pages {
    visits: Vec<(Digest, Visit)>,
    reading: Duration,
    bytes: usize,
}

pub(crate) struct Journal {
    path: PathBuf,
    start: Instant,
    pages: Mutex<Pages>,
}

impl Journal {
    pub fn new(path: PathBuf) -> Self {
        Self { path, start: Instant::now(), pages: Mutex::default() }
    }

    /// The seconds that count so far, once the queue is empty.
    pub(super) fn now(&self, context: &Context) -> f64 {
        // The program hears of a fault from its own next call.
        let _ = context.driver.synchronize();
        self.start.elapsed().as_secs_f64()
            - (self.pages.lock().reading + context.loader.spent()).as_secs_f64()
    }

    pub(super) fn output(
        &self,
        context: &Context,
        scope: &Mutex<Scope>,
        read: impl FnOnce() -> Result<Output>,
    ) -> Result<()> {
        let before = self.now(context);
        let kind = scope.lock().visit.kind();
        if self.pages.lock().visits.iter().all(|(known, _)| *known != kind) {
            let output = read()?;
            let after = self.now(context);
            let pages = &mut self.pages.lock();
            pages.bytes += output.records.len();
            ensure!(
                pages.bytes <= MAX_OUTPUT_BYTES,
                "regions may declare 512 MiB of outputs; declare a checksum instead"
            );
            pages.reading += Duration::from_secs_f64((after - before).max(0.0));
            scope.lock().visit.outputs.push(output);
        }
        Ok(())
    }

    pub fn close(&self, context: &Context, scope: &mut Scope) {
        let mut visit = std::mem::take(&mut scope.visit);
        visit.seconds += self.now(context);
        let kind = visit.kind();
        let visits = &mut self.pages.lock().visits;
        let has_room = visits.len() < MAX_KINDS;
        match visits.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, first)) => first.seconds += visit.seconds,
            None => visits.extend(has_room.then_some((kind, visit))),
        }
    }

    pub fn save(&self, context: &Context) -> Result<()> {
        context.whole.lock().take().into_iter().for_each(|mut whole| self.close(context, &mut whole));
        VISITS.save(&self.path, &Vec::from_iter(self.pages.lock().visits.iter().map(|(_, visit)| visit)))
    }
}
