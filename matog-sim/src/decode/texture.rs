//! Decodes the reads of textures.

use super::names::Names;
use crate::program::{Coordinates, TextureRead};
use crate::ptx::{Opcode, Operand};

/// Linear memory is read by an index, and pitched memory at a position. All other forms need a CUDA array.
pub fn read(names: &mut Names, opcode: &mut Opcode, operands: &[Operand]) -> Option<TextureRead> {
    // Such a texture has one level, so the operands that would choose another change nothing.
    let further = match opcode.take_any(&["level", "grad"]) {
        Some("level") => 1,
        Some(_) => 2,
        None => 0,
    };
    let [Operand::List(targets), Operand::Address(place), rest @ ..] = operands else { return None };
    let [handle, coordinates] = place.members() else { return None };
    if targets.len() != 4 || rest.len() != further || !opcode.take("v4") {
        return None;
    }
    let wants_floats = opcode.take_any(&["f32", "u32", "s32"])? == "f32";
    let coordinates = match (opcode.take_any(&["1d", "2d"])?, coordinates.members()) {
        ("1d", [index]) if opcode.take("s32") => Coordinates::Index(names.register(index)?),
        ("2d", axes @ [_, _]) if opcode.take("f32") => Coordinates::Position(names.sources(axes)?),
        _ => return None,
    };
    Some(TextureRead {
        handle: names.register(handle)?,
        coordinates,
        wants_floats,
        targets: names.sources(targets)?,
    })
}
