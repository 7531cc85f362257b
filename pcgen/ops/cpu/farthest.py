"""Exact farthest-point sampling that skips the leaves of a tree which a new sample cannot change.

A point's gap is its squared distance to the nearest sample, or -1 once it is a sample itself.
"""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..jit import inner_kernel, kernel
from .lanes import WIDTH, bits, first_lanes, full, largest, load, store, where
from .tree import CHILD, START, STOP, Tree, build_tree, squared_length, to_point


@inner_kernel
def _find(values: np.ndarray, start: int, value: float) -> int:
    """The first position from `start` that holds at least `value`. There must be one."""
    while not bits(load(values, start) >= value):
        start += WIDTH
    return start + trailing_zeros(bits(load(values, start) >= value))


@inner_kernel
def _narrow_gaps(coordinates: np.ndarray, sample: int, start: int, stop: int, gaps: np.ndarray) -> float:
    """Update one leaf's gaps for a new sample, and return the widest."""
    widest = full(gaps, -1)
    for i in range(start, stop, WIDTH):
        x, y, z = load(coordinates, (0, i)), load(coordinates, (1, i)), load(coordinates, (2, i))
        before = load(gaps, i)
        after = min(to_point(x, y, z, coordinates, sample), before)
        if i + WIDTH <= stop:
            store(gaps, i, after)
            widest = max(widest, after)
        else:
            store(gaps, i, where(first_lanes(stop - i), after, before))
            widest = max(widest, where(first_lanes(stop - i), after, -1))
    return largest(widest)


@inner_kernel
def _leaves_in_reach(coordinates: np.ndarray, sample: int, leaves: np.ndarray, first: int) -> int:
    """As bits, which of the 16 leaves from `first` have a box nearer to the sample than their widest gap."""
    x, y, z = coordinates[0, sample], coordinates[1, sample], coordinates[2, sample]
    distances = squared_length(
        min(max(load(leaves, (0, first)), x), load(leaves, (3, first))) - x,
        min(max(load(leaves, (1, first)), y), load(leaves, (4, first))) - y,
        min(max(load(leaves, (2, first)), z), load(leaves, (5, first))) - z,
    )
    return bits(distances < load(leaves, (6, first)))


@inner_kernel
def _sample(
    tree: Tree, gaps: np.ndarray, leaves: np.ndarray, scratch: np.ndarray, chosen: np.ndarray
) -> None:
    """Each column of `leaves` gets a leaf's box, then its widest gap."""
    coordinates, order, nodes, boxes = tree
    starts, stops, stale, widest = scratch[0], scratch[1], scratch[2], leaves[6]
    sample = leaf = leaf_count = np.int64(0)
    for node in range(len(nodes)):
        if nodes[node, CHILD] == 0:
            starts[leaf_count], stops[leaf_count] = nodes[node, START], nodes[node, STOP]
            widest[leaf_count] = np.inf
            for side in range(6):
                leaves[side, leaf_count] = boxes[node, side]
            for i in range(starts[leaf_count], stops[leaf_count]):
                gaps[i] = np.inf
                if order[i] == 0:
                    sample, leaf = np.int64(i), leaf_count
            leaf_count += 1

    for step in range(len(chosen)):
        chosen[step] = order[sample]
        # The sample's own leaf is always updated, so that repeated or non-finite points are not chosen twice.
        gaps[sample] = widest[leaf] = -1
        stale[0], stale_count = leaf, 1
        for first in range(0, leaf_count, WIDTH):
            in_reach = _leaves_in_reach(coordinates, sample, leaves, first)
            while in_reach:
                stale[stale_count] = first + trailing_zeros(in_reach)
                in_reach, stale_count = in_reach & (in_reach - 1), stale_count + 1
        for i in range(stale_count):
            widest[stale[i]] = _narrow_gaps(coordinates, sample, starts[stale[i]], stops[stale[i]], gaps)
        if step + 1 < len(chosen):
            running = load(widest, 0)
            for first in range(WIDTH, leaf_count, WIDTH):
                running = max(running, load(widest, first))
            leaf = _find(widest, np.int64(0), largest(running))
            sample = _find(gaps, np.int64(starts[leaf]), widest[leaf])


@kernel()
def sample_farthest(clouds: np.ndarray, chosen: np.ndarray, start: int, stop: int) -> None:
    """Fill rows `start` to `stop` of `chosen` `(B, n)` with indices into `clouds` `(B, N, 3)`."""
    size = clouds.shape[1]
    gaps = np.empty(size + WIDTH, clouds.dtype)
    for item in range(start, stop):
        # Each step tests every leaf's box and updates a few leaves: the root balances the two.
        tree = build_tree(clouds[item], max(256, int(2 * math.sqrt(size))))
        room = len(tree.nodes) + WIDTH
        leaves = np.zeros((7, room), clouds.dtype)
        _sample(tree, gaps, leaves, np.empty((3, room), np.int32), chosen[item])
