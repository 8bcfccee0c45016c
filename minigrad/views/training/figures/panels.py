"""Choose a run's figure by the name of its panel."""

from matplotlib.figure import Figure

from minigrad.recording.training.records import LayerInfo, ParameterInfo, RunRecord, StepSample
from minigrad.views.training.figures import curves, flow, layers, node_gradients, samples, updates

PANELS = ("overview", "loss", "gradient flow", "layers", "optimizer", "graph", "samples")


def panel_figure(
    record: RunRecord,
    panel: str,
    title: str,
    step: int | None = None,
    of: str | None = None,
    into: Figure | None = None,
) -> Figure:
    """The figure of one of `PANELS`, at the sample nearest to `step`."""
    panel = str(panel).lower().replace("_", " ")
    if panel not in PANELS:
        raise ValueError(f"there is no panel {panel!r}. Choose from: {', '.join(PANELS)}.")
    sample = record.sample_near(record.steps if step is None else step)
    if panel == "overview":
        return flow.overview_figure(record, sample, title, into)
    if panel == "loss":
        return curves.loss_figure(record, into)
    if panel == "samples":
        return samples.samples_figure(record, record.steps if step is None else step, into)
    if sample is None:
        raise ValueError(f"this run has no steps yet, so there is no {panel} panel to draw.")
    if panel == "gradient flow":
        return flow.flow_figure(record, sample, into)
    if panel == "graph":
        return node_gradients.graph_figure(record, sample.step, into)
    full = record.full_sample_near(sample.step)
    layer, parameter = _find(record, full, of)
    if panel == "layers":
        return layers.layer_figure(record, sample, layer, parameter, into)
    return updates.update_figure(record, full, parameter.name, into)


def _find(
    record: RunRecord, sample: StepSample, name: str | None
) -> tuple[LayerInfo, ParameterInfo]:
    """The first parameter of this name, or in the layer of this name. Frozen ones come last."""
    detailed = [
        (layer, parameter)
        for layer in record.layers
        for parameter in layer.parameters
        if parameter.name in sample.updates and sample.updates[parameter.name].weights
    ]
    trained = {key for each in record.samples for key, x in each.sizes.items() if x.gradient}
    for layer, parameter in sorted(detailed, key=lambda pair: pair[1].name not in trained):
        if name in (None, layer.name, parameter.name):
            return layer, parameter
    names = ", ".join(parameter.name for _, parameter in detailed)
    raise ValueError(
        f"no layer or parameter {name!r} was recorded in detail. Choose from: {names}."
    )
