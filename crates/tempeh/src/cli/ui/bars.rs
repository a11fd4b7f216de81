//! Progress bars for downloads. They are drawn below the output, only on a terminal, and leave no trace.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tempeh_render::ERASE_BELOW;

use super::{streams, terminal};

const CELLS: usize = 20;
const FRAME: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Bars {
    /// The bytes that have come, and the total if it is known.
    downloads: BTreeMap<String, (u64, Option<u64>)>,
    /// The cursor then rests on the first bar.
    is_drawn: bool,
    drawn_at: Option<Instant>,
}

impl Bars {
    pub(crate) fn advance(&mut self, name: &str, done: u64, total: Option<u64>) {
        self.downloads.insert(name.into(), (done, total));
        if self.drawn_at.is_none_or(|time| time.elapsed() >= FRAME) {
            self.draw();
        }
    }

    pub(crate) fn end(&mut self, name: &str) {
        self.downloads.remove(name);
        self.draw();
    }

    /// Call this before printing anything else.
    pub(crate) fn erase(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            streams::send_error(ERASE_BELOW);
        }
    }

    fn draw(&mut self) {
        self.drawn_at = Some(Instant::now());
        if !terminal::shares_screen() {
            return;
        }
        // What scrolls off the screen could not be erased.
        let (width, rows) = terminal::size();
        let lines = self.downloads.iter().take(rows / 2).map(|(name, &(done, total))| line(name, done, total, width));
        let lines: Vec<_> = lines.collect();
        self.is_drawn = !lines.is_empty();
        let back = if self.is_drawn { format!("\x1b[{}A", lines.len()) } else { String::new() };
        streams::send_error(format!("{ERASE_BELOW}{}{back}", lines.concat()));
    }
}

/// Never as wide as the terminal: a wrapped line would not be erased.
fn line(name: &str, done: u64, total: Option<u64>, width: usize) -> String {
    let filled = total.and_then(|total| done.saturating_mul(CELLS as u64).checked_div(total)).unwrap_or(0);
    let bar = "=".repeat(usize::try_from(filled).unwrap_or(CELLS).min(CELLS));
    let text = format!("[{bar:CELLS$}] {:>4}.{} MB  {name}", done / 1_000_000, done / 100_000 % 10);
    text.chars().filter(|c| c.is_ascii() && !c.is_control()).take(width.saturating_sub(1)).chain(['\n']).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_bar_fits_its_line() {
        assert_eq!(
            super::line("a\x1bbcdef", 2_500_000, Some(10_000_000), 38),
            "[=====               ]    2.5 MB  abc\n"
        );
    }
}
