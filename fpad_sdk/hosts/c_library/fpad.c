/* libfpad's entry points. They start Python and shield the host from it; calls.py does the rest.
 *
 * cffi puts this text into the module that it generates, after Python.h. build.py defines FPAD_PYTHON, the path of
 * the environment's interpreter.
 */
#include <dlfcn.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include "fpad.h"
#pragma GCC visibility pop

_Static_assert(sizeof(fpad_finger) == 64 && sizeof(fpad_result) == 1280, "Compiled hosts rely on these sizes.");

#define REBUILD "Run `fpad doctor` in its Python environment, then `fpad build-c` again."

/* Python and its libraries overrun a small stack. With less room than the first, a call gets a thread of the second. */
enum { LEAST_STACK = 768 << 10, OWN_STACK = 8 << 20 };

/* cffi defines these further down. */
static int cffi_start_python(void);
static uintptr_t open_engine(const char *);
static int score_pixels(uintptr_t, const uint8_t *, int, int, int, const char *, fpad_result *);
static int score_encoded(uintptr_t, const uint8_t *, size_t, const char *, fpad_result *);
static int score_touch(uintptr_t, const uint8_t *const *, int, int, int, int, const char *, fpad_result *);
static void close_engine(uintptr_t);

static _Thread_local char last_error[2048];
static char start_error[sizeof last_error];
static pthread_once_t start_once = PTHREAD_ONCE_INIT;
static int forked;

static void set_error(const char *text) {
    size_t length = strnlen(text, sizeof last_error - 1);
    while (length && (text[length] & 0xC0) == 0x80) length--; /* Cut between UTF-8 characters. */
    memcpy(last_error, text, length);
    last_error[length] = '\0';
}

static void start_failed(const char *cause) {
    snprintf(start_error, sizeof start_error, "libfpad can't start %s: %.1000s. " REBUILD, FPAD_PYTHON, cause);
}

static void note_fork(void) { forked = 1; }

/* Not left to cffi, whose Py_InitializeEx reads PYTHONHOME, sets the locale, and exits on failure. */
static PyStatus initialise(void) {
    PyPreConfig preconfig;
    PyPreConfig_InitIsolatedConfig(&preconfig);
    preconfig.utf8_mode = 1;
    PyStatus status = Py_PreInitialize(&preconfig);
    if (PyStatus_Exception(status)) return status;

    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    /* From this, Python finds the virtual environment. The decoders' child processes run it too. */
    status = PyConfig_SetBytesString(&config, &config.executable, FPAD_PYTHON);
    if (!PyStatus_Exception(status)) status = Py_InitializeFromConfig(&config);
    PyConfig_Clear(&config);
    return status;
}

static const char *start_interpreter(void) {
    /* Without its executable, Python would silently take the system's packages. */
    if (access(FPAD_PYTHON, F_OK) != 0) return "the environment was moved or deleted";

    /* Extension modules look for libpython's symbols in the global scope, where RTLD_LOCAL does not put them. */
    Dl_info libpython;
    if (!dladdr(PyLong_Type.tp_name, &libpython) || !dlopen(libpython.dli_fname, RTLD_NOW | RTLD_GLOBAL))
        return "libpython's symbols can't be shared";

    struct sigaction interrupt;
    sigaction(SIGINT, NULL, &interrupt);
    PyStatus status = initialise();
    if (PyStatus_Exception(status)) return status.err_msg ? status.err_msg : "it asked to exit";
    /* The first import of this module takes over SIGINT, whatever the configuration says. */
    Py_XDECREF(PyImport_ImportModule("_signal"));
    sigaction(SIGINT, &interrupt, NULL);
    PyEval_SaveThread();
    pthread_atfork(NULL, NULL, note_fork);
    return NULL;
}

static int start_cffi(void) {
    PyGILState_STATE state = PyGILState_Ensure();
    int started = cffi_start_python() == 0;
    PyGILState_Release(state);
    return started;
}

static void start(void) {
    const char *cause = NULL;
    if (Py_Version >> 16 != PY_VERSION_HEX >> 16)
        cause = "this process holds another version of Python";
    else if (!Py_IsInitialized())
        cause = start_interpreter();
    if (!cause && !start_cffi()) cause = "cffi can't be imported";
    if (cause) start_failed(cause);
}

/* One call into Python, with its answer. An engine is a number that is never used twice, so a stale or wild pointer
 * is an error and is never followed. */
