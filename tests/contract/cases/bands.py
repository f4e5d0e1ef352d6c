import numpy as np

import hsiscale as hs
from tests.bands import formulas
from tests.contract.cases.reduce import LABELS, PART, labels_of_pixels
from tests.contract.method import Method


def chosen(name, formula, *labels, **options):
    def expected(values, _):
        values = values[PART]
        x, y = values[np.isfinite(values).all(axis=2)].astype("f8"), labels_of_pixels(values)
        return values[..., sorted(formula(x[y > 0], y[y > 0]) if labels else formula(x))]

    return Method(
        lambda cube, _: getattr(hs.bands, name)(cube[PART], *labels, **options),
        expected,
        lambda model, cube: model.transform(cube[PART]),
        atol=1e-7,
        like="reduce.pca",
    )


def best(scores):
    return lambda x, y: np.argsort(scores(x, y))[-3:]


METHODS = {
    "bands.oif": chosen("oif", formulas.oif),
    "bands.kmeans": chosen("kmeans", formulas.kmeans, n_bands=3),
    "bands.affinity_propagation": chosen("affinity_propagation", formulas.affinity_propagation),
    **{
        f"bands.{name}": chosen(name, formula, LABELS, n_bands=3)
        for name, formula in {
            "mutual_information": best(formulas.relevance),
            "mrmr": formulas.mrmr,
            "relieff": best(formulas.relieff),
            "forward": formulas.forward,
            "backward": formulas.backward,
        }.items()
    },
    **{
        f"bands.{name}": chosen(name, formulas.exhaustive, LABELS, n_bands=3, evaluations=200)
        for name in ("genetic", "annealing", "clonal")
    },
}
