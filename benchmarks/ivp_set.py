"""Stiff problems of the Test Set for IVP Solvers, in plain Python that any solver can run.

The set is by Francesca Mazzia, Cecilia Magherini and others at the University of Bari, and was
begun at CWI in Amsterdam. The problems, their constants and their final states are the set's.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Problem:
    """`mass @ y' = f(t, y)` from `y0` at the time 0, and the published state at `t1`."""

    f: Callable
    t1: float
    y0: tuple[float, ...]
    published: tuple[float, ...]
    #: None for the identity.
    mass: np.ndarray | None = None


def hires(t, y):
    """How a plant's growth responds to strong light, by eight reactants."""
    a, b, c, d, e, f, g, h = y
    bound = 280 * f * h
    return (
        -1.71 * a + 0.43 * b + 8.32 * c + 0.0007,
        1.71 * a - 8.75 * b,
        -10.03 * c + 0.43 * d + 0.035 * e,
        8.32 * b + 1.71 * c - 1.12 * d,
        -1.745 * e + 0.43 * f + 0.43 * g,
        -bound + 0.69 * d + 1.71 * e - 0.43 * f + 0.69 * g,
        bound - 1.81 * g,
        1.81 * g - bound,
    )


HIRES = Problem(
    hires,
    321.8122,
    (1, 0, 0, 0, 0, 0, 0, 0.0057),
    (
        *(7.371312573325668e-4, 1.442485726316185e-4, 5.888729740967575e-5, 1.175651343283149e-3),
        *(2.386356198831331e-3, 6.238968252742796e-3, 2.849998395185769e-3, 2.850001604814231e-3),
    ),
)


def pollu(t, y):
    """Air pollution: 25 reactions of 20 species, in ppm and minutes."""
    no2, no, o3p, o3, ho2, oh, hcho, _co, ald, meo2 = y[:10]
    c2o3, _co2, pan, ch3o, _hno3, o1d, so2, _so4, no3, n2o5 = y[10:]
    r1, r2, r3 = 0.35 * no2, 26.6 * no * o3, 1.23e4 * ho2 * no
    r4, r5, r6 = 8.6e-4 * hcho, 8.2e-4 * hcho, 1.5e4 * hcho * oh
    r7, r8 = 1.3e-4 * ald, 2.4e4 * ald * oh
    r9, r10, r11 = 1.65e4 * c2o3 * no, 9e3 * c2o3 * no2, 0.022 * pan
    r12, r13, r14 = 1.2e4 * meo2 * no, 1.88 * ch3o, 1.63e4 * no2 * oh
    r15, r16, r17 = 4.8e6 * o3p, 3.5e-4 * o3, 0.0175 * o3
    r18, r19, r20 = 1e8 * o1d, 4.44e11 * o1d, 1240 * so2 * oh
    r21, r22, r23 = 2.1 * no3, 5.78 * no3, 0.0474 * no2 * o3
    r24, r25 = 1780 * no3 * no2, 3.12 * n2o5
    return (
        r2 + r3 + r9 + r11 + r12 + r22 + r25 - r1 - r10 - r14 - r23 - r24,
        r1 + r21 - r2 - r3 - r9 - r12,
        r1 + r17 + r19 + r22 - r15,
        r15 - r2 - r16 - r17 - r23,
        2 * r4 + r6 + r7 + r13 + r20 - r3,
        r3 + 2 * r18 - r6 - r8 - r14 - r20,
        r13 - r4 - r5 - r6,
        r4 + r5 + r6 + r7,
        -r7 - r8,
        r7 + r9 - r12,
        r8 + r11 - r9 - r10,
        r9,
        r10 - r11,
        r12 - r13,
        r14,
        r16 - r18 - r19,
        -r20,
        r20,
        r23 + r25 - r21 - r22 - r24,
        r24 - r25,
    )


