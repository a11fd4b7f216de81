//! A provider of notes, kept in memory, and a configuration that uses it: `cargo run --example provider`.

#![expect(clippy::print_stdout, reason = "this program's output")]

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tempeh::provider::{Attribute, Context, Failure, Provider, Resource, Schema, Type};
use tempeh::{ApplyOptions, Configuration, LoadOptions, PlanOptions, StateOptions, Value};

const CONFIGURATION: &str = r#"
terraform {
  required_providers {
    notes = { source = "example/notes" }
  }
}

variable "text" {}

resource "notes_note" "todo" {
  title = "To do"
  text  = var.text
}
"#;

/// Each note's text, by its title.
#[derive(Clone, Default)]
struct Notes(Arc<Mutex<BTreeMap<String, String>>>);

impl Notes {
    fn all(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn title(note: &Value) -> Result<&str, Failure> {
    Ok(note["title"].as_str().ok_or("A note needs a title.")?)
}

impl Resource for Notes {
    fn schema(&self) -> Schema {
        Schema::new()
            .attribute("title", Attribute::required(Type::string()).forces_replacement())
            .attribute("text", Attribute::required(Type::string()))
            .attribute("length", Attribute::computed(Type::number()).changes_on_update())
    }

    fn create(&self, planned: &Value, _: &Context) -> Result<Value, Failure> {
        let text = planned["text"].as_str().unwrap_or_default();
        self.all().insert(title(planned)?.into(), text.into());
        Ok(planned.with("length", text.len()))
    }

    fn read(&self, prior: &Value, _: &Context) -> Result<Option<Value>, Failure> {
        Ok(self.all().get(title(prior)?).map(|text| prior.with("text", text.as_str()).with("length", text.len())))
    }

    fn update(&self, _: &Value, planned: &Value, context: &Context) -> Result<Value, Failure> {
        self.create(planned, context)
    }

    fn delete(&self, prior: &Value, _: &Context) -> Result<(), Failure> {
        self.all().remove(title(prior)?);
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (folder, notes) = (tempfile::tempdir()?, Notes::default());
    std::fs::write(folder.path().join("main.tf"), CONFIGURATION)?;
    let options = LoadOptions::new().provider("example/notes", Provider::new().resource("notes_note", notes.clone()));
    let mut state = Configuration::load(folder.path(), &options)?.open_state(&StateOptions::new())?;
    for text in ["Soak the beans.", "Cook them."] {
        let plan = state.plan(&PlanOptions::new().variable("text", text))?;
        println!("{}", plan.to_text()?);
        state.apply(&plan, &ApplyOptions::new(), |_| {})?;
        assert_eq!(notes.all()["To do"], text);
    }
    Ok(state.close()?)
}

#[test]
fn runs() -> Result<(), Box<dyn Error>> {
    main()
}
