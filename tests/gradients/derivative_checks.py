"""Judges the derivatives of any kernel, by finite differences and by the dot-product identity."""

import numpy as np

import eagle
import hawk
from hawk.definition import Signature
from hawk.diff import jvp, vjp
from hawk.ir import Role

STEP = 1e-6


def bits(plane):
    return np.where(np.isnan(plane), np.nan, plane).view(f"i{plane.itemsize}")


def assert_same_bits(found, expected, *, sums=()):
    """`sums` are added up by atomics, in any order."""
    assert found.keys() == expected.keys()
    for name, plane in expected.items():
        if name in sums:
            slack = 1e4 * np.finfo(plane.dtype).eps * np.abs(plane).max()
            np.testing.assert_allclose(found[name], plane, rtol=0, atol=slack, err_msg=name)
        else:
            np.testing.assert_array_equal(bits(found[name]), bits(plane), name, strict=True)


def _named(answer, name="return"):
    if not isinstance(answer, tuple | dict):
        return {name: answer}
    items = answer.items() if isinstance(answer, dict) else enumerate(answer)
    return {k: v for key, item in items for k, v in _named(item, f"{name}.{key}").items()}


class Launcher:
    """A kernel, with arguments that its launches leave unchanged."""

    def __init__(self, kernel, given, target="numpy"):
        self.kernel, self.target = kernel, target
        self.given = {name: np.asarray(value) for name, value in given.items()}
        self.slots = {slot.name: slot for slot in kernel.program.slots}
        self.plan = eagle.deploy(kernel, targets=(target,))
        planes = (a for name, a in self.given.items() if not self.slots[name].role.is_shared)
        self.n = next(planes).shape[-1]
        self.tables = [name for name, slot in self.slots.items() if slot.role.is_shared]

    def on(self, target, dtype=None):
        given = {
            name: a.astype(dtype) if dtype and a.dtype.kind == "f" else a
            for name, a in self.given.items()
        }
        return Launcher(self.kernel, given, target)

    def run(self, **changed):
        """The float outputs, by the names of their slots."""
        given = {name: a.copy() for name, a in (self.given | changed).items()}
        dtype = np.result_type(np.float32, *(a for a in given.values() if a.dtype.kind == "f"))
        for slot in self.kernel.program.slots_of(Role.MUTABLE):
            own = dtype if slot.type.is_float else slot.type.dtype
            given.setdefault(slot.name, np.zeros((*slot.shape, self.n), own))
        answer = self.plan.run(**given)
        found = given | (_named(answer) if self.kernel.program.slots_of(Role.RESULT) else {})
        floats = (slot for slot in self.slots.values() if slot.type.is_float)
        return {slot.name: found[slot.name] for slot in floats if slot.role.is_written}

    def derived(self, kernel, prefix, changes):
        """A derivative that is given the `changes`, and zeros for its other tables and series."""
        changes = {prefix + name.replace(".", "_"): a for name, a in changes.items()}
        given = dict(self.given)
        for slot in Signature.of(kernel).slots:
            if (a := changes.get(slot.name)) is not None:
                is_param = a.ndim == len(slot.shape) and not slot.axes
                given[slot.name] = np.repeat(a[..., None], self.n, -1) if is_param else a
            elif slot.axes and slot.name not in given:
                given[slot.name] = np.zeros_like(given[slot.name.removeprefix(prefix)])
        return Launcher(kernel, given, self.target)

    def derivatives(self, rng, wrt=None):
        """Its jvp along a random direction `v`, its vjp of a random seed `w`, and those two."""
        floats = [name for name in wrt or self.given if self.slots[name].type.is_float]
        v = {name: rng.uniform(-1, 1, self.given[name].shape) for name in floats}
        w = {name: rng.uniform(-1, 1, a.shape) for name, a in self.run().items()}
        dot, bar = self.prefixes
        forward = self.derived(jvp(self.kernel, wrt, dot), dot, v)
        return forward, self.derived(vjp(self.kernel, wrt, bar), bar, w), v, w

    @property
    def prefixes(self):
        return f"d{len(self.slots)}_", f"b{len(self.slots)}_"

    def difference(self, v, step):
        above, below = (
            self.run(**{name: self.given[name] + h * v[name] for name in v}) for h in (step, -step)
        )
        return {name: (above[name] - below[name]) / (2 * step) for name in above}

    def check(self, order=1, wrt=None, *, has_jumps=False):
        """Check both modes, and up to `order` both modes of each. Gives all those derivatives.

        With `has_jumps`, a few items are let off, where two steps give different differences.
        """
        forward, reverse, v, w = self.derivatives(np.random.default_rng(len(self.slots)), wrt)
        (dot, bar), tangents, gradients = self.prefixes, forward.run(), reverse.run()
        tangents = {name: tangents[dot + name.replace(".", "_")] for name in w}
        coarse = self.difference(v, STEP)
        fine = self.difference(v, STEP / 4) if has_jumps else coarse
        doubted = 0
        for name, tangent in tangents.items():
            who, slack = f"{self.kernel.__name__}: {name}", 1e-6 * (1 + np.abs(tangent).max())
            assert np.isfinite(tangent).all(), who
            is_sure = ~(np.abs(coarse[name] - fine[name]) > slack / 2)
            doubted += np.sum(~is_sure)
            np.testing.assert_allclose(tangent[is_sure], fine[name][is_sure], 0, slack, err_msg=who)
        assert doubted <= sum(a.size for a in w.values()) / 4

        left = np.concatenate([(w[name] * tangents[name]).ravel() for name in w])
        right = 0.0
        for name, change in v.items():
            # A table that is only added to hands its seed on. A plane that is not read has none.
            implied = w[name] if name in w and self.slots[name].axes else np.zeros(())
            gradient = gradients.get(bar + name, implied)
            right += np.sum(
                gradient * (change[..., None] if gradient.ndim > change.ndim else change)
            )
        assert abs(left.sum() - right) <= 1e-11 * (1 + np.abs(left).sum()), self.kernel.__name__

        found = [forward, reverse]
        for derivative in (forward, reverse) if order > 1 else ():
            found += derivative.check(order - 1, has_jumps=has_jumps)
        return found


def drawn(kernel, n=5, seed=0, length=4, **given):
    """Random arguments: floats from 0.2 to 0.9, and small integers. Outputs are left out."""
    rng, read = (
        np.random.default_rng(seed),
        {
            op.attribute.slot
            for op in hawk.ir.walk(kernel.program.body)
            if isinstance(getattr(op, "attribute", None), hawk.ir.Row)
        },
    )
    for slot in Signature.of(kernel).slots:
        shape = (length,) * slot.axes + slot.shape + (n,) * (not slot.role.is_shared)
        is_output = slot.role is Role.MUTABLE and set(slot.rows) <= set(kernel.program.stores)
        if is_output and slot.name not in read:
            continue
        whole = rng.integers(0, 2 if slot.type.dtype == bool else length, shape)
        value = rng.uniform(0.2, 0.9, shape) if slot.type.is_float else whole
        given.setdefault(slot.name, np.asarray(value, slot.type.dtype))
    return given


def check(text, order=2, wrt=None, target="numpy", **given):
    kernel = hawk.kernel(text)
    return Launcher(kernel, drawn(kernel, **given), target).check(order, wrt)
