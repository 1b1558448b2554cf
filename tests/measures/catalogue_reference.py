"""Slow and obvious forms of the catalogue's measures, for complete numeric tables."""

from itertools import combinations, permutations

import numpy as np
from scipy import linalg, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier


def of_a_column(x):
    """Of its values that are present. NaN where undefined."""
    low, high = np.quantile(x, [0.25, 0.75])
    spread = x.std(ddof=1) if len(set(x)) > 1 else np.nan
    return {
        "g_mean": stats.gmean(x) if x.min() >= 0 else np.nan,
        "h_mean": stats.hmean(x) if x.min() >= 0 else np.nan,
        "iq_range": high - low,
        "kurtosis": np.mean(((x - x.mean()) / spread) ** 4) - 3,
        "mad": 1.4826 * np.median(abs(x - np.median(x))),
        "max": x.max(),
        "mean": x.mean(),
        "median": np.median(x),
        "min": x.min(),
        "range": x.max() - x.min(),
        "sd": x.std(ddof=1) if len(x) > 1 else np.nan,
        "skewness": np.mean(((x - x.mean()) / spread) ** 3),
        "sparsity": (len(x) / len(set(x)) - 1) / (len(x) - 1) if len(x) > 1 else np.nan,
        "t_mean": stats.trim_mean(x, 0.2),
    }


def statistical(X, y):
    (n, m), classes = X.shape, [X[y == label] for label in np.unique(y)]
    sizes, pairs = np.array([len(own) for own in classes]), list(combinations(X.T, 2))
    within = sum((len(own) - 1) * np.cov(own.T) for own in classes)
    roots = linalg.eigh((n - 1) * np.cov(X.T) - within, within)[0][::-1][: len(classes) - 1]
    freedom = n - len(classes)
    box = freedom * np.log(linalg.det(within / freedom))
    box -= sum((len(own) - 1) * np.log(linalg.det(np.cov(own.T))) for own in classes)
    box *= 1 - (2 * m**2 + 3 * m - 1) / (6 * (m + 1) * (len(classes) - 1)) * (
        sum(1 / (sizes - 1)) - 1 / freedom
    )
    correlations = np.array([abs(stats.pearsonr(*pair)[0]) for pair in pairs])
    low, high = np.quantile(X, [0.25, 0.75], axis=0)
    columns = [*map(of_a_column, X.T)]
    return {name: [own[name] for own in columns] for name in columns[0]} | {
        "var": X.var(axis=0, ddof=1),
        "nr_norm": sum(stats.shapiro(x).pvalue > 0.05 for x in X.T),
        "nr_outliers": ((2.5 * low - 1.5 * high > X) | (2.5 * high - 1.5 * low < X)).any(0).sum(),
        "cor": correlations,
        "cov": [abs(np.cov(*pair)[0, 1]) for pair in pairs],
        "nr_cor_attr": np.mean(correlations >= 0.5),
        "eigenvalues": linalg.eigvalsh(np.cov(X.T)),
        "gravity": linalg.norm(classes[sizes.argmax()].mean(0) - classes[sizes.argmin()].mean(0)),
        "sd_ratio": np.exp(box / (m * freedom)),
        "can_cor": np.sqrt(roots / (1 + roots)),
        "nr_disc": len(roots),
        "lh_trace": roots.sum(),
        "p_trace": np.sum(roots / (1 + roots)),
        "roy_root": roots.max(),
        "w_lambda": linalg.det(within) / linalg.det((n - 1) * np.cov(X.T)),
    }


def entropy(*columns):
    return stats.entropy(np.unique(np.stack(columns), axis=1, return_counts=True)[1], base=2)


def tau(a, given):
    """The share of wrong guesses at ``a`` that is saved, if guesses follow the frequencies."""

    def wrong(values):
        return 1 - sum(np.mean(values == value) ** 2 for value in set(values))

    still = sum(np.mean(given == value) * wrong(a[given == value]) for value in set(given))
    return 1 - still / wrong(a) if len(set(a)) > 1 else np.nan


