#include "util/scan.h"

#include "util/memory.h"

#include <limits.h>
#include <string.h>

const char *skip_spaces(const char *at) {
    while (*at == ' ')
        at++;
    return at;
}

const char *skip_word(const char *at) {
    while (is_word(*at))
        at++;
    return at;
}

const char *skip_brackets(const char *at) {
    char open = *at, close = open == '(' ? ')' : open == '<' ? '>' : open == '[' ? ']' : '}';
    for (int depth = 0; *at; at++) {
        if (at[0] == '-' && at[1] == '>')
            at++;
        else if (*at == open)
            depth++;
        else if (*at == close && --depth == 0)
            return at + 1;
    }
    return NULL;
}

bool take_text(const char **at, const char *text) {
    const char *end = *at;
    for (; *text; text++, end++)
        if (*end != *text)
            return false;
    *at = end;
    return true;
}

bool take_number(const char **at, int *number) {
    if (!is_digit(**at))
        return false;
    for (*number = 0; is_digit(**at); ++*at)
        *number = *number > (INT_MAX - 9) / 10 ? INT_MAX : *number * 10 + (**at - '0');
    return true;
}

bool take_address(const char **at, uint64_t *address) {
    if ((*at)[0] != '0' || (*at)[1] != 'x' || !is_hex((*at)[2]))
        return false;
    for (*address = 0, *at += 2; is_hex(**at); ++*at)
        *address = *address << 4 | (uint64_t)(is_digit(**at) ? **at - '0' : (**at | 0x20) - 'a' + 10);
    return true;
}

const char *text_after(const char *text, const char *marker) {
    const char *found = strstr(text, marker);
    return found ? found + strlen(marker) : NULL;
}

char *text_between(const char *start, const char *end) {
    while (start < end && *start == ' ')
        start++;
    while (end > start && end[-1] == ' ')
        end--;
    return start < end ? memcpy(xalloc((size_t)(end - start) + 1), start, (size_t)(end - start)) : NULL;
}

static bool fits(const char *name, size_t name_length, const char *pattern, size_t length) {
    bool any_start = pattern[0] == '*', any_end = pattern[length - 1] == '*';
    pattern += any_start;
    length -= (size_t)any_start + any_end;
    if (length > name_length)
        return false;
    if (any_start && any_end)
        return memmem(name, name_length, pattern, length) != NULL;
    if (any_start)
        return memcmp(name + name_length - length, pattern, length) == 0;
    return (any_end || length == name_length) && memcmp(name, pattern, length) == 0;
}

bool name_in(const char *name, const char *list) {
    if (!name)
        return false;
    size_t name_length = strlen(name);
    while (*list) {
        const char *end = strchrnul(list, ' ');
        if ((*list == *name || *list == '*') && fits(name, name_length, list, (size_t)(end - list)))
            return true;
        list = skip_spaces(end);
    }
    return false;
}

bool lower_name_in(const char *name, const char *list) {
    char lower[256] = "";
    for (size_t i = 0; name && name[i] && i + 1 < sizeof lower; i++)
        lower[i] = is_upper(name[i]) ? (char)(name[i] | 0x20) : name[i];
    return *lower && name_in(lower, list);
}
