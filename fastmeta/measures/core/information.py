"""Entropies, in bits (Parmezan, Lee and Wu 2016, Eq. 9 to 14 and 17)."""

from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import schema
from fastmeta.measures.registry import CLASSES, measure
from fastmeta.measures.values import Value, ratio
from fastmeta.summaries.information import Information, entropy, information
from fastmeta.summaries.moments import Floats

GROUP = "core.information"
NO_INFORMATION = "The attributes carry no information about the class."
ROUNDING = 1e-12


def _mean(values: Floats) -> float:
    return float(values.sum()) / len(values)  # A third of the time of mean(), on a small table.


@measure(GROUP, "The entropy of the class, H(C).", schema, task=CLASSES)
def class_entropy(table: Schema) -> float:
    return entropy(table.target.class_counts)


@measure(GROUP, "The mean entropy of an attribute, H(A).", information)
def mean_attribute_entropy(bits: Information) -> float:
    return _mean(bits.attribute_entropy)


@measure(GROUP, "The mean of H(C | A).", information, task=CLASSES)
def mean_conditional_entropy(bits: Information) -> float:
    return _mean(bits.conditional_entropy)


@measure(GROUP, "The mean of H(C) - H(C | A).", information, task=CLASSES)
def mean_mutual_information(bits: Information) -> float:
    mean = _mean(bits.mutual_information)
    return mean if mean >= ROUNDING else 0.0


@measure(
    GROUP,
    "An average attribute's bits that say nothing of the class, for each bit that does.",
    information,
    task=CLASSES,
)
def noise_signal_ratio(bits: Information) -> Value:
    signal = mean_mutual_information(bits)
    return ratio(max(mean_attribute_entropy(bits) - signal, 0.0), signal, NO_INFORMATION)


@measure(
    GROUP,
    "How many average attributes it would take to describe the class.",
    information,
    task=CLASSES,
)
def equivalent_attributes(bits: Information) -> Value:
    return ratio(bits.class_entropy, mean_mutual_information(bits), NO_INFORMATION)
