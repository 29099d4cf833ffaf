//! Draws compile time against run time.

use std::path::Path;

use plotters::prelude::*;

use crate::Result;
use crate::contenders::Contender;

const FONT: (&str, u32) = ("sans-serif", 15);

/// Each contender has a point: how much faster than the baseline it compiles, and how much longer its code runs.
pub(crate) fn draw(path: &Path, contenders: &[Contender], points: &[(f64, f64)]) -> Result<()> {
    let area = SVGBackend::new(path, (760, 420)).into_drawing_area();
    area.fill(&WHITE)?;
    let range = |pick: fn(&(f64, f64)) -> f64, margin: f64| {
        let all = points.iter().map(pick);
        (all.clone().fold(1.0, f64::min) / margin..all.fold(1.0, f64::max) * margin).log_scale()
    };
    let mut chart = ChartBuilder::on(&area)
        .margin(12)
        .set_left_and_bottom_label_area_size(64)
        .build_cartesian_2d(
            range(|point| point.0, 2.2).with_key_points(vec![0.5, 1., 2., 5., 10., 20., 50., 100.]),
            range(|point| point.1, 1.12).with_key_points(vec![1., 1.25, 1.5, 2., 3., 4.]),
        )?;
    let (times, baseline) = (|ratio: &f64| format!("{ratio}×"), contenders[0].name());
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .label_style(FONT)
        .x_label_formatter(&times)
        .y_label_formatter(&times)
        .x_desc(format!("speed of compiling, over {baseline}'s (right is better)"))
        .y_desc(format!("run time, over {baseline}'s (down is better)"))
        .draw()?;
    chart.draw_series(contenders.iter().zip(points).map(|(contender, &point)| {
        let (ours, theirs) = (RGBColor(178, 58, 30), RGBColor(70, 80, 95));
        let (colour, name) = match contender.name() {
            level if level.starts_with('-') => (ours, format!("Sinopia {level}")),
            _ if *contender == Contender::Profiled => (ours, "Sinopia -O3, profiled".into()),
            other => (theirs, other.into()),
        };
        // The peers' points lie close together.
        let is_below = matches!(contender, Contender::Gcc | Contender::LlvmO3);
        let offset = (7, if is_below { 3 } else { -16 });
        EmptyElement::at(point)
            + Circle::new((0, 0), 5, colour.filled())
            + Text::new(name, offset, FONT.into_font().color(&colour))
    }))?;
    Ok(area.present()?)
}
