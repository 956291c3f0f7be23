//! How much a source may nest and expand.

use crate::error::ensure;
use crate::{Error, Result};

/// The deepest that includes, conditionals, macros' arguments and a condition's brackets may each nest.
pub(super) const MAX_DEPTH: usize = 200;

/// The most tokens that are read or made, counting each again whenever a macro passes it on.
const MAX_TOKENS: usize = 4_000_000;

/// The most bytes of text that are included or made.
const MAX_BYTES: usize = 64 << 20;

/// The most `#include` directives that are carried out.
const MAX_INCLUDES: usize = 50_000;

/// What a reading has used so far.
#[derive(Default)]
pub(super) struct Budget {
    tokens: usize,
    bytes: usize,
    includes: usize,
}

impl Budget {
    pub fn tokens_left(&self) -> usize {
        MAX_TOKENS.saturating_sub(self.tokens)
    }

    pub fn spend_tokens(&mut self, count: usize) -> Result<()> {
        self.tokens += count;
        if self.tokens > MAX_TOKENS {
            return Err(Error::invalid(format_args!(
                "the source's includes and macros expand to more than {MAX_TOKENS} tokens, which is the limit"
            )));
        }
        Ok(())
    }

    pub fn spend_include(&mut self) -> Result<()> {
        self.includes += 1;
        ensure!(
            self.includes <= MAX_INCLUDES,
            "the source includes more than {MAX_INCLUDES} headers, which is the limit"
        );
        Ok(())
    }

    pub fn spend_bytes(&mut self, count: usize) -> Result<()> {
        self.bytes += count;
        if self.bytes > MAX_BYTES {
            return Err(Error::invalid(format_args!(
                "the source's includes and macros expand to more than {} MiB, which is the limit",
                MAX_BYTES >> 20
            )));
        }
        Ok(())
    }
}

/// Fails if `what` nests too deeply.
pub(super) fn check_depth(depth: usize, what: &str) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(Error::invalid(format_args!(
            "{what} nest more than {MAX_DEPTH} deep, which is the limit"
        )));
    }
    Ok(())
}
