//! Tests.

use crate::*;

cases![];
