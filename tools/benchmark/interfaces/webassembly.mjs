// Prints each codec's speeds to encode and to decode, for one channel, a packet a call.

import { readFileSync } from "node:fs";
import * as evan from "@evan/opus/wasm/index.mjs";
import * as libopus from "libopus-wasm";
import * as rtvq from "./rtvq.mjs";

const channels = 2, sampleRate = 48000, bitrate = 1000 * channels * process.argv[2];
const ROUNDS = 3, OPUS_PACKET = 120;
const floats = new Float32Array(new Uint8Array(readFileSync("stereo.raw")).buffer);
const integers = Int16Array.from(floats, (x) => Math.min(32768 * x, 32767));
const module = new WebAssembly.Module(readFileSync("rtvq.wasm"));

// Each gives its samples, how many go in a packet, and its two functions.
const codecs = {
  async rtvq() {
    const format = { sampleRate, channels, bitrate };
    const encoder = new rtvq.Encoder(module, format), decoder = new rtvq.Decoder(module, format);
    const out = new Float32Array(128 * channels);
    return [floats, 128, (pcm) => encoder.encode(pcm), (packet) => decoder.decode(packet, out)];
  },
  async "libopus-wasm"() {
    const encoder = await libopus.createEncoder({
      sampleRate, channels, bitrate, frameSize: OPUS_PACKET, vbr: false, complexity: 10,
      application: libopus.Application.RestrictedLowDelay,
    });
    const decoder = await libopus.createDecoder({ sampleRate, channels });
    return [floats, OPUS_PACKET, (pcm) => encoder.encodeFloat(pcm), (packet) => decoder.decodeFloat(packet)];
  },
  async "@evan/opus"() {
    const encoder = new evan.Encoder({ channels, application: "restricted_lowdelay" });
    Object.assign(encoder, { bitrate, vbr: false, complexity: 10 });
    const decoder = new evan.Decoder({ channels });
    return [integers, OPUS_PACKET, (pcm) => encoder.encode(pcm), (packet) => decoder.decode(packet)];
  },
};

function speed(job) {
  const start = performance.now();
  job();
  return 1000 * floats.length / sampleRate / (performance.now() - start);
}

const best = {};
for (let round = 0; round < ROUNDS; round++) {
  for (const [name, open] of Object.entries(codecs)) {
    const [samples, packet, encode, decode] = await open(), size = packet * channels;
    const parts = Array.from({ length: samples.length / size }, (_, n) => samples.subarray(n * size, (n + 1) * size));
    let packets;
    const speeds = [speed(() => { packets = parts.map(encode); }), speed(() => packets.forEach(decode))];
    best[name] = speeds.map((value, place) => Math.max(value, best[name]?.[place] ?? 0));
  }
}
console.log(JSON.stringify(best));
