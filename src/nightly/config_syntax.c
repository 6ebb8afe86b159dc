#include "nightly/config_syntax.h"

#include "util/files.h"
#include "util/text.h"

#include <string.h>
#include <yaml.h>

enum { CONFIG_FORMAT = 1, LARGEST_CONFIG = 1 << 20, LARGEST_COUNT = 2000000000 };
enum shape { SHAPE_TEXT, SHAPE_LIST, SHAPE_VARIABLES, SHAPE_COUNT, SHAPE_TIME, SHAPE_FLAG, SHAPE_BLOCKS };
enum scope { IN_TOP = 1, IN_TARGET = 2, IN_SUPPRESSION = 4, INHERITED = IN_TOP | IN_TARGET };

static const struct {
    const char *name;
    enum shape shape;
    enum scope scope;
} keys[KEY_COUNT] = {
    [KEY_FORMAT] = {"format", SHAPE_COUNT, IN_TOP},
    [KEY_TIME] = {"time", SHAPE_TIME, IN_TOP},
    [KEY_TARGETS] = {"targets", SHAPE_BLOCKS, IN_TOP},
    [KEY_SUPPRESS] = {"suppress", SHAPE_BLOCKS, IN_TOP},
    [KEY_NAME] = {"name", SHAPE_TEXT, IN_TARGET},
    [KEY_RUN] = {"run", SHAPE_TEXT, IN_TARGET},
    [KEY_MODULE] = {"module", SHAPE_TEXT, IN_TARGET},
    [KEY_PROGRAM] = {"program", SHAPE_TEXT, IN_TARGET},
    [KEY_AUDIT] = {"audit", SHAPE_TEXT, IN_TARGET},
    [KEY_TESTS] = {"tests", SHAPE_LIST, IN_TARGET},
    [KEY_NO_CHANGED] = {"no-changed", SHAPE_FLAG, IN_TARGET},
    [KEY_HARNESS] = {"harness", SHAPE_TEXT, IN_TARGET},
    [KEY_ARGS] = {"args", SHAPE_LIST, IN_TARGET},
    [KEY_WEIGHT] = {"weight", SHAPE_COUNT, IN_TARGET},
    [KEY_SEEDS] = {"seeds", SHAPE_TEXT, IN_TARGET},
    [KEY_RUNS] = {"runs", SHAPE_COUNT, INHERITED},
    [KEY_SANITIZERS] = {"sanitizers", SHAPE_LIST, INHERITED},
    [KEY_BUILD] = {"build", SHAPE_TEXT, INHERITED},
    [KEY_PYTHON] = {"python", SHAPE_TEXT, INHERITED},
    [KEY_FOCUS] = {"focus", SHAPE_LIST, INHERITED},
    [KEY_FAULTS] = {"faults", SHAPE_LIST, INHERITED},
    [KEY_ENV] = {"env", SHAPE_VARIABLES, INHERITED},
    [KEY_LEAKS] = {"leaks", SHAPE_FLAG, INHERITED},
    [KEY_UNTIL_IDLE] = {"until-idle", SHAPE_FLAG, INHERITED},
    [KEY_RUN_TIMEOUT] = {"run-timeout", SHAPE_TIME, INHERITED},
    [KEY_MEMORY_LIMIT] = {"memory-limit", SHAPE_COUNT, INHERITED},
    [KEY_SIGNATURE] = {"signature", SHAPE_TEXT, IN_SUPPRESSION},
    [KEY_REASON] = {"reason", SHAPE_TEXT, IN_SUPPRESSION},
};

struct reader {
    struct config *config;
    yaml_document_t document;
    struct error *error;
};

const char *key_name(enum key key) {
    return keys[key].name;
}

bool key_is_inherited(enum key key) {
    return keys[key].scope == INHERITED;
}

static size_t line_of(const yaml_node_t *node) {
    return node->start_mark.line + 1;
}

// NULL for a list, a mapping, or text with a NUL in it.
static const char *text_of(const yaml_node_t *node) {
    const char *text = node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
    return text && strlen(text) == node->data.scalar.length ? text : NULL;
}

static bool refuse(struct reader *reader, const yaml_node_t *node, const char *key, const char *problem) {
    return fail(reader->error, "%s:%zu: %s: %s", reader->config->path, line_of(node), key, problem);
}

