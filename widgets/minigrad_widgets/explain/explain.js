// mg.explain: a debugger for the forward and the backward pass.

import { h, replace } from "../common/dom.js";
import { inspector } from "../graph/inspector.js";
import { largestElement } from "../graph/numbers.js";
import { cardOfOp, holds, outerScene } from "../graph/picture.js";
import { sourceView } from "../graph/source.js";
import { GraphView } from "../graph/view.js";
import { check } from "./check.js";
import { controls } from "./controls.js";
import { marksAt, orderLine } from "./marks.js";
import { describeStep, receiversOf } from "./panel.js";
import { questionAt, quizForm } from "./quiz.js";
import { Timeline } from "./timeline.js";

const STEP_INTERVAL = 1100; // milliseconds for each step while playing
const MISSING = { value: "Not computed yet.", grad: "None has arrived yet." };

class Debugger {
  span = [0, 0]; // the first and last moment of the step on show
  chosen = null; // the index of the element that the user picked
  timer = null;
  isQuiz = false;
  isRevealed = false;

  constructor(model) {
    const state = model.get("state");
    this.model = model;
    this.graph = new GraphView(state.drawing, {
      tallest: Math.max(320, Math.min(640, window.innerHeight - 480)), // the step must show too
      onselect: () => this.pick(null),
      onopen: (scene) => this.enter(scene),
    });
    this.picture = this.graph.picture;
    this.timeline = new Timeline(this.picture, state);
    this.controls = controls(this.timeline, this);
    this.panel = h("section.step", { "aria-live": "polite" });
    this.verdict = h("div.verdict", { role: "status" });
    this.details = h("div");
    const onkeydown = (event) => {
      this.controls.onKey(event);
      this.graph.onKey(event);
    };
    this.element = h("div.debugger", { tabindex: -1, onkeydown }, [
      this.controls.element,
      this.graph.element,
      this.panel,
      this.details,
    ]);
    this.draw();
  }

  get time() {
    return this.span[1];
  }

  // Moving

  /** Show the step that holds a moment, in the nearest scene. A quiz asks about every edge. */
  go(time, { scene = this.graph.scene, isExact = false } = {}) {
    const moment = this.timeline.moments[time];
    if (!moment) return;
    const isOp = moment.phase === "forward" || moment.phase === "backward";
    if (!isOp) scene = this.picture.root;
    else
      scene = this.isQuiz ? this.picture.homeOf(moment.op) : this.picture.around(scene, moment.op);
    this.span = isExact ? [time, time] : this.timeline.spanAt(time, scene);
    this.isRevealed = false;
    this.graph.setScene(scene);
    this.graph.select(null);
    this.pick(null);
  }

  next() {
    if (this.question()) this.panel.querySelector("input").focus();
    else this.go(this.time + 1);
  }

  back() {
    this.go(this.span[0] - 1);
  }

  first() {
    this.go(this.time > this.timeline.seed ? this.timeline.seed : 0);
  }

  last() {
    const { seed, end } = this.timeline;
    this.go(this.time < seed ? seed : end, { scene: this.picture.root });
  }

  scrub(time) {
    this.go(time, { isExact: true });
  }

  into() {
    if (!this.litBox()) this.next();
    const box = this.litBox();
    const [first] = this.span;
    if (box) this.go(first, { scene: this.picture.sceneOf(box, this.timeline.moments[first].op) });
  }

  out() {
    const scene = outerScene(this.graph.scene);
    if (scene) this.go(this.time, { scene });
  }

  /** The user opened a box, so go to its first step unless the pass is in there already. */
  enter(scene) {
    const { op, phase } = this.timeline.moments[this.time];
    const isThere =
      holds(scene, op) &&
      (scene === this.picture.root || phase === "forward" || phase === "backward");
    const time = isThere ? this.time : this.timeline.entryOf(scene, this.time);
    if (time >= 0) this.go(time, { scene, isExact: isThere });
  }

  runToSelected() {
    const card = this.graph.selected;
    if (card) this.go(this.timeline.nextTimeOf(card.nodes.at(-1), this.time));
  }

  play() {
    const tick = () => {
      this.next();
      if (this.time === this.timeline.end || this.question() || !this.element.isConnected)
        this.pause();
    };
    if (this.timer) return this.pause();
    if (this.time === this.timeline.end) this.go(0);
    this.timer = setInterval(tick, STEP_INTERVAL);
    tick();
  }

  pause() {
    clearInterval(this.timer);
    this.timer = null;
    this.draw();
  }

