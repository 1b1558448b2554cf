"""Why a measure's value is not always pymfe's."""

_EPSILON = "pymfe adds 1e-8 to each cell of a contingency table."
_CONSTANT = f"{_EPSILON} That makes it 0.5 for a constant attribute, which is left out here."
_ITERATED = "pymfe iterates to the canonical correlations, and stops early. Here they are exact."
_GRAPH = "pymfe never joins duplicate rows, and rounding settles its ties in distance."
_SVM = "pymfe stops its SVM at a tolerance of 0.01. Here it is solved to the optimum."

REASONS = {
    **dict.fromkeys(["joint_ent", "mut_inf", "eq_num_attr", "ns_ratio"], _EPSILON),
    **dict.fromkeys(["attr_conc", "class_conc"], _CONSTANT),
    **dict.fromkeys(["can_cor", "lh_trace", "roy_root", "p_trace", "w_lambda"], _ITERATED),
    **dict.fromkeys(["n1", "density", "cls_coef", "hubs"], _GRAPH),
    **dict.fromkeys(["l1", "l2", "l3"], _SVM),
    "sd_ratio": (
        "pymfe reverses the classes' covariance matrices against their sizes, and each one's rows. "
        "A singular one is NaN here."
    ),
    "f1v": "pymfe gives NaN on NumPy 2.5.",
    "f2": "An attribute that is constant over two classes is left out; pymfe gives NaN.",
    "n2": "A row that coincides with a friend and an enemy counts 1/2; pymfe gives NaN.",
    "n3": "Of equally near rows the first is taken; in pymfe, rounding settles it.",
    "n4": "pymfe mirrors the distances from its new points to the rows, as if they were symmetric.",
    "vdu": "A class of one row has the diameter 0; pymfe gives NaN.",
}
