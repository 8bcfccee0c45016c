// The numbers of one pass. The page has the small arrays, and the kernel is asked for parts of others.

import { ask } from "../common/kernel.js";

const MAX_KEPT = 64;
const NOT_FINITE = -128;

const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer;
export const floats = (text) => new Float32Array(bytes(text));
export const product = (sizes) => sizes.reduce((a, b) => a * b, 1);

export class Store {
  /** Why the latest `read` gave nothing. */
  excuse = "";
  #wholes = new Map();
  #parts = new Map();
  #mayAsk = false; // as a view opens, its link to the kernel may still be on the way

  constructor(model, state, onarrival) {
    Object.assign(this, { model, state, onarrival });
  }

  /** The reader has acted, so it is worth asking, even for what has failed before. */
  wake() {
    this.#mayAsk = true;
    for (const [name, part] of this.#parts) if (part.hasFailed) this.#parts.delete(name);
  }

  whole({ key }) {
    const text = this.state.arrays[key];
    if (text && !this.#wholes.has(key)) this.#wholes.set(key, floats(text));
    return this.#wholes.get(key);
  }

  /** The array in `shape`, from start to stop along its first axes; or null until that has come. */
  read(array, shape, box) {
    const whole = this.whole(array);
    if (whole) return slice(whole, shape, box);
    const question = { stamp: this.state.stamp, key: array.key, shape, box };
    const name = JSON.stringify(question);
    if (this.#mayAsk && !this.#parts.has(name)) this.#parts.set(name, this.#request(question));
    if (this.#parts.size > MAX_KEPT) this.#parts.delete(this.#parts.keys().next().value);
    const { numbers = null, excuse = "Click for the full detail." } = this.#parts.get(name) ?? {};
    if (!numbers) this.excuse = excuse;
    return numbers;
  }

  /** One element, by its flat index; or undefined. */
  element(array, at) {
    return this.read(array, [-1], [[at, at + 1]])?.[0];
  }

  /** Some maps of a picture, exactly if `isWanted` and they can be had, and else from its preview. */
  maps(picture, form, first, count, isWanted = true) {
    const stop = Math.min(form[0], first + count);
    const exact = (isWanted || !picture.preview) && this.read(picture, form, [[first, stop]]);
    if (exact) return split(exact, form, true);
    const { preview } = picture;
    preview.levels ??= new Int8Array(bytes(preview.data));
    const size = preview.form[1] * preview.form[2];
    const numbers = Float32Array.from(
      preview.levels.subarray(first * size, stop * size),
      (level) => (level === NOT_FINITE ? NaN : level * preview.unit),
    );
    return split(numbers, preview.form, false);
  }

  #request(question) {
    const part = { excuse: "Loading…" };
    const note = (news) => {
      Object.assign(part, news);
      this.onarrival();
    };
    ask(this.model, question, (excuse) => note({ excuse })).then(
      (answer) => note({ numbers: floats(answer) }),
      (error) => note({ excuse: error.message, hasFailed: true }),
    );
    return part;
  }
}

function split(numbers, [, height, width], isExact) {
  const size = height * width;
  return Array.from({ length: numbers.length / size }, (_, i) => ({
    numbers: numbers.subarray(i * size, (i + 1) * size),
    height,
    width,
    isExact,
  }));
}

function slice(numbers, shape, [[start, stop], ...rest]) {
  const step = product(shape.slice(1));
  if (!rest.length) return numbers.subarray(start * step, stop * step);
  const parts = [];
  for (let i = start; i < stop; i++) {
    parts.push(...slice(numbers.subarray(i * step, (i + 1) * step), shape.slice(1), rest));
  }
  return Float32Array.from(parts);
}
