import numpy as np

import hsiscale as hs
from tests.contract.method import Method
from tests.features import formulas
from tests.features.formulas import components, guide_of

FEW = np.s_[..., 20:200:45]


def like(other, name, reference, *, atol, few=False, exempt=None, **options):
    """A feature that shares another's path, on a few of the bands if it would keep them all."""
    which = FEW if few else ...
    return Method(
        lambda cube, _: getattr(hs.features, name)(cube[which], **options),
        lambda values, _: reference(values[which]),
        atol=atol,
        like=f"features.{other}",
        exempt=exempt or {},
    )


def of_a_component(name, formula, *args, atol=1e-5, **options):
    def reference(values):
        return formulas.each_image(formula, components(values, 1), *args)

    return like("local_means", name, reference, atol=atol, n_components=1, **options)


METHODS = {
    "features.morphological_profile": of_a_component(
        "morphological_profile", formulas.profile, formulas.opening, (1, 5), radii=(1, 5), reach=300
    ),
    "features.attribute_profile": of_a_component(
        "attribute_profile", formulas.profile, formulas.area_opening, (9, 200), thresholds=(9, 200)
    ),
    "features.extinction_profile": of_a_component(
        "extinction_profile",
        formulas.profile,
        formulas.extinction_thinning,
        (0.3, 0.05),
        shares=(0.3, 0.05),
    ),
    "features.gabor": of_a_component("gabor", formulas.gabor, 4, 3, periods=4, orientations=3),
    "features.glcm": of_a_component("glcm", formulas.glcm, 5, 6, window=5, levels=6),
    "features.lbp": of_a_component("lbp", formulas.lbp, 5, window=5),
    "features.wavelet": of_a_component(
        "wavelet", lambda image: formulas.haar_sizes(image[..., None]), levels=1, window=3
    ),
    "features.wavelet_3d": Method(
        lambda cube, _: hs.features.wavelet_3d(cube[..., 40:52], levels=1, groups=2),
        lambda values, _: formulas.haar_sizes(values[..., 40:52], 2),
        atol=1e-5,
        like="features.local_means",
    ),
    "features.superpixel_means": Method(
        lambda cube, _: hs.features.superpixel_means(cube),
        lambda values, _: formulas.segment_means(values, formulas.superpixels(values)),
        atol=1e-6,
        uses_neighbours=True,
        costly=True,
    ),
    "features.local_means": Method(
        lambda cube, _: hs.features.local_means(cube, windows=(3, 19), n_components=2),
        lambda values, _: formulas.local(np.nanmean, components(values, 2), (3, 19)),
        atol=1e-5,
        uses_neighbours=True,
    ),
    "features.local_variances": like(
        "local_means",
        "local_variances",
        lambda values: formulas.local(np.nanvar, components(values, 2), [5]),
        atol=1e-5,
        exempt={"test_takes_extreme_units": "their squares are past float32's range"},
        windows=5,
        n_components=2,
    ),
    "features.gaussian": like(
        "local_means",
        "gaussian",
        lambda values: np.dstack([formulas.gaussian(values, sigma) for sigma in (1, 2.5)]),
        atol=1e-6,
        few=True,
        sigmas=(1, 2.5),
    ),
    "features.total_variation": like(
        "local_means",
        "total_variation",
        lambda values: formulas.total_variation(values, 0.5, 30),
        atol=1e-5,
        few=True,
    ),
    "features.guided": like(
        "superpixel_means",
        "guided",
        lambda values: formulas.guided(values, guide_of(values), 3, 0.3**2),
        atol=1e-5,
        few=True,
    ),
    "features.bilateral": like(
        "superpixel_means",
        "bilateral",
        lambda values: formulas.bilateral(values, guide_of(values), 2, 0.3),
        atol=1e-5,
        few=True,
    ),
    "features.superpixels": like("superpixel_means", "superpixels", formulas.superpixels, atol=0),
    "features.stack": Method(
        lambda cube, _: hs.features.stack([cube[FEW], cube[..., 7]]),
        lambda values, _: np.dstack([values[FEW], values[..., 7]]),
        atol=1e-7,
        like="features.local_means",
    ),
}