typedef struct {
    enum { OPEN, PIXELS, ENCODED, TOUCH, CLOSE } kind;
    uintptr_t engine;
    const char *name; /* The model's path, or the reader's id. */
    const void *data;
    size_t length;
    int count, width, height, stride, scored;
    fpad_result result;
    char *error; /* The calling thread's last error. */
} call;

static void *call_python(void *argument) {
    call *c = argument;
    pthread_once(&start_once, start);
    set_error(start_error);
    if (!start_error[0]) switch (c->kind) {
        case OPEN: c->engine = open_engine(c->name); break;
        case PIXELS: c->scored = score_pixels(c->engine, c->data, c->width, c->height, c->stride, c->name, &c->result); break;
        case ENCODED: c->scored = score_encoded(c->engine, c->data, c->length, c->name, &c->result); break;
        case TOUCH:
            c->scored = score_touch(c->engine, c->data, c->count, c->width, c->height, c->stride, c->name, &c->result);
            break;
        case CLOSE: close_engine(c->engine); break;
    }
    if (c->error != last_error) strcpy(c->error, last_error);
    return NULL;
}

/* False on a coroutine's stack too, which lies outside the thread's. */
static int stack_has_room(void) {
    static _Thread_local void *lowest;
    static _Thread_local size_t size;
    pthread_attr_t attributes;
    if (!size && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &lowest, &size);
        pthread_attr_destroy(&attributes);
    }
    uintptr_t room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
    return room >= LEAST_STACK && room <= size;
}

/* The thread inherits the caller's signal mask and floating-point settings. */
static void call_on_own_stack(call *c) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, OWN_STACK);
    if (pthread_create(&thread, &attributes, call_python, c) == 0)
        pthread_join(thread, NULL);
    else
        set_error("This thread's stack is too small, and no other thread can start. Call from one with 1 MB or more.");
    pthread_attr_destroy(&attributes);
}

/* Makes the call, and returns whether it scored a capture as bona fide. */
static int perform(call *c, fpad_result *details) {
    /* Python assumes what a C host need not provide: that SIGPIPE, as from a crashed decoder, is harmless; that
     * floating-point exceptions don't trap; and that no thread is cancelled while it holds the GIL. */
    sigset_t broken_pipe, signals;
    fenv_t floats;
    int cancellation;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &signals);
    fegetenv(&floats);
    fesetenv(FE_DFL_ENV);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);

    c->error = last_error;
    if (forked) /* The child has copies of locks that other threads held, and the parent's pipes to the decoders. */
        set_error("This process was forked after fpad_open. Call fpad_open first in the child, not in the parent.");
    else if (stack_has_room())
        call_python(c);
    else
        call_on_own_stack(c);

    if (!sigismember(&signals, SIGPIPE)) sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &signals, NULL);
    fesetenv(&floats);
    pthread_setcancelstate(cancellation, NULL);
    if (details) *details = c->scored ? c->result : (fpad_result){0};
    return c->scored && c->result.decision == FPAD_DECISION_BONA_FIDE;
}

fpad_engine *fpad_open(const char *model) {
    call c = {OPEN, .name = model};
    perform(&c, NULL);
    return (fpad_engine *)c.engine;
}

int fpad_is_live(fpad_engine *engine, const uint8_t *pixels, int width, int height, int stride,
                 const char *sensor, fpad_result *details) {
    call c = {PIXELS, (uintptr_t)engine, sensor, pixels, .width = width, .height = height, .stride = stride};
    return perform(&c, details);
}

int fpad_is_live_encoded(fpad_engine *engine, const uint8_t *bytes, size_t length,
                         const char *sensor, fpad_result *details) {
    call c = {ENCODED, (uintptr_t)engine, sensor, bytes, .length = length};
    return perform(&c, details);
}

int fpad_is_live_touch(fpad_engine *engine, const uint8_t *const *frames, int count, int width, int height, int stride,
                       const char *sensor, fpad_result *details) {
    call c = {TOUCH, (uintptr_t)engine, sensor, frames, .count = count, .width = width, .height = height, .stride = stride};
    return perform(&c, details);
}

const char *fpad_last_error(void) { return last_error; }

void fpad_close(fpad_engine *engine) {
    if (!engine) return;
    /* Clean-up code often closes before it reports, so the last error stays. */
    char error[sizeof last_error];
    strcpy(error, last_error);
    perform(&(call){CLOSE, (uintptr_t)engine}, NULL);
    set_error(error);
}
