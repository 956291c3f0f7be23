//! The page's charts, as SVG. plotters escapes all text.

use std::ops::Range;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::data::{ArrayHistory, Kernel, Point, Span};

const INK: RGBColor = RGBColor(0x33, 0x41, 0x55);
const FAINT: RGBColor = RGBColor(0xe2, 0xe8, 0xf0);
const DOT: RGBColor = RGBColor(0x94, 0xa3, 0xb8);
const BEST: RGBColor = RGBColor(0x25, 0x63, 0xeb);
const CHOSEN: RGBColor = RGBColor(0xea, 0x58, 0x0c);

/// A knob's chart shows this many of its values at most, the best ones.
const MAX_VALUES: usize = 12;

/// The hue of item `index`, far from those of its neighbours.
pub(super) fn hue(index: usize) -> f64 {
    (0.58 + index as f64 * 0.382) % 1.0
}

fn font() -> TextStyle<'static> {
    ("sans-serif", 15).into_font().color(&INK)
}

fn shortened(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or(text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

fn svg(size: (u32, u32), draw: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> Result<()>) -> Result<String> {
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
    draw(&area)?;
    area.present()?;
    drop(area);
    Ok(text)
}

/// A range around these positive values, with some room at both ends.
fn around(values: impl Iterator<Item = f64>) -> Range<f64> {
    let mut low = f64::INFINITY;
    let mut high = 0.0;
    for value in values {
        low = value.min(low);
        high = value.max(high);
    }
    (low.min(high) / 1.1).max(1e-9)..(high * 1.1).max(2e-9)
}

/// A number with about three significant digits.
fn number(value: &f64) -> String {
    let magnitude = value.abs().max(1e-6).log10().floor();
    let decimals = (2.0 - magnitude).clamp(0.0, 6.0) as usize;
    format!("{value:.decimals$}")
}

/// A row for each array, with a bar for each layout and a mark at each conversion.
pub(super) fn timeline(histories: &[ArrayHistory], layouts: &[&str]) -> Result<String> {
    let end = histories.iter().flat_map(|history| &history.spans).map(|span| span.end).max().unwrap_or(1);
    svg((1080, 50 + 30 * histories.len() as u32), |area| {
        let mut chart = ChartBuilder::on(area);
        chart.margin_left(150).margin_right(20).x_label_area_size(45);
        let mut chart = chart.build_cartesian_2d(0..end, histories.len() as f64..0.0)?;
        chart
            .configure_mesh()
            .disable_mesh()
            .disable_y_axis()
            .label_style(font())
            .x_desc("launches and transfers")
            .draw()?;
        for (row, ArrayHistory { name, spans }) in histories.iter().enumerate() {
            let (x, y) = chart.backend_coord(&(0, row as f64 + 0.5));
            area.draw_text(
                &shortened(name, 18),
                &font().pos(Pos::new(HPos::Right, VPos::Center)),
                (x - 8, y),
            )?;
            let top = row as f64 + 0.15;
            let bottom = row as f64 + 0.85;
            chart.draw_series(spans.iter().map(|Span { layout, start, end }| {
                let index = layouts.iter().position(|known| known == layout).unwrap_or_default();
                Rectangle::new([(*start, top), (*end, bottom)], HSLColor(hue(index), 0.65, 0.72).filled())
            }))?;
            let mark = |Span { start, .. }: &Span| {
                PathElement::new([(*start, top - 0.1), (*start, bottom + 0.1)], INK)
            };
            chart.draw_series(spans.iter().skip(1).map(mark))?;
        }
        Ok(())
    })
}

/// A row for each value of a knob, with a dot for each variant that has it.
pub(super) fn knob(kernel: &Kernel, name: &str) -> Result<String> {
    let mut rows: Vec<(&serde_json::Value, Vec<f64>)> = Vec::new();
    let mut measured =
        Vec::from_iter(kernel.measured.iter().filter_map(|(values, ms)| Some((values.get(name)?, *ms))));
    measured.sort_by(|a, b| a.1.total_cmp(&b.1));
    for &(value, ms) in &measured {
        match rows.iter_mut().find(|(known, _)| *known == value) {
            Some((_, times)) => times.push(ms),
            None => rows.push((value, vec![ms])),
        }
    }
    rows.truncate(MAX_VALUES);
    // One very slow variant would squeeze all the others into a corner.
    let most = 1.1 * rows.iter().map(|(_, times)| times[0]).fold(3.0 * measured[0].1, f64::max);
    let label = |value: &serde_json::Value| {
        shortened(&value.as_str().map_or_else(|| value.to_string(), str::to_owned), 60)
    };
    // A grouping's name needs the room of two charts.
    let extra = if rows.iter().any(|(value, _)| label(value).len() > 19) { 358 } else { 0 };
    svg((350 + extra, 50 + 20 * rows.len() as u32), |area| {
        let mut chart = ChartBuilder::on(area);
        chart.margin_left(150 + extra).margin_right(15).x_label_area_size(42);
        let mut chart = chart.build_cartesian_2d(0.0..most, rows.len() as f64..0.0)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh().disable_y_axis().x_labels(4).label_style(font()).x_desc("ms").draw()?;
        for (row, (value, times)) in rows.iter().enumerate() {
            let y = row as f64 + 0.5;
            let (left, middle) = chart.backend_coord(&(0.0, y));
            area.draw_text(
                &label(value),
                &font().pos(Pos::new(HPos::Right, VPos::Center)),
                (left - 6, middle),
            )?;
            let colour = if kernel.choice.get(name) == Some(value) { CHOSEN } else { BEST };
            chart.draw_series([Rectangle::new([(0.0, y - 0.3), (times[0], y + 0.3)], colour.filled())])?;
            chart.draw_series(
                times[1..].iter().filter(|&&ms| ms < most).map(|&ms| Circle::new((ms, y), 2, DOT.filled())),
            )?;
        }
        Ok(())
    })
}

/// Dots, a line, and a dot that stands out.
fn scatter(
    labels: [&str; 2],
    dots: &[[f64; 2]],
    line: &[[f64; 2]],
    chosen: Option<[f64; 2]>,
) -> Result<String> {
    let [x, y] = [0, 1].map(|axis| around(dots.iter().chain(line).map(|point| point[axis])));
    svg((350, 280), |area| {
        let mut chart = ChartBuilder::on(area);
        let mut chart =
            chart.margin(12).x_label_area_size(42).y_label_area_size(65).build_cartesian_2d(x, y)?;
        let mut mesh = chart.configure_mesh();
        mesh.light_line_style(TRANSPARENT).bold_line_style(FAINT).label_style(font()).x_labels(4).y_labels(5);
        mesh.x_label_formatter(&number)
            .y_label_formatter(&number)
            .x_desc(labels[0])
            .y_desc(labels[1])
            .draw()?;
        chart.draw_series(LineSeries::new(line.iter().map(|&[x, y]| (x, y)), INK))?;
        chart.draw_series(dots.iter().map(|&[x, y]| Circle::new((x, y), 3, BEST.mix(0.6).filled())))?;
        chart.draw_series(chosen.map(|[x, y]| Circle::new((x, y), 5, CHOSEN.filled())))?;
        Ok(())
    })
}

pub(super) fn predictions(kernel: &Kernel) -> Result<String> {
    let Range { start, end } = around(kernel.predicted.iter().flatten().copied());
    scatter(["measured ms", "predicted ms"], &kernel.predicted, &[[start; 2], [end; 2]], None)
}

pub(super) fn front(kernel: &Kernel) -> Result<String> {
    let place = |point: &Point| [point.ms, 1e3 * point.joules];
    let chosen = kernel.front.iter().find(|point| point.chosen).map(place);
    scatter(["ms", "mJ"], &kernel.energies, &Vec::from_iter(kernel.front.iter().map(place)), chosen)
}
