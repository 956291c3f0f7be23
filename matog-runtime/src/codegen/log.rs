//! Reduces a compiler's log to its first errors, each at a line of the user's.

use crate::source::{Place, Source};

/// Later errors mostly follow from the first ones.
const MAX_SHOWN: usize = 3;

const MAX_CHARACTERS: usize = 300;

/// What GCC, Clang and NVRTC put before the text of a failed `static_assert`.
const ASSERTION_STARTS: [&str; 2] = ["static assertion failed: ", "static assertion failed with "];

/// How GCC, Clang and NVRTC say that a name is unknown.
pub(super) const UNDECLARED: [&str; 9] = [
    "must be available",
    "was not declared",
    "has not been declared",
    "does not name a type",
    "is not a member of",
    "undeclared identifier",
    "unknown type name",
    "is undefined",
    "must be a class or namespace name",
];

/// One error in a log.
pub(super) struct Complaint {
    /// The user's line that it arose at, which may be the one that used a template of matog's.
    place: Option<Place>,
    pub message: String,
}

/// The place that a line of a log starts with, as in `k.cu:12:5:` or `k.cu(12):`, or ends with, as in `at line 12 of k.cu`.
pub(super) fn place_in(line: &str) -> Option<Place> {
    let place = |file: &str, number: &str| Some(Place { file: file.into(), line: number.parse().ok()? });
    let at_end = || {
        let (number, file) = line.rsplit_once("at line ")?.1.split_once(" of ")?;
        place(file.trim_end(), number)
    };
    let mut separators = line.match_indices([':', '(']);
    let at_start =
        separators.find_map(|(at, _)| place(&line[..at], line[at + 1..].split([':', ')']).next()?));
    at_start.filter(|_| !line.starts_with(' ')).or_else(at_end)
}

pub(super) fn message_in(line: &str) -> Option<&str> {
    if line.starts_with(' ') || line.starts_with("collect2") {
        return None;
    }
    let after = |marker: &str| line.split_once(marker).map(|(_, message)| message.trim());
    let of_linker = || line.find("undefined reference to").map(|at| &line[at..]);
    after("error: ").or_else(|| after("error   : ")).or_else(|| after("fatal   : ")).or_else(of_linker)
}

pub(super) fn complaints(log: &str, source: &Source) -> Vec<Complaint> {
    let lines = Vec::from_iter(log.lines());
    let errors = Vec::from_iter((0..lines.len()).filter(|&at| message_in(lines[at]).is_some()));
    let users_place = |line: &&str| place_in(line).filter(|place| source.text_of(&place.file).is_some());
    let mut complaints = Vec::new();
    for (index, &at) in errors.iter().enumerate() {
        let start = index.checked_sub(1).map_or(0, |previous| errors[previous] + 1);
        let end = errors.get(index + 1).copied().unwrap_or(lines.len());
        // GCC says what a template was instantiated from before the error, and the others after it.
        let before = lines[start..at].iter().filter(|line| line.contains("required "));
        let after = lines[at..end].iter().filter(|line| !line.contains("required "));
        let place = users_place(&lines[at]).or(before.chain(after).find_map(users_place));
        let message = message_in(lines[at]).unwrap_or_default();
        let bare = ASSERTION_STARTS
            .iter()
            .find_map(|start| message.strip_prefix(start))
            .map(|text| text.trim_matches('"'));
        complaints.push(Complaint {
            place: place.or_else(|| place_in(lines[at])),
            message: bare.unwrap_or(message).to_owned(),
        });
    }
    complaints
}

/// A message without the template arguments of matog's own types, which say nothing to a user.
fn shortened(message: &str) -> String {
    let mut short = String::new();
    let mut depth = 0;
    for c in message.chars() {
        let name_start = short.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
        match c {
            '<' if depth > 0 => depth += 1,
            '<' if name_start.ends_with("matog::") => {
                short.push_str("<..>");
                depth = 1;
            }
            '>' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            _ if short.len() > MAX_CHARACTERS => return short + " ..",
            _ => short.push(c),
        }
    }
    short
}

/// The first errors at different places, each with its line of source.
pub(super) fn summary(complaints: &[Complaint], log: &str, source: &Source) -> String {
    if complaints.is_empty() {
        return Vec::from_iter(log.trim().lines().take(2 * MAX_SHOWN).map(shortened)).join("\n");
    }
    let mut shown = Vec::new();
    let mut lines = Vec::new();
    for Complaint { place, message } in complaints {
        let text = place
            .as_ref()
            .and_then(|place| source.text_of(&place.file)?.lines().nth(place.line.checked_sub(1)?));
        if shown.contains(&place) || shown.len() == MAX_SHOWN || !shown.is_empty() && text.is_none() {
            continue;
        }
        shown.push(place);
        lines.push(match place {
            Some(place) => format!("{place}: {}", shortened(message)),
            None => shortened(message),
        });
        lines.extend(
            text.map(|text| format!("    {}", String::from_iter(text.trim().chars().take(MAX_CHARACTERS)))),
        );
    }
    lines.join("\n")
}
