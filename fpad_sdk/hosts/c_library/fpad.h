/* Fingerprint presentation attack detection in the host's own process.
 *
 * libfpad runs the Python environment in which `fpad build-c` made it, which must stay where it is.
 * Every function may be called from any thread, and threads may share an engine.
 */
#ifndef FPAD_H
#define FPAD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FPAD_MAX_FINGERS 16

typedef enum {
    FPAD_DECISION_ERROR = 0, /* fpad_last_error() has the cause. */
    FPAD_DECISION_BONA_FIDE = 1,
    FPAD_DECISION_ATTACK = 2,
    FPAD_DECISION_NO_DECISION = 3
} fpad_decision;

/* Why there is no decision. A later release may add reasons. */
typedef enum {
    FPAD_REASON_NONE = 0,
    FPAD_REASON_NO_FINGER = 1,
    FPAD_REASON_POOR_CAPTURE = 2,
    FPAD_REASON_UNFAMILIAR_CAPTURE = 3,
    FPAD_REASON_SENSOR_NOT_ONBOARDED = 4,
    FPAD_REASON_SENSOR_NOT_VALIDATED = 5
} fpad_reason;

/* What the person can change, one bit each. A later release may add bits. */
typedef enum {
    FPAD_HINT_BLURRED = 1,
    FPAD_HINT_TOO_FAINT = 2,
    FPAD_HINT_TOO_DARK = 4,
    FPAD_HINT_TOO_LITTLE_AREA = 8,
    FPAD_HINT_OFF_THE_EDGE = 16
} fpad_hint;

/* One finger of a frame. Always 64 bytes. */
typedef struct {
    int32_t decision;            /* An fpad_decision. */
    int32_t reason;              /* An fpad_reason. */
    double score;                /* As in fpad_result. */
    int32_t x, y, width, height; /* Its box in the caller's pixels, from the top left. */
    uint8_t reserved[32];
} fpad_finger;

/* The answer for one capture. Always 1,280 bytes: new fields take reserved space, and read 0 where unknown.
 * A call overwrites all of it, so it needs no initialisation. After an error it is all zeros. */
typedef struct {
    int32_t decision;     /* An fpad_decision. */
    int32_t reason;       /* An fpad_reason. */
    double score;         /* From 0 to 1, higher is more live; -1 if nothing was scored. */
    double threshold;     /* The reader's. For the log: a score above it may still come with a reason. */
    uint32_t hints;       /* fpad_hint bits. */
    int32_t finger_count; /* The entries of `fingers` in use, left to right. */
    char model[72];       /* The hash of the model that scored it, as text. */
    int32_t frame;        /* Of a touch, the index of the frame to match, or -1 if none shows a finger. Otherwise 0. */
    uint8_t reserved[148];
    fpad_finger fingers[FPAD_MAX_FINGERS];
} fpad_result;

typedef struct fpad_engine fpad_engine;

/* Loads a .fpad file, or the starter model for NULL. Returns NULL on failure. The first call starts Python. */
fpad_engine *fpad_open(const char *model);

/* Scores 8-bit grey pixels, top row first, with `stride` bytes from one row's start to the next.
 * Returns 1 for bona fide and 0 for all else, errors included. `details` may be NULL. */
int fpad_is_live(fpad_engine *engine, const uint8_t *pixels, int width, int height, int stride,
                 const char *sensor, fpad_result *details);

/* The same for the bytes of an image file, an ISO record or the reader's raw frame. */
int fpad_is_live_encoded(fpad_engine *engine, const uint8_t *bytes, size_t length,
                         const char *sensor, fpad_result *details);

/* The same for one touch: `count` frames of one size, in the order in which the reader gave them.
 * Give the matcher frames[details->frame], and no other. */
int fpad_is_live_touch(fpad_engine *engine, const uint8_t *const *frames, int count, int width, int height, int stride,
                       const char *sensor, fpad_result *details);

/* The cause of this thread's last call's failure in UTF-8, or "" if it succeeded. Never NULL.
 * The thread's next call that opens or scores overwrites it. */
const char *fpad_last_error(void);

/* Frees an engine, after its last score. NULL and an engine that is closed already are ignored. */
void fpad_close(fpad_engine *engine);

#ifdef __cplusplus
}
#endif

#endif
