"""The kernels of `ops.piecewise`, for one strip of one patch.

A unit is `relu(offset + slope · point)`, and its weights are what it adds to each output. The strip's points
form a tree. A *switch* is a unit that is on at a point and off at its parent, or the other way round. The
root's parent is one place past the last point, where all units are off.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..jit import inner_kernel, kernel
from .lanes import WIDTH, add_product, bits, full, load, store, summed

WORD = 64  # The units are padded to whole words of bits.


class Patch(NamedTuple):
    """A patch's values, or their gradients."""

    offsets: np.ndarray  # (B, H)
    slopes: np.ndarray  # (H, 3)
    points: np.ndarray  # (n, 3)
    weights: np.ndarray  # (blocks, H, WIDTH): the outputs come in blocks, each of which stays in cache


class Strip(NamedTuple):
    members: np.ndarray  # (m,): its points, each after its parent
    parents: np.ndarray  # (m,): places in `members`
    thresholds: np.ndarray  # (m, H): the offset above which a unit is on at a point
    # The rest is of one shape at a time.
    on: np.ndarray  # (m + 1, H / WORD)
    starts: np.ndarray  # (m + 1,): where each point's switches begin
    units: np.ndarray  # (switches,)
    factors: np.ndarray  # (switches, 5): the unit's slope, its offset and 1, all negated if it turns off
    maps: np.ndarray  # (m + 1, 4, WIDTH): at each point, the affine map to one block of outputs
    rows: np.ndarray  # (m, blocks * WIDTH): each point's outputs, or their gradients


@inner_kernel
def _point(patch: Patch, point: int) -> tuple[Any, ...]:
    return patch.points[point, 0], patch.points[point, 1], patch.points[point, 2], patch.points.dtype.type(1)


@inner_kernel
def _load_map(maps: np.ndarray, place: int) -> tuple[Any, ...]:
    x, y = load(maps, (place, 0, 0)), load(maps, (place, 1, 0))
    return x, y, load(maps, (place, 2, 0)), load(maps, (place, 3, 0))


@inner_kernel
def _add(array: np.ndarray, index: tuple[int, ...], lanes: Any, factor: Any) -> None:
    store(array, index, add_product(load(array, index), lanes, factor))


@inner_kernel
def _span(points: np.ndarray, members: np.ndarray, parents: np.ndarray, gaps: np.ndarray) -> None:
    """Prim's shortest tree, which few units cut. It reorders `members`."""
    for joined in range(len(members) - 1):
        nearest = joined + 1
        for other in range(joined + 1, len(members)):
            gap = 0.0
            for axis in range(3):
                gap += (points[members[other], axis] - points[members[joined], axis]) ** 2
            if not gap >= gaps[other]:  # A NaN gets a parent too.
                gaps[other], parents[other] = gap, joined
            if gaps[other] < gaps[nearest]:
                nearest = other
        members[joined + 1], members[nearest] = members[nearest], members[joined + 1]
        parents[joined + 1], parents[nearest] = parents[nearest], parents[joined + 1]
        gaps[nearest] = gaps[joined + 1]


