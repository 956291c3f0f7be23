//! The parts of a layout, and their text.

use std::fmt::{self, Display};

use crate::error::ensure;
use crate::{Error, Result};

/// The widths that an AoSoA tile can have.
pub const TILE_WIDTHS: [usize; 6] = [4, 8, 16, 32, 64, 128];

const MAX_ROW_PADDING: usize = 1024;

const MAX_BRICK_SIDE: usize = 64;

const MAX_BRICK_ELEMENTS: usize = 4096;

pub(crate) const MAX_STRUCT_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Storage {
    /// A group for each leaf.
    Columns,
    /// One group, in tiles of `width` elements whose records are multiples of `pad` bytes.
    Tiles { width: usize, pad: usize },
    /// One group of all leaves, where a C compiler puts them.
    Structs,
}

impl Storage {
    pub fn tiles(width: usize) -> Result<Self> {
        ensure!(TILE_WIDTHS.contains(&width), "the width of a tile is 4, 8, 16, 32, 64 or 128");
        Ok(Self::Tiles { width, pad: 1 })
    }
}

/// The order in which the elements lie.
#[derive(Clone, PartialEq)]
pub(crate) struct ElementOrder {
    /// From outermost to innermost, or none for row-major. It is the order both of the bricks and within each.
    pub dimensions: Vec<usize>,
    /// A brick's side along each dimension, or none if there are no bricks.
    pub bricks: Vec<usize>,
}

impl ElementOrder {
    pub const ROW_MAJOR: Self = Self::of(Vec::new());

    /// One with no bricks.
    pub const fn of(dimensions: Vec<usize>) -> Self {
        Self { dimensions, bricks: Vec::new() }
    }
}

/// Rows are rounded up to a multiple of `align` elements, and then made `skew` elements longer. There is room for
/// `offset` elements before the first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RowPadding {
    pub align: usize,
    pub skew: usize,
    pub offset: usize,
}

impl RowPadding {
    pub const NONE: Self = Self { align: 1, skew: 0, offset: 0 };
}

/// Where a C compiler puts the leaves of a struct.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Placement {
    pub size: usize,
    /// One for each leaf.
    pub offsets: Vec<usize>,
}

impl Placement {
    /// From the `32` and the `0,16` of `structs@32(0,16)`.
    fn parse(size: &str, offsets: &[&str]) -> Result<Self> {
        let bytes = |text: &str| {
            text.parse().ok().filter(|bytes| *bytes <= MAX_STRUCT_BYTES).ok_or_else(|| {
                Error::invalid(format_args!("`{text}` is no number of bytes up to {MAX_STRUCT_BYTES}"))
            })
        };
        Ok(Self { size: bytes(size)?, offsets: offsets.iter().copied().map(bytes).collect::<Result<_>>()? })
    }
}

#[derive(Clone)]
pub(super) struct Term {
    pub storage: Storage,
    /// Empty for all the fields that no earlier term took.
    pub fields: Vec<String>,
    /// For [`Storage::Structs`], if the Rust struct's fields alone do not give it.
    pub placement: Option<Placement>,
}

impl Term {
    pub fn new(storage: Storage, fields: Vec<String>) -> Self {
        Self { storage, fields, placement: None }
    }

    pub fn placed(placement: Placement) -> Self {
        Self { placement: Some(placement), ..Self::new(Storage::Structs, Vec::new()) }
    }
}

#[derive(Clone)]
pub(super) struct Description {
    pub terms: Vec<Term>,
    pub order: ElementOrder,
    pub padding: RowPadding,
}

impl Description {
    /// All leaves in one storage, in row-major order with no row padding.
    pub fn of(storage: Storage) -> Self {
        Self {
            terms: vec![Term::new(storage, Vec::new())],
            order: ElementOrder::ROW_MAJOR,
            padding: RowPadding::NONE,
        }
    }

