// rtvq: a real-time audio codec with 0.67 ms of delay. rtvq.d.mts describes this module.

export const FRAME_SAMPLES = 32;
export const PRESET = "@PRESET@";

const EFFORTS = ["fast", "default", "best"];
const BATCH = 256; // frames that the buffers in WebAssembly's memory hold
const LEAST_BYTES = 4, USUAL_BYTES = 12, MOST_BYTES = 24; // in a frame, for each channel
const PAGE = 65536;

function whole(name, value, least, most) {
  if (!Number.isInteger(value) || value < least || value > most) {
    throw new RangeError(`${name} must be a whole number from ${least} to ${most}, not ${value}`);
  }
  return value;
}

function framesIn(name, array, Type, size) {
  if (!(array instanceof Type)) throw new TypeError(`${name} must be a ${Type.name}`);
  if (array.length % size) {
    throw new RangeError(`${name} must be whole frames of ${size}, not ${array.length} long`);
  }
  return array.length / size;
}

function output(out, Type, length) {
  if (out === undefined) return new Type(length);
  if (!(out instanceof Type)) throw new TypeError(`out must be a ${Type.name}`);
  if (out.length !== length) throw new RangeError(`out must be ${length} long, not ${out.length}`);
  return out;
}

/** The part of an array of `frames` that a batch takes. A whole array needs no new view. */
function part(array, frames, first) {
  const size = array.length / frames;
  return frames <= BATCH ? array : array.subarray(first * size, (first + BATCH) * size);
}

/** Each coder has an instance to itself, so the garbage collector frees it. */
class Coder {
  #sampleRate; #channels; #frameBytes;
  _pcm = null; _payload = null; // views of the buffers

  constructor(module, { sampleRate = 48000, channels = 1, bitrate, effort, ...others }, role) {
    for (const name in others) throw new TypeError(`there is no option ${name}`);
    if (!(module instanceof WebAssembly.Module)) {
      throw new TypeError("the first argument must be rtvq.wasm, as a WebAssembly.Module");
    }
    this.#sampleRate = whole("sampleRate", sampleRate, 8000, 192000);
    this.#channels = whole("channels", channels, 1, 64);
    this.#frameBytes = USUAL_BYTES * channels;
    if (bitrate !== undefined) this.bitrate = bitrate;
    this._wasm = new WebAssembly.Instance(module).exports;
    this._size = this._wasm[`rtvq_${role}_size`](channels);
    this._pcmAt = this._wasm.__heap_base.value;
    this._payloadAt = this._pcmAt + BATCH * 4 * FRAME_SAMPLES * channels;
    this._stateAt = this._payloadAt + BATCH * MOST_BYTES * channels;
    const memory = this._wasm.memory;
    memory.grow(Math.ceil((this._stateAt + this._size - memory.buffer.byteLength) / PAGE));
  }

  get sampleRate() { return this.#sampleRate; }
  get channels() { return this.#channels; }
  get frameBytes() { return this.#frameBytes; }
  get bitrate() { return this.#frameBytes * 8 * this.#sampleRate / FRAME_SAMPLES; }

  set frameBytes(size) {
    const channels = this.#channels;
    this.#frameBytes = whole("frameBytes", size, LEAST_BYTES * channels, MOST_BYTES * channels);
  }

  set bitrate(bitrate) {
    const step = 8 * this.#sampleRate / FRAME_SAMPLES;
    const size = Math.floor(bitrate / step);
    const least = LEAST_BYTES * this.#channels, most = MOST_BYTES * this.#channels;
    if (!(size >= least && size <= most)) {
      throw new RangeError(`bitrate must be ${least * step} to ${most * step}, not ${bitrate}`);
    }
    this.#frameBytes = size;
  }

  /** Fit the views to a batch. They are kept, so calls of one size allocate nothing. */
  _batch(left) {
    const frames = Math.min(left, BATCH), buffer = this._wasm.memory.buffer;
    const samples = frames * FRAME_SAMPLES * this.#channels, bytes = frames * this.#frameBytes;
    if (this._pcm?.length !== samples) this._pcm = new Float32Array(buffer, this._pcmAt, samples);
    if (this._payload?.length !== bytes) this._payload = new Uint8Array(buffer, this._payloadAt, bytes);
    return frames;
  }
}

export class Encoder extends Coder {
  #effort;

  constructor(module, options = {}) {
    super(module, options, "encoder");
    this.#effort = EFFORTS.indexOf(options.effort ?? "default");
    if (this.#effort < 0) {
      throw new RangeError(`effort must be one of ${EFFORTS.join(", ")}, not ${options.effort}`);
    }
    this.reset();
    Object.seal(this); // so that a mistyped setting throws
  }

  reset() {
    this._state = this._wasm.rtvq_setup_encoder(
      this.sampleRate, this.channels, this.#effort, this._stateAt, this._size);
  }

  encode(pcm, out) {
    const frames = framesIn("pcm", pcm, Float32Array, FRAME_SAMPLES * this.channels);
    out = output(out, Uint8Array, frames * this.frameBytes);
    for (let first = 0; first < frames; first += BATCH) {
      const count = this._batch(frames - first);
      this._pcm.set(part(pcm, frames, first));
      this._wasm.rtvq_encode(this._state, this._pcmAt, count, this.frameBytes, this._payloadAt);
      out.set(this._payload, first * this.frameBytes);
    }
    return out;
  }
}

export class Decoder extends Coder {
  constructor(module, options = {}) {
    super(module, options, "decoder");
    this.reset();
    Object.seal(this); // so that a mistyped setting throws
  }

  reset() {
    this._state = this._wasm.rtvq_setup_decoder(this.channels, this._stateAt, this._size);
  }

  decode(payload, out) {
    return this.#play(framesIn("payload", payload, Uint8Array, this.frameBytes), payload, out);
  }

  conceal(frames = 1, out) {
    return this.#play(whole("frames", frames, 0, 2 ** 24), null, out);
  }

  #play(frames, payload, out) {
    const samples = FRAME_SAMPLES * this.channels;
    out = output(out, Float32Array, frames * samples);
    for (let first = 0; first < frames; first += BATCH) {
      const count = this._batch(frames - first);
      if (payload) {
        this._payload.set(part(payload, frames, first));
        this._wasm.rtvq_decode(this._state, this._payloadAt, count, this.frameBytes, this._pcmAt);
      } else {
        this._wasm.rtvq_conceal(this._state, count, this._pcmAt);
      }
      out.set(this._pcm, first * samples);
    }
    return out;
  }
}
