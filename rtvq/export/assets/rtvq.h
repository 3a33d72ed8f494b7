/* rtvq: a real-time audio codec with 0.67 ms of delay. Format version 1.
 * Built for @MACHINE@.
 *
 * No function allocates, blocks or keeps state of its own. One thread at a time may use a coder.
 * Samples are interleaved floats, with full scale at 1.0. An encoder takes NaN and infinity as 0,
 * and clips at +12 dB. */

#ifndef RTVQ_H
#define RTVQ_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The digest of the tables that are built in. Both ends must have the same. */
#define RTVQ_PRESET "@PRESET@"

#define RTVQ_FRAME_SAMPLES 32 /* of each channel */
#define RTVQ_MAX_CHANNELS 64
#define RTVQ_MAX_FRAMES 65536 /* in one call */

/* A frame takes from 4 to 24 bytes for each channel: 48 to 288 kbit/s each, at 48 kHz. */
#define RTVQ_MIN_CHANNEL_BYTES 4
#define RTVQ_MAX_CHANNEL_BYTES 24

enum rtvq_effort { RTVQ_FAST, RTVQ_DEFAULT, RTVQ_BEST };

/* A call that fails changes nothing. */
enum rtvq_status {
    RTVQ_OK = 0,
    RTVQ_BAD_STATE = -1, /* not a coder of this kind that has been set up */
    RTVQ_NULL_BUFFER = -2,
    RTVQ_BAD_FRAMES = -3,
    RTVQ_BAD_FRAME_BYTES = -4
};

typedef struct rtvq_encoder rtvq_encoder;
typedef struct rtvq_decoder rtvq_decoder;

/* The bytes that a coder needs, or 0 if there cannot be so many channels. */
size_t rtvq_encoder_size(int channels);
size_t rtvq_decoder_size(int channels);

/* Start a stream in `size` bytes of `memory`, which may have any alignment and must not move.
 * Returns NULL if an argument is out of range, or the memory is too small. The sample rate is
 * 8000 to 192000. There is nothing to close: free the memory, or set it up again. */
rtvq_encoder *rtvq_setup_encoder(int sample_rate, int channels, enum rtvq_effort effort,
                                 void *memory, size_t size);
rtvq_decoder *rtvq_setup_decoder(int channels, void *memory, size_t size);

/* `pcm` holds frames * RTVQ_FRAME_SAMPLES * channels floats, and `payload` frames * frame_bytes
 * bytes. `frame_bytes` is for all channels together. It may change between any two frames, the
 * same two at both ends. Each returns an rtvq_status. */
int rtvq_encode(rtvq_encoder *encoder, const float *pcm, int frames, int frame_bytes,
                uint8_t *payload);
int rtvq_decode(rtvq_decoder *decoder, const uint8_t *payload, int frames, int frame_bytes,
                float *pcm);

/* Samples in place of lost frames. Damaged frames can decode to loud noise, so give packets a
 * checksum, and conceal those that fail it. */
int rtvq_conceal(rtvq_decoder *decoder, int frames, float *pcm);

#ifdef __cplusplus
}
#endif

#endif
