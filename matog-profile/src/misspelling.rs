//! Tells a misspelt name from one that is merely alike.

/// Whether `written` is one slip away from `name`, or differs only in its case. Names that a program may well have side by
/// side do not count: short ones, and those that differ in a number or an axis, as `TILE_X` and `TILE_Y` do.
pub(crate) fn is_misspelling(written: &str, name: &str) -> bool {
    let [written, name] = [written, name].map(|text| Vec::from_iter(text.to_lowercase().chars()));
    if written == name {
        return true;
    }
    let len = name.len();
    if len < 4
        || written.iter().filter(|c| !c.is_ascii_digit()).eq(name.iter().filter(|c| !c.is_ascii_digit()))
    {
        return false;
    }
    let differs_at_one_end =
        written.len() == len && (written[1..] == name[1..] || written[..len - 1] == name[..len - 1]);
    !differs_at_one_end && strsim::osa_distance(&String::from_iter(written), &String::from_iter(name)) == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_told_from_a_related_name() {
        for written in ["GROPUS", "GROUP", "groups", "GROUPPS", "GRUUPS"] {
            assert!(is_misspelling(written, "GROUPS"), "{written}");
        }
        for (written, name) in
            [("TILE_Y", "TILE_X"), ("Y_TILE", "X_TILE"), ("TILE2", "TILE"), ("NWG", "MWG"), ("ROWS", "COLS")]
        {
            assert!(!is_misspelling(written, name), "{written}");
        }
    }
}
