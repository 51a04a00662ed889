//! The plot: for each race a panel of compile time against run time, both relative to its first contender.

use crate::race::{Costs, Race};
use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const PANEL: (u32, u32) = (520, 420);
const FOOT: u32 = 28;
const FONT: &str = "sans-serif";
const LABEL_SIZE: i32 = 15;
const INK: RGBColor = RGBColor(40, 40, 40);

/// Colours that stay apart for colour-blind readers too.
fn colour(name: &str) -> RGBColor {
    match name.split(' ').next() {
        Some("Luffer") => RGBColor(213, 94, 0),
        Some("clang" | "llc") => RGBColor(0, 114, 178),
        Some("Cranelift" | "gcc") => RGBColor(0, 130, 95),
        _ => RGBColor(90, 90, 90),
    }
}

pub fn svg(races: &[Race]) -> Result<String> {
    let mut text = String::new();
    {
        let area =
            SVGBackend::with_string(&mut text, (PANEL.0 * races.len() as u32, PANEL.1 + FOOT)).into_drawing_area();
        area.fill(&WHITE)?;
        let (panels, foot) = area.split_vertically(PANEL.1);
        let programs: Vec<&str> =
            races.iter().take(1).flat_map(|race| &race.programs).map(|(name, _)| &**name).collect();
        let note = format!("Lower left is better. Geometric means of CPU time: {}.", programs.join(", "));
        foot.draw_text(&note, &(FONT, LABEL_SIZE).into_font().color(&INK), (14, 4))?;
        for (race, area) in races.iter().zip(panels.split_evenly((1, races.len()))) {
            panel(race, &area)?;
        }
        area.present()?;
    }
    Ok(text)
}

fn panel(race: &Race, area: &DrawingArea<SVGBackend, Shift>) -> Result<()> {
    let named = |(contender, name): (usize, &String)| Some((name.replace('`', ""), race.mean(contender, 0)?));
    let points: Vec<(String, Costs)> = race.contenders.iter().enumerate().filter_map(named).collect();
    let most = |of: fn(&Costs) -> f64| points.iter().map(|(_, times)| of(times)).fold(1.0, f64::max);
    let across = 0.4 / most(|times| 1.0 / times.compile)..4.0 * most(|times| times.compile);
    let mut chart = ChartBuilder::on(area)
        .caption(race.title, (FONT, 20).into_font().color(&INK))
        .margin(12)
        .x_label_area_size(44)
        .y_label_area_size(52)
        .build_cartesian_2d(across.log_scale(), 0.0..1.15 * most(|times| times.run))?;
    let baseline = race.contenders[0].replace('`', "");
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.1))
        .x_labels(5)
        .y_labels(6)
        .x_label_formatter(&|ratio| if *ratio < 0.99 { format!("1/{:.0}", 1.0 / ratio) } else { format!("{ratio:.0}") })
        .x_desc(format!("compile time ({baseline} = 1)"))
        .y_desc(format!("run time ({baseline} = 1)"))
        .label_style((FONT, LABEL_SIZE).into_font().color(&INK))
        .draw()?;

    let (left, top) = area.get_base_pixel();
    let pixel = |times: &Costs| chart.backend_coord(&(times.compile, times.run));
    let dots: Vec<_> = points.iter().map(|(_, times)| pixel(times)).map(|(x, y)| (x - left, y - top)).collect();
    let mut taken: Vec<Extent> = dots.iter().map(|&(x, y)| [x - 7, y - 8, x + 7, y + 8]).collect();
    // The axes' labels, and the next panel.
    taken.extend([[-1000, 0, 66, 1000], [PANEL.0 as i32, 0, 2000, 1000]]);
    for ((name, _), &dot) in points.iter().zip(&dots) {
        let style = (FONT, LABEL_SIZE).into_font().color(&colour(name));
        // Without the font, the estimate is on the wide side.
        let (width, height) = area.estimate_text_size(name, &style)?;
        let extent = place(dot, (width as i32 * 9 / 10, height as i32), &taken);
        area.draw(&Circle::new(dot, 5, colour(name).filled()))?;
        let centred = style.pos(Pos::new(HPos::Center, VPos::Center));
        area.draw_text(name, &centred, ((extent[0] + extent[2]) / 2, (extent[1] + extent[3]) / 2))?;
        taken.push(extent);
    }
    Ok(())
}

/// Left, top, right and bottom.
type Extent = [i32; 4];

/// The place beside a dot where its label covers the least.
fn place((x, y): (i32, i32), (width, height): (i32, i32), taken: &[Extent]) -> Extent {
    let (left, centre, right) = (x - 8 - width, x - width / 2, x + 8);
    let (above, level, below) = (y - 9 - height, y - height / 2, y + 9);
    let corners = [(right, level), (left, level), (centre, above), (centre, below)].into_iter();
    let corners = corners.chain([(x, above), (x, below), (x - width, above), (x - width, below)]);
    let overlap =
        |a: &Extent, b: &Extent| (a[2].min(b[2]) - a[0].max(b[0])).max(0) * (a[3].min(b[3]) - a[1].max(b[1])).max(0);
    let covered = |extent: &Extent| taken.iter().map(|other| overlap(extent, other)).sum::<i32>();
    corners.map(|(x, y)| [x, y - 1, x + width, y + height + 1]).min_by_key(covered).unwrap_or_default()
}
