/* A file is named after its key and holds the binary, then a checksum of both. It is written under
 * a longer name and then renamed. It is never synced: what a crash damages fails the checksum. */
#include "engine/cache/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#include <uv.h>
#include <xxhash.h>

#define SUFFIX ".kernel"
#define KEY_DIGITS (2 * DISK_KEY_BYTES)

struct file_name {
    char text[KEY_DIGITS + sizeof SUFFIX ".ffffffff.ffffffffffffffff"];
};

struct cached_file {
    struct file_name name;
    struct timespec used;
    size_t size_bytes;
};

/* A sweep comes when this much has been written, and no file is larger. */
static size_t sweep_interval_bytes(const struct disk_cache *disk)
{
    return disk->max_bytes / 32;
}

static size_t space_taken(size_t file_bytes)
{
    return ROUND_UP(file_bytes, DISK_BLOCK_BYTES);
}

/* Returns a descriptor, or -1 with errno set. */
static int make_directory(const char *path)
{
    char parent[PATH_MAX];
    for (const char *end = path; (end = strchr(end, '/')); end++) {
        snprintf(parent, sizeof parent, "%.*s", (int)(end - path), path);
        mkdir(parent, S_IRWXU); /* A failure that matters shows below. */
    }
    if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
        return -1;
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Why the directory cannot be used, or NULL. */
static const char *find_flaw(int directory)
{
    struct stat status;
    if (directory < 0 || fstat(directory, &status) != 0)
        return strerror(errno);
    if (status.st_uid != geteuid())
        return "it belongs to another user";
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return "other users can write to it";
    return NULL;
}

fw_status disk_cache_open(struct disk_cache *disk, const char *path, size_t max_bytes,
                          fw_error *error)
{
    const int directory = make_directory(path);
    const char *flaw = find_flaw(directory);
    if (flaw) {
        if (directory >= 0)
            close(directory);
        return error_set(error, FW_INVALID_ARGUMENT, "cannot keep kernels in %s: %s",
                         quote(span_of(path)).text, flaw);
    }
    *disk = (struct disk_cache){.directory = directory, .max_bytes = max_bytes};
    disk->unswept_bytes = sweep_interval_bytes(disk); /* What earlier runs left is unknown. */
    return FW_OK;
}

void disk_cache_close(struct disk_cache *disk)
{
    close(disk->directory);
}

static struct file_name name_for(const unsigned char *key)
{
    struct file_name name;
    for (size_t i = 0; i < DISK_KEY_BYTES; i++)
        sprintf(name.text + 2 * i, "%02x", key[i]);
    memcpy(name.text + KEY_DIGITS, SUFFIX, sizeof SUFFIX);
    return name;
}

/* Also true of a temporary file, so that one left by a crash is swept in its turn. */
static bool is_ours(const char *name)
{
    return strspn(name, "0123456789abcdef") == KEY_DIGITS &&
           strncmp(name + KEY_DIGITS, SUFFIX, strlen(SUFFIX)) == 0 &&
           strlen(name) < sizeof(struct file_name);
}

static XXH128_hash_t checksum_of(const void *key, struct span binary)
{
    return XXH3_128bits_withSeed(binary.bytes, binary.size, XXH3_64bits(key, DISK_KEY_BYTES));
}

static bool read_checked(const struct disk_cache *disk, int file, const void *key,
                         struct buffer *binary)
{
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    const size_t file_bytes = (size_t)status.st_size;
    if (file_bytes <= sizeof(XXH128_hash_t) || file_bytes > sweep_interval_bytes(disk))
        return false;

    char *bytes = buffer_reserve(binary, file_bytes);
    if (!bytes || read(file, bytes, file_bytes) != status.st_size)
        return false;
    binary->size = file_bytes - sizeof(XXH128_hash_t);
    const XXH128_hash_t checksum = checksum_of(key, (struct span){bytes, binary->size});
    return memcmp(bytes + binary->size, &checksum, sizeof checksum) == 0;
}

bool disk_cache_read(struct disk_cache *disk, const void *key, struct buffer *binary)
{
    const int file =
        openat(disk->directory, name_for(key).text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0)
        return false;
    const bool sound = read_checked(disk, file, key, binary);
    if (sound)
        futimens(file, NULL); /* Sweeps go by this time. */
    else
        buffer_free(binary);
    close(file);
    return sound;
}

void disk_cache_write(struct disk_cache *disk, const void *key, struct span binary)
{
    const size_t file_bytes = binary.size + sizeof(XXH128_hash_t);
    if (file_bytes > sweep_interval_bytes(disk))
        return;
    const struct file_name name = name_for(key);
    struct file_name temporary = name;
    sprintf(strchr(temporary.text, '\0'), ".%x.%" PRIx64, (unsigned)gettid(), uv_hrtime());
    const int file = openat(disk->directory, temporary.text,
                            O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return;

    XXH128_hash_t checksum = checksum_of(key, binary);
    const struct iovec parts[] = {{(void *)binary.bytes, binary.size},
                                  {&checksum, sizeof checksum}};
    const bool whole = writev(file, parts, COUNT_OF(parts)) == (ssize_t)file_bytes;
    if (close(file) == 0 && whole &&
        renameat(disk->directory, temporary.text, disk->directory, name.text) == 0)
        disk->unswept_bytes += space_taken(file_bytes);
    else
        unlinkat(disk->directory, temporary.text, 0);
}

/* Appends a cached_file for each file, and returns their total size. */
static size_t list_files(const struct disk_cache *disk, struct buffer *files)
{
    struct dirent **entries = NULL;
    const int count = scandirat(disk->directory, ".", &entries, NULL, NULL);
    size_t total_bytes = 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        struct stat status;
        if (is_ours(name) && fstatat(disk->directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
            struct cached_file file = {.used = status.st_mtim,
                                       .size_bytes = space_taken((size_t)status.st_size)};
            memcpy(file.name.text, name, strlen(name) + 1);
            buffer_append(files, &file, sizeof file);
            total_bytes += file.size_bytes;
        }
        free(entries[i]);
    }
    free(entries);
    return total_bytes;
}

static int compare_use(const void *first, const void *second)
{
    const struct timespec a = ((const struct cached_file *)first)->used;
    const struct timespec b = ((const struct cached_file *)second)->used;
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec < b.tv_sec ? -1 : 1;
    return (int)(a.tv_nsec - b.tv_nsec);
}

void disk_cache_sweep(struct disk_cache *disk)
{
    if (disk->unswept_bytes < sweep_interval_bytes(disk))
        return;
    disk->unswept_bytes = 0;

    struct buffer listing = {0};
    size_t total_bytes = list_files(disk, &listing);
    struct cached_file *files = (struct cached_file *)listing.bytes;
    const size_t count = listing.size / sizeof *files;
    if (count > 0)
        qsort(files, count, sizeof *files, compare_use);

    /* The file that brings on the next sweep may come on top of nearly a whole interval. */
    const size_t target_bytes = disk->max_bytes - 2 * sweep_interval_bytes(disk);
    for (size_t i = 0; i < count && total_bytes > target_bytes; i++) {
        if (unlinkat(disk->directory, files[i].name.text, 0) == 0 || errno == ENOENT)
            total_bytes -= files[i].size_bytes;
    }
    buffer_free(&listing);
}
