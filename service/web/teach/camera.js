// The browser's own camera, as an input. See inputs.js for what an input has.

import { Refusal } from "../app/api.js";
import { h } from "../ui/dom.js";

// The features look at 224 pixels at most; this leaves room for a region.
const LONGEST_SIDE = 800;
const PROBLEMS = {
  NotAllowedError: "This page may not use the camera. Allow it in the browser's site settings.",
  NotFoundError: "This browser finds no camera.",
  NotReadableError: "Another program is using the camera.",
};

/** Browsers offer their camera only over HTTPS and on localhost. */
export const hasCamera = () => Boolean(navigator.mediaDevices?.getUserMedia);

export function cameraInput(signal) {
  const video = h("video", { playsinline: true, "aria-label": "This browser's camera" });
  const canvas = h("canvas");
  let wanted = { facingMode: "environment" };
  let opening = null;
  let cameras = [];
  video.muted = true;

  async function open() {
    try {
      const stream = await navigator.mediaDevices.getUserMedia({
        video: { width: { ideal: 960 }, ...wanted },
      });
      video.srcObject = stream;
      stream.getVideoTracks()[0].addEventListener("ended", close);
      await video.play();
      cameras = (await navigator.mediaDevices.enumerateDevices()).filter(
        ({ kind }) => kind === "videoinput",
      );
      return stream;
    } catch (error) {
      throw new Refusal(
        "no_camera",
        PROBLEMS[error.name] ?? `The camera does not start: ${error.message}`,
      );
    }
  }

  function close() {
    const stop = (stream) => stream.getTracks().forEach((track) => track.stop());
    opening?.then(stop, () => {});
    opening = null;
  }

  async function take() {
    await (opening ??= open());
    // A video stops while it is out of the page, as it is during a pause.
    if (video.paused) await video.play().catch(() => {});
    const scale = Math.min(1, LONGEST_SIDE / Math.max(video.videoWidth, video.videoHeight));
    [canvas.width, canvas.height] = [video.videoWidth * scale, video.videoHeight * scale];
    canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
    const picture = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.88));
    if (!picture) throw new Refusal("no_camera", "The camera gives no picture.");
    return picture;
  }

  signal.addEventListener("abort", close);
  // The camera's light goes out with the tab. The next picture opens it again.
  document.addEventListener("visibilitychange", () => document.hidden && close(), { signal });
  return {
    element: video,
    seconds: 0.3,
    take,
    retry: close,
    canSwitch: () => cameras.length > 1,
    switch() {
      const now = video.srcObject?.getVideoTracks()[0].getSettings().deviceId;
      const next =
        cameras[(cameras.findIndex(({ deviceId }) => deviceId === now) + 1) % cameras.length];
      wanted = { deviceId: { exact: next.deviceId } };
      close();
    },
  };
}