    pub fn parse(text: &str) -> Result<Self> {
        let mut parsed =
            Self { terms: Vec::new(), order: ElementOrder::ROW_MAJOR, padding: RowPadding::NONE };
        let separator = |c: char| c == '+' || c.is_whitespace();
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let (word, after) = rest.split_at(rest.find(|c| separator(c) || c == '(').unwrap_or(rest.len()));
            let (list, after) = match after.strip_prefix('(') {
                Some(open) => {
                    let (list, after) =
                        open.split_once(')').ok_or_else(|| Error::invalid("a `(` is not closed"))?;
                    (list.split(',').map(str::trim).collect(), after)
                }
                None => (Vec::new(), after),
            };
            parsed.add(word, &list)?;
            rest = after.trim_start_matches(separator);
        }
        ensure!(
            !parsed.terms.is_empty(),
            "expected `aos`, `soa` or `aosoa32`, for example; any other words follow one, as in `soa align(32)`"
        );
        Ok(parsed)
    }

    fn add(&mut self, word: &str, list: &[&str]) -> Result<()> {
        let row_padding = |least: usize| {
            let count = if let [count] = list { count.parse().ok() } else { None };
            count.filter(|count| (least..=MAX_ROW_PADDING).contains(count)).ok_or_else(|| {
                Error::invalid(format_args!(
                    "`{word}(..)` takes a number of elements from {least} to {MAX_ROW_PADDING}"
                ))
            })
        };
        match word {
            "align" => self.padding.align = row_padding(1)?,
            "skew" => self.padding.skew = row_padding(0)?,
            "offset" => self.padding.offset = row_padding(0)?,
            "order" => {
                self.order.dimensions = list.iter().filter_map(|item| item.parse().ok()).collect();
                ensure!(
                    !list.is_empty() && (0..list.len()).all(|d| self.order.dimensions.contains(&d)),
                    "`order(..)` lists each dimension once, such as `order(1,0)`"
                );
            }
            "bricks" => self.order.bricks = brick_sides(list)?,
            _ if let Some(size) = word.strip_prefix("structs@") => {
                ensure!(self.terms.is_empty(), "`structs` holds all fields, so it takes no other term");
                self.terms.push(Term::placed(Placement::parse(size, list)?));
            }
            _ => {
                let storage = storage(word)?;
                ensure!(
                    self.terms.last().is_none_or(|term| !term.fields.is_empty()),
                    "only the last term may lack a list of fields"
                );
                ensure!(
                    storage != Storage::Structs || self.terms.is_empty() && list.is_empty(),
                    "`structs` holds all fields, so it takes no list and no other term"
                );
                let in_path = |c: char| c.is_alphanumeric() || "_.[]".contains(c);
                for field in list {
                    ensure!(!field.is_empty() && field.chars().all(in_path), "`{field}` is no field");
                }
                let fields = list.iter().map(|&field| field.to_owned()).collect();
                self.terms.push(Term::new(storage, fields));
            }
        }
        Ok(())
    }
}

fn brick_sides(list: &[&str]) -> Result<Vec<usize>> {
    let is_side = |side: &usize| side.is_power_of_two() && *side <= MAX_BRICK_SIDE;
    let sides = Vec::from_iter(list.iter().filter_map(|item| item.parse().ok()).filter(is_side));
    ensure!(
        sides.len() == list.len() && sides.len() > 1,
        "`bricks(..)` lists a power of two up to {MAX_BRICK_SIDE} for each of several dimensions, such as `bricks(4,8)`"
    );
    let elements = sides.iter().copied().fold(1, usize::saturating_mul);
    ensure!(elements <= MAX_BRICK_ELEMENTS, "a brick has at most {MAX_BRICK_ELEMENTS} elements");
    Ok(sides)
}

