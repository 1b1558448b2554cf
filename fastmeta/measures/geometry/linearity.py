"""How well a plane parts each pair of classes (Ho and Basu 2002; Lorena and others 2019)."""

from functools import partial

from fastmeta.measures.geometry.conditions import conditional, two_classes
from fastmeta.measures.geometry.costs import PLANES
from fastmeta.summaries.geometry.planes import interpolated_errors, plane_errors
from fastmeta.summaries.moments import Floats

linearity = partial(conditional, "complexity", needs=two_classes, cost=PLANES, vector=True)


@linearity(
    "L1: e / (1 + e) for each pair of classes, where e is the mean depth of its rows on the wrong "
    "side of a linear SVM.",
    plane_errors,
)
def l1(errors: Floats) -> Floats:
    return errors[:, 0] / (1 + errors[:, 0])


@linearity("L2: the training error of a linear SVM, for each pair of classes.", plane_errors)
def l2(errors: Floats) -> Floats:
    return errors[:, 1]


@linearity(
    "L3: the error of that SVM on points drawn between rows of the same class.", interpolated_errors
)
def l3(errors: Floats) -> Floats:
    return errors[:, 1]
