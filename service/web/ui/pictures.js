/** Put a picture in an `img` with no flicker. Resolves to whether the browser can show it. */
export function showBlob(image, blob) {
  const address = URL.createObjectURL(blob);
  return new Promise((resolve) => {
    const ending = new AbortController();
    function settle({ type }) {
      ending.abort();
      URL.revokeObjectURL(address);
      resolve(type === "load");
    }
    for (const type of ["load", "error"])
      image.addEventListener(type, settle, { signal: ending.signal });
    image.src = address;
  });
}