fn storage(word: &str) -> Result<Storage> {
    if let Some(width) = word.strip_prefix("aosoa") {
        return Storage::tiles(width.parse().unwrap_or(0));
    }
    match word {
        "soa" => Ok(Storage::Columns),
        "structs" => Ok(Storage::Structs),
        "aos" => Ok(Storage::Tiles { width: 1, pad: 1 }),
        "aos@8" => Ok(Storage::Tiles { width: 1, pad: 8 }),
        "aos@16" => Ok(Storage::Tiles { width: 1, pad: 16 }),
        _ => Err(Error::invalid(format_args!(
            "`{word}` is none of `aos`, `aos@8`, `aos@16`, `structs`, `soa`, `aosoa4` to `aosoa128`, \
             `order(..)`, `bricks(..)`, `align(..)`, `skew(..)` and `offset(..)`"
        ))),
    }
}

impl Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (i, term) in self.terms.iter().enumerate() {
            f.write_str(if i == 0 { "" } else { "+" })?;
            match term.storage {
                Storage::Columns => f.write_str("soa")?,
                Storage::Structs => f.write_str("structs")?,
                Storage::Tiles { width: 1, pad: 1 } => f.write_str("aos")?,
                Storage::Tiles { width: 1, pad } => write!(f, "aos@{pad}")?,
                Storage::Tiles { width, .. } => write!(f, "aosoa{width}")?,
            }
            if !term.fields.is_empty() {
                write!(f, "({})", term.fields.join(","))?;
            }
            if let Some(Placement { size, offsets }) = &term.placement {
                write!(f, "@{size}({})", Vec::from_iter(offsets.iter().map(usize::to_string)).join(","))?;
            }
        }
        if self.order != ElementOrder::ROW_MAJOR {
            write!(f, " {}", self.order)?;
        }
        if self.padding != RowPadding::NONE {
            write!(f, " {}", self.padding)?;
        }
        Ok(())
    }
}

impl Display for ElementOrder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut parts = Vec::new();
        for (word, numbers) in [("order", &self.dimensions), ("bricks", &self.bricks)] {
            if !numbers.is_empty() {
                parts.push(format!(
                    "{word}({})",
                    Vec::from_iter(numbers.iter().map(usize::to_string)).join(",")
                ));
            }
        }
        f.write_str(&parts.join(" "))
    }
}

impl Display for RowPadding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut parts = Vec::new();
        for (word, count, none) in
            [("align", self.align, 1), ("skew", self.skew, 0), ("offset", self.offset, 0)]
        {
            if count != none {
                parts.push(format!("{word}({count})"));
            }
        }
        f.write_str(&parts.join(" "))
    }
}

#[cfg(test)]
mod tests {
    use crate::Layout;

    #[test]
    fn text_is_normalised() {
        let layout: Layout = " aos@16( a.x , b[2] ) + soa  skew(1) order(1, 0)".parse().unwrap();
        assert_eq!(layout.to_string(), "aos@16(a.x,b[2])+soa order(1,0) skew(1)");
    }

    #[test]
    fn each_mistake_names_its_cause() {
        for (text, cause) in [
            ("", "expected `aos`"),
            ("AoS", "`AoS` is none of"),
            ("aosoa", "width of a tile"),
            ("aosoa256", "width of a tile"),
            ("aos@4", "`aos@4` is none of"),
            ("aos(a", "not closed"),
            ("aos()", "is no field"),
            ("structs(a)+soa", "holds all fields"),
            ("structs@8(x)", "no number of bytes"),
            ("soa(a)+structs@8(0)", "holds all fields"),
            ("aos+soa", "only the last term"),
            ("soa order(0,0)", "each dimension once"),
            ("soa order(x)", "each dimension once"),
            ("soa align(0)", "from 1 to 1024"),
            ("soa offset(-1)", "from 0 to 1024"),
            ("soa bricks(4)", "for each of several dimensions"),
            ("soa bricks(4,6)", "a power of two up to 64"),
            ("soa bricks(0,128)", "a power of two up to 64"),
            ("soa bricks(64,64,2)", "at most 4096 elements"),
            ("soa skew", "from 0 to 1024"),
        ] {
            let error = text.parse::<Layout>().unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
