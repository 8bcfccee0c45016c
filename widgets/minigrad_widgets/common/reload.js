// A page that is reloaded during a run has only the outputs that were saved, and JupyterLab no
// longer passes on what the running cell displays. So a live widget looks after its own output:
// it puts it back into its cell, and when the run ends it puts the lasting view in its place.
//
// `place` is empty until the kernel has seen a new page. Then it holds the `cell`, the widget's
// `output`, and in the end the `lasting` one.

function initialize({ model }) {
  const notebook = model.widget_manager?.context?.model; // in JupyterLab and Jupyter Notebook
  if (!notebook?.cells) return;
  const { cell, output, lasting } = model.get("place");
  if (cell?.id && !lasting) putBack(notebook, cell, output);
  const update = () => replaceWithLasting(notebook, model.get("place"));
  model.on("change:place", update);
  update();
}

function putBack(notebook, { id, source }, output) {
  const find = () => [...notebook.cells].find((cell) => cell.id === id);
  if (!find()) notebook.sharedModel.addCell({ cell_type: "code", id, source });
  const cell = find();
  if (cell.type !== "code") return;
  // Do as running it did. A running cell has no count, so with one these are an earlier run's.
  if (!cell.trusted || cell.executionCount !== null) {
    cell.clearExecution();
    cell.trusted = true;
  }
  if (positionIn(cell, output) < 0) cell.outputs.add(displayed(output));
}

function replaceWithLasting(notebook, { output, lasting }) {
  if (!lasting) return;
  for (const cell of notebook.cells) {
    const position = positionIn(cell, output);
    if (position >= 0) cell.outputs.set(position, displayed(lasting));
  }
}

function positionIn(cell, output) {
  const [[type, { model_id: id }]] = Object.entries(output);
  return (cell.outputs?.toJSON() ?? []).findIndex(({ data }) => data?.[type]?.model_id === id);
}

function displayed(data) {
  return { output_type: "display_data", data, metadata: {} };
}

export default { initialize };
