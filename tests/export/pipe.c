/* pipe encode|decode RATE CHANNELS EFFORT SIZE...: frames of these sizes in turn, from standard
 * input to standard output. A decoder conceals a frame for each size of 0. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rtvq.h"

static float pcm[RTVQ_FRAME_SAMPLES * RTVQ_MAX_CHANNELS];
static uint8_t frame[RTVQ_MAX_CHANNEL_BYTES * RTVQ_MAX_CHANNELS];

int main(int count, char **words) {
    int encodes = !strcmp(words[1], "encode"), channels = atoi(words[3]), status = 0;
    size_t samples = sizeof(float) * RTVQ_FRAME_SAMPLES * channels;
    size_t size = encodes ? rtvq_encoder_size(channels) : rtvq_decoder_size(channels);
    /* The memory is dirty and unaligned, and lies between bytes that must not change. */
    char *memory = memset(malloc(size + 65), 0x5a, size + 65);
    void *coder = encodes
        ? (void *)rtvq_setup_encoder(atoi(words[2]), channels, atoi(words[4]), memory + 1, size)
        : (void *)rtvq_setup_decoder(channels, memory + 1, size);
    for (int number = 0; !status; number++) {
        int bytes = atoi(words[5 + number % (count - 5)]);
        if (encodes) {
            if (!fread(pcm, samples, 1, stdin)) break;
            status = rtvq_encode(coder, pcm, 1, bytes, frame);
            fwrite(frame, bytes, 1, stdout);
        } else {
            if (bytes && !fread(frame, bytes, 1, stdin)) break;
            status = bytes ? rtvq_decode(coder, frame, 1, bytes, pcm) : rtvq_conceal(coder, 1, pcm);
            fwrite(pcm, samples, 1, stdout);
        }
    }
    for (size_t at = size + 1; at < size + 65; at++) status |= memory[at] != 0x5a;
    return status || memory[0] != 0x5a;
}