@kernel()
def _lay_out(patch: Patch, members: np.ndarray) -> Strip:
    size, (blocks, hidden, _), dtype = len(members), patch.weights.shape, patch.weights.dtype
    strip = Strip(
        members.copy(),
        np.full(size, size),
        np.empty((size, hidden), dtype),
        np.zeros((size + 1, hidden // WORD), np.int64),
        np.zeros(size + 1, np.uint64),
        np.empty(size * hidden, np.uint32),
        np.empty((size * hidden, 5), dtype),
        np.zeros((size + 1, 4, WIDTH), dtype),
        np.zeros((size, blocks * WIDTH), dtype),
    )
    _span(patch.points, strip.members, strip.parents, np.full(size, np.nan))
    for place in range(size):
        (x, y, z, _), slopes = _point(patch, strip.members[place]), patch.slopes
        for unit in range(hidden):
            strip.thresholds[place, unit] = -(x * slopes[unit, 0] + y * slopes[unit, 1] + z * slopes[unit, 2])
    return strip


@inner_kernel
def _find_switches(patch: Patch, strip: Strip, shape: int) -> None:
    count, on, factors = np.uint64(0), strip.on, strip.factors
    for place in range(len(strip.members)):
        for word in range(on.shape[1]):
            off = np.int64(0)  # A NaN is not off, and so shows in the output.
            for lane in range(0, WORD, WIDTH):
                first = word * WORD + lane
                thresholds = load(strip.thresholds, (place, first))
                off |= bits(thresholds >= load(patch.offsets, (shape, first))) << lane
            on[place, word], changed = ~off, on[strip.parents[place], word] ^ ~off
            while changed:
                bit = trailing_zeros(changed)
                unit, sign = np.uint64(word * WORD + bit), np.float32(1 - 2 * (off >> bit & 1))
                for axis in range(3):
                    factors[count, axis] = sign * patch.slopes[unit, axis]
                factors[count, 3], factors[count, 4] = sign * patch.offsets[shape, unit], sign
                strip.units[count], changed, count = unit, changed & (changed - 1), count + np.uint64(1)
        strip.starts[place + 1] = count


@inner_kernel
def _fill_maps(patch: Patch, strip: Strip, block: int) -> None:
    factors = strip.factors
    for place in range(len(strip.members)):
        x, y, z, one = _load_map(strip.maps, strip.parents[place])
        for i in range(strip.starts[place], strip.starts[place + 1]):
            weights = load(patch.weights, (block, strip.units[i], 0))
            x, y = add_product(x, weights, factors[i, 0]), add_product(y, weights, factors[i, 1])
            z, one = add_product(z, weights, factors[i, 2]), add_product(one, weights, factors[i, 3])
        for term, lanes in enumerate((x, y, z, one)):
            store(strip.maps, (place, term, 0), lanes)


@kernel()
def forward(patch: Patch, members: np.ndarray, bias: np.ndarray, outputs: np.ndarray) -> None:
    """Fill these points of `outputs` `(B, n, C)`."""
    strip = _lay_out(patch, members)
    for shape in range(len(outputs)):
        _find_switches(patch, strip, shape)
        for block in range(len(patch.weights)):
            _fill_maps(patch, strip, block)
            for place, point in enumerate(strip.members):
                (x, y, z, _), (by_x, by_y, by_z, one) = _point(patch, point), _load_map(strip.maps, place)
                value = add_product(add_product(add_product(one, by_x, x), by_y, y), by_z, z)
                store(strip.rows, (place, block * WIDTH), value)
        for place, point in enumerate(strip.members):
            for column in range(len(bias)):
                outputs[shape, point, column] = strip.rows[place, column] + bias[column]


@inner_kernel
def _sort_by_unit(strip: Strip, counts: np.ndarray, places: np.ndarray, signs: np.ndarray) -> None:
    for unit in range(len(counts)):
        counts[unit] = 0
    for place in range(len(strip.members)):
        for i in range(strip.starts[place], strip.starts[place + 1]):
            unit = strip.units[i]
            places[counts[unit], unit], signs[counts[unit], unit] = place, strip.factors[i, 4]
            counts[unit] += 1


@inner_kernel
def _sum_subtrees(patch: Patch, strip: Strip, block: int) -> None:
    """Fill `maps` with their own gradients: a point's map is inherited by its whole subtree."""
    for place in range(len(strip.members)):
        for term, factor in enumerate(_point(patch, strip.members[place])):
            store(strip.maps, (place, term, 0), load(strip.rows, (place, block * WIDTH)) * factor)
    for place in range(len(strip.members) - 1, 0, -1):
        for term in range(4):
            _add(strip.maps, (strip.parents[place], term, 0), load(strip.maps, (place, term, 0)), 1)


@kernel()
def backward(patch: Patch, members: np.ndarray, incoming: np.ndarray, to: Patch, moves: bool) -> None:
    """Add the gradients through these points `to`; those of the points only if the template `moves`."""
    strip, size, hidden, dtype = _lay_out(patch, members), len(members), len(patch.slopes), incoming.dtype
    counts, table = np.empty(hidden, np.uint16), (size, hidden + WIDTH)  # Its rows must not share cache sets.
    places, signs = np.empty(table, np.uint16), np.empty(table, dtype)
    to_units, to_points = np.zeros((hidden, 4, WIDTH), dtype), np.zeros((size, 3, WIDTH), dtype)
    for shape in range(len(incoming)):
        _find_switches(patch, strip, shape)
        _sort_by_unit(strip, counts, places, signs)
        for place, point in enumerate(strip.members):
            for column in range(incoming.shape[2]):
                strip.rows[place, column] = incoming[shape, point, column]
        for block in range(len(patch.weights)):
            _sum_subtrees(patch, strip, block)
            for unit in range(np.uint64(hidden)):
                if not counts[unit]:
                    continue
                x = y = z = one = full(signs, 0)
                for i in range(np.uint64(counts[unit])):
                    sign, (dx, dy, dz, d1) = signs[i, unit], _load_map(strip.maps, places[i, unit])
                    x, y = add_product(x, dx, sign), add_product(y, dy, sign)
                    z, one = add_product(z, dz, sign), add_product(one, d1, sign)
                weights, moved = load(patch.weights, (block, unit, 0)), one * patch.offsets[shape, unit]
                _add(to_units, (unit, 3, 0), one, weights)
                for axis, lanes in enumerate((x, y, z)):
                    _add(to_units, (unit, axis, 0), lanes, weights)
                    moved = add_product(moved, lanes, patch.slopes[unit, axis])
                _add(to.weights, (block, unit, 0), moved, 1)
            if moves:
                _fill_maps(patch, strip, block)
                for place in range(size):
                    gradient = load(strip.rows, (place, block * WIDTH))
                    for axis in range(3):
                        _add(to_points, (place, axis, 0), load(strip.maps, (place, axis, 0)), gradient)
        for unit in range(hidden):
            to.offsets[shape, unit] += summed(load(to_units, (unit, 3, 0)))
            store(to_units, (unit, 3, 0), full(to_units, 0))
    for axis in range(3):
        for unit in range(hidden):
            to.slopes[unit, axis] += summed(load(to_units, (unit, axis, 0)))
        for place, point in enumerate(strip.members):
            to.points[point, axis] += summed(load(to_points, (place, axis, 0)))


@kernel()
def copy_weights(matrix: np.ndarray, blocks: np.ndarray, to_blocks: bool) -> None:
    """Copy `(C, H)` weights to the form that `Patch` has, or back."""
    for output in range(len(matrix)):
        block, lane = divmod(np.uint64(output), np.uint64(WIDTH))
        for unit in range(np.uint64(matrix.shape[1])):
            if to_blocks:
                blocks[block, unit, lane] = matrix[output, unit]
            else:
                matrix[output, unit] = blocks[block, unit, lane]
