"""The rows' inputs, and what counts as the same answer.

Each tool has a module with one function for each row. It takes these inputs, does whatever a user
would do once, and returns a function that runs the row and gives its final state and, for an
ensemble, each sample's number of steps. For bfs it gives the levels alone, and for policy the costs
and the gradients by name.
"""

import itertools

import numpy as np

from benchmarks.routines import SORTED

ENSEMBLES = ("uniform", "spread", "descent", "kepler")
#: The rows that have one size and one peer.
SINGLES = {
    "forkjoin": (4_000_000, "numba"),
    "replay": (256, "numba"),
    "paths": (100_000, "numba"),
    "bfs": (1_000_000, "scipy"),
    "gradient": (20_000, "jax"),
    "lorenz": (32_768, "diffrax"),
    "tree": (2_048, "numba"),
    "sort": (50_000, "numba"),
    "policy": (256, "jax"),
}
#: The rows that run on one thread, in a new process, with the seconds that our compile may take.
ALONE = {"policy": 3}

#: The ratio that each row aims at. Any other row must beat its peers.
GOALS = {
    "uniform": 1.6,
    "spread": 4,
    "descent": 3.5,
    "kepler": 2,
    "cold": 5,
    "forkjoin": 0.9,
    "replay": 3,
    "gradient": 10,
    "paths": 5,
    "bfs": 2,
    "lorenz": 50,
    "tree": 4,
    "sort": 0.7,
    "policy": 1,
    "straggler": 0.8,
}
#: A goal is a ratio to the fastest peer, but for these rows.
GOAL_PEERS = {"cold": "numba", "straggler": "numba"}

OSCILLATOR_DT, UNIFORM_STEPS = 0.01, 1000
DESCENT_DT, GRAVITY, SCALE_HEIGHT = 0.25, 9.81, 7200.0
OFFSET, CHAIN, GAIN = 0.5, 20, 0.999
PERIOD, FIRST_STEP = 2 * np.pi, 1e-3
PATH_STEPS, DRIFT, VOLATILITY = 250, 1e-4, 0.01
EDGES_PER_NODE = 16
PENDULUM_DT, PENDULUM_STEPS = 0.01, 500
POLICY_DT, POLICY_STEPS, POLICY_WIDTH, SPEED_COST, TORQUE_COST = 0.02, 100, 64, 0.1, 0.01
LORENZ_START, LORENZ_END, LORENZ_TOLERANCE = (1.0, 0.0, 0.0), 1.0, 1e-8


def lorenz_slope(t, state, rho):
    x, y, z = state
    return 10 * (y - x), x * (rho - z) - y, x * y - 8 / 3 * z


def inputs(row, n, width=POLICY_WIDTH):
    uniform = np.random.default_rng(2026).uniform
    if row in ("forkjoin", "replay"):
        return {"x": uniform(-1, 1, n)}
    if row == "paths":
        return {"start": uniform(50, 150, n)}
    if row == "gradient":
        return {"k": uniform(1, 9, n), "angle": uniform(-1, 1, n)}
    if row == "lorenz":
        return {"rho": np.linspace(0, 21, n)}
    if row == "tree":
        return {"spot": uniform(80, 120, n), "volatility": uniform(0.1, 0.5, n)}
    if row == "sort":
        return {"numbers": uniform(0, 1, (SORTED, n))}
    if row == "policy":
        angle, speed = uniform(-2, 2, (2, n)).astype(np.float32)
        return {"network": _random_network(width), "angle": angle, "speed": speed}
    if row == "bfs":
        return {"graph": _random_graph(n)}
    if row == "descent":
        drag, height = 10 ** uniform(-4.5, -2.5, n), 10 ** uniform(2.5, 4.5, n)
        return {"drag": drag, "height": height, "speed": uniform(50, 500, n)}
    if row == "kepler":
        # At the pericentre of an orbit whose semi-major axis is 1.
        e = uniform(0, 0.9, n)
        return {"x": 1 - e, "vy": np.sqrt((1 + e) / (1 - e)), "tol": 10 ** uniform(-8, -5, n)}
    springs = {"k": uniform(1, 9, n), "c": uniform(0, 0.5, n)}
    if row == "spread":
        springs["steps"] = np.rint(10 ** uniform(1, 3, n)).astype(np.int64)
    return springs


