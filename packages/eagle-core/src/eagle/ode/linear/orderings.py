"""Orders the rows and the unknowns of a sparse matrix. A pattern is a square array of bools."""

from collections import deque

import numpy as np

from hawk.ir import Array


def matched_rows(pattern: Array) -> Array | None:
    """Gives each column a row of its own that has an entry there, or None if no matrix can.

    A row stays on the diagonal unless a chain of exchanges needs it elsewhere.
    """
    size = len(pattern)
    row_of = np.where(pattern.diagonal(), np.arange(size), -1)
    for start in np.flatnonzero(row_of < 0):
        # For each column that the search has reached, the one whose row would move there.
        giver: dict[int, int | None] = {}
        pending: deque[int | None] = deque([None])
        free: int | None = None
        while pending and free is None:
            column = pending.popleft()
            row = pattern[start if column is None else row_of[column]]
            for other in np.flatnonzero(row).tolist():
                if other not in giver:
                    giver[other] = column
                    pending.append(other)
                    free = other if row_of[other] < 0 else free
        if free is None:
            return None
        while free is not None:
            row_of[free] = start if giver[free] is None else row_of[giver[free]]
            free = giver[free]
    return row_of


def least_fill(pattern: Array, most: int) -> tuple[Array, Array] | None:
    """Orders diagonal pivots by Markowitz's rule. Gives that order, and the factors' pattern in it.

    It gives None once the factors have more than so many entries.
    """
    filled, size = pattern.copy(), len(pattern)
    is_left, order = np.ones(size, bool), np.empty(size, np.int64)
    in_row, in_column, entries = filled.sum(1), filled.sum(0), filled.sum()
    depths = np.zeros(size, np.int64)
    for step in range(size):
        if entries > most:
            return None
        # In a tie, the one that waits for the fewest others. So a line is taken from both its ends.
        costs = np.where(is_left, (in_row - 1) * (in_column - 1) * size + depths, size**3)
        order[step] = pivot = costs.argmin()
        is_left[pivot] = False
        rows, columns = (np.flatnonzero(x & is_left) for x in (filled[:, pivot], filled[pivot]))
        new = ~filled[np.ix_(rows, columns)]
        filled[np.ix_(rows, columns)] = True
        in_row[rows] += new.sum(1) - 1
        in_column[columns] += new.sum(0) - 1
        entries += new.sum()
        depths[rows] = np.maximum(depths[rows], depths[pivot] + 1)
    return order, filled[np.ix_(order, order)]


def bandwidths(pattern: Array) -> tuple[int, int]:
    """Gives how far the entries reach below the diagonal, and above it."""
    rows, columns = np.nonzero(pattern)
    return int((rows - columns).max()), int((columns - rows).max())


def narrowest(pattern: Array) -> Array:
    """Orders the unknowns for a narrow band: as they are, or by Cuthill and McKee's rule."""
    links = pattern | pattern.T
    # A search from where another has ended starts at an end of the graph.
    first = _breadth_first(links, np.argsort(links.sum(1), kind="stable"))
    orders = np.arange(len(pattern)), _breadth_first(links, first[::-1])[::-1]
    return min(orders, key=lambda order: sum(bandwidths(pattern[np.ix_(order, order)])))


def _breadth_first(links: Array, starts: Array) -> Array:
    """Lists a graph's nodes, with the neighbours that have the fewest links first."""
    degrees, is_new, order = links.sum(1), np.ones(len(links), bool), list[int]()
    for start in starts:
        pending = deque([start] if is_new[start] else [])
        is_new[start] = False
        while pending:
            order.append(node := pending.popleft())
            found = np.flatnonzero(links[node] & is_new)
            is_new[found] = False
            pending += found[np.argsort(degrees[found], kind="stable")].tolist()
    return np.array(order)
