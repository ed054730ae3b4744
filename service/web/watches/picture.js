// The picture on a watch's card. It is seldom fetched, and so says how old it is.

import { getPicture, watchPath } from "../app/api.js";
import { everyTick, poll } from "../app/poll.js";
import { h, setText } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { showBlob } from "../ui/pictures.js";
import { ageWords } from "../ui/wording.js";

const CHECK_SECONDS = 2;
// A picture may wake a camera, so it is fetched only this often, or when the state changes.
const REFETCH_MS = 30_000;

/** Returns the maker of a watch's picture. Those of `watches()` in view are fetched in turn. */
export function watchPictures(watches, signal) {
  const pictures = new Map();

  function element(watch) {
    const image = h("img.thumbnail", { alt: "", "data-watch": watch });
    const age = h("p.badge.age");
    pictures.set(watch, { image, age });
    return h(".covers", icon("watch"), image, age);
  }

  async function fetchAll() {
    for (const {
      watch,
      online,
      state,
      region_now: region,
      interval,
      prediction,
      age,
    } of watches()) {
      const picture = pictures.get(watch);
      if (!picture || !online || signal.aborted) continue;
      if (picture.image.getBoundingClientRect().top > innerHeight) continue;
      // A triggered watch's state is of the frame that it saw then, and the part may have gone since.
      const seen = !interval;
      if (seen && age === null) continue;
      const subject = `${state} ${region} ${seen && prediction?.id}`;
      if (picture.subject === subject && performance.now() - picture.asked < REFETCH_MS) continue;
      Object.assign(picture, { subject, asked: performance.now() });
      const blob = await getPicture(`${watchPath(watch)}/image`, { size: 480, seen }).catch(
        () => null,
      );
      if (!blob) continue;
      picture.taken = performance.now() - (seen ? 1000 * age : 0);
      picture.image.classList.toggle("loaded", await showBlob(picture.image, blob));
    }
  }

  function showAges() {
    for (const { age, taken } of pictures.values())
      setText(age, taken ? ageWords((performance.now() - taken) / 1000) : "");
  }

  everyTick(showAges, signal);
  poll(fetchAll, CHECK_SECONDS, signal);
  return element;
}