POLLU = Problem(
    pollu,
    60,
    (0, 0.2, 0, 0.04, 0, 0, 0.1, 0.3, 0.01, 0, 0, 0, 0, 0, 0, 0, 0.007, 0, 0, 0),
    (
        *(5.646255480022769e-2, 1.342484130422339e-1, 4.139734331099427e-9, 5.523140207484359e-3),
        *(2.018977262302196e-7, 1.464541863493966e-7, 7.784249118997964e-2, 3.245075353396018e-1),
        *(7.494013383880406e-3, 1.622293157301561e-8, 1.135863833257075e-8, 2.230505975721359e-3),
        *(2.087162882798630e-4, 1.396921016840158e-5, 8.964884856898295e-3, 4.352846369330103e-18),
        *(6.899219696263405e-3, 1.007803037365946e-4, 1.772146513969984e-6, 5.682943292316392e-5),
    ),
)


def diode(voltage):
    return 40.67286402e-9 * (np.exp(17.7493332 * voltage) - 1)


def ring_modulator(t, y):
    """Four diodes mix a signal of 1 kHz with a carrier of 10 kHz: 7 voltages and 8 currents."""
    u1, u2, u3, u4, u5, u6, u7, i1, i2, i3, i4, i5, i6, i7, i8 = y
    signal, carrier = 0.5 * np.sin(2e3 * np.pi * t), 2 * np.sin(2e4 * np.pi * t)
    bias = u7 + carrier
    d1, d2 = diode(u3 - u5 - bias), diode(u6 - u4 - bias)
    d3, d4 = diode(u4 + u5 + bias), diode(bias - u3 - u6)
    return (
        (i1 + (i4 - i3) / 2 + i7 - u1 / 25e3) / 1.6e-8,
        (i2 + (i6 - i5) / 2 + i8 - u2 / 25e3) / 1.6e-8,
        (i3 - d1 + d4) / 2e-12,
        (d2 - d3 - i4) / 2e-12,
        (i5 + d1 - d3) / 2e-12,
        (d4 - d2 - i6) / 2e-12,
        (d1 + d2 - d3 - d4 - u7 / 50) / 1e-8,
        -u1 / 4.45,
        -u2 / 4.45,
        (u1 / 2 - u3 - 17.3 * i3) / 5e-4,
        (u4 - u1 / 2 - 17.3 * i4) / 5e-4,
        (u2 / 2 - u5 - 17.3 * i5) / 5e-4,
        (u6 - u2 / 2 - 17.3 * i6) / 5e-4,
        (signal - u1 - (50 + 36.3) * i7) / 2e-3,
        (-u2 - (600 + 36.3) * i8) / 2e-3,
    )


RING_MODULATOR = Problem(
    ring_modulator,
    1e-3,
    (0,) * 15,
    (
        *(-2.339057358486745e-2, -7.367485485540825e-3, 2.582956709291169e-1),
        *(-4.064465721283450e-1, -4.039455665149794e-1, 2.607966765422943e-1),
        *(1.106761861269975e-1, 2.939904342435596e-7, -2.840029933642329e-8),
        *(7.267198267264553e-4, 7.929487196960840e-4, -7.255283495698965e-4),
        *(-7.941401968526521e-4, 7.088495416976114e-5, 2.390059075236570e-5),
    ),
)


def rober(t, y):
    """Robertson's three reactions."""
    slow, back, fast = 0.04 * y[0], 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
    return back - slow, slow - back - fast, fast


ROBER = Problem(
    rober, 1e11, (1, 0, 0), (2.083340149701255e-8, 8.333360770334713e-14, 0.9999999791665050)
)


def orego(t, y):
    """The Oregonator, a model of the oscillating reaction of Belousov and Zhabotinsky."""
    acid, bromide, cerium = y
    return (
        77.27 * (bromide + acid * (1 - 8.375e-6 * acid - bromide)),
        (cerium - (1 + acid) * bromide) / 77.27,
        0.161 * (acid - cerium),
    )


OREGO = Problem(orego, 360, (1, 2, 3), (1.000814870318523, 1228.178521549917, 132.0554942846706))


def vdpol(t, y):
    """Van der Pol's oscillator, scaled so that its period stays near 1.6 however stiff it is."""
    return y[1], 1e6 * ((1 - y[0] ** 2) * y[1] - y[0])


