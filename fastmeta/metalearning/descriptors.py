"""What the recommender knows of a table: the 21 measures, and six more from the same passes."""

from fastmeta.engine.dataset import Dataset, require_classes, schema_of
from fastmeta.measures.characterize import characterize
from fastmeta.measures.choice import list_measures
from fastmeta.progress import Progress

MEASURES = (
    *(measure.name for measure in list_measures("core")),
    *("share_qualitative", "share_missing", "share_informative"),
    *("best_information", "total_information", "information_in_top"),
)


def describe(dataset: Dataset, backend: str | None, progress: Progress = None) -> dict[str, float]:
    require_classes(dataset, "Recommending a selector")
    if schema_of(dataset).n_groups < 2:
        raise ValueError("The target has only one class, so no feature can tell anything of it.")
    return dict(characterize(dataset, measures=MEASURES, backend=backend, progress=progress))
