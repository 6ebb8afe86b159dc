#include "cli/commands.h"
#include "cli/options.h"
#include "util/text.h"

#include <fcntl.h>
#include <unistd.h>

struct command {
    const char *name, *summary;
    int (*run)(int argc, char **argv);
};

#define COMMAND_ROW(name, summary) {#name, summary, command_##name},
static const struct command commands[] = {COMMANDS(COMMAND_ROW){0}};

static void print_help(FILE *out) {
    fputs("usage: jostle COMMAND [OPTIONS]\n\n"
          "Makes rare crashes in native code under Python happen, replays them and explains them.\n\n",
          out);
    for (const struct command *command = commands; command->name; command++)
        fprintf(out, "  %-9s %s\n", command->name, command->summary);
    fputs("\njostle COMMAND --help lists a command's options.\n"
          "Exit status: 0 nothing found, 1 a finding, 2 bad usage or set-up.\n",
          out);
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (text_equals(argv[1], "--help") || text_equals(argv[1], "-h") || text_equals(argv[1], "help")) {
        print_help(stdout);
        return EXIT_CLEAN;
    }
    if (text_equals(argv[1], "--version")) {
        puts("jostle " JOSTLE_VERSION);
        return EXIT_CLEAN;
    }
    for (const struct command *command = commands; command->name; command++)
        if (text_equals(argv[1], command->name))
            return command->run(argc - 1, argv + 1);
    return usage_error("unknown command '%s'; see jostle --help", argv[1]);
}

// Otherwise the next file to be opened would take the place of a closed one.
static void fill_standard_descriptors(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

int main(int argc, char **argv) {
    fill_standard_descriptors();
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return usage_error("cannot write to standard output");
    return status;
}