def _random_graph(n):
    from scipy.sparse import csr_array

    ends = np.random.default_rng(2026).integers(n, size=(2, EDGES_PER_NODE * n), dtype=np.int32)
    return csr_array((np.ones(ends.shape[1]), tuple(ends)), (n, n))


def _random_network(width):
    """The weights and biases of three layers, by name."""
    uniform, network = np.random.default_rng(2027).uniform, {}
    for layer, (before, after) in enumerate(itertools.pairwise((3, width, width, 1)), 1):
        network[f"w{layer}"] = uniform(-1, 1, (after, before)) / np.sqrt(before)
        network[f"b{layer}"] = uniform(-0.1, 0.1, after)
    return {name: array.astype(np.float32) for name, array in network.items()}


def steps_of(row, answer):
    """The steps that all samples make together."""
    return 0 if row in ("bfs", "gradient", "tree", "sort", "policy") else int(np.sum(answer[1]))


def errors(row, arguments, answers):
    """For a row that has a tolerance: each tool's largest error in any final state."""
    if row != "lorenz":
        return {}
    exact = _lorenz_reference(arguments["rho"])
    return {tool: float(np.abs(state - exact).max()) for tool, (state, _) in answers.items()}


def _lorenz_reference(rho):
    """By SciPy, as one large system, to about 1e-12."""
    from scipy.integrate import solve_ivp

    def slope(t, states):
        return np.concatenate(lorenz_slope(t, states.reshape(3, -1), rho))

    start, span = np.repeat(LORENZ_START, len(rho)), (0, LORENZ_END)
    solution = solve_ivp(slope, span, start, "DOP853", [LORENZ_END], rtol=1e-13, atol=1e-14)
    return solution.y.reshape(3, -1)


def disagreement(row, arguments, ours, theirs):
    """Why two answers cannot both be right, or None."""
    if row == "bfs":
        wrong = np.count_nonzero(np.asarray(ours) != np.asarray(theirs))
        return f"{wrong} nodes differ in their level" if wrong else None
    if row == "paths":
        return _unlikely(arguments["start"], ours[0]) or _unlikely(arguments["start"], theirs[0])
    if row == "lorenz":  # the tools choose different steps
        gap = np.abs(ours[0] - theirs[0]).max()
        return None if gap < 100 * LORENZ_TOLERANCE else f"the final states differ by {gap:.1e}"
    if row == "policy":
        return _unlike_arrays(ours, theirs)
    return difference(ours, theirs)


def _unlike_arrays(ours, theirs):
    """Compares float32 arrays by name, each on the scale of its largest number."""
    for name in ours.keys() | theirs.keys():
        a, b = np.asarray(ours[name]), np.asarray(theirs[name])
        if (a.shape, a.dtype, b.dtype) != (b.shape, np.float32, np.float32):
            return f"{name} is {a.dtype} {a.shape} for one, and {b.dtype} {b.shape} for the other"
        gap = np.abs(a - b).max() / np.abs(b).max()
        if not gap < 1e-4:
            return f"{name} differs by {gap:.1e}"
    return None


def _unlikely(start, end):
    """The tools draw different numbers, so each is held to the law of a path's end."""
    from scipy import stats

    law = stats.norm(PATH_STEPS * DRIFT, np.sqrt(PATH_STEPS) * VOLATILITY)
    chance = stats.kstest(np.log(end / start), law.cdf).pvalue
    return None if chance > 1e-6 else f"one's paths are not lognormal (p = {chance:.1e})"


def difference(ours, theirs, tolerance=1e-8):
    """What the order of their roundings does not explain."""
    (state, steps), (other_state, other_steps) = ours, theirs
    state, other_state = (np.vstack([*map(np.asarray, rows)]) for rows in (state, other_state))
    gaps = np.abs(steps - np.asarray(other_steps).astype(np.int64)) + np.zeros(state.shape[1])
    # A last bit can tip a sample over its threshold, and so change its steps by a few.
    tipped = gaps > 0
    if tipped.mean() > 1e-4 or gaps.max() > 3:
        return f"{tipped.sum()} samples differ in their number of steps, by up to {gaps.max()}"
    error = np.max((np.abs(state - other_state) / (1 + np.abs(state)))[:, ~tipped])
    return None if error < tolerance else f"the final states differ by {error:.1e}"
