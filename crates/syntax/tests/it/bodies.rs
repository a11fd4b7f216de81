use tempeh_syntax::{Body, Diagnostics, Source, Span, block_context, parse_json, parse_native, parse_traversal};

fn parse(text: &str) -> Body {
    let source = Source::detached(text);
    let (body, errors) = if text.starts_with('{') { parse_json(&source) } else { parse_native(&source) };
    assert!(errors.is_empty(), "{errors}");
    body
}

#[test]
fn both_syntaxes_read_alike() {
    let native = "r a b {\n ref = x.y[0]\n}\nr a c {\n ref = x[\"k\"]\n}\nnmae = 1\n";
    let json =
        r#"{"//": 0, "r": {"a": {"b": {"ref": "x.y[0]"}}}, "r": [{"a": {"c": [{"ref": "x[\"k\"]"}]}}], "nmae": 1}"#;
    for body in [parse(native), parse(json)] {
        let (mut reader, mut errors) = (body.reader(), Diagnostics::new());
        let blocks = reader.blocks("r", 2);
        assert!(reader.required("name").is_none());
        reader.finish(&mut errors);
        let read =
            blocks.iter().map(|block| format!("{block} {}", block.body.attributes[0].expr.as_traversal().unwrap()));
        assert_eq!(read.collect::<Vec<_>>(), [r#"r "a" "b" x.y[0]"#, r#"r "a" "c" x["k"]"#]);
        assert_eq!(errors.len(), 2);
        assert!(errors[1].detail.ends_with("Did you mean \"name\"?"));
    }
}

#[test]
fn an_override_replaces_namesakes() {
    let base = parse("a = 1\nb = 1\nx {}\ndynamic x {}\ny {}\nz {}\n");
    for over in ["a = 2\nx {}\ndynamic y {}\n", r#"{"a": 2, "x": {}, "dynamic": {"y": {}}}"#] {
        let merged = base.overridden_by(&parse(over));
        let count = |kind, labels| merged.blocks_of(kind, labels, &mut Diagnostics::new()).len();
        assert_eq!([count("x", 0), count("y", 0), count("z", 0), count("dynamic", 1)], [1, 0, 1, 1]);
        assert!(matches!(merged.attribute("a").unwrap().expr.kind, tempeh_syntax::ExprKind::Int(2)));
        assert!(merged.attribute("b").is_some());
    }
}

#[test]
fn addresses_are_static() {
    let parse = |text| parse_traversal(&Source::detached(text)).ok().map(|traversal| traversal.to_string());
    assert_eq!(parse(r#"module.a[ "x\"" ].b.c[1]"#).as_deref(), Some(r#"module.a["x\""].b.c[1]"#));
    for text in ["", "a[b]", "a[*]", "a.", "(a)", "a b", "a[1.5]"] {
        assert_eq!(parse(text), None, "{text}");
    }
}

#[test]
fn finds_the_enclosing_block() {
    let source = Source::detached("a {}\nr x y {\n b = 1\n}\nc = 1\n");
    let context = |at| block_context(&source, Span::new(source.id, at, at + 1));
    assert_eq!([context(14), context(22)], [Some(r#"r "x" "y""#.to_owned()), None]);
}
