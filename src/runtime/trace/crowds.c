#include "runtime/trace/crowds.h"

enum { PLACES = 1 << 15, LARGE_CROWD = 8, FEW_SIGHTINGS = 16 };

static struct place {
    uint64_t threads; // a bit for each, by its number modulo LARGEST_CROWD
    uint32_t size, sightings;
} *places;

bool crowds_start(void) {
    places = reserve_pages(PLACES * sizeof *places);
    return places;
}

uint16_t crowd_join(const struct thread *self, uint64_t code) {
    struct place *place = &places[code % PLACES];
    uint64_t bit = UINT64_C(1) << self->id % LARGEST_CROWD;
    place->size += !(place->threads & bit);
    place->threads |= bit;
    place->sightings++;
    return (uint16_t)(place - places);
}

unsigned crowd_size(uint32_t instruction, uint16_t place) {
    unsigned at_instruction = traced_instructions[instruction].crowd;
    return at_instruction < places[place].size ? at_instruction : places[place].size;
}

bool crowd_is_large(const struct access *access) {
    return crowd_size(access->at.instruction, access->place) > LARGE_CROWD;
}

bool crowd_place_is_new(uint16_t place) {
    return places[place].sightings <= FEW_SIGHTINGS;
}
