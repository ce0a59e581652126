"""Slow and plain versions of what the product does quickly."""

from itertools import combinations
from math import factorial

import numpy as np


def shapley_by_enumeration(raw, x, reference):
    columns = len(x)
    worth = {}
    for size in range(columns + 1):
        for coalition in combinations(range(columns), size):
            rows = np.array(reference)
            rows[:, coalition] = x[list(coalition)]
            worth[frozenset(coalition)] = raw(rows).mean()
    values = np.zeros(columns)
    for coalition, without in worth.items():
        for column in set(range(columns)) - coalition:
            weight = factorial(len(coalition)) * factorial(columns - len(coalition) - 1)
            values[column] += weight / factorial(columns) * (worth[coalition | {column}] - without)
    return values


def shared_votes(X, y, query, k):
    distances = np.zeros(len(X))
    for column in range(X.shape[1]):
        distances += (query[column] - X[:, column]) ** 2
    edge = np.sort(distances)[k - 1]
    inside = distances < edge
    return (y[inside].sum() + (k - inside.sum()) * y[distances == edge].mean()) / k
