"""Searches a tree for 16 queries at once. Being neighbours in their own tree, they want the same leaves."""

from typing import Any

import numpy as np

from ..jit import inner_kernel, kernel
from .lanes import WIDTH, count, full, load, store, where
from .shortlist import clear, insert
from .tree import CHILD, START, STOP, Tree, build_tree, squared_length, to_point

LEAF_SIZE = 32


@inner_kernel
def _to_box(x: Any, y: Any, z: Any, boxes: np.ndarray, node: int) -> Any:
    return squared_length(
        x - min(max(x, boxes[node, 0]), boxes[node, 3]),
        y - min(max(y, boxes[node, 1]), boxes[node, 4]),
        z - min(max(z, boxes[node, 2]), boxes[node, 5]),
    )


@inner_kernel
def _scan_leaf(
    x: Any, y: Any, z: Any, tree: Tree, node: int, squared_radius: float, keys: np.ndarray, found: np.ndarray
) -> Any:
    """Offer a leaf's points to the shortlists. Returns the squared distance that is still worth searching."""
    coordinates, order, nodes, _ = tree
    leaf = range(np.uint64(nodes[node, START]), np.uint64(nodes[node, STOP]))
    if squared_radius < np.inf:
        for i in leaf:
            inside = to_point(x, y, z, coordinates, i) < squared_radius
            insert(keys, found, where(inside, order[i], full(keys, np.inf)), order[i])
        return full(keys, squared_radius)
    if len(keys) == 1:  # A shortlist of one stays in registers.
        best, nearest = load(keys, (0, 0)), load(found, (0, 0))
        for i in leaf:
            distance = to_point(x, y, z, coordinates, i)
            best, nearest = min(distance, best), where(distance < best, order[i], nearest)
        store(keys, (0, 0), best)
        store(found, (0, 0), nearest)
        return best
    for i in leaf:
        insert(keys, found, to_point(x, y, z, coordinates, i), order[i])
    return load(keys, (len(keys) - 1, 0))


@inner_kernel
def _walk(
    x: Any,
    y: Any,
    z: Any,
    tree: Tree,
    squared_radius: float,
    keys: np.ndarray,
    found: np.ndarray,
    stack: np.ndarray,
) -> None:
    """Visit every leaf that some lane can still gain from, first the side that most lanes are nearer to."""
    _, _, nodes, boxes = tree
    reach = full(keys, squared_radius)
    node, depth = np.uint64(0), 0
    while True:
        child = np.uint64(nodes[node, CHILD])
        if child:
            sibling = child + np.uint64(1)
            left, right = _to_box(x, y, z, boxes, child), _to_box(x, y, z, boxes, sibling)
            for_left, for_right = count(left < min(right, reach)), count(right < min(left, reach))
            node, other = (child, sibling) if for_left >= for_right else (sibling, child)
            wants_left, wants_right = count(left < reach) > 0, count(right < reach) > 0
            stack[depth] = other
            depth += wants_left & wants_right
            if wants_left | wants_right:
                continue
        else:
            reach = _scan_leaf(x, y, z, tree, node, squared_radius, keys, found)
        while depth and not count(_to_box(x, y, z, boxes, np.uint64(stack[depth - 1])) < reach):
            depth -= 1
        if not depth:
            break
        depth -= 1
        node = np.uint64(stack[depth])


@kernel()
def search_tree(
    queries: Tree, points: Tree, radius: float, indices: np.ndarray, start: int, stop: int
) -> None:
    """Fill the rows of `indices` `(N, k)` for the queries from `start` to `stop` in tree order.

    With an infinite radius, a row gets the k nearest points. With a finite one, it gets the k lowest indices
    inside the radius, then -1.
    """
    coordinates, rows, _, _ = queries
    k, squared_radius = indices.shape[1], radius * radius
    keys, found = np.empty((k, WIDTH), coordinates.dtype), np.empty((k, WIDTH), np.int32)
    stack = np.empty(len(points.nodes), np.int32)
    for first in range(start, stop, WIDTH):
        x, y, z = load(coordinates, (0, first)), load(coordinates, (1, first)), load(coordinates, (2, first))
        clear(keys, found, -1 if squared_radius < np.inf else 0)
        _walk(x, y, z, points, squared_radius, keys, found, stack)
        for lane in range(min(WIDTH, stop - first)):
            for rank in range(k):
                indices[np.uint32(rows[first + lane]), rank] = found[rank, lane]


@kernel()
def search_batch(
    a: np.ndarray, b: np.ndarray, radius: float, there: np.ndarray, back: np.ndarray, start: int, stop: int
) -> None:
    """Build and search the trees of the items from `start` to `stop`. `back` may have no rows."""
    for item in range(start, stop):
        first, second = build_tree(a[item], np.int64(LEAF_SIZE)), build_tree(b[item], np.int64(LEAF_SIZE))
        search_tree(first, second, radius, there[item], np.int64(0), there.shape[1])
        search_tree(second, first, radius, back[item], np.int64(0), back.shape[1])
