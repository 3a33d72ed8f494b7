// Stereo through the codec, in packets of 64 samples, of which some can be dropped.

import { Decoder, Encoder, FRAME_SAMPLES } from "./rtvq.mjs";

const CHANNELS = 2, FRAMES = 2, PACKET = FRAMES * FRAME_SAMPLES;
const FADE = 1 / 480; // for each sample, so that a switch makes no click
const REPORTING = 200; // packets

registerProcessor("rtvq", class extends AudioWorkletProcessor {
  pcm = new Float32Array(PACKET * CHANNELS);
  counts = { packets: 0, lost: 0, signal: 0, noise: 0 };
  share = 0; // of the original in the output

  constructor({ processorOptions: { module, settings } }) {
    super();
    this.encoder = new Encoder(module, { sampleRate, channels: CHANNELS });
    this.decoder = new Decoder(module, { sampleRate, channels: CHANNELS });
    this.port.onmessage = ({ data }) => this.change(data);
    this.change(settings);
  }

  change(settings) {
    this.settings = settings;
    this.encoder.bitrate = this.decoder.bitrate = 1000 * settings.kbps * CHANNELS;
    this.payload = new Uint8Array(FRAMES * this.encoder.frameBytes);
  }

  process([input], [output]) {
    for (let at = 0; input.length && at < input[0].length; at += PACKET) {
      this.code(input, at);
      this.play(input, output, at);
    }
    return true;
  }

  code(input, at) {
    for (let i = 0; i < this.pcm.length; i++) this.pcm[i] = input[i & 1][at + (i >> 1)];
    this.encoder.encode(this.pcm, this.payload);
    if (100 * Math.random() < this.settings.loss) {
      this.decoder.conceal(FRAMES, this.pcm);
      this.counts.lost++;
    } else {
      this.decoder.decode(this.payload, this.pcm);
    }
  }

  play(input, output, at) {
    const { counts } = this, step = this.settings.original ? FADE : -FADE;
    for (let n = 0; n < PACKET; n++) {
      this.share = Math.min(Math.max(this.share + step, 0), 1);
      for (let channel = 0; channel < CHANNELS; channel++) {
        const original = input[channel][at + n];
        const error = (this.pcm[n * CHANNELS + channel] - original) * (1 - this.share);
        output[channel][at + n] = original + error;
        counts.signal += original * original;
        counts.noise += error * error;
      }
    }
    if (++counts.packets % REPORTING === 0) {
      this.port.postMessage(counts);
      counts.signal = counts.noise = 0;
    }
  }
});
