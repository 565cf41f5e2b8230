#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report.h"

/* A temporary is created and listed, or renamed and unlisted, in one hold of the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static output *temporaries;
static unsigned num_names_tried;

static void *await_signal(void *signals) {
    int number;
    if (sigwait(signals, &number) != 0)
        return NULL;
    pthread_mutex_lock(&lock);
    for (output *at = temporaries; at; at = at->next)
        unlink(at->temporary);
    /* Dying of the signal itself lets a shell stop its script. The lock is held to the end. */
    pthread_sigmask(SIG_UNBLOCK, signals, NULL);
    (void)raise(number);
    _exit(128 + number);
}

bool output_handle_signals(void) {
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    static sigset_t signals;
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals, endings[i]);
    }
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pthread_t thread;
    errno = pthread_create(&thread, NULL, await_signal, &signals);
    return errno ? report_errno("cannot start a thread") : pthread_detach(thread) == 0;
}

static bool is_stdout(const char *path) {
    struct stat file, out;
    return strcmp(path, "-") == 0 || (stat(path, &file) == 0 && fstat(STDOUT_FILENO, &out) == 0 &&
                                      file.st_dev == out.st_dev && file.st_ino == out.st_ino);
}

bool output_is_stream(const char *path) {
    struct stat file;
    return is_stdout(path) || (stat(path, &file) == 0 && !S_ISREG(file.st_mode));
}

/* Replaces the last part of `path`, or all of it if `name` is absolute. */
static bool replace_name(char path[PATH_MAX], const char *name) {
    const char *slash = strrchr(path, '/');
    size_t start = slash && *name != '/' ? (size_t)(slash - path) + 1 : 0;
    if (start + strlen(name) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(path + start, name, strlen(name) + 1);
    return true;
}

/* Unlike realpath(), this also follows a link to a file that does not exist yet. */
static bool follow_links(char path[PATH_MAX]) {
    for (int hops = 0; hops < 40; hops++) {
        char link[PATH_MAX + 1] = "";
        if (readlink(path, link, PATH_MAX) < 0)
            return errno == EINVAL || errno == ENOENT;
        if (!replace_name(path, link))
            return false;
    }
    errno = ELOOP;
    return false;
}

static int create_temporary(output *out, mode_t mode) {
    int fd = -1;
    pthread_mutex_lock(&lock);
    do {
        char name[64];
        (void)snprintf(name, sizeof name, ".weir-warp-%d-%u", getpid(), num_names_tried++);
        memcpy(out->temporary, out->target, PATH_MAX);
        if (replace_name(out->temporary, name))
            fd = open(out->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (fd < 0 && errno == EEXIST);
    if (fd >= 0) {
        out->next = temporaries;
        temporaries = out;
    } else {
        out->temporary[0] = '\0';
    }
    pthread_mutex_unlock(&lock);
    return fd;
}

static int open_replacement(output *out) {
    struct stat old;
    if (!replace_name(out->target, out->name) || !follow_links(out->target))
        return -1;
    if (stat(out->target, &old) != 0)
        return create_temporary(out, 0666);
    /* A rename would get past the old file's protection, and would drop its owner and mode. */
    int fd = access(out->target, W_OK) == 0 ? create_temporary(out, 0600) : -1;
    if (fd >= 0) {
        bool has_group =
            fchown(fd, old.st_uid, old.st_gid) == 0 || fchown(fd, (uid_t)-1, old.st_gid) == 0;
        fchmod(fd, old.st_mode & (has_group ? 0777 : 0707));
    }
    return fd;
}

static bool settle_temporary(output *out, bool is_complete) {
    pthread_mutex_lock(&lock);
    if (is_complete && rename(out->temporary, out->target) != 0)
        is_complete = report_errno(out->name);
    if (!is_complete)
        unlink(out->temporary);
    for (output **at = &temporaries; *at; at = &(*at)->next)
        if (*at == out) {
            *at = out->next;
            break;
        }
    pthread_mutex_unlock(&lock);
    return is_complete;
}

bool output_open(output *out, const char *path) {
    *out = (output){.name = strcmp(path, "-") == 0 ? "stdout" : path};
    int fd = is_stdout(path)          ? dup(STDOUT_FILENO)
             : output_is_stream(path) ? open(path, O_WRONLY | O_CLOEXEC)
                                      : open_replacement(out);
    out->file = fd < 0 ? NULL : fdopen(fd, "wb");
    if (out->file)
        return true;
    report_errno(out->name);
    if (fd >= 0)
        close(fd);
    return *out->temporary && settle_temporary(out, false);
}

bool output_close(output *out, bool is_complete) {
    /* A full disk may show only now, and the old file must not go before the new one is safe. */
    if (is_complete && *out->temporary && (fflush(out->file) != 0 || fsync(fileno(out->file)) != 0))
        is_complete = report_errno(out->name);
    if (fclose(out->file) != 0 && is_complete)
        is_complete = report_errno(out->name);
    return *out->temporary ? settle_temporary(out, is_complete) : is_complete;
}

bool output_check_image_path(const char *path) {
    return image_format_of(path) != IMAGE_UNKNOWN || output_is_stream(path) ||
           report("%s: the output must end in .png, .jpg, .webp or .tif, or be a folder", path);
}

image_format output_choose_format(const char *path) {
    image_format format = image_format_of(path);
    return format == IMAGE_UNKNOWN ? IMAGE_PNG : format;
}

bool output_image(const char *path, const image *source) {
    output out;
    image_error error;
    return output_open(&out, path) &&
           output_close(&out, image_write(out.file, source, output_choose_format(path), &error) ||
                                  report("%s: %s", path, error.text));
}
