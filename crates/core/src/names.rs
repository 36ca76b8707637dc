//! Rules for names, and names derived from others.

use sha2::{Digest, Sha256};

/// How many characters of outside text a message shows.
const MAX_PRINTED_CHARACTERS: usize = 200;

/// A 64-bit fingerprint in hex. Fingerprints are stored in marks, so the recipe never changes.
pub fn fingerprint<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        // The length keeps `["ab", "c"]` apart from `["a", "bc"]`.
        hash.update((part.as_ref().len() as u64).to_be_bytes());
        hash.update(part);
    }
    hex::encode(&hash.finalize()[..8])
}

/// Whether the text has 1 to `max_length` characters, all of which are of the `alphabet` or, except
/// for the first and the last, `separators`.
fn is_word(text: &str, max_length: usize, alphabet: fn(&u8) -> bool, separators: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.len() <= max_length
        && bytes.first().is_some_and(alphabet)
        && bytes.last().is_some_and(alphabet)
        && bytes
            .iter()
            .all(|byte| alphabet(byte) || separators.contains(byte))
}

fn is_lowercase_or_digit(byte: &u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

/// Kubernetes' rule for the name of a namespace or a Service.
pub fn is_dns_label(text: &str) -> bool {
    is_word(text, 63, is_lowercase_or_digit, b"-")
}

/// Kubernetes' rule for the names of most objects, Secrets among them.
pub fn is_dns_subdomain(text: &str) -> bool {
    let is_part = |part: &str| is_word(part, 253, is_lowercase_or_digit, b"-");
    text.len() <= 253 && text.split('.').all(is_part)
}

/// The rule for the id of an instance, a source or a target.
pub fn is_id(text: &str) -> bool {
    is_word(text, 63, u8::is_ascii_alphanumeric, b"-_")
}

/// The rule for a cluster's name, which is also safe as a file name and a URL segment.
pub fn is_cluster_name(text: &str) -> bool {
    is_word(text, 200, u8::is_ascii_alphanumeric, b"-_.")
}

/// Kubernetes' rule for the value of a label, which may be empty.
pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_word(text, 63, u8::is_ascii_alphanumeric, b"-_.")
}

/// Kubernetes' rule for the key of a label: a name, with or without a domain and a slash before it.
pub fn is_label_key(text: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && is_label_value(name);
    match text.split_once('/') {
        Some((domain, name)) => is_dns_subdomain(domain) && is_name(name),
        None => is_name(text),
    }
}

/// `name` if it is a valid Kubernetes object name, else a valid one that no other name maps to.
pub fn object_name(name: &str) -> String {
    if is_dns_subdomain(name) {
        name.to_owned()
    } else {
        dns_label(name)
    }
}

/// As [`object_name`], for places that take no dots and at most 63 characters.
pub fn dns_label(name: &str) -> String {
    if is_dns_label(name) {
        return name.to_owned();
    }
    // 54 characters leave room for a hyphen and eight digits, which keep apart the names that
    // differ only in what is replaced or cut off.
    let stem: String = name.chars().take(54).map(to_label_character).collect();
    let stem = stem.trim_matches('-');
    let digits = &fingerprint([name])[..8];
    if stem.is_empty() {
        digits.to_owned()
    } else {
        format!("{stem}-{digits}")
    }
}

fn to_label_character(character: char) -> char {
    if character.is_ascii_alphanumeric() {
        character.to_ascii_lowercase()
    } else {
        '-'
    }
}

/// The known name that `wrong` is most likely a slip for, if any is close.
pub fn near<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = printable(wrong).to_lowercase();
    let allowed = 1 + wrong.len() / 6;
    let distance =
        |name: &str| strsim::damerau_levenshtein(&wrong, &printable(name).to_lowercase());
    let measured = known.into_iter().map(|name| (distance(name), name));
    let (distance, name) = measured.min()?;
    (distance <= allowed).then_some(name)
}

/// Whether the character controls a terminal, breaks a line, or changes the order in which text is
/// shown.
pub fn is_steering(character: char) -> bool {
    let is_line_separator = matches!(character, '\u{2028}' | '\u{2029}');
    let is_direction_mark = matches!(character, '\u{061c}' | '\u{200e}' | '\u{200f}');
    let is_direction_change =
        matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || is_line_separator || is_direction_mark || is_direction_change
}

/// The text as one word of a shell's command line.
pub fn shell_word(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte);
    if text.bytes().all(is_plain) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Outside text made fit for a message: short, on one line, with no terminal controls.
pub fn printable(text: &str) -> String {
    let mut characters = text.chars();
    let mut shown = String::new();
    for character in characters.by_ref().take(MAX_PRINTED_CHARACTERS) {
        shown.push(if is_steering(character) {
            ' '
        } else {
            character
        });
    }
    if characters.next().is_some() {
        shown.push('…');
    }
    shown
}

/// The whole text, with each [steering character](is_steering) spelled out as in `\u001b`. Inside a
/// JSON string, that spelling means the same as the character did.
pub fn escaped(text: &str) -> String {
    spell_out(text, is_steering)
}

/// As [`escaped`], for text whose line breaks and tabs are our own.
pub fn escaped_lines(text: &str) -> String {
    spell_out(text, |character| {
        is_steering(character) && !matches!(character, '\n' | '\t')
    })
}

fn spell_out(text: &str, is_unsafe: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) {
            shown += &format!("\\u{:04x}", u32::from(character));
        } else {
            shown.push(character);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derived_names_are_valid_and_distinct() {
        let long = "x".repeat(300);
        let names = [
            "prod", "Prod", "PROD", "prod_1", "prod-1", "a..b", "___", "", "é", &long,
        ];
        let derived: std::collections::BTreeSet<_> =
            names.iter().map(|name| dns_label(name)).collect();
        assert_eq!(derived.len(), names.len());
        assert!(derived.iter().all(|name| is_dns_label(name)), "{derived:?}");
    }

    #[test]
    fn a_valid_object_name_is_kept() {
        assert_eq!(object_name("prod.eu"), "prod.eu");
    }

    #[test]
    fn a_cluster_name_cannot_leave_its_folder() {
        for name in ["..", "../x", "a/b", ".hidden", "a b", ""] {
            assert!(!is_cluster_name(name), "{name}");
        }
    }
}
