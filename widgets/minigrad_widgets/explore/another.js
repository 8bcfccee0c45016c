// Trying another input: a text, a photo, or a drawing. `onchoose(null)` asks for the first again.

import { h } from "../common/dom.js";

const PAD = 168; // pixels
const PEN = 14;
const MAX_PHOTO = 1024;

export function another({ takes_text, photos, tokens }, input, onchoose, onerror) {
  const back = h("button", { onclick: () => choose(null) }, "Original");
  const text = takes_text && textField(tokens?.join("") ?? "", onchoose);
  const pad = photos && drawingPad(onchoose);
  function choose(source) {
    if (text) text.value = text.defaultValue;
    pad?.wipe();
    onchoose(source);
  }
  if (!text && !pad) return {};
  if (text) return { controls: h("div.toolbar", text, back) };

  pad.element.hidden = input.form[0] > 1; // models of gray pictures mostly read handwriting
  const draw = h("button", { "aria-pressed": !pad.element.hidden }, "Draw");
  draw.onclick = () => {
    pad.element.hidden = !pad.element.hidden;
    draw.ariaPressed = !pad.element.hidden;
  };
  const file = h("input", { type: "file", accept: "image/*", hidden: "" });
  file.onchange = async () => {
    const [chosen] = file.files;
    try {
      choose({ picture: await asPng(chosen) });
    } catch {
      onerror(`This browser cannot read ${chosen.name} as a picture. Try a JPEG or a PNG.`);
    }
    file.value = "";
  };
  const samples = h(
    "select",
    { "aria-label": "Sample photo" },
    h("option", { value: "", hidden: "" }, "Sample photo"),
    photos.map((name) => h("option", name)),
  );
  samples.onchange = () => {
    choose({ photo: samples.value });
    samples.value = "";
  };
  const open = h("button", { onclick: () => file.click() }, "Choose a photo…");
  const label = h("span.muted", "Try another input");
  return { controls: h("div.toolbar", label, draw, open, file, samples, back), pad: pad.element };
}

function textField(value, onchoose) {
  const field = h("input.sentence", {
    type: "text",
    value,
    "aria-label": "Text",
    placeholder: "Type a text, and press Enter",
    title: "Type another text, and press Enter",
    onkeydown: ({ key, isComposing }) => {
      if (key === "Enter" && !isComposing) onchoose({ text: field.value });
    },
  });
  return field;
}

/** White on black, as MNIST is. Each stroke is sent when it ends. */
function drawingPad(onchoose) {
  const canvas = h("canvas", { width: PAD, height: PAD, "aria-label": "Drawing pad" });
  const pen = canvas.getContext("2d");
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: PEN, lineCap: "round" });
  const wipe = () => pen.fillRect(0, 0, PAD, PAD);
  let last = null;
  const drawTo = ({ offsetX, offsetY }) => {
    pen.beginPath();
    pen.moveTo(...(last ?? [offsetX, offsetY - 0.01]));
    last = [offsetX, offsetY];
    pen.lineTo(...last);
    pen.stroke();
  };
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    drawTo(event);
  };
  canvas.onpointermove = (event) => last && drawTo(event);
  canvas.onlostpointercapture = () => {
    last = null;
    onchoose({ picture: canvas.toDataURL() });
  };
  wipe();
  const caption = h(
    "figcaption",
    h("strong", "Draw here"),
    h("button", { onclick: wipe }, "Clear"),
  );
  return { element: h("figure.pad", canvas, caption), wipe };
}

/** The browser decodes the file, turns it upright and makes it small enough to send. */
async function asPng(file) {
  const photo = await createImageBitmap(file);
  const scale = Math.min(1, MAX_PHOTO / Math.max(photo.width, photo.height));
  const [width, height] = [photo.width, photo.height].map((size) => Math.ceil(size * scale));
  const canvas = h("canvas", { width, height });
  const pen = canvas.getContext("2d");
  Object.assign(pen, { fillStyle: "#fff", imageSmoothingQuality: "high" });
  pen.fillRect(0, 0, width, height);
  pen.drawImage(photo, 0, 0, width, height);
  return canvas.toDataURL();
}
