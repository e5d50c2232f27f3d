/*
 * An app that notices whatever a move could get wrong. Its actors send numbered messages to each
 * other and to themselves, rewrite their objects and check them, and keep a timer running.
 */
#ifndef NICTUNE_TEST_GOSSIP_H
#define NICTUNE_TEST_GOSSIP_H

#include <nictune/object.h>

#define GOSSIPS 7

extern struct gossip_totals {
	atomic_ulong sent, heard, timers[GOSSIPS];
	atomic_bool falls_silent;
} gossip;

/*
 * The task's `tick_us` is the timers' period, and `burst` the most that one sends. With a small
 * `large_one_in`, the channel fills up.
 */
int gossip_prepare(struct nt_run *run);

#endif
