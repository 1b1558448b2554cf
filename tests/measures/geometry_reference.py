"""The measures of geometry, from whole matrices of distances and plain loops."""

from itertools import combinations

import numpy as np


def varying(X, nominal=()):
    keep = np.fmin.reduce(X) < np.fmax.reduce(X)
    return X[:, keep], np.isin(np.flatnonzero(keep), nominal)


def differences(X, nominal=(), own_units=False):
    X, is_nominal = varying(X, nominal)
    ranges = np.nanmax(X, axis=0) - np.nanmin(X, axis=0)
    gaps = abs(X[:, None] - X) / (1 if own_units else ranges)
    widest = ranges[~is_nominal].max() if own_units else 1
    gaps[:, :, is_nominal] = np.sign(gaps[:, :, is_nominal]) * widest
    return gaps / widest, widest


def mean_of_shared(terms):
    shared = (~np.isnan(terms)).sum(axis=2)
    return np.where(shared, np.nansum(terms, axis=2) / np.maximum(shared, 1), 1)


def gower(X, nominal=()):
    return mean_of_shared(differences(X, nominal)[0])


def euclidean(X, nominal=(), own_units=False):
    gaps, widest = differences(X, nominal, own_units)
    return np.sqrt(mean_of_shared(gaps**2) * gaps.shape[2]) * widest


def tied(distances):
    return np.round(distances, 11)


def nearest_first(D):
    """For each row, the others."""
    return np.argsort(tied(D) + np.diag(np.full(len(D), np.inf)), axis=1, kind="stable")[:, :-1]


def kruskal(D):
    owner, edges, D = np.arange(len(D)), [], tied(D)
    for i, j in sorted(combinations(range(len(D)), 2), key=D.__getitem__):
        if owner[i] != owner[j]:
            owner[owner == owner[j]] = owner[i]
            edges.append((i, j))
    return np.array(edges)


def n1(D, y):
    return len({row for i, j in kruskal(D) if y[i] != y[j] for row in (i, j)}) / len(y)


def t1(D, y):
    enemy = np.where(y[:, None] != y, tied(D), np.inf).argmin(axis=1)

    def radius(i):
        return D[i, enemy[i]] - (D[i, enemy[i]] / 2 if enemy[enemy[i]] == i else radius(enemy[i]))

    holds = tied(D) <= tied([[radius(i)] for i in range(len(y))])
    np.fill_diagonal(holds, True)
    spheres = set(range(len(y)))
    for i in sorted(spheres, key=lambda i: -holds[i].sum()):
        if i in spheres:
            spheres -= set(np.flatnonzero(holds[i])) - {i}
    return len(spheres) / len(y)


def neighbourhood(D, y):
    same = y[:, None] == y
    friend = np.where(same & ~np.eye(len(y), dtype=bool), D, np.inf).min(axis=1)
    enemy = np.where(same, np.inf, D).min(axis=1)
    with np.errstate(all="ignore"):
        n2 = np.where(friend == enemy, 0.5, 1 - 1 / (1 + friend / enemy))
    return {
        "n1": n1(D, y),
        "n2": n2,
        "n3": (y[nearest_first(D)[:, 0]] != y) * 1.0,
        "t1": t1(D, y),
        "lsc": 1 - np.mean(tied(D) < tied(enemy)[:, None]),
    }


def network(D, y):
    A = np.zeros(D.shape)
    np.put_along_axis(A, nearest_first(D)[:, : max(round(0.15 * len(y)), 1)], 1, axis=1)
    A = np.maximum(A, A.T) * (y[:, None] == y)
    values, vectors = np.linalg.eigh(A)
    leading = vectors[:, values > values[-1] - 1e-8]
    hubs, paths = leading @ leading.sum(axis=0), (A @ A).sum() - np.trace(A @ A)
    return {
        "density": 1 - A.sum() / (A.size - len(A)),
        "cls_coef": 1 - np.trace(A @ A @ A) / max(paths, 1),
        "hubs": 1 - hubs / hubs.max() if A.any() else np.array([]),
    }


def clustering(D, y):
    D, classes = D * (1 - np.eye(len(y))), [np.flatnonzero(y == c) for c in np.unique(y)]
    between = [D[np.ix_(a, b)] for a, b in combinations(classes, 2)]
    silhouettes = np.zeros(len(y))
    for own in (own for own in classes if len(own) > 1):
        for i in own:
            a = D[i, own].sum() / (len(own) - 1)
            b = min(D[i, other].mean() for other in classes if other is not own)
            silhouettes[i] = (b - a) / (max(a, b) or 1)
    upper = np.triu_indices(len(y), 1)
    return {
        "vdu": min(d.min() / d.size for d in between) / D[y[:, None] == y].max(),
        "int": np.mean([d.mean() for d in between]),
        "sil": silhouettes.mean(),
        "pb": np.corrcoef(D[upper], (y[:, None] == y)[upper])[0, 1],
    }


def concept(D, y, n_columns):
    others, enemies, room = 1 - np.eye(len(y)), y[:, None] != y, np.sqrt(n_columns) - D
    w = others * 2 ** (-2 * D / np.maximum(room, 1e-300))
    v = others * 2 ** -np.maximum(np.ceil(tied(D)), 1)
    with np.errstate(invalid="ignore"):
        return {
            "conceptvar": (w * enemies).sum(axis=1) / w.sum(axis=1),
            "wg_dist": (w * D).sum(axis=1) / w.sum(axis=1),
            "impconceptvar": (v * enemies).sum(axis=1),
            "cohesiveness": v.sum(axis=1),
        }


def _in_overlap(x, is_a):
    if is_a.all() or not is_a.any():
        return np.zeros(len(x), bool)
    return (x >= max(x[is_a].min(), x[~is_a].min())) & (x <= min(x[is_a].max(), x[~is_a].max()))


def overlap(X, y):
    """For a complete table."""
    found = {"f1v": [], "f2": [], "f3": [], "f4": []}
    for first, second in combinations(np.unique(y), 2):
        a, b = X[y == first], X[y == second]
        W = (len(a) * np.cov(a.T) + len(b) * np.cov(b.T)) / (len(a) + len(b))
        gap = a.mean(axis=0) - b.mean(axis=0)
        d = np.linalg.pinv(W, 1e-12) @ gap
        found["f1v"].append(1 / (1 + (d @ gap) ** 2 / (d @ W @ d)))
        rows, is_a = np.r_[a, b], np.arange(len(a) + len(b)) < len(a)
        shared = np.minimum(a.max(0), b.max(0)) - np.maximum(a.min(0), b.min(0))
        found["f2"].append(np.prod(shared.clip(0) / np.ptp(rows, axis=0)))
        found["f3"].append(min(_in_overlap(x, is_a).mean() for x in rows.T))
        while rows.size:
            best = np.argmin([_in_overlap(x, is_a).sum() for x in rows.T])
            keep = _in_overlap(rows[:, best], is_a)
            rows, is_a = np.delete(rows[keep], best, axis=1), is_a[keep]
        found["f4"].append(len(rows) / (len(a) + len(b)))
    within = sum(X[y == c].var(axis=0) * np.mean(y == c) for c in np.unique(y))
    return {"f1": within / X.var(axis=0), **{k: np.array(v) for k, v in found.items()}}
