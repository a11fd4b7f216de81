//! The chart of docs/performance.md.

use std::fmt::Write;

use super::trial::times;

const LEFT: f64 = 120.0;
const ROW: usize = 24;
const TOP: usize = 36;
/// The width of each power of ten.
const DECADE: f64 = 170.0;

/// A bar for each workload's ratio, on a logarithmic scale.
pub(super) fn bars(ratios: &[(&str, f64)]) -> String {
    let (place, bottom) = (|ratio: f64| LEFT + DECADE * ratio.max(1.0).log10(), TOP + ROW * ratios.len());
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='700' height='{}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='{LEFT}' y='20' font-weight='bold'>Times faster than the faster of OpenTofu and Terraform</text>\n",
        bottom + 28
    );
    for mark in [1.0, 10.0, 100.0, 1000.0] {
        let (x, y) = (place(mark), bottom + 18);
        let _ = writeln!(svg, "<path d='M{x} {TOP}V{bottom}' stroke='#d0d7de'/>");
        let _ = writeln!(svg, "<text x='{x}' y='{y}' text-anchor='middle' fill='#57606a'>{mark}x</text>");
    }
    for (&(name, ratio), top) in ratios.iter().zip((TOP + 4..).step_by(ROW)) {
        let (end, y) = (place(ratio), top + 13);
        let _ = writeln!(svg, "<text x='{}' y='{y}' text-anchor='end'>{name}</text>", LEFT - 8.0);
        let _ = writeln!(svg, "<rect x='{LEFT}' y='{top}' width='{:.0}' height='16' fill='#2f7d5b'/>", end - LEFT);
        let _ = writeln!(svg, "<text x='{:.0}' y='{y}'>{}</text>", end + 6.0, times(ratio));
    }
    svg + "</svg>\n"
}
