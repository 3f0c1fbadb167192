// The floor for any adapter in Node: parses and prints each SSE frame on stdin, once it is warm.
// Prints the median nanoseconds for a frame.
import assert from "node:assert/strict";
import { text } from "node:stream/consumers";

const WARM_UP = 20;
const ROUNDS = 100;

const stream = await text(process.stdin);
const frames = stream.trimEnd().split("\n\n").map((frame) => frame.slice("data: ".length));
const length = frames.reduce((sum, frame) => sum + frame.length, 0);

const samples = [];
for (let round = 0; round < WARM_UP + ROUNDS; round++) {
  let printed = 0;
  const start = performance.now();
  for (const frame of frames) printed += JSON.stringify(JSON.parse(frame)).length;
  if (round >= WARM_UP) samples.push(performance.now() - start);
  assert.equal(printed, length);
}
samples.sort((first, second) => first - second);
console.log((samples[ROUNDS / 2] * 1e6) / frames.length);