static bool expect(struct reader *reader, const yaml_node_t *node, enum key key, const char *wanted) {
    const char *text = text_of(node);
    if (text && *text)
        fail(reader->error, "takes %s, not '%.200s'", wanted, text);
    else
        fail(reader->error, "takes %s", wanted);
    return refuse(reader, node, keys[key].name, reader->error->text);
}

static yaml_node_t *node_at(struct reader *reader, int index) {
    return yaml_document_get_node(&reader->document, index);
}

static bool read_list(struct reader *reader, const yaml_node_t *node, enum key key, struct words *words) {
    static const char wanted[] = "a word, or a list such as [a, b]";
    if (node->type != YAML_SEQUENCE_NODE) {
        if (!text_of(node) || !*text_of(node))
            return expect(reader, node, key, wanted);
        words_add(words, text_of(node));
        return true;
    }
    for (yaml_node_item_t *at = node->data.sequence.items.start; at < node->data.sequence.items.top; at++) {
        const yaml_node_t *item = node_at(reader, *at);
        if (!text_of(item))
            return expect(reader, item, key, wanted);
        words_add(words, text_of(item));
    }
    return true;
}

static bool read_variables(struct reader *reader, const yaml_node_t *node, enum key key,
                           struct words *words) {
    static const char wanted[] = "lines of the form `NAME: value`";
    if (node->type != YAML_MAPPING_NODE)
        return expect(reader, node, key, wanted);
    for (yaml_node_pair_t *at = node->data.mapping.pairs.start; at < node->data.mapping.pairs.top; at++) {
        const char *name = text_of(node_at(reader, at->key)), *value = text_of(node_at(reader, at->value));
        if (!name || !*name || strchr(name, '=') || !value)
            return expect(reader, node_at(reader, value ? at->key : at->value), key, wanted);
        VEC_PUSH(words, text_format("%s=%s", name, value));
    }
    return true;
}

static bool read_block(struct reader *reader, const yaml_node_t *node, enum scope scope,
                       struct settings_block *block);

static bool read_blocks(struct reader *reader, const yaml_node_t *node, enum key key) {
    const char *wanted = key == KEY_TARGETS ? "a list, each item of which starts with `- name:`"
                                            : "a list, each item of which starts with `- signature:`";
    __typeof__(reader->config->targets) *blocks =
        key == KEY_TARGETS ? &reader->config->targets : &reader->config->suppressions;
    if (node->type != YAML_SEQUENCE_NODE)
        return text_equals(text_of(node), "") || expect(reader, node, key, wanted);
    for (yaml_node_item_t *at = node->data.sequence.items.start; at < node->data.sequence.items.top; at++) {
        const yaml_node_t *item = node_at(reader, *at);
        if (item->type != YAML_MAPPING_NODE)
            return expect(reader, item, key, wanted);
        VEC_PUSH(blocks, (struct settings_block){0});
        if (!read_block(reader, item, key == KEY_TARGETS ? IN_TARGET : IN_SUPPRESSION,
                        &blocks->items[blocks->count - 1]))
            return false;
    }
    return true;
}

static bool read_value(struct reader *reader, const yaml_node_t *node, enum key key,
                       struct setting *setting) {
    const char *text = text_of(node) ? text_of(node) : "";
    switch (keys[key].shape) {
    case SHAPE_TEXT:
        words_add(&setting->words, text);
        return *text || expect(reader, node, key, "some text");
    case SHAPE_LIST:
        return read_list(reader, node, key, &setting->words);
    case SHAPE_VARIABLES:
        return read_variables(reader, node, key, &setting->words);
    case SHAPE_COUNT:
        setting->number = text[strspn(text, "0123456789")] ? 0 : strtod(text, NULL);
        return (setting->number >= 1 && setting->number <= LARGEST_COUNT) ||
               expect(reader, node, key, "a whole number from 1 to 2000000000");
    case SHAPE_TIME:
        return text_parse_seconds(text, &setting->number) ||
               expect(reader, node, key, "a time above 0, such as 90, 30m or 2h");
    case SHAPE_FLAG:
        setting->number = text_equals(text, "true");
        return text_equals(text, "true") || text_equals(text, "false") ||
               expect(reader, node, key, "true or false");
    default:
        return read_blocks(reader, node, key);
    }
}

