#include "nightly/inputs.h"

#include "util/files.h"
#include "util/text.h"

#include <dirent.h>
#include <sys/stat.h>

enum { LARGEST_INPUT = 256 << 20 };

void inputs_list(const char *folder, struct words *names) {
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        char *path = text_format("%s/%s", folder, entry->d_name);
        struct stat status;
        if (entry->d_name[0] != '.' && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            words_add(names, entry->d_name);
        free(path);
    }
    if (listing)
        closedir(listing);
}

bool input_copy(const char *path, const char *to, const char *name, struct error *error) {
    size_t size = 0;
    char *bytes = file_read(path, LARGEST_INPUT, &size, error), *copy = text_format("%s/%s", to, name);
    bool is_copied = bytes && folder_make(to, error) && file_write(copy, bytes, size, error);
    free(bytes);
    free(copy);
    return is_copied;
}

bool inputs_copy(const char *from, const char *to, struct error *error) {
    struct words names = {0};
    bool works = folder_make(to, error);
    inputs_list(from, &names);
    VEC_EACH (name, &names) {
        char *path = text_format("%s/%s", from, *name);
        works = works && input_copy(path, to, *name, error);
        free(path);
    }
    words_free(&names);
    return works;
}
