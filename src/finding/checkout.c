#include "finding/checkout.h"

#include "util/files.h"
#include "util/text.h"

#include <string.h>
#include <unistd.h>

// What follows the folder in the path: "" or "/more". NULL if the path is not under it.
static const char *path_under(const char *path, const char *folder) {
    const char *rest = text_starts_with(path, folder) ? path + strlen(folder) : NULL;
    return rest && (!*rest || *rest == '/') ? rest : NULL;
}

// Cuts off the last part. False at the root.
static bool go_up(char *path) {
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    return slash && *path;
}

static void move_path(char **path, const char *from, const char *to, bool must_exist) {
    const char *rest = path_under(*path, from);
    char *moved = rest ? text_format("%s%s", to, rest) : NULL;
    if (moved && (!must_exist || access(moved, F_OK) == 0)) {
        free(*path);
        *path = moved;
    } else {
        free(moved);
    }
}

// An argument or a setting may hold paths after an equals sign, and several with colons between them.
static void move_paths_in(char **word, const char *from, const char *to, bool must_exist) {
    char *moved = xstrdup("");
    for (const char *at = *word; *at;) {
        int length = (int)strcspn(at, "=:");
        char *part = text_format("%.*s", length, at);
        move_path(&part, from, to, must_exist);
        text_append(&moved, "%s%.1s", part, at + length);
        at += length + (at[length] != '\0');
        free(part);
    }
    free(*word);
    *word = moved;
}

// A file that the copy lacks must not be taken from the original, which may be another version. The
// interpreter may.
static void move_target(struct target *target, const char *from, const char *to, bool must_exist) {
    move_path(&target->folder, from, to, false);
    move_path(&target->path, from, to, must_exist);
    move_path(&target->python, from, to, true);
    VEC_EACH (word, &target->args)
        move_paths_in(word, from, to, must_exist);
    VEC_EACH (setting, &target->env)
        move_paths_in(setting, from, to, must_exist);
}

void checkout_move_to(struct target *target, const char *folder) {
    char *from = xstrdup(target->folder), *to = realpath(folder, NULL);
    if (from && to)
        move_target(target, from, to, true);
    free(target->folder);
    target->folder = to ? to : path_absolute(folder);
    free(from);
}

struct move {
    char *from, *to;
};

static bool has_file(const char *root, const char *rest) {
    char *path = text_format("%s%s", root, rest);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

// The case was copied along with the smallest folder that held both it and the working folder.
static struct move find_copy(const struct target *target, const char *saved_in, const char *here) {
    char *root = xstrdup(target->folder);
    while (!path_under(saved_in, root) && go_up(root))
        continue;
    const char *rest = *root ? path_under(saved_in, root) : NULL;
    char *copy = rest && text_ends_with(here, rest)
                     ? text_format("%.*s", (int)(strlen(here) - strlen(rest)), here)
                     : NULL;
    const char *file = path_under(target->path, root);
    // Cases that were only collected in another place have no project around them.
    if (copy && has_file(copy, path_under(target->folder, root)) &&
        (!file || !target->python || has_file(copy, file)))
        return (struct move){root, copy};
    free(root);
    free(copy);
    return (struct move){0};
}

// The case was moved within its project, or does not say where it was saved. The nearest folder above it that
// has the target's file is the checkout.
static struct move find_project(const struct target *target, const char *here) {
    const char *file = path_under(target->path, target->folder);
    char *above = xstrdup(here);
    while (file && *file && go_up(above))
        for (const char *rest = file; rest > target->path;
             rest = memrchr(target->path, '/', (size_t)(rest - target->path))) {
            if (!has_file(above, rest))
                continue;
            return (struct move){text_format("%.*s", (int)(rest - target->path), target->path), above};
        }
    free(above);
    return (struct move){0};
}

char *checkout_follow(struct saved_case *saved) {
    struct target *target = &saved->target;
    const char *saved_in = saved->finding->saved_in;
    char *here = realpath(saved->finding->folder, NULL);
    struct move move = {0};
    if (here && text_starts_with(target->folder, "/") && !text_equals(here, saved_in)) {
        move = saved_in ? find_copy(target, saved_in, here) : move;
        move = move.to ? move : find_project(target, here);
    }
    if (move.to && !text_equals(move.from, move.to)) {
        move_target(target, move.from, move.to, false);
    } else {
        free(move.to);
        move.to = NULL;
    }
    free(move.from);
    free(here);
    return move.to;
}
