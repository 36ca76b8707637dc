//! Reading and writing documents.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use rollcall_core::document::{self, Unreadable};
use rollcall_core::kubeconfig;
use serde_json::{Value, json};

use crate::fixtures::{CA, CLIENT, base64, endpoint, seeded};

/// Text that a reader of YAML 1.1 takes for something else unless it is quoted.
const AMBIGUOUS: &str = "y N yes No on OFF true null Null ~ 123 012 0x1F 0o7 0b1 1_000 1e3 1.5 .inf 1:30 2030-01-01 << =";

fn value() -> impl Strategy<Value = Value> {
    let text = || {
        prop_oneof![
            "(?s).{0,12}",
            "[ -~\n\t\u{85}\u{2028}\u{feff}]{0,8}",
            "[a-z ]{70,200}",
            "[-:?#, .0-9]{0,4}"
        ]
    };
    let scalar = prop_oneof![
        6 => text().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<bool>().prop_map(Value::from),
        1 => Just(Value::Null),
    ];
    scalar.prop_recursive(4, 30, 4, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(text(), inner, 0..4).prop_map(Value::from_iter)
        ]
    })
}

#[test]
fn keys_and_values_that_yaml_1_1_would_retype_are_quoted() {
    for word in AMBIGUOUS.split(' ') {
        let text = document::to_yaml(&json!({word: word})).replace('"', "'");
        assert_eq!(text, format!("'{word}': '{word}'\n"));
    }
}

#[test]
fn characters_that_yaml_1_1_takes_for_line_breaks_are_escaped() {
    for character in ['\u{85}', '\u{2028}', '\u{2029}'] {
        let word = format!("a{character}b");
        assert!(
            document::to_yaml(&json!({&word: word})).is_ascii(),
            "{character:?}"
        );
    }
}

#[test]
fn base64_is_rendered_on_one_line() {
    let text = kubeconfig::render("prod", &endpoint(), Some(&CLIENT.credential()));
    for (field, pem) in [
        ("certificate-authority-data", &CA.certificate),
        ("client-certificate-data", &CLIENT.certificate),
        ("client-key-data", &CLIENT.key),
    ] {
        assert!(
            text.expose()
                .contains(&format!("{field}: '{}'\n", base64(pem))),
            "{field}"
        );
    }
}

#[test]
fn reading_all_documents_skips_empty_ones_and_fails_on_a_broken_one() {
    assert_eq!(
        document::all(b"---\n---\na: 1\n---\n# none\n---\nb: 2\n"),
        Ok(vec![json!({"a": 1}), json!({"b": 2})])
    );
    assert_eq!(
        document::all(b"a: 1\n---\nb: c: d\n"),
        Err(Unreadable::Syntax(3))
    );
}

#[test]
fn bytes_that_are_no_text_are_named_so() {
    for bytes in [
        &b"a: \xFF"[..],
        b"\xEF\xBB\xBF\xFF",
        b"\xFF\xFEa",
        b"\xFF\xFE\x00\xD8",
    ] {
        assert_eq!(document::first(bytes), Err(Unreadable::NotText));
    }
}

#[test]
fn a_replacement_character_in_utf_8_is_the_files_own() {
    assert_eq!(
        document::text("a\u{fffd}".as_bytes()),
        Ok("a\u{fffd}".into())
    );
}

#[test]
fn a_byte_order_mark_is_not_part_of_the_text() {
    for bytes in [&b"\xEF\xBB\xBFa"[..], b"\xFF\xFEa\0", b"\xFE\xFF\0a"] {
        assert_eq!(document::text(bytes), Ok("a".into()), "{bytes:?}");
    }
}

#[test]
fn the_first_document_is_the_first_that_is_not_empty() {
    let text = b"---\n# none\n---\na: 1\n---\nb: c: d\n";
    assert_eq!(document::first(text), Ok(json!({"a": 1})));
}

#[test]
fn yaml_that_opens_like_json_is_read() {
    for text in ["{a: 1}", "{\"a\": 1,}", "{\"a\": 1} # note"] {
        assert_eq!(
            document::first(text.as_bytes()),
            Ok(json!({"a": 1})),
            "{text}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn any_value_reads_back_equal(value in value()) {
        let value = json!({"root": value});
        let text = document::to_yaml(&value);
        prop_assert_eq!(document::first(text.as_bytes()), Ok(value), "{}", text);
    }
}

#[test]
fn any_number_of_lines_may_be_commented_out() {
    let comments = "  # old: {type: argocd}\n".repeat(500);
    let text = format!("a:\n{comments}  b: 1\nc:\n{comments}  - 2\nd:\n{comments}");
    let expected = json!({"a": {"b": 1}, "c": [2], "d": null});
    assert_eq!(document::first(text.as_bytes()).unwrap(), expected);
    assert_eq!(document::all(text.as_bytes()).unwrap(), [expected]);
}
