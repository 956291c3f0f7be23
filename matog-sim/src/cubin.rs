//! What the simulator reads from a CUBIN, which is a 64-bit ELF file. It never looks at the machine code.

pub const MAGIC: &[u8] = b"\x7fELF";
pub const HEADER_BYTES: usize = 64;

const SYMBOL_TABLE: usize = 2;
const SYMBOL_BYTES: usize = 24;

/// The type of NVIDIA's sections of attributes.
const ATTRIBUTES: usize = 0x7000_0000;
/// The format of an attribute whose value follows its four bytes of header.
const SIZED: u8 = 4;
const REGISTER_COUNT: u8 = 0x2f;

/// A little-endian number.
fn field(bytes: &[u8], start: usize, length: usize) -> usize {
    bytes[start..][..length].iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
}

/// The length of a CUBIN, which ends with its tables of sections and segments.
pub fn length(header: &[u8]) -> usize {
    let segments_end = field(header, 0x20, 8) + field(header, 0x36, 2) * field(header, 0x38, 2);
    let sections_end = field(header, 0x28, 8) + field(header, 0x3a, 2) * field(header, 0x3c, 2);
    segments_end.max(sections_end)
}

/// The registers that each thread of a kernel needs.
pub fn registers(cubin: &[u8], kernel: &str) -> Option<u64> {
    let table = cubin[field(cubin, 0x28, 8)..].chunks(field(cubin, 0x3a, 2));
    let sections = Vec::from_iter(table.take(field(cubin, 0x3c, 2)));
    let of_type = |ty| sections.iter().filter(move |section| field(section, 4, 4) == ty);
    let contents = |section: &[u8]| &cubin[field(section, 0x18, 8)..][..field(section, 0x20, 8)];

    let symbols = of_type(SYMBOL_TABLE).next()?;
    let names = contents(sections[field(symbols, 0x28, 4)]);
    let name = |symbol: &[u8]| names[field(symbol, 0, 4)..].split(|&byte| byte == 0).next();
    let symbol =
        contents(symbols).chunks(SYMBOL_BYTES).position(|symbol| name(symbol) == Some(kernel.as_bytes()))?;

    for section in of_type(ATTRIBUTES) {
        let mut rest = contents(section);
        while let [format, attribute, _, _, ..] = *rest {
            if attribute == REGISTER_COUNT && field(rest, 4, 4) == symbol {
                return Some(field(rest, 8, 4) as u64);
            }
            rest = &rest[4 + if format == SIZED { field(rest, 2, 2) } else { 0 }..];
        }
    }
    None
}
