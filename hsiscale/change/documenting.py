"""The parameters that most change methods share, written once."""

from hsiscale.cube.docstrings import sharing

documented = sharing(
    dates="""
        Parameters
        ----------
        before
            The earlier cube, (y, x, band). The result lies on its pixels, where the two overlap.
        after
            The later cube, on any grid and bands.""",
    radius="""
        radius
            Allow for misregistration of up to this many pixels, by symmetric local
            co-registration adjustment (Theiler and Wohlberg, 2012). The fit then uses the pixels
            that match best in a few strips, in place of a pass.""",
    sample="""
        sample_size
            How many pixels the fit sees. Of a long cube, only evenly spaced rows are read.
        seed
            Picks the sample.""",
)