static bool refuse_key(struct reader *reader, const yaml_node_t *node, enum scope scope) {
    char *known = NULL;
    for (enum key key = 0; key < KEY_COUNT; key++)
        if (keys[key].scope & scope)
            text_append(&known, "%s%s", known ? ", " : "", keys[key].name);
    fail(reader->error, "no such key %s; choose from %s",
         scope == IN_TOP      ? "at the top"
         : scope == IN_TARGET ? "in a target"
                              : "in a suppression",
         known);
    free(known);
    return refuse(reader, node, text_of(node) ? text_of(node) : "?", reader->error->text);
}

static bool read_block(struct reader *reader, const yaml_node_t *node, enum scope scope,
                       struct settings_block *block) {
    block->line = line_of(node);
    for (yaml_node_pair_t *at = node->data.mapping.pairs.start; at < node->data.mapping.pairs.top; at++) {
        const yaml_node_t *name = node_at(reader, at->key), *value = node_at(reader, at->value);
        enum key key = 0;
        while (key < KEY_COUNT && !((keys[key].scope & scope) && text_equals(text_of(name), keys[key].name)))
            key++;
        if (key == KEY_COUNT)
            return refuse_key(reader, name, scope);
        if (block->of[key].line) {
            fail(reader->error, "it was already given on line %zu", block->of[key].line);
            return refuse(reader, name, keys[key].name, reader->error->text);
        }
        block->of[key].line = line_of(name);
        if (!read_value(reader, value, key, &block->of[key]))
            return false;
        if (key == KEY_FORMAT && block->of[key].number > CONFIG_FORMAT) {
            fail(reader->error, "this Jostle reads up to format %d; upgrade Jostle", CONFIG_FORMAT);
            return refuse(reader, name, keys[key].name, reader->error->text);
        }
    }
    return true;
}

// The parser knows no key, so the line itself is shown.
static bool refuse_syntax(struct reader *reader, const yaml_parser_t *parser, const char *text, size_t size) {
    size_t line = 0;
    const char *start = text;
    bool is_encoding = parser->error == YAML_READER_ERROR;
    // What was left open is noticed only later, perhaps at the end of the file.
    bool is_unclosed =
        parser->context && (parser->error == YAML_SCANNER_ERROR || strstr(parser->context, "flow"));
    size_t wanted = is_unclosed ? parser->context_mark.line : parser->problem_mark.line;
    for (size_t at = 0; at < size && (is_encoding ? at < parser->problem_offset : line < wanted); at++)
        if (text[at] == '\n') {
            line++;
            start = text + at + 1;
        }
    int length = (int)strcspn(start, "\r\n");
    return fail(reader->error, "%s:%zu: this is not YAML: %s%s%s\n    %.*s", reader->config->path, line + 1,
                parser->problem ? parser->problem : "it is too large", parser->context ? " " : "",
                parser->context ? parser->context : "", length < 200 ? length : 200, start);
}

static bool read_documents(struct reader *reader, yaml_parser_t *parser, const char *text, size_t size) {
    for (bool is_first = true;; is_first = false) {
        if (!yaml_parser_load(parser, &reader->document))
            return refuse_syntax(reader, parser, text, size);
        const yaml_node_t *root = yaml_document_get_root_node(&reader->document);
        bool is_end = !root, is_good = true;
        if (root && !is_first)
            is_good = refuse(reader, root, "---", "a config is one YAML document, and this is a second");
        else if (root && root->type != YAML_MAPPING_NODE)
            is_good = refuse(reader, root, "targets", "a config is made of lines of the form `key: value`");
        else if (root)
            is_good = read_block(reader, root, IN_TOP, &reader->config->top);
        yaml_document_delete(&reader->document);
        if (is_end || !is_good)
            return is_good;
    }
}

bool config_parse(struct config *config, struct error *error) {
    size_t size = 0;
    char *text = file_read(config->path, LARGEST_CONFIG, &size, error);
    yaml_parser_t parser;
    if (!text)
        return fail(error, "%s; `jostle nightly --help` shows a config to start from", error->text);
    bool is_good = yaml_parser_initialize(&parser) || fail(error, "out of memory");
    if (is_good) {
        yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
        is_good = read_documents(&(struct reader){.config = config, .error = error}, &parser, text, size);
        yaml_parser_delete(&parser);
    }
    free(text);
    return is_good;
}
