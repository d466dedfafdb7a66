/* A host that loads libfpad as Java and .NET do: c_host LIBRARY SCENARIO [FILE...]. A failed check aborts it. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <fpad.h>

#define CALL(name) ((__typeof__(name) *)dlsym(library, #name))

static void *library;
static struct { uint8_t bytes[1 << 20]; size_t length; } files[2];

static int score(fpad_engine *engine, int file) {
    fpad_result result;
    int live = CALL(fpad_is_live_encoded)(engine, files[file].bytes, files[file].length, "virtual", &result);
    assert(live == (result.decision == FPAD_DECISION_BONA_FIDE));
    return result.decision;
}

static fpad_engine *open_starter(void) {
    fpad_engine *engine = CALL(fpad_open)(NULL);
    if (!engine) {
        assert(score(NULL, 0) == FPAD_DECISION_ERROR && !CALL(fpad_open)(NULL));
        printf("%s\n", CALL(fpad_last_error)());
        exit(3);
    }
    return engine;
}

/* The files are a live capture and a spoof. The threads race to start Python, and the first one's engine is shared. */
static fpad_engine *shared;
static void *work(void *number) {
    fpad_engine *own = open_starter();
    __sync_bool_compare_and_swap(&shared, NULL, own);
    char sensor[32];
    sprintf(sensor, "unknown-%ld'", (long)number);
    for (int round = 0; round < 10; round++) {
        assert(!CALL(fpad_is_live_encoded)(own, files[0].bytes, files[0].length, sensor, NULL));
        usleep(100);
        assert(strstr(CALL(fpad_last_error)(), sensor));
        assert(score(shared, 0) == FPAD_DECISION_BONA_FIDE && score(shared, 1) == FPAD_DECISION_ATTACK);
        assert(!*CALL(fpad_last_error)());
    }
    if (own != shared) CALL(fpad_close)(own);
    return NULL;
}

static void threads(size_t stack) {
    pthread_t ids[8];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    assert(!pthread_attr_setstacksize(&attributes, stack));
    for (long i = 0; i < 8; i++) assert(!pthread_create(&ids[i], &attributes, work, (void *)i));
    for (int i = 0; i < 8; i++) pthread_join(ids[i], NULL);
    assert(score(shared, 0) == FPAD_DECISION_BONA_FIDE); /* The thread that started Python has ended. */
}

static void coroutine(void) {
    static char stack[64 << 10];
    ucontext_t caller, own;
    getcontext(&own);
    own.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    own.uc_link = &caller;
    makecontext(&own, (void (*)(void))work, 1, 0L);
    swapcontext(&caller, &own);
    assert(shared);
}

static void process_state(void) {
    struct sigaction before[32], after;
    for (int number = 1; number < 32; number++) sigaction(number, NULL, &before[number]);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    int traps = fegetexcept();

    assert(score(open_starter(), 0) == FPAD_DECISION_BONA_FIDE);

    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        sigaction(number, NULL, &after);
        assert(after.sa_handler == before[number].sa_handler && !sigismember(&blocked, number));
    }
    assert(!strcmp(setlocale(LC_ALL, NULL), "C") && fegetexcept() == traps);
    assert(!getenv("LC_CTYPE") && !getenv("LD_LIBRARY_PATH"));
}

static void unloaded(const char *path) {
    CALL(fpad_close)(open_starter());
    dlclose(library);
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    assert(score(open_starter(), 0) == FPAD_DECISION_BONA_FIDE);
}

static void forks(void) {
    int status;
    if (!fork()) _exit(score(open_starter(), 0));
    assert(wait(&status) > 0 && WEXITSTATUS(status) == FPAD_DECISION_BONA_FIDE);
    fpad_engine *engine = open_starter();
    if (!fork()) _exit(score(engine, 0) == FPAD_DECISION_ERROR && strstr(CALL(fpad_last_error)(), "forked"));
    assert(wait(&status) > 0 && WEXITSTATUS(status) == 1);
    assert(score(engine, 0) == FPAD_DECISION_BONA_FIDE);
}

/* Prints the two files' decisions and the last error. */
static void decisions(void) {
    fpad_engine *engine = open_starter();
    printf("%d ", score(engine, 0));
    printf("%d ", score(engine, 1));
    puts(CALL(fpad_last_error)());
}

int main(int argc, char **argv) {
    library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    assert(library);
    for (int i = 3; i < argc; i++)
        files[i - 3].length = fread(files[i - 3].bytes, 1, sizeof files[0].bytes, fopen(argv[i], "rb"));
    if (!strcmp(argv[2], "threads")) threads(8 << 20);
    else if (!strcmp(argv[2], "1 MB stacks")) threads(1 << 20);
    else if (!strcmp(argv[2], "128 KB stacks")) threads(128 << 10);
    else if (!strcmp(argv[2], "coroutine")) coroutine();
    else if (!strcmp(argv[2], "process state")) process_state();
    else if (!strcmp(argv[2], "unloaded")) unloaded(argv[1]);
    else if (!strcmp(argv[2], "forks")) forks();
    else decisions();
    return 0;
}
