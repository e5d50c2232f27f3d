/* One fabric on software devices for a whole test program, with a clock that tests can hold. */
#ifndef NICTUNE_TEST_SUPPORT_H
#define NICTUNE_TEST_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include <nictune/rng.h>

#include "node/run.h"

/* Its port to the client loops back. */
extern struct nt_fabric *fabric;
extern char scratch_dir[];

int open_fabric(void **state);

/* `members` is a JSON object, whose members replace those of the usual node. */
int open_fabric_with(const char *members);

/* The soc of the simulated card in that JSON file. */
int open_simulated_fabric(const char *card_path);

/* For a test that waits: lets a device's thread run, or the simulation. */
void let_time_pass(void);
int close_fabric(void **state);

/* From now on the clock shows `virtual_ns`. */
extern uint64_t virtual_ns;
void hold_clock(void);

/* A teardown: releases the clock and forgets any error. */
int reset_fabric(void **state);

#define TEST(name) cmocka_unit_test_teardown(name, reset_fabric)
#define assert_error(words) assert_non_null(strstr(fabric->error.text, words))

/* One side of a run, whose workers the test steps itself. `task` is JSON. */
struct nt_run_state *prepare_side(enum nt_role role, const char *task, nt_prepare_fn prepare);
int step_side(struct nt_run_state *side);
double side_metric(struct nt_run_state *side, const char *name);
void release_side(struct nt_run_state *side);

#endif
