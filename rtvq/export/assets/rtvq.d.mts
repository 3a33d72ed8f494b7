/** The samples of each channel in a frame. */
export const FRAME_SAMPLES: 32;
/** The digest of the tables that are built in. Both ends must have the same. */
export const PRESET: string;

export interface Format {
  /** 8000 to 192000; 48000 by default. */
  sampleRate?: number;
  /** 1 to 64; 1 by default. */
  channels?: number;
  /** In bit/s for all channels, rounded down to whole bytes a frame: 1 to 6 bits a sample, and 3 by default. */
  bitrate?: number;
}

declare class Coder {
  readonly sampleRate: number;
  readonly channels: number;
  /** It can be set between any two frames, the same two at both ends. */
  bitrate: number;
  /** The bit rate in other terms. It can be set too. */
  frameBytes: number;
  /** Go back to the start of a stream. */
  reset(): void;
}

/** Samples are interleaved, with full scale at 1.0. `out` must be just the result's length. */
export class Encoder extends Coder {
  constructor(module: WebAssembly.Module, options?: Format & { effort?: "fast" | "default" | "best" });
  /** Whole frames of samples to their bytes. */
  encode(pcm: Float32Array, out?: Uint8Array): Uint8Array;
}

export class Decoder extends Coder {
  constructor(module: WebAssembly.Module, options?: Format);
  /** Whole frames of bytes to their samples. */
  decode(payload: Uint8Array, out?: Float32Array): Float32Array;
  /** Samples in place of lost frames; one by default. */
  conceal(frames?: number, out?: Float32Array): Float32Array;
}

export {};
