// The service words its messages for programmers. These are the page's words for them.

// Where the service's own message speaks of ids, routes or how to send something.
const BY_CODE = {
  bad_id: "The backup gives this picture a name that cannot be used.",
  bad_region: "A region must lie inside the picture, and have some width and height.",
  empty_picture: "This file is empty.",
  truncated_picture: "This picture is cut short. Copy or save it again.",
  id_conflict: "Another picture has been stored in its place meanwhile.",
  no_event: "This event is gone. Old ones make way for new ones.",
  label_conflict: "There is a label of that name already.",
  no_change: "This change can no longer be undone.",
  no_label: "This label is gone. It may have been renamed elsewhere.",
  no_example: "This example is gone. It may have been forgotten elsewhere.",
  no_frame: "This picture is no longer kept.",
  no_import: "The device restarted before it had the whole archive. Send it again.",
  no_task: "This task is gone. It may have been deleted elsewhere.",
  no_watch: "This watch is gone. It may have been deleted elsewhere.",
};

/** The service's keys, by the names of their fields on the page. */
export const FIELD_NAMES = {
  title: "Title",
  features: "Features",
  learner: "Learner",
  hidden: "Hidden units",
  layers: "Layers",
  input_weights: "Input weights",
  activation: "Activation",
  ridge: "Ridge",
  pixel_scale: "Pixel scale",
  epochs: "Epochs",
  seed: "Seed",
  source: "Source",
  region: "Region",
  parts: "Boxes",
  reading: "Reading",
  follow: "Learn from another sensor",
  interval: "Look every",
  hold: "Hold",
  dead_band: "Ignore changes under",
  max_per_hour: "Most per hour",
  when_unsure: "When it is unsure",
  align: "If the camera is knocked",
  topic: "MQTT topic",
  field: "JSON field",
  labels: "Messages and labels",
  delay: "Delay",
  max_age: "Valid for",
  url: "Address",
  width: "Width",
  timeout: "Timeout",
  warmup: "Warm-up",
  bearer_token: "Access token",
};

const REWORDED = [
  [/Input should be greater than or equal to/g, "use at least"],
  [/Input should be less than or equal to/g, "use at most"],
  [/Input should be greater than/g, "use more than"],
  [/Input should be less than/g, "use less than"],
  [/Input should be a valid integer[^.]*/g, "use a whole number"],
  [/Input should be a (valid|finite) number[^.]*/g, "use a number"],
  [/(Dictionary|List) should have (at \w+ \d+) items?[^.]*/g, "give $2"],
  [/String should have (at \w+ \d+ characters?)/g, "use $1"],
  [/Field required/g, "fill this in"],
  [/^The source \S+ is offline\. /g, ""],
  [/[^;]*set verify = false/g, " under its Certificate, choose “Trust any” (verify = false)"],
  [/has our id/g, "has this device's name"],
  [/, or raise max_age/g, ""],
  [/\bits url\b( and ca_file)?/g, "its address"],
  [/^url must be one of .*/g, "Start the address with http://, https:// or rtsp://."],
  [/^url must be/g, "The address must look like"],
  [/^give either bearer_token/g, "Give either an access token"],
  [/the bearer_token/g, "the access token"],
  [/or give `label`/g, "or drop it on a label"],
  [/Leave `label` out/g, "Go by its folders"],
  [/Say which task these pictures are for, with `task`/g, "Open a task first, and add it there"],
  [/ in the manifest/g, " in the backup's list"],
  // A key within another, such as `follow.delay`, goes by its last step.
  [
    /`(?:\w+\.)*(\w+)`/g,
    (all, key) => (Object.hasOwn(FIELD_NAMES, key) ? `“${FIELD_NAMES[key]}”` : all),
  ],
];

export const plainWords = (text) =>
  REWORDED.reduce((words, [pattern, plain]) => words.replace(pattern, plain), text);

export const refusalWords = ({ code, message }) => BY_CODE[code] ?? plainWords(message);
