// Gives a target the options and variables that `jostle ossfuzz` was given, since a service passes none.
// build_extension.sh links it with --wrap=main.
#include <stdlib.h>
#include <string.h>

// Words that each end in a NUL, and then an empty one. Each is --NAME=VALUE or NAME=VALUE.
extern char jostle_presets[];

int __real_main(int argc, char **argv);

static int has_option(char **words, const char *option) {
    while (*words && strncmp(*words, option, strcspn(option, "=") + 1) != 0)
        words++;
    return *words != NULL;
}

int __wrap_main(int argc, char **argv) {
    static char **words; // It stays reachable, so it is no leak.
    size_t presets = 0;
    for (const char *word = jostle_presets; *word; word += strlen(word) + 1)
        presets++;
    if (!(words = calloc((size_t)argc + presets + 1, sizeof *words)))
        abort();
    memcpy((void *)words, (void *)argv, (size_t)argc * sizeof *words);
    for (char *word = jostle_presets; *word; word += strlen(word) + 1) {
        if (*word != '-')
            putenv(word);
        else if (!has_option(argv, word))
            words[argc++] = word;
    }
    return __real_main(argc, words);
}
