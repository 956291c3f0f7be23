//! One self-contained page. It has no script, and maud escapes all text.

use std::collections::BTreeSet;

use anyhow::Result;
use matog_runtime::__profiler::Mapping;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::charts;
use super::data::{FieldAccess, Kernel, Point, Region, Report};

/// A picture of a layout shows this many bytes of each of this many groups.
const BYTES: usize = 320;
const GROUPS: usize = 12;

/// Only the costliest kinds of launch get charts.
const CHARTED: usize = 24;

fn colour(index: usize) -> String {
    format!("background:hsl({:.0} 65% 72%)", 360.0 * charts::hue(index))
}

fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Markup {
    html! { div.wide { table {
        tr { @for name in header { th { (name) } } }
        @for row in rows { tr { @for cell in row { td { (cell) } } } }
    } } }
}

fn legend<'a>(names: impl IntoIterator<Item = &'a str>) -> Markup {
    html! { p.legend { @for (index, name) in names.into_iter().enumerate() { span { i style=(colour(index)) {} (name) } } } }
}

fn figure(caption: &str, svg: String) -> Markup {
    html! { figure { figcaption { (caption) } (PreEscaped(svg)) } }
}

/// The first bytes of each group. A box is a leaf, coloured by its field and numbered by its slot.
fn memory(names: &str, mapping: &Mapping) -> Markup {
    let leaves = &mapping.schema.leaves;
    let fields = mapping.schema.fields();
    let field =
        |leaf: usize| fields.iter().position(|(_, members)| members.contains(&leaf)).unwrap_or_default();
    let boxes = |group: usize| {
        let own = &mapping.groups[group];
        let slots = 0..BYTES.div_ceil(own.stride).next_multiple_of(own.width);
        let all = slots.flat_map(move |slot| {
            own.leaves.iter().map(move |&leaf| (mapping.within_group(slot, leaf), slot, leaf))
        });
        all.filter(|(offset, _, leaf)| offset + leaves[*leaf].scalar.size() <= BYTES)
    };
    let percent = |bytes: usize| 100.0 * bytes as f64 / BYTES as f64;
    html! {
        h3 { (names) " in " code { (mapping.layout) } }
        (legend(fields.iter().map(|(name, _)| &**name)))
        @for group in 0..mapping.groups.len().min(GROUPS) {
            div.memory { @for (offset, slot, leaf) in boxes(group) {
                @let left = percent(offset);
                @let width = percent(leaves[leaf].scalar.size());
                b style={ (colour(field(leaf))) ";left:" (left) "%;width:" (width) "%" } title={ "[" (slot) "] " (leaves[leaf].path) } { (slot) }
            } }
        }
        @if mapping.groups.len() > GROUPS { p { "and " (mapping.groups.len() - GROUPS) " more groups" } }
    }
}

/// A table for each element type, with a row for each argument of that type.
fn field_accesses(kernels: &[Kernel]) -> Markup {
    let all =
        kernels.iter().flat_map(|kernel| kernel.accesses.iter().map(move |access| (&kernel.name, access)));
    let elements = BTreeSet::from_iter(all.clone().map(|(_, access)| &access.element));
    html! { @for element in elements {
        @let own = all.clone().filter(|(_, access)| access.element == *element);
        @let rows = BTreeSet::from_iter(own.map(|(kernel, FieldAccess { argument, fields, .. })| (kernel, argument, fields)));
        div.wide { table {
            tr { th { (element) } @for (field, _) in rows.first().map_or(&[][..], |row| row.2) { th { (field) } } }
            @for (kernel, argument, fields) in rows {
                tr { td { (kernel) "(" (argument) ")" } @for (_, verb) in fields { td class=(verb) { (verb) } } }
            }
        } }
    } }
}

fn details(kernel: &Kernel) -> Result<Markup> {
    let knobs =
        BTreeSet::from_iter(kernel.measured.iter().flat_map(|(configuration, _)| configuration.keys()));
    Ok(html! {
        h3 { code { (kernel.name) } " on " (kernel.threads()) " threads: " (kernel.measured.len()) " variants" }
        @if let Some(memory) = &kernel.memory {
            (table(&["array", "elements of neighbouring threads"], memory.patterns.iter().map(|(array, pattern)| vec![array.clone(), (*pattern).to_owned()])))
        }
        div.charts {
            @for knob in knobs { (figure(knob, charts::knob(kernel, knob)?)) }
            @if !kernel.predicted.is_empty() { (figure("predicted from the other variants", charts::predictions(kernel)?)) }
            @if !kernel.front.is_empty() { (figure("time and energy", charts::front(kernel)?)) }
        }
        @if !kernel.front.is_empty() { (table(&Point::HEADER, kernel.front.iter().map(Point::row))) }
        @if !kernel.failed.is_empty() {
            (table(&["failed variant", "why"], kernel.failed.iter().map(|failed| vec![failed.changes.clone(), failed.reason.clone()])))
        }
    })
}

fn device(report: &Report) -> Result<Markup> {
    let layouts = BTreeSet::from_iter(
        report.histories.iter().flat_map(|history| &history.spans).map(|span| &*span.layout),
    );
    let layouts = Vec::from_iter(layouts);
    Ok(html! {
        h1 { "Tuning on " (report.device) }
        (table(&Kernel::HEADER, report.kernels.iter().map(Kernel::row)))
        @if report.kernels.iter().any(|kernel| kernel.memory.is_some()) {
            p { "“Useful” is the share of the moved bytes that a kernel uses, with the default layouts and with the plan’s. “Of copy” \
                 compares the bytes that it moves in a second with a copy’s. A layout can help where the first is low and the second high." }
        }
        @for region in &report.regions { h2 { (region.title()) } (table(&Region::HEADER, region.rows())) }
        @if !report.histories.is_empty() {
            h2 { "Layouts over time" }
            p { "The latest run, as planned. A black mark is a conversion." }
            (legend(layouts.iter().copied()))
            div.wide { (PreEscaped(charts::timeline(&report.histories, &layouts)?)) }
        }
        @if report.kernels.iter().any(|kernel| !kernel.accesses.is_empty()) {
            h2 { "Which kernel touches which field" }
            (field_accesses(&report.kernels))
        }
        h2 { "What each knob does" }
        p { "A bar is the fastest variant with that value, and the dots are the others. Orange is chosen." }
        @for kernel in report.kernels.iter().take(CHARTED) { (details(kernel)?) }
        @if !report.layouts.is_empty() {
            h2 { "The chosen layouts in memory" }
            p { "Each strip is the first " (BYTES) " bytes of a group. A number is the element's place." }
            @for (names, mapping) in &report.layouts { (memory(names, mapping)) }
        }
    })
}

pub(crate) fn page(reports: &[Report]) -> Result<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "matog report" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { @for report in reports { (device(report)?) } }
        }
    };
    Ok(page.into_string())
}