def of_levels(C, y):
    items = [[column == value for value in np.unique(column)] for column in C.T]
    shared = np.array([entropy(a) + entropy(y) - entropy(a, y) for a in C.T])
    return {
        "attr_conc": [tau(a, b) for a, b in permutations(C.T, 2)],
        "attr_ent": [*map(entropy, C.T)],
        "class_conc": [tau(a, y) for a in C.T],
        "class_ent": entropy(y),
        "joint_ent": [entropy(a, y) for a in C.T],
        "mut_inf": shared,
        "one_itemset": [item.mean() for own in items for item in own],
        "two_itemset": [np.mean(a != b) for A, B in combinations(items, 2) for a in A for b in B],
    }


def model_based(X, y, seed):
    model = DecisionTreeClassifier(random_state=seed).fit(X, y)
    tree, nodes = model.tree_, []

    def walk(node, depth):
        nodes.append((node, depth))
        if tree.children_left[node] >= 0:
            walk(tree.children_left[node], depth + 1)
            walk(tree.children_right[node], depth + 1)

    walk(0, 0)
    leaves, depths = np.array([own for own in nodes if tree.children_left[own[0]] < 0]).T
    splits = [(tree.feature[node], depth) for node, depth in nodes if node not in leaves]
    shape = -(0.5**depths) * np.log2(0.5**depths)
    even = np.array([0.5 ** np.sum(0.5 ** depths[depths == depth]) for depth in set(depths)])
    return {
        "leaves": len(leaves),
        "leaves_branch": depths,
        "leaves_corrob": tree.n_node_samples[leaves] / len(X),
        "leaves_homo": len(leaves) / shape,
        "leaves_per_class": stats.contingency.crosstab(tree.value[leaves, 0].argmax(1)).count
        / len(leaves),
        "nodes": len(splits),
        "nodes_per_attr": len(splits) / X.shape[1],
        "nodes_per_inst": len(splits) / len(X),
        "nodes_per_level": np.unique([depth for _, depth in splits], return_counts=True)[1],
        "nodes_repeated": np.unique([column for column, _ in splits], return_counts=True)[1],
        "tree_depth": [depth for _, depth in nodes],
        "tree_imbalance": -even * np.log2(even),
        "tree_shape": shape,
        "var_importance": model.feature_importances_,
    }


def landmarking(X, y, seed, folds=None, scoring="accuracy"):
    folds = list((folds or StratifiedKFold(10)).split(X, y))
    stump, nearest = DecisionTreeClassifier(max_depth=1, random_state=seed), KNeighborsClassifier(1)
    full = DecisionTreeClassifier(random_state=seed)
    ranks = [full.fit(X[rows], y[rows]).feature_importances_.argsort() for rows, _ in folds]

    def scores(model, columns=slice(None), folds=folds):
        return cross_val_score(model, X[:, columns], y, cv=folds, scoring=scoring)

    def of_rank(model, rank):
        return [scores(model, [r[rank]], [fold])[0] for r, fold in zip(ranks, folds, strict=True)]

    return {
        "best_node": scores(stump),
        "elite_nn": of_rank(nearest, -1),
        "linear_discr": scores(LinearDiscriminantAnalysis()),
        "naive_bayes": scores(GaussianNB()),
        "one_nn": scores(KNeighborsClassifier(1, algorithm="kd_tree")),
        "random_node": scores(stump, np.random.RandomState(seed).randint(X.shape[1], size=1)),
        "worst_node": of_rank(stump, 0),
    }


def summarised(values):
    """As the default summary has them."""
    found = {}
    for name, own in values.items():
        if np.ndim(own):
            own = np.array(own, float)[~np.isnan(own)]
            found[f"{name}.mean"] = own.mean() if len(own) else np.nan
            found[f"{name}.sd"] = own.std(ddof=1) if len(own) > 1 else np.nan
        else:
            found[name] = own
    return found
