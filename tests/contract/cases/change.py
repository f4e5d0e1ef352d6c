import numpy as np

import hsiscale as hs
from hsiscale.engine import as_cube
from tests import reference
from tests.change import formulas
from tests.change.formulas import on_pair
from tests.contract.method import Method

# tests/change checks these against known truth.
OTHERS = {
    *("change.pair", "change.normalise", "change.physical", "change.kinds", "change.factorise"),
    *("change.ica", "change.projection_pursuit", "change.sparse_pca"),
    *("change.abundance_difference", "change.transitions", "change.polygons"),
    "simulate.second_date",
}
FEW = np.s_[..., 20:200:30]


def altered(values):
    """A second date, value by value, so that it follows any crop, unit or choice of bands."""
    known, result = np.isfinite(values), values.copy()
    result[known] *= 0.8 + 0.05 * np.sin(2000 * np.frexp(values[known])[0])
    return result


def both(cube):
    cube = as_cube(cube)
    return cube, cube.copy(data=cube.data.map_blocks(altered))


def like_irmad(method, formula, **tolerances):
    return Method(
        lambda cube, _: method(*both(cube[FEW])),
        lambda values, _: on_pair(formula, values[FEW], altered(values[FEW])),
        like="change.irmad",
        **{"rtol": 1e-3, "atol": 1e-3} | tolerances,
    )


METHODS = {
    "change.irmad": Method(
        lambda cube, _: hs.change.irmad(*both(cube), iterations=3, sample_size=3000),
        lambda values, _: on_pair(formulas.irmad, values, altered(values), 3),
        passes=2.25,  # a quarter of the rows; the second date's probe and sample need whole blocks
        rtol=1e-3,
        costly=True,
    ),
    # tests/change puts it through the rules for neighbours, on fewer bands.
    "change.auto": Method(
        lambda cube, _: hs.change.auto(*both(cube[FEW])).score,
        None,
        rtol=1e-3,
        like="change.irmad",
        exempt={"test_matches_a_float64_reference": "tests/change scores it against known changes"},
    ),
    "change.mad": like_irmad(hs.change.mad, formulas.mad),
    "change.chronochrome": like_irmad(hs.change.chronochrome, formulas.chronochrome),
    "change.covariance_equalisation": like_irmad(
        hs.change.covariance_equalisation, formulas.covariance_equalisation
    ),
    "change.hyperbolic": like_irmad(hs.change.hyperbolic, formulas.hyperbolic),
    "change.elliptical": like_irmad(hs.change.elliptical, formulas.elliptical),
    "change.residual": like_irmad(hs.change.residual, formulas.residual, atol=1e-6),
    "change.difference": like_irmad(hs.change.difference, formulas.difference),
    "change.change_vectors": like_irmad(
        lambda *dates: hs.change.change_vectors(*dates).magnitude,
        lambda x, y: np.linalg.norm(formulas.difference(x, y), axis=1),
    ),
    "change.spectral_angle": like_irmad(hs.change.spectral_angle, formulas.angle, atol=1e-6),
    "change.targeted": Method(
        lambda cube, library: hs.change.targeted(
            *both(cube[FEW]), library[0], library[3], detector=hs.detect.ace
        ),
        lambda values, spectra: reference.on_image(
            reference.ace,
            np.dstack([values[FEW], altered(values[FEW])]),
            spectra[[0, 3]][FEW].reshape(1, -1),
        )[..., 0],
        atol=1e-4,
        like="change.irmad",
    ),
}