VDPOL = Problem(vdpol, 2, (2, 0), (1.706167732170483, -0.8928097010247975))


def e5(t, y):
    """A pyrolysis. `y[1] - y[2] - y[3]` stays 0, and the end is all in how well it does.

    As the set does, this takes one slope from two others, so that their rounding keeps that sum.
    """
    split, ended = 7.89e-10 * y[0], 1.13e9 * y[1] * y[2]
    bound, freed = 1.1e7 * y[0] * y[2], 1.13e3 * y[3]
    return -split - bound, split - ended, (split - ended) - (bound - freed), bound - freed


#: The two values that are not 0 should be equal, and so are right to only three digits.
E5 = Problem(
    e5,
    1e13,
    (1.76e-3, 0, 0, 0),
    (1.152903278711829e-291, 8.867655517642120e-23, 8.854814626268838e-23, 0),
)

ODES = {
    problem.f.__name__: problem
    for problem in (HIRES, POLLU, RING_MODULATOR, ROBER, OREGO, VDPOL, E5)
}


def akzo_nobel(t, y):
    """Two reactants are mixed while carbon dioxide flows in. The last species is in equilibrium."""
    flb, co2, flbt, zhu, zla, pair = y
    r1, r2, r3 = 18.7 * flb**4 * np.sqrt(co2), 0.58 * flbt * zhu, 0.58 / 34.4 * flb * zla
    r4, r5 = 0.09 * flb * zhu**2, 0.42 * pair**2 * np.sqrt(co2)
    inflow = 3.3 * (0.9 / 737 - co2)
    return (
        r2 - 2 * r1 - r3 - r4,
        inflow - r1 / 2 - r4 - r5 / 2,
        r1 - r2 + r3,
        r3 - r2 - 2 * r4,
        r2 - r3 + r5,
        115.83 * flb * zhu - pair,
    )


AKZO_NOBEL = Problem(
    akzo_nobel,
    180,
    (0.444, 0.00123, 0, 0.007, 0, 115.83 * 0.444 * 0.007),
    (
        *(1.150794920661702e-1, 1.203831471567715e-3, 1.611562887407974e-1),
        *(3.656156421249283e-4, 1.708010885264404e-2, 4.873531310307455e-3),
    ),
    np.diag([1.0, 1, 1, 1, 1, 0]),
)


def _transistor(base, emitter, collector):
    """The currents into the three nodes of one stage, from its transistor and its resistors."""
    current = 1e-6 * (np.exp((base - emitter) / 0.026) - 1)
    return (
        (6 - 2 * base) / 9e3 - 0.01 * current,
        current - emitter / 9e3,
        (6 - collector) / 9e3 - 0.99 * current,
    )


def transistor_amplifier(t, y):
    """Two stages amplify a tone of 100 Hz. These are the currents into its eight nodes."""
    tone = 0.1 * np.sin(200 * np.pi * t)
    first, second = _transistor(y[1], y[2], y[3]), _transistor(y[4], y[5], y[6])
    return (tone - y[0]) / 1e3, *first, *second, -y[7] / 9e3


def _capacitances():
    """Three capacitors join two nodes each, which makes it singular, and two go to the ground."""
    matrix = np.diag([0, 0, 2e-6, 0, 0, 4e-6, 0, 0])
    for i, farads in (0, 1e-6), (3, 3e-6), (6, 5e-6):
        matrix[i : i + 2, i : i + 2] = [[farads, -farads], [-farads, farads]]
    return matrix


TRANSISTOR_AMPLIFIER = Problem(
    transistor_amplifier,
    0.2,
    (0, 3, 3, 6, 3, 3, 6, 0),
    (
        *(-5.562145012262709e-3, 3.006522471903042, 2.849958788608128, 2.926422536206241),
        *(2.704617865010554, 2.761837778393145, 4.770927631616772, 1.236995868091548),
    ),
    _capacitances(),
)

#: Those with a singular `mass`. Both have the index 1, and start on their constraints.
DAES = {problem.f.__name__: problem for problem in (AKZO_NOBEL, TRANSISTOR_AMPLIFIER)}
