"""Routines with work arrays, as a user of Numba writes them. Every tool compiles this very code."""

import math

import numpy as np

LEVELS, STRIKE, RATE, SORTED = 200, 100.0, 0.05, 32


def american_put(spot, volatility):
    """The price of a put that runs for a year, on a binomial tree."""
    up = math.exp(volatility * math.sqrt(1 / LEVELS))
    growth = math.exp(RATE / LEVELS)
    chance = (growth - 1 / up) / (up - 1 / up)
    high, low = chance / growth, (1 - chance) / growth
    values = np.empty(LEVELS + 1)
    lowest = price = spot * up ** float(-LEVELS)
    for j in range(LEVELS + 1):
        values[j] = max(STRIKE - price, 0.0)
        price *= up * up
    for level in range(LEVELS - 1, -1, -1):
        lowest *= up
        price = lowest
        for j in range(level + 1):
            values[j] = max(high * values[j + 1] + low * values[j], STRIKE - price)
            price *= up * up
    return values[0]


def insertion_sort(numbers):
    a = numbers.copy()
    for i in range(1, len(a)):
        item, j = a[i], i
        while j > 0 and a[j - 1] > item:
            a[j] = a[j - 1]
            j -= 1
        a[j] = item
    return a
