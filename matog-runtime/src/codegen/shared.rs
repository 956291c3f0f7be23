//! Generates the maps of a kernel's arrays in shared memory.

use std::sync::Arc;

use super::entry::Generator;
use super::maps::{self, Streams, Traits};
use super::text::emit;
use crate::Result;
use crate::error::ensure;
use crate::layout::{Layout, Mapping, Spacing};
use crate::schema::{Scalar, Schema, Struct, Type};

const TRAITS: Traits = Traits { writable: true, narrow: true, cached: false, walked: false, adjacent: 1 };

impl Generator<'_> {
    /// Adds the map of each `matog::Shared`.
    pub(super) fn add_static_shared(&mut self) -> Result<()> {
        let is_linear = |layout: &Layout| layout.order().bricks.is_empty() && layout.padding().offset == 0;
        ensure!(
            self.build.shared.iter().all(is_linear),
            "a shared array can have neither bricks nor an offset"
        );
        let unused = Layout::aos();
        for (site, declared) in self.analysis().shared_sites.iter().enumerate() {
            let layout = self.build.shared.get(site).unwrap_or(&unused);
            let rank = declared.rank;
            // The element may hide behind an alias or a template parameter, and then be any struct.
            let named =
                |record: &&Arc<Struct>| declared.element.iter().any(|word| word == record.short_name());
            let mut records: Vec<_> = self.structs.records.iter().filter(named).collect();
            if records.is_empty() {
                records.extend(self.structs.records.iter().filter(|record| !self.structs.is_taken(record)));
            }
            let out = &mut self.declarations;
            let plain = Arc::new(Schema::try_from(Type::Scalar(Scalar::U8))?);
            emit!(out, "template <class T> struct matog::SharedMap<{site}, T> : matog::Whole<T, {rank}> {{");
            constants(out, &Mapping::new(&plain, rank, layout)?);
            emit!(out, "}};");
            for record in records {
                let ty = Type::Struct(record.clone());
                let name = self.structs.spelling(&ty);
                let mapping = Mapping::new(&Arc::new(ty.try_into()?), rank, layout)?;
                if self.structs.is_taken(record) {
                    emit!(
                        out,
                        "template <class T> requires matog::matches<T, {name}> struct matog::SharedMap<{site}, T>"
                    );
                } else {
                    emit!(out, "template <> struct matog::SharedMap<{site}, {name}>");
                }
                emit!(out, "    : matog::Frame<{name}, {rank}> {{");
                constants(out, &mapping);
                emit!(out, "    static constexpr int element_bytes = {};", mapping.element_bytes());
                maps::places(out, &mapping, &Streams::single(&mapping));
                emit!(out, "}};");
            }
        }
        Ok(())
    }

    /// Adds the map of each dynamic shared array, and returns its label and its element type.
    pub(super) fn add_dynamic_shared(&mut self) -> Result<Vec<(String, Arc<Schema>)>> {
        let dynamic = &self.program.dynamic_shared;
        let layouts = &self.build.shared[self.build.shared.len().saturating_sub(dynamic.len())..];
        let mut added = Vec::new();
        for (index, ((schema, extents), layout)) in dynamic.iter().zip(layouts).enumerate() {
            let label = (self.call.passed() + index).to_string();
            let mapping = Mapping::new(schema, extents.len(), layout)?;
            self.parameters.push(format!("const unsigned long long matog_o{label}"));
            let pointer = format!("MATOG_DYNAMIC_BYTES + 16 * unsigned(matog_o{label})");
            let frame = self.take_frame(&label);
            self.add_map(&label, &mapping, &Streams::single(&mapping), TRAITS, &[frame, pointer]);
            added.push((label, schema.clone()));
        }
        Ok(added)
    }
}

fn constants(out: &mut String, mapping: &Mapping) {
    maps::constants(out, mapping, TRAITS);
    let inside_out = mapping.packed_order();
    emit!(
        out,
        "    static constexpr int inside_out = {inside_out}, granule = {};",
        mapping.granule(Spacing::SHARED)
    );
    emit!(
        out,
        "    static constexpr int align = {}, skew = {};",
        mapping.padding.align,
        mapping.padding.skew
    );
}
