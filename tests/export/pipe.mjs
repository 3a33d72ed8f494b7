// As pipe.c, in the folder of the export. With one size, it codes everything in one call.

import { readFileSync } from "node:fs";
import { Decoder, Encoder, FRAME_SAMPLES } from "./rtvq.mjs";

const [sampleRate, channels, effort, ...sizes] = process.argv.slice(3).map(Number);
const encodes = process.argv[2] === "encode";
const module = new WebAssembly.Module(readFileSync(new URL("rtvq.wasm", import.meta.url)));
const options = { sampleRate, channels, effort: ["fast", "default", "best"][effort] };
const coder = new (encodes ? Encoder : Decoder)(module, options);
const input = new (encodes ? Float32Array : Uint8Array)(new Uint8Array(readFileSync(0)).buffer);

const parts = [];
for (let at = 0, number = 0; ; number++) {
  const size = sizes[number % sizes.length];
  if (size === 0) {
    parts.push(coder.conceal());
    continue;
  }
  if (at === input.length) break;
  coder.frameBytes = size;
  const step = sizes.length === 1 ? input.length : encodes ? FRAME_SAMPLES * channels : size;
  const part = input.subarray(at, at += step);
  parts.push(encodes ? coder.encode(part) : coder.decode(part));
}
process.stdout.write(Buffer.concat(parts.map((part) => new Uint8Array(part.buffer))));
