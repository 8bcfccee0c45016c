"""The graph of one sampled step, with the sizes of its gradients."""

import io
import math

from matplotlib.figure import Figure
from matplotlib.image import imread

from minigrad.recording.graph.record import Graph
from minigrad.recording.training.records import MAX_GRAPH_NODES, RunRecord
from minigrad.views.charts import style
from minigrad.views.common.summary import Summary
from minigrad.views.graph import still
from minigrad.views.graph.drawing import Drawing
from minigrad.views.graph.readings import Readings


def graph_figure(record: RunRecord, step: int, into: Figure | None = None) -> Figure:
    """Graphviz's picture of the graph that was sampled nearest to `step`."""
    sampled = {sample.step: sample.graph for sample in record.samples if sample.graph}
    if not sampled:
        raise ValueError(
            f"this run recorded no graph. It may have had more than {MAX_GRAPH_NODES:,} nodes."
        )
    step = min(sampled, key=lambda each: abs(each - step))
    graph = Graph.from_json(record.graphs[sampled[step].graph])
    dot = still.to_dot(Drawing(graph), _readings(graph, sampled[step].sizes))
    image = imread(io.BytesIO(still.to_png(dot, scale=2)))
    figure = style.new_figure(min(0.5 + style.WIDTH * image.shape[0] / image.shape[1], 7), into)
    axes = style.dress(figure.add_subplot(), f"Gradients at step {step:,}")
    axes.imshow(image)
    axes.set_axis_off()
    return figure


def _readings(graph: Graph, sizes: list[float | None]) -> Readings:
    """A run keeps no values. An edge shows the gradient of the node that it leaves."""
    summaries = [_summary(n.shape, size or 0.0) for n, size in zip(graph.nodes, sizes, strict=True)]
    grads = [None if size is None else i for i, size in enumerate(sizes)]
    edge_grads = [grads[edge.source] for edge in graph.edges]
    return Readings(summaries, [None] * len(grads), grads, edge_grads)


def _summary(shape: tuple[int, ...], size: float) -> Summary:
    flat = {"shape": shape, "mean": 0.0, "std": 0.0}
    if math.isfinite(size):
        return flat | {"std": size}
    return flat | {"nans" if math.isnan(size) else "infinities": 1}
