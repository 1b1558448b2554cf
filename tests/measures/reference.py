"""The 21 measures in plain Python, straight from their definitions.

A quantitative column is a list of floats, a qualitative one a list of strings; None is missing.
"""

import math
import statistics
from collections import Counter
from fractions import Fraction
from itertools import combinations, pairwise

NAN = math.nan


def present(column):
    return [value for value in column if value is not None]


def varies(column):
    return len(set(present(column))) > 1


def average(values):
    defined = [value for value in values if not math.isnan(value)]
    return math.fsum(defined) / len(defined) if defined else NAN


def ratio(a, b):
    return a / b if b else math.inf if a > 0 else NAN


def centred(values):
    """In exact arithmetic, so that no table is too ill-conditioned for the reference."""
    mean = sum(map(Fraction, values)) / len(values)
    return [Fraction(value) - mean for value in values]


def asymmetry(values):
    return 3 * float(-statistics.median(centred(values))) / statistics.stdev(values)


def kurtosis(values):
    distances, n = centred(values), len(values)
    return float(sum(d**4 for d in distances) / n / (sum(d**2 for d in distances) / (n - 1)) ** 2)


def variation(values):
    mean, s = statistics.mean(values), statistics.stdev(values)
    return s / mean if abs(mean) > 1e-9 * s else NAN


def pearson(a, b):
    shared = [pair for pair in zip(a, b, strict=True) if None not in pair]
    if not shared or not all(map(varies, zip(*shared, strict=True))):
        return NAN
    x, y = map(centred, zip(*shared, strict=True))
    xy = sum(p * q for p, q in zip(x, y, strict=True))
    size = math.sqrt(xy**2 / (sum(p * p for p in x) * sum(q * q for q in y)))
    return size if xy > 0 else -size


def entropy(values):
    return -sum(n / len(values) * math.log2(n / len(values)) for n in Counter(values).values())


def default_bins(n_rows):
    return max([2] + [b for b in range(2, 256) if b**3 <= n_rows])


def discretize(column, bins):
    ascending = sorted(present(column))
    if len(set(ascending)) <= bins:
        return column
    ends = [ascending[k * (len(ascending) - 1) // bins] for k in range(1, bins + 1)]

    def bin_of(value):
        return sum(edge < value or edge == value == after for edge, after in pairwise(ends))

    return [None if value is None else bin_of(value) for value in column]


def by_class(column, labels):
    groups = {}
    for value, label in zip(column, labels, strict=True):
        if value is not None:
            groups.setdefault(label, []).append(value)
    return groups


def fisher(column, labels):
    groups = [list(map(Fraction, group)) for group in by_class(column, labels).values()]
    if not varies(column) or len(groups) < 2:
        return NAN
    if len(set(labels)) == 2:
        between = (statistics.mean(groups[0]) - statistics.mean(groups[1])) ** 2
        within = sum(statistics.variance(group) for group in groups if len(group) > 1)
    else:
        mean = statistics.mean(value for group in groups for value in group)
        between = sum(len(group) * abs(statistics.mean(group) - mean) for group in groups)
        within = sum(abs(distance) for group in groups for distance in centred(group))
    return float(ratio(between, within))


def overlap(columns, labels):
    if len(set(labels)) < 2 or not any(map(varies, columns)):
        return NAN
    grouped, total = [by_class(column, labels) for column in columns], 0.0
    for first, second in combinations(set(labels), 2):
        product = 1.0
        for groups in grouped:
            a, b = groups.get(first), groups.get(second)
            if a and b and varies(a + b):
                common = min(max(a), max(b)) - max(min(a), min(b))
                product *= max(common, 0) / (max(a + b) - min(a + b))
        total += product
    return total


def box_counts(columns):
    """S2 at the levels 0 to 52; None if no column varies over the complete rows."""
    columns = [column for column in columns if varies(column)]
    while True:
        rows = [row for row in zip(*columns, strict=True) if None not in row]
        if not columns or 2 * len(rows) >= len(columns[0]):
            break
        columns.remove(max(columns, key=lambda column: column.count(None)))
    axes = [(axis, min(axis), max(axis)) for axis in zip(*rows, strict=True) if varies(axis)]
    units = [[(x - low) / (high - low) for x in axis] for axis, low, high in axes]

    def s2(level):
        cells = ([math.floor(u * (1 - 2**-20) * 2**level) for u in axis] for axis in units)
        return sum(n * n for n in Counter(zip(*cells, strict=True)).values())

    return [s2(level) for level in range(53)] if units else None


def fractal_dimension(columns):
    if (s2 := box_counts(columns)) is None:
        return NAN
    floor = s2[52]
    above = [j for j in range(53) if s2[j] - floor >= floor / 100]
    for start in above[1:]:
        excess = s2[start] - floor
        if excess > 30 * floor or s2[start] == s2[0]:
            continue
        pace = math.log2((s2[0] - floor) / excess) / start
        end = start + max(2, math.ceil(4 / pace))
        if end <= above[-1] + 1 and s2[end] - floor > excess / 2:
            floor = s2[end]
            above = [j for j in range(start + 1) if s2[j] - floor >= floor / 100]
            if sum(0 < j < start and s2[j] - floor <= 30 * floor for j in above) >= 2:
                above = [j for j in above if j < start]
            break
    levels = [j for j in above if s2[j] - floor <= 30 * floor]
    levels = levels if len(levels) >= 2 else above[-2:]
    if len(levels) < 2:
        return math.log2(s2[0] / s2[1])
    logs = [math.log2(s2[j] - floor) for j in levels]
    return statistics.linear_regression([-j for j in levels], logs).slope


def measures(quantitative, qualitative, labels, bins=None):
    def labelled(column):
        return [value for value, label in zip(column, labels, strict=True) if label is not None]

    quantitative, qualitative = (list(map(labelled, kind)) for kind in (quantitative, qualitative))
    labels = present(labels)
    n, m, sizes = len(labels), len(quantitative) + len(qualitative), Counter(labels).values()
    varying = [present(column) for column in quantitative if varies(column)]
    discrete = qualitative + [discretize(c, bins or default_bins(n)) for c in quantitative]
    attribute_entropy = average(map(entropy, discrete))
    joint = average(entropy(list(zip(column, labels, strict=True))) for column in discrete)
    mutual = entropy(labels) + attribute_entropy - joint
    mutual = mutual if mutual >= 1e-12 else 0.0
    ratios = [r for column in quantitative if not math.isnan(r := fisher(column, labels))]
    return {
        "n_attributes": m,
        "n_qualitative": len(qualitative),
        "n_quantitative": len(quantitative),
        "n_examples": n,
        "n_classes": len(sizes),
        "mean_asymmetry": average(map(asymmetry, varying)),
        "mean_kurtosis": average(map(kurtosis, varying)),
        "mean_correlation": average(pearson(a, b) for a, b in combinations(quantitative, 2)),
        "mean_variation": average(map(variation, varying)),
        "class_entropy": entropy(labels),
        "mean_attribute_entropy": attribute_entropy,
        "mean_conditional_entropy": joint - attribute_entropy,
        "mean_mutual_information": mutual,
        "noise_signal_ratio": ratio(attribute_entropy - mutual, mutual),
        "equivalent_attributes": ratio(entropy(labels), mutual),
        "balance": min(sizes) / max(sizes),
        "majority_class_error": 1 - max(sizes) / n,
        "fisher_discriminant": max(ratios, default=NAN),
        "overlap_volume": overlap(quantitative, labels),
        "fractal_dimension": fractal_dimension(quantitative),
        "dispersion": n / m,
    }