  litBox() {
    const { phase, op } = this.timeline.moments[this.time];
    return phase === "start" || phase === "seed" ? null : cardOfOp(this.graph.scene, op)?.box;
  }

  // Checking and quizzing

  /** The node whose gradient is in question: the selected one, or the one that this step feeds. */
  subject() {
    const { phase, op, source } = this.timeline.moments[this.time];
    if (this.graph.selected) return this.graph.selected.nodes[0];
    if (phase !== "backward") return op;
    return this.span[0] < this.time
      ? receiversOf(this.timeline, this.span, this.litBox())[0]
      : source;
  }

  index() {
    const { final, moments } = this.timeline;
    const node = this.subject();
    const isOwnStep = moments[this.time].source === node;
    const shown = isOwnStep ? moments[this.time].contribution : final.grad(node);
    return this.chosen ?? largestElement(shown, this.picture.nodes[node].shape);
  }

  pick(index) {
    this.chosen = index;
    this.checking = null;
    replace(this.verdict);
    this.draw();
  }

  canCheck() {
    return !this.question() && this.timeline.final.grad(this.subject()) !== null;
  }

  async check() {
    if (!this.canCheck()) return;
    const ticket = {};
    this.checking = ticket;
    const show = (words) => this.checking === ticket && replace(this.verdict, words);
    try {
      show(await check(this.model, this.timeline, this.subject(), this.index(), show));
    } catch (error) {
      show(h("span.danger", error.message));
    }
  }

  quiz() {
    this.isQuiz = !this.isQuiz;
    if (this.isQuiz) this.go(Math.min(this.time + 1, this.timeline.end));
    else this.draw();
  }

  question() {
    const isAsking = this.isQuiz && !this.isRevealed && !this.graph.selected;
    return isAsking ? questionAt(this.timeline, this.time, this.index()) : null;
  }

  reveal(wasRight) {
    this.isRevealed = true;
    this.draw();
    replace(this.verdict, wasRight && h("strong.good", "✓ Right. "), "Press → for the next one.");
  }

  // Drawing

  draw() {
    const { timeline, graph, span, time } = this;
    const hadFocus = this.element.matches(":focus-within");
    const question = this.question();
    const isHidden = this.isQuiz && !this.isRevealed && time !== 0 && time !== timeline.seed;
    const marks = marksAt(timeline, graph.scene, span);
    graph.update(timeline.numbersAt(isHidden ? time - 1 : time), marks);
    if (marks.active && !graph.selected) graph.reveal(marks.active);

    const picking = { chosen: this.index(), onpick: (index) => this.pick(index) };
    const runTo = h("button", { onclick: () => this.runToSelected(), title: "(r)" }, "Run to here");
    this.panel.hidden = Boolean(graph.selected);
    if (graph.selected) {
      replace(this.details, inspector(graph, { ...picking, actions: runTo, missing: MISSING }));
      this.details.firstChild.append(this.verdict);
    } else {
      replace(this.details);
      this.drawPanel(
        { timeline, span, card: marks.active, isHidden: Boolean(question), ...picking },
        question,
      );
    }

    this.controls.update({
      time,
      label: timeline.label(span),
      isPlaying: Boolean(this.timer),
      isQuiz: this.isQuiz,
      idle: {
        first: time === 0,
        back: time === 0,
        next: time === timeline.end,
        last: time === timeline.end,
        out: graph.scene === this.picture.root,
        check: !this.canCheck(),
      },
    });
    if (hadFocus && question) this.panel.querySelector("input").focus({ preventScroll: true });
    else if (hadFocus && !this.element.matches(":focus-within"))
      this.element.focus({ preventScroll: true });
  }

  drawPanel(at, question) {
    const { heading, working, tiles, element, sum, notes = [] } = describeStep(at);
    const { nodes, sites } = this.picture;
    const { phase, op } = this.timeline.moments[this.time];
    replace(
      this.panel,
      h(
        "div.top",
        h("div.working", h("div.heading", heading), working),
        phase !== "start" && sourceView(sites[nodes[op].site]),
      ),
      tiles && h("div.tiles", tiles),
      element,
      question &&
        quizForm(question, sum, {
          onreveal: (wasRight) => this.reveal(wasRight),
          onleave: () => this.quiz(),
        }),
      this.verdict,
      !question && notes.filter(Boolean).map((note) => h("p.note", note)),
      orderLine(this.timeline, this.graph.scene, this.time),
    );
  }
}

function render({ model, el }) {
  const view = new Debugger(model);
  el.append(view.element);
  return () => clearInterval(view.timer);
}

export default { render };
