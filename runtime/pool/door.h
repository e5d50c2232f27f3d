/*
 * Where the controller comes in. Each side proves that it knows the pool's secret:
 *
 *   challenge      ->
 *                  <-   proof (as `to NAME`), challenge
 *   proof (NAME)   ->
 *
 * Then each order gets one answer. A controller that comes later takes the place of any other.
 */
#ifndef NICTUNE_POOL_DOOR_H
#define NICTUNE_POOL_DOOR_H

#include <nictune/run.h>

struct pool_door;

/* Takes the listener. The task has the `secret`, and this node's `name`. */
int pool_door_open(struct nt_run *run, int listener, struct pool_door **out);

/* The next order as a new reference, or NULL. It looks only once in a millisecond. */
json_t *pool_door_order(struct pool_door *door, uint64_t now_ns);

/* Takes the reference. */
void pool_door_answer(struct pool_door *door, json_t *answer);
bool pool_door_has_controller(const struct pool_door *door);

#endif
