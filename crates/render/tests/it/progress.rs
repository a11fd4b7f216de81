use std::io::{self, Write};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use tempeh_plan::{Action, Drawing, DrawnEdge, Event, EventSink, NodeKind};
use tempeh_render::{Format, Progress, Style};
use tempeh_value::{Marks, Value};

use crate::fixture::addr;

struct Writes(Sender<String>);

impl Write for Writes {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(String::from_utf8_lossy(bytes).into_owned()).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn progress(format: Format) -> (Progress, Receiver<String>) {
    let (sender, receiver) = channel();
    (Progress::new(Box::new(Writes(sender)), format, tempeh_config::Dialect::default()), receiver)
}

/// One slow update that succeeds, and one deletion with a sensitive id that fails.
fn play(format: Format) -> String {
    let (progress, writes) = progress(format);
    let (a, b, elapsed) = (&addr("a"), &addr("b"), Duration::from_secs(65));
    let open = Value::object([("id", Value::string("i\n"))]);
    let secret = Value::object([("id", Value::string("s").with_marks(Marks::SENSITIVE))]);
    progress.event(Event::Started { addr: a, action: Action::Update, before: &open });
    let start = Instant::now();
    progress.event(Event::Started { addr: b, action: Action::Delete, before: &secret });
    progress.event(Event::Failed { addr: b, action: Action::Delete, elapsed });
    for seconds in [5, 10, 15] {
        progress.tick_at(start + Duration::from_secs(seconds));
    }
    progress.event(Event::Finished { addr: a, action: Action::Update, after: &open, elapsed });
    progress.tick_at(start + elapsed);
    progress.summary(false);
    writes.try_iter().collect()
}

#[test]
fn lines_in_each_format() {
    let summary = "\nApply complete! Resources: 0 added, 1 changed, 0 destroyed.\n";
    let lines = "thing.a: Modifying... [id=i\\n]\nthing.b: Destroying...\nthing.a: Still modifying... [id=i\\n, 10s elapsed]\n\
                 thing.a: Modifications complete after 1m5s [id=i\\n]\n";
    assert_eq!(play(Format::Text(Style::default())), format!("{lines}{summary}"));
    assert_eq!(play(Format::Concise(Style::default())), summary);
    let events: Vec<serde_json::Value> =
        play(Format::Json).lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let kinds = ["apply_start", "apply_start", "apply_errored", "apply_progress", "apply_complete", "change_summary"];
    assert_eq!(events.iter().map(|event| event["type"].as_str().unwrap()).collect::<Vec<_>>(), kinds);
    assert_eq!(events[1]["hook"].get("id_value"), None);
    assert_eq!(events[4]["hook"]["elapsed_seconds"], 65);
}

/// Every line that a terminal of so many rows has shown and not erased, including what has scrolled away.
fn screen(output: &str, rows: usize) -> Vec<String> {
    let (mut lines, mut row, mut top) = (vec![String::new()], 0_usize, 0);
    let mut rest = output;
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        match next {
            '\x1b' => {
                let (code, later) = rest.split_at(rest.find(char::is_alphabetic).unwrap() + 1);
                match code[1..].strip_suffix('A') {
                    Some(count) => row = row.saturating_sub(count.parse().unwrap()).max(top),
                    None if code == "[J" => lines[row..].iter_mut().for_each(String::clear),
                    None => {}
                }
                rest = later;
            }
            '\n' => {
                row += 1;
                lines.resize(lines.len().max(row + 1), String::new());
                top = top.max((row + 1).saturating_sub(rows));
            }
            '\r' => {}
            _ => lines[row].push(next),
        }
    }
    lines.into_iter().filter(|line| !line.is_empty()).collect()
}

#[test]
fn the_board_fits_a_small_terminal_and_leaves_no_trace() {
    let (progress, writes) = progress(Format::Text(Style::default()));
    let addrs: Vec<_> = (0..9).map(|number| addr(&format!("one_with_a_very_long_name_{number}"))).collect();
    let names = addrs.iter().map(ToString::to_string).chain(["thing.last".into()]);
    let edges = (0..9).map(|waits_for| DrawnEdge { node: 9, waits_for, is_in_cycle: false }).collect();
    progress.show_board(
        10,
        &Drawing { nodes: names.map(|name| (name, NodeKind::Resource)).collect(), edges, ..Drawing::default() },
        || (44, 10),
    );
    let (action, elapsed, nothing) = (Action::Create, Duration::ZERO, &Value::NULL);
    let start = Instant::now();
    for addr in &addrs {
        progress.event(Event::Started { addr, action, before: nothing });
    }
    progress.tick_at(start);
    progress.event(Event::Finished { addr: &addrs[0], action, after: nothing, elapsed });
    progress.event(Event::Failed { addr: &addrs[1], action, elapsed });
    progress.tick_at(start);
    let mut output: String = writes.try_iter().collect();
    let board = [
        "1/10 done, 1 failed, 7 running, 1 waiting",
        "    0s creating …ne_with_a_very_long_name_2",
        "         holds up thing.last",
        "    0s creating …ne_with_a_very_long_name_3",
        "  and 5 more",
    ];
    assert_eq!(screen(&output, 10)[10..], board);
    progress.tick_at(start);
    assert_eq!(writes.try_iter().count(), 0);
    progress.hide_board();
    output.extend(writes.try_iter());
    assert_eq!(screen(&output, 10).len(), 10);
}

#[test]
fn quick_events_share_writes() {
    let (progress, writes) = progress(Format::Text(Style::default()));
    let addr = addr("a");
    (0..100_000).for_each(|_| progress.event(Event::Refreshing { addr: &addr, value: &Value::NULL }));
    drop(progress);
    let writes: Vec<_> = writes.try_iter().collect();
    assert!(writes.len() < 100);
    assert_eq!(writes.concat().lines().count(), 100_000);
}
