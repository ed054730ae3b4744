// One reading of the board. What could not be read is said to be absent, and never shown as zero.

import { h } from "../ui/dom.js";
import { bar, facts, notice } from "../ui/marks.js";
import { number } from "../ui/wording.js";

// The firmware's throttling bits from bit 0. They are repeated from bit 16, for the past.
const CONDITIONS = ["under-voltage", "clock capped", "throttled", "soft temperature limit"];
const PAST = 16;
const HOTTEST_CELSIUS = 90;

const absent = () => h("span.absent", "absent");
const amount = (value, unit, places) =>
  value == null ? absent() : `${number(value, places)} ${unit}`;
const conditions = (bits) => CONDITIONS.filter((_, bit) => (bits >> bit) & 1).join(", ") || "none";

function gauge(name, value, share, note, troubled) {
  const meter =
    Number.isFinite(share) && bar(Math.min(share, 1), troubled ? "var(--bad)" : "var(--accent)");
  return h(
    "li.card.gauge",
    h("h3.small.muted", name),
    h("p.reading", value),
    meter,
    note && h("p.small.muted", note),
  );
}

export function boardHealth(reading) {
  const {
    board,
    temperature_c: celsius,
    clock_mhz: clock,
    load_per_core: loads,
    throttle_bits: bits,
  } = reading;
  const { memory_used_mb: used, memory_available_mb: free } = reading;
  const load = loads?.length ? loads.reduce((sum, one) => sum + one) / loads.length : null;
  const share = (part, whole) => (part == null || !whole ? null : part / whole);
  const setting =
    board.configured_mhz &&
    (board.overclocked
      ? `Overclocked to ${number(board.configured_mhz)} from ${number(board.stock_mhz)}`
      : `Up to ${number(board.configured_mhz)} MHz`);
  return [
    h(
      "div",
      h("h2.section", board.model),
      h(
        "p.muted",
        [
          board.cores && `${board.cores} cores`,
          board.memory_mb && `${number(board.memory_mb / 1000, 1)} GB`,
        ]
          .filter(Boolean)
          .join(" · "),
      ),
    ),
    reading.under_powered &&
      notice(
        "bad",
        "The power supply is too weak.",
        "It slows the board, and can damage the SD card. Use the official supply.",
      ),
    reading.hot &&
      notice("bad", "The board is hot enough to slow down.", "Give it a heat sink or a fan."),
    h(
      "ul.gauges",
      gauge(
        "Temperature",
        amount(celsius, "°C", 1),
        share(celsius, HOTTEST_CELSIUS),
        celsius == null ? "No sensor answers" : board.raspberry_pi && "Slows from 80 °C",
        reading.hot,
      ),
      gauge(
        "Clock",
        amount(clock, "MHz"),
        share(clock, board.configured_mhz),
        setting || (clock == null && "No sensor answers"),
        reading.throttled,
      ),
      gauge(
        "Load",
        load === null ? absent() : `${number(load)}%`,
        share(load, 100),
        loads?.map((one) => `${number(one)}%`).join(" · "),
      ),
      gauge(
        "Memory",
        amount(used, "MB"),
        share(used, free == null ? null : used + free),
        free != null && `${number(free)} MB free`,
      ),
    ),
    h(
      ".card.spread",
      facts([
        ["Throttling now", bits == null ? absent() : conditions(bits)],
        ["Since boot", bits == null ? absent() : conditions(bits >> PAST)],
        ["Core voltage", amount(reading.core_volts, "V", 3)],
        ["Requested clock", amount(reading.requested_mhz, "MHz")],
        ["Swap in use", amount(reading.swap_used_mb, "MB")],
        ["Held in zram", amount(reading.zram_stored_mb, "MB")],
      ]),
    ),
  ];
}
