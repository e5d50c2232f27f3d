/* What the libFuzzer targets share. docs/testing.md says how to run them. */
#ifndef NICTUNE_TEST_FUZZ_H
#define NICTUNE_TEST_FUZZ_H

#include <stdio.h>
#include <stdlib.h>

#include <nictune/mesh.h>

#include "../runtime/support.h"

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
_Noreturn void check_failed(const char *file, int line, const char *condition);

/* What is left of the fuzzer's bytes. Past their end, numbers are 0 and pieces are empty. */
struct input {
	const uint8_t *at;
	size_t left;
};

/* Each target defines these two. The first runs once, with the fabric open and its clock held. */
void fuzz_begin(void);
void fuzz_one(struct input *input);

uint64_t take_number(struct input *input, size_t bytes);

/* A byte for its length, or from 128 on two, and then that many. */
struct input take_piece(struct input *input);

/*
 * Takes edits until one says stop, and returns the new length. Editing a sound sample gets past
 * magic numbers at once, and needs no binary seeds.
 */
size_t take_edits(struct input *input, uint8_t *data, size_t len, size_t room);

/* The same for a file of up to 64 KiB. */
void edit_file(struct input *input, struct nt_disk *disk, const char *name);

/* On the heap and of just that size, so that the sanitizer sees a read past its end. */
uint8_t *exact_copy(const void *data, size_t len);

/* Reads every byte, for the sanitizer. */
void touch(const void *data, size_t len);

/* json.c: new references. The second is the sample, with some of its parts replaced or repeated. */
json_t *take_json(struct input *input, int depth);
json_t *take_changed(struct input *input, json_t *sample);

/* script.c: the fabric's one stream from now on, and entropy that is all zeros. */
void script_install(void);

/* Every mesh from then on. It reaches nobody, unless a target replaces its calls. */
extern struct nt_mesh script_mesh;

/* The next accept or connect gets a peer that sends this, so much at a time, and hangs up. */
void script_call(const void *data, size_t len, size_t piece_bytes);
bool script_is_over(void);

/* The first of what the peer was sent, as a string. */
const char *script_heard(void);

#endif
