// The live view's workings: which input and region are chosen, and the latest answer.

import { post, Refusal, taskPath, watchPath } from "../app/api.js";
import { setOptions, teach } from "../app/changes.js";
import { everyTick, poll } from "../app/poll.js";
import { follow, isFlawTask, state, watchesOf } from "../app/state.js";
import { complain } from "../ui/toast.js";
import { cameraInput } from "./camera.js";
import { frameIds, sourceInput, stillInput } from "./inputs.js";
import { keepInput, lastInput } from "./last-input.js";
import { WHOLE } from "./region.js";

// A still picture is judged again when the task changes, so this is only for retries.
const STILL_SECONDS = 5;
const TIMEOUT_SECONDS = 60;

export class Live extends EventTarget {
  /** `{kind, name}`, where the kind is watch, source, camera or photo; or null. */
  choice = null;
  input = null;
  /** A still copy of a moving input, while it is paused. */
  paused = null;
  region = null;
  /** The latest picture, and why there is none. */
  picture = null;
  problem = null;
  /** What the task said of it, and why it did not. */
  prediction = null;
  refusal = null;

  #choosing = new AbortController();
  #wake = () => {};
  #judged = null;
  #stored = null;
  #saving = Promise.resolve();
  #unsaved = 0;

  constructor(task, signal) {
    super();
    this.task = task;
    this.signal = signal;
    everyTick(() => this.moving && this.#changed(), signal);
    signal.addEventListener("abort", () => this.#choosing.abort());
    follow(() => this.#keepUp(), signal);
  }

  get status() {
    return state.tasks.get(this.task);
  }

  get watch() {
    return (
      this.choice?.kind === "watch" &&
      watchesOf(this.task).find(({ watch }) => watch === this.choice.name)
    );
  }

  get isAsWatched() {
    return Boolean(this.watch) && `${this.watch.region_now}` === `${this.region}`;
  }

  /** The prediction, unless it is of a picture that is no longer live. */
  get answer() {
    return this.overdue ? null : this.prediction;
  }

  get judgedRegion() {
    return this.#judged?.region;
  }

  get onView() {
    return this.paused ?? this.input;
  }

  get moving() {
    return Boolean(this.onView?.seconds);
  }

  /** Whether the source's next picture is late, so that the one on view is no longer live. */
  get overdue() {
    return Boolean(this.picture && this.onView.isOverdue?.());
  }

  /** Call `listener` now, and whenever anything here or on the device changes. */
  follow(listener) {
    this.addEventListener("change", () => listener());
    listener();
  }

  /** Start with the watch that is named, or else with what was last chosen, if it is still there. */
  begin(watch) {
    const offered = [
      ...watchesOf(this.task).map(({ watch }) => ({ kind: "watch", name: watch })),
      ...state.sources.map(({ source }) => ({ kind: "source", name: source })),
    ];
    const last = watch ? { kind: "watch", name: watch } : lastInput(this.task);
    const again = offered.find(({ kind, name }) => kind === last?.kind && name === last.name);
    const choice = again ?? offered.find(({ kind }) => kind === "watch");
    if (choice) this.choose(choice);
  }

  choose(choice, photo) {
    this.#choosing.abort();
    const { signal } = (this.#choosing = new AbortController());
    Object.assign(this, { choice, paused: null, problem: null, prediction: null, refusal: null });
    const source = choice?.kind === "source" ? choice.name : this.watch?.source;
    // The picture stays while one goes from watch to watch of one source.
    if (!source || source !== this.input?.source) {
      this.picture = null;
      if (source) this.input = sourceInput(source);
      else this.input = choice && (photo ? stillInput(photo) : cameraInput(signal));
    }
    this.region = this.#stored = this.#storedRegion;
    keepInput(this.task, choice);
    if (choice)
      this.#wake = poll(() => this.#look(signal), this.input.seconds ?? STILL_SECONDS, signal);
    this.#changed();
  }

  /** Where the task has watches, a region is a watch's, and only tried out until that is saved. */
  setRegion(region) {
    this.region = region;
    const { source } = this.input;
    if (!watchesOf(this.task).some((watch) => watch.source === source)) this.#saveRegion();
    this.#wake();
    this.#changed();
  }

  /** A new box leaves the chosen watch as it is, and is on its way to being another. */
  drawNew(region) {
    if (this.watch) this.choose({ kind: "source", name: this.watch.source });
    this.setRegion(region);
  }

  pause(paused) {
    this.paused = paused && this.picture ? stillInput(this.picture) : null;
    this.#wake();
    this.#changed();
  }

  retry() {
    this.input.retry?.();
    this.#wake();
  }

  /** Teach what is on view. In a burst, which has a `group`, every picture is a fresh one. */
  async teach(label, group, options) {
    const { onView, region, watch, isAsWatched } = this;
    const picture = (!group && onView.shown?.()) || (await onView.take());
    // A watch keeps the camera's own bytes and makes its own groups, while it still has the frame.
    if (isAsWatched) {
      const fields = { label, frame: frameIds.get(picture) };
      const [receipt, refusal] = await outcome(
        post(`${watchPath(watch.watch)}/capture`, fields, {}, options),
      );
      if (receipt) return receipt;
      if (refusal.code !== "no_frame") throw refusal;
    }
    return teach(this.task, picture, { label, group, region: region ?? WHOLE }, options);
  }

  /** The answer that is on view, with its reasons. */
  explain() {
    const { picture, region } = this.#judged;
    return this.#predict(picture, { region, explain: true });
  }

  #predict(picture, fields) {
    const query = { ...fields, region: fields.region ?? WHOLE };
    return post(`${taskPath(this.task)}/predict`, picture, query, { seconds: TIMEOUT_SECONDS });
  }

  get #storedRegion() {
    return (this.watch ? this.watch.region_now : this.status?.region) ?? null;
  }

  /** In turn, and only the last of those that wait, as an arrow key that is held makes many. */
  #saveRegion() {
    const { task, region } = this;
    const save = async () => {
      if (this.#unsaved === 1) await setOptions(task, { region }).catch(complain);
      if (--this.#unsaved) return;
      // After a refusal this is the old one.
      this.region = this.#stored = this.#storedRegion;
      this.#changed();
    };
    this.#unsaved++;
    this.#saving = this.#saving.then(save);
  }

  #keepUp() {
    if (this.choice?.kind === "watch" && !this.watch)
      this.choose({ kind: "source", name: this.input.source });
    else if (this.watch && this.watch.source !== this.input.source) this.choose(this.choice);
    if (!this.#unsaved && `${this.#storedRegion}` !== `${this.#stored}`)
      this.region = this.#stored = this.#storedRegion;
    if (!this.status?.examples) this.prediction = this.refusal = null;
    if (!this.moving) this.#wake();
    this.#changed();
  }

  async #look(signal) {
    const { onView } = this;
    const isStale = () => signal.aborted || onView !== this.onView;
    const [picture, problem] = await outcome(onView.take());
    if (isStale()) return;
    Object.assign(this, { picture, problem }, problem && { prediction: null });
    this.#changed();
    const { examples, revision, sensitivity, model } = this.status ?? {};
    const { region } = this;
    const lost = this.isAsWatched && this.watch.view === "lost" && this.watch.problem;
    const question = JSON.stringify([region, revision, sensitivity, model, lost]);
    const settled = this.prediction || (this.refusal && !this.refusal.passing);
    const answered =
      settled && this.#judged?.picture === picture && this.#judged.question === question;
    if (!picture || !examples || answered) return;
    const [prediction, refusal] = lost
      ? [null, new Refusal("view_lost", lost)]
      : await outcome(this.#predict(picture, { region, explain: isFlawTask(this.task) }));
    if (isStale()) return;
    this.#judged = { picture, region, question };
    Object.assign(this, { prediction, refusal });
    this.#changed();
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}

const outcome = (promise) =>
  promise.then(
    (value) => [value, null],
    (error) => [null, error],
  );
