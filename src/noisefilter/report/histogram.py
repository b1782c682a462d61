"""The one drawing. Charts that name classes are HTML, where any script and any text is safe."""

import io

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "noisefilter",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a93a0",
}


def score_histogram(counts: np.ndarray) -> str:
    """As SVG. The scale is logarithmic, because nearly all rows of good data score near 0."""
    edges = np.linspace(0, 1, len(counts) + 1)
    colors = np.where(edges[:-1] < 0.5, "#7d9cc0", "#c8482f")
    with style.context(["default", _STYLE]):
        figure = Figure(figsize=(5.4, 2.7), layout="constrained")
        axes = figure.subplots()
        axes.bar(edges[:-1], counts, width=0.92 / len(counts), align="edge", color=colors)
        axes.set(xlim=(0, 1), ylim=(0.7, max(10, 1.5 * counts.max())), yscale="log")
        axes.set(xlabel="noise score", ylabel="rows (log scale)")
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.yaxis.set_minor_locator(NullLocator())
        svg = io.StringIO()
        no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(svg, format="svg", transparent=True, metadata=no_metadata)
    return "<svg" + svg.getvalue().partition("<svg")[2]
