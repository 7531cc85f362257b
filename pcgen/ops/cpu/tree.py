"""A tree of bounding boxes over a 3-D cloud.

A node is divided several levels at once: its box is halved again and again along its longest side, and one
counting sort puts its points in the order of the resulting cells. Cells that are still too full are divided
in the same way within their own boxes, so clusters and outliers cost little.
"""

from typing import Any, NamedTuple

import numpy as np

from ..jit import inner_kernel, kernel
from .lanes import WIDTH, add_square, first_lanes, full, largest, load, smallest, where

START, STOP, CHILD = range(3)
CELLS_PER_LEAF = 8
MAX_LEVELS = 15  # The cells' counters must stay in cache.


class Tree(NamedTuple):
    coordinates: np.ndarray  # (3, N + WIDTH): the points in tree order, padded so that lanes can overrun
    order: np.ndarray  # (N + WIDTH,): each one's index in the cloud
    nodes: np.ndarray  # (nodes, 3): START and STOP in tree order; the first of two children, or 0 in a leaf
    boxes: np.ndarray  # (nodes, 6): the lowest corner, then the highest


@inner_kernel
def squared_length(x: Any, y: Any, z: Any) -> Any:
    """Distances to boxes and to points round alike, so pruning by a box never loses a nearer point."""
    return add_square(add_square(x * x, y), z)


@inner_kernel
def to_point(x: Any, y: Any, z: Any, coordinates: np.ndarray, i: int) -> Any:
    return squared_length(x - coordinates[0, i], y - coordinates[1, i], z - coordinates[2, i])


@inner_kernel
def _fit_box(coordinates: np.ndarray, start: int, stop: int, boxes: np.ndarray, node: int) -> None:
    for axis in range(3):
        low = high = full(coordinates, coordinates[axis, start])
        for first in range(start, stop, WIDTH):
            values = where(first_lanes(stop - first), load(coordinates, (axis, first)), low)
            low, high = min(low, values), max(high, values)
        boxes[node, axis], boxes[node, 3 + axis] = smallest(low), largest(high)


@inner_kernel
def _assign_cells(
    coordinates: np.ndarray, start: int, stop: int, box: np.ndarray, levels: int, scratch: np.ndarray
) -> None:
    """Write each point's cell to `scratch[0]`. A cell's bits, highest first, say which half it lies in."""
    cells, slab_bits = scratch[0], scratch[2]
    x, y, z = float(box[3] - box[0]), float(box[4] - box[1]), float(box[5] - box[2])
    axes = 0  # Two bits a level, with the finest level lowest.
    for _ in range(levels):
        if x >= y and x >= z:
            axes, x = 4 * axes, x / 2
        elif y >= z:
            axes, y = 4 * axes + 1, y / 2
        else:
            axes, z = 4 * axes + 2, z / 2
    for i in range(np.uint64(start), np.uint64(stop)):
        cells[i] = 0
    for axis in range(3):
        slabs, slab_bits[0] = 1, 0
        for level in range(levels):
            if (axes >> 2 * level) & 3 == axis:
                for slab in range(slabs):
                    slab_bits[slabs + slab] = slab_bits[slab] | 1 << level
                slabs *= 2
        low, last = box[axis], np.float32(slabs - 1)
        scale = np.float32(slabs) / (box[3 + axis] - low)
        for i in range(np.uint64(start), np.uint64(stop)):
            position = (coordinates[axis, i] - low) * scale
            position = position if position > 0 else np.float32(0)  # NaN fails the test too.
            cells[i] |= slab_bits[np.uint32(np.int32(position if position < last else last))]


@inner_kernel
def _sort_by_cell(order: np.ndarray, start: int, stop: int, cell_count: int, scratch: np.ndarray) -> None:
    """Counting sort of `order[start:stop]`, which leaves each cell's start in `scratch[2]`."""
    cells, unsorted, offsets = scratch[0], scratch[1], scratch[2]
    for cell in range(cell_count + 1):
        offsets[cell] = 0
    for i in range(np.uint64(start), np.uint64(stop)):
        offsets[np.uint32(cells[i])] += 1
        unsorted[i] = order[i]
    end = start
    for cell in range(cell_count + 1):
        end += offsets[cell]
        offsets[cell] = end
    for i in range(np.uint64(start), np.uint64(stop)):
        slot = offsets[np.uint32(cells[i])] - 1
        offsets[np.uint32(cells[i])] = slot
        order[np.uint32(slot)] = unsorted[i]


