// An order of blocks in which those that run at about the same time are neighbours along every axis.
#pragma once

namespace matog {

// Cuts a plane into bands of 8 blocks along its inner axis, and goes through one band after another.
MATOG_INLINE void into_bands(unsigned& inner, unsigned& outer, unsigned inners, unsigned outers) {
    const unsigned position = outer * inners + inner;
    const unsigned start = position / (8 * outers) * 8;
    const unsigned width = inners - start < 8 ? inners - start : 8;
    const unsigned within = position - start * outers;
    inner = start + within % width;
    outer = within / width;
}

// The block that runs in the place of another. The grid has fewer than 2^31 blocks.
MATOG_INLINE uint3 tiled(uint3 block, uint3 grid) {
    if (grid.z > 1) into_bands(block.y, block.z, grid.y, grid.z);
    else into_bands(block.x, block.y, grid.x, grid.y);
    return block;
}

}  // namespace matog
