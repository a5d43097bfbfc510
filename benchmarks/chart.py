"""The chart of the headline results."""

from matplotlib.figure import Figure


def draw(bars, path):
    """Each bar is a job, a peer and a ratio."""
    jobs, _, ratios = zip(*bars, strict=True)
    figure = Figure(figsize=(7.5, 0.3 * len(bars) + 0.6), layout="constrained")
    axes = figure.subplots()
    labels = [f"{ratio:.1f}x {peer}" for _, peer, ratio in bars]
    axes.bar_label(axes.barh(jobs, ratios, color="#2b6cb0"), labels, padding=4)
    axes.set(xlabel="Times as fast as the peer, on 2 cores", xlim=(0, 1.35 * max(ratios)))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