@inner_kernel
def _add_children(nodes: np.ndarray, node: int, middle: int, used: int) -> None:
    nodes[node, CHILD] = used
    nodes[used, START], nodes[used, STOP], nodes[used, CHILD] = nodes[node, START], middle, 0
    nodes[used + 1, START], nodes[used + 1, STOP], nodes[used + 1, CHILD] = middle, nodes[node, STOP], 0


@inner_kernel
def _split_between_cells(
    nodes: np.ndarray, root: int, used: int, cell_count: int, leaf_size: int, scratch: np.ndarray
) -> int:
    """Grow a subtree under `root`, down to leaves or single cells. Returns the new number of nodes."""
    offsets, first_cells, cell_counts = scratch[2], scratch[3], scratch[4]
    node, base, following = root, used, used
    first, span = 0, cell_count
    while True:
        while span > 1 and nodes[node, STOP] - nodes[node, START] > leaf_size:
            span //= 2
            middle = offsets[first + span]
            if middle == nodes[node, START]:
                first += span
            elif middle < nodes[node, STOP]:
                _add_children(nodes, node, middle, used)
                first_cells[(used - base) // 2], cell_counts[(used - base) // 2] = first, span
                used += 2
                break
        if following == used:
            return used
        node, following = following, following + 1
        span = cell_counts[(node - base) // 2]
        first = first_cells[(node - base) // 2] + (node - base) % 2 * span


@inner_kernel
def _copy_in_order(
    points: np.ndarray, order: np.ndarray, start: int, stop: int, coordinates: np.ndarray
) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):
        for axis in range(3):
            coordinates[axis, i] = points[np.uint32(order[i]), axis]


@inner_kernel
def _merge_boxes(nodes: np.ndarray, used: int, boxes: np.ndarray) -> None:
    """Fit each parent's box round its children's, which come later in `nodes`."""
    for node in range(used - 1, -1, -1):
        child = nodes[node, CHILD]
        for axis in range(3 if child else 0):
            boxes[node, axis] = min(boxes[child, axis], boxes[child + 1, axis])
            boxes[node, 3 + axis] = max(boxes[child, 3 + axis], boxes[child + 1, 3 + axis])


@kernel()
def build_tree(points: np.ndarray, leaf_size: int) -> Tree:
    """The tree of `(N, 3)` points. Non-finite points give useless boxes, but a well-formed tree."""
    size, node, used = len(points), np.int64(0), np.int64(1)
    leaf_size = max(leaf_size, 2 * CELLS_PER_LEAF)  # So that there are no more cells than points.
    coordinates, order = np.empty((3, size + WIDTH), points.dtype), np.empty(size + WIDTH, np.int32)
    nodes, boxes = np.empty((2 * size, 3), np.int32), np.empty((2 * size, 6), points.dtype)
    scratch = np.empty((5, size + 2), np.int32)
    for i in range(size + WIDTH):
        order[i] = min(i, size - 1)
    nodes[0, START], nodes[0, STOP], nodes[0, CHILD] = 0, size, 0
    _copy_in_order(points, order, node, size + WIDTH, coordinates)
    while node < used:
        start, stop = np.int64(nodes[node, START]), np.int64(nodes[node, STOP])
        if nodes[node, CHILD] == 0:
            _fit_box(coordinates, start, stop, boxes, node)
            if stop - start > leaf_size:
                levels = np.int64(1)
                while levels < MAX_LEVELS and leaf_size << levels <= CELLS_PER_LEAF * (stop - start):
                    levels += 1
                _assign_cells(coordinates, start, stop, boxes[node], levels, scratch)
                _sort_by_cell(order, start, stop, 1 << levels, scratch)
                _copy_in_order(points, order, start, stop, coordinates)
                used = _split_between_cells(nodes, node, used, 1 << levels, leaf_size, scratch)
                if nodes[node, CHILD] == 0:  # Identical or non-finite points share one cell.
                    _add_children(nodes, node, (start + stop) // 2, used)
                    used += 2
        node += 1
    _merge_boxes(nodes, used, boxes)
    return Tree(coordinates, order, nodes[:used], boxes[:used])
