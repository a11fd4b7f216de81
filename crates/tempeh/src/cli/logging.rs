//! The log that `TF_LOG`, `TF_LOG_CORE`, `TF_LOG_PROVIDER` and `TF_LOG_PATH` ask for.

use std::fmt::{Debug, Write as _};
use std::io::Write;
use std::sync::Mutex;

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Metadata, Subscriber, span};

use crate::context::variable;
use crate::{Outcome, cannot};

struct Log {
    core: LevelFilter,
    providers: LevelFilter,
    is_json: bool,
    file: Mutex<Box<dyn Write + Send>>,
}

pub(crate) fn start() -> Outcome<()> {
    let overall = variable("TF_LOG");
    // As with the peers, a word that names no level asks for everything.
    let level = |name| match variable(name).or_else(|| overall.clone()) {
        Some(word) => word.parse().ok().filter(|_| word.parse::<u8>().is_err()).unwrap_or(LevelFilter::TRACE),
        None => LevelFilter::OFF,
    };
    let (core, providers) = (level("TF_LOG_CORE"), level("TF_LOG_PROVIDER"));
    if core.max(providers) == LevelFilter::OFF {
        return Ok(());
    }
    let file: Box<dyn Write + Send> = match variable("TF_LOG_PATH") {
        Some(path) => Box::new(
            tempeh_platform::files::private().append(true).create(true).open(&path).map_err(cannot("open", path))?,
        ),
        None => Box::new(std::io::stderr()),
    };
    let is_json = overall.is_some_and(|word| word.eq_ignore_ascii_case("json"));
    let _ = tracing::subscriber::set_global_default(Log { core, providers, is_json, file: Mutex::new(file) });
    tracing::info!("tempeh {}", env!("CARGO_PKG_VERSION"));
    Ok(())
}

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let allowed = match metadata.target() {
            target if target.starts_with("tempeh_provider") || target.starts_with("provider") => self.providers,
            target if target.starts_with("tempeh") => self.core,
            // Transport libraries would log every frame, secrets included.
            _ => self.core.min(LevelFilter::WARN),
        };
        metadata.is_event() && *metadata.level() <= allowed
    }

    fn event(&self, event: &Event<'_>) {
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(message, "{value:?}"),
                name => write!(message, " {name}={value:?}"),
            };
        });
        let (time, level, module) = (jiff::Timestamp::now(), event.metadata().level(), event.metadata().target());
        let line = if self.is_json {
            let (level, time) = (level.as_str().to_lowercase(), format!("{time:.6}"));
            serde_json::json!({ "@level": level, "@message": message, "@module": module, "@timestamp": time })
                .to_string()
        } else {
            format!("{time:.3} [{level}] {module}: {message}")
        };
        if let Ok(mut file) = self.file.lock() {
            let _ = file.write_all((line + "\n").as_bytes());
        }
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
