"""How to read each measure, for someone who has not met it."""

import math
from collections.abc import Mapping

_HINTS = {
    "mean_correlation": "Near 0, the attributes are unrelated, or their signs cancel.",
    "mean_variation": "Large values come from means near 0 as well as from wide spreads.",
    "class_entropy": "The bits that it takes to name a row's class.",
    "mean_attribute_entropy": "The bits in a typical attribute, after binning.",
    "mean_conditional_entropy": "The doubt about the class that a typical attribute leaves.",
    "mean_mutual_information": "Higher is better. It favours attributes with many values.",
    "noise_signal_ratio": "A high ratio suggests that attributes can be dropped.",
    "equivalent_attributes": "Far under the number of attributes, it suggests redundancy.",
    "balance": "1 is perfectly even.",
    "majority_class_error": "A classifier must do better than this.",
    "fisher_discriminant": "Higher is easier.",
    "overlap_volume": "Lower is easier; 0 means that some attribute splits every pair of classes.",
    "fractal_dimension": "Roughly how many attributes the rows really spread along.",
    "dispersion": "With few rows for each attribute, models overfit.",
}


def reading(profile: Mapping[str, float], name: str) -> str:
    value = profile[name]
    if math.isnan(value):
        return ""
    if name == "mean_asymmetry":
        if abs(value) < 0.15:
            return "Symmetric on average."
        side = "right" if value > 0 else "left"
        return f"{'Strongly' if abs(value) >= 1 else 'Moderately'} skewed to the {side}."
    if name == "mean_kurtosis":
        weight = "like" if abs(value - 3) < 0.3 else "heavier than" if value > 3 else "lighter than"
        return f"Tails {weight} a Gaussian's."
    return _HINTS.get(name, "")
