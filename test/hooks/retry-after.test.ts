import fc from "fast-check";
import { afterAll, expect, test, vi } from "vitest";
import { retryAfter } from "../../src/hooks/steps/http.ts";

// A date must not be read in the controller's own zone.
vi.stubEnv("TZ", "Asia/Tokyo");
afterAll(() => vi.unstubAllEnvs());

const clamped = (ms) => Math.min(Math.max(ms, 1000), 3_600_000);
const times = fc.integer({ min: Date.UTC(2020, 0) / 1000, max: Date.UTC(2045, 0) / 1000 }).map((time) => time * 1000);
const blanks = fc.constantFrom("", " ", "\t");

/** The three formats that RFC 9110 has a recipient accept. */
function httpDates(date) {
  const [weekday, day, month, year, time] = date.toUTCString().split(/,? /);
  const longWeekday = date.toLocaleDateString("en", { weekday: "long", timeZone: "UTC" });
  return [
    date.toUTCString(),
    `${longWeekday}, ${day}-${month}-${year.slice(2)} ${time} GMT`,
    `${weekday} ${month} ${day.replace(/^0/, " ")} ${time} ${year}`,
  ];
}

test("seconds are honoured from a second to an hour", () => {
  const seconds = fc.oneof(fc.nat(4000), fc.bigInt({ min: 0n, max: 10n ** 400n }));
  fc.assert(
    fc.property(seconds, blanks, times, (seconds, blank, now) => {
      expect(retryAfter(`${blank}${seconds}${blank}`, now)).toBe(clamped(Number(seconds) * 1000));
    }),
  );
});

test("so is a date, in each of HTTP's formats", () => {
  fc.assert(
    fc.property(times, fc.integer({ min: -4000, max: 4000 }), (now, seconds) => {
      for (const text of httpDates(new Date(now + seconds * 1000)))
        expect(retryAfter(text, now), text).toBe(clamped(seconds * 1000));
    }),
  );
});

test("a number that is not whole seconds is no date either", () => {
  const almost = fc.tuple(fc.nat(9999), fc.nat(99)).chain(([a, b]) => fc.constantFrom(`${a}.${b}`, `-${a}`, `in ${a}`));
  fc.assert(fc.property(almost, times, (text, now) => retryAfter(text, now) === undefined));
});

test("any header gives a delay within the limits, or none", () => {
  const pieces = fc.string({ unit: fc.constantFrom("Mon", "Jan", "GMT", "2030", ..."019 ,:-+e") });
  fc.assert(
    fc.property(fc.oneof(pieces, fc.string(), fc.array(fc.string()), fc.constant(undefined)), times, (header, now) => {
      const delay = retryAfter(header, now) ?? 1000;
      return delay >= 1000 && delay <= 3_600_000;
    }),
  );
});
